"""Jaccard distance: shares of columns, which are reported as their nearest doubles."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from tests.support.answers import assert_exact, assert_radii_agree
from tests.support.paths import on_both_paths
from verified_knn import KNNIndex, VerifiedKNNClassifier


def test_fingerprints_with_ties_and_empty_sets(random):
    X = random.random((400, 256)) < 1 / np.arange(2, 258)
    X[::50] = False
    index = assert_exact(X[5:], X[:5], [1, 5, 60], "jaccard")
    assert_radii_agree(index, X[:5], 20)
    theirs, _ = NearestNeighbors(metric="jaccard").fit(X[5:]).kneighbors(X[:5])
    np.testing.assert_allclose(index.query(X[:5], 5)[0], theirs)


@pytest.mark.parametrize(("apart", "either"), [(1, 3), (1, 10), (1, 2)])
def test_a_radius_is_exact_unless_it_is_the_double_of_a_share(apart, either):
    """The nearest doubles to these shares are below, above and at them."""
    index, share = KNNIndex([np.arange(either) >= apart], "jaccard"), Fraction(apart, either)
    radii = [share - Fraction(1, 10**30), share, apart / either, share + Fraction(1, 10**30)]
    Q = np.ones((4, either))
    assert on_both_paths(lambda: index.count_within(Q, radii)).tolist() == [0, 1, 1, 1]
    assert on_both_paths(lambda: index.count_within(Q, radii, False)).tolist() == [0, 0, 0, 1]


def test_distance_weights_are_those_of_the_true_shares():
    """1 / (1/10) = 1 / (3/10) * 3, which their nearest doubles do not satisfy."""
    X = np.arange(10) >= np.array([[1], [3], [3], [3]])
    model = VerifiedKNNClassifier(4, weights="distance", metric="jaccard").fit(X, [0, 1, 1, 1])
    assert list(model.decide(np.ones((1, 10))).labels) == [None]


def test_a_value_that_is_read_as_0_is_not_in_the_set():
    index = KNNIndex(sparse.csr_array([[1e-9, 0], [1, 0]]), "jaccard", decimals=1)
    assert on_both_paths(lambda: index.query([[0, 0]], 2))[0].tolist() == [[0, 1]]
