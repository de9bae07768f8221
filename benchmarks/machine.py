"""Describe this machine and the libraries' versions: python -m benchmarks.machine"""

import os
import platform
from importlib.metadata import version

from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

LIBRARIES = "numba numpy scipy scikit-learn scikit-learn-intelex faiss-cpu pandas pykdtree napf"
VECTORS = {"avx2": "AVX2", "avx512f": "AVX-512", "avx512vnni": "VNNI", "neon": "NEON"}

if __name__ == "__main__":
    features = get_host_cpu_features()
    vectors = ", ".join(name for flag, name in VECTORS.items() if features.get(flag))
    versions = ", ".join(f"{name} {version(name)}" for name in LIBRARIES.split())
    print(
        f"The machine has {os.cpu_count()} cores of the type `{get_host_cpu_name()}` ({vectors}), "
        f"and runs {platform.system()} and Python {platform.python_version()}.\n"
        f"The versions are {versions}."
    )
