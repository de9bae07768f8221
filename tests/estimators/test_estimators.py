"""The estimators as scikit-learn's users meet them."""

import copy
import json
import pickle
import re
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.datasets import load_iris, load_wine
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
)

from verified_knn import KNNIndex, TiedVoteWarning, VerifiedKNNClassifier, VerifiedKNNRegressor
from verified_knn.estimators import TiedVoteError
from verified_knn.robustness.defenses import PrunedClassifier
from verified_knn.robustness.measures import correctly_classified
from verified_knn.spec.certificates import TrainingData, check

pytestmark = pytest.mark.filterwarnings("ignore::verified_knn.TiedVoteWarning")
random = np.random.default_rng(0)
X, Q, y = random.normal(size=(300, 5)), random.normal(size=(60, 5)), random.integers(0, 3, 300)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [VerifiedKNNClassifier, VerifiedKNNRegressor])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_scikit_learns_own_checks(kind, weights):
    results = check_estimator(kind(weights=weights))
    assert sum(result["status"] == "passed" for result in results) > 40
    check_dataframe_column_names_consistency(kind.__name__, kind(weights=weights))


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"p": 1, "n_neighbors": 4, "algorithm": "ball_tree", "leaf_size": 3},
        {"p": np.inf, "weights": "distance", "algorithm": "brute"},
        {"metric": "cityblock", "weights": "distance", "n_jobs": -1},
    ],
)
@pytest.mark.parametrize("queries", [Q, None, X[:9]])
def test_on_easy_data_we_answer_as_scikit_learn_does(arguments, queries):
    ours, theirs = (c(**arguments).fit(X, y) for c in (VerifiedKNNClassifier, KNeighborsClassifier))
    assert (ours.predict(queries) == theirs.predict(queries)).all()
    np.testing.assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
    np.testing.assert_allclose(ours.kneighbors(queries, 7), theirs.kneighbors(queries, 7))
    for mode in "connectivity", "distance":
        a, b = (model.kneighbors_graph(queries, mode=mode) for model in (ours, theirs))
        assert type(a) is type(b)
        np.testing.assert_allclose(a.toarray(), b.toarray())
    for targets in X[:, 0], X[:, :2]:
        a, b = (c(**arguments).fit(X, targets) for c in (VerifiedKNNRegressor, KNeighborsRegressor))
        np.testing.assert_allclose(a.predict(queries), b.predict(queries))


def test_pipelines_searches_and_cross_validation():
    wine, kinds = load_wine(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(StandardScaler(), VerifiedKNNClassifier())
    assert cross_val_score(pipeline, wine, kinds).mean() > 0.9
    grid = {"verifiedknnclassifier__n_neighbors": [7, 130], "verifiedknnclassifier__p": [1, 2]}
    search = GridSearchCV(pipeline, grid).fit(wine, kinds)
    assert search.best_params_["verifiedknnclassifier__n_neighbors"] == 7


@pytest.mark.parametrize(
    "arguments",
    [
        {"p": 0},
        {"metric": "canbera"},
        {"metric": 2},
        {"metric_params": [1]},
        {"weights": "gaussian"},
        {"class_weight": "even"},
        {"decimals": 1, "metric": "precomputed"},
        {"algorithm": "lsh"},
        {"leaf_size": 0},
        {"n_neighbors": 0},
        {"decimals": -1},
        {"on_tie": "random"},
    ],
)
def test_other_arguments_are_refused_by_name(arguments):
    with pytest.raises(ValueError, match=f"^{next(iter(arguments))}"):
        VerifiedKNNClassifier(**arguments).fit(X, y)


@pytest.mark.parametrize(
    "labels",
    [
        [0, np.nan],
        ["a", None],
        ["a", np.nan],
        pd.Series(["a", None]),
        pd.Series(["a", None], dtype="string"),
    ],
)
def test_a_missing_label_is_named_and_the_old_fit_survives(labels):
    clf = VerifiedKNNClassifier(1).fit([[0, 0]], ["old"])
    with pytest.raises(ValueError, match="no label at row 1"):
        clf.fit([[0], [1]], labels)
    assert clf.predict([[1, 1]]).tolist() == ["old"]


def test_labels_that_look_alike_stay_apart():
    labels = ["07", "7", "7.0", "NA"]
    assert VerifiedKNNClassifier(1).fit(np.eye(4), labels).decide(np.eye(4)).labels == labels


def tied(**arguments):
    return VerifiedKNNClassifier(2, **arguments).fit([[0], [3], [9], [10]], [5, 2, 8, 8])


def test_by_default_ties_go_to_the_lowest_class_with_one_warning():
    with pytest.warns(TiedVoteWarning, match="2 of 3 queries, first at row 1") as caught:
        assert tied().predict([[9], [1], [0]]).tolist() == [8, 2, 2]
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("arguments", "label"),
    [
        ({"on_tie": "lowest"}, 2),
        ({"on_tie": "nearest"}, 5),
        ({"on_tie": "abstain"}, None),
        ({"on_tie": "abstain", "abstain": -1}, -1),
        ({"on_tie": "abstain", "abstain": "unsure"}, "unsure"),
    ],
)
def test_the_quiet_ways_to_settle_a_tie(arguments, label):
    assert tied(**arguments).predict([[9], [1]]).tolist() == [8, label]
    assert tied(**arguments).decide([[9], [1]]).labels == [8, None]


