"""What every defense promises as a scikit-learn estimator."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from verified_knn.robustness import robustness_radius
from verified_knn.robustness.attacks import BlackBoxNet, Direct, KernelSubstitute
from verified_knn.robustness.defenses import (
    ATNN,
    AdversarialTraining,
    ATNNAll,
    ConfidentLabel,
    LargeKClassifier,
    LostClassWarning,
    PrunedClassifier,
    RobustNN,
    ROptimalClassifier,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore::verified_knn.robustness.defenses.CappedScheduleWarning",
    "ignore::verified_knn.TiedVoteWarning",
)

# The default attacks of the last two are slow enough to be tested apart, in test_training.py.
DEFENSES = [
    PrunedClassifier(),
    PrunedClassifier(LogisticRegression()),
    ROptimalClassifier(),
    ConfidentLabel(),
    RobustNN(),
    LargeKClassifier(),
    ATNN(0.05),
    ATNNAll(attacks=(Direct(), KernelSubstitute())),
    AdversarialTraining(attack=Direct()),
]
X, y = make_moons(60, noise=0.25, random_state=0)
QUERIES = make_moons(10, noise=0.25, random_state=1)[0]
each_defense = pytest.mark.parametrize("defense", DEFENSES, ids=repr)


@each_defense
def test_passes_scikit_learns_checks(defense):
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(defense, on_skip=None, on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@each_defense
def test_pickles_as_versioned_data_and_parameters(defense):
    fitted = clone(defense).fit(X, y)
    state = fitted.__getstate__()
    assert (state["format"], state["parameters"]) == (1, fitted.get_params(deep=False))
    assert (pickle.loads(pickle.dumps(fitted)).predict(QUERIES) == fitted.predict(QUERIES)).all()
    with pytest.raises(ValueError, match="format 2"):
        clone(defense).__setstate__(state | {"format": 2})


@each_defense
def test_a_failed_fit_leaves_the_old_one_whole(defense):
    fitted = clone(defense).fit(X, y)
    before = fitted.predict(QUERIES)
    with pytest.raises(ValueError, match="row 1"):
        fitted.fit([[0, 0, 0], [np.nan, 0, 0]], ["a", "b"])
    assert (fitted.predict(QUERIES) == before).all()


@each_defense
def test_columns_in_another_order_are_refused(defense):
    frame = pd.DataFrame(X, columns=["width", "height"])
    fitted = clone(defense).fit(frame, y)
    with pytest.raises(ValueError, match="order"):
        fitted.predict(frame[["height", "width"]])


@pytest.mark.parametrize(
    "defense",
    [PrunedClassifier(r=0.1), PrunedClassifier(DecisionTreeClassifier()), RobustNN(), ATNN()],
    ids=repr,
)
def test_robustness_radius_takes_a_fitted_defense(defense):
    fitted = clone(defense).fit(X, np.array(["left", "right"])[y])
    radii = robustness_radius(fitted, QUERIES)
    assert radii.exact.all()
    assert radii.labels == fitted.predict(QUERIES).tolist()
    assert (fitted.predict(radii.examples) != fitted.predict(QUERIES)).all()


def test_r_can_be_tuned_inside_a_pipeline():
    pipeline = make_pipeline(MinMaxScaler(), PrunedClassifier(DecisionTreeClassifier()))
    grid = {"prunedclassifier__r": [0.01, 1], "prunedclassifier__estimator__max_depth": [3]}
    with pytest.warns(LostClassWarning):
        search = GridSearchCV(pipeline, grid, cv=2).fit(X, y)
    assert search.best_params_["prunedclassifier__r"] == 0.01


def test_a_lost_class_keeps_its_column_of_probabilities():
    with pytest.warns(LostClassWarning, match="'b'"):
        fitted = PrunedClassifier(r=1).fit([[0], [1], [2], [9]], list("abac"))
    assert fitted.classes_.tolist() == ["a", "b", "c"]
    assert fitted.predict_proba([[1], [8]]).tolist() == [[1, 0, 0], [0, 0, 1]]
    assert robustness_radius(fitted, [[8]]).labels == ["c"]


def test_one_class_left_gives_a_constant_model_whatever_is_wrapped():
    with pytest.warns(LostClassWarning):
        fitted = PrunedClassifier(LogisticRegression(), r=9).fit([[0], [1], [2]], list("bab"))
    assert fitted.predict([[1]]).tolist() == ["b"]
    assert robustness_radius(fitted, [[1]]).lower.tolist() == [np.inf]


def test_probabilities_are_offered_only_if_the_wrapped_model_has_them():
    assert not hasattr(PrunedClassifier(LinearSVC()), "predict_proba")
    assert hasattr(PrunedClassifier(), "predict_proba")


def test_large_integers_reach_the_model_unrounded():
    stamps = pd.DataFrame({"time": [2**60, 2**60 + 4], "x": [0.5, 0.5]})
    assert PrunedClassifier(r=2).fit(stamps, [0, 1]).predict(stamps).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("defense", "message"),
    [
        (PrunedClassifier(r=-1), "r is -1"),
        (ROptimalClassifier(norm="euclid"), "euclid"),
        (ConfidentLabel(0.6), "margin is 0.6, but must be a finite number above 0 and at most 0.5"),
        (RobustNN(failure_probability=0), "failure_probability is 0"),
        (LargeKClassifier(max_share=2), "max_share is 2"),
        (ATNN(-0.1), "step is -0.1"),
        (ATNN(attack="direct"), "'direct' is not an attack"),
        (ATNNAll(attacks=[BlackBoxNet]), "is not an attack"),
        (AdversarialTraining(rounds=0), "rounds"),
        (AdversarialTraining(budget=None), "budget is None"),
    ],
)
def test_a_bad_parameter_is_named(defense, message):
    with pytest.raises(ValueError, match=message):
        defense.fit(X, y)
