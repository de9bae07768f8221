"""Hamming distance where it differs from the norms. specs/ holds it to the engine's promises."""

import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import DBSCAN
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline

from verified_knn import (
    KNNIndex,
    VerifiedKNNClassifier,
    VerifiedKNNTransformer,
    VerifiedNearestNeighbors,
    VerifiedRadiusNeighborsTransformer,
)
from verified_knn.engine.metrics import METRICS
from verified_knn.robustness import margin_bound, poisoning_bound, robustness_radius
from verified_knn.spec.distances import ALL_METRICS

both_searches = pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])


def test_the_checkers_know_every_metric_of_the_engine():
    assert set(METRICS) == set(ALL_METRICS)


@both_searches
@pytest.mark.usefixtures("path")
def test_it_is_scikit_learns_distance(algorithm):
    X = load_digits().data[:400] > 7
    theirs = NearestNeighbors(n_neighbors=9, metric="hamming").fit(X).kneighbors()[0]
    assert (KNNIndex(X, "hamming", algorithm=algorithm).query(None, 9)[0] == theirs).all()


@pytest.mark.parametrize("dim", [1, 3, 7, 10, 784, 2**20 - 1, 2**31 - 1])
def test_a_share_is_its_nearest_double_which_stands_for_it_alone(dim):
    metric, counts = METRICS["hamming"], np.unique(np.linspace(0, dim, 800).round())
    for count, share in zip(map(int, counts), metric.to_distance(counts, dim), strict=True):
        assert share == float(Fraction(count, dim))
        radii = math.nextafter(share, -1), share, math.nextafter(share, 2)
        below, at, above = (metric.to_length(Fraction(radius), dim) for radius in radii)
        assert below < at == count < above


@both_searches
@pytest.mark.parametrize("decimals", [None, 1])
@pytest.mark.usefixtures("path")
def test_a_radius_is_a_share_too(algorithm, decimals):
    index = KNNIndex(np.tri(4, 3, -1) / 10, "hamming", algorithm=algorithm, decimals=decimals)
    counts = [index.count_within([[0, 0, 0]], r)[0] for r in (0, 1 / 3, Fraction(1, 3), 0.5, 1)]
    assert counts == [1, 2, 2, 2, 4]  # though the double 1 / 3 is just below a third


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize("is_changed", [False, True])
@pytest.mark.usefixtures("path")
def test_a_row_at_the_radius_is_on_its_edge_whichever_way_the_share_rounds(layout, is_changed):
    X, shares = np.tri(11, 100, -1), np.arange(11) / 100
    index, Q = KNNIndex(layout(X[: 8 if is_changed else None]), "hamming"), 0 * X
    if is_changed:
        index.add(layout(X[8:]))
    assert index.query(Q[:1], 11)[0].tolist() == [shares.tolist()]
    for radii in (shares, shares.tolist(), [Decimal(n) / 100 for n in range(11)]):
        assert index.count_within(Q, radii).tolist() == [*range(1, 12)]
        assert index.count_within(Q, radii, inclusive=False).tolist() == [*range(11)]
    assert index.count_within(Q[:2], [math.nextafter(0.03, 0), math.inf]).tolist() == [3, 11]


def test_three_columns_in_ten_are_within_three_tenths_as_in_scikit_learn():
    X = np.tri(11, 10, -1)[[0, 3, 6, 10]]
    ours = VerifiedNearestNeighbors(metric="hamming").fit(X).radius_neighbors(X, 0.3)
    np.testing.assert_equal(
        list(map(list, ours)),
        list(map(list, NearestNeighbors(metric="hamming").fit(X).radius_neighbors(X, 0.3))),
    )
    for graph in (
        VerifiedRadiusNeighborsTransformer(radius=0.3),
        VerifiedKNNTransformer(n_neighbors=2),
    ):
        step = DBSCAN(eps=0.3, min_samples=2, metric="precomputed")
        clusters = make_pipeline(graph.set_params(metric="hamming"), step).fit_predict(X)
        assert clusters.tolist() == [0, 0, 0, -1]


@both_searches
@pytest.mark.parametrize("pair", [(0, 5e-324), (1e300, 1.1e300), (2**63 - 1, 2**63 - 2)])
@pytest.mark.usefixtures("path")
def test_numbers_that_the_filters_cannot_tell_apart_still_differ(algorithm, pair):
    X = [[pair[1], 1], [pair[0], 1], *[[i + 1, 2] for i in range(9)]]
    index = KNNIndex(X, "hamming", algorithm=algorithm)
    distances, rows = index.query([[pair[0], 1]], 2)
    assert (distances.tolist(), rows.tolist()) == ([[0, 0.5]], [[1, 0]])
    assert index.count_within([[pair[0], 1]], 0.25).tolist() == [1]


def test_what_needs_a_norm_refuses_it_by_name():
    model = VerifiedKNNClassifier(1, metric="hamming").fit([[0, 0], [1, 1]], ["a", "b"])
    for function in (robustness_radius, margin_bound):
        with pytest.raises(ValueError, match="hamming"):
            function(model, [[0, 0]])
    assert poisoning_bound(model, [[0, 0]]).tolist() == [0]
