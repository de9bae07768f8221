"""Steps 1 to 6 of coq_reference/floats, on the engine's own filters at their worst cases."""

import math
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given

from specs import worst_cases
from specs.worst_cases import FOR_COSINE, FOR_QUANTIZING, IN_RANGE, OUT_OF_RANGE, a_few, generators
from tests.support.quantized import in_16_bits, in_bytes, lowered_scores
from tests.support.stages import (
    GAP_METRICS,
    Search,
    power_of,
    precisions,
    projected_dims,
    scanning_in,
    searches,
)
from verified_knn.engine.error_bounds import (
    CLAMP,
    LONGEST,
    MAX_COLUMNS,
    QUANTIZED_CLAMP,
    QUANTIZED_UNDERFLOW,
)
from verified_knn.engine.filters.choice import projecting
from verified_knn.engine.filters.projection import lengthens_nothing
from verified_knn.engine.filters.quantize import LENGTH, OFFSET, PANEL, RESIDUAL, STEP, TILE
from verified_knn.engine.metrics import METRICS
from verified_knn.spec import Oracle, answer

U = Fraction(1, 2**53)
DENSE = [(metric, it) for metric in GAP_METRICS for it in ("kd_tree", "brute", "plain")]
SPARSE = [(metric, "sparse") for metric in GAP_METRICS if METRICS[metric].overlap]
# On sparse rows NumPy's filter sums the gaps too, so the theorems about dense rows are its own.
BY_GAPS = DENSE + [(metric, "plain sparse") for metric, _ in SPARSE]
COSINE = [("cosine", it) for it in ("kd_tree", "brute", "sparse", "plain", "plain sparse")]

each_metric = pytest.mark.parametrize("metric", GAP_METRICS)


def each_filter(filters):
    return pytest.mark.parametrize(("metric", "algorithm"), filters)


def neighbours_and_ties(scores, K):
    return {row for row, score in enumerate(scores) if score <= sorted(scores)[K - 1]}


@each_filter(BY_GAPS)
@a_few
@given(random=generators)
def test_scores_stay_normal(metric, algorithm, random):
    for search in searches(
        random, [worst_cases.ends_of_the_range, *OUT_OF_RANGE], metric, algorithm
    ):
        for score in search.computed_scores():
            assert score == 0 or 2.0**-904 <= score <= 2.0**923 * search.dim / MAX_COLUMNS


@each_filter(BY_GAPS)
@a_few
@given(random=generators)
def test_score_error(metric, algorithm, random):
    for search in searches(random, IN_RANGE, metric, algorithm):
        gamma = (search.dim + 2) * U / (1 - (search.dim + 2) * U)
        for computed, true in zip(search.computed_scores(), search.true_scores(), strict=True):
            assert abs(computed - true) <= gamma * true


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_the_worst_case_swaps_two_rows_and_nearly_reaches_the_bound(metric):
    table = worst_cases.half_ulp_terms(np.random.default_rng(0), power_of(metric))
    search = Search(table[:-1], table[-1], metric, "kd_tree")
    (near, far), (too_high, too_low) = search.true_scores(), search.computed_scores()
    assert near < far
    assert too_high / too_low - 1 > 0.95 * 2 * (search.dim + 2) * U


@each_metric
@a_few
@given(random=generators)
def test_box_score_sound(metric, random):
    """A row in a box of its own is found under a bound of exactly its score.

    Coq: `box_score_of_a_point`, which gives copies the score that one leaf of all the rows does.
    """
    for kind in IN_RANGE:
        *rows, query = kind(random, power_of(metric))
        rows = np.array(rows + 9 * rows[:2])
        scores = Search(rows, query, metric, "kd_tree", leaf_size=1000).computed_scores()
        tree = Search(rows, query, metric, "kd_tree", leaf_size=1)
        for bound in set(scores):
            within = {row: score for row, score in enumerate(scores) if score <= bound}
            assert tree.listed(bound) == within


@each_filter(BY_GAPS)
@a_few
@given(random=generators)
def test_filter_keeps_nearest(metric, algorithm, random):
    for search in searches(random, [*IN_RANGE, worst_cases.set_to_zero], metric, algorithm):
        scores = search.true_scores()
        for K in (1, 2):
            assert neighbours_and_ties(scores, K) <= search.kept(K)


