"""`partial_fit` and `forget`."""

import copy
import pickle
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_equal
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError

import verified_knn
from verified_knn import (
    VerifiedKNNClassifier,
    VerifiedKNNRegressor,
    VerifiedRadiusNeighborsClassifier,
)
from verified_knn.robustness import margin_bound, poisoning_bound, robustness_radius
from verified_knn.robustness.defenses import prune
from verified_knn.spec.certificates import TrainingData, check, is_about

pytestmark = pytest.mark.filterwarnings("ignore::verified_knn.TiedVoteWarning")

KINDS = [getattr(verified_knn, name) for name in dir(verified_knn) if name.startswith("Verified")]
random = np.random.default_rng(0)
X, Q = random.integers(0, 12, (700, 2)) / 4, random.integers(0, 12, (9, 2)) / 4
Y = random.integers(0, 3, (700, 2))
GONE = [0, 1, 5, 300, 692, 699]
IDS = np.delete(np.arange(700), GONE)


def changed_and_fresh(model, y):
    changed = clone(model).partial_fit(X[:692], y[:692]).partial_fit(X[692:], y[692:]).forget(GONE)
    return changed, clone(model).fit(X[IDS], y[IDS])


@pytest.mark.parametrize("y", [Y, Y[:, 0]], ids=["two outputs", "one"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_method_answers_as_a_fresh_model_does_but_with_ids(kind, y):
    model = kind()
    extras = {"weights": "distance", "class_weight": "balanced", "outlier_label": "most_frequent"}
    model.set_params(**{name: it for name, it in extras.items() if name in model.get_params()})
    changed, fresh = changed_and_fresh(model, y)
    assert changed.n_samples_fit_ == len(IDS)
    for ours, queries in (changed, Q), (pickle.loads(pickle.dumps(changed)), Q), (changed, None):
        for method in filter(lambda name: hasattr(model, name), METHODS):
            found, expected = getattr(ours, method)(queries), getattr(fresh, method)(queries)
            METHODS[method](found, expected)


def same_ids(found, expected):
    assert_equal(list(found), [IDS[rows] for rows in expected])


def same_lists(found, expected):
    assert_equal(list(found[0]), list(expected[0]))
    same_ids(found[1], expected[1])


def same_graph(found, expected):
    assert found.shape == (expected.shape[0], 700)
    assert_equal(found.indices, IDS[expected.indices])
    assert_equal((found.indptr, found.data), (expected.indptr, expected.data))


def same_decisions(found, expected):
    outputs = zip(found, expected, strict=True) if isinstance(found, list) else [(found, expected)]
    for ours, theirs in outputs:
        same_lists((ours.distances, ours.neighbors), (theirs.distances, theirs.neighbors))
        for field in ("labels", "determined", "votes"):
            assert_equal(getattr(ours, field), getattr(theirs, field))


METHODS = {
    "predict": assert_equal,
    "predict_proba": assert_equal,
    "decide": same_decisions,
    "kneighbors": same_lists,
    "radius_neighbors": same_lists,
    "kneighbors_graph": same_graph,
    "radius_neighbors_graph": same_graph,
    "transform": same_graph,
}


def test_classes_come_with_their_first_row_and_go_with_their_last():
    model = VerifiedKNNClassifier(1, class_weight={"secret": 2}).fit([[0], [9]], ["m", "secret"])
    model.partial_fit([[5]], pd.Series(["a"]))
    assert model.classes_.tolist() == ["a", "m", "secret"]
    assert model.predict([[0], [5], [9]]).tolist() == ["m", "a", "secret"]
    model.forget(1)
    assert (model.classes_.tolist(), model.label_codes_.tolist()) == (["a", "m"], [1, 0])
    assert model.predict_proba([[9]]).tolist() == [[1, 0]]


def test_an_added_row_at_exactly_the_kth_distance_counts_as_a_tie():
    model = VerifiedKNNClassifier(1).fit(10 * np.arange(20_000)[:, None], np.zeros(20_000))
    decisions = model.partial_fit([[2]], [1]).decide(np.tile([[1], [11]], (50, 1)))
    assert decisions.neighbors.tolist() == 50 * [[0], [1]]
    assert decisions.determined.tolist() == 50 * [False, True]


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_a_changed_model_of_many_classes_needs_no_more_memory_than_a_fresh_one(weights):
    rows, peaks = random.random((100_000, 2)), []
    model = VerifiedKNNClassifier(5, weights=weights).fit(rows, np.arange(100_000) // 2)
    for gone in ([], [], [0]):  # the first call may compile
        model.forget(gone)
        tracemalloc.start()
        assert model.decide(rows).determined.all()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1] < 2**28


def test_more_classes_than_a_byte_holds():
    model = VerifiedKNNClassifier(1).fit([[0]], [999])
    model.partial_fit(np.arange(1, 300)[:, None], np.arange(1, 300))
    assert model.predict([[0], [280]]).tolist() == [999, 280]
    model.forget(range(1, 280))
    assert model.predict([[0], [280]]).tolist() == [999, 280]


def test_declared_classes_keep_their_columns():
    model = VerifiedKNNClassifier(1, class_weight="balanced")
    model.partial_fit([[0], [1], [2]], ["b", "b", "c"], classes=["c", "a", "b"])
    assert model.class_weight_ == [1, Fraction(3, 4), Fraction(3, 2)]
    model = pickle.loads(pickle.dumps(model)).forget(2)
    assert model.predict_proba([[2]]).tolist() == [[0, 1, 0]]
    assert model.partial_fit([[5]], ["d"], classes=["d"]).classes_.tolist() == ["b", "d"]
    assert model.fit([[0]], ["b"]).classes_.tolist() == ["b"]


def test_an_outlier_follows_the_most_frequent_class():
    model = VerifiedRadiusNeighborsClassifier(outlier_label="most_frequent")
    assert model.fit([[0], [1], [2]], list("aab")).forget([0, 1]).predict([[9]]).tolist() == ["b"]


def test_forgotten_labels_and_targets_are_gone_from_a_pickle():
    labels, targets = ["a"] * 699 + ["Rumpelstiltskin"], np.append(np.zeros(699), 123.456)
    for model, y, trace in (
        (VerifiedKNNClassifier(), labels, "Rumpel".encode("utf-32-le")),
        (VerifiedKNNClassifier(), np.array(labels, object), b"Rumpel"),
        (VerifiedKNNClassifier(), labels, b"U15"),
        (VerifiedKNNRegressor(), targets, targets[-1].tobytes()),
    ):
        assert trace in pickle.dumps(model.fit(X, y))
        assert trace not in pickle.dumps(model.forget(699))


@pytest.mark.parametrize(
    ("kind", "method", "arguments", "message"),
    [
        (VerifiedKNNClassifier, "partial_fit", ([[np.nan]], [1]), "in the added rows, at row 0"),
        (VerifiedKNNClassifier, "partial_fit", ([[1, 2]], [1]), "X has 2 features"),
        (VerifiedKNNClassifier, "partial_fit", (None, [1]), "X is None"),
        (VerifiedKNNClassifier, "partial_fit", ([[1]], [1, 2]), "1 rows but y has 2"),
        (VerifiedKNNClassifier, "partial_fit", ([[1]], [[1, 2]]), "y has 2 columns"),
        (VerifiedKNNClassifier, "partial_fit", ([[1]], ["1"]), "labels like '1'"),
        (VerifiedKNNClassifier, "partial_fit", ([[1]], [7.0]), "no dtype holds"),
        (VerifiedKNNClassifier, "partial_fit", ([[1]], [np.nan]), "no label at row 0"),
        (
            VerifiedKNNClassifier,
            "partial_fit",
            ([[1]], [7], [0, 1]),
            "7, which is not in `classes`",
        ),
        (VerifiedKNNClassifier, "partial_fit", ([[1]], [7], 7), "classes must be a list"),
        (VerifiedKNNClassifier, "forget", ([0, 2],), "No row has the id 2"),
        (VerifiedKNNClassifier, "forget", ([0, 1],), "would leave none"),
        (VerifiedKNNRegressor, "partial_fit", ([[1]], [[1]]), r"y has shape \(1, 1\)"),
        (VerifiedKNNRegressor, "partial_fit", ([[1]], [np.inf]), "the targets y"),
    ],
)
def test_a_refused_change_changes_nothing(kind, method, arguments, message):
    model = kind(1).fit([[0], [1]], [0, 2**53 + 1])
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        getattr(model, method)(*arguments)
    assert pickle.dumps(model) == before


def test_what_cannot_change():
    with pytest.raises(NotFittedError):
        VerifiedKNNClassifier().forget(0)
    for kind in KINDS:
        assert not hasattr(kind(metric="precomputed"), "partial_fit")
        assert not hasattr(kind(metric="precomputed"), "forget")
    model = VerifiedKNNRegressor().fit(X, Y)
    for each in (model, pickle.loads(pickle.dumps(model)), copy.copy(model).forget(0)):
        with pytest.raises(ValueError, match="Call the estimator's `partial_fit`"):
            each.index_.add(Q)
    assert len(model.index_) == 700


def data_of(model):
    return TrainingData.from_arrays(model.index_.data, model.classes_[model.label_codes_])


def test_a_certificate_is_about_the_rows_of_its_state():
    model, fresh = changed_and_fresh(VerifiedKNNClassifier(), Y[:, 0])
    then = copy.copy(model)
    [certificate] = model.certify(Q[:1])
    assert [certificate] == fresh.certify(Q[:1])
    assert_equal(model.index_.ids[certificate["claim"]["rows"]], model.kneighbors(Q[:1])[1][0])
    [later] = model.forget(2).certify(Q[:1])
    assert check(certificate, data_of(then))
    assert check(later, data_of(model))
    assert not is_about(certificate, data_of(model))


@pytest.mark.parametrize("K", [1, 3])
def test_radii_bounds_and_pruning_follow_the_changes(K):
    rows, y = load_wine(return_X_y=True)
    rows, queries = rows[:, :2], rows[1::60, :2] + 0.01
    model = VerifiedKNNClassifier(K).partial_fit(rows[:170], y[:170], classes=[-1, 0, 1, 2])
    model.partial_fit(rows[170:], y[170:])
    for r in (0.02, 0.05):
        pruning = prune(model.index_.data, model.classes_[model.label_codes_], r)
        ids = model.index_.ids[pruning.kept]
        model.forget(model.index_.ids[pruning.removed])
    assert_equal(model.index_.data, rows[ids])
    assert len(ids) < 175
    fresh = VerifiedKNNClassifier(K).fit(rows[ids], y[ids])
    for bound in (margin_bound, poisoning_bound):
        assert_equal(bound(model, queries), bound(fresh, queries))
    ours, theirs = (robustness_radius(it, queries, "l2", 60, certify=True) for it in (model, fresh))
    np.testing.assert_allclose(ours.lower, theirs.lower)
    assert all(check(certificate, data_of(fresh)) for certificate in ours.certificates)


@pytest.mark.parametrize("kind", [VerifiedKNNClassifier, VerifiedKNNRegressor])
def test_a_prediction_on_another_thread_has_the_labels_of_its_rows(kind):
    """Each change renumbers the rows, and the class of the row that the query finds."""
    model = kind(1).fit([[9], [0]], [0, 5])

    def write():
        for i in range(1, 60):
            model.partial_fit([[9], [0]], [9 * (i % 2), 5]).forget([2 * i - 2, 2 * i - 1])
            model.partial_fit(np.empty((0, 1)), [])

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(1) as pool:
            job = pool.submit(write)
            while not job.done():
                assert model.predict([[0]]).tolist() == [5]
            job.result()
    finally:
        sys.setswitchinterval(interval)
