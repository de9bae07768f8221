"""Hamming distance where it differs from the norms. specs/ holds it to the engine's promises."""

import math
from fractions import Fraction

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestNeighbors

from verified_knn import KNNIndex, VerifiedKNNClassifier
from verified_knn.engine.metrics import METRICS
from verified_knn.robustness import margin_bound, poisoning_bound, robustness_radius
from verified_knn.spec.distances import ALL_METRICS

both_searches = pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])


def test_the_checkers_know_every_metric_of_the_engine():
    assert set(METRICS) == set(ALL_METRICS)


@both_searches
def test_it_is_scikit_learns_distance(algorithm):
    X = load_digits().data[:400] > 7
    theirs = NearestNeighbors(n_neighbors=9, metric="hamming").fit(X).kneighbors()[0]
    assert (KNNIndex(X, "hamming", algorithm=algorithm).query(None, 9)[0] == theirs).all()


@pytest.mark.parametrize("dim", [1, 3, 7, 10, 784, 2**20 - 1])
def test_a_share_is_rounded_up(dim):
    counts = np.unique(np.linspace(0, dim, 800).round())
    for count, share in zip(counts, METRICS["hamming"].to_distance(counts, dim), strict=True):
        assert math.nextafter(share, -1) < Fraction(int(count), dim) <= float(share)


@both_searches
@pytest.mark.parametrize("decimals", [None, 1])
def test_a_radius_is_a_share_too(algorithm, decimals):
    index = KNNIndex(np.tri(4, 3, -1) / 10, "hamming", algorithm=algorithm, decimals=decimals)
    counts = [index.count_within([[0, 0, 0]], r)[0] for r in (0, 1 / 3, Fraction(1, 3), 0.5, 1)]
    assert counts == [1, 1, 2, 2, 4]  # the double 1 / 3 is just below a third


@both_searches
@pytest.mark.parametrize("pair", [(0, 5e-324), (1e300, 1.1e300), (2**63 - 1, 2**63 - 2)])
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
