"""The brute-force filter's inner loop: from lowered scores to candidates.

A point whose lowered score is within the query's limit waits, and is scored in doubles as late as
possible. Meanwhile the waiting points give a *guess* at the final limit, which throws most of them
out unscored. Nothing rests on the guess: if the limit that the theorem allows ends up above it,
the query has `failed`, and is scanned again without guessing.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from verified_knn.engine.error_bounds import QUANTIZED_UNDERFLOW
from verified_knn.engine.filters.candidates import OVERFLOWED, CandidateLists, append, trim
from verified_knn.engine.filters.quantize import ERROR, LENGTH, OFFSET, RESIDUAL, Packed, Quantizer
from verified_knn.engine.filters.select import kth_lowest
from verified_knn.engine.filters.stored import Stored, with_spare_axis
from verified_knn.engine.filters.tiles import PANEL, TILE, Precision, load_panel
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Array, Bools, Floats, Ints, Singles
from verified_knn.engine.runtime.interrupts import WORK_A_CALL, stop_if_abandoned
from verified_knn.engine.runtime.jit import inline, kernel, step
from verified_knn.engine.runtime.simd import WIDTH, first_bit, load, load_first, prefetch_to_read, splat, splat_like, to_double

_CACHED_BYTES = 2**17  # the panels or the rows that meet each query in turn should stay in cache
_MOST_AT_ONCE = 512  # points that a query meets between two guesses

# The rows of `Pending.counts`.
WAITING, NEXT_GUESS, PAIRED = range(3)
# The rows of `Pending.limits`. The first is the lower of the limit and the guess.
LIMIT, GUESS = range(2)


class PackedRegion(NamedTuple):
    """Distinct points that share a quantizer, in an order that is as good as random."""

    quantizer: Quantizer
    precision: Precision
    unit: float  # turns a bound into the scale of the lowered scores, with room for rounding
    panels: Packed
    groups: Ints  # (points, 3): its first row, its first slot, and how many slots it fills


class Pending(NamedTuple):
    """The points that wait to be scored, in rising order. Entry i is for query `ids[i]`."""

    ids: Ints
    room: int  # a query with more points waiting must have them scored
    limits: Singles  # (2, queries). Padding is NaN, and passes no test
    counts: Ints  # (3, queries)
    points: NDArray[np.uint32]
    lowered: Singles


def scan(
    metric: GapMetric,
    region: PackedRegion,
    stored: Stored,
    rows: Ints,
    queries: Floats,
    ids: Ints,
    lists: CandidateLists,
    may_guess: bool,
) -> Bools:
    """Offer the region's points to these queries. Returns which of them have failed."""
    _, precision, unit, panels, groups = region
    tiles = precision.pack(region.quantizer, Stored.of(queries), ids, TILE)
    pending = _new_pending(ids, tiles, lists.wanted, len(groups))
    scratch = np.empty(pending.lowered.shape[1]), np.empty(TILE * PANEL, np.float32)
    start, end = 0, len(panels.items)
    step = max(1, 4 * WORK_A_CALL // (len(ids) * PANEL * (stored.dim + 128)))
    wanted, share = lists.wanted * may_guess, region.quantizer.error + lists.margin - 1 + 2.0**-20
    guessing = Guessing(wanted, share, lists.floor * unit)
    # Whichever is the smaller, the table or the queries, is read many times.
    row_bytes, together = stored.width * stored.itemsize, len(groups)
    if len(ids) > 1 and len(groups) * row_bytes > 8 * len(ids) * stored.dim:
        together = _CACHED_BYTES // (row_bytes + 256) + 1
    while start < end:
        stop_if_abandoned()
        span = start, min(start + step, end)
        start, waiting = _scan(
            metric, precision, panels, tiles, unit, _bounds(lists), guessing, pending, *span, *scratch
        )
        if waiting:
            pairs, spared = np.empty((waiting + 2, 2), np.int64), pending.room // 2 * (start < end)
            bounds = tiles.facts, unit, lists.bounds, lists.per_row
            count = _pair_up(groups, *bounds, pending, spared, together, pairs)
            _score_all(metric, groups, stored, rows, queries, lists, pairs[:count])
            if start < end and (lists.bounds[ids] == OVERFLOWED).all():
                break
    failed = np.empty(len(ids), bool)
    _check_guesses(tiles.facts, unit, _bounds(lists), pending, failed)
    return failed


class Guessing(NamedTuple):
    wanted: int  # K, or 0 for no guessing
    share: float  # of a score, and
    floor: float  # the amount, by which its limit may exceed it


def _bounds(lists: CandidateLists) -> Floats:
    return np.floor(lists.bounds) if lists.per_row else lists.bounds


def _new_pending(ids: Ints, tiles: Packed, wanted: int, size: int) -> Pending:
    room, padded = 4 * wanted + 256, tiles.facts.shape[1]
    shape = len(ids), min(room + _MOST_AT_ONCE, size) + WIDTH
    limits = np.empty((2, padded), np.float32)
    limits[LIMIT], limits[GUESS] = np.nan, np.inf
    waiting = np.empty(shape, np.uint32), np.empty(shape, np.float32)
    return Pending(ids, room, limits, np.zeros((3, padded), np.int64), *waiting)


@inline
def _limit(offset: float, unit: float, bound: float) -> float:
    """A query's bound, as a lowered score."""
    limit = bound * unit - offset + QUANTIZED_UNDERFLOW
    return np.float32(-np.inf if bound == OVERFLOWED else limit)  # type: ignore[return-value]


@kernel
def _scan(
    metric: GapMetric,
    precision: Precision,
    panels: Packed,
    tiles: Packed,
    unit: float,
    bounds: Floats,
    guessing: Guessing,
    pending: Pending,
    start: int,
    stop: int,
    likely: Floats,
    scores: Singles,
) -> tuple[int, int]:
    """Scan these panels, or until a query has too many points waiting.

    Returns the next panel and, if it is time to score them, how many points wait.
    """
    (limits, guesses), counts, m = (pending.limits[LIMIT], pending.limits[GUESS]), pending.counts, len(pending.ids)
    for i in range(m):
        limits[i] = min(_limit(tiles.facts[OFFSET, i], unit, bounds[pending.ids[i]]), guesses[i])
    cached = min(_MOST_AT_ONCE, _CACHED_BYTES // (4 * panels.items.shape[1])) // PANEL
    while start < stop:
        # The first guesses come soon, while every point passes.
        last, is_full, waiting = min(start + max(1, min(cached, start + 2)), stop), False, 0
        seen = last / len(panels.items)
        for tile in range(len(tiles.items)):
            for panel in range(start, last):
                precision.score_tile(metric, panels, panel, tiles, tile, m == 1, scores)
                for lane in range(TILE):
                    i, lanes = tile * TILE + lane, load_panel(scores, lane * PANEL)
                    mask = lanes <= splat_like(lanes, limits[i])
                    while mask:
                        at, count = first_bit(mask), np.uint64(counts[WAITING, i])
                        mask &= mask - 1
                        pending.lowered[i, count] = scores[lane * PANEL + at]
                        pending.points[i, count] = panel * PANEL + at
                        counts[WAITING, i] += 1
            for i in range(tile * TILE, min((tile + 1) * TILE, m)):
                if counts[WAITING, i] > counts[NEXT_GUESS, i] or seen == 1:
                    _guess(panels.facts, tiles.facts, guessing, pending, i, seen, likely)
                is_full |= counts[WAITING, i] > pending.room
                waiting += counts[WAITING, i]
        start = last
        if is_full or seen == 1:
            return start, waiting
    return stop, 0


@step
def _guess(
    points: Singles,
    queries: Singles,
    guessing: Guessing,
    pending: Pending,
    i: int,
    seen: float,
    likely: Floats,
) -> None:
    """Lower the guess, and drop the points beyond it. A share `seen` of them has been scanned."""
    lowered, waiting, count = pending.lowered[i], pending.points[i], pending.counts[WAITING, i]
    # It is most unlikely that this many of the K nearest have come yet.
    expected = guessing.wanted * seen
    wanted = min(guessing.wanted, int(expected + 4 * math.sqrt(expected * (1 - seen)) + 4))
    if not 0 < wanted < count:
        return
    # A score is above its lowered one by at most twice their errors. It is nearly always by about
    # once the error of the steps, and all the more so for the K-th of many.
    times = 2 * (1.15 + 0.8 / math.sqrt(guessing.wanted))
    length, residual = times * queries[LENGTH, i], times * queries[RESIDUAL, i]
    for j in range(count):
        at = waiting[j]
        of_steps = points[RESIDUAL, at] * length + points[LENGTH, at] * residual
        likely[j] = lowered[j] + of_steps + 2 * points[ERROR, at]
    kth = kth_lowest(likely, count, wanted, wanted // (64 if seen == 1 else 8))
    kth += 2 * queries[ERROR, i]
    slack = guessing.share * abs(kth + queries[OFFSET, i]) + guessing.floor + 2 * QUANTIZED_UNDERFLOW
    guess = np.float32(kth + 2 * slack + abs(kth) * 2.0**-22)
    pending.limits[GUESS, i] = min(pending.limits[GUESS, i], guess)
    pending.limits[LIMIT, i] = limit = min(pending.limits[LIMIT, i], guess)
    kept = np.uint64(0)
    for j in range(count):
        value = lowered[j]
        lowered[kept], waiting[kept] = value, waiting[j]
        kept += np.uint64(value <= limit)
    pending.counts[WAITING, i], pending.counts[NEXT_GUESS, i] = kept, min(2 * int(kept) + 16, pending.room)


@kernel
def _check_guesses(
    queries: Singles, unit: float, bounds: Floats, pending: Pending, failed: Bools
) -> None:
    for i in range(len(failed)):
        limit = _limit(queries[OFFSET, i], unit, bounds[pending.ids[i]])
        failed[i] = not limit <= pending.limits[GUESS, i]


def _score_all(
    metric: GapMetric,
    groups: Ints,
    stored: Stored,
    rows: Ints,
    queries: Floats,
    lists: CandidateLists,
    pairs: Ints,
) -> None:
    table, factors = stored.table, stored.factors if len(stored.factors) else None
    step, count = WORK_A_CALL // (stored.dim + 128) + 1, len(pairs) - 2
    for start in range(0, count, step):
        stop_if_abandoned()
        some, is_last = pairs[start : start + step + 2], start + step >= count
        _score(metric, groups, table, factors, rows, queries, lists, some, is_last)


@kernel
def _pair_up(
    groups: Ints,
    queries: Singles,
    unit: float,
    bounds: Floats,
    per_row: float,
    pending: Pending,
    spared: int,
    together: int,
    pairs: Ints,
) -> int:
    """Empty the queues that are longer than `spared` into pairs of a query and a point.

    The points come `together` at a time, so that each is fetched once. Two more pairs pad the list.
    """
    counts, total, lowest = pending.counts, 0, 0
    while lowest < len(groups):
        stop, lowest = lowest + together, len(groups)
        for i in range(len(pending.ids)):
            count, query = counts[WAITING, i], pending.ids[i]
            if count <= spared:
                continue
            # With whole scores, a row that at best ties with the K-th may come too late to count.
            bound, kth = bounds[query], np.floor(bounds[query])
            nearer = _limit(queries[OFFSET, i], unit, kth - 1)
            for j in range(counts[PAIRED, i], count):
                point = pending.points[i, j]
                if point >= stop:
                    counts[PAIRED, i], lowest = j, point if point < lowest else lowest
                    break
                pairs[total, 0], pairs[total, 1] = query, point
                is_late = per_row > 0 and kth + per_row * groups[point, 0] > bound
                total += not (is_late and pending.lowered[i, j] > nearer)
            else:
                counts[PAIRED, i] = counts[WAITING, i] = counts[NEXT_GUESS, i] = 0
    pairs[total, 1] = pairs[total + 1, 1] = 0
    return total + 2


@kernel
def _score(
    metric: GapMetric,
    groups: Ints,
    table: Array,
    factors: Floats | None,
    rows: Ints,
    queries: Floats,
    lists: CandidateLists,
    pairs: Ints,
    is_last: bool,
) -> None:
    """Score all but the last two pairs, which are there to be fetched early."""
    width, dim = table.shape[1], queries.shape[1]
    whole = width & -WIDTH
    for at in range(len(pairs) - 2):
        query, point = pairs[at, 0], pairs[at, 1]
        row, first, copies = groups[point, 0], groups[point, 1], groups[point, 2]
        x, soon, q = table[row], table[groups[pairs[at + 2, 1], 0]], queries[query]
        factor, scores = 1.0 if factors is None else factors[row], splat(0.0)
        for axis in range(0, whole, WIDTH):
            prefetch_to_read(soon, axis)
            gaps = to_double(load(x, axis)) * splat(factor) - load(q, axis)
            scores = metric.fold.add(scores, metric.term(gaps))
        if whole < dim:
            last = to_double(load_first(x, whole, width - whole)) * splat(factor)
            last = with_spare_axis(last, width, dim, factor)
            scores = metric.fold.add(scores, metric.term(last - load_first(q, whole, dim - whole)))
        score = metric.fold.of_lanes(scores)
        if score < lists.sure[query]:
            lists.passed[query] += copies
            continue
        for slot in range(first, first + min(copies, lists.copies[query])):
            listed = score + lists.per_row * rows[slot]
            if listed > lists.bounds[query]:
                break
            append(lists, query, listed, slot)
    for query in range(len(lists.counts) * is_last):
        trim(lists, query)
