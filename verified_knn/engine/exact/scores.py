"""What the sort needs of the exact stage, under any metric."""

from typing import Any, NamedTuple

import numpy as np

from verified_knn.engine.filters.candidates import Candidates
from verified_knn.engine.runtime.arrays import Floats
from verified_knn.engine.runtime.jit import inline
from verified_knn.engine.runtime.simd import WIDTH


class Scores(NamedTuple):
    """For each candidate: its true score is within `error_bound` of `high + low`.

    `high` is that sum rounded to nearest, so where the bound is 0 equal scores have equal parts.
    """

    high: Floats
    low: Floats
    error_bound: Floats
    lengths: Floats  # the smallest double at or above the true length
    floors: Floats  # that double if it is the true length, else the one below it


def empty_scores(candidates: Candidates) -> Scores:
    return Scores(*map(np.empty, 5 * [int(candidates.starts[-1]) + WIDTH]))


def rough_scores(candidates: Candidates, error_bound: Floats) -> Scores:
    """The filter's own scores, which order most candidates. All their lengths are left at 0."""
    zeros = np.zeros(len(error_bound))
    return Scores(candidates.scores[: len(zeros)], zeros, error_bound, zeros, zeros)


@inline
def write_rounded(out: Scores, at: int, floor: float, length: float) -> None:
    """Let a length that is rounded up serve as its own score."""
    out.high[at], out.low[at], out.error_bound[at] = length, 0.0, length - floor
    out.lengths[at], out.floors[at] = length, floor


def compare_exactly(pairs: Any, metric: Any, candidates: Candidates, a: int, b: int) -> float:
    """A number with the sign of: the distance of candidate a, less that of candidate b.

    `pairs` is what scoring the candidates gave beside their scores.
    """
    raise NotImplementedError("Only kernels call this.")
