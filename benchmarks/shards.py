"""What a second worker gains for `ShardedKNNIndex`, and how many bytes a query moves.

    python -m benchmarks.shards

Each worker is a process with one thread. Times are wall-clock seconds, and a search's is the best
of three, so the machine must be otherwise idle. The bytes are all that crossed the loopback
interface during those three searches, with headers, heartbeats and any shard that Dask moved.
"""

import time
from contextlib import contextmanager

import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster

from experiments.report import markdown_table
from verified_knn import KNNIndex
from verified_knn.distributed import ShardedKNNIndex

K, SHARDS, REPEATS = 10, 4, 3
# A name, the shape of the rows, the number of queries, and what becomes of uniform singles.
WORKLOADS = [
    ("3-D doubles", (4_000_000, 3), 50_000, lambda x: x.astype(np.float64)),
    ("8-D digits, with ties", (1_000_000, 8), 10_000, lambda x: (x * 10).astype(np.uint8)),
    ("128-D singles", (400_000, 128), 3_000, lambda x: x),
]


def tables(shape, m, convert):
    chunks = (shape[0] // SHARDS, shape[1])
    X = da.random.default_rng(0).random(shape, np.float32, chunks=chunks)
    return convert(X), convert(np.random.default_rng(1).random((m, shape[1]), np.float32))


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def loopback_bytes():
    interfaces = psutil.net_io_counters(pernic=True)
    return sum(it.bytes_sent for name, it in interfaces.items() if name in ("lo", "lo0"))


def measure(kind, X, Q):
    """The answer, the seconds to build and to search, and the bytes for each query."""
    kind(X[:: len(X) // 20_000]).query(Q[:100], K)  # loads the compiled code
    index, building = timed(kind, X)
    before = loopback_bytes()
    answers, seconds = zip(*(timed(index.query, Q, K) for _ in range(REPEATS)), strict=True)
    return answers[0], building, min(seconds), (loopback_bytes() - before) / REPEATS / len(Q)


@contextmanager
def cluster_of(workers):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=workers, **options) as cluster, Client(cluster):
        yield


def main():
    problems = [tables(*workload[1:]) for workload in WORKLOADS]
    runs = [[measure(KNNIndex, X.compute(), Q) for X, Q in problems]]
    for workers in (1, 2):
        with cluster_of(workers):
            runs.append([measure(ShardedKNNIndex, X, Q) for X, Q in problems])
    rows = []
    for (name, shape, m, _), results in zip(WORKLOADS, zip(*runs, strict=True), strict=True):
        answers, builds, searches, moved = zip(*results, strict=True)
        for answer in answers[1:]:
            np.testing.assert_equal(answer, answers[0])
        rows.append(
            [
                *(name, f"{shape[0]:,}", f"{m:,}"),
                *(f"{seconds:.2f}" for seconds in searches),
                *(f"{one / two:.1f}×" for _, one, two in (searches, builds)),
                f"{moved[2]:,.0f}",
            ]
        )
    seconds = ["one `KNNIndex`, s", "one worker, s", "two workers, s"]
    gains = ["gain in search", "gain in building"]
    print(markdown_table(["data", "rows", "queries", *seconds, *gains, "bytes a query"], rows))


if __name__ == "__main__":
    main()
