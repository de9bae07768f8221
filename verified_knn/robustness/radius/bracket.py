"""The state of one query's search: its bracket, its best example and its clock."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from verified_knn._runtime.arrays import Bools, Floats
from verified_knn._runtime.jit import working_time
from verified_knn.robustness.adapters.base import TIED, Adapter
from verified_knn.robustness.norms import Norm, length, size, size_error, stretch

TOLERANCE = 1e-6  # a bracket this narrow, relative to its upper end, has closed
WORTHWHILE = 1 - TOLERANCE / 10  # no search looks for an example that gains less than this
GRACE = 0.03  # seconds past the limit for a step that has begun, which on small data is all of it

# As in a certificate, but with column weights as fractions in the model's units.
Step: TypeAlias = dict[str, Any] | str
COUNT = "count"


class LowerBound(NamedTuple):
    """No move below `value` changes the answer.

    Attributes:
        proof: The steps by which a certificate shows it, or None if none were written.
        scaled: For a pipeline, the bound on its final model from which this one follows.
    """

    value: float = 0.0
    proof: Sequence[Step] | None = None
    scaled: "LowerBound | None" = None


class StopRule(NamedTuple):
    """A search may stop at an example of at most `flips`, or at a lower bound above `safe`."""

    flips: float = -math.inf
    safe: float = math.inf

    def with_room(self, room: float) -> "StopRule":
        """Return the target for an example that may yet grow by `room`."""
        return self._replace(flips=self.flips * (1 - TOLERANCE) - room)


class OutOfTime(Exception):
    """Ends a step that has outlasted the time limit. What was proved before it still holds."""


class QueryBracket:
    """The bounds on one query's radius.

    A move's size is the `norm` of `move / scale`, and `scale` is positive.

    Attributes:
        bound: The lower end, with its proof.
        upper: The size of `example`. Only an offer lowers it, so the model confirms each example.
    """

    def __init__(
        self,
        adapter: Adapter,
        x: Floats,
        answer: int,
        norm: Norm,
        box: tuple[Floats, Floats],
        scale: Floats,
    ) -> None:
        self.adapter, self.x, self.answer, self.norm = adapter, x, answer, norm
        self.low, self.high = box
        self.scale = scale
        self.wins_ties_with = adapter.wins_ties_with(answer)
        self.bound, self.upper, self.target = LowerBound(), math.inf, StopRule()
        self.example: Floats | None = None
        self.example_answer = TIED
        self._snap: Callable[[Floats], Floats] | None = None
        self.noise = 0.0  # what a size may gain if the doubles stand for decimals
        self.resolution = 0.0  # a gap that the method's own rounding may leave
        self.least_batch = 8  # points put to the model however little time is left
        self._deadline = math.inf
        self._seconds_a_point = math.inf

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the model, or each worker would send back a copy of it."""
        return vars(self) | {"adapter": None}

    @property
    def lower(self) -> float:
        return self.bound.value

    def raise_lower(self, value: float, proof: Sequence[Step] | None = None) -> None:
        """Keep this bound and its proof, if it is higher than the present one."""
        if value > self.lower:
            self.bound = LowerBound(value, proof)

    @property
    def cutoff(self) -> float:
        """The size from which a move is of no interest."""
        return min(WORTHWHILE * self.upper, self.target.safe * (1 + TOLERANCE))

    def allow(self, seconds: float) -> None:
        """Start the clock. It counts this thread's CPU time, but not the time to compile."""
        self._deadline = working_time() + seconds

    @property
    def seconds_left(self) -> float:
        """The time until the limit. None is left once the target is met."""
        left = self._deadline - working_time()
        is_met = self.upper <= self.target.flips or self.lower > self.target.safe
        return min(left, 0.0) if is_met else left

    @property
    def is_overdue(self) -> bool:
        return self.seconds_left < -GRACE

    def check_clock(self) -> None:
        if self.is_overdue:
            raise OutOfTime

    @contextmanager
    def spending(self, share: float) -> Iterator[None]:
        """Make the clock run out, within this block, after a share of the time that is left."""
        deadline, left = self._deadline, self.seconds_left
        self.allow(min(left, share * left))
        try:
            yield
        finally:
            self._deadline = deadline

    @contextmanager
    def unhurried(self) -> Iterator[None]:
        """The time spent within this block does not count."""
        left = self._deadline - working_time()
        self.allow(math.inf)
        try:
            yield
        finally:
            self.allow(left)

    @property
    def is_closed(self) -> bool:
        if self.example is None:
            return self.lower == math.inf
        if self.upper - self.lower <= TOLERANCE * self.lower:
            return True
        moved = np.where(self.example != self.x, np.spacing(self.example), 0)
        unresolved = self.resolution + 4 * self.size(moved)
        return self.upper - self.lower <= TOLERANCE * self.lower + unresolved

    @property
    def units(self) -> Floats:
        """`scale`, with 0 for each feature that the bounds hold still."""
        return np.where(self.low < self.high, self.scale, 0.0)

    def stretch(self, metric: Norm) -> float:
        """Bound the length in this metric of a move of size 1."""
        return stretch(self.norm, metric, self.units)

    def farthest_move(self) -> float:
        """Return a size that every move within the bounds is below."""
        room = np.maximum(self.x - self.low, self.high - self.x)
        return math.nextafter(self.size(room) * (1 + size_error(len(room))), math.inf)

    def size(self, move: Floats) -> float:
        return length(move / self.scale, self.norm)

    def sizes(self, points: Floats) -> Floats:
        """Return the size of the move from the query to each point."""
        return size((points - self.x) / self.scale, self.norm)

    def clip(self, points: Floats) -> Floats:
        """Return the nearest points that are within the bounds, and on any steps."""
        if self._snap is not None:
            return self._snap(points)
        return np.minimum(np.maximum(points, self.low), self.high)

    def keep_to(self, snap: Callable[[Floats], Floats]) -> None:
        """Forget the example, and have `clip` put points on the steps by calling `snap`."""
        self._snap = snap
        self.upper, self.example, self.example_answer = math.inf, None, TIED

    def offer(self, points: Floats) -> Bools:
        """Ask the model at which of these points its answer changes, and keep the nearest.

        The points must be finite, and as `clip` leaves them. Those after the first few are not
        asked about once the time has run out, and count as unchanged.
        """
        codes, asked = np.full(len(points), self.answer), 0
        while asked < len(points) and not (asked and self.is_overdue):
            stop = asked + self._batch_size(len(points) - asked)
            start = working_time()
            codes[asked:stop] = self.adapter.answers(points[asked:stop])
            self._seconds_a_point = (working_time() - start) / (stop - asked)
            asked = stop
        flips: Bools = (codes != self.answer) | (codes == TIED)
        if flips.any():
            best = np.where(flips, self.sizes(points), np.inf).argmin() if len(points) > 1 else 0
            self._keep(points[best], int(codes[best]))
        return flips

    @staticmethod
    def offer_one_each(brackets: Sequence["QueryBracket"], points: Floats) -> None:
        """`offer` a point to each of these brackets on one model, which is asked only once."""
        usable = np.flatnonzero(np.isfinite(points).all(axis=1))
        codes = brackets[0].adapter.answers(points[usable])
        for i, code in zip(usable.tolist(), codes.tolist(), strict=True):
            if code != brackets[i].answer:
                brackets[i]._keep(points[i], code)

    def _batch_size(self, waiting: int) -> int:
        """Return how many of the waiting points the model can answer in the time left."""
        if waiting <= self.least_batch or self._deadline == math.inf:
            return waiting
        affordable = (self._deadline - working_time() + GRACE) / max(self._seconds_a_point, 1e-9)
        return int(min(waiting, max(self.least_batch, affordable)))

    def _keep(self, point: Floats, code: int) -> None:
        upper = self.size(point - self.x) * (1 + size_error(len(self.x))) + self.noise
        if upper < self.upper:
            self.upper, self.example, self.example_answer = upper, point.copy(), code
