"""Certificates under the inner product and Jaccard distance, written without the engine."""

import math
import sys
from fractions import Fraction

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import sparse

from tests.spec.certificates.test_cosine_and_sparse_data import certify
from tests.support.forging import forgeries, replaced
from verified_knn.spec import Oracle
from verified_knn.spec.certificates import (
    InvalidCertificate,
    TrainingData,
    certify_predictions,
    check,
)

X = [[1, 0, 3], [3, 0, 9], [2, 1, 0], [0, 0, 0], [-9, 7, 0], [0, -0.1, 0]]
Y = "abacbb"
LAYOUTS = [TrainingData.from_arrays(table, Y, decimals=1) for table in (X, sparse.csr_array(X))]
LOWEST = -sys.float_info.max


def reporting(metric, row, query, distance, rounding="up"):
    """A certificate that reports this distance to the only row, and its data."""
    data = TrainingData.from_arrays([row], ["a"])
    answer = {"neighbors": [[0]], "labels": ["a"], "determined": [True], "distances": [[distance]]}
    question = {"metric": metric, "weights": "uniform", "rounding": rounding}
    [made] = certify_predictions(data, [list(map(Fraction, query))], **question, **answer)
    return made, data


@pytest.mark.parametrize("data", LAYOUTS)
@pytest.mark.parametrize(
    ("metric", "weights", "rows", "distances"),
    [
        ("inner_product", "uniform", [1, 0, 2], ["-12", "-4", "-3"]),
        ("jaccard", "uniform", [0, 1, 2], ["1/3"] * 3),
        ("jaccard", "distance", [0, 1, 2], ["1/3"] * 3),
    ],
)
def test_any_field_falsified_malformed_or_missing_is_rejected(
    data, metric, weights, rows, distances
):
    [true] = certify(data, [[1, 1, 1]], 3, metric, weights)
    assert (true["version"], true["claim"]["rows"]) == (5, rows)
    assert true["claim"]["distances"] == distances
    assert "hand-written" not in check(true, data)
    first = Fraction(distances[0])
    for wrong in (-first, first + Fraction(1, 10**30)):
        with pytest.raises(InvalidCertificate, match=r"claim.distances\[0\] is wrong"):
            check(replaced(true, ("claim", "distances", 0), str(wrong)), data)
    for path, forged in forgeries(true):
        if path[:2] == ("claim", "query") and metric == "jaccard":
            continue  # another nonzero value leaves the claim true
        with pytest.raises(InvalidCertificate):
            check(forged, data)


@pytest.mark.parametrize("data", LAYOUTS)
def test_a_query_with_another_set_of_columns_is_rejected(data):
    [true] = certify(data, [[1, 1, 1]], 3, "jaccard")
    with pytest.raises(InvalidCertificate, match=r"claim.distances\[0\] is wrong"):
        check(replaced(true, ("claim", "query"), ["1", "0", "1"]), data)


def test_two_empty_sets_are_at_distance_zero():
    [made] = certify(LAYOUTS[0], [[0, 0, 0]], 2, "jaccard", "distance")
    assert (made["claim"]["distances"], made["claim"]["label"]) == (["0", "1"], "c")
    check(made, LAYOUTS[1])


def test_an_inner_product_weighs_no_vote():
    cause = "inner_product distances may be negative"
    answer = {"neighbors": [[1]], "labels": ["b"], "determined": [True]}
    with pytest.raises(ValueError, match=cause):
        certify_predictions(
            LAYOUTS[0], [X[0]], metric="inner_product", weights="distance", **answer
        )
    [made] = certify(LAYOUTS[0], [X[0]], 1, "inner_product")
    del made["claim"]["votes"]
    made["claim"]["weights"] = made["model"]["weights"] = "distance"
    with pytest.raises(InvalidCertificate, match=cause):
        check(made, LAYOUTS[0])


doubles = st.floats(allow_nan=False, allow_infinity=False)


@given(doubles, doubles)
@example(1.0, 1.0)  # a power of two, where the doubles on either side are unequally far
@example(5e-324, 0.5)  # which rounds up to 0
@example(5e-324, -0.5)
@example(1e308, 1e308)  # below every double
@example(-LOWEST, 1.0)
def test_only_the_product_rounded_up_is_accepted(x, q):
    true = Oracle([[x]], "inner_product").distances([q]).rounded_up(0)
    assert math.nextafter(true, -math.inf) < -Fraction(x) * Fraction(q) <= true
    check(*reporting("inner_product", [x], [q], true))
    for wrong in (math.nextafter(true, math.inf), math.nextafter(true, -math.inf), -true):
        if wrong != true and math.isfinite(wrong):
            with pytest.raises(InvalidCertificate, match=r"reported_distances\[0\] is wrong"):
                check(*reporting("inner_product", [x], [q], wrong))


def test_a_negative_distance_may_be_near():
    check(*reporting("inner_product", [3], [1], math.nextafter(-3, 0), "near"))
    check(*reporting("inner_product", [1e308], [1e308], LOWEST, "near"))
    for wrong in (-3 * (1 + 2**-48), -3 * (1 - 2**-48), LOWEST):
        with pytest.raises(InvalidCertificate, match=r"rounds up to -3\.0"):
            check(*reporting("inner_product", [3], [1], wrong, "near"))


def test_a_jaccard_distance_checks_as_its_nearest_double():
    made, data = reporting("jaccard", [1, 0, 0], [1, 1, 1], 2 / 3)
    assert made["claim"]["reported_rounding"] == "near"
    check(made, data)
