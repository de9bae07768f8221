"""Step 7 of coq_reference/floats and the exact comparisons after it, on the engine's own code."""

import itertools
import math
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from specs import worst_cases
from specs.worst_cases import FOR_COMPARING, FOR_COSINE, IN_RANGE, a_few, generators
from tests.support import stages
from tests.support.accumulators import LARGEST
from tests.support.stages import GAP_METRICS, WAYS, Search, power_of, searches
from verified_knn import VerifiedKNNClassifier
from verified_knn.engine.error_bounds import (
    NEXT_DOUBLE,
    ROUNDING_ERROR,
    ROUNDING_FLOOR,
    anchored_error,
    cosine_error,
    dot_error,
    flush_floor,
)
from verified_knn.engine.metrics import METRICS
from verified_knn.spec import Oracle

U = Fraction(worst_cases.U)
WITH_TIE_BREAKER = [name for name in METRICS if name != "jaccard"]
ANY_COSINE = [
    *FOR_COSINE,
    worst_cases.wide_gaps,
    worst_cases.few_shared,
    worst_cases.clamped,
    worst_cases.tiny_beside_ordinary,
    worst_cases.every_size,
]


def each_storage(metrics):
    """The tree keeps its points by column, the scan by row, and inverted lists keep no zeros."""
    cases = itertools.product(metrics, ["kd_tree", "brute", "sparse"])
    return pytest.mark.parametrize(
        ("metric", "algorithm"), [it for it in cases if it != ("chebyshev", "sparse")]
    )


def doubles(lowest, highest):
    """Doubles with exponents in this range. Many have all their bits set, or only the two ends."""
    digits = st.integers(2**52, 2**53 - 1) | st.sampled_from([2**52, 2**52 + 1, 2**53 - 1])
    sizes = st.builds(math.ldexp, digits, st.integers(lowest - 52, highest - 52))
    return st.builds(math.copysign, sizes, st.sampled_from([1, -1]))


def exact_sum(parts):
    return sum(map(Fraction, parts))


def sign(number):
    return int(number > 0) - int(number < 0)


def exactly(table):
    return np.frompyfunc(Fraction, 1, 1)(table.astype(object))


def assert_estimates(true, high, low, error_bound):
    """Coq's `Estimates`."""
    assert high == high + low
    assert abs(true - exact_sum([high, low])) <= Fraction(error_bound) * 3 / 4


def assert_rounds(score_of, true, floor, length):
    below, above = (it if it == math.inf else score_of(Fraction(it)) for it in (floor, length))
    assert below == true == above or below < true < above
    assert length <= math.nextafter(floor, math.inf)


@given(a=doubles(-60, 60), b=doubles(-60, 60))
@example(a=5e-324, b=2.0**902)
def test_two_sum_exact(a, b):
    total, lost = stages.two_sum(a, b)
    assert total == a + b
    assert exact_sum([total, lost]) == exact_sum([a, b])


@given(a=doubles(-400, 450), b=doubles(-400, 450))
@example(a=math.nextafter(2.0**-400, 1), b=math.nextafter(2.0**-400, 1))
def test_two_product_exact(a, b):
    assert exact_sum([a * b, stages.fma(a, b, -(a * b))]) == Fraction(a) * Fraction(b)


@given(x=doubles(-900, 900).map(abs))
def test_next_double_is_adjacent(x):
    assert x + x * NEXT_DOUBLE == math.nextafter(x, math.inf)
    assert x - x * NEXT_DOUBLE == math.nextafter(x, 0)


@each_storage(GAP_METRICS)
@a_few
@given(random=generators)
def test_double_double_sound(metric, algorithm, random):
    """Coq: `double_double_stays_finite`. The bound is also small enough to round a distance by."""
    for search in searches(random, IN_RANGE, metric, algorithm):
        for true, estimate in zip(search.true_scores(), search.estimates(), strict=True):
            assert_estimates(true, *estimate)
            high, _, error_bound = estimate
            assert high <= 2.0**933
            assert error_bound <= 4 * (search.dim + 4) ** 2 * worst_cases.U**2 * high


@each_storage(GAP_METRICS)
@a_few
@given(random=generators)
def test_flushed_estimate_sound(metric, algorithm, random):
    """Tiny cells widen the bound only a little. Any other pair has a true bound, or none."""
    tiny = [worst_cases.tiny_beside_ordinary, worst_cases.set_to_zero, worst_cases.made_equal]
    for kind in [*tiny, worst_cases.clamped, worst_cases.far_query, worst_cases.with_rests]:
        [search] = searches(random, [kind], metric, algorithm)
        for true, (high, low, bound) in zip(search.true_scores(), search.estimates(), strict=True):
            if kind in tiny and metric != "hamming":
                assert bound <= 2.0**-90 * high + 2 * flush_floor(power_of(metric))
            if bound < math.inf:
                assert_estimates(true, high, low, bound)


