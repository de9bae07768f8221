"""The inner product: negative distances and radii, and products beyond the doubles."""

import math
import sys
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from tests.support.answers import assert_exact, assert_radii_agree, wide_and_sparse
from tests.support.paths import on_both_paths
from verified_knn import KNNIndex, VerifiedKNNClassifier
from verified_knn.estimators import VerifiedKNNRegressor, VerifiedRadiusNeighborsClassifier

MAX = sys.float_info.max


@pytest.mark.parametrize("store", [np.asarray, wide_and_sparse])
def test_products_beyond_the_doubles_are_ordered_and_rounded_up(store):
    X, Q = store([[1e-200], [0], [-1e-200], [1e300], [2e300], [-1e300]]), store([[1e-200], [1e300]])
    index = KNNIndex(X, "inner_product")
    distances, rows = on_both_paths(lambda: index.query(Q, 6))
    assert rows.tolist() == [[4, 3, 0, 1, 2, 5]] * 2
    assert list(map(repr, distances[0, 2:5].tolist())) == ["0.0", "0.0", "5e-324"]
    assert distances[1, [0, 1, 5]].tolist() == [-MAX, -MAX, math.inf]
    for radius, counts in (-math.inf, [0, 0]), (-MAX, [0, 2]), (-15 * 10**599, [0, 1]), (0, [4, 4]):
        assert on_both_paths(lambda r=radius: index.count_within(Q, r)).tolist() == counts
    assert on_both_paths(lambda: index.count_within(Q, 0, inclusive=False)).tolist() == [3, 3]


def test_added_rows_that_report_0_are_still_ordered():
    index = KNNIndex([[0.0]] * 99, "inner_product")
    index.add([[1e-200]])
    assert on_both_paths(lambda: index.query([[1e-200]], 2))[1].tolist() == [[99, 0]]


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("spread", [0, 1, 30])
def test_rows_of_any_lengths(spread, algorithm, random):
    X = random.normal(size=(300, 20))
    X *= random.lognormal(0, spread, (300, 1)) / np.linalg.norm(X, axis=1, keepdims=True)
    Q = np.vstack([X[:3], -X[3], 0 * X[4]])
    assert_radii_agree(assert_exact(X, Q, [1, 9, 300], "inner_product", algorithm), Q, 9)


@pytest.mark.parametrize("size", [Fraction(1, 3), Fraction(10**400, 3), Fraction(1, 10**400)])
def test_a_row_that_no_doubles_hold_keeps_its_length(size, random):
    X = random.integers(-50, 50, (60, 3)).astype(object) * size
    assert_exact(X, np.vstack([X[:3] / size, X[:3]]), 4, "inner_product")


@pytest.mark.parametrize("decimals", [1, 13])
def test_decimals_are_multiplied_as_written(decimals):
    index = KNNIndex([[0.1, 0.2], [0.3, 0], [-0.1, 0]], "inner_product", decimals=decimals)
    [distances], [rows] = on_both_paths(lambda: index.query([[0.1, 0.1]], 3))
    assert rows.tolist() == [0, 1, 2]
    assert distances.tolist() == pytest.approx([-0.03, -0.03, 0.01], rel=1e-15)
    assert (index.count_within([[0.1, 0.1]] * 3, distances) == [2, 2, 3]).all()
    assert index.count_within([[0.1, 0.1]], -0.03, inclusive=False).tolist() == [0]


@pytest.mark.parametrize("estimator", [VerifiedKNNClassifier, VerifiedKNNRegressor])
def test_distance_weights_are_refused(estimator):
    X, y = [[1], [2]], [0, 1]
    with pytest.raises(ValueError, match="'inner_product' gives distances that may be negative"):
        estimator(1, weights="distance", metric="inner_product").fit(X, y)
    model = estimator(1, metric="inner_product").fit(X, y)
    assert model.set_params(weights=np.ones_like).predict([[1]]).tolist() == [1]
    with pytest.raises(ValueError, match="may be negative"):
        model.set_params(weights="distance").predict([[1]])


@pytest.mark.parametrize("radius", [-2, Decimal("-1.5")])
def test_an_estimator_takes_a_negative_radius(radius):
    model = VerifiedRadiusNeighborsClassifier(radius, metric="inner_product")
    assert model.fit([[1], [1], [2]], [0, 0, 1]).predict([[1]]).tolist() == [1]
    with pytest.raises(ValueError, match="radius must be a number, but is nan"):
        model.set_params(radius=math.nan).fit([[1]], [0])
