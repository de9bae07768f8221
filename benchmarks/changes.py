"""What adding and removing rows costs, as ratios to a fresh index in the same run.

    python -m benchmarks.changes [ROWS]

The rows are uniform in a 3-D cube, and by default a million. Times are CPU times on one thread.
"""

import gc
import sys
import time
import tracemalloc

import numpy as np

from experiments.report import markdown_table
from verified_knn import KNNIndex, VerifiedKNNClassifier

STEP, K = 100, 10
random = np.random.default_rng(0)


def seconds(job, *arguments):
    start = time.process_time()
    job(*arguments)
    return time.process_time() - start


def points(count):
    return random.random((count, 3))


class Churn:
    """Each step adds 100 rows and removes 100, at random among those that it began with."""

    def __init__(self, add, remove, rows):
        self.add, self.remove = add, remove
        self.doomed = iter(random.permutation(rows).reshape(-1, STEP))

    def step(self):
        self.add(points(STEP))
        self.remove(next(self.doomed))


def against_rebuilds(name, churn, ask, rebuild, steps):
    """The mean step has its share of every rebuild that the index makes by itself."""

    def step():
        churn.step()
        ask(points(1))

    times, rebuilds = [], []
    for i in range(steps):
        times.append(seconds(step))
        if i % (steps // 10) == 0:
            rebuilds.append(seconds(rebuild))
    mean, fresh = np.mean(times), np.median(rebuilds)
    milliseconds = [f"{1e3 * each:.1f}" for each in (mean, max(times), fresh)]
    return [name, f"{steps:,}", *milliseconds, f"{fresh / mean:.0f}×"]


def one_by_one(index, Q, wanted):
    for i in range(len(Q)):
        index.query(Q[i : i + 1], wanted)


def against_a_fresh_index(index, churn, name, search, count, wanted):
    """The mean over states at all stages between two rebuilds."""
    changed, fresh, Q = [], [], points(count)
    for _ in range(8):
        for _ in range(len(index) // 64 // STEP // 8 + 1):
            churn.step()
        same = KNNIndex(index.data)
        changed.append(seconds(search, index, Q, wanted))
        fresh.append(seconds(search, same, Q, wanted))
    assert all(map(np.array_equal, index.query(Q, wanted), _with_ids(index, same.query(Q, wanted))))
    return [name, str(wanted), f"{sum(changed) / sum(fresh):.2f}×"]


def _with_ids(index, found):
    return found[0], index.ids[found[1]]


def memory_under_churn(rows, turnovers=10):
    """Megabytes held during each complete replacement of the rows, and those of a fresh index."""
    gc.collect()
    tracemalloc.start()
    index, table = KNNIndex(points(rows)), []
    fresh, step = tracemalloc.get_traced_memory()[0], rows // 250
    for turnover in range(1, turnovers + 1):
        tracemalloc.reset_peak()
        held = 0
        for _ in range(rows // step):
            index.remove(index.add(points(step)) - rows)
            index.query(points(1), K)
            held = max(held, tracemalloc.get_traced_memory()[0])
        sizes = held, tracemalloc.get_traced_memory()[1]
        if turnover in (1, 2, turnovers):
            table.append([str(turnover), *(f"{size / fresh:.2f}×" for size in sizes)])
    tracemalloc.stop()
    return table


def changes(rows):
    X, y = points(rows), random.integers(0, 3, rows)
    index, model = KNNIndex(X), VerifiedKNNClassifier(K).fit(X, y)
    churn = Churn(index.add, index.remove, rows)
    relabel = Churn(lambda more: model.partial_fit(more, y[:STEP]), model.forget, rows)
    table = [
        against_rebuilds(
            "`KNNIndex`",
            churn,
            lambda Q: index.query(Q, K),
            lambda: KNNIndex(X).query(X[:1], K),
            rows // 2 // STEP,
        ),
        against_rebuilds(
            "`VerifiedKNNClassifier`",
            relabel,
            model.predict_proba,
            lambda: VerifiedKNNClassifier(K).fit(X, y).predict_proba(X[:1]),
            rows // 20 // STEP,
        ),
    ]
    head = ["", "steps", "mean step, ms", "longest, ms", "rebuild, ms", "quicker by"]
    searches = [
        *(("100,000 in a call", KNNIndex.query, 100_000, wanted) for wanted in (1, K)),
        *(("10,000 in a call", KNNIndex.query, 10_000, wanted) for wanted in (1, K, 100)),
        ("100, one in a call", one_by_one, 100, K),
    ]
    queries = [against_a_fresh_index(index, churn, *search) for search in searches]
    return (
        markdown_table(head, table),
        markdown_table(["queries", "K", "÷ a fresh index"], queries),
    )


if __name__ == "__main__":
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    KNNIndex(points(1)).warm_up()
    print(*changes(size), sep="\n\n", end="\n\n", flush=True)
    print(markdown_table(["times replaced", "held", "peak"], memory_under_churn(size // 10)))