@each_storage(["inner_product"])
@a_few
@given(random=generators)
def test_an_inner_product_is_within_the_bound_of_its_estimate(metric, algorithm, random):
    pairs = [*worst_cases.rounded_products(random), random.uniform(1, 2, (2, 300))]
    hard = [Search(x[None], q, metric, algorithm) for x, q in pairs]
    for search in [*hard, *searches(random, ANY_COSINE, metric, algorithm)]:
        for true, (high, low, bound) in zip(search.true_scores(), search.estimates(), strict=True):
            assert bound == math.inf or abs(true - Fraction(high) - Fraction(low)) <= bound


def assert_true_lengths(search):
    true = search.true_scores()
    for way in ("estimates", "no estimates", "integers"):
        for row, _, floor, length in zip(*search.ranked(way), strict=True):
            score = true[row]
            if score < 0:  # it is rounded as its size is, in the opposite directions
                score, floor, length = -score, -length, -floor
            assert_rounds(METRICS[search.metric].score_of, score, floor, length)


@each_storage(WITH_TIE_BREAKER)
@a_few
@given(random=generators)
def test_a_length_is_between_adjacent_doubles_or_equal_to_both(metric, algorithm, random):
    kinds = ANY_COSINE if metric == "cosine" else IN_RANGE + worst_cases.OUT_OF_RANGE
    for search in searches(random, kinds, metric, algorithm):
        assert_true_lengths(search)


@pytest.mark.parametrize("power", [1, 2])
@given(
    near=doubles(-450, 450).map(abs),
    share=st.sampled_from([0, 2.0**-160, 2.0**-106, ROUNDING_ERROR, 2 * ROUNDING_ERROR]),
    unit=st.sampled_from([1.0, 2.0**-600, 2.0**600]),
)
@example(near=2.0**-450, share=0, unit=1.0)
@example(near=1.0, share=ROUNDING_ERROR, unit=1.0)
def test_rounded_length_sound(power, near, share, unit):
    """Each score is a few errors from that of a double, or of a point between two."""
    for step, offset in itertools.product([-0.5, -0.25, 0, 0.5], [-2, -1.01, -1, 0, 0.7, 1.01, 2]):
        score = (Fraction(near) + Fraction(step * math.ulp(near))) ** power
        score *= 1 + Fraction(offset * share)
        high = float(score)
        low, error = float(score - Fraction(high)), share * high
        if high + low != high:
            continue
        [(floor, length)] = stages.rounded_lengths(power, [(high, low, error)], unit)
        if math.isnan(length):
            is_extreme = high < ROUNDING_FLOOR or not 2 * ROUNDING_FLOOR < near * unit < 2.0**1023
            is_close = abs(offset) < 2 or share < 2.0**-100  # the low part may lose such an offset
            assert is_extreme or share > ROUNDING_ERROR or (share and is_close)
            continue
        for side in (-1, 1):
            true = exact_sum([high, low]) + side * Fraction(error) * 3 / 4
            assert_rounds(lambda it: (it / Fraction(unit)) ** power, true, floor, length)


@a_few
@given(random=generators)
def test_a_length_is_in_doubt_if_its_error_reaches_past_the_next_double(random):
    """The root and the high part may both be rounded away from it, by more than the error."""
    for high, side in itertools.product(random.uniform(1, 4, 30).tolist(), [-1, 1]):
        low = side * 0.499 * math.ulp(high)
        excess = exact_sum([high, low]) - Fraction(math.sqrt(high)) ** 2
        error = 0.99 * abs(float(excess))
        [(floor, length)] = stages.rounded_lengths(2, [(high, low, error)])
        if not math.isnan(length):
            true = exact_sum([high, low]) + side * Fraction(error) * 3 / 4
            assert_rounds(lambda it: it**2, true, floor, length)


@pytest.mark.parametrize("size", [1, 8, 11, 75])
def test_a_length_in_doubt_is_noticed_in_every_lane(size):
    for doubted in np.eye(size):
        estimates = [(4.0, 0.0, it * 2.0**-100) for it in doubted]
        lengths = [length for _, length in stages.rounded_lengths(2, estimates)]
        np.testing.assert_equal(lengths, np.where(doubted, np.nan, 2))


