"""`robustness_radius` as users call it: their models, their data and their mistakes."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from tests.support.problems import NORMS, assert_example_is_real
from verified_knn import VerifiedKNNClassifier, VerifiedKNNRegressor
from verified_knn.robustness import robustness_radius
from verified_knn.robustness.adapters import adapt
from verified_knn.robustness.adapters.base import TIED
from verified_knn.robustness.defenses import PrunedClassifier
from verified_knn.robustness.radius import approximate_region_examples

pytestmark = pytest.mark.filterwarnings("error")

IRIS = load_iris(as_frame=True)
FRAME, SPECIES = IRIS.data, IRIS.target_names[IRIS.target]
X, Q = FRAME.to_numpy(), FRAME.to_numpy()[[3, 70, 120]]

CLOSING = [
    VerifiedKNNClassifier(1),
    VerifiedKNNClassifier(4),
    KNeighborsClassifier(1, weights="distance"),
    KNeighborsClassifier(3, algorithm="brute"),
    DecisionTreeClassifier(random_state=0),
    RandomForestClassifier(5, random_state=0),
]
BRACKETING = [
    VerifiedKNNClassifier(3, metric="manhattan"),
    VerifiedKNNClassifier(3, weights="distance"),
    KNeighborsClassifier(3, metric="chebyshev"),
    VerifiedKNNClassifier(3, decimals=1),
]


@pytest.mark.parametrize("model", CLOSING + BRACKETING, ids=repr)
def test_data_frames_and_text_labels(model):
    on_frame, on_array = clone(model).fit(FRAME, SPECIES), clone(model).fit(X, SPECIES)
    radii = robustness_radius(on_frame, FRAME.iloc[[3, 70, 120]], time_limit=None, bounds=(0, 8))
    assert radii.labels == on_array.predict(Q).tolist()
    assert (radii.lower > 0).all()
    assert (radii.lower <= radii.upper).all()
    assert (radii.upper < 3).all()
    assert radii.exact.all() or model in BRACKETING
    for row, x in enumerate(Q):
        assert_example_is_real(on_array, radii, x, (0, 8), row)


@pytest.mark.parametrize("model", CLOSING + BRACKETING, ids=repr)
def test_one_class_never_flips(model):
    radii = robustness_radius(clone(model).fit(X, ["only"] * len(X)), Q)
    assert radii.lower.tolist() == radii.upper.tolist() == [math.inf] * 3
    assert radii.exact.all()
    assert np.isnan(radii.examples).all()


@pytest.mark.parametrize(
    "model", [VerifiedKNNClassifier(2), KNeighborsClassifier(2), DecisionTreeClassifier()], ids=repr
)
def test_a_tied_query_has_radius_zero(model):
    radii = robustness_radius(model.fit([[0], [0], [5], [5]], list("abaa")), [[1.0]])
    assert (radii.lower[0], radii.upper[0], radii.exact[0]) == (0, 0, True)
    assert (radii.labels, radii.examples.tolist()) == ([None], [[1.0]])


@pytest.mark.parametrize("norm", NORMS)
def test_an_unscaled_timestamp(norm):
    random = np.random.default_rng(0)
    table = random.random((105, 4))
    table[:, 0] = 1.7e9 + random.integers(0, 6, 105) * 86400
    rows, y, queries = table[5:], table[5:, 1] > 0.5, table[:5]
    model = VerifiedKNNClassifier(3).fit(rows, y)
    radii = robustness_radius(model, queries, norm, time_limit=None)
    shift = np.array([1.7e9, 0, 0, 0])
    shifted = robustness_radius(clone(model).fit(rows - shift, y), queries - shift, norm, None)
    assert radii.exact.all()
    assert radii.lower == pytest.approx(shifted.lower, rel=1e-6)


def test_the_bound_allows_for_the_rounding_of_scikit_learn():
    """Far from the origin its brute force cannot tell these rows apart, so it may flip at once."""
    rows, x = 1e9 + np.array([[0.0, 0], [4, 0]]), [[1e9, 1e9]]
    ours = robustness_radius(VerifiedKNNClassifier(1).fit(rows, [0, 1]), x)
    theirs = robustness_radius(KNeighborsClassifier(1, algorithm="brute").fit(rows, [0, 1]), x)
    assert (ours.lower[0], theirs.lower[0]) == (pytest.approx(2), 0)
    assert not theirs.exact[0]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_examples_lie_on_the_grid_of_decimals(dtype):
    plain = robustness_radius(VerifiedKNNClassifier(1).fit(X, SPECIES), Q, "linf")
    coarse, fine = (
        robustness_radius(
            VerifiedKNNClassifier(1, decimals=places).fit(X.astype(dtype), SPECIES),
            Q.astype(dtype),
            "linf",
        )
        for places in (1, 12)
    )
    assert coarse.lower == pytest.approx(plain.lower)
    assert (coarse.examples == coarse.examples.round(1)).all()
    assert (coarse.upper < plain.upper + 0.2).all()
    assert fine.exact.all()


def test_a_tree_fitted_with_missing_values():
    rows = np.array([[0, 0], [1, 0], [np.nan, 0], [np.nan, 0], [0, 4], [1, 4]])
    y = [0, 0, 1, 1, 2, 2]
    for model in (DecisionTreeClassifier(), RandomForestClassifier(3, bootstrap=False)):
        radii = robustness_radius(
            model.set_params(random_state=0).fit(rows, y), [[0, 0]], "l1", None
        )
        assert (radii.upper[0], radii.example_labels) == (pytest.approx(2), [2])
        assert radii.exact[0]


def test_a_defense_answers_through_the_model_inside():
    defense = PrunedClassifier(r=0.1).fit(FRAME, SPECIES)
    inner = robustness_radius(defense.defended_model_, Q)
    assert (
        robustness_radius(defense, FRAME.iloc[[3, 70, 120]]).upper.tolist() == inner.upper.tolist()
    )


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_workers_and_batches_change_nothing(backend):
    model = VerifiedKNNClassifier(3).fit(X, SPECIES)
    alone = [robustness_radius(model, [x], time_limit=None) for x in X[::30]]
    with parallel_config(backend=backend):
        spread = pickle.loads(pickle.dumps(robustness_radius(model, X[::30], "l2", None, n_jobs=2)))
    for field in ("lower", "upper", "examples"):
        together = np.concatenate([getattr(radii, field) for radii in alone])
        assert np.array_equal(getattr(spread, field), together)


def test_no_queries():
    radii = robustness_radius(VerifiedKNNClassifier(1).fit(X, SPECIES), X[:0], certify=True)
    assert (len(radii), radii.examples.shape, radii.certificates) == (0, (0, 4), [])


def test_the_approximate_attack_on_a_forest():
    model = RandomForestClassifier(5, random_state=0).fit(X, SPECIES)
    examples = approximate_region_examples(model, Q, "linf", X_train=X)
    assert (adapt(model).answers(examples) != adapt(model).answers(Q)).all()
    assert (np.abs(examples - Q).max(axis=1) >= robustness_radius(model, Q, "linf").lower).all()
    with pytest.raises(ValueError, match="X_train"):
        approximate_region_examples(model, Q)


def test_any_classifier_can_be_asked_for_its_answer():
    rows, y = pd.DataFrame({"size": [-1.0, 1.0]}), ["b", "a"]
    pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(rows, y)
    assert adapt(pipeline).answers(np.array([[-1.0], [0.0], [1.0]])).tolist() == [1, TIED, 0]
    assert adapt(LinearSVC().fit(rows, y)).answers(np.array([[-1.0], [1.0]])).tolist() == [1, 0]


class Contrary(DecisionTreeClassifier):
    def predict(self, X):
        return super().predict(X)[::-1]


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (LogisticRegression(max_iter=500), TypeError, "LogisticRegression"),
        (ExtraTreesClassifier(2), TypeError, "ExtraTreesClassifier"),
        (VerifiedKNNRegressor(), TypeError, "VerifiedKNNRegressor"),
        (Contrary(), TypeError, "Contrary"),
        (make_pipeline(StandardScaler(), LogisticRegression()), TypeError, "LogisticRegression"),
        (KNeighborsClassifier(metric="cosine"), ValueError, "metric='cosine'"),
        (KNeighborsClassifier(p=3), ValueError, "p=3"),
        (KNeighborsClassifier(metric_params={"w": [1, 2, 3, 4]}), ValueError, "metric_params"),
        (KNeighborsClassifier(weights=np.exp), ValueError, "function for weights"),
    ],
    ids=repr,
)
def test_other_models_are_refused_by_name(model, error, message):
    with pytest.raises(error, match=message):
        robustness_radius(model.fit(X, IRIS.target), Q)


def test_models_that_are_unfitted_or_have_two_outputs():
    with pytest.raises(NotFittedError):
        robustness_radius(VerifiedKNNClassifier(), Q)
    with pytest.raises(TypeError, match="LogisticRegression"):
        robustness_radius(LogisticRegression(), Q)
    with pytest.raises(ValueError, match="several outputs"):
        robustness_radius(DecisionTreeClassifier().fit(X, np.c_[SPECIES, SPECIES]), Q)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"norm": "L2"}, "norm='L2'"),
        ({"time_limit": -1}, "time_limit"),
        ({"time_limit": math.nan}, "time_limit"),
        ({"bounds": 1}, "a pair"),
        ({"bounds": ([0, 0], 9)}, r"low side .* shape \(4,\)"),
        ({"bounds": (9, 0)}, "empty in column 0"),
        ({"bounds": (0, [9, math.nan, 9, 9])}, "NaN in column 1"),
        ({"bounds": (0, 5)}, "5.9 in the queries, at row 1, column 0"),
        ({"Q": Q[:, :3]}, "3 columns"),
        ({"Q": Q[0]}, "2-D"),
        ({"Q": [[1, 2, math.nan, 4]]}, "row 0, column 2"),
        ({"Q": np.array([[1, 2**53 + 1, 3, 4]])}, "column 1, which float64 cannot hold"),
        ({"Q": FRAME[FRAME.columns[::-1]]}, "Column 0 of the queries is 'petal width"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        robustness_radius(VerifiedKNNClassifier().fit(FRAME, SPECIES), **{"Q": Q} | arguments)