def radii_at(search):
    """Each row, with the doubles on either side of its distance."""
    distances = Oracle(search.rows, search.metric).distances(search.query)
    for row, score in enumerate(search.true_scores()):
        above = float(score) if search.metric == "hamming" else distances.rounded_up(row)
        is_exact = above < math.inf and METRICS[search.metric].score_of(Fraction(above)) == score
        yield row, above if is_exact else math.nextafter(above, 0), above


@each_filter(BY_GAPS)
@a_few
@given(random=generators)
def test_filter_keeps_within(metric, algorithm, random):
    """Coq: `longest_keeps_all`."""
    for search in searches(random, IN_RANGE + OUT_OF_RANGE, metric, algorithm):
        scores = search.computed_scores()
        for row, _, above in radii_at(search):
            assert scores[row] <= search.reach(min(above, LONGEST)) < math.inf


@each_filter(BY_GAPS)
@a_few
@given(random=generators)
def test_sure_is_within(metric, algorithm, random):
    for search in searches(random, IN_RANGE + OUT_OF_RANGE, metric, algorithm):
        scores = search.computed_scores()
        for row, below, _ in radii_at(search):
            assert scores[row] >= search.sure(min(below, CLAMP / 4))


@each_filter(BY_GAPS + SPARSE)
@a_few
@given(random=generators)
def test_filter_keeps_rounded(metric, algorithm, random):
    """A row and a query that nearly meet are rounded apart on every axis."""
    halfway = np.full(worst_cases.some_dim(random), 2**60 + 2**7, object)
    rows = np.array([halfway + 1, 0 * halfway, 0 * halfway])  # the zeros keep the origin at 0
    search = Search(rows, halfway - 1, metric, algorithm)
    scores = search.computed_scores()
    assert scores[0] >= search.true_scores()[0] * (1 if metric == "hamming" else 128)
    for row, _, above in radii_at(search):
        assert scores[row] <= search.reach(above)


@each_filter(BY_GAPS + SPARSE)
@a_few
@given(random=generators)
def test_checked_bound_keeps_nearest(metric, algorithm, random):
    """Any K rows give a length whose reach keeps the nearest, and the search does find them."""
    kinds = [*OUT_OF_RANGE, worst_cases.tiny_beside_ordinary, worst_cases.rounded_apart]
    for search in searches(random, kinds, metric, algorithm):
        true, computed, n = search.true_scores(), search.computed_scores(), len(search.rows)
        lengths = np.array([above for _, _, above in radii_at(search)])
        for K in (1, 2, n - 1):
            for listed in (random.permutation(n)[:K], sorted(search.kept(K))):
                bound = search.reach(np.sort(lengths[listed])[K - 1])
                assert all(computed[row] <= bound for row in neighbours_and_ties(true, K))
            assert search.nearest(K) == sorted(range(n), key=true.__getitem__)[:K]


@pytest.mark.parametrize("algorithm", ["kd_tree", "plain"])
def test_the_first_bound_alone_would_lose_a_row_that_the_clamp_swaps(algorithm):
    *rows, query = worst_cases.swapped_by_the_clamp(np.random.default_rng(0), 2)
    search = Search(np.array(rows), query, "euclidean", algorithm)
    K = len(search.rows) - 1
    assert 1 in set(search.nearest(K)) - search.kept(K)


@pytest.mark.parametrize(
    ("metric", "precision"),
    [("euclidean", "int8"), ("euclidean", "int16"), *((it, "float32") for it in GAP_METRICS[1:])],
)
@a_few
@given(random=generators)
def test_quantized_bound_sound(metric, precision, random):
    """A row is never skipped under a bound of exactly its score, which may be 0.

    Coq: `int16_score_low`, `float32_score_low`, `int16_stays_finite`, `float32_stays_finite`.
    """
    for kind in FOR_QUANTIZING:
        row, query = kind(random)
        ones = np.ones(len(row))
        # These put the centre at 0, and leave the scale near 1.
        rows = np.array([row, -row, 0 * ones, *(size * ones for size in (-1, 1, -0.9, 0.9))])
        with scanning_in(precision):
            search = Search(rows, query, metric, "brute")
        assert precisions(search) == [precision]
        scores = search.computed_scores()
        for row, score in enumerate(scores):
            assert row in search.listed(score)