@pytest.mark.parametrize("dim", [2, 12])
@pytest.mark.parametrize("side", [-1, 1])
def test_a_length_under_the_cosine_is_in_doubt_just_up_to_the_stated_error(dim, side):
    stated, (query, square) = cosine_error(dim), np.eye(2, dim)
    for dot in (stated, math.nextafter(stated, 1)):
        search = Search(np.array([square + side * dot * query]), query, "cosine", "brute")
        [(_, length)] = stages.rounded_lengths(1, search.estimates())
        assert math.isnan(length) == (dot == stated)
        _, _, [floor], [length] = search.ranked()
        assert [floor, length] == sorted([1, math.nextafter(1, 1 - side)])


def assert_true_order(search):
    true = search.true_scores()
    rows = sorted(range(len(true)), key=true.__getitem__)
    levels = [sorted(true).index(true[row]) for row in rows]  # so ties are seen
    for way, K in itertools.product(WAYS, [2, len(rows)]):
        assert search.ranked(way, K=K)[:2] == (rows[:K], levels[:K]), way


@each_storage(WITH_TIE_BREAKER)
@a_few
@given(random=generators)
def test_exact_comparisons_give_the_true_order(metric, algorithm, random):
    kinds = ANY_COSINE if metric == "cosine" else IN_RANGE + worst_cases.OUT_OF_RANGE
    for search in searches(random, kinds, metric, algorithm):
        assert_true_order(search)


@pytest.mark.parametrize("metric", WITH_TIE_BREAKER)
def test_values_with_rests_get_their_true_order_and_lengths(metric):
    """Two values may have the same double, and their rests may be ordered either way."""
    values = [2**62 + it for it in (-1025, -3, 0, 5, 511, 513, 1029)] + [-(2**62) - 7, 3]
    rows = np.array(list(itertools.product(values, values[1::3])))
    for query in rows[[3, 10, 16, 22]]:
        search = Search(rows, query, metric, "brute")
        assert_true_order(search)
        assert_true_lengths(search)


@pytest.mark.parametrize("axis", [0, 9, 17])
def test_values_that_round_to_small_whole_numbers_get_their_true_order(axis):
    """Products of small whole numbers are summed in doubles, which would lose these rests."""
    table = np.zeros((4, 24), np.longdouble)
    table[:, axis] = 3 + np.array([-1, 0, 1, 0], np.longdouble) * 2.0**-60
    search = Search(table[:-1], table[-1], "inner_product", "brute")
    assert_true_order(search)
    assert_true_lengths(search)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_gaps_that_overflow_are_in_their_true_order(metric):
    values = [1.0, 2.0**1022, 1.5 * 2.0**1023, math.nextafter(LARGEST, 0), LARGEST]
    rows = np.array(list(itertools.product(values, repeat=2)))
    for query in ([-LARGEST, -LARGEST], [-LARGEST, -(2.0**1023)]):
        search = Search(rows, np.array(query), metric, "brute")
        assert_true_order(search)
        assert_true_lengths(search)


@pytest.mark.parametrize("terms", range(2, 6))
def test_a_score_and_its_first_terms_are_in_their_true_order(terms):
    longer = 2.0 ** (180 - 70 * np.arange(6)) * (np.arange(6) <= terms)
    rows = np.array([longer * (np.arange(6) < terms), longer])
    for table in (rows, rows[::-1]):
        assert_true_order(Search(table, np.zeros(6), "manhattan", "brute"))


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
    sums = [(exact_sum([high, low]), Fraction(bound) * 3 / 4) for high, low, bound in parts]
    for (a, (score, error)), (b, (other, also)) in itertools.product(enumerate(sums), repeat=2):
        gap, true, doubt = stages.clear_gap(parts[a], parts[b]), score - other, error + also
        if math.isnan(gap):  # only a near-tie may be left to the tie-breaker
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


def assert_anchored_estimates(rows, query):
    search, dim = Search(rows, query, "euclidean", "brute"), len(query)
    scores = zip(search.true_scores(), search.computed_scores(), strict=True)
    for (true, computed), (high, low, bound) in zip(scores, search.estimates(), strict=True):
        assert bound == 2 * float(computed) * anchored_error(dim)
        assert bound <= 4 * (dim + 4) ** 2 * 2.0**-106 * high
        assert_estimates(true, high, low, bound)


@a_few
@given(random=generators)
def test_anchored_sound(random):
    """Each width leaves another tail, and the gaps have every size and a rest."""
    for dim in (32, 33, 47, 300):
        table = random.normal(size=(9, dim)) * 2.0 ** random.integers(-40, 1, (9, dim))
        table[:2] = table[-1], np.nextafter(table[-1], 9)
        assert_anchored_estimates(table[:-1], table[-1])


