"""`metric="precomputed"`. Its votes are held to a brute force in test_votes.py."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_predict

from verified_knn import VerifiedKNNClassifier, VerifiedNearestNeighbors
from verified_knn.engine.search import precomputed as stored

random = np.random.default_rng(0)
POINTS = random.integers(0, 6, (90, 3))
D = cdist(POINTS, POINTS[:60], "cityblock")


def search(X, **arguments):
    return VerifiedNearestNeighbors(metric="precomputed", **arguments).fit(X)


def stored_whole(matrix):
    """As a graph that stores its zeros too, in no order."""
    rows, columns = random.permutation(np.argwhere(matrix >= 0)).T
    return sparse.coo_array((matrix[rows, columns], (rows, columns)), shape=matrix.shape)


def as_lists(arrays):
    return [[each.tolist() for each in array] for array in arrays]


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.ndarray.tolist,
        np.float16,
        np.uint8,
        np.longdouble,
        stored_whole,
        lambda matrix: sparse.csc_matrix(stored_whole(matrix)),
        lambda matrix: stored_whole(matrix).tolil(),
    ],
)
def test_answers_are_those_of_the_engine_on_the_points(form, monkeypatch):
    monkeypatch.setattr(stored, "BLOCK_CELLS", 400)
    ours = pickle.loads(pickle.dumps(search(form(D[:60]))))
    engine = VerifiedNearestNeighbors(p=1).fit(POINTS[:60])
    for given, Q, m in (form(D[60:]), POINTS[60:], 30), (None, None, 60):
        assert as_lists(ours.kneighbors(given, 7)) == as_lists(engine.kneighbors(Q, 7))
        for radius in 0, 2, 2.5, np.inf, np.arange(m) % 5:
            found = ours.radius_neighbors(given, radius, sort_results=True)
            assert as_lists(found) == as_lists(
                engine.radius_neighbors(Q, radius, sort_results=True)
            )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_integers_that_one_double_stands_for_stay_apart(form):
    big = 2**60
    model, Q = search(np.zeros((3, 3))), form(np.array([[big + 2, big + 1, big]]))
    distances, rows = model.kneighbors(Q, 3)
    assert rows.tolist() == [[2, 1, 0]]
    assert distances.tolist() == [[big, big + 256, big + 256]]
    assert model.radius_neighbors(Q, big + 1)[1][0].tolist() == [1, 2]


def test_a_radius_is_compared_exactly():
    model, third = search(np.zeros((3, 3))), Fraction(1, 3)
    Q = [[third, 1 / 3, third + Fraction(1, 10**40)]]
    assert model.radius_neighbors(Q, third)[1][0].tolist() == [0, 1]
    assert model.radius_neighbors(Q, 1 / 3)[1][0].tolist() == [1]
    assert model.radius_neighbors(np.float32([[0.1, 0, 1]]), 0.1)[1][0].tolist() == [1]


@pytest.mark.parametrize("unit", [1, 5e-324, Fraction(1, 7), 10**400])
def test_distance_weights_tie_exactly_at_any_scale(unit):
    model = VerifiedKNNClassifier(3, metric="precomputed", weights="distance")
    decisions = model.fit(np.zeros((3, 3)), list("abb")).decide([[2 * unit, 3 * unit, 6 * unit]])
    assert decisions.labels == [None]
    assert decisions.votes.tolist() == [[0.5, 0.5]]


def test_in_a_graph_determined_speaks_of_what_is_stored():
    model = VerifiedKNNClassifier(1, metric="precomputed").fit(np.zeros((2, 2)), ["a", "b"])
    decisions = model.decide(sparse.csr_array([[1, 1], [0, 1]]))
    assert decisions.labels == ["a", "b"]
    assert decisions.determined.tolist() == [False, True]


def test_the_matrix_is_copied_and_no_argument_is_changed():
    matrix, graph = D[:60].copy(), stored_whole(D[60:]).tocsr()
    before, model = graph.copy(), search(matrix)
    expected = as_lists(model.kneighbors())
    matrix[:] = 0
    model.radius_neighbors(graph, 3)
    assert as_lists(model.kneighbors()) == expected
    assert graph.data.tolist() == before.data.tolist()


def test_cross_validation_takes_the_right_columns():
    X, y = load_iris(return_X_y=True)
    X = (10 * X).round()
    model = VerifiedKNNClassifier(p=1, on_tie="nearest")
    expected = cross_val_predict(model, X, y)
    model.set_params(metric="precomputed")
    assert (cross_val_predict(model, cdist(X, X, "cityblock"), y) == expected).all()


@pytest.mark.parametrize(
    ("Q", "message"),
    [
        ([[0, -1]], "Negative values.* -1 in the queries, at row 0, column 1"),
        (sparse.csr_array([[1, 1], [-2, 1]]), "Negative values.* -2 in .* row 1, column 0"),
        ([[0, np.nan]], "NaN in the queries, at row 0, column 1"),
        (sparse.csr_array([[1, np.inf]]), "inf in the queries, at row 0, column 1"),
        (sparse.csr_array([[1j, 1]]), "real distances"),
        ([[1, 2, 3]], "one distance for each training row"),
        (sparse.csr_array([[1, 1], [0, 1]]), "row 1 of the sparse graph stores only 1"),
        (sparse.coo_array(([1, 2], ([0, 0], [1, 1])), (1, 2)), "two distances .* row 0, column 1"),
    ],
)
def test_bad_distances_are_refused_with_their_place(Q, message):
    with pytest.raises(ValueError, match=message):
        search(np.zeros((2, 2))).kneighbors(Q, 2)


def test_other_refusals():
    with pytest.raises(ValueError, match=r"square matrix .* shape \(90, 60\)"):
        search(D)
    with pytest.raises(TypeError, match="sparse format 'dia'"):
        search(sparse.eye_array(3))
    model = search(np.zeros((2, 2)))
    with pytest.raises(ValueError, match="one is left out as the query"):
        model.kneighbors(None, 2)
    with pytest.raises(ValueError, match=r"radius\[1\] must be a number"):
        model.radius_neighbors(None, [1, -1])
    with pytest.raises(ValueError, match="one for each of the 2 queries"):
        model.radius_neighbors(None, [1, 1, 1])
