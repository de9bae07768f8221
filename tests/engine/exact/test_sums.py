"""The quicker ways to an exact score, against sums of fractions."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from numba import njit

from specs import worst_cases
from specs.engine_inputs import nudged
from tests.support.answers import assert_exact, assert_radii_agree
from tests.support.stages import GAP_METRICS, Search, searches
from verified_knn.engine.exact import anchored, dots, sort, squares
from verified_knn.engine.filters import stored
from verified_knn.engine.runtime.simd import WIDTH
from verified_knn.engine.search.segments import dense, dense_cosine, out_of_range


def sharpened(search):
    """For each row that the bins hold: its true score, and its bins. The first is not marked."""
    n = len(search.rows)
    block, marked = search.block(np.arange(n)), np.isin(np.arange(n + WIDTH), range(1, n))
    pairs, scores = search.segment.score(block)
    pairs.states[:] = 0
    sharp, held = squares.sharpen(pairs, block.candidates, marked, scores), []
    assert pairs.states[0] == 0
    for row, true in enumerate(search.true_scores()):
        high, low, error_bound = (part[row] for part in sharp[:3])
        if pairs.states[row]:
            assert sum(map(Fraction, pairs.kept[row])) == true
            assert high == high + low
            assert abs(true - Fraction(high) - Fraction(low)) <= Fraction(error_bound) * 3 / 4
            held.append((true, tuple(pairs.kept[row])))
        else:
            assert [high, low, error_bound] == [part[row] for part in scores[:3]]
    return held


@pytest.mark.parametrize("dim", [1, 8, 13, 34, 700])
def test_bins_hold_a_score_exactly_and_equal_scores_alike(dim, random):
    vector = random.uniform(1, 2, dim) * 2.0 ** random.integers(-9, 1, dim)
    rows = random.permuted(np.tile(vector, (12, 1)), axis=1)
    rows[6:] = nudged(random, rows[6:])
    for query in (0, 0.1, 2.0**-20 / 3):  # the gaps from the last two are not doubles
        held = sharpened(Search(rows, np.full(dim, float(query)), "euclidean", "brute"))
        assert len(held) == 11
        assert len(set(held)) == len({true for true, _ in held}) < 11


def test_a_score_with_bits_below_the_last_bin_is_left_alone(random):
    rows = np.array([[1, 0], [1, 2.0**-60], [1, 2.0**-100]])
    [(true, _)] = sharpened(Search(rows, np.zeros(2), "euclidean", "brute"))
    assert true == 1 + Fraction(1, 2**120)
    for search in searches(random, 5 * worst_cases.IN_RANGE, "euclidean", "brute"):
        if search.segment.out_of_range_slots is None:
            sharpened(search)


def test_a_mass_of_ties_is_settled_in_bins(random, spy):
    X = random.permuted(np.tile(random.normal(size=37), (200, 1)), axis=1)
    X[::9], calls = nudged(random, X[::9]), spy(sort, "sharpen")
    assert_exact(X, np.outer([0, 0.1, 1e-40], np.ones(37)), [5, 150])
    assert any(pairs.states.sum() > 100 for (pairs, *_), _ in calls)


def test_a_gap_is_taken_for_exact_only_if_it_is():
    """All of a single's bits are set, so a gap needs 24 bits more than the ratio of the two."""
    full = 2 - 2.0**-23
    sizes = [0, *(sign * full * 2.0**power for power in range(-32, 33) for sign in (1, -1))]
    values = np.array([*sizes, 1 + 2.0**-52, 0.1, 1e300])
    for column in ([0], [full], [0, -full], [full, full * 2.0**-20], [full * 2.0**20, 0, full]):
        table = np.ones((len(column), WIDTH), np.float32)
        queries = np.ones((len(values), WIDTH))
        table[:, 3], queries[:, 3] = column, values
        flags = anchored._exact_gaps(queries, anchored.column_sizes(table))[:, 0]
        for q in values[flags].tolist():
            assert all(Fraction(x - q) == Fraction(x) - Fraction(q) for x in column)
        near = [q == 0 or all(x == 0 or 2**-28 < abs(x / q) < 2**28 for x in column) for q in sizes]
        assert flags.tolist() == [*near, False, False, False]


