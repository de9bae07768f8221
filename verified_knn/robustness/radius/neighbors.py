"""What the methods need to know of a k-NN classifier, ours or scikit-learn's."""

import math
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from verified_knn.engine import KNNIndex
from verified_knn.engine.arrays import Ints
from verified_knn.robustness.models import training_set
from verified_knn.robustness.norms import EPS, NORM_OF, Floats, Norm

_METRICS: dict[str, Norm] = NORM_OF | {
    "l2": "l2",
    "l1": "l1",
    "cityblock": "l1",
    "infinity": "linf",
}


class Neighbors:
    """A k-NN classifier's rows and rules.

    Attributes:
        points: `X` times `scale`, a power of two that brings them within ±1.
        blur: A bound on the model's relative error in a distance or its square; 0 if exact.
        expands_squares: Whether it takes ‖z - p‖² as ‖z‖² - 2z·p + ‖p‖², so that its error is
            relative to the distance from the origin.
        ties_by_row: Whether of two rows at one distance the earlier is sure to come first.
    """

    def __init__(self, model: Any) -> None:
        name, metric = type(model).__name__, model.effective_metric_
        has_weights = getattr(model, "effective_metric_params_", {}).get("w") is not None
        if has_weights or not isinstance(metric, str) or metric not in _METRICS:
            extra = " and metric_params" if has_weights else ""
            raise ValueError(
                f"This {name} has metric={model.metric!r}, p={model.p!r}{extra}. A radius needs "
                "the plain Euclidean, Manhattan or Chebyshev metric."
            )
        if callable(model.weights):
            raise ValueError(
                f"This {name} has a function for weights, of which nothing can be proved. "
                "Use weights='uniform' or 'distance'."
            )
        self.metric = _METRICS[metric]
        self.K = int(model.n_neighbors)
        self.weighted = model.weights == "distance" and self.K > 1
        self.X, self.codes = training_set(model)
        exponent = math.frexp(np.abs(self.X).max())[1]
        self.scale = math.ldexp(1, -min(max(exponent, -1000), 1000))
        self.points = self.X * self.scale

        rounds = isinstance(model, KNeighborsClassifier)
        if rounds and exponent > 500:
            raise ValueError(
                f"This {name} has a training value of {np.abs(self.X).max():.3g}, at which its "
                "distances may overflow. Scale the data, or use VerifiedKNNClassifier."
            )
        self.blur = 2 * (self.X.shape[1] + 4) * EPS if rounds else 0.0
        self.expands_squares = rounds and self.metric == "l2" and model._fit_method == "brute"
        self.ties_by_row = not rounds
        self._indexes: dict[int, KNNIndex] = {}

    def blur_offset(self, x: Floats) -> float:
        """What to add to a distance from `x` before `blur` applies. 2⁻⁵⁰⁰ covers underflow."""
        return 2.0**-500 + (2 * math.hypot(*x.tolist()) if self.expands_squares else 0.0)

    def nearest_of_class(self, code: int, rows: Ints, count: int) -> Ints:
        """For each of these rows, the nearest `count` rows of one class, or all that it has."""
        members = np.flatnonzero(self.codes == code)
        if code not in self._indexes:
            self._indexes[code] = KNNIndex(self.points[members])
        return members[self._indexes[code].query(self.points[rows], min(count, len(members)))[1]]

    def unscale(self, lower: float) -> float:
        """A lower bound among `points` in the model's units, where it may underflow or overflow."""
        return lower if lower == math.inf else math.nextafter(lower / self.scale, 0)

    @property
    def has_flat_faces(self) -> bool:
        """Whether the answer is constant on polyhedra, onto which a query can be projected."""
        return self.metric == "l2" and not self.weighted