@pytest.mark.parametrize("precision", ["int8", "int16"])
@a_few
@given(random=generators)
def test_projected_bound_sound(precision, random):
    """A row is never skipped under a bound of exactly its score, wherever it lies from the axes.

    The bound is tightest for rows within their span, and for a query whose rest is a row's.
    """
    rank, dim = int(random.choice([1, 5, 31, 40])), int(random.choice([64, 67, 130]))
    rows = random.normal(size=(48, rank)) @ random.normal(size=(rank, dim))
    rows += random.normal(size=rows.shape) * random.choice([0, 1e-12, 1e-4, 1])
    rows[-4:] *= [[1e-100], [1e-9], [1e9], [1e60]]
    rows = (rows + random.choice([0, 1e6])) * 2.0 ** random.choice([-80, 0, 80])
    for query in rows[0], rows[1] * (1 + 2.0**-30), np.median(rows, axis=0), *rows[-4:]:
        with scanning_in(precision), projecting():
            search = Search(rows, query, "euclidean", "brute")
            scores = search.computed_scores()
            search.layout.filter.project()
        assert projected_dims(search)
        for row, score in enumerate(scores):
            assert row in search.listed(score)


@given(random=generators)
def test_checked_projection_contracts(random):
    """A matrix that passes the check lengthens not even the vector that it stretches most."""
    axes = np.linalg.qr(random.normal(size=(12, 5)))[0] * (1 - 2.0**-19)
    assert lengthens_nothing(axes)
    axes += random.normal(size=axes.shape) * 10.0 ** random.uniform(-8, -4)
    if lengthens_nothing(axes):
        vector = list(map(Fraction, np.linalg.svd(axes)[0][:, 0]))
        image = [sum(Fraction(a) * v for a, v in zip(it, vector, strict=True)) for it in axes.T]
        assert sum(it * it for it in image) <= sum(it * it for it in vector)


@a_few
@given(random=generators)
def test_int16_no_overflow(random):
    """The dot product is largest with the most columns, each rounded up to the next step."""
    widest = np.append(np.full(MAX_COLUMNS - 2**15, 31.501), np.zeros(2**15))
    for point in (
        widest,
        np.ones(1),
        np.full(3, 2.0**-150),
        *(kind(random)[0] for kind in FOR_QUANTIZING),
    ):
        steps, step, slack = in_16_bits(point)
        assert np.abs(steps - point.clip(-(2**50), 2**50) / step).max() <= 0.501
        assert steps @ steps + slack < 2**31


def tables_for_bytes(random):
    """Clamped points. Some are a whole number of steps, and others miss them in that direction."""
    for kind in FOR_QUANTIZING:
        table = kind(random).clip(-QUANTIZED_CLAMP, QUANTIZED_CLAMP)
        yield np.vstack([table, -table, np.sign(table[0]) * np.abs(table).mean()])
    table = worst_cases.full_bytes(random, int(random.choice([3, 7, 64, 65, 130])))
    yield table * 2.0 ** random.choice([-70, -58, -50, 0, 30])


@a_few
@given(random=generators)
def test_int8_score_low(random):
    """The conclusion is Coq's `Lowers`."""
    for table in tables_for_bytes(random):
        oracle, offsets = Oracle(table, "euclidean"), in_bytes(table, TILE).facts[OFFSET]
        for query, offset, scores in zip(table, offsets, lowered_scores(table, table), strict=True):
            true, own = oracle.distances(query), Fraction(offset) * (1 + Fraction(1, 2**50))
            for row, lowered in enumerate(map(Fraction, scores)):
                assert lowered + own <= true.exact(row) + Fraction(QUANTIZED_UNDERFLOW) / 2


