"""The state of one query's search: its bracket, its best example and its clock."""

import math
from collections.abc import Sequence
from time import thread_time
from typing import Any

import numpy as np

from verified_knn.robustness.models import TIED, Flags, answers
from verified_knn.robustness.norms import Floats, Norm, length, size, size_error
from verified_knn.spec.certificates.radius import EnemyProof

TOLERANCE = 1e-6  # a bracket this narrow, relative to its upper end, has closed
WORTHWHILE = 1 - TOLERANCE / 10  # no search looks for an example that gains less than this


class Bracket:
    """A method raises `lower` as it can prove more. Only an offer lowers `upper`, so every
    example has been confirmed by the model."""

    def __init__(
        self,
        model: Any,
        x: Floats,
        answer: int,
        norm: Norm,
        box: tuple[Floats, Floats],
    ) -> None:
        self.model, self.x, self.answer, self.norm = model, x, answer, norm
        self.low, self.high = box
        self.lower, self.upper = 0.0, math.inf
        self.example: Floats | None = None
        self.example_answer = TIED
        self.resolution = 0.0  # a gap that the method's own rounding may leave
        self.proofs: dict[int, EnemyProof] = {}  # by enemy, for a certificate
        self._deadline = math.inf

    def allow(self, seconds: float) -> None:
        """Start the clock. It counts this thread's CPU time, whoever shares the machine."""
        self._deadline = thread_time() + seconds

    @property
    def seconds_left(self) -> float:
        return self._deadline - thread_time()

    @property
    def is_closed(self) -> bool:
        if self.example is None:
            return self.lower == math.inf
        if self.upper - self.lower <= TOLERANCE * self.lower:
            return True
        moved = np.where(self.example != self.x, np.spacing(self.example), 0)
        unresolved = self.resolution + 4 * length(moved, self.norm)
        return self.upper - self.lower <= TOLERANCE * self.lower + unresolved

    def farthest_move(self) -> float:
        """A size that every move within the bounds is below."""
        room = np.maximum(self.x - self.low, self.high - self.x)
        return math.nextafter(length(room, self.norm) * (1 + size_error(len(room))), math.inf)

    def sizes(self, points: Floats) -> Floats:
        return size(points - self.x, self.norm)

    def clip(self, points: Floats) -> Floats:
        return np.minimum(np.maximum(points, self.low), self.high)

    def offer(self, points: Floats) -> Flags:
        """Ask the model at which of these points its answer changes, and keep the nearest.

        The points must be finite and within the bounds.
        """
        codes = answers(self.model, points)
        flips: Flags = (codes != self.answer) | (codes == TIED)
        if flips.any():
            best = np.where(flips, self.sizes(points), np.inf).argmin() if len(points) > 1 else 0
            self._keep(points[best], int(codes[best]))
        return flips

    @staticmethod
    def offer_one_each(brackets: Sequence["Bracket"], points: Floats) -> None:
        """`offer` a point to each of these brackets on one model, which is asked only once."""
        usable = np.flatnonzero(np.isfinite(points).all(axis=1))
        codes = answers(brackets[0].model, points[usable])
        for i, code in zip(usable.tolist(), codes.tolist(), strict=True):
            if code != brackets[i].answer:
                brackets[i]._keep(points[i], code)

    def _keep(self, point: Floats, code: int) -> None:
        upper = length(point - self.x, self.norm) * (1 + size_error(len(self.x)))
        if upper < self.upper:
            self.upper, self.example, self.example_answer = upper, point.copy(), code
