"""The engine beside its peers, as the Markdown tables of docs/reference/speed.md.

    python -m benchmarks.speed [PART...]

The parts are search, single, real, estimator, sparse, sets, threads, patterns, memory and scale.
Run it on a quiet machine. Times are the best of several interleaved rounds.
"""

import math
import resource
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import faiss
import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from threadpoolctl import threadpool_limits

from benchmarks import sentences
from benchmarks.speed_peers import ours, peers, with_napf, with_scipy
from benchmarks.speed_shapes import mnist
from benchmarks.speed_timing import race, table
from benchmarks.speed_workloads import WORKLOADS, Workload
from verified_knn import KNNIndex, VerifiedKNNClassifier
from verified_knn.engine.metrics import METRICS


def against(ratio: float, target: float | None, title: str) -> str:
    """Format a lead. A missed target goes to standard error, which keeps it out of the docs."""
    if target and ratio < target:
        print(f"{title}: {ratio:.1f}× misses the target of {target:g}×.", file=sys.stderr)
    return f"{ratio:.1f}×"


def versus_fastest(title: str, times: dict[str, float], target: float | None) -> list[str]:
    mine = times.pop("ours")
    others = ", ".join(f"{n} {1e3 * times[n]:,.0f}" for n in sorted(times, key=times.__getitem__))
    return [title, f"{1e3 * mine:,.0f}", others, against(min(times.values()) / mine, target, title)]


def search_rows(name: str, job: Workload) -> Iterable[list[str]]:
    X, Q = job.data()
    builders = {"ours": ours} | peers(job, X.shape[1])
    searches = {library: build(X, job) for library, build in builders.items()}
    np.testing.assert_allclose(searches["ours"](Q[:99])[0], searches["scikit-learn"](Q[:99])[0])
    yield versus_fastest(
        job.title, race({n: partial(s, Q) for n, s in searches.items()}), job.target
    )
    if name in ("uniform", "clusters"):
        in_order = Q[KDTree(Q).indices]
        times = race({n: partial(s, in_order) for n, s in searches.items()})
        yield versus_fastest(f"{job.title}, queries presorted", times, None)
    if name == "uniform":
        times = race({n: partial(build, X, job) for n, build in builders.items()})
        yield versus_fastest(f"{job.title}, the build", times, 1.5)


def search() -> None:
    rows = (row for name, job in WORKLOADS.items() for row in search_rows(name, job))
    table("workload | ours, ms | peers, ms | lead over the fastest", rows)


def single_row(rows: int, K: int) -> list[str]:
    X, Q = np.split(np.random.default_rng(0).random((rows + 5000, 3)), [rows])
    job, queries = WORKLOADS["uniform"]._replace(n_neighbors=K), list(Q[:, None])
    builders = {"ours": ours, "scipy": with_scipy, "napf": with_napf}
    searches = {name: build(X, job) for name, build in builders.items()}
    times = race({name: lambda it=it: list(map(it, queries)) for name, it in searches.items()})
    mine, *others = (1e6 * seconds / len(Q) for seconds in times.values())
    cells = (cell for other in others for cell in (f"{other:.1f}", f"{other / mine:.2f}×"))
    return [f"{rows:,}", str(K), f"{mine:.1f}", *cells]


def single() -> None:
    rows = (single_row(rows, K) for rows in (1000, 1_000_000) for K in (1, 10))
    table("rows | K | ours, µs | SciPy, µs | lead | napf, µs | lead", rows)


def estimator_rows(
    job: Workload, target: float, one_row_target: float | None
) -> Iterable[list[str]]:
    X, Q = job.data()
    y = np.random.default_rng(0).integers(0, 10, len(X))
    models = {"ours": VerifiedKNNClassifier(10, on_tie="lowest"), "peer": KNeighborsClassifier(10)}

    def row(title: str, calls: int, use: Callable, goal: float | None) -> list[str]:
        times = race({name: partial(use, model) for name, model in models.items()})
        cells = [
            f"{1e3 * seconds / calls:,.{3 if calls > 1 else 0}f}" for seconds in times.values()
        ]
        title = f"{job.title}, {title}"
        return [title, *cells, against(times["peer"] / times["ours"], goal, title)]

    yield row("fit + predict", 1, lambda model: model.fit(X, y).predict(Q), target)
    yield row(
        "one row", 100, lambda model: [model.predict(q[None]) for q in Q[:100]], one_row_target
    )