def test_exact_gaps_change_no_bit_of_an_anchored_sum(random):
    table = random.normal(size=(20, 43)).astype(np.float32) * (random.random((20, 43)) < 0.8)
    table[:-1:2, 9] *= 2.0**-35
    query = table[-1].astype(np.float64)
    query[[9, 17, 42]] = 1.7, 0.1, 0.1
    query[9] = np.float32(query[9])
    search = Search(table[:-1].astype(np.float64), query, "euclidean", "brute")
    block, sizes = search.block(np.arange(19)), anchored.column_sizes(table[:-1])
    assert anchored._exact_gaps(query[None], sizes).tolist() == [[True, False, False, True, True]]
    given = search.segment.filter.points, block.for_filter, block.candidates
    sums = anchored.anchored_sums(*given, sizes)
    assert sums.tolist() == anchored.anchored_sums(*given, None).tolist()
    for true, (high, low, error_bound) in zip(search.true_scores(), sums, strict=False):
        assert abs(true - Fraction(high) - Fraction(low)) <= error_bound


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "uint8"])
def test_many_candidates_are_summed_together_in_the_order_of_memory(
    dtype, metric, random, spy, monkeypatch
):
    X, Q = np.split(random.uniform(0, 256, (155, 35)).astype(dtype), [150])
    Q = np.vstack([Q, Q[0] + 0.1, X[0] * 2.0**-40])
    monkeypatch.setattr(dense, "_CELLS_AT_A_TIME", 200 * (35 + 32))  # a part has 200 candidates
    monkeypatch.setattr(dense, "_MANY_CANDIDATES", 200)
    monkeypatch.setattr(stored, "CACHED_BYTES", 5000)
    monkeypatch.setattr(stored, "WORK_A_CALL", 300 * (2 * 35 + 128))  # and a turn about 300
    calls = (
        spy(dense_cosine, "anchored_dots") if metric == "cosine" else spy(dense, "anchored_sums")
    )
    assert_radii_agree(assert_exact(X, Q, 120, metric), Q, 120)

    (points, *others), _ = calls[0]
    candidates = others[1 if metric == "euclidean" else 3]
    size = candidates.starts[-1]
    turns = [turn[: -stored.AHEAD] for turn in points.turns(candidates.slots[: size + WIDTH])]
    order = np.concatenate(turns)
    assert (size, len(turns)) == (7 * 120, 3)
    assert sorted(order) == list(range(size)) != order.tolist()
    assert (np.diff(candidates.slots[order] // points.stored.rows_in_cache) >= 0).all()
    if metric == "euclidean":
        assert (others[2] is None) == (dtype == "float64")


@pytest.mark.parametrize("metric", GAP_METRICS)
@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_signed_integers_are_summed_in_three_words(dtype, metric, random, spy):
    """Gaps of nearly 2**64 carry out of each word. Unsigned queries take the general way."""
    ends = np.array([-(2**63), -(2**63) + 1, -1, 0, 2**32, 2**63 - 2, 2**63 - 1])
    X, Q = random.choice(ends, (40, 9)), random.choice(ends, (4, 9))
    X[0], X[1], Q[0], Q[1] = ends[0], ends[-1], ends[0], ends[-1]
    calls = spy(out_of_range, "word_pairs")
    assert_exact(X, Q.astype(dtype), [3, 40], metric)
    assert {pairs.are_signed for _, pairs in calls} == {dtype == "int64"}


@pytest.mark.parametrize("dim", [1, 7, 8, 9, 300])
@pytest.mark.parametrize("spread", [0, 10, 45])
def test_a_norm_in_three_doubles_is_exact_or_says_that_it_is_not(spread, dim, random):
    X = random.uniform(1, 2, (40, dim)) * 2.0 ** random.integers(-spread, spread + 1, (40, dim))
    norms = dots.norms_of(X.ravel(), np.arange(41) * dim)
    for row, (*parts, error) in zip(X.tolist(), norms.tolist(), strict=True):
        true, found = sum(Fraction(x) ** 2 for x in row), sum(map(Fraction, parts))
        assert found == true if error == 0 else abs(found - true) < true / 2**140
    assert (norms[:, dots.ERROR] == 0).all() == (spread <= 10 or dim == 1)


def test_dot_products_are_surely_equal_only_if_both_are_exact():
    are_equal = njit(lambda a, b: dots.are_surely_equal(a, b))  # only compiled code can call it
    some = np.array(list(product([1.0, 2.0], [0, 2.0**-60], [0, 2.0**-120], [0, -1, 2.0**-130])))
    for a, b in product(some, repeat=2):
        assert are_equal(a, b) == ((a == b).all() and a[dots.ERROR] == 0)


ANY_SIZE = {
    "doubles": [0.0, 5e-324, -5e-324, 1e-300, 0.1, -1.0, 3.0, 1e130, 1.79e308, -1.79e308],
    "int64": [-(2**63), -(2**63) + 1, -1, 0, 1, 2**53 + 1, 2**63 - 1],
    "uint64": np.array([0, 1, 2**63 + 1, 2**64 - 2, 2**64 - 1], np.uint64),
}


@pytest.mark.parametrize("kind", ANY_SIZE)
@pytest.mark.parametrize("dim", [1, 2, 9])
def test_cosines_of_any_size_are_summed_in_accumulators(kind, dim, random, spy):
    """Among them are zero rows, a zero query, opposite rows, and angles below any double."""
    table = random.choice(ANY_SIZE[kind], (60, dim))
    table[[0, -1]], calls = 0, spy(out_of_range, "score_word_cosines")
    assert_radii_agree(assert_exact(table[:-5], table[-7:], [2, 55], "cosine"), table[-7:], 55)
    assert bool(calls) == (dim > 1 or kind != "doubles")  # one double alone is always in range
