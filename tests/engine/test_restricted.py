"""`allowed`, `groups`, `max_distance` and `pairs`, against the full order of a fresh index."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from verified_knn import KNNIndex
from verified_knn._runtime.jit import compiling
from verified_knn.engine.internal import METRICS

NO_ID = 2**63 - 1
STORAGES = {
    "tree": (3, {"algorithm": "kd_tree"}, np.asarray),
    "scan": (20, {"algorithm": "brute"}, np.asarray),
    "sparse": (200, {}, sparse.csr_array),
    "decimals": (2, {"decimals": 1}, lambda rows: rows / 10),
}


class Case:
    """An index of rows with many ties, and every row's place in the order from every other."""

    def __init__(self, metric, storage, is_changed):
        (width, options, store), n = STORAGES[storage], 150
        self.rng = rng = np.random.default_rng(width + is_changed)
        rows = rng.integers(-2, 3, (n, width)) * (rng.random((n, width)) < 4 / width)
        rows[rng.choice(n, 40)] = rows[rng.choice(5, 40)]
        self.index = KNNIndex(store(rows[: n - 12 * is_changed]), metric, **options)
        if is_changed:
            self.index.remove(range(3, 60, 2))  # enough to rebuild
            self.index.add(store(rows[-12:-2]))
            self.index.add(store(rows[-2:]))
            self.index.remove([70])
        self.ids, self.rows = self.index.ids, store(rows[self.index.ids])
        with compiling(False):
            self.fresh = KNNIndex(self.rows, metric, **options)
            self.distances, order = self.fresh.query(self.rows, len(self.ids))
        self.order = self.ids[order]

    def first(self, is_kept, K):
        distances, ids = np.full((len(is_kept), K), np.inf), np.full((len(is_kept), K), NO_ID)
        for i, kept in enumerate(is_kept):
            size = min(K, kept.sum())
            distances[i, :size] = self.distances[i, kept][:K]
            ids[i, :size] = self.order[i, kept][:K]
        return distances, ids

    def within(self, radius, inclusive=True):
        counts = self.fresh.count_within(self.rows, radius, inclusive)
        return np.arange(len(self.ids)) < counts[:, None]

    @property
    def radius(self):
        return float(np.sort(self.distances[:, 8])[len(self.ids) // 2])

    def subsets(self):
        return [self.rng.choice(self.ids, size, False) for size in (0, 3, 25, 100)]


@pytest.fixture(
    scope="module",
    params=[(m, s, c) for m in METRICS for s in STORAGES for c in (False, True)],
    ids=lambda it: f"{it[0]}-{it[1]}-{'changed' if it[2] else 'fresh'}",
)
def case(request):
    return Case(*request.param)


def test_allowed_rows_are_the_only_ones_found(case):
    for allowed in case.subsets():
        mask, is_kept = (
            np.isin(np.arange(case.index.next_id), allowed),
            np.isin(case.order, allowed),
        )
        expected = case.first(is_kept, 6)
        for given in allowed, mask, set(allowed.tolist()), mask.tolist():
            np.testing.assert_equal(case.index.query(case.rows, 6, allowed=given), expected)
        for i in range(20):  # enough for a prepared search
            found = case.index.query(case.rows[i : i + 1] * 1.0, 6, allowed=allowed)
            np.testing.assert_equal(found, (expected[0][i : i + 1], expected[1][i : i + 1]))
        others = is_kept & (case.order != case.ids[:, None])
        np.testing.assert_equal(case.index.query(None, 6, allowed=allowed), case.first(others, 6))
        for Q, kept in (case.rows, is_kept), (None, others):
            kept = kept & case.within(case.radius)
            graph = case.index.radius_graph(Q, case.radius, allowed=allowed)
            np.testing.assert_equal(graph[1:], (case.order[kept], case.distances[kept]))
            counts = case.index.count_within(Q, case.radius, allowed=allowed)
            np.testing.assert_equal(counts, kept.sum(axis=1))


def test_a_row_has_no_neighbour_in_its_group(case):
    n = case.index.next_id
    uneven = np.where(np.arange(n) % 2, -1, case.rng.integers(0, 30, n))
    for groups in uneven, np.arange(n) // 3, np.zeros(n), np.arange(n) > 2:
        is_apart = groups[case.order] != groups[case.ids, None]
        for given in groups, [f"g{it}" for it in groups[case.ids]]:
            np.testing.assert_equal(
                case.index.query(None, 5, groups=given), case.first(is_apart, 5)
            )
        allowed, kept = case.subsets()[2], is_apart & case.within(case.radius)
        found = case.index.query(None, 5, groups=groups, allowed=allowed, max_distance=case.radius)
        np.testing.assert_equal(found, case.first(kept & np.isin(case.order, allowed), 5))
        graph = case.index.radius_graph(None, case.radius, groups=groups)
        np.testing.assert_equal(graph.rows, case.order[kept])
        counts = case.index.count_within(None, case.radius, groups=groups)
        np.testing.assert_equal(counts, kept.sum(axis=1))


def test_max_distance_keeps_what_a_radius_search_finds(case):
    exact = Fraction(case.radius)
    around = exact - abs(exact) / 10**25, exact + abs(exact) / 10**25
    for radius in case.radius, *around, 0, np.inf, case.distances[:, 4].copy():
        expected = case.first(case.within(radius), 12)
        np.testing.assert_equal(case.index.query(case.rows, 12, max_distance=radius), expected)


@pytest.mark.parametrize("inclusive", [True, False])
def test_pairs_come_once_and_sorted(case, inclusive):
    is_pair = case.within(case.radius, inclusive) & (case.ids[:, None] < case.order)
    expected = np.column_stack([case.ids[is_pair.nonzero()[0]], case.order[is_pair]])
    expected = np.unique(expected, axis=0)
    np.testing.assert_equal(case.index.pairs(case.radius, inclusive), expected)
    groups = np.arange(case.index.next_id) % 4
    for allowed in case.subsets():
        kept = np.isin(expected, allowed).all(axis=1) & (np.diff(groups[expected])[:, 0] != 0)
        found = case.index.pairs(case.radius, inclusive, allowed=allowed, groups=groups)
        np.testing.assert_equal(found, expected[kept])


def test_max_distance_is_not_rounded():
    index = KNNIndex([[1, 1]])
    below, above = Decimal("1.41421356237309504880"), Decimal("1.41421356237309504881")
    assert index.query([[0, 0]], max_distance=below)[1].tolist() == [[NO_ID]]
    assert index.query([[0, 0]], max_distance=above)[1].tolist() == [[0]]


def test_padding_fails_as_an_index():
    distances, ids = KNNIndex([[0], [5]]).query([[1]], 2, max_distance=2)
    assert distances.tolist() == [[1, np.inf]]
    with pytest.raises(IndexError):
        np.array(["a", "b"])[ids]


def test_a_mask_may_be_true_for_a_removed_row():
    index = KNNIndex([[0], [1], [2]])
    index.remove(0)
    assert index.query([[0]], 2, allowed=[True, False, True])[1].tolist() == [[2, NO_ID]]


@pytest.mark.parametrize(
    ("Q", "arguments", "message"),
    [
        ([[0]], {"allowed": [1, 7]}, "allowed has the id 7, .* are 0 to 3"),
        ([[0]], {"allowed": [-1]}, "allowed has the id -1"),
        ([[0]], {"allowed": np.array([0, 1])}, "allowed has the id 0, .* has been removed"),
        ([[0]], {"allowed": np.ones(3, bool)}, r"mask of shape \(3,\), .* the 4 ids"),
        ([[0]], {"allowed": [1.0]}, "An id must be a whole number"),
        ([[0]], {"allowed": [True, 2]}, "An id must be a whole number"),
        ([[0]], {"groups": [0, 1, 2]}, "groups is for leave-one-out"),
        (None, {"groups": [0, 1]}, r"each of the 3 rows, or for each of the 4 ids .* \(2,\)"),
        (None, {"groups": np.array([0, np.nan, 1])}, "row with id 2 is"),
        (None, {"groups": ["a", "b", None]}, "row with id 3 is None"),
        (None, {"groups": pd.array(["a", pd.NA, "b"], "string")}, "row with id 2 is"),
        ([[0]], {"max_distance": -1}, "max_distance must be a number"),
        ([[0]], {"max_distance": [1, 2]}, "max_distance must be one number"),
    ],
)
def test_bad_arguments_are_refused_by_name(Q, arguments, message):
    index = KNNIndex([[0], [1], [2], [3]])
    index.remove(0)
    with pytest.raises(ValueError, match=message):
        index.query(Q, 1, **arguments)


def test_pairs_take_one_radius():
    with pytest.raises(ValueError, match="radius must be one number"):
        KNNIndex([[0], [1]]).pairs([1, 2])