def estimator() -> None:
    targets = {
        "uniform": (8, 10),
        "clusters": (8, None),
        "gaussian": (2.5, None),
        "images": (2.5, None),
    }
    rows = (
        row for name, goals in targets.items() for row in estimator_rows(WORKLOADS[name], *goals)
    )
    table("job | ours, ms | scikit-learn, ms | lead", rows)


def real_row(title: str, X: np.ndarray, Q: np.ndarray, metric: str, K: int) -> list[str]:
    """The embeddings have length 1, so faiss's inner product stands for their cosine."""
    index, singles = KNNIndex(X, metric), Q.astype(np.float32)
    flat = (faiss.IndexFlatIP if metric != "euclidean" else faiss.IndexFlatL2)(X.shape[1])
    flat.add(X.astype(np.float32))
    calls = {"ours": partial(index.query, Q, K), "faiss": partial(flat.search, singles, K)}
    ours, peer = race(calls).values()
    return [
        title,
        metric,
        f"{K:,}",
        f"{1e3 * ours:,.0f}",
        f"{1e3 * peer:,.0f}",
        f"{peer / ours:.1f}×",
    ]


def real() -> None:
    text, digits = ("embeddings", *sentences.embeddings()), ("MNIST", *np.split(mnist(), [4000]))
    jobs = [(*data, "euclidean", K) for data in (text, digits) for K in (10, 100, 1000)]
    jobs[3:3] = [(*text, "cosine", K) for K in (10, 100, 1000)]
    lengths = np.random.default_rng(0).lognormal(0, 0.5, (len(text[1]), 1)).astype(np.float32)
    uneven = "embeddings of log-normal lengths", text[1] * lengths, text[2]
    jobs[6:6] = [(*data, "inner_product", K) for data in (text, uneven) for K in (10, 100)]
    table("data | metric | K | ours, ms | faiss, ms | lead", (real_row(*job) for job in jobs))


def hashed_words() -> tuple[csr_array, csr_array]:
    """200,000 rows and 1,000 queries of 40 words each, by Zipf's law, counted in 2**20 columns."""
    words = np.random.default_rng(0).zipf(1.1, (201_000, 40)) % 2**20
    cells = np.indices(words.shape)[0].ravel(), words.ravel()
    counts = csr_array((np.ones(words.size), cells), shape=(len(words), 2**20))
    return counts[1000:], counts[:1000]


def sparse_row(title: str, X: csr_array, Q: csr_array, metric: str) -> list[str]:
    # scikit-learn's Manhattan search gives wrong distances unless each row's columns are in order.
    X = X.sorted_indices()
    KNNIndex(X[:999], metric).query(Q[:9], 10)
    tracemalloc.start()
    KNNIndex(X, metric)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    calls = {
        "ours": lambda: KNNIndex(X, metric).query(Q, 10),
        "peer": lambda: NearestNeighbors(metric=metric).fit(X).kneighbors(Q, 10),
    }
    np.testing.assert_allclose(*(call()[0] for call in calls.values()), atol=1e-6)
    a, b = race(calls).values()
    times = f"{1e3 * a:,.0f}", f"{1e3 * b:,.0f}", f"{b / a:.1f}×"
    return [f"{title}, {X.shape[0]:,} × {X.shape[1]:,}", metric, *times, f"{peak / X.nnz:.0f}"]


def sparse() -> None:
    text, hashed = ("TF-IDF", *sentences.tf_idf()), ("hashed words", *hashed_words())
    jobs = (text, "cosine"), (text, "euclidean"), (text, "manhattan"), (hashed, "cosine")
    rows = (sparse_row(*workload, metric) for workload, metric in jobs)
    table(
        "workload | metric | ours, ms | scikit-learn, ms | lead | peak bytes a stored value", rows
    )


