"""The engine's two paths: the compiled one, and the general one in NumPy and Python's integers."""

import cProfile
import pstats
from pathlib import Path

import numpy as np

from verified_knn._runtime.jit import compiling

PATHS = {"compiled": True, "general": False}


def on_both_paths(call):
    """What `call()` returns, which must be the same on both: arrays, in lists, tuples or dicts."""
    with compiling(True):
        compiled = call()
    with compiling(False):
        general = call()
    np.testing.assert_equal(general, compiled, "The general path differs from the compiled one.")
    return compiled


def uses_python_integers(call):
    """Whether `call()` leaves any list to Python's integers, which is right but slow."""
    with cProfile.Profile() as profile:
        call()
    files = {Path(file).parts[-3:] for file, _, _ in pstats.Stats(profile).stats}
    return ("engine", "exact", "integers.py") in files
