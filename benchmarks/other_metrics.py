"""Time the metrics that scikit-learn computes for us, against its own estimator in the same run.

Each time is for a fit and one batch of queries. Run `python -m benchmarks.other_metrics`.
"""

import warnings
from functools import partial

import numpy as np
from sklearn.neighbors import NearestNeighbors

from benchmarks.speed_timing import race, table
from verified_knn import VerifiedNearestNeighbors

K = 5
random = np.random.default_rng(0)


def places(n):
    return np.column_stack([np.arcsin(random.uniform(-1, 1, n)), random.uniform(-np.pi, np.pi, n)])


def cube(columns):
    return lambda n: random.random((n, columns))


def grid(n):
    return random.integers(0, 12, (n, 4)).astype(float)


def sets(n):
    return random.random((n, 64)) < 0.3


def with_gaps(n):
    return np.where(random.random((n, 20)) < 0.1, np.nan, random.random((n, 20)))


def manhattan(a, b):
    return np.abs(a - b).sum()


# The name, a maker of rows, the numbers of rows and of queries, the arguments, and any radius.
CASES = [
    ("haversine", places, 100_000, 10_000, {"metric": "haversine"}, None),
    ("haversine, radius", places, 100_000, 10_000, {"metric": "haversine"}, 0.03),
    ("haversine", places, 200, 50, {"metric": "haversine"}, None),
    ("p=3, 3 columns", cube(3), 50_000, 10_000, {"p": 3}, None),
    ("p=3, 3 columns", cube(3), 200, 50, {"p": 3}, None),
    ("p=3, many ties", grid, 20_000, 5_000, {"p": 3}, None),
    ("p=3, 30 columns", cube(30), 5_000, 100, {"p": 3}, None),
    ("canberra, 30 columns", cube(30), 10_000, 500, {"metric": "canberra"}, None),
    ("braycurtis, 3 columns", cube(3), 20_000, 2_000, {"metric": "braycurtis"}, None),
    ("correlation, 30 columns", cube(30), 10_000, 1_000, {"metric": "correlation"}, None),
    ("sqeuclidean, 30 columns", cube(30), 10_000, 1_000, {"metric": "sqeuclidean"}, None),
    ("dice, 64 columns", sets, 5_000, 500, {"metric": "dice"}, None),
    ("nan_euclidean, 20 columns", with_gaps, 10_000, 1_000, {"metric": "nan_euclidean"}, None),
    ("a function, 3 columns", cube(3), 2_000, 100, {"metric": manhattan}, None),
]


def search(kind, arguments, X, Q, radius):
    model = kind(n_neighbors=K, **arguments).fit(X)
    return model.kneighbors(Q) if radius is None else model.radius_neighbors(Q, radius)


def rows():
    for name, make, n, m, arguments, radius in CASES:
        job = arguments, make(n), make(m), radius
        kinds = {"ours": VerifiedNearestNeighbors, "theirs": NearestNeighbors}
        calls = {who: partial(search, kind, *job) for who, kind in kinds.items()}
        ours, theirs = race(calls, rounds=2 if n > 1000 else 20).values()
        yield [name, f"{n:,}", f"{m:,}", f"{1000 * theirs:.1f}", f"{theirs / ours:.2f}×"]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table("metric | rows | queries | scikit-learn, ms | lead", rows())