# Each type has a loop of its own, and a cell that keeps its table from being stored in a narrower.
each_item_type = pytest.mark.parametrize(
    "cell",
    [np.float64(0.1), np.float32(0.1), np.float16(0.1), np.uint8(200), np.int8(-1)],
    ids=repr,
)


@each_item_type
def test_anchored_sums_read_every_type_of_cell(cell):
    random = np.random.default_rng(0)
    rows = random.integers(0, 100, (8, 43)).astype(cell.dtype)
    rows[:, 0] = cell
    assert_anchored_estimates(rows, random.uniform(0, 100, 43))


@each_item_type
def test_anchored_sums_have_room_for_terms_that_all_round_up(cell):
    """The score is just below 1, and what one lane adds to an anchor may be just above it."""
    for terms, below in [(9, 7), (10, 8), (11, 8), (12, 9)]:
        row, query = np.zeros(104, cell.dtype), np.zeros(104)
        query[0], query[8::8][:terms] = 1 - below * worst_cases.U, math.sqrt(1.01 * worst_cases.U)
        row[1] = query[1] = cell
        assert_anchored_estimates(row[None], query)


@a_few
@given(random=generators)
def test_anchored_dot_sound(random):
    """With the least anchor that Coq allows, and with the one that a row's norm is summed onto."""
    for x, q in worst_cases.rounded_products(random):
        size, true = np.linalg.norm(x) * np.linalg.norm(q), exactly(x) @ exactly(q)
        for anchor in (3.901 * size, 4 * size):
            high, low = stages.anchored_dot(x, q, anchor)
            assert high == high + low
            assert abs(true - exact_sum([high, low])) <= dot_error(len(x)) * anchor
        [(scale, high, low)] = stages.squared_norms(x[None])
        square = exactly(x) @ exactly(x) * Fraction(scale) ** 2
        assert abs(square - exact_sum([high, low])) <= dot_error(len(x)) * 4.001 * high


def direction(row):
    """To 200 digits. That of a row of zeros is itself."""
    with localcontext(prec=200):
        cells = list(map(Decimal, row.tolist()))
        length = sum(x * x for x in cells).sqrt() or 1
        return np.array([Fraction(x / length) for x in cells])


@each_storage(["cosine"])
@a_few
@given(random=generators)
def test_cosine_estimate_sound(metric, algorithm, random):
    pairs = worst_cases.rounded_products(random)
    hard = [Search(x[None], q, metric, algorithm) for x, q in pairs]
    for search in [*hard, *searches(random, ANY_COSINE, metric, algorithm)]:
        query = direction(search.query)
        for row, (high, low, bound) in zip(search.rows, search.estimates(), strict=True):
            assert_estimates(1 - direction(row) @ query, high, low, bound)
            assert bound <= cosine_error(search.dim)


def assert_near_directions(table):
    for row, pairs in zip(table, stages.directions(table), strict=True):
        for true, pair in zip(direction(row), pairs, strict=True):
            assert abs(true - exact_sum(pair)) <= cosine_error(len(row))


@a_few
@given(random=generators)
def test_unit_double_double_near(random):
    for kind in ANY_COSINE:
        assert_near_directions(kind(random, 2))
    for pair in worst_cases.rounded_products(random):
        assert_near_directions(np.array(pair))


@a_few
@given(random=generators)
def test_unit_with_rests_near(random):
    """In the last table every rest is as large as it can be, and they all lengthen the row."""
    assert_near_directions(worst_cases.with_rests(random, 2))
    assert_near_directions(np.full((1, worst_cases.some_dim(random)), 2**62 + 2**9))


def tables_to_compare(random, power):
    """Each with the true scores of its rows, from the last."""
    for kind in FOR_COMPARING:
        table = kind(random, power)
        distances = Oracle(table, "euclidean" if power == 2 else "manhattan").distances(table[-1])
        yield table, [distances.exact(row) for row in range(len(table) - 1)]


@a_few
@given(random=generators)
def test_gap_error(random):
    """The conclusion is Coq's `Measures`."""
    for kind in FOR_COMPARING:
        *rows, query = kind(random, 2)
        for row in rows:
            true = exactly(row) - exactly(query)
            for exact, (gap, size) in zip(true, stages.gaps(row, query), strict=True):
                if size < math.inf:
                    assert abs(gap) <= size
                    assert abs(Fraction(gap) - exact) <= 3 * U * Fraction(size)


