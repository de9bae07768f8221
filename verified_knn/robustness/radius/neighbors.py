"""What the methods need to know of a k-NN classifier, ours or scikit-learn's."""

import copy
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from verified_knn.engine import KNNIndex
from verified_knn.engine.arrays import Bools, Ints
from verified_knn.robustness.models import training_set
from verified_knn.robustness.norms import EPS, NORM_OF, Floats, Norm, size, stretch

_METRICS: dict[str, Norm] = NORM_OF | {
    "l2": "l2",
    "l1": "l1",
    "cityblock": "l1",
    "infinity": "linf",
}
_VIEW_DEPTH = 2.0**100  # a view leaves out the rows this many times farther than those it needs


class Neighbors:
    """A k-NN classifier's rows and rules.

    Attributes:
        points: `X` times `scale`, a power of two at which their gaps can be squared.
        rows: The training row of each point. A view has only some.
        horizon: No smaller move makes a neighbour of a row that is left out.
        blur: A bound on the model's relative error in a distance or its square; 0 if exact.
        expands_squares: Whether it takes ‖z - p‖² as ‖z‖² - 2z·p + ‖p‖², so that its error is
            relative to the distance from the origin.
        drift: How much nearer than its choice a row may be that the model passes over.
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
        sizes = np.abs(self.X)
        exponent = math.frexp(sizes.max())[1]
        self._rescale(exponent)
        self.rows, self.horizon = np.arange(len(self.X)), math.inf
        self._has_one_scale = not ((sizes > 0) & (sizes < sizes.max() / _VIEW_DEPTH)).any()

        rounds = isinstance(model, KNeighborsClassifier)
        if rounds and exponent > 500:
            raise ValueError(
                f"This {name} has a training value of {np.abs(self.X).max():.3g}, at which its "
                "distances may overflow. Scale the data, or use VerifiedKNNClassifier."
            )
        is_brute = rounds and model._fit_method == "brute"
        # Given singles, its brute force stays in single precision, but under one metric's name.
        singles = is_brute and model._fit_X.dtype == np.float32 and metric != "euclidean"
        precision, self._underflow = (2.0**-23, 2.0**-50) if singles else (EPS, 2.0**-500)
        self.blur = 2 * (self.X.shape[1] + 4) * precision if rounds else 0.0
        self.expands_squares = is_brute and self.metric == "l2"
        self.drift = 0.0
        if rounds and model._fit_method == "ball_tree":
            # It skips a ball by the distance to its centre less its radius, and both are rounded.
            # A centre is a mean of rows, but for the rounding of their sum.
            extent = np.ptp(self.X, axis=0) + len(self.X) * EPS * sizes.max(axis=0)
            self.drift = self.blur * float(size(extent, self.metric))
        self.ties_by_row = not rounds

    def _rescale(self, exponent: int) -> None:
        self.scale = math.ldexp(1, -min(max(exponent, -1000), 1000))
        self.points = self.X * self.scale
        self._indexes: dict[int, KNNIndex] = {}

    def views(self, x: Floats, answer: int, norm: Norm) -> Iterator["Neighbors"]:
        """The rows around `x`, ever more of them. For ordinary data that is all of them at once.

        No one scale can hold the squares of gaps near 1 and of a gap to a fill value of 1e200.
        """
        if self._has_one_scale and np.abs(x).max() * self.scale < _VIEW_DEPTH:
            yield self
            return
        gaps = np.abs(self.X / 2 - x / 2).max(axis=1)  # halves cannot overflow
        friendly = self.codes == answer
        needed = max(
            np.partition(gaps, self.K - 1)[self.K - 1],
            gaps[friendly].min(),
            gaps[~friendly & (gaps > 0)].min(initial=gaps.max()),
            2.0**-1000,
        )
        while needed < math.inf:
            near = gaps <= needed * _VIEW_DEPTH
            needed = gaps[~near].min(initial=math.inf)
            view = self._view(x, near, gaps[near].max())
            # Until a quarter of the way to a row left out, K rows of the view are nearer than it.
            error = math.sqrt(self.blur) * self.blur_offset(x) + self.drift
            view.horizon = max(needed / 2 - error, 0) / stretch(norm, "l2", len(x))
            yield view

    def _view(self, x: Floats, near: Bools, farthest: float) -> "Neighbors":
        view = copy.copy(self)
        view.X, view.codes, view.rows = self.X[near], self.codes[near], self.rows[near]
        # From a far query the gaps to the rows dwarf those between them, and both get squared.
        between = np.ptp(view.X / 2, axis=0).max() or farthest
        middle = (math.frexp(farthest)[1] + math.frexp(between)[1]) // 2
        largest = max(np.abs(view.X).max(), np.abs(x).max())
        view._rescale(max(middle, math.frexp(largest)[1] - 1000))
        return view

    def errors_around(self, x: Floats) -> Floats:
        """The model's rounding as `dual_bound` takes it, in the scale of `points`."""
        return np.array([self.blur, self.blur_offset(x) * self.scale, self.drift * self.scale])

    def blur_offset(self, x: Floats) -> float:
        """What to add to a distance from `x` before `blur` applies."""
        return self._underflow + (2 * math.hypot(*x.tolist()) if self.expands_squares else 0.0)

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
