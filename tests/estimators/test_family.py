"""The search, the transformers, the radius estimators, and targets with several outputs."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.base import clone
from sklearn.metrics import DistanceMetric
from sklearn.utils.estimator_checks import check_estimator

import verified_knn
from verified_knn import (
    TiedVoteError,
    TiedVoteWarning,
    VerifiedKNNClassifier,
    VerifiedKNNRegressor,
    VerifiedKNNTransformer,
    VerifiedNearestNeighbors,
    VerifiedRadiusNeighborsClassifier,
    VerifiedRadiusNeighborsRegressor,
    VerifiedRadiusNeighborsTransformer,
)
from verified_knn.engine.internal import Model, Table
from verified_knn.engine.search.searcher import Searcher

KINDS = [getattr(verified_knn, name) for name in dir(verified_knn) if name.startswith("Verified")]
random = np.random.default_rng(0)
X, Q, Y = random.random((120, 3)), random.random((30, 3)), random.integers(0, 3, (120, 2))


def gaussian(distances):
    return np.e ** -(distances**2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        VerifiedNearestNeighbors(),
        VerifiedKNNTransformer(),
        VerifiedRadiusNeighborsClassifier(),
        VerifiedRadiusNeighborsRegressor(),
        VerifiedRadiusNeighborsTransformer(),
        VerifiedKNNRegressor(metric="precomputed"),
    ],
    ids=repr,
)
def test_scikit_learns_own_checks(model):
    assert sum(result["status"] == "passed" for result in check_estimator(model)) > 35


@pytest.mark.parametrize("weights", ["uniform", "distance", gaussian])
@pytest.mark.parametrize("y", [Y * 1.0, Y[:, 0] * 1.0], ids=["two outputs", "one"])
@pytest.mark.parametrize(
    ("ours", "theirs", "size"),
    [
        (VerifiedKNNClassifier, neighbors.KNeighborsClassifier, 4),
        (VerifiedKNNRegressor, neighbors.KNeighborsRegressor, 4),
        (VerifiedRadiusNeighborsClassifier, neighbors.RadiusNeighborsClassifier, 0.4),
        (VerifiedRadiusNeighborsRegressor, neighbors.RadiusNeighborsRegressor, 0.4),
    ],
)
@pytest.mark.filterwarnings("ignore::verified_knn.TiedVoteWarning")
def test_on_easy_data_we_predict_as_scikit_learn_does(ours, theirs, size, y, weights):
    ours, theirs = (kind(size, weights=weights).fit(X, y) for kind in (ours, theirs))
    for queries in Q, None, X[:5]:
        np.testing.assert_allclose(ours.predict(queries), theirs.predict(queries))
        if hasattr(theirs, "predict_proba"):
            np.testing.assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (VerifiedKNNTransformer, neighbors.KNeighborsTransformer),
        (VerifiedRadiusNeighborsTransformer, neighbors.RadiusNeighborsTransformer),
    ],
)
def test_on_easy_data_the_graphs_are_scikit_learns(ours, theirs, mode):
    model = ours(mode=mode)
    graph, expected = model.fit_transform(X), theirs(mode=mode).fit_transform(X)
    assert (type(graph), graph.nnz) == (type(expected), expected.nnz)
    assert all((np.diff(row) >= 0).all() for row in np.split(graph.data, graph.indptr[1:]))
    np.testing.assert_allclose(graph.toarray(), expected.toarray())
    assert len(model.get_feature_names_out()) == len(X)


def test_a_radius_for_each_query_and_the_two_orders():
    model = VerifiedNearestNeighbors().fit([[3], [0], [2]])
    distances, rows = model.radius_neighbors([[0], [0], [9]], [2, 3, 1])
    assert [it.tolist() for it in rows] == [[1, 2], [0, 1, 2], []]
    assert [it.tolist() for it in distances] == [[0, 2], [3, 0, 2], []]
    _, rows = model.radius_neighbors([[0], [0]], 3, sort_results=True)
    assert (rows.shape, rows[0].tolist()) == ((2,), [1, 2, 0])
    graph = model.radius_neighbors_graph(None, np.array([1, 3, 0]))
    assert graph.toarray().tolist() == [[0, 0, 1], [1, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize("radius", [-1, np.nan, None, "1", [1, 2]])
def test_a_bad_radius_is_refused_by_the_fit(radius):
    with pytest.raises(ValueError, match=r"^radius must be a number"):
        VerifiedRadiusNeighborsRegressor(radius).fit(X, Y)


def answers(model, queries):
    if hasattr(model, "predict"):
        return model.predict(queries).tolist()
    if hasattr(model, "transform"):
        return model.transform(queries).toarray().tolist()
    return model.kneighbors_graph(queries, mode="distance").toarray().tolist()


@pytest.mark.filterwarnings("ignore::verified_knn.TiedVoteWarning")
@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_pickle_has_a_format_and_holds_only_data_and_parameters(kind, metric):
    data, queries = (cdist(X, X), cdist(Q, X)) if metric == "precomputed" else (X, Q)
    model = kind(metric=metric)
    if kind is VerifiedKNNClassifier:
        model.set_params(class_weight="balanced")
    expected = answers(model.fit(data, Y), queries)
    saved = pickle.dumps(model)
    assert answers(pickle.loads(saved), queries) == expected
    modules = {name.decode() for name in re.findall(rb"verified_knn[.a-z_]*", saved)}
    assert modules == {kind.__module__, type(model.index_).__module__}
    with pytest.raises(ValueError, match="pickled in format 99"):
        kind().__setstate__(model.__getstate__() | {"format": 99})


@pytest.mark.filterwarnings("ignore::verified_knn.TiedVoteWarning")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", KINDS)
def test_sparse_rows_give_the_answers_of_dense_ones(kind, metric):
    data, queries = (np.pad(np.where(it < 0.5, 0, it), ((0, 0), (0, 99))) for it in (X, Q))
    expected = answers(kind(metric=metric).fit(data, Y), queries)
    model = pickle.loads(pickle.dumps(kind(metric=metric).fit(sparse.csr_matrix(data), Y)))
    assert answers(model, sparse.csr_matrix(queries)) == expected


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
@pytest.mark.parametrize("kind", KINDS)
def test_no_queries_get_no_answers(kind, metric):
    model = kind(metric=metric).fit(np.eye(9), Y[:9])
    for weights in ("distance", gaussian) if hasattr(model, "weights") else ():
        assert answers(model.set_params(weights=weights), np.empty((0, 9))) == []
    assert answers(model, np.empty((0, 9))) == []


def test_a_fitted_search_stands_for_its_rows_only_under_its_own_metric():
    expected = answers(VerifiedNearestNeighbors(p=1).fit(X), Q)
    model = VerifiedNearestNeighbors(metric=DistanceMetric.get_metric("manhattan"))
    for search in clone(model).fit(X), neighbors.BallTree(X, metric="l1"):
        assert answers(model.fit(search), Q) == expected
        with pytest.raises(ValueError, match="under this estimator's metric, 'euclidean'"):
            VerifiedNearestNeighbors().fit(search)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("kind", [VerifiedKNNRegressor, VerifiedRadiusNeighborsRegressor])
def test_float32_targets_stay_float32_and_are_averaged_in_doubles(kind, weights):
    y = np.float32([2**25, 1, 1, -(2**25)])
    predicted = kind(4, weights=weights).fit(np.ones((4, 1)), y).predict([[0]])
    assert (predicted.dtype, predicted.tolist()) == (np.float32, [0.5])
    assert kind(4).fit(np.ones((4, 1)), y.astype(int)).predict([[0]]).dtype == np.float64


def test_the_regressor_gives_nan_and_a_warning_where_no_row_is_near():
    model = VerifiedRadiusNeighborsRegressor(1).fit([[0], [1]], [1, 2])
    with pytest.warns(UserWarning, match="of 1 of 2 queries, first at row 1") as caught:
        np.testing.assert_array_equal(model.predict([[0], [9]]), [1.5, np.nan])
    assert [warning.filename for warning in caught] == [__file__]


def within(y=(5, 5, 2), **arguments):
    """The query 0 has a winner, 3 a tie, and 99 no neighbours."""
    return VerifiedRadiusNeighborsClassifier(2, **arguments).fit([[0], [1], [5]], list(y))


def test_an_outlier_is_an_error_unless_it_has_a_label():
    with pytest.raises(ValueError, match="of 1 of 2 queries, first at row 1"):
        within().predict([[0], [99]])
    decisions = within(outlier_label=5).decide([[0], [3], [99]])
    assert decisions.labels == [5, None, None]
    assert decisions.votes.tolist() == [[0, 2], [1, 1], [0, 0]]
    for label in 2, "most_frequent":
        model = within(outlier_label=label, on_tie="raise")
        assert model.predict([[99]]) == model.classes_[model.predict_proba([[99]])[0] == 1]
        assert model.predict([[99]]) == model.outlier_label_ == [2 if label == 2 else 5]


def test_an_outlier_label_that_is_no_class_is_kept_apart_from_an_abstention():
    model = within("aab", outlier_label="far away", on_tie="abstain", abstain="tie")
    queries, labels = [[0], [3], [99]], ["a", "tie", "far away"]
    with pytest.warns(UserWarning, match="Outlier label far away") as caught:
        assert model.predict(queries).tolist() == labels
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.warns(UserWarning, match="0 for every class"):
        assert model.predict_proba([[99]]).tolist() == [[0, 0]]
    with pytest.warns(UserWarning, match="Outlier label"):
        assert model.score(queries, labels) == 2 / 3


def test_a_tie_for_the_most_frequent_class_is_a_tied_vote():
    model = within([7, 5, 2], outlier_label="most_frequent")
    with pytest.warns(TiedVoteWarning, match="1 of 1 queries"):
        assert model.predict([[99]]).tolist() == [2]
    assert model.set_params(on_tie="abstain").predict([[99]]).tolist() == [None]
    assert model.predict_proba([[99]]).tolist() == [[1 / 3] * 3]


@pytest.mark.parametrize(
    ("label", "error"), [("far", TypeError), ([[5]], TypeError), ([1, 2], ValueError)]
)
def test_a_bad_outlier_label_is_refused(label, error):
    with pytest.raises(error, match=r"^outlier_label has"):
        within(outlier_label=label)


MIXED = [["a", 1], ["a", 2], ["b", 2], ["b", 2]]


@pytest.mark.parametrize("y", [MIXED, np.array(MIXED, object), pd.DataFrame(MIXED)])
@pytest.mark.parametrize("kind", [VerifiedKNNClassifier, VerifiedRadiusNeighborsClassifier])
def test_each_output_keeps_its_own_labels_and_their_ties_get_one_warning(kind, y):
    model, queries = kind(2).fit([[0], [1], [5], [6]], y), [[6], [0], [3]]
    with pytest.warns(TiedVoteWarning, match="2 of 3 queries, first at row 1") as caught:
        assert model.predict(queries).tolist() == [["b", 2], ["a", 1], ["a", 2]]
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.raises(TiedVoteError):
        model.set_params(on_tie="raise").predict(queries)
    model.set_params(on_tie="abstain")
    assert model.predict(queries).tolist() == [["b", 2], ["a", None], [None, 2]]
    assert model.score(queries, [["b", 2], ["a", 1], ["a", 2]], sample_weight=[2, 1, 1]) == 0.5


def test_bad_labels_of_several_outputs_are_refused():
    with pytest.raises(ValueError, match="column 1 of y: y has no label at row 0"):
        VerifiedKNNClassifier(1).fit([[0], [1]], [["a", np.nan], ["b", "c"]])
    with pytest.raises(ValueError, match=r"y\.toarray"):
        VerifiedKNNClassifier().fit(X, sparse.csr_array(Y))
    with pytest.raises(ValueError, match=r"y has shape \(120,\)"):
        VerifiedKNNClassifier(1).fit(X, Y).score(X, Y[:, 0])


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decide"])
def test_several_outputs_take_one_search_and_one_call_for_weights(method, monkeypatch):
    calls, nearest = [], Searcher.nearest
    monkeypatch.setattr(Searcher, "nearest", lambda *a: calls.append("search") or nearest(*a))
    model = VerifiedKNNClassifier(weights=lambda d: calls.append("weigh") or 1 / d).fit(X, Y)
    getattr(model, method)(Q)
    assert calls == ["search", "weigh"]


REGRESSORS = [VerifiedKNNRegressor(7), VerifiedRadiusNeighborsRegressor(0.5)]
WEIGHTS = ["uniform", "distance", lambda distances: 1 / (1 + distances)]


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("regressor", REGRESSORS)
def test_a_mean_neither_overflows_nor_leaves_its_targets(regressor, weights):
    model = clone(regressor).set_params(weights=weights)
    values = [1.5e308, -np.finfo(float).max, 0.1, 5e-324]
    assert model.fit(X, [values] * len(X)).predict(Q).tolist() == [values] * len(Q)
    assert model.fit(X, [1.5e308] * len(X)).predict(None).tolist() == [1.5e308] * len(X)
    targets = 2 * X - 1
    np.testing.assert_array_equal(
        model.fit(X, targets * 2.0**1023).predict(Q), model.fit(X, targets).predict(Q) * 2.0**1023
    )


@pytest.mark.parametrize("weights", WEIGHTS[:2])
def test_every_way_to_the_same_neighbours_gives_the_same_mean_to_the_bit(weights):
    model, targets = VerifiedKNNRegressor(len(X), weights=weights), np.sin(X) * [1, 1e-5, 1e308]
    means = model.fit(X, targets).predict(Q)
    within = VerifiedRadiusNeighborsRegressor(9, weights=weights).fit(X, targets)
    np.testing.assert_array_equal(within.predict(Q), means)
    plain, queries = Model(model.index_.searcher), Table(Q)
    found = plain.search(queries, len(X))
    for column, expected in zip(targets.T, means.T, strict=True):
        np.testing.assert_array_equal(model.fit(X, column).predict(Q), expected)
        np.testing.assert_array_equal(
            plain.means(queries, found, weights == "distance", column), expected
        )


def test_a_target_beyond_the_doubles_is_refused():
    with pytest.raises(ValueError, match="Row 1 of the targets y is beyond the largest double"):
        VerifiedKNNRegressor(1).fit([[0], [1]], [0, -(10**400)])