@a_few
@given(random=generators)
def test_int8_stays_finite(random):
    """The sums are largest with the most columns, each at the clamp or between two steps."""
    widest = np.full((2, MAX_COLUMNS + 1), QUANTIZED_CLAMP)
    widest[1, 1:] *= -random.uniform(0.9, 1)
    for table in (widest, *tables_for_bytes(random)):
        steps, facts = in_bytes(table, TILE)
        assert np.abs(steps * facts[STEP, :, None]).max() <= 2.0**51  # the hypothesis
        assert (facts[[OFFSET, RESIDUAL, LENGTH]].T <= [2.0**121, 2.0**62, 2.0**63]).all()
        assert np.abs(lowered_scores(table, table)).max() <= 2.0**127


@a_few
@given(random=generators)
def test_int8_no_overflow(random):
    """The steps meet Coq's `IsStep`, `PairFits` and `RunFits`, and the sums fit as it concludes."""
    widest = worst_cases.full_bytes(random, 64)[:2].sum(axis=0)[np.arange(MAX_COLUMNS + 1) % 64]
    for table in (*tables_for_bytes(random), widest[None]):
        (a, facts), (b, _) = in_bytes(table, PANEL), in_bytes(table, TILE)
        assert (a == b).all()
        assert ((facts[STEP] >= 2.0**-55) & (facts[STEP] <= 2.0**51)).all()
        sizes, a = in_runs(np.abs(table) / facts[STEP, :, None]), in_runs(a)
        assert sizes.sum(axis=4).max() <= 127.01
        assert np.sqrt((sizes**2).sum(axis=(2, 4))).max() <= 178.01
        assert np.abs(a).max() <= 127
        assert np.abs(((a[:, None] + 128) * a).sum(axis=5)).max() < 2**15
        runs = (a[:, None] * a).sum(axis=(3, 5))
        assert np.abs(runs).max() < 2**15
        assert np.abs(runs).sum(axis=(2, 3)).max() < 2**31
    assert runs.max() > 0.97 * 2**15  # so the widest is a worst case


def in_runs(table):
    """By point, 64 axes, quad, half and byte. Each half of those 64 axes is a run."""
    return np.pad(table, [(0, 0), (0, -table.shape[1] % 64)]).reshape(len(table), -1, 16, 2, 2)


@each_filter(BY_GAPS)
@a_few
@given(random=generators)
def test_filter_then_rank(metric, algorithm, random):
    """The exact stage gets the filter's rows, or the neighbours and ties with any other rows.

    Coq: `filtered_search_exact`.
    """
    for search in searches(
        random, [worst_cases.true_ties, worst_cases.near_ties], metric, algorithm
    ):
        K, labels = int(random.integers(1, 6)), random.integers(0, 2, len(search.rows))
        right = Oracle(search.rows, metric).answer(search.query, labels.tolist(), K)
        others = random.choice(len(search.rows), 4).tolist()
        for kept in (search.kept(K), neighbours_and_ties(search.true_scores(), K).union(others)):
            kept = np.array(sorted(kept))
            assert search.ranked(rows=kept, K=K).rows == right.rows
            distances = Oracle(search.rows[kept], metric).distances(search.query)
            among_kept = answer(distances, labels[kept].tolist(), K)
            assert (among_kept.label, among_kept.determined) == (right.label, right.determined)


def assert_approximates(search, computed, true):
    """Coq's `Approximates`."""
    share, slack = 1 + Fraction(search.margin - 1) * 9 / 20, Fraction(search.floor) * 2 / 5
    assert computed <= share * true + slack
    assert true <= share * computed + slack


@each_filter(SPARSE)
@a_few
@given(random=generators)
def test_sparse_score_approximates(metric, algorithm, random):
    """Coq: `sparse_radius_approximates`."""
    for search in searches(random, IN_RANGE, metric, algorithm):
        [size] = Search(0 * search.query[None], search.query, metric, algorithm).true_scores()
        for computed, true in zip(search.computed_scores(), search.true_scores(), strict=True):
            assert_approximates(search, computed, true + size)
        for _, _, radius in radii_at(search):
            true = Fraction(radius) ** power_of(metric) + size
            assert_approximates(search, search.score_at(radius), true)


