"""The brute-force filter's loop, from lowered scores to candidates.

A point whose lowered score is within the query's limit waits, and is scored in doubles as late as
possible. Meanwhile the waiting points give a *guess* at the final limit, which throws most of them
out unscored.
"""

from typing import NamedTuple

import numpy as np

from verified_knn.engine.filters.candidates import OVERFLOWED, CandidateLists
from verified_knn.engine.filters.pending import (
    GUESS,
    LIMIT,
    MOST_AT_ONCE,
    NEXT_GUESS,
    WAITING,
    Pending,
    guess,
    limit,
    new_pending,
)
from verified_knn.engine.filters.quantize import Packed, Quantizer
from verified_knn.engine.filters.rescore import Distinct, rescore
from verified_knn.engine.filters.stored import CACHED_BYTES, Stored
from verified_knn.engine.filters.tiles import PANEL, TILE, Precision, load_panel
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Bools, Floats, Ints, Singles
from verified_knn.engine.runtime.interrupts import WORK_A_CALL, stop_if_abandoned
from verified_knn.engine.runtime.jit import kernel
from verified_knn.engine.runtime.simd import first_bit, splat_like


class PackedRegion(NamedTuple):
    """Distinct points that share a quantizer, in an order that is as good as random."""

    points: Distinct
    quantizer: Quantizer
    precision: Precision
    unit: float  # see `Pending`
    panels: Packed


def scan(
    metric: GapMetric,
    region: PackedRegion,
    queries: Floats,
    ids: Ints,
    lists: CandidateLists,
    may_guess: bool,
) -> Bools:
    """Offer the region's points to these queries. Returns those whose guess was too low."""
    points, quantizer, precision, unit, panels = region
    tiles = precision.pack(quantizer, Stored.of(queries), ids, TILE)
    pending = new_pending(ids, tiles.facts, unit, lists.wanted, len(points.groups))
    share = quantizer.error + lists.margin - 1 + 2.0**-20
    guessing = lists.wanted * may_guess, share, lists.floor * unit
    scratch = np.empty(pending.lowered.shape[1]), np.empty(TILE * PANEL, np.float32)
    start, (end, items, _) = 0, panels.items.shape
    at_once = min(MOST_AT_ONCE, CACHED_BYTES // (4 * items)) // PANEL or 1
    step = 4 * WORK_A_CALL // (len(ids) * PANEL * (points.stored.dim + 128)) or 1
    while True:
        stop_if_abandoned()
        bounds = np.floor(lists.bounds) if lists.per_row else lists.bounds
        span = start, min(start + step, end), at_once
        start, waiting = _scan(
            metric, precision, panels, tiles, bounds, pending, *guessing, *span, *scratch
        )
        if start == end:
            return rescore(metric, points, queries, lists, pending, waiting, 0)
        if waiting:
            failed = rescore(metric, points, queries, lists, pending, waiting, pending.room // 2)
            if (lists.bounds[ids] == OVERFLOWED).all():
                return failed


@kernel
def _scan(
    metric: GapMetric,
    precision: Precision,
    panels: Packed,
    tiles: Packed,
    bounds: Floats,
    pending: Pending,
    wanted: int,
    share: float,
    floor: float,
    start: int,
    stop: int,
    at_once: int,
    likely: Floats,
    scores: Singles,
) -> tuple[int, int]:
    """Scan these panels, or until a query has too many points waiting.

    Returns the next panel and, if it is time to score the points that wait, their number.
    """
    limits, counts, m = pending.limits[LIMIT], pending.counts[WAITING], len(pending.ids)
    for i in range(m):
        allowed, guessed = limit(pending, i, bounds[pending.ids[i]]), pending.limits[GUESS, i]
        limits[i] = allowed if allowed < guessed else guessed
    while start < stop:
        # The first guesses come soon, since every point passes until then.
        last, is_full, waiting = min(start + min(at_once, start + 2), stop), False, 0
        seen = last / len(panels.items)
        for tile in range(len(tiles.items)):
            for panel in range(start, last):
                precision.score_tile(metric, panels, panel, tiles, tile, m == 1, scores)
                for lane in range(TILE):
                    own, lanes = np.uint64(tile * TILE + lane), load_panel(scores, lane * PANEL)
                    mask = lanes <= splat_like(lanes, limits[own])
                    while mask:
                        at, count = first_bit(mask), np.uint64(counts[own])
                        mask &= mask - 1
                        pending.lowered[own, count] = scores[lane * PANEL + at]
                        pending.points[own, count] = panel * PANEL + at
                        counts[own] += 1
            for i in range(tile * TILE, min((tile + 1) * TILE, m)):
                is_due = counts[i] > min(pending.counts[NEXT_GUESS, i], pending.room)
                if is_due or seen == 1:
                    guess(pending, i, panels.facts, wanted, share, floor, seen, likely)
                is_full |= counts[i] > pending.room
                waiting += counts[i]
        start = last
        if is_full or seen == 1:
            return start, waiting
    return stop, 0