def test_a_tie_can_be_an_error_and_abstaining_cannot_be_a_class():
    with pytest.raises(TiedVoteError, match="first at row 1"):
        tied(on_tie="raise").predict([[9], [1]])
    with pytest.raises(ValueError, match="abstain=8 is also a class"):
        tied(on_tie="abstain", abstain=8).predict([[9]])


@pytest.mark.parametrize(("decimals", "ties"), [(1, 334), (None, 49)])
def test_iris_ties_at_the_kth_distance(decimals, ties):
    flowers, kinds = load_iris(return_X_y=True)
    clf = VerifiedKNNClassifier(11, decimals=decimals).fit(flowers, kinds)
    _, rows = clf.kneighbors()
    oracle = TrainingData.from_arrays(flowers, kinds, decimals).oracle("euclidean")
    keys = np.array(
        [itemgetter(*rows[i])(oracle.leave_one_out(i).keys) for i in range(150)], object
    )
    assert (keys[:, :-1] <= keys[:, 1:]).all()
    assert (keys[:, :-1] == keys[:, 1:]).sum() == ties


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("decimals", [None, 1])
def test_certificates_check(weights, decimals):
    table, labels = X[:40].round(1), np.array(list("abc"))[y[:40]]
    clf = VerifiedKNNClassifier(4, weights=weights, decimals=decimals).fit(table, labels)
    data = TrainingData.from_arrays(table, labels, decimals)
    for queries in Q.round(1), None:
        certificates = json.loads(json.dumps(clf.certify(queries)))
        assert [c["claim"]["label"] for c in certificates] == clf.decide(queries).labels
        assert all(check(certificate, data) for certificate in certificates)


def test_pickles_of_format_1_keep_opening():
    index, clf, regressor = pickle.loads(Path(__file__).with_name("format-1.pickle").read_bytes())
    assert index.query([[5.0]], 2)[0].tolist() == [[0.1, 0.1]]
    frame = pd.DataFrame({"length": [5.0, 7.0]})
    assert clf.predict(frame).tolist() == ["unsure", "b"]
    assert regressor.predict([[5.0]]).tolist() == [2.0]


@pytest.mark.parametrize("abstain", [None, -1, np.nan, "unsure"])
@pytest.mark.parametrize("defended", [False, True])
def test_an_abstention_counts_as_wrong(abstain, defended):
    model = VerifiedKNNClassifier(2, on_tie="abstain", abstain=abstain)
    model = PrunedClassifier(model) if defended else model
    model.fit([[0], [1], [5], [6]], [0, 0, 1, 1])
    assert model.score([[0]], [0]) == 1
    assert model.score([[0], [3], [3], [6]], [0, 0, -1, 0]) == 0.25
    assert model.score([[0], [3]], [0, 0], sample_weight=[3, 1]) == 0.75
    assert 0 < cross_val_score(model, X, y, error_score="raise").mean() < 0.5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("on_tie", ["warn", "abstain", "raise"])
def test_a_pipeline_can_be_measured_whatever_it_does_on_a_tie(on_tie):
    model = make_pipeline(StandardScaler(with_std=False), tied(on_tie=on_tie))
    model.fit([[0], [3], [9], [10]], [5, 2, 8, 8])
    assert correctly_classified(model, [[9], [1]], [8, 2]).tolist() == [True, False]


def test_metadata_routing_reaches_other_processes():
    weights = np.arange(300) % 3 + 1

    def scores(n_jobs):
        model = VerifiedKNNClassifier(on_tie="lowest").set_score_request(sample_weight=True)
        search = GridSearchCV(model, {"n_neighbors": [1, 9]}, n_jobs=n_jobs, error_score="raise")
        return search.fit(X, y, sample_weight=weights).cv_results_["mean_test_score"].tolist()

    with config_context(enable_metadata_routing=True):
        assert scores(2) == scores(1)


class Counting(VerifiedKNNClassifier):
    def fit(self, X, y):
        self._seen = len(X)
        return super().fit(X, y)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_copy_keeps_whatever_was_set_on_a_model(duplicate):
    models = Counting().fit(X, y), VerifiedKNNRegressor(), PrunedClassifier().fit(X, y), KNNIndex(X)
    for model in models:
        model.version, model._note = "v3", [1]
        assert (duplicate(model).version, duplicate(model)._note) == ("v3", [1])
    assert duplicate(models[0])._seen == 300


def test_a_pickle_holds_none_of_what_a_search_derives():
    model = VerifiedKNNClassifier().fit(X, y)
    fresh = pickle.dumps(model)
    model.decide(Q * 1e300)
    assert pickle.dumps(model) == fresh
    modules = set(re.findall(rb"verified_knn[.a-z_]*", fresh))
    assert modules == {b"verified_knn.estimators.classifier", b"verified_knn.engine.index"}