def cosine_distance(score):
    """From 1 - c|c| to 1 - c, to 200 digits."""
    with localcontext(prec=200):
        size = Fraction((Decimal(abs(1 - score).numerator) / (1 - score).denominator).sqrt())
    return 1 - size if score <= 1 else 1 + size


@each_filter(COSINE)
@a_few
@given(random=generators)
def test_cosine_score_approximates(metric, algorithm, random):
    """Coq: `sparse_cosine_approximates`, `cosine_radius_approximates`."""
    for search in searches(random, FOR_COSINE, metric, algorithm):
        for computed, score in zip(search.computed_scores(), search.true_scores(), strict=True):
            length = cosine_distance(score)
            true = 1 + length if "sparse" in algorithm else 2 * length - (not search.query.any())
            assert_approximates(search, computed, true)
            assert_approximates(search, search.score_at(float(length)), true)


@each_filter([("inner_product", algorithm) for _, algorithm in COSINE])
@a_few
@given(random=generators)
def test_an_inner_product_scores_as_a_cosine_well_within_the_floor(metric, algorithm, random):
    kinds = [*FOR_COSINE, worst_cases.every_size, worst_cases.with_rests]
    for search in searches(random, kinds, metric, algorithm):
        *rows, query = (
            sum(Fraction(x) ** 2 for x in row)
            for row in [*search.rows.tolist(), search.query.tolist()]
        )
        for computed, score in zip(search.computed_scores(), search.true_scores(), strict=True):
            length = cosine_distance(1 + score * abs(score) / (max(rows) * query or 1))
            true = 1 + length if "sparse" in algorithm else 2 * length - (query == 0)
            allowed = (search.margin - 1) / 4 * true + search.floor / 16
            assert abs(computed - true) <= allowed
            if 2.0**-1000 < abs(score) < 2.0**1000:
                assert abs(search.score_at(float(score)) - true) <= allowed


@pytest.mark.parametrize("algorithm", ["kd_tree", "plain"])
@a_few
@given(random=generators)
def test_unit_length_near(algorithm, random):
    kinds = [*FOR_COSINE, worst_cases.every_size, worst_cases.with_rests]
    for search in searches(random, kinds, "cosine", algorithm):
        *unit, spare = search.coordinates()
        assert spare == 0
        with localcontext(prec=200):
            length = sum(Decimal(x) ** 2 for x in search.query.tolist()).sqrt() or 1
            direction = [Fraction(Decimal(x) / length) for x in search.query.tolist()]
        for computed, true in zip(unit, direction, strict=True):
            assert abs(Fraction(computed) - true) <= 10 * U * abs(true) + Fraction(1, 2**100)


@each_filter(SPARSE + COSINE)
@a_few
@given(random=generators)
def test_approximate_scores_suffice(metric, algorithm, random):
    for search in searches(
        random, FOR_COSINE if metric == "cosine" else IN_RANGE, metric, algorithm
    ):
        assert neighbours_and_ties(search.true_scores(), 1) <= search.kept(1)
        scores = search.computed_scores()
        for row, below, above in radii_at(search):
            assert search.sure(below) <= scores[row] <= search.reach(above)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@a_few
@given(random=generators)
def test_whole_score_exact(metric, random):
    """The exact stage takes such scores as they are, and any others not."""
    for size in (2**8, 2**24, 2**26, 2**50, 2**53):
        table = random.integers(-size, size, (9, 5)) * 1.0
        search = Search(table[:-1], table[-1], metric, "brute")
        pairs = list(zip(search.computed_scores(), search.true_scores(), strict=True))
        assert all(computed == true for computed, true in pairs if computed < 2**53)
        assert search.needs_estimates() == (max(pairs)[0] >= 2**53)


@each_filter(BY_GAPS + SPARSE)
@a_few
@given(random=generators)
def test_a_far_query_gets_its_nearest_rows(metric, algorithm, random):
    for search in searches(random, 4 * [worst_cases.far_query], metric, algorithm):
        right = sorted(range(len(search.rows)), key=search.true_scores().__getitem__)
        assert [search.nearest(K) for K in (1, 3, 8)] == [right[:1], right[:3], right[:8]]
