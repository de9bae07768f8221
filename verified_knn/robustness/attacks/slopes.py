"""Directions in which a differentiable classifier loses confidence in a label.

Each is the gradient of log P(other labels) − log P(label). That is parallel to the gradient of the
cross-entropy −log P(label), but does not underflow where the classifier is sure.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from sklearn.utils import gen_batches

from verified_knn.engine.internal import Floats, Ints
from verified_knn.robustness.adapters.base import Adapter

# From points (m, d) and the class codes to leave (m,), to directions (m, d).
Slope = Callable[[Floats, Ints], Floats]

TABLE_CELLS = 2**22  # the most kernel weights held at once

# Each activation, and its derivative in terms of its own output.
ACTIVATIONS: dict[str, tuple[Callable[[Floats], Any], Callable[[Floats], Any]]] = {
    "identity": (lambda x: x, np.ones_like),
    "logistic": (expit, lambda output: output * (1 - output)),
    "relu": (lambda x: np.maximum(x, 0), lambda output: output > 0),
    "tanh": (np.tanh, lambda output: 1 - output**2),
}


class Kernel:
    """P(c | z) is class c's share of the weights exp(−‖z − x‖² / bandwidth) of the points x."""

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

    def slope(self, Z: Floats, leave: Ints) -> Floats:
        """The gradient is 2 / bandwidth times the gap between two weighted means of the points."""
        slopes = np.zeros_like(Z)
        for batch in self._batches(Z):
            log_weights = self._log_weights(Z[batch])
            for code in np.unique(leave[batch]):
                friends, rows = self.codes == code, np.flatnonzero(leave[batch] == code)
                if friends.all():
                    continue
                toward = self._mean(log_weights[rows], ~friends)
                away = self._mean(log_weights[rows], friends) if friends.any() else Z[batch][rows]
                slopes[batch.start + rows] = 2 * (toward - away) / self.bandwidth
        return slopes

    def _batches(self, Z: Floats) -> list[slice]:
        return list(gen_batches(len(Z), max(1, TABLE_CELLS // len(self.points))))

    def _log_weights(self, Z: Floats) -> Floats:
        return np.asarray(-cdist(Z, self.points, "sqeuclidean") / self.bandwidth)

    def _mean(self, log_weights: Floats, chosen: Any) -> Floats:
        # A feature that the points all share must give a slope of exactly 0, not rounding noise,
        # which an L∞ step would follow at full length.
        origin = self.points[0]
        weights = softmax(log_weights[:, chosen], axis=1)
        return np.asarray(origin + weights @ (self.points[chosen] - origin))


def network_slope(adapter: Adapter) -> Slope:
    """Backpropagate to the input of a fitted LogisticRegression or MLPClassifier."""
    network = adapter.network()
    if network is None:
        raise TypeError(
            "ProjectedGradient needs the gradients of a LogisticRegression or an MLPClassifier, "
            f"and got a {adapter.name}. KernelSubstitute and HardLabel take any classifier."
        )
    weights, biases, activation = network
    activate, derivative = ACTIVATIONS[activation]

    def slope(Z: Floats, leave: Ints) -> Floats:
        outputs = [Z]
        for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
            outputs.append(activate(outputs[-1] @ weight + bias))
        gradient = _logit_slope(outputs[-1] @ weights[-1] + biases[-1], leave)
        for weight, output in zip(weights[:0:-1], outputs[:0:-1], strict=True):
            gradient = (gradient @ weight.T) * derivative(output)
        return np.asarray(gradient @ weights[0].T)

    return slope


def _logit_slope(logits: Floats, leave: Ints) -> Floats:
    if logits.shape[1] == 1:  # two classes share one logit, that of class 1
        return np.where(leave == 1, -1.0, 1.0)[:, None]
    own = np.arange(logits.shape[1]) == leave[:, None]
    return np.asarray(softmax(np.where(own, -np.inf, logits), axis=1) - own)
