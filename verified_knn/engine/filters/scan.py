"""The brute-force filter's inner loop: from lowered scores to candidates.

A point whose lowered score is within the query's limit waits, and is scored in doubles as late as
possible. Meanwhile the K-th lowest of the waiting scores gives a *guess* at the final limit, which
throws most of them out unscored. Nothing rests on the guess: if the limit that the theorem allows
ends up above it, the query has `failed`, and is scanned again without guessing.
"""

from typing import NamedTuple

import numpy as np

from verified_knn.engine.error_bounds import QUANTIZED_UNDERFLOW
from verified_knn.engine.filters.candidates import (
    FEW,
    OVERFLOWED,
    RUN,
    CandidateLists,
    append,
    offer_copies,
)
from verified_knn.engine.filters.quantize import (
    PANEL,
    TILE,
    Packed,
    Precision,
    Quantizer,
    load_panel,
)
from verified_knn.engine.filters.stored import Stored, fetch, read
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Bools, Floats, Ints, Singles
from verified_knn.engine.runtime.interrupts import WORK_A_CALL, stop_if_abandoned
from verified_knn.engine.runtime.jit import ZERO, inline, kernel, step
from verified_knn.engine.runtime.simd import (
    WIDTH,
    count_bits,
    first_bit,
    load,
    splat,
    splat_like,
    store,
)

_CACHED_ITEMS = 2**16  # the tiles that meet a panel together should stay in the second-level cache
_CACHED_CELLS = 2**15  # and so should the rows that are scored together


class PackedRegion(NamedTuple):
    """Distinct points that share a quantizer."""

    quantizer: Quantizer
    unit: float  # turns a bound into the scale of the lowered scores, with room for rounding
    panels: Packed
    rows: Ints  # each point's first row
    groups: Ints  # (points, 2): its first slot, and how many it fills


class Pending(NamedTuple):
    """The points that wait to be scored. Entry i is for query `ids[i]`."""

    ids: Ints
    tiles: Packed
    wanted: int  # K, or 0 for no guessing
    limits: Singles  # the lower of the limit and the guess. Padding is NaN and passes no test
    guesses: Singles
    lowered: Singles
    points: Ints
    counts: Ints
    failed: Bools  # by query
    tile_scores: Singles
    scratch: Floats


def new_pending(ids: Ints, tiles: Packed, wanted: int, dim: int, failed: Bools) -> Pending:
    size = len(tiles.offsets)
    shape = len(ids), 2 * wanted + 16 + 2 * PANEL
    limits, guesses = np.empty((2, size), np.float32)
    limits[:], guesses[:] = np.nan, np.inf
    waiting = np.empty(shape, np.float32), np.empty(shape, np.int64), np.zeros(size, np.int64)
    scratch = np.empty(TILE * PANEL, np.float32), np.empty(RUN + dim)
    return Pending(ids, tiles, wanted, limits, guesses, *waiting, failed, *scratch)


