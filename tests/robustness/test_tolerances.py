"""An audit's verdicts: at the very limit of a tolerance, and when the search stops early."""

import math

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from tests.support.brute_force import knn_radius
from tests.support.problems import NORMS, assert_example_is_real
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import audit, robustness_radius
from verified_knn.robustness.auditing.tolerance import tolerance_verdicts
from verified_knn.spec.certificates import TrainingData, check


def verdicts_of(result):
    return tolerance_verdicts(result._findings)


@pytest.mark.parametrize("stop_early", [False, True])
@pytest.mark.parametrize("K", [1, 2, 3, 5])
def test_whole_numbers_get_the_verdict_of_brute_force(K, stop_early):
    random, at_limit = np.random.default_rng(K), set()
    for _ in range(25):
        X, Q = random.integers(5, size=(2, 7, 2))
        y = [0, 1, *random.integers(2, size=5).tolist()]
        model = VerifiedKNNClassifier(K).fit(X, y)
        result = audit(model, Q, y, time_limit=None, scale=1, stop_early=stop_early)
        safe, flips, _ = verdicts_of(result)
        for row, x in enumerate(Q):
            box = (x - 1).tolist(), (x + 1).tolist()
            radius, _ = knn_radius(X.tolist(), y, K, x.tolist(), "linf", box)
            assert safe[row] == (radius == math.inf)
            assert flips[row] == (radius <= 1)
            assert_example_is_real(
                model, result.radii, x.tolist(), box if flips[row] else None, row
            )
            if result.radii.lower[row] <= 1 < result.radii.upper[row]:
                at_limit.add(bool(safe[row]))
    assert at_limit == {False, True}


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("options", [{}, {"steps": 1}, {"certify": True}])
def test_at_the_limit_the_earlier_row_wins(norm, options):
    X, y = [[0, 0], [4, 0]], ["a", "b"]
    result = audit(
        VerifiedKNNClassifier(1).fit(X, y), [[1, 0], [3, 0]], y, norm, scale=1, **options
    )
    assert [each.tolist() for each in verdicts_of(result)] == [[1, 0], [0, 1], [0, 0]]
    for row, certificate in enumerate(result.radii.certificates or ()):
        check(certificate, TrainingData.from_arrays(X, y))
        assert certificate["claim"]["example"] == result.radii.examples[row].tolist()


def test_a_limit_that_is_rounded_is_not_called_safe():
    """0.1 + 0.7 is 0.7999999999999999 in doubles, which is short of the boundary at 0.8."""
    model = VerifiedKNNClassifier(1).fit([[1.6], [0.0]], ["b", "a"])
    assert not verdicts_of(audit(model, [[0.1]], ["a"], scale=0.7)).safe[0]


@pytest.mark.parametrize(
    "model",
    [
        VerifiedKNNClassifier(5),
        VerifiedKNNClassifier(5, decimals=7),
        VerifiedKNNClassifier(1, metric="manhattan"),
        make_pipeline(StandardScaler(), KNeighborsClassifier(5)),
        DecisionTreeClassifier(random_state=0),
    ],
    ids=repr,
)
def test_stopping_early_changes_no_verdict(model):
    X, y = load_breast_cancer(return_X_y=True)
    X, rows = X[:, :4], slice(12)
    arguments = model.fit(X[12:], y[12:]), X[rows], y[rows]
    whole, early = (
        audit(*arguments, time_limit=10, scale=0.3 * X.std(axis=0), stop_early=stop)
        for stop in (False, True)
    )
    assert np.array_equal(verdicts_of(whole), verdicts_of(early))
    assert 0 < verdicts_of(early).safe.sum() < 12
    assert (early.radii.lower <= whole.radii.upper).all()
    assert "only until a row is known to be safe or to flip" in str(early)


def test_a_search_that_stops_at_a_size_has_certificates():
    X, y = load_breast_cancer(return_X_y=True)
    X /= X.std(axis=0)
    model, data = VerifiedKNNClassifier(9).fit(X[9:], y[9:]), TrainingData.from_arrays(X[9:], y[9:])
    radii = robustness_radius(model, X[:9], time_limit=None, certify=True, stop_at=2)
    assert ((radii.lower > 2) ^ (radii.upper <= 2)).all()
    assert not radii.exact.all()
    assert all(check(each, data) for each in radii.certificates)


def test_stopping_early_needs_a_tolerance():
    model = VerifiedKNNClassifier(1).fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="stop_early=True needs tolerances"):
        audit(model, [[0]], [0], stop_early=True)
