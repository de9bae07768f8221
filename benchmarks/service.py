"""What a service asks of an index, beside its peers, as tables of docs/reference/speed.md.

    python -m benchmarks.service [wide] [allowed] [near] [groups]

Run it on a quiet machine. Times are the best of several interleaved rounds, after `warm_up`.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import faiss
import numpy as np
from scipy.spatial import cKDTree
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from benchmarks import sentences
from benchmarks.speed_peers import Search, peers, with_panorama
from benchmarks.speed_shapes import mnist
from benchmarks.speed_timing import race, table
from benchmarks.speed_workloads import WORKLOADS
from verified_knn import KNNIndex, VerifiedKNNClassifier

K = 10


def shifted_digits(most: int) -> tuple[np.ndarray, np.ndarray]:
    """4,500 digits, each at every shift by up to `most` pixels, and 500 others as queries."""
    images, queries = np.split(mnist().reshape(-1, 28, 28), [4500])
    steps = range(-most, most + 1)
    rows = [np.roll(images, (down, right), (1, 2)) for down in steps for right in steps]
    return np.reshape(rows, (-1, 784)), queries.reshape(-1, 784)


def one_by_one(search: Search, Q: np.ndarray) -> Callable[[], object]:
    queries = list(Q[:, None])
    return lambda: list(map(search, queries))


def compared(title: str, calls: dict[str, Callable[[], object]], count: int = 1) -> list[str]:
    """A row of our time for one of `count` calls, the peers', and the lead over the fastest."""
    times = {name: 1e3 * seconds / count for name, seconds in race(calls, rounds=5).items()}
    mine, others = times.pop("ours"), sorted(times, key=times.__getitem__)
    listed = ", ".join(f"{name} {float(f'{times[name]:.3g}'):,g}" for name in others)
    return [title, f"{float(f'{mine:.3g}'):,g}", listed, f"{times[others[0]] / mine:.1f}×"]


def wide() -> Iterator[list[str]]:
    job, (many, asked) = WORKLOADS["images"], shifted_digits(7)
    for title, (X, Q) in {
        "20,000 embeddings": sentences.embeddings(),
        "40,500 digits": shifted_digits(1),
        "1,012,500 digits": (many, asked[:120]),
    }.items():
        Q, builders = Q.astype(np.float32), peers(job, X.shape[1]) | {"Panorama": with_panorama}
        del builders["scikit-learn"]
        searches = {"ours": partial(KNNIndex(X).warm_up().query, n_neighbors=K)}
        searches |= {name: build(X, job) for name, build in builders.items()}
        batches = {name: partial(it, Q) for name, it in searches.items()}
        yield compared(f"{title}, {len(Q):,} queries", batches)
        few = Q[: 200 if len(X) < 10**6 else 10]
        singles = {name: one_by_one(searches[name], few) for name in ("ours", "faiss", "Panorama")}
        yield compared(f"{title}, one query", singles, len(few))


def allowed() -> Iterator[list[str]]:
    X, Q = sentences.embeddings()
    for rows, share in (20_000, 0.05), (20_000, 0.5), (2000, 0.05):
        index, flat = KNNIndex(X[:rows]).warm_up(), faiss.IndexFlatL2(X.shape[1])
        flat.add(X[:rows])
        ids = np.sort(np.random.default_rng(0).choice(rows, int(share * rows), False))
        searches = {"ours": partial(index.query, n_neighbors=K, allowed=ids)}
        selectors = {"batch": faiss.IDSelectorBatch(ids), "array": faiss.IDSelectorArray(ids)}
        for name, selector in selectors.items():
            searches[name] = partial(flat.search, k=K, params=faiss.SearchParameters(sel=selector))
        title = f"{share:.0%} of {rows:,} embeddings"
        singles = {name: one_by_one(it, Q[:200]) for name, it in searches.items()}
        yield compared(f"{title}, one query", singles, 200)
        batches = {name: partial(it, Q[:500]) for name, it in searches.items()}
        yield compared(f"{title}, 500 queries", batches)


def places(n: int) -> np.ndarray:
    """Points on the Earth, in km, that crowd around 2,000 centres as towns do."""
    random = np.random.default_rng(0)
    points = random.normal(size=(2000, 3))[random.integers(2000, size=n)]
    points += random.normal(0, 0.01, (n, 3))
    return 6371 * points / np.linalg.norm(points, axis=1, keepdims=True)


def near() -> Iterator[list[str]]:
    for n, radius in (1000, 300), (170_000, 10), (1_000_000, 10):
        X, Q = np.split(places(n + n // 5), [n])
        index, tree = KNNIndex(X), cKDTree(X)
        calls = {
            "ours": partial(index.pairs, radius),
            "SciPy": partial(tree.query_pairs, radius, output_type="ndarray"),
        }
        found, expected = (call() for call in calls.values())
        np.testing.assert_equal(found, np.unique(expected, axis=0))
        yield compared(f"`pairs`, {len(found):,} among {n:,} places", calls)
        searches = {
            "ours": partial(index.query, n_neighbors=K, max_distance=radius),
            "SciPy": partial(tree.query, k=K, distance_upper_bound=radius),
        }
        title = f"`max_distance`, {n:,} places"
        batches = {name: partial(it, Q) for name, it in searches.items()}
        yield compared(f"{title}, {len(Q):,} queries", batches)
        singles = {name: one_by_one(it, Q[:200]) for name, it in searches.items()}
        yield compared(f"{title}, one query", singles, 200)


def groups() -> Iterator[list[str]]:
    """scikit-learn has no such call, so it leaves out a tenth of the groups at a time."""
    tables = {"1,000 places": places(1000), "170,000 places": places(170_000)}
    for title, X in (tables | {"20,000 embeddings": sentences.embeddings()[0]}).items():
        y = np.random.default_rng(0).integers(3, size=len(X))
        for count in 10, len(X) // 10:
            names, model = np.arange(len(X)) % count, VerifiedKNNClassifier(K, on_tie="lowest")
            folds = {"groups": names, "cv": GroupKFold(10)}
            calls = {
                "ours": partial(model.fit(X, y).predict, None, groups=names),
                "scikit-learn": partial(cross_val_predict, KNeighborsClassifier(K), X, y, **folds),
            }
            yield compared(f"{title} in {count:,} `groups`", calls)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (wide, allowed, near, groups)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            table("job | ours, ms | peers, ms | lead over the fastest", parts[name]())
