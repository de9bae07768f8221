"""Adversarial training, and the defense score."""

import math

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.datasets import make_moons
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness.attacks import ProjectedGradient
from verified_knn.robustness.defenses import (
    ATNN,
    AdversarialTraining,
    ATNNAll,
    DefenseScore,
    LostClassWarning,
    PrunedClassifier,
    defense_score,
)
from verified_knn.robustness.measures import accuracy_under_attack

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, y = make_moons(40, noise=0.2, random_state=0)


def rows_of(defense):
    model = defense.defended_model_
    return model.index_.data, model.classes_[model.label_codes_]


def fragile_and_sturdy(n, seed):
    """Feature 0 tells the class, but a move of 0.2 undoes it. Feature 1 is noisier and sturdy."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=n)
    return rng.normal((2 * labels[:, None] - 1) * [0.15, 1], [0.03, 0.8]), labels


def test_atnn_adds_a_step_towards_the_nearest_enemy_under_the_old_label():
    points, labels = rows_of(ATNN(1).fit([[0, 0], [3, 4]], ["a", "b"]))
    np.testing.assert_allclose(points, [[0, 0], [3, 4], [0.6, 0.8], [2.4, 3.2]])
    assert labels.tolist() == ["a", "b", "a", "b"]


def test_atnn_all_adds_three_copies_and_is_seeded():
    points, labels = rows_of(ATNNAll(0.01).fit(X, y))
    assert 3 * len(X) < len(points) <= 4 * len(X)
    moves = np.linalg.norm(points[len(X) :, None] - X, axis=2)
    np.testing.assert_allclose(moves.min(axis=1), 0.01)
    assert (labels[len(X) :] == y[moves.argmin(axis=1)]).all()
    assert np.array_equal(points, rows_of(ATNNAll(0.01).fit(X, y))[0])


def test_1nn_gains_only_the_examples_within_the_budget():
    points, labels = rows_of(AdversarialTraining(budget=1.5).fit([[-5], [0], [2]], list("aab")))
    np.testing.assert_allclose(points[3:, 0], [1, 1], atol=1e-6)
    assert labels[3:].tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "estimator",
    [
        VerifiedKNNClassifier(3),
        VerifiedKNNClassifier(3, metric="manhattan"),
        KNeighborsClassifier(1),
        DecisionTreeClassifier(max_depth=3, random_state=0),
        RandomForestClassifier(3, max_depth=3, random_state=0),
        GaussianNB(),
        MLPClassifier((4,), solver="lbfgs", max_iter=20, random_state=0),
    ],
    ids=repr,
)
def test_any_classifier_has_a_default_attack(estimator):
    fitted = AdversarialTraining(estimator, budget=0.3).fit(X, y)
    assert type(fitted.defended_model_) is type(estimator)
    assert 0 < fitted.n_examples_ <= len(X)
    assert fitted.score(X, y) > 0.6
    assert not hasattr(estimator, "classes_")


def test_logistic_regression_comes_near_the_robust_optimum():
    """The worst L∞ move lowers a linear margin by budget × ‖w‖₁, so the optimum is known."""
    points, labels = fragile_and_sturdy(200, 0)

    def robust_loss(parameters):
        w, b = parameters[:2], parameters[2]
        margins = (2 * labels - 1) * (points @ w + b)
        worst = margins - 0.4 * np.abs(w).sum()
        return np.logaddexp(0, -margins).sum() + np.logaddexp(0, -worst).sum() + w @ w / 2

    def loss_of(model):
        return robust_loss(np.append(model.coef_, model.intercept_))

    best = minimize(robust_loss, np.ones(3), method="Nelder-Mead").fun
    trained = AdversarialTraining(LogisticRegression(), budget=0.4).fit(points, labels)
    assert loss_of(trained.defended_model_) < 1.03 * best
    assert loss_of(LogisticRegression().fit(points, labels)) > 1.3 * best


def test_an_mlp_learns_to_lean_on_the_sturdy_feature():
    train, test = fragile_and_sturdy(150, 0), fragile_and_sturdy(150, 1)
    network = MLPClassifier((8,), learning_rate_init=0.05, max_iter=100, random_state=0)
    trained = AdversarialTraining(network, budget=0.3, rounds=40).fit(*train)
    before, after = (
        accuracy_under_attack(model, *test, ProjectedGradient(), [0.3], norm="linf")[0]
        for model in (network.fit(*train), trained)
    )
    assert after > before + 0.3


def test_the_score_is_a_ratio_of_means_over_each_models_own_correct_rows():
    train = [[0], [1], [2], [10]], list("abab")
    plain = VerifiedKNNClassifier(1).fit(*train)  # changes at 0.5, 1.5 and 6
    pruned = PrunedClassifier(r=1).fit(*train)  # changes at 6
    result = defense_score(pruned, plain, [[0], [1], [9]], list("abb"))
    assert result.undefended_robustness == pytest.approx((0.5 + 0.5 + 3) / 3)
    assert result.defended_robustness == pytest.approx((6 + 3) / 2)
    assert result.score == pytest.approx(3.375)
    assert str(result).endswith("with accuracy 66.7% against 100.0% undefended")


def test_a_constant_model_scores_infinity_beside_its_accuracy():
    with pytest.warns(LostClassWarning):
        constant = PrunedClassifier(r=9).fit(X, y)
    result = defense_score(constant, VerifiedKNNClassifier(1).fit(X, y), X, y)
    assert (result.score, result.defended_accuracy) == (math.inf, 0.5)


def test_a_score_over_zero_does_not_raise():
    assert DefenseScore(1, 0, 1, 1).score == math.inf
    assert math.isnan(DefenseScore(0, 0, 1, 1).score)
