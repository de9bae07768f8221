"""What a second worker gains for `ShardedKNNIndex`, and how many bytes a query moves.

    python -m benchmarks.shards

Each worker is a process with one thread. A search runs three times. Its CPU time is their mean.
Its wall-clock time is their best, and means something only on an idle machine. The bytes are all
that crossed the loopback interface meanwhile, with heartbeats and any shard that Dask moved.
"""

import time
from contextlib import contextmanager
from typing import NamedTuple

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


class Run(NamedTuple):
    answer: tuple
    building: float  # wall-clock seconds
    searching: float
    client_cpu: float  # the scheduler is in the same process
    worker_cpu: float  # of the busiest
    moved: float  # bytes for each query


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


def counters(client):
    """The bytes so far, and the CPU seconds of this process and then of each worker."""
    workers = client.run(time.process_time) if client else {}
    return np.array([loopback_bytes(), time.process_time(), *map(workers.get, sorted(workers))])


def measure(kind, X, Q, client=None):
    kind(X[:: len(X) // 20_000]).query(Q[:100], K)  # loads the compiled code
    index, building = timed(kind, X)
    before = counters(client)
    answers, seconds = zip(*(timed(index.query, Q, K) for _ in range(REPEATS)), strict=True)
    moved, here, *workers = (counters(client) - before) / REPEATS
    return Run(answers[0], building, min(seconds), here, max(workers, default=0), moved / len(Q))


@contextmanager
def cluster_of(workers):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=workers, **options) as cluster, Client(cluster) as client:
        yield client


def main():
    problems = [tables(*workload[1:]) for workload in WORKLOADS]
    runs = [[measure(KNNIndex, X.compute(), Q) for X, Q in problems]]
    for workers in (1, 2):
        with cluster_of(workers) as client:
            runs.append([measure(ShardedKNNIndex, X, Q, client) for X, Q in problems])
    costs, gains = [], []
    for (name, (n, _), m, _), whole, one, two in zip(WORKLOADS, *runs, strict=True):
        np.testing.assert_equal([one.answer, two.answer], [whole.answer] * 2)
        cpu = (whole.client_cpu, one.worker_cpu, two.worker_cpu, two.client_cpu)
        costs.append([name, f"{n:,}", f"{m:,}", *map("{:.2f}".format, cpu), f"{two.moved:,.0f}"])
        seconds = (f"{run.searching:.2f}" for run in (whole, one, two))
        ratios = (one.searching / two.searching, one.building / two.building)
        gains.append([name, *seconds, *map("{:.1f}×".format, ratios)])
    cpu = ["one `KNNIndex`", "one worker", "the busier of two", "their client"]
    print("CPU seconds for a search:\n")
    print(markdown_table(["data", "rows", "queries", *cpu, "bytes a query"], costs))
    wall = ["one `KNNIndex`", "one worker", "two workers", "gain in search", "gain in building"]
    print("\nWall-clock seconds for a search:\n")
    print(markdown_table(["data", *wall], gains))


if __name__ == "__main__":
    main()
