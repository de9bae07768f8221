"""Tables built to break the engine: big enough for deep trees, and full of near-ties."""

from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

from verified_knn.engine.metrics import METRICS

INTEGERS = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", "float32", "float64", "longdouble"]


def nudged(random, table):
    """Move about a third of the cells to an adjacent float."""
    towards = random.choice([-np.inf, np.inf], table.shape).astype(table.dtype)
    with np.errstate(all="ignore"):
        moved = np.nextafter(table, towards)
    return np.where((random.random(table.shape) < 0.3) & np.isfinite(moved), moved, table)


def signed_permutations(random, n, dim):
    """Rows that are all equally far from 0, or within an ulp of it; the last few are near 0."""
    vector = random.normal(size=dim) * 10.0 ** random.integers(-3, 4, dim)
    table = random.permuted(np.tile(vector, (n, 1)), axis=1) * random.choice([-1, 1], (n, dim))
    table = nudged(random, table) if random.random() < 0.7 else table
    table[-3:] = random.normal(size=(3, dim)) * np.array([[0], [1e-17], [1e-40]])
    return table


def decimal_grid(random, n, dim):
    return random.integers(-3, 4, (n, dim)) * random.choice([1, 0.1, 0.3, 1e-3])


def few_points(random, n, dim):
    return decimal_grid(random, 4, dim)[random.integers(0, 4, n)]


def large_offset(random, n, dim):
    return decimal_grid(random, n, dim) + 10.0 ** random.integers(0, 17, dim)


def far_clusters(random, n, dim):
    centres = random.normal(size=(3, dim)) * 10.0 ** random.integers(0, 12)
    return centres[random.integers(0, 3, n)] + random.normal(size=(n, dim))


def rescaled(random, n, dim):
    scale = random.choice([5e-324, 1e-310, 1e-170, 1e-121, 1e-30, 1e30, 1e120, 1e200, 1e304])
    return np.clip(signed_permutations(random, n, dim), -1e4, 1e4) * scale


def outliers(random, n, dim):
    """Ordinary cells beside a few at the ends of the range, and of what the kernels take."""
    sizes = [5e-324, 1e-300, 2.0**-401, 2.0**-400, 2.0**400, 2.0**449, 2.0**451, 1e300, 1.79e308]
    extremes = random.choice(random.choice(sizes, 2), (n, dim)) * random.choice([-1, 1], (n, dim))
    base = few_points(random, n, dim) if random.random() < 0.5 else decimal_grid(random, n, dim)
    return np.where(random.random((n, dim)) < random.choice([0.02, 0.3]), extremes, base)


def any_exponent(random, n, dim):
    reach = random.choice([30, 110, 300])
    return random.integers(-2, 3, (n, dim)) * 10.0 ** random.integers(-reach, reach, (n, dim))


def float_dtype(random, n, dim):
    dtype = np.dtype(random.choice(FLOATS))
    info = np.finfo(dtype)
    anchors = np.array([0, 1, info.max / 8, info.smallest_normal, 1 / info.eps], dtype)
    steps = random.integers(-2, 3, (n, dim)).astype(dtype)
    return nudged(random, steps * random.choice(random.choice(anchors, 2), dim) / 3)


def integer_dtype(random, n, dim):
    dtype = random.choice([*INTEGERS, "int64", "uint64"])
    low, high = (0, 1) if dtype == "bool" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
    anchors = random.choice(np.array([low, high, 0, high // 2, min(high, 2**53)], object), 2)
    table = random.choice(anchors, (n, dim)) + random.integers(-3, 4, (n, dim)).astype(object)
    return table.clip(low, high).astype(dtype)


def python_numbers(random, n, dim):
    anchors = np.array([10**30, -(10**400), Fraction(1, 3), 0], object)
    steps = random.integers(-3, 4, (n, dim)).astype(object)
    return random.choice(random.choice(anchors, 2), (n, dim)) + steps


def multiples(random, n, dim):
    """Rows in three directions, or within rounding of them. Some have a cell far below the rest."""
    directions = (
        random.normal(size=(3, dim)) if random.random() < 0.5 else decimal_grid(random, 3, dim)
    )
    factors = random.choice([1, 2, 3, 0.1, -1, 0, 1e-20], (n, 1))
    table = directions[random.integers(0, 3, n)] * factors
    small = random.choice([1e-20, 1e-40, 2.0**-199, 2.0**-201], (n, dim)) * factors
    return np.where(random.random((n, dim)) < random.choice([0, 0.1]), small, table)


def word_counts(random, n, dim):
    """Mostly zeros. Once normalised, the rows' lengths differ in their last bits."""
    counts = random.choice([0.0, 1, 2], (n, dim), p=[0.6, 0.3, 0.1])
    lengths = np.maximum(np.linalg.norm(counts, axis=1, keepdims=True), 1)
    return counts / lengths if random.random() < 0.7 else counts


KINDS = [
    signed_permutations,
    decimal_grid,
    few_points,
    large_offset,
    far_clusters,
    rescaled,
    outliers,
    any_exponent,
    float_dtype,
    integer_dtype,
    python_numbers,
    multiples,
    word_counts,
]


@st.composite
def problems(draw, kind, most_rows=700):
    """(X, Q, options for the index, a generator). The queries are sometimes of another kind."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = min(most_rows, random.choice([1, 2, 9, 40, 150, 700], p=[0.05, 0.05, 0.3, 0.3, 0.2, 0.1]))
    dim = int(random.choice([1, 2, 3, 5, 9, 17] if n < 700 else [1, 2, 5]))
    table = kind(random, n + 4, dim)
    X, Q = table[:n], table[n - 1 :]
    if random.random() < 0.2:
        Q = random.choice(KINDS)(random, 4, dim)
    options = {
        "metric": str(random.choice(list(METRICS))),
        "algorithm": str(random.choice(["kd_tree", "brute"])),
        "leaf_size": random.choice([None, 1, 4, 200]),
    }
    if options["metric"] == "cosine" and np.longdouble in (X.dtype, Q.dtype):
        X = X[:9]  # the exact cosines of the extreme ones have 40,000 digits
    return X, Q, options, random
