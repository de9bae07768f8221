"""Small problems, and brute-force answers that share no code with the defenses."""

from fractions import Fraction
from itertools import combinations

import numpy as np
from hypothesis import strategies as st

from verified_knn.spec import distance, exact_rows

METRICS = {"l2": "euclidean", "linf": "chebyshev", "l1": "manhattan"}
norms = st.sampled_from(list(METRICS))


@st.composite
def problems(draw, classes=2, most_rows=12):
    """(X, y, r, norm) on a small grid, where duplicates and gaps of exactly 2r are common."""
    n, width = draw(st.integers(1, most_rows)), draw(st.integers(1, 3))
    point = st.lists(st.integers(0, 5), min_size=width, max_size=width)
    X = draw(st.lists(point, min_size=n, max_size=n))
    y = draw(st.lists(st.integers(0, classes - 1), min_size=n, max_size=n))
    return np.array(X), np.array(y), draw(st.integers(0, 10)) / 2, draw(norms)


def closer_than(gap, norm, p, q):
    gap = Fraction(gap)
    return distance(METRICS[norm], p, q) < (gap * gap if norm == "l2" else gap)


def conflicts(X, y, r, norm):
    points = exact_rows(X)
    return {
        (i, j)
        for i, j in combinations(range(len(y)), 2)
        if y[i] != y[j] and closer_than(2 * r, norm, points[i], points[j])
    }


def largest_subsets(rows, conflicting, required=()):
    """Every largest conflict-free subset of `rows` that holds the `required` ones."""
    subsets = [frozenset(required)]
    for row in sorted(set(rows) - set(required)):
        enemies = {i + j - row for i, j in conflicting if row in (i, j)}
        subsets += [subset | {row} for subset in subsets if not subset & enemies]
    most = max(map(len, subsets))
    return [subset for subset in subsets if len(subset) == most]
