"""Step 7 of coq_reference/floats and the exact comparisons after it, on the engine's own code."""

import itertools
import math
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numba import njit

from specs import worst_cases
from specs.worst_cases import IN_RANGE, a_few, generators
from tests.support.stages import GAP_METRICS, Search, searches
from verified_knn import VerifiedKNNClassifier
from verified_knn.engine.error_bounds import NEXT_DOUBLE, anchored_error
from verified_knn.engine.exact import cosine, double_double, sort
from verified_knn.engine.exact.scores import Scores
from verified_knn.engine.metrics import METRICS
from verified_knn.engine.runtime import error_free
from verified_knn.engine.runtime.simd import WIDTH
from verified_knn.engine.search import levels


def doubles(lowest, highest):
    """Doubles with exponents in this range. Many have all their bits set, or only the two ends."""
    digits = st.integers(2**52, 2**53 - 1) | st.sampled_from([2**52, 2**52 + 1, 2**53 - 1])
    sizes = st.builds(math.ldexp, digits, st.integers(lowest - 52, highest - 52))
    return st.builds(math.copysign, sizes, st.sampled_from([1, -1]))


def exact_sum(parts):
    return sum(map(Fraction, parts))


def sign(number):
    return int(number > 0) - int(number < 0)


# Only compiled code can call these.
two_sum = njit(lambda a, b: error_free.two_sum(a, b))
two_product = njit(lambda a, b: error_free.two_product(a, b))
clear_gap = njit(lambda scores, a, b: sort._clear_gap(scores, a, b))


@njit
def add_product(terms, size, sign, a, b):
    size = error_free.add_product(terms, size, sign, a, b)
    return size, error_free.leading(terms, size)


@given(a=doubles(-60, 60), b=doubles(-60, 60))
@example(a=5e-324, b=2.0**902)
def test_two_sum_exact(a, b):
    total, lost = two_sum(a, b)
    assert total == a + b
    assert exact_sum([total, lost]) == exact_sum([a, b])


@given(a=doubles(-400, 450), b=doubles(-400, 450))
@example(a=math.nextafter(2.0**-400, 1), b=math.nextafter(2.0**-400, 1))
def test_two_product_exact(a, b):
    product, lost = two_product(a, b)
    assert product == a * b
    assert exact_sum([product, lost]) == Fraction(a) * Fraction(b)


@given(factors=st.lists(st.lists(doubles(-60, 60), max_size=3), min_size=2, max_size=4))
@example(factors=[[1.0], [1.0], [3.0]])
def test_an_expansion_is_exact_and_leads_with_its_sign(factors):
    """Each product is added and then taken away, so the sum cancels to 0."""
    terms, size, true = np.full(error_free.EXPANSION_ROOM, np.nan), 0, 0
    for side, (a, b) in itertools.product([1, -1], itertools.pairwise(factors)):
        size, lead = add_product(terms, size, float(side), np.array(a), np.array(b))
        true += side * exact_sum(a) * exact_sum(b)
        assert exact_sum(terms[:size]) == true
        assert sign(lead) == sign(true)
        assert terms[:size].all()


@given(x=doubles(-900, 900).map(abs))
def test_next_double_is_adjacent(x):
    assert x + x * NEXT_DOUBLE == math.nextafter(x, math.inf)
    assert x - x * NEXT_DOUBLE == math.nextafter(x, 0)


def scored(random, metric):
    """Searches, each with what the exact stage makes of all its rows."""
    kinds = worst_cases.FOR_COSINE if metric == "cosine" else IN_RANGE
    for search in searches(random, kinds, metric, "brute"):
        if search.segment.out_of_range_slots is None and not search.placed.needs_fallback.any():
            block = search.block(np.arange(len(search.rows)))
            yield search, block.candidates, *search.segment.score(block)


@pytest.mark.parametrize("metric", GAP_METRICS)
@a_few
@given(random=generators)
def test_double_double_sound(metric, random):
    """Coq: `double_double_stays_finite`. The bound is also small enough to round a distance by."""
    for search, _, _, scores in scored(random, metric):
        for true, high, low, error_bound in zip(search.true_scores(), *scores[:3], strict=False):
            assert high == high + low <= 2.0**933
            assert abs(true - exact_sum([high, low])) <= Fraction(error_bound) * 3 / 4
            assert error_bound <= 4 * (search.dim + 4) ** 2 * worst_cases.U**2 * high


@pytest.mark.parametrize("metric", METRICS)
@a_few
@given(random=generators)
def test_a_length_is_between_adjacent_doubles_or_equal_to_both(metric, random):
    for search, _, _, scores in scored(random, metric):
        for true, floor, length in zip(
            search.true_scores(), scores.floors, scores.lengths, strict=False
        ):
            below, above = (METRICS[metric].score_of(Fraction(it)) for it in (floor, length))
            assert below == true == above or below < true < above
            assert length <= math.nextafter(floor, math.inf)
        if metric == "cosine":  # its score is the length, to within the bound
            for true, high, low, error in zip(search.true_scores(), *scores[:3], strict=False):
                ends = (max(exact_sum([high, low, it]), 0) for it in (-error, error))
                below, above = map(METRICS[metric].score_of, ends)
                assert below <= true <= above
                assert error <= math.ulp(high)


