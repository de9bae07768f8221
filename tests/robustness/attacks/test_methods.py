"""Each method against an answer that is known by hand or by another route."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness.adapters import adapt
from verified_knn.robustness.attacks import (
    BlackBoxKernel,
    BlackBoxNet,
    Direct,
    HardLabel,
    KernelSubstitute,
    PapernotTree,
    ProjectedGradient,
    RegionBased,
    gradient,
)
from verified_knn.robustness.attacks.gradient import project

DUAL_ORDER = {"l2": 2, "linf": 1, "l1": np.inf}


def blobs(classes, width=4):
    return make_blobs(60, width, centers=classes, center_box=(-1, 1), random_state=1)


def test_direct_steps_towards_the_nearest_enemy_and_stops_on_it():
    model = VerifiedKNNClassifier(1).fit([[0, 0], [3, 4], [-9, 0]], list("abb"))
    short, enough, long = Direct().sweep(model, [[0, 0]], [1, 3, 50])
    np.testing.assert_allclose(short.examples, [[0.6, 0.8]])
    assert (short.worked[0], enough.worked[0]) == (False, True)
    assert long.examples.tolist() == [[3, 4]]
    assert Direct().run(model, [[0, 0]], norm="linf").sizes[0] == pytest.approx(2, rel=1e-5)
    assert Direct(2).run(model, [[0, 0]], budget=50).examples.tolist() == [[-3, 2]]


def test_y_chooses_the_class_to_leave():
    model = VerifiedKNNClassifier(1).fit([[0], [10]], list("ab"))
    assert Direct().run(model, [[4]], budget=2).examples[0] == 6
    result = Direct().run(model, [[4]], budget=2, y=["b"])
    assert (result.examples[0], result.worked[0]) == (2, False)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
@pytest.mark.parametrize("attack", [Direct(), HardLabel(iterations=20)])
def test_the_searches_do_not_depend_on_the_units(attack, scale):
    model = VerifiedKNNClassifier(1).fit(scale * np.array([[0, 0], [3, 4]]), list("ab"))
    assert attack.run(model, [[0, 0]]).sizes[0] == pytest.approx(2.5 * scale, rel=1e-3)


def test_the_kernel_slope_is_the_gradient_of_the_log_odds():
    X, y = blobs(3)

    def log_odds(z, label):
        weights = np.exp(-((z - X) ** 2).sum(axis=1) / 2)
        return np.log(weights[y != label].sum() / weights[y == label].sum())

    kernel, Z = gradient.KernelClassifier(X, y, bandwidth=2), X[:5] + 0.3
    expected = [approx_fprime(z, log_odds, 1e-7, label) for z, label in zip(Z, y, strict=False)]
    np.testing.assert_allclose(kernel.gradient(Z, y[:5]), expected, atol=1e-5)
    assert kernel.predict(Z).tolist() == [np.argmin([log_odds(z, c) for c in range(3)]) for z in Z]


def test_the_kernel_gives_the_same_for_more_points_than_fit_one_batch():
    X, y = blobs(3)
    kernel, Z = gradient.KernelClassifier(X, y, bandwidth=2), X[:7] + 0.3
    copies = gradient.TABLE_CELLS // (len(X) * len(Z)) + 1
    many = np.tile(Z, (copies, 1))
    expected = np.tile(kernel.gradient(Z, y[:7]), (copies, 1))
    np.testing.assert_allclose(kernel.gradient(many, np.tile(y[:7], copies)), expected, atol=1e-12)
    assert kernel.predict(many).tolist() == kernel.predict(Z).tolist() * copies


def test_the_kernel_attack_moves_where_every_weight_underflows():
    model = VerifiedKNNClassifier(1).fit([[0, 0.3], [1000, 0.3], [1001, 0.3]], list("abb"))
    result = KernelSubstitute().run(model, [[100, 0.3]], norm="linf")
    np.testing.assert_allclose(result.examples, [[500, 0.3]], rtol=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("activation", [None, *gradient.ACTIVATIONS])
def test_the_network_slope_is_the_gradient_of_the_log_odds(activation, classes):
    X, y = blobs(classes)
    net = MLPClassifier((6, 5), activation=activation, max_iter=5, random_state=0)
    model = (net if activation else LogisticRegression()).fit(X, y)

    def log_odds(z, label):
        return np.log(1 / model.predict_proba([z])[0, label] - 1)

    expected = [approx_fprime(X[row], log_odds, 1e-7, y[row]) for row in range(6)]
    np.testing.assert_allclose(
        gradient.network_gradient(adapt(model))(X[:6], y[:6]), expected, atol=1e-5
    )


def distances_to_the_plane(model, X, norm):
    return np.abs(model.decision_function(X)) / np.linalg.norm(model.coef_[0], DUAL_ORDER[norm])


@pytest.mark.parametrize("norm", DUAL_ORDER)
def test_projected_gradient_finds_the_distance_to_a_plane(norm):
    X, y = blobs(2)
    model = LogisticRegression().fit(X, y)
    result = ProjectedGradient().run(model, X, norm=norm)
    np.testing.assert_allclose(result.sizes, distances_to_the_plane(model, X, norm), rtol=1e-5)


def test_projected_gradient_turns_to_another_feature_at_a_bound():
    model = LogisticRegression().fit([[0, 0], [1, 1]], [0, 1])
    model.coef_, model.intercept_ = np.array([[2.0, 1.0]]), np.array([-3.0])
    result = ProjectedGradient(50).run(model, [[0, 0]], norm="l1", bounds=(0, [1, 9]))
    np.testing.assert_allclose(result.examples, [[1, 1]], atol=0.1)
    assert result.worked[0]


def test_the_l1_projection_is_the_nearest_point_of_the_ball():
    move = np.array([3.0, -2.0, 0.5, 0.0])
    ball = {"type": "ineq", "fun": lambda v: 2 - v.sum()}
    nearest = minimize(
        lambda v: ((v - abs(move)) ** 2).sum(), np.zeros(4), bounds=[(0, 9)] * 4, constraints=ball
    )
    projected = project(np.array([move, move]), np.array([2.0, 6.0]), "l1")
    np.testing.assert_allclose(projected, [np.sign(move) * nearest.x, move], atol=1e-6)


@pytest.mark.parametrize(("norm", "slack"), [("l2", 1.01), ("linf", 1.2), ("l1", 1.1)])
def test_hard_label_descends_to_the_distance_to_a_plane(norm, slack):
    X, y = blobs(2, width=6)
    model = LogisticRegression().fit(X, y)
    best = distances_to_the_plane(model, X[:10], norm)
    start, end = (HardLabel(steps).run(model, X[:10], norm=norm).sizes / best for steps in (0, 60))
    assert start.mean() > 1.5
    assert 1 <= end.min() <= end.mean() < slack


@pytest.mark.parametrize("make", [BlackBoxKernel, BlackBoxNet])
def test_a_substitute_learns_the_way_to_the_boundary(make):
    model = VerifiedKNNClassifier(1).fit([[-1, 0], [1, 0]], list("ab"))
    pool = np.random.default_rng(0).uniform(-2, 2, (300, 2))
    options = {"epochs": 20, "learning_rate": 0.05, "rounds": 1} if make is BlackBoxNet else {}
    result = make(pool, **options).run(model, [[-0.5, 0.2], [0.8, -1]])
    np.testing.assert_allclose(result.sizes, [0.5, 0.8], rtol=0.1)


def test_a_point_that_the_substitute_gets_wrong_stays_put():
    model = VerifiedKNNClassifier(1).fit([[0], [10]], list("ab"))
    result = BlackBoxKernel([[0], [6]]).run(model, [[2], [4]], budget=1)
    assert result.examples.tolist() == [[3], [4]]


def test_papernot_takes_the_sibling_leaf_though_another_is_nearer():
    # The root splits on x0 ≤ 1, and its left child on x1 ≤ 5.
    X = [[0, 0], [0, 0], [0, 10], *[[2, 0]] * 9]
    tree = DecisionTreeClassifier().fit(X, list("aab" + "c" * 9))
    np.testing.assert_allclose(PapernotTree().run(tree, [[0, 0]]).examples, [[0, 5.001]], 1e-6)
    np.testing.assert_allclose(RegionBased().run(tree, [[0, 0]]).examples, [[1, 0]], 1e-6)
    bounded = PapernotTree().run(tree, [[0, 0]], bounds=(0, 4))
    np.testing.assert_allclose(bounded.examples, [[1.001, 0]], 1e-6)


@pytest.mark.parametrize("values", [[0, 1e-4, 2e-4], [1e7, 2e7, 3e7]])
def test_papernot_enters_a_narrow_leaf_and_crosses_a_float32_threshold(values):
    X = np.array(values)[:, None]
    assert PapernotTree().run(DecisionTreeClassifier().fit(X, [0, 1, 0]), X).worked.all()
