"""Score the candidates to about 106 bits, and round each length up to a double."""

from typing import NamedTuple

import numpy as np

from verified_knn.engine.error_bounds import NEXT_DOUBLE
from verified_knn.engine.exact.expansions import compare_with_length
from verified_knn.engine.filters.base import Points
from verified_knn.engine.filters.candidates import Candidates
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.runtime.arrays import Floats
from verified_knn.engine.runtime.error_free import EXPANSION_ROOM, two_sum
from verified_knn.engine.runtime.jit import inline, kernel
from verified_knn.engine.runtime.simd import (
    WIDTH,
    Lanes,
    absolute,
    first_bit,
    gather,
    splat,
    store,
    where,
)


class Scores(NamedTuple):
    """For each candidate: its true score is within `error_bound` of `high + low`.

    `high` is that sum rounded to nearest, so where the bound is 0 equal scores have equal parts.
    """

    high: Floats
    low: Floats
    error_bound: Floats
    lengths: Floats  # the smallest double at or above the true length
    floors: Floats  # that double if it is the true length, else the one below it


def score_candidates(
    metric: Metric, points: Points, queries: Floats, candidates: Candidates
) -> Scores:
    scores = Scores(*map(np.empty, 5 * [int(candidates.starts[-1]) + WIDTH]))
    _score_candidates(metric, points, queries, candidates, scores, np.empty(EXPANSION_ROOM))
    return scores


@inline
def _scores(
    metric: Metric, points: Points, queries: Floats, candidates: Candidates, at: int
) -> tuple[Lanes, Lanes, Lanes]:
    """`high`, `low` and `error_bound` for eight candidates."""
    dim = queries.shape[1]
    zero = high = low = dropped = splat(0.0)
    for axis in range(dim):
        x = gather(points.flat, axis * points.axis_stride, candidates.slots, at, points.slot_stride)
        gap, rest = two_sum(x, zero - gather(queries, axis, candidates.owners, at, dim))
        gap, rest = absolute(gap), where(gap < zero, zero - rest, rest)
        term, term_low, dropped = metric.double_double_term(gap, rest, dropped)
        high, low, dropped = metric.fold.add_double_double(high, low, term, term_low, dropped)
    high, low = two_sum(high, low)
    return high, low, dropped + dropped  # doubled, to cover the rounding of `dropped` itself


@kernel
def _score_candidates(
    metric: Metric,
    points: Points,
    queries: Floats,
    candidates: Candidates,
    out: Scores,
    terms: Floats,
) -> None:
    zero = splat(0.0)
    for at in range(0, candidates.starts[-1], WIDTH):
        high, low, error_bound = _scores(metric, points, queries, candidates, at)
        store(out.high, at, high)
        store(out.low, at, low)
        store(out.error_bound, at, error_bound)
        # The true length is less than one double away from `near`; `excess` says on which side.
        near, excess = metric.root.of_double_double(high, low)
        unclear = (absolute(excess) <= error_bound) & (zero < error_bound)
        while unclear:
            lane = first_bit(unclear)
            unclear &= unclear - 1
            store(out.lengths, at, near)
            slot, query = candidates.slots[at + lane], queries[candidates.owners[at + lane]]
            side = compare_with_length(metric, points, slot, out.lengths[at + lane], query, terms)
            excess = where(1 << lane, splat(side), excess)
        nudge = near * splat(NEXT_DOUBLE)
        store(out.lengths, at, where(zero < excess, near + nudge, near))
        store(out.floors, at, where(excess < zero, near - nudge, near))
