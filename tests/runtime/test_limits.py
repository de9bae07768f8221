"""The guards go by the memory that a job needs, and by what this process is allowed."""

import os
import subprocess
import sys
import tracemalloc
from functools import partial

import numpy as np
import psutil
import pytest
from scipy import sparse

from verified_knn import KNNIndex, VerifiedKNNClassifier
from verified_knn._runtime import memory
from verified_knn._runtime.arguments import thread_count

MIB = 2**20
random = np.random.default_rng(0)


@pytest.mark.parametrize(
    "files",
    [
        {  # the limit is on a group above ours
            "proc/self/cgroup": "0::/pod/job\n",
            "sys/fs/cgroup/pod/job/memory.max": "max\n",
            "sys/fs/cgroup/pod/memory.max": f"{300 * MIB}\n",
            "sys/fs/cgroup/pod/memory.stat": f"anon {60 * MIB}\nfile {150 * MIB}\n"
            f"shmem {40 * MIB}\n",
        },
        {  # version 1, where a container sees its own group at the top
            "proc/self/cgroup": "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": f"{300 * MIB}\n",
            "sys/fs/cgroup/memory/memory.stat": f"rss 1\ntotal_rss {99 * MIB}\ntotal_shmem {MIB}\n",
        },
    ],
)
def test_a_containers_limit_counts(tmp_path, monkeypatch, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "_ROOT", tmp_path)
    assert memory.memory_left() == 200 * MIB


def test_what_other_processes_hold_is_not_free(monkeypatch):
    crowded = psutil.virtual_memory()._replace(available=20 * MIB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: crowded)
    memory.require_memory(20 * MIB, "this")
    with pytest.raises(MemoryError, match=r"has 0\.02 GiB left"):
        memory.require_memory(21 * MIB, "this")


@pytest.fixture
def allow(monkeypatch):
    """Let the code that follows allocate so many bytes, and trace what it takes."""

    def allow(size):
        tracemalloc.stop()
        tracemalloc.start()
        monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
        monkeypatch.setattr(
            memory, "memory_left", lambda: size - tracemalloc.get_traced_memory()[0]
        )

    yield allow
    tracemalloc.stop()


WIDE, NARROW = random.random((10_000, 100)), random.random((200_000, 3))
SPARSE = sparse.random_array((10_000, 2**20), density=2e-5, format="csr", rng=random)
JOBS = {
    "scan": lambda: KNNIndex(WIDE),
    "tree": lambda: KNNIndex(NARROW),
    "small leaves": lambda: KNNIndex(NARROW, leaf_size=1),
    "singles": partial(KNNIndex, WIDE.astype("f4"), "manhattan"),
    "decimals": partial(KNNIndex, WIDE.round(2), decimals=2),
    "rescaled": partial(KNNIndex, WIDE * 1e-200),
    # Its samples take a few megabytes at any size, which no guard counts.
    "cosine": partial(KNNIndex, random.random((40_000, 100)), "cosine"),
    "made dense": partial(KNNIndex, sparse.eye_array(1000).tocsr() / 2, "chebyshev"),
    "sparse": partial(KNNIndex, SPARSE),
    "sparse cosine": partial(KNNIndex, SPARSE, "cosine"),
    "vote": lambda: VerifiedKNNClassifier(201).fit(NARROW[:20_000], [0, 1] * 10_000).predict(None),
}


@pytest.mark.parametrize("job", JOBS)
def test_a_job_is_refused_just_if_it_would_not_fit(allow, job):
    JOBS[job]()  # compiling takes memory too
    allow(2**40)
    JOBS[job]()
    needed = tracemalloc.get_traced_memory()[1]
    allow(1.15 * needed)
    JOBS[job]()
    allow(0.8 * needed)
    with pytest.raises(MemoryError, match=r"not enough memory: .* would take"):
        JOBS[job]()


def test_a_limit_on_the_address_space_counts():
    code = """
import resource
from verified_knn._runtime.memory import memory_left
resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
before, held = memory_left(), bytes(2**28)
print(before < 2**32, round((before - memory_left()) / 2**28))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True 1\n"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_all_cores_means_those_that_we_may_use():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert thread_count(-1) == 1
    finally:
        os.sched_setaffinity(0, allowed)