def scan(
    metric: GapMetric,
    precision: Precision,
    region: PackedRegion,
    stored: Stored,
    queries: Floats,
    lists: CandidateLists,
    pending: Pending,
) -> None:
    panels, m = len(region.panels.items), len(pending.ids)
    step = max(1, 4 * WORK_A_CALL // (max(m, 1) * PANEL * (stored.dim + 128)))
    for start in range(0, panels, step):
        stop_if_abandoned()
        stop = min(start + step, panels)
        if not _scan(metric, precision, region, stored, queries, lists, pending, start, stop):
            return
    if pending.wanted > FEW:
        _score_together(metric, region, stored, queries, lists, pending)
        _scan(metric, precision, region, stored, queries, lists, pending, panels, panels)


def _score_together(
    metric: GapMetric,
    region: PackedRegion,
    stored: Stored,
    queries: Floats,
    lists: CandidateLists,
    pending: Pending,
) -> None:
    """For large K: read each row once for all the queries, and find the K-th score with no heap."""
    _guess_for_all(region, lists, pending)
    ids, wanted, longest = pending.ids, pending.wanted, int(pending.counts.max())
    scores, done = np.full((len(ids), longest + wanted), np.inf), np.zeros(len(ids), np.int64)
    scores[:, longest:] = lists.best[ids]
    cached = _CACHED_CELLS // stored.dim + 1
    step = cached * (WORK_A_CALL // (len(ids) * _CACHED_CELLS) + 1)
    for start in range(0, len(region.rows), step):
        stop_if_abandoned()
        stops = np.arange(start, min(start + step, len(region.rows)), cached) + cached
        _score_waiting(metric, region.rows, stored, queries, pending, stops, done, scores)
    kth = np.partition(scores, wanted - 1)[:, wanted - 1]
    lists.bounds[ids] = np.minimum(lists.bounds[ids], lists.margin * kth + lists.floor)
    _offer_scored(region.groups, lists, pending, scores)


@kernel
def _guess_for_all(region: PackedRegion, lists: CandidateLists, pending: Pending) -> None:
    for i in range(len(pending.ids)):
        if pending.wanted < pending.counts[i]:
            _guess(region, lists, pending, i)


@kernel
def _score_waiting(
    metric: GapMetric,
    rows: Ints,
    stored: Stored,
    queries: Floats,
    pending: Pending,
    stops: Ints,
    done: Ints,
    scores: Floats,
) -> None:
    """The points of each query wait in rising order. Score those below each stop in turn."""
    for stop in stops:
        for i in range(len(pending.ids)):
            j, points, query = done[i], pending.points[i], queries[pending.ids[i]]
            while j < pending.counts[i] and points[j] < stop:
                (point,) = read(stored, rows[points[j]], pending.scratch[RUN:])
                scores[i, j], j = _score(metric, point, query, pending.scratch), j + 1
            done[i] = j


@kernel
def _offer_scored(groups: Ints, lists: CandidateLists, pending: Pending, scores: Floats) -> None:
    for i in range(len(pending.ids)):
        query = pending.ids[i]
        for j in range(pending.counts[i]):
            slot, copies = groups[pending.points[i, j], 0], groups[pending.points[i, j], 1]
            if copies > 1 or not append(lists, query, scores[i, j], slot):
                offer_copies(lists, query, scores[i, j], slot, copies, pending.scratch)
        pending.counts[i] = 0


@kernel
def _scan(
    metric: GapMetric,
    precision: Precision,
    region: PackedRegion,
    stored: Stored,
    queries: Floats,
    lists: CandidateLists,
    pending: Pending,
    start: int,
    stop: int,
) -> bool:
    """Scan these panels. False once every query's list has overflowed.

    After the last one it scores what waits and checks the guesses. With a large K, that takes one
    more call, for no panels.
    """
    tiles, limits, scores, m = pending.tiles, pending.limits, pending.tile_scores, len(pending.ids)
    room, left = pending.lowered.shape[1] - 2 * PANEL, 0
    for i in range(m):
        limits[i] = min(_limit(region, lists, pending, i), pending.guesses[i])
        left += limits[i] > -np.inf
    together = max(8, _CACHED_ITEMS // (TILE * tiles.items.shape[1]))
    for first in range(0, len(tiles.items), together):
        for panel in range(start, stop):
            if left == 0:
                return False
            for tile in range(first, min(first + together, len(tiles.items))):
                precision.score_tile(metric, region.panels, panel, tiles, tile, m == 1, scores)
                for lane in range(TILE):
                    i, lanes = tile * TILE + lane, load_panel(scores, lane * PANEL)
                    mask = lanes <= splat_like(lanes, limits[i])
                    if mask:
                        count = pending.counts[i]
                        while mask:
                            at = first_bit(mask)
                            mask &= mask - 1
                            pending.lowered[i, count] = scores[lane * PANEL + at]
                            pending.points[i, count] = panel * PANEL + at
                            count += 1
                        pending.counts[i] = count
                        if count > room:
                            _make_room(metric, region, stored, queries, lists, pending, i, room)
                            left -= limits[i] == -np.inf
    if stop == len(region.panels.items) and (start == stop or pending.wanted <= FEW):
        for i in range(m):
            _make_room(metric, region, stored, queries, lists, pending, i, ZERO)
            if not _limit(region, lists, pending, i) <= pending.guesses[i]:
                pending.failed[pending.ids[i]] = True
    return True


@inline
def _limit(region: PackedRegion, lists: CandidateLists, pending: Pending, i: int) -> float:
    """The query's bound, as a lowered score."""
    bound = lists.bounds[pending.ids[i]]
    limit = bound * region.unit - pending.tiles.offsets[i] + QUANTIZED_UNDERFLOW
    return np.float32(-np.inf if bound == OVERFLOWED else limit)  # type: ignore[return-value]


@step
def _make_room(
    metric: GapMetric,
    region: PackedRegion,
    stored: Stored,
    queries: Floats,
    lists: CandidateLists,
    pending: Pending,
    i: int,
    room: int,
) -> None:
    """Throw out the points beyond a new guess. If that leaves too many, score them."""
    lowered, points, query, kth = pending.lowered[i], pending.points[i], pending.ids[i], np.inf
    if 0 < pending.wanted < pending.counts[i]:
        kth = _guess(region, lists, pending, i)
        if 2 * pending.counts[i] <= room + pending.wanted and room > 0:
            return
    count, pending.counts[i] = pending.counts[i], 0
    # The likeliest go first, and their bound then spares some of the others.
    for turn in range(2):
        for j in range(count):
            if (lowered[j] > kth) == turn and lowered[j] <= pending.limits[i]:
                fetch(stored, region.rows[points[min(j + 1, count - 1)]])
                (point,) = read(stored, region.rows[points[j]], pending.scratch[RUN:])
                score = _score(metric, point, queries[query], pending.scratch)
                slot, copies = region.groups[points[j], 0], region.groups[points[j], 1]
                is_tie = (
                    lists.wanted > 0 and lists.margin * score + lists.floor >= lists.bounds[query]
                )
                if is_tie and copies == 1 and append(lists, query, score, slot):
                    continue
                offer_copies(lists, query, score, slot, copies, pending.scratch)
                pending.limits[i] = min(pending.guesses[i], _limit(region, lists, pending, i))


@step
def _guess(region: PackedRegion, lists: CandidateLists, pending: Pending, i: int) -> float:
    """Lower the guess, and drop the points beyond it. Returns about the K-th lowered score."""
    lowered, points, count = pending.lowered[i], pending.points[i], pending.counts[i]
    kth, error, panels, tiles = (
        _about_kth(lowered, count, pending.wanted),
        0.0,
        region.panels,
        pending.tiles,
    )
    per_step = 2.0 * panels.slack * tiles.steps[i]
    for j in range(count):
        if lowered[j] <= kth:
            error = max(error, panels.errors[points[j]] + per_step * panels.steps[points[j]])
    # A true score is above its lowered one by at most twice the errors of its two points.
    error += tiles.errors[i]
    score = abs(kth + tiles.offsets[i]) + 2 * error
    share = region.quantizer.error + lists.margin - 1 + 2.0**-20
    slack = 2 * (error + share * score + lists.floor * region.unit)
    pending.guesses[i] = min(pending.guesses[i], kth + slack + 4 * QUANTIZED_UNDERFLOW)
    pending.limits[i] = limit = min(pending.limits[i], pending.guesses[i])
    kept = 0
    for j in range(count):
        value = lowered[j]
        lowered[kept], points[kept] = value, points[j]
        kept += value <= limit
    pending.counts[i] = kept
    return kth


@inline
def _about_kth(values: Singles, count: int, wanted: int) -> float:
    """By bisection, a number that `wanted` of the values are at or below, and not many more."""
    low = high = float(values[0])
    for j in range(count):
        low, high = min(low, values[j]), max(high, values[j])
    store(values, count, splat_like(load_panel(values, 0), np.inf))
    for _ in range(48):
        middle, below = np.float32((low + high) / 2), 0
        if not low < middle < high:
            break
        for j in range(0, count, PANEL):
            lanes = load_panel(values, j)
            below += count_bits(lanes <= splat_like(lanes, middle))
        low, high = (float(middle), high) if below < wanted else (low, float(middle))
        if wanted <= below <= wanted + wanted // 64:
            break
    return high


@inline
def _score(metric: GapMetric, point: Floats, query: Floats, scratch: Floats) -> float:
    dim, axis = len(point), 0
    a = b = splat(0.0)  # two sums, so that one addition need not wait for the last
    while axis + 2 * WIDTH <= dim:
        a = metric.fold.add(a, metric.term(load(point, axis) - load(query, axis)))
        b = metric.fold.add(b, metric.term(load(point, axis + WIDTH) - load(query, axis + WIDTH)))
        axis += 2 * WIDTH
    if axis + WIDTH <= dim:
        a = metric.fold.add(a, metric.term(load(point, axis) - load(query, axis)))
        axis += WIDTH
    if axis < dim:
        store(scratch, 0, splat(0.0))
        for rest in range(axis, dim):
            scratch[rest - axis] = point[rest] - query[rest]
        b = metric.fold.add(b, metric.term(load(scratch, 0)))
    return metric.fold.of_lanes(metric.fold.add(a, b))
