"""The state of one query's search: its bracket, its best example and its clock."""

import math
from time import thread_time
from typing import Any

import numpy as np

from verified_knn.robustness.models import TIED, Flags, answers
from verified_knn.robustness.norms import Floats, Norm, length, size, size_error
from verified_knn.spec.certificates.radius import EnemyProof

TOLERANCE = 1e-6  # a bracket this narrow, relative to its upper end, has closed
WORTHWHILE = 1 - TOLERANCE / 10  # no search looks for an example that gains less than this


class Bracket:
    """A method raises `lower` as it can prove more. Only `offer` lowers `upper`, so every
    example has been confirmed by the model."""

    def __init__(
        self,
        model: Any,
        x: Floats,
        answer: int,
        norm: Norm,
        box: tuple[Floats, Floats],
        seconds: float = math.inf,
    ) -> None:
        self.model, self.x, self.answer, self.norm = model, x, answer, norm
        self.low, self.high = box
        self.lower, self.upper = 0.0, math.inf
        self.example: Floats | None = None
        self.example_answer = TIED
        self.resolution = 0.0  # a gap that the method's own rounding may leave
        self.proofs: dict[int, EnemyProof] = {}  # by enemy, for a certificate
        # This thread's CPU time, so that the work done does not depend on who shares the machine.
        self._deadline = thread_time() + seconds

    @property
    def seconds_left(self) -> float:
        return self._deadline - thread_time()

    @property
    def is_closed(self) -> bool:
        if self.example is None:
            return self.lower == math.inf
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
            upper = length(points[best] - self.x, self.norm) * (1 + size_error(len(self.x)))
            if upper < self.upper:
                self.upper, self.example = upper, points[best].copy()
                self.example_answer = int(codes[best])
        return flips
