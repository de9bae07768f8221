"""Cosine distances, against the textbook formula."""

import math
from decimal import Decimal, localcontext
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from specs.claims import as_score
from tests.support.implementations import signed_squared_cosine
from verified_knn import spec
from verified_knn.conformance.strategies import cases
from verified_knn.spec.distances import ALL_METRICS

points = st.lists(st.integers(-5, 5), min_size=3, max_size=3)


@given(cases(metrics=["cosine"], dtypes=["float64", "float32", "int64", "uint8"]))
def test_scores_are_those_of_plain_fractions(case):
    X, query = case.X[:5].tolist(), case.Q[0].tolist()
    oracle = spec.Oracle(case.X[:5], "cosine")
    distances, others = oracle.distances(case.Q[0]), oracle.leave_one_out(0)
    assert list(others.keys) == list(range(1, len(X)))
    for row, point in enumerate(X):
        score = 1 - signed_squared_cosine(point, query)
        assert distances.exact(row) == score
        assert spec.distance("cosine", *spec.exact_rows([point, query])) == score
        assert row == 0 or others.exact(row) == 1 - signed_squared_cosine(point, X[0])


@given(points.filter(any), points.filter(any))
def test_the_distance_is_one_minus_the_cosine(p, q):
    with localcontext(prec=60):
        norms = Decimal(sum(x * x for x in p) * sum(x * x for x in q)).sqrt()
        true = 1 - sum(a * b for a, b in zip(p, q, strict=True)) / norms
    reported = spec.Oracle([p], "cosine").distances(q).rounded_up(0)
    assert Decimal(math.nextafter(reported, -1)) < true <= Decimal(reported)


@pytest.mark.parametrize("metric", ALL_METRICS)
@given(data=st.data())
def test_rounded_up_is_the_least_double_that_is_no_less(metric, data):
    distances = data.draw(cases(metrics=[metric])).distances[0]
    for row in list(distances.keys)[:5]:
        reported, score = distances.rounded_up(row), distances.exact(row)
        assert reported == math.inf or as_score(metric, Fraction(reported)) >= score
        before = math.nextafter(reported, -math.inf)
        is_least = before == -math.inf or (reported == 0 and metric != "inner_product")
        assert is_least or as_score(metric, Fraction(before)) < score


def test_positive_multiples_tie_and_negative_ones_are_farthest():
    oracle = spec.Oracle([[-1, -3], [7, 21], [0.5, 1.5], [1, 3], [3, 1]], "cosine")
    distances = oracle.distances([2, 6])
    assert [distances.rounded_up(row) for row in range(5)] == [2, 0, 0, 0, 0.4]
    assert oracle.answer([2, 6], "abbcc", 1) == spec.Answer([1], {"b": 1}, "b", determined=False)
    assert oracle.answer([2, 6], "abbcc", 3).determined


def test_a_zero_vector_is_at_distance_1_from_everything_and_from_itself():
    oracle = spec.Oracle([[1, 2], [0, 0], [-1, 0], [0, 0]], "cosine")
    for distances in (oracle.distances([0, 0]), oracle.leave_one_out(1)):
        assert {distances.rounded_up(row) for row in distances.keys} == {1}
    assert spec.first_rows(oracle.distances([1, 0]), 4) == [0, 1, 3, 2]


def test_decimals_make_multiples_of_what_doubles_do_not():
    X, query = [[0.1, 0.3]], [0.3, 0.9]
    assert spec.Oracle(X, "cosine", decimals=1).distances(query).rounded_up(0) == 0
    assert 0 < spec.Oracle(X, "cosine").distances(query).rounded_up(0) < 1e-32


def test_a_distance_below_every_double_is_not_reported_as_0():
    distances = spec.Oracle([[1e308, 5e-324]], "cosine").distances([1, 0])
    assert distances.rounded_up(0) == 5e-324
    assert distances.describe(0).endswith("E-1263")


def test_a_violation_speaks_of_true_distances():
    distances = spec.Oracle([[1, 1], [3, 4]], "cosine").distances([1, 0])
    with pytest.raises(spec.Violation) as caught:
        spec.check_nearest_set(distances, 1, [1])
    assert str(caught.value) == (
        "all_in_leb: row 1 at distance 0.4 was returned, but row 0 at distance "
        "≈0.29289321881345247560 was left out, which is less by ≈0.10710678118654752440"
    )
