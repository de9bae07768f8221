"""Cosine distance, on the cases that normalising in floating point gets wrong."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestNeighbors

from verified_knn import KNNIndex, VerifiedKNNClassifier
from verified_knn.reference.cosine import cosine_within
from verified_knn.spec import Oracle, exact_rows
from verified_knn.spec.certificates import TrainingData, check


@pytest.fixture(params=["kd_tree", "brute", "sparse"])
def index_of(request, path):
    """From rows to an index, and to a function that puts queries in its form."""

    def store(rows):
        wide = np.pad(rows, [(0, 0), (0, 99)])
        return sparse.csr_array(wide) if request.param == "sparse" else rows

    algorithm = request.param.replace("sparse", "auto")
    return lambda X: (KNNIndex(store(X), "cosine", algorithm=algorithm), store)


def test_multiples_of_one_vector_tie(index_of):
    index, store = index_of(np.outer([7, 3, 1, 2**40 + 1, 10], [1, 3, 5]))
    distances, rows = index.query(store([[1, 3, 5], [2, 1, 0], [-1, -3, -5]]), 5)
    assert rows.tolist() == 3 * [[0, 1, 2, 3, 4]]
    assert np.ptp(distances, axis=1).tolist() == [0, 0, 0]
    assert distances[[0, 2], 0].tolist() == [0, 2]


def test_rows_that_round_to_one_unit_vector_are_told_apart(index_of):
    """There are more of them than K, so a filter that took them for duplicates would lose one."""
    X = np.array([[2.0**52 + step, 2.0**52 + step + 1] for step in range(300)])
    index, store = index_of(X)
    assert index.query(store([[1, 0], [0, 1]]), 2)[1].tolist() == [[299, 298], [0, 1]]


def test_a_zero_vector_is_at_distance_one_from_everything(index_of):
    index, store = index_of([[-1, 0], [0, 0], [0, 2], [1, 0], [0, 0]])
    distances, rows = index.query(store([[0, 0], [3, 0]]), 5)
    assert rows.tolist() == [[0, 1, 2, 3, 4], [3, 1, 2, 4, 0]]
    assert distances.tolist() == [[1, 1, 1, 1, 1], [0, 1, 1, 1, 2]]
    assert index.query(None, 2)[1][[1, 4]].tolist() == [[0, 2], [0, 1]]
    assert index.count_within(None, 1).tolist() == [3, 4, 4, 3, 4]
    assert index.count_within(None, 1, inclusive=False).tolist() == [0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("row", "query"),
    [
        ([1, 1, 0], [1, 0, 1]),  # exactly a half
        ([1, 1, 0], [-1, 0, 1]),
        ([1, 1e-9, 0], [1, 0, 0]),  # 1 - cos is 0 in doubles
        ([1, 2.0**-199, 0], [1, 2.0**-199 + 2.0**-251, 0]),  # its square underflows
        ([1, 1e-200, 0], [1, 0, 0]),  # below every double
        ([1e-40, 1, 0], [1, 0, 0]),  # just below 1, and just above it
        ([-1e-40, 1, 0], [1, 0, 0]),
        ([1, 1e-30, 0], [-1, 0, 0]),  # just below 2
        ([1e308, 1e308, 1e307], [5e-324, 1e-323, 0]),
    ],
)
def test_the_distance_is_the_true_one_rounded_up(index_of, row, query):
    index, store = index_of([row])
    [[distance]], _ = index.query(store([query]))
    q, x = exact_rows([query, row])
    assert cosine_within(q, x, Fraction(distance))
    assert not cosine_within(q, x, Fraction(math.nextafter(distance, 0)))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_digits_are_classified_as_scikit_learn_finds_them_and_certified(weights):
    X, y = load_digits(return_X_y=True)
    model = VerifiedKNNClassifier(metric="cosine", weights=weights).fit(X[:600], y[:600])
    theirs, _ = NearestNeighbors(metric="cosine").fit(X[:600]).kneighbors(X[600:])
    np.testing.assert_allclose(model.kneighbors(X[600:])[0], theirs, atol=1e-14)
    data = TrainingData.from_arrays(X[:600], y[:600])
    assert all(check(each, data) for each in model.certify(X[598:604]))


@pytest.mark.parametrize("size", [1, 2**15 - 1, 2**27, 2**52, 2**60])
def test_rows_that_differ_on_few_axes_tie_only_if_they_truly_do(size, random):
    """Swapping cells keeps the norm, and moving 1 between two cells keeps the dot product."""
    base = size + random.integers(0, 2, 24)
    X = np.array([random.permutation(base) for _ in range(40)])
    X[20:, 3], X[20:, 17] = X[20:, 3] + 1, X[20:, 17] - 1
    query = np.full(24, size)
    query[0] += 1
    true = Oracle(X, "cosine").distances(query)
    distances, rows = KNNIndex(X, "cosine").query(query[None], len(X))
    assert rows[0].tolist() == sorted(range(len(X)), key=true.exact)
    assert distances[0].tolist() == [true.rounded_up(row) for row in rows[0]]
