"""The training rows of a k-NN classifier, in a scale at which they can be worked on."""

import copy
import math
from collections.abc import Iterator

import numpy as np

from verified_knn._runtime.arrays import Bools, Floats, Ints
from verified_knn.engine import KNNIndex
from verified_knn.robustness.adapters.base import NeighborRule
from verified_knn.robustness.radius.bracket import QueryBracket

_VIEW_DEPTH = 2.0**100  # a view leaves out the rows this many times farther than those it needs


class Neighbors:
    """A k-NN classifier's rows, or a view of those around a query, ready for the kernels.

    Attributes:
        points: `X` times `scale`, a power of two at which their gaps can be squared.
        rows: The training row of each point. A view has only some.
        horizon: No smaller move makes a neighbour of a row that is left out.
    """

    def __init__(self, rule: NeighborRule) -> None:
        self.rule, self.X, self.codes, self.K = rule, rule.X, rule.codes, rule.K
        sizes = np.abs(self.X)
        self._rescale(math.frexp(sizes.max())[1])
        self.rows, self.horizon = np.arange(len(self.X)), math.inf
        self._has_one_scale = not ((sizes > 0) & (sizes < sizes.max() / _VIEW_DEPTH)).any()

    def _rescale(self, exponent: int) -> None:
        self.scale = math.ldexp(1, -min(max(exponent, -1000), 1000))
        self.points = self.X * self.scale
        self._indexes: dict[int, KNNIndex] = {}

    def views(self, bracket: QueryBracket) -> Iterator["Neighbors"]:
        """The rows around the query, ever more of them. For ordinary data, all at once.

        No one scale can hold the squares of gaps near 1 and of a gap to a fill value of 1e200.
        """
        x = bracket.x
        if self._has_one_scale and np.abs(x).max() * self.scale < _VIEW_DEPTH:
            yield self
            return
        gaps = np.abs(self.X / 2 - x / 2).max(axis=1)  # halves cannot overflow
        friendly = self.codes == bracket.answer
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
            error = math.sqrt(self.rule.model_error) * self.error_offset(x) + self.rule.drift
            view.horizon = max(needed / 2 - error, 0) / (bracket.stretch("l2") or 1.0)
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
        return np.array(
            [self.rule.model_error, self.error_offset(x) * self.scale, self.rule.drift * self.scale]
        )

    def error_offset(self, x: Floats) -> float:
        """What to add to a distance from `x` before `model_error` applies."""
        return self.rule.underflow + (
            2 * math.hypot(*x.tolist()) if self.rule.expands_squares else 0.0
        )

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
        return self.rule.norm == "l2" and not self.rule.weighted