def fingerprints(bits: int) -> tuple[np.ndarray, np.ndarray]:
    """20,000 rows and 200 queries of 2,048 bits, made up to be like those of molecules.

    Each has the bits of one of 2,000 scaffolds and as many of its own, all drawn by Zipf's law.
    """
    random, odds = np.random.default_rng(0), 1 / np.arange(2, 2050)
    scaffolds, own = (
        random.choice(2048, (n, bits // 2), p=odds / odds.sum()) for n in (2000, 20_200)
    )
    rows = np.zeros((len(own), 2048), bool)
    np.put_along_axis(rows, np.hstack([random.choice(scaffolds, len(own)), own]), True, axis=1)
    return rows[200:], rows[:200]


def sets() -> None:
    def row(X: np.ndarray, Q: np.ndarray) -> list[str]:
        calls = {
            "ours": lambda: KNNIndex(X, "jaccard").query(Q, 10),
            "peer": lambda: NearestNeighbors(metric="jaccard").fit(X).kneighbors(Q, 10),
        }
        np.testing.assert_allclose(*(call()[0] for call in calls.values()))
        a, b = race(calls, rounds=2).values()
        return [f"{X.sum() / len(X):.0f}", f"{1e3 * a:,.0f}", f"{1e3 * b:,.0f}", f"{b / a:.0f}×"]

    rows = (row(*fingerprints(bits)) for bits in (60, 2000))
    table("bits set, of 2,048 | ours, ms | scikit-learn, ms | lead", rows)


def threads() -> None:
    def row(job: Workload) -> list[str]:
        X, Q = job.data()
        calls = {str(n): partial(KNNIndex(X, n_jobs=n).query, Q, 10) for n in (1, 2)}
        one, two = race(calls, time.perf_counter, rounds=20).values()
        return [
            job.title,
            f"{1e3 * one:.0f}",
            f"{1e3 * two:.0f}",
            against(one / two, 1.6, job.title),
        ]

    jobs = (WORKLOADS[name] for name in ("uniform", "clusters", "gaussian"))
    table("workload | one thread, ms | two threads, ms | gain", map(row, jobs))


def patterns() -> None:
    X, Q = WORKLOADS["uniform"].data()
    y = np.random.default_rng(0).integers(0, 10, len(X))
    tables = {"random": X, "sorted": X[X[:, 0].argsort()], "identical": np.full_like(X, 0.5)}

    def decide(points: np.ndarray) -> None:
        VerifiedKNNClassifier(10).fit(points, y).decide(Q)

    times = race({name: partial(decide, points) for name, points in tables.items()})
    rows = ([name, f"{1e3 * t:.0f}", f"{t / times['random']:.2f}"] for name, t in times.items())
    table("a million rows | fit + decide, ms | relative to random", rows)


def traced(call: Callable[[], object]) -> tuple[int, int]:
    """The bytes that the result holds, and the peak."""
    call()
    tracemalloc.start()
    _kept, sizes = call(), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return sizes


def memory() -> None:
    tables = {"embeddings, float32": sentences.embeddings()[0], "MNIST, uint8": mnist()}
    rows = (
        [name, metric, *(f"{it / X.nbytes:.2f}×" for it in traced(partial(KNNIndex, X, metric)))]
        for name, X in tables.items()
        for metric in ("euclidean", "cosine", "manhattan")
    )
    table("table | metric | the index | at the peak of the build", rows)
    X, Q = np.split(np.random.default_rng(0).random((105_000, 3)), [100_000])
    model = VerifiedKNNClassifier(on_tie="lowest").fit(X, np.arange(len(X)) % 10_000)
    calls = {"`predict`": partial(model.predict, Q), "`decide`": partial(model.decide, Q)}
    rows = (
        [n, f"{1e3 * t:.1f}", f"{traced(calls[n])[1] / 1e6:.1f}"] for n, t in race(calls).items()
    )
    table("10,000 classes, 5,000 queries | ms | peak MB", rows)


def scale_row(n: int) -> list[str]:
    """Runs in a new process, whose peak memory (in KiB, on Linux) belongs to this size alone."""
    random = np.random.default_rng(1)
    X, Q = random.random((n, 3)), random.random((n // 100, 3))
    KNNIndex(X[:999]).query(Q[:99], 10)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    [seconds] = race({"ours": lambda: KNNIndex(X).query(Q, 10)}).values()
    added = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    per_step = 1e9 * seconds / (n * math.log2(n))
    return [f"{n:,}", f"{1e3 * seconds:,.0f}", f"{per_step:.1f}", f"{added / X.nbytes:.2f}×"]


def scale() -> None:
    # A child inherits its parent's peak, so the children come from a small server process.
    with ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1) as pool:
        rows = pool.map(scale_row, [1_000_000, 3_000_000, 10_000_000])
        memory = "peak memory added ÷ size of the data"
        table(f"rows | build + query, ms | ns per n log₂ n | {memory}", rows)


if __name__ == "__main__":
    every = search, single, real, estimator, sparse, sets, threads, patterns, memory, scale
    parts = {part.__name__: part for part in every}
    for metric in METRICS:
        KNNIndex(np.eye(3), metric).warm_up()
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