@pytest.mark.parametrize("size", [1, 8, 11, 75])
def test_a_length_in_doubt_is_noticed_in_every_lane_but_the_padding(size):
    for doubted in range(size + WIDTH):
        scores = Scores(*np.zeros((5, size + WIDTH)))
        scores.high[:], scores.error_bound[doubted] = 4.0, 2.0**-100
        assert double_double._round_lengths(METRICS["euclidean"], *scores) == (doubted >= size)


@pytest.mark.parametrize("dim", [2, 12])
@pytest.mark.parametrize("side", [-1, 1])
def test_a_length_under_the_cosine_is_in_doubt_just_up_to_the_stated_error(dim, side, monkeypatch):
    doubted, stated = [], 16 * (dim + 12) ** 2 * worst_cases.U**2
    for dot in (stated, math.nextafter(stated, 1)):
        monkeypatch.setattr(cosine, "_round_the_rest", lambda *_, dot=dot: doubted.append(dot))
        query, square = np.eye(2, dim)
        search = Search(np.array([square + side * dot * query]), query, "cosine", "brute")
        search.segment.score(search.block([0]))
    assert doubted == [stated]


@pytest.mark.parametrize("metric", METRICS)
@a_few
@given(random=generators)
def test_exact_comparisons_give_the_true_order(metric, random):
    """After the first time the scores settle nothing, so expansions or bins compare every pair."""
    for search, candidates, pairs, scores in scored(random, metric):
        true = search.true_scores()
        doubted = scores._replace(error_bound=np.full_like(scores.high, np.inf))
        for estimates, bins_from in (scores, math.inf), (doubted, math.inf), (doubted, 0):
            with mock.patch.object(sort, "_FEW_CELLS", bins_from):
                ranking = sort.rank(METRICS[metric], pairs, candidates, estimates, 0)
            assert ranking.order[: len(true)].tolist() == sorted(
                range(len(true)), key=true.__getitem__
            )
            found = np.empty(len(true), np.int64)
            levels._number_levels(METRICS[metric], ranking, found)
            assert found.tolist() == list(map(sorted(set(true)).index, true))  # ties are seen


@pytest.mark.parametrize("terms", range(2, 6))
def test_a_score_and_its_first_terms_are_in_their_true_order(terms):
    """Only so many terms of a score are kept for later comparisons."""
    longer = 2.0 ** (180 - 70 * np.arange(6)) * (np.arange(6) <= terms)
    rows = np.array([longer * (np.arange(6) < terms), longer])
    search, found = Search(rows, np.zeros(6), "manhattan", "brute"), np.empty(2, np.int64)
    ranking = search.segment.rank(search.block(np.arange(2)), 0)
    for order in ([0, 1], [1, 0]):
        ranking.order[:2] = order
        levels._number_levels(METRICS["manhattan"], ranking, found)
        assert found[0] != found[1]


# The high parts are equal or adjacent, and the low parts reach almost halfway between them.
LOWS = [0, 2.0**-160, 2.0**-106, 2.0**-53 - 3 * 2.0**-106, 2.0**-53 - 2.0**-106]
ESTIMATES = [
    (high, side * low, error_bound)
    for high, side in [(1.0, 1), (1 + 2.0**-52, -1), (1 + 2.0**-52, 1), (1.5, 1)]
    for low in LOWS
    for error_bound in [0, 2.0**-106, 2.0**-80]
]
ESTIMATES.append((1.0, 2.0**-53, 0))  # exactly halfway, which rounds to the even double


@a_few
@given(exponent=st.integers(-700, 900))
def test_clear_gap_sound(exponent):
    """Whatever true scores the two estimates allow, a gap that is given has their sign."""
    parts = np.ldexp(ESTIMATES, exponent)
    scores = Scores(*parts.T.copy(), np.empty(0), np.empty(0))
    sums = [(exact_sum([high, low]), Fraction(bound) * 3 / 4) for high, low, bound in parts]
    for (a, (score, error)), (b, (other, also)) in itertools.product(enumerate(sums), repeat=2):
        gap, true, doubt = clear_gap(scores, a, b), score - other, error + also
        if math.isnan(gap):  # only a near-tie may be left to the slower expansions
            assert doubt > 0
            assert abs(true) < 2 * doubt + score / 2**98
        else:
            assert sign(true - doubt) == sign(gap) == sign(true + doubt)


@a_few
@given(count=st.integers(300, 600))
def test_weight_sum_sound(count):
    """One row ties with `count` that are as many times farther, whose weights sum inexactly."""
    for n in range(count, count + 3):
        X, y = [[1]] + n * [[n]], [0] + n * [1]
        model = VerifiedKNNClassifier(n + 1, weights="distance", algorithm="brute").fit(X, y)
        assert model.decide([[0]]).labels == [None]


@a_few
@given(random=generators)
def test_anchored_sound(random):
    """Each width leaves another tail, and the gaps have every size and a rest."""
    for dim in (32, 33, 47, 300):
        table = random.normal(size=(9, dim)) * 2.0 ** random.integers(-40, 1, (9, dim))
        table[:2] = table[-1], np.nextafter(table[-1], 9)
        search = Search(table[:-1], table[-1], "euclidean", "brute")
        block = search.block(np.arange(8))
        _, scores = search.segment.score(block)
        anchors = 2 * block.candidates.scores
        for true, anchor, high, low, bound in zip(
            search.true_scores(), anchors, *scores[:3], strict=False
        ):
            assert bound == anchor * anchored_error(dim) <= 4 * (dim + 4) ** 2 * 2.0**-106 * high
            assert high == high + low
            assert abs(true - exact_sum([high, low])) <= Fraction(bound) * 3 / 4
