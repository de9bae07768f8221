"""Score the candidates to about 106 bits, and round each distance up to a double."""

from typing import NamedTuple

import numpy as np

from verified_knn.engine.arrays import Floats
from verified_knn.engine.expansions import EXPANSION_ROOM, compare_with_length, two_sum
from verified_knn.engine.jit import inline, kernel
from verified_knn.engine.lanes import (
    WIDTH,
    Lanes,
    absolute,
    first_bit,
    fma,
    gather,
    splat,
    sqrt,
    store,
    where,
)
from verified_knn.engine.metrics import CHEBYSHEV, EUCLIDEAN
from verified_knn.engine.points import Points
from verified_knn.engine.shortlist import Candidates


class Measures(NamedTuple):
    """For each candidate: its true score is within `doubt` of `high + low`.

    `high` is that sum rounded to nearest, so where `doubt` is 0 equal scores have equal parts.
    """

    high: Floats
    low: Floats
    doubt: Floats
    distances: Floats  # the smallest double at or above the true distance
    floors: Floats  # that double if it is the true distance, and else the one below it


def measure(metric: int, points: Points, queries: Floats, candidates: Candidates) -> Measures:
    measures = Measures(*map(np.empty, 5 * [int(candidates.starts[-1]) + WIDTH]))
    _measure(metric, points, queries, candidates, measures, np.empty(EXPANSION_ROOM))
    return measures


@inline
def _scores(
    metric: int, points: Points, queries: Floats, candidates: Candidates, at: int
) -> tuple[Lanes, Lanes, Lanes]:
    """`high`, `low` and `doubt` for eight candidates."""
    dim = queries.shape[1]
    zero = high = low = dropped = splat(0.0)
    for axis in range(dim):
        x = gather(points.flat, axis * points.axis_stride, candidates.slots, at, points.slot_stride)
        gap, rest = two_sum(x, zero - gather(queries, axis, candidates.owners, at, dim))
        gap, rest = absolute(gap), where(gap < zero, zero - rest, rest)
        if metric == CHEBYSHEV:
            wider = (high < gap) | ((high == gap) & (low < rest))
            high, low = where(wider, gap, high), where(wider, rest, low)
            continue
        if metric == EUCLIDEAN:
            # (gap + rest)² = gap² + rest (2 gap + rest), of which only the last is rounded here.
            square, cross = gap * gap, rest * (gap + gap + rest)
            rest, lost = two_sum(fma(gap, gap, zero - square), cross)
            dropped = dropped + absolute(lost) + absolute(cross) * splat(2.0**-51)
            gap = square
        high, carry = two_sum(high, gap)
        rest, lost = two_sum(rest, carry)
        low, also_lost = two_sum(low, rest)
        dropped = dropped + (absolute(lost) + absolute(also_lost))
    high, low = two_sum(high, low)
    return high, low, dropped + dropped  # doubled, to cover the rounding of `dropped` itself


@kernel
def _measure(
    metric: int,
    points: Points,
    queries: Floats,
    candidates: Candidates,
    out: Measures,
    terms: Floats,
) -> None:
    zero = splat(0.0)
    for at in range(0, candidates.starts[-1], WIDTH):
        high, low, doubt = _scores(metric, points, queries, candidates, at)
        store(out.high, at, high)
        store(out.low, at, low)
        store(out.doubt, at, doubt)
        # The true distance is less than one double away from `near`; `excess` says on which side.
        near, excess = high, low
        if metric == EUCLIDEAN:
            near = sqrt(high)
            excess = fma(zero - near, near, high) + low
        unclear = (absolute(excess) <= doubt) & (zero < doubt)
        while unclear:
            lane = first_bit(unclear)
            unclear &= unclear - 1
            store(out.distances, at, near)
            slot, query = candidates.slots[at + lane], queries[candidates.owners[at + lane]]
            side = compare_with_length(metric, points, slot, out.distances[at + lane], query, terms)
            excess = where(1 << lane, splat(side), excess)
        nudge = near * splat(2.0**-53 + 2.0**-105)  # just enough to reach the adjacent double
        store(out.distances, at, where(zero < excess, near + nudge, near))
        store(out.floors, at, where(excess < zero, near - nudge, near))
