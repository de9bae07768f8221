"""Radii on the public data sets, and in more dimensions than brute force can reach."""

import json
from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.radius_baseline import plain_radius
from experiments.data import load
from experiments.yang import DATA_SETS
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import robustness_radius
from verified_knn.robustness.radius import solvers
from verified_knn.spec.certificates import TrainingData, check


@pytest.mark.parametrize("kind", [VerifiedKNNClassifier, KNeighborsClassifier])
@pytest.mark.parametrize("name", DATA_SETS)
def test_one_neighbour_gives_the_expected_radii(shared_data, name, kind):
    expected = json.loads((shared_data / "robustness" / "expected.json").read_text())[name]
    split = load(shared_data / "robustness", name)
    model = kind(1).fit(*split.train)
    for norm in ("l2", "linf"):
        radii = robustness_radius(model, split.X_test[expected["rows"]], norm, time_limit=None)
        assert radii.exact.all()
        assert radii.lower == pytest.approx(expected[norm], rel=1e-7)
        assert radii.upper == pytest.approx(expected[norm], rel=1e-7)


def test_certificates_on_real_data(shared_data):
    split = load(shared_data / "robustness", "cancer")
    model, data = VerifiedKNNClassifier(1).fit(*split.train), TrainingData.from_arrays(*split.train)
    radii = robustness_radius(model, split.X_test[:4], "linf", time_limit=None, certify=True)
    assert radii.exact.all()
    assert all("and one of at most" in check(each, data) for each in radii.certificates)


@pytest.mark.parametrize("name", ["diabetes", "fourclass", "halfmoon"])
def test_three_neighbours_close_on_real_data(shared_data, name):
    split = load(shared_data / "robustness", name)
    model = VerifiedKNNClassifier(3).fit(*split.train)
    assert robustness_radius(model, split.X_test[:20], time_limit=None).exact.all()


@pytest.mark.parametrize(("n_classes", "K"), [(2, 3), (4, 4)])
def test_the_search_agrees_with_one_program_for_every_cell(n_classes, K):
    random = np.random.default_rng(K)
    X, y = random.random((9, 4)), np.array([0, 0, 0, 0, 0, 1, 2, 3, 1]).clip(0, n_classes - 1)
    model = VerifiedKNNClassifier(K).fit(X, y)
    x = X[:5].mean(axis=0)
    assert model.decide([x]).labels == [0]
    best = np.inf
    for near in combinations(range(len(X)), K):
        votes = np.bincount(y[list(near)], minlength=n_classes)
        if votes[0] <= votes[1:].max():
            best = min(best, linf_distance_to_cell(X - x, near))
    radii = robustness_radius(model, [x], "linf", time_limit=None)
    assert [radii.lower[0], radii.upper[0]] == pytest.approx([best, best], rel=1e-6)


def linf_distance_to_cell(points, near):
    eye, squares = np.eye(points.shape[1]), (points**2).sum(axis=1)
    pairs = [(e, p) for e in near for p in range(len(points)) if p not in near]
    rows = [[*(points[p] - points[e]), 0] for e, p in pairs] + [[*a, -1] for a in [*eye, *-eye]]
    limits = [(squares[p] - squares[e]) / 2 for e, p in pairs] + [0] * 2 * len(eye)
    result = linprog([0] * len(eye) + [1], rows, limits, bounds=(None, None))
    return result.fun if result.success else np.inf


@pytest.mark.parametrize("norm", ["l2", "linf"])
@pytest.mark.parametrize("width", [6, 80])
def test_every_solver_agrees_with_the_baseline(monkeypatch, norm, width):
    random = np.random.default_rng(0)
    X, y, Q = random.normal(size=(40, width)), np.arange(40) % 2, random.normal(size=(3, width))
    model, expected = VerifiedKNNClassifier(1).fit(X, y), [plain_radius(X, y, x, norm) for x in Q]

    def assert_agreement(scale):
        radii = robustness_radius(model, Q, norm, time_limit=None, scale=scale)
        assert radii.exact.all()
        assert radii.lower * scale == pytest.approx(expected, rel=1e-6)

    assert_agreement(1)
    assert_agreement(2)  # the compiled first try takes no scale
    monkeypatch.setattr(solvers, "_active_set", lambda *arguments: None)
    assert_agreement(2)


def test_screening_by_the_friends_of_each_enemy_changes_no_radius(monkeypatch):
    random = np.random.default_rng(0)
    X, Q = random.random((3000, 2)), [[0.02, 0.5], [0.97, 0.4]]
    for K in (1, 3):
        model = VerifiedKNNClassifier(K).fit(X, X[:, 0] > 0.5)
        found = []
        for many in (1, np.inf):
            monkeypatch.setattr(
                "verified_knn.robustness.radius.euclidean.geometry._MANY_ENEMIES", many
            )
            found.append(robustness_radius(model, Q, "linf", time_limit=None).lower)
        assert found[0] == pytest.approx(found[1], rel=1e-6)


@pytest.mark.parametrize("width", [1, 2, 5, 20])
def test_the_compiled_first_try_needs_no_help_on_ordinary_data(monkeypatch, width):
    random = np.random.default_rng(width)
    X, Q = random.normal(size=(150, width)), random.normal(size=(20, width))
    y = X[:, 0] > 0.5
    monkeypatch.setattr("verified_knn.robustness.radius.euclidean.search.QueryGeometry", None)
    radii = robustness_radius(VerifiedKNNClassifier(1).fit(X, y), Q)
    assert radii.upper == pytest.approx([plain_radius(X, y, x, "l2") for x in Q], rel=1e-6)


def test_a_solver_that_lies_cannot_make_a_bracket_unsound(monkeypatch):
    random = np.random.default_rng(0)
    X, y, Q = random.normal(size=(30, 3)), np.arange(30) % 2, random.normal(size=(10, 3))
    model = VerifiedKNNClassifier(1).fit(X, y)
    truth = robustness_radius(model, Q, time_limit=None, scale=2)  # a scale needs the solvers

    def nonsense(A, b, norm, seconds_left):
        yield random.normal(size=A.shape[1]), random.normal(size=len(b)) * 100

    monkeypatch.setattr("verified_knn.robustness.radius.euclidean.geometry.solutions", nonsense)
    radii = robustness_radius(model, Q, time_limit=None, scale=2)
    assert (radii.lower <= truth.upper).all()
    assert (radii.upper >= truth.lower).all()
