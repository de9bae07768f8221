"""The search behind the pruning checker misses no close pair, and needs no n × n pass."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.judges import METRICS, closer_than, norms
from verified_knn.spec.certificates import close_pairs


@given(norms, st.sampled_from([1, 2**30, 10**400]), st.integers(0, 2**32 - 1))
def test_the_search_misses_no_close_pair(norm, scale, seed):
    """Values within a unit of a grid whose step is the gap, with an outlier to be clamped."""
    rng = np.random.default_rng(seed)
    cells, nudges = rng.integers(5, size=(30, 2)), rng.integers(-1, 2, size=(30, 2))
    points = [tuple(row) for row in cells.astype(object) * scale + nudges.astype(object)]
    points += [(scale * 10**30, 0), (scale * 10**30, 0), (scale * 10**31, 0)]
    labels = [*rng.choice(list("abc"), 30), "a", "b", "c"]
    rows, gap = list(zip(points, labels, strict=True)), Fraction(scale * int(rng.integers(1, 3)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(close_pairs, "FEW_PAIRS", 4)
        pairs = list(close_pairs.close_pairs(points, labels, range(33), METRICS[norm], gap))
    assert {frozenset([rows[i], rows[j]]) for i, j in pairs} >= {
        frozenset([a, b])
        for a in rows
        for b in rows
        if a[1] != b[1] and closer_than(gap, norm, a[0], b[0])
    }


@pytest.mark.parametrize("norm", METRICS)
@pytest.mark.parametrize("gap", [3, 3 * 10**20])
@pytest.mark.parametrize("offset", [0, 10**40])
def test_it_yields_no_pair_that_is_a_millionth_too_far(norm, gap, offset):
    """Clusters a million gaps apart, and one row beyond the range of a double."""
    rng = np.random.default_rng(0)
    thirds = rng.integers(5, size=(90, 3)) + 3 * 10**6 * rng.integers(-2, 3, size=(90, 1))
    points = [tuple(row) for row in np.unique(thirds, axis=0).astype(object) * (gap // 3) + offset]
    points.append((10**400, 0, 0))
    labels, rows = rng.choice(list("abc"), len(points)), range(len(points))
    gap = Fraction(gap) * Fraction(999_999, 10**6)
    found = close_pairs.close_pairs(points, labels, rows, METRICS[norm], gap)
    assert sorted(tuple(sorted(pair)) for pair in found) == [
        (i, j)
        for i, j in combinations(rows, 2)
        if labels[i] != labels[j] and closer_than(gap, norm, points[i], points[j])
    ]


def test_it_visits_few_of_the_pairs(monkeypatch):
    rng = np.random.default_rng(0)
    points = [tuple(row) for row in rng.integers(10**6, size=(8000, 2)).tolist()]
    labels = rng.integers(2, size=len(points)).tolist()
    work, measure, near_box = [], close_pairs.MEASURES["euclidean"], close_pairs.near_box
    monkeypatch.setitem(
        close_pairs.MEASURES, "euclidean", lambda p, q: work.append(1) or measure(p, q)
    )
    monkeypatch.setattr(
        close_pairs,
        "near_box",
        lambda cells, *rest: work.append(len(cells)) or near_box(cells, *rest),
    )
    assert list(close_pairs.close_pairs(points, labels, range(8000), "euclidean", Fraction(1000)))
    assert sum(work) < 30 * len(points)


def test_only_cells_within_reach_of_the_box_are_kept():
    cells = [(x, 0) for x in range(-5, 10)]
    assert close_pairs.near_box(cells, [(1, 0), (3, 0)], 2) == [(x, 0) for x in range(5)]


def test_cells_are_halved_across_their_widest_spread():
    cells = [(100, 9, 50), (101, 1, 53), (102, 7, 51), (103, 3, 52)]
    assert close_pairs.halves(cells) == ([cells[1], cells[3]], [cells[2], cells[0]])
