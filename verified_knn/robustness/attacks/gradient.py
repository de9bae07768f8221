"""White-box attacks that follow a gradient, with the gradients and the ascent that they use.

Each gradient is that of log P(other classes) − log P(source class). It is parallel to the gradient
of the cross-entropy, but does not underflow where the classifier is confident.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import field, frozen
from attrs.validators import optional
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from sklearn.utils import gen_batches

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.attacks.interface import (
    Step,
    StepAttack,
    no_step,
    positive_number,
    whole_number,
)
from verified_knn.robustness.attacks.problem import AttackProblem, unit
from verified_knn.robustness.norms import EPS, Norm, size

# Takes points (m, d) and the class code that each should leave (m,). Returns directions (m, d).
Gradient = Callable[[Floats, Ints], Floats]

TABLE_CELLS = 2**22  # the most kernel weights held at once

# Each activation, and its derivative in terms of its own output.
ACTIVATIONS: dict[str, tuple[Callable[[Floats], Any], Callable[[Floats], Any]]] = {
    "identity": (lambda x: x, np.ones_like),
    "logistic": (expit, lambda output: output * (1 - output)),
    "relu": (lambda x: np.maximum(x, 0), lambda output: output > 0),
    "tanh": (np.tanh, lambda output: 1 - output**2),
}


@frozen
class KernelSubstitute(StepAttack):
    """Follow the gradient of a Gaussian kernel classifier built on the training set.

    The defaults are those of Wang, Jha and Chaudhuri (2018): one step of the whole budget.
    Yang et al. (2020) take `steps=20, step_size=0.1`.

    Attributes:
        bandwidth: The kernel's width, as a squared distance.
        steps: How many steps to take.
        step_size: The length of each, as for `ProjectedGradient`.
    """

    bandwidth: float = field(default=0.1, validator=positive_number)
    steps: int = field(default=1, validator=whole_number(1))
    step_size: float | None = field(default=None, validator=optional(positive_number))

    def _make_step(self, problem: AttackProblem) -> Step:
        kernel = KernelClassifier(*problem.training_set(), self.bandwidth)
        return ascent(problem, kernel.gradient, self.steps, self.step_size)


@frozen
class ProjectedGradient(StepAttack):
    """Projected ascent on the cross-entropy of a LogisticRegression or an MLPClassifier.

    Attributes:
        steps: How many steps to take.
        step_size: The length of each. By default 2.5 × budget / steps, and at most the budget.
    """

    steps: int = field(default=10, validator=whole_number(1))
    step_size: float | None = field(default=None, validator=optional(positive_number))

    def _make_step(self, problem: AttackProblem) -> Step:
        if len(problem.adapter.model.classes_) == 1:
            return no_step(problem)
        return ascent(problem, network_gradient(problem.adapter), self.steps, self.step_size)


def ascent(
    problem: AttackProblem, gradient_at: Gradient, steps: int = 1, step_size: float | None = None
) -> Step:
    """Return a step that follows `gradient_at` `steps` times, by projected steepest ascent.

    After each time, the point is projected back into the budget and the feature bounds.
    """

    def step(rows: Ints, budgets: Floats) -> Floats:
        start, low, high = problem.X[rows], problem.low[rows], problem.high[rows]
        # By default the steps can cross the ball and still have a little left to turn with.
        length = step_size or budgets[:, None] * min(1, 2.5 / steps)
        Z = start
        for _ in range(steps):
            gradient = gradient_at(Z, problem.source[rows])
            blocked = np.where(gradient > 0, high <= Z, low >= Z)
            Z = Z + length * steepest(np.where(blocked, 0, gradient), problem.norm)
            Z = np.clip(start + project(Z - start, budgets, problem.norm), low, high)
        return Z

    return step


def steepest(gradient: Floats, norm: Norm) -> Floats:
    """Return the move of norm 1 that gains most along each gradient, or 0 for a gradient of 0."""
    match norm:
        case "linf":
            return np.sign(gradient)
        case "l1":
            largest = np.arange(gradient.shape[1]) == np.abs(gradient).argmax(axis=1)[:, None]
            return np.asarray(np.sign(gradient) * largest)
        case "l2":
            # Far points add terms like 1e-200, which only big integers could search exactly.
            direction = unit(gradient, norm)
            return np.where(np.abs(direction) < EPS, 0, direction)


def project(moves: Floats, budgets: Floats, norm: Norm) -> Floats:
    """Return the Euclidean projection of each move (m, d) onto the ball of its budget (m,)."""
    limit = budgets[:, None]
    match norm:
        case "linf":
            return np.clip(moves, -limit, limit)
        case "l2":
            return np.where(size(moves, norm)[:, None] > limit, unit(moves, norm) * limit, moves)
        case "l1":
            # Soft thresholding: every coordinate shrinks by `cut`. For each j, the j largest must
            # lose their excess over the budget, so `cut` is the greatest such excess divided by j.
            totals = np.cumsum(-np.sort(-np.abs(moves), axis=1), axis=1)
            cut = ((totals - limit) / np.arange(1, moves.shape[1] + 1)).max(axis=1, initial=0)
            return np.asarray(np.sign(moves) * np.maximum(np.abs(moves) - cut[:, None], 0))


class KernelClassifier:
    """A Gaussian kernel classifier on `points` (n, d) with class `codes` (n,).

    A class's probability at z is its share of the weights exp(−‖z − x‖² / bandwidth) of points x.
    """

    def __init__(self, points: Floats, codes: Ints, bandwidth: float) -> None:
        self.points, self.codes, self.bandwidth = points, codes, bandwidth

    def predict(self, Z: Floats) -> Ints:
        classes = np.unique(self.codes)
        membership = self.codes[:, None] == classes
        winners = np.empty(len(Z), dtype=np.intp)
        for batch in self._batches(Z):
            shares = softmax(self._log_weights(Z[batch]), axis=1) @ membership
            winners[batch] = classes[shares.argmax(axis=1)]
        return winners

    def gradient(self, Z: Floats, source: Ints) -> Floats:
        """Return the gradient at each row of Z, away from its `source` class.

        It is 2 / bandwidth times the difference between the weighted mean of the other classes'
        points and that of the source class's.
        """
        gradients = np.zeros_like(Z)
        for batch in self._batches(Z):
            log_weights = self._log_weights(Z[batch])
            for code in np.unique(source[batch]):
                in_class, rows = self.codes == code, np.flatnonzero(source[batch] == code)
                if in_class.all():
                    continue
                toward = self._mean(log_weights[rows], ~in_class)
                away = self._mean(log_weights[rows], in_class) if in_class.any() else Z[batch][rows]
                gradients[batch.start + rows] = 2 * (toward - away) / self.bandwidth
        return gradients

    def _batches(self, Z: Floats) -> list[slice]:
        return list(gen_batches(len(Z), max(1, TABLE_CELLS // len(self.points))))

    def _log_weights(self, Z: Floats) -> Floats:
        return np.asarray(-cdist(Z, self.points, "sqeuclidean") / self.bandwidth)

    def _mean(self, log_weights: Floats, chosen: Any) -> Floats:
        # A feature that the points all share must give a gradient of exactly 0, not rounding noise,
        # which an L∞ step would follow at full length.
        origin = self.points[0]
        weights = softmax(log_weights[:, chosen], axis=1)
        return np.asarray(origin + weights @ (self.points[chosen] - origin))


def network_gradient(adapter: Adapter) -> Gradient:
    """Return the `Gradient` of a fitted LogisticRegression or MLPClassifier."""
    network = adapter.network()
    if network is None:
        raise TypeError(
            "ProjectedGradient needs the gradients of a LogisticRegression or an MLPClassifier, "
            f"and got a {adapter.name}. KernelSubstitute and HardLabel take any classifier."
        )
    weights, biases, activation = network
    activate, derivative = ACTIVATIONS[activation]

    def backpropagate(Z: Floats, source: Ints) -> Floats:
        outputs = [Z]
        for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
            outputs.append(activate(outputs[-1] @ weight + bias))
        gradient = _logit_gradient(outputs[-1] @ weights[-1] + biases[-1], source)
        for weight, output in zip(weights[:0:-1], outputs[:0:-1], strict=True):
            gradient = (gradient @ weight.T) * derivative(output)
        return np.asarray(gradient @ weights[0].T)

    return backpropagate


def _logit_gradient(logits: Floats, source: Ints) -> Floats:
    if logits.shape[1] == 1:  # two classes share one logit, that of class 1
        return np.where(source == 1, -1.0, 1.0)[:, None]
    own = np.arange(logits.shape[1]) == source[:, None]
    return np.asarray(softmax(np.where(own, -np.inf, logits), axis=1) - own)