@a_few
@given(random=generators)
def test_narrower_axis_sound(random):
    """No axis that is passed over is wider than the one that is found."""
    for kind in FOR_COMPARING:
        table = kind(random, 1)
        gaps = np.abs(exactly(table[:-1]) - exactly(table[-1]))
        for row, axis in zip(gaps, stages.widest_axes(table), strict=True):
            assert row[axis] == row.max()


def assert_true_signs(random, power):
    for table, true in tables_to_compare(random, power):
        for error in (0.0, 2.0**-90) if power == 2 else (0.0,):
            found = stages.difference_signs(table, power, error)
            for score, signs in zip(true, found, strict=True):
                for other, side in zip(true, signs, strict=True):
                    assert side in (0, sign(score - other))
    # What the scores share cancels, so even from the end of the doubles no sign is in doubt.
    table = worst_cases.far_query(random, power)
    table[-1] /= 4
    assert np.count_nonzero(stages.difference_signs(table, power)) == 8 * 7


@a_few
@given(random=generators)
def test_difference_sound(random):
    assert_true_signs(random, 2)


@a_few
@given(random=generators)
def test_manhattan_difference_sound(random):
    assert_true_signs(random, 1)


@a_few
@given(random=generators)
def test_lead_axes_sound(random):
    for table, true in tables_to_compare(random, 2):
        for score, dropped in zip(true, stages.thinned(table), strict=True):
            assert all(true[row] > score for row in dropped)
    assert next(stages.thinned(worst_cases.one_lead(random, 2))) == [2]


@a_few
@given(random=generators)
def test_lead_axes_are_read_with_their_rests(random):
    """A rest can put a row on the other side of the query from its double."""
    halfway = 2**62 + 2**9
    column = halfway + np.append(random.integers(-600, 600, 40), [-1, 0, 1, 2**20])
    for query in halfway + np.array([-(2**9), -1, 1, 2**9, -(2**30)]):
        true, table = np.abs(column - query), np.append(column, query)[:, None]
        for gap, dropped in zip(true, stages.thinned(table), strict=True):
            assert sorted(dropped) == (true > gap).nonzero()[0].tolist()


def least_difference(x, p, q, error):
    """The lowest that x's score less p's can be, if each value may move by `error`.

    An axis adds (x - p) (x + p - 2 q), which is least at a corner or where x meets q.
    """

    def on_axis(*values):
        xs, ps, qs = ([it - error, it + error] for it in values)
        return min((min(max(c, xs[0]), xs[1]) - c) ** 2 - (b - c) ** 2 for b in ps for c in qs)

    return sum(map(on_axis, x, p, q))


@pytest.mark.parametrize("error", [2.0**-100, 2.0**-75, 2.0**-50])
@a_few
@given(random=generators)
def test_near_difference_sound(error, random):
    """A sign that either function gives holds for all true points, and a clear one is given.

    The rows lie a few errors apart, with a query that is among them, near them or far away.
    """
    for dim, far in itertools.product([1, 3, 11], [0, 8, 2**20, 2**49]):
        steps = random.integers(-6, 7, (10, 1)) + random.integers(-1, 2, (10, dim))
        steps[:3], steps[-1] = [[0], [0], [64]], -far
        steps[1, 0] = 4  # the axes on which two rows are equal may hide a difference too
        table = error * steps * random.choice([-1, 1], dim)
        *rows, query = exactly(table)
        signs = stages.difference_signs(table, 2, error)
        dropped = stages.dropped_despite(table, error)
        for (x, row), (p, pivot) in itertools.product(enumerate(rows), repeat=2):
            if signs[x][p] > 0 or signs[p][x] < 0 or x in dropped[p]:
                assert least_difference(row, pivot, query, Fraction(error)) > 0
        assert (signs[2][0], signs[0][2], 2 in dropped[0]) == (1, -1, True)


@a_few
@given(random=generators)
def test_a_row_that_is_dropped_under_the_cosine_is_farther(random):
    for kind in [*ANY_COSINE, worst_cases.with_rests]:
        table = kind(random, 2)[:, :16]
        distances = Oracle(table, "cosine").distances(table[-1])
        for pivot, dropped in enumerate(stages.thinned(table, "cosine")):
            assert all(distances.exact(row) > distances.exact(pivot) for row in dropped)
    # A row of zeros is nearer than one that points away, and is never dropped.
    table = np.array([[1.0, 0], [3, 0], [0, 0], [-1, 1], [2, 1]])
    assert list(stages.thinned(table, "cosine")) == [[3], [3], [], []]
