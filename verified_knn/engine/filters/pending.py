"""The points that wait in a scan: the guesses that thin them out, and their scores in doubles.

The waiting points give a *guess* at the query's final limit, which throws most of them out
unscored. Nothing rests on a guess: if the limit that the theorem allows ends up above it, the
query is scanned again without guessing. A projected point's lowered score says too little for a
guess, so there the most promising points are scored first.

Where scores are whole numbers and no vote needs the rows that tie with the K-th, *ties go by row*:
once K rows are listed, a later row that can at best tie with the last is dropped. This departs
from `filter_keeps_nearest`, which keeps every tie, and is tested and not proved.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from verified_knn._runtime.arrays import Bools, Floats, Ints, Singles
from verified_knn._runtime.interrupts import WORK_A_CALL, stop_if_abandoned
from verified_knn._runtime.jit import Binder, inline, kernel, step
from verified_knn._runtime.simd import (
    BYTE,
    DOUBLE,
    SINGLE,
    WIDTH,
    Lanes,
    count_bits,
    largest,
    load,
    load_as_doubles,
    load_first,
    maximum,
    minimum,
    prefetch_to_read,
    smallest,
    splat,
    store,
    sum_of,
    where,
)
from verified_knn.engine.error_bounds import QUANTIZED_UNDERFLOW
from verified_knn.engine.filters.candidates import (
    FLOOR,
    OVERFLOWED,
    RUN,
    SURE,
    Candidates,
    Request,
    close_list,
    limit_of,
    move_within,
    offer,
    open_list,
    size_of,
)
from verified_knn.engine.filters.quantize import ERROR, LENGTH, OFFSET, RESIDUAL
from verified_knn.engine.metrics import GapMetric, add_term
from verified_knn.engine.table.stored import (
    SCALE,
    UNIT,
    Stored,
    coordinates_at,
    direction,
    fetch_point,
)

MOST_AT_ONCE = 512  # points that a query meets between two guesses
# The rows of `Pending.counts`. A point whose row is after _LAST_ROW must beat the K-th score.
WAITING, NEXT_GUESS, _PAIRED, _LAST_ROW = range(4)
LIMIT, GUESS = range(2)  # the rows of `Pending.limits`. The first is the lower of the two
_WHOLE_BELOW = 2.0**30  # a bound below this is less than 1 above the K-th score
_LARGEST_SINGLE = float(np.finfo(np.float32).max)
_AHEAD = 2  # a row is fetched this many rows before it is read


class ScanJob(NamedTuple):
    """A scan's metric and points, and the arguments of one call of its `collect`."""

    metric: GapMetric
    stored: Stored
    queries: Floats
    ids: Ints
    request: Request
    out: Candidates
    is_due: Bools  # for each list, whether it needs another scan
    binder: Binder


class Pending(NamedTuple):
    """The queues of waiting points. Queue i is for query `ids[i]`, which fills list `lists[i]`."""

    ids: Ints
    lists: Ints
    facts: Singles  # of the queries, as packed
    unit: float  # turns a bound into the scale of the lowered scores, with room for rounding
    first: int  # the point that `points` counts from
    size: int  # how many points there are to scan
    room: int  # a query with more points waiting must have them scored
    limits: Singles  # (2, queries). Padding is NaN, and passes no test
    counts: Ints  # (4, queries)
    points: NDArray[np.uint32]
    lowered: Singles
    is_scored: Bools  # whether `lowered` has the score in doubles. Empty without a projection


def new_pending(
    ids: Ints, lists: Ints, facts: Singles, unit: float, span: range, room: int, is_projected: bool
) -> Pending:
    """Allocate the queues for a scan of the points in `span`. They need a `restart` before use."""
    first, size, padded = span.start, len(span), facts.shape[1]
    shape = len(ids), min(room + MOST_AT_ONCE, size) + WIDTH
    limits, counts = np.empty((2, padded), np.float32), np.empty((4, padded), np.int64)
    waiting = np.empty(shape, np.uint32), np.empty(shape, np.float32)
    is_scored = np.zeros((len(ids) * is_projected, shape[1]), bool)
    return Pending(ids, lists, facts, unit, first, size, room, limits, counts, *waiting, is_scored)


@inline
def restart(pending: Pending) -> None:
    limits, counts = pending.limits, pending.counts
    for i in range(limits.shape[1]):
        limits[LIMIT, i], limits[GUESS, i], counts[_LAST_ROW, i] = np.nan, np.inf, 2**62
        counts[WAITING, i] = counts[NEXT_GUESS, i] = counts[_PAIRED, i] = 0


@inline
def give_up(pending: Pending, i: int) -> None:
    """Let no more points through for this query, and make it count as a guess that was too low."""
    pending.limits[LIMIT, i] = pending.limits[GUESS, i] = np.nan
    pending.counts[WAITING, i] = 0


class Rescorer:
    """Scores the points that wait in doubles, and moves those within the bound to their lists.

    It sets `is_due` for each list whose bound then allows a limit above its guess.
    """

    def __init__(self, job: ScanJob, pending: Pending) -> None:
        metric, stored, queries, _, request, out, is_due, binder = job
        # The table is read in pieces, unless the queries are larger, and so are read only once.
        is_larger = pending.size * stored.itemsize > 8 * len(pending.ids) > 8
        together = stored.rows_in_cache if is_larger else pending.size
        self._pairing = partial(binder, _pair_up, stored.rows, out.bounds, pending, together)
        self._scoring = partial(binder, _score, metric, stored, queries)
        lists = request, out, pending, np.empty(request.room), is_due
        self._listing = partial(binder, _list, stored.rows, *lists)
        self._room, self._step = -1, WORK_A_CALL // (stored.width + 128) + 1

    def run(self, waiting: int, spared: int) -> None:
        """Take the queues that are longer than `spared`. At most `waiting` points wait."""
        if waiting > self._room:
            self._room = waiting + waiting // 4
            pairs, scores = np.empty((self._room + _AHEAD, 3), np.int64), np.empty(self._room)
            self._pair_up, self._score = self._pairing(pairs, scores), self._scoring(pairs, scores)
            self._list = self._listing(scores)
        count = self._pair_up(spared)
        for start in range(0, count, self._step):
            stop_if_abandoned()
            self._score(start, min(start + self._step, count))
        self._list(spared)


@inline
def limit(pending: Pending, i: int, bound: float) -> float:
    """Convert query i's bound to the scale of its lowered scores."""
    lowered = bound * pending.unit - pending.facts[OFFSET, i] + QUANTIZED_UNDERFLOW
    return np.float32(-np.inf if bound == OVERFLOWED else lowered)  # type: ignore[return-value]


@step
def guess(
    metric: GapMetric,
    stored: Stored,
    queries: Floats,
    pending: Pending,
    i: int,
    facts: Singles,
    request: Request,
    wanted: int,
    share: float,
    seen: float,
    likely: Floats,
) -> None:
    """Lower the guess, and drop the points beyond it.

    `facts` are of the points, a share `seen` of which has been scanned. A limit exceeds the K-th
    score by up to a `share` of it, plus the floor.
    """
    lowered, points, count = pending.lowered[i], pending.points[i], pending.counts[WAITING, i]
    # The points come in random order, so it is most unlikely that this many of the K have come.
    rank = int(wanted * seen + 4 * math.sqrt(wanted * seen * (1 - seen)) + 4)
    rank = rank if rank < wanted else wanted
    if not 0 < rank < count:
        return
    own, known, is_projected = pending.facts, count, len(pending.is_scored) > 0
    if is_projected:
        known = _score_lowest(metric, stored, queries[pending.ids[i]], pending, i, rank, likely)
    else:
        # Rounding to steps lowers a score by up to twice its error. It nearly always does by about
        # once, and all the more so for the K-th of many.
        times = 2 * (1.15 + 0.8 / math.sqrt(wanted))
        length, residual = times * own[LENGTH, i], times * own[RESIDUAL, i]
        for j in range(count):
            of_steps = facts[RESIDUAL, points[j]] * length + facts[LENGTH, points[j]] * residual
            likely[j] = lowered[j] + of_steps + 2 * facts[ERROR, points[j]]
    kth = kth_lowest(likely, known, rank, rank >> (6 if seen == 1 else 3)) + 2 * own[ERROR, i]
    floor = limit_of(request, pending.ids[i], FLOOR) * pending.unit
    slack = share * abs(kth + own[OFFSET, i]) + floor + 2 * QUANTIZED_UNDERFLOW
    guessed, kept = np.float32(kth + 2 * slack + abs(kth) * 2.0**-22), 0
    for row in range(2):
        if guessed < pending.limits[row, i]:
            pending.limits[row, i] = guessed
    highest = pending.limits[LIMIT, i]
    for j in range(count):
        value, at = lowered[j], np.uint64(kept)
        lowered[at], points[at] = value, points[j]
        if is_projected:
            is_scored, pending.is_scored[i, j] = pending.is_scored[i, j], False
            pending.is_scored[i, at] = is_scored and value <= highest and seen < 1
        kept += value <= highest
    pending.counts[WAITING, i], pending.counts[NEXT_GUESS, i] = kept, 2 * kept + 16


@inline
def _score_lowest(
    metric: GapMetric,
    stored: Stored,
    query: Floats,
    pending: Pending,
    i: int,
    rank: int,
    known: Floats,
) -> int:
    """Raise the lowest lowered scores of a query, `rank` or a few more, to the scores in doubles.

    Writes all those that have been raised so far to `known`, and returns their number.
    """
    lowered, points, is_scored = pending.lowered[i], pending.points[i], pending.is_scored[i]
    count, rows, found = pending.counts[WAITING, i], stored.rows[pending.first :], 0
    for j in range(count):
        known[j] = lowered[j]
    highest = kth_lowest(known, count, min(rank + rank // 2, count), rank // 4)
    for j in range(count):
        if lowered[j] <= highest and not is_scored[j]:
            fetch_point(stored, pending.first + points[j])
    for j in range(count):
        if lowered[j] <= highest and not is_scored[j]:
            score = _score_row(metric, stored, rows[points[j]], query, rows[points[j]])
            lowered[j], is_scored[j] = min(limit(pending, i, score), _LARGEST_SINGLE), True
        known[found] = lowered[j]
        found += is_scored[j]
    return found


@kernel
def _pair_up(
    rows: Ints,
    bounds: Floats,
    pending: Pending,
    together: int,
    pairs: Ints,
    scores: Floats,
    spared: int,
) -> int:
    """Write each pair's query, row and place among the scores, and return how many there are.

    The points come `together` at a time, so that each is fetched once for all the queries.
    """
    counts, total, lowest = pending.counts, 0, 0
    while lowest < pending.size:
        stop, lowest, first = lowest + together, pending.size, 0
        for i in range(len(pending.ids)):
            count, j, points = counts[WAITING, i], counts[_PAIRED, i], pending.points[i]
            if count <= spared:
                continue
            nearer = limit(pending, i, np.floor(bounds[pending.lists[i]]) - 1)
            while j < count and points[j] < stop:
                row = rows[pending.first + points[j]]
                if row > counts[_LAST_ROW, i] and pending.lowered[i, j] > nearer:
                    scores[first + j] = np.inf
                else:
                    pairs[total, 0], pairs[total, 1] = pending.ids[i], row
                    pairs[total, 2], total = first + j, total + 1
                j += 1
            if j < count and points[j] < lowest:
                lowest = points[j]
            counts[_PAIRED, i], first = j, first + count
    for ahead in range(total, total + _AHEAD):
        pairs[ahead, 1] = 0
    return total


@kernel
def _score(
    metric: GapMetric,
    stored: Stored,
    queries: Floats,
    pairs: Ints,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    for at in range(start, stop):
        row, query, soon = pairs[at, 1], queries[pairs[at, 0]], pairs[at + _AHEAD, 1]
        out[pairs[at, 2]] = _score_row(metric, stored, row, query, soon)


@kernel
def collect_among(
    metric: GapMetric,
    stored: Stored,
    queries: Floats,
    ids: Ints,
    request: Request,
    out: Candidates,
    points: Ints,
    count: int,
) -> None:
    """List the candidates without a scan, when only the first `count` of `points` are living."""
    for i in range(len(ids)):
        open_list(request, ids[i], out, i)
        for at, point in enumerate(points[:count]):
            soon = stored.rows[points[min(at + _AHEAD, count - 1)]]
            out.scratch[0] = _score_row(metric, stored, stored.rows[point], queries[ids[i]], soon)
            if out.scratch[0] <= out.bounds[i]:
                offer(request, ids[i], out, i, 1, point)
        close_list(out, i)


@inline
def _score_row(metric: GapMetric, stored: Stored, row: int, query: Floats, soon: int) -> float:
    """Return a row's score in doubles, and meanwhile start loading the row `soon`."""
    # With a constant type of item, a loop is compiled without a branch.
    if stored.item_type == DOUBLE:
        scores = _whole_vectors(metric, stored, DOUBLE, row, query, soon)
    elif stored.item_type == SINGLE:
        scores = _whole_vectors(metric, stored, SINGLE, row, query, soon)
    elif stored.item_type == BYTE:
        scores = _whole_vectors(metric, stored, BYTE, row, query, soon)
    else:
        scores = _whole_vectors(metric, stored, stored.item_type, row, query, soon)
    axis, dim = stored.width & -WIDTH, len(query)
    if axis < dim:
        gaps = coordinates_at(stored, row, axis) - load_first(query, axis, dim - axis)
        scores = add_term(metric, scores, gaps)
    return float(sum_of(scores) if metric.is_sum else largest(scores))


@inline
def _whole_vectors(
    metric: GapMetric, stored: Stored, item_type: int, row: int, query: Floats, soon: int
) -> Lanes:
    """Return a row's score, lane by lane, on the axes that fill whole vectors."""
    scores, width = splat(0.0), stored.width
    is_direction = metric.gap_power == 2 and len(stored.factors) > 0
    scale = stored.factors[row, SCALE] if is_direction else 1.0
    unit = stored.factors[row, UNIT] if is_direction else 1.0
    for axis in range(0, width & -WIDTH, WIDTH):
        prefetch_to_read(stored.memory, (soon * width + axis) * abs(item_type))
        x = load_as_doubles(stored.memory, item_type, row * width + axis, WIDTH)
        x = direction(x, scale, unit, item_type == DOUBLE) if is_direction else x
        scores = add_term(metric, scores, x - load(query, axis))
    return scores


@kernel
def _list(
    rows: Ints,
    request: Request,
    out: Candidates,
    pending: Pending,
    scratch: Floats,
    failed: Bools,
    scores: Floats,
    spared: int,
) -> None:
    """Move the scored points of each queue that is longer than `spared` to their query's list."""
    counts, room, first = pending.counts, request.room - RUN, 0
    for i in range(len(pending.ids)):
        query, own = pending.ids[i], pending.lists[i]
        if counts[WAITING, i] > spared:
            start, sure = own * request.room, limit_of(request, query, SURE)
            end, bound = start + out.starts[own + 1], out.bounds[own]
            for j in range(counts[WAITING, i]):
                score, point = scores[first + j], pending.first + pending.points[i, j]
                if score < sure:
                    out.passed[own] += size_of(request, point)
                    continue
                out.scores[end], out.points[end] = score, point
                end += score <= bound
                if end - start > room:
                    end = _trim(request, query, out, own, start, end)
                    if end - start > room // 2:
                        out.bounds[own], end = OVERFLOWED, start
                    bound = out.bounds[own]
            end = _trim(request, query, out, own, start, end)
            if request.by_row and end - start >= request.wanted and out.bounds[own] < _WHOLE_BELOW:
                end, counts[_LAST_ROW, i] = _drop_late_ties(
                    rows, request.wanted, out, own, start, end, scratch
                )
            out.starts[own + 1] = end - start
            first += counts[WAITING, i]
            counts[WAITING, i] = counts[_PAIRED, i] = counts[NEXT_GUESS, i] = 0
        if spared == 0:  # the scan is over
            failed[own] |= not limit(pending, i, out.bounds[own]) <= pending.limits[GUESS, i]


@step
def _trim(request: Request, query: int, out: Candidates, i: int, start: int, end: int) -> int:
    """Lower bound i by the scores in its list, and return where the list then ends."""
    if 0 < request.wanted <= end - start:
        kth = kth_lowest(out.scores[start:], end - start, request.wanted, 0)
        bound = request.margin * kth + limit_of(request, query, FLOOR)
        if bound < out.bounds[i]:
            out.bounds[i] = bound
            return move_within(out, start, end, start, i)
    return end


@inline
def _drop_late_ties(
    rows: Ints, wanted: int, out: Candidates, i: int, start: int, end: int, scratch: Floats
) -> tuple[int, int]:
    """Drop from list i the points at its last score that come after its K first rows.

    Returns where the list then ends, and the last of those rows.
    """
    for at in range(start, end):
        scratch[at - start] = rows[out.points[at]]
    last = int(kth_lowest(scratch, end - start, wanted, 0))
    for at in range(start, end):
        if rows[out.points[at]] > last and out.scores[at] == np.floor(out.bounds[i]):
            out.scores[at] = np.inf
    return move_within(out, start, end, start, i), last


@step
def kth_lowest(values: Floats, count: int, wanted: int, spare: int) -> float:
    """Return a value of rank `wanted` to `wanted + spare`, among the first `count` values.

    It bisects their range. They are finite, and the vector after them is overwritten.
    """
    store(values, count, splat(np.nan))
    lows, highs = splat(np.inf), splat(-np.inf)
    for at in range(0, count, WIDTH):
        lows, highs = minimum(load(values, at), lows), maximum(load(values, at), highs)
    low, high, rank = smallest(lows), largest(highs), count
    while low < high and rank > wanted + spare:
        half = (low + high) / 2
        middle, below = splat(half if half < high else low), 0
        lows, highs = splat(np.inf), splat(-np.inf)
        for at in range(0, count, WIDTH):
            lanes = load(values, at)
            is_below = lanes <= middle
            below += count_bits(is_below)
            highs = maximum(where(is_below, lanes, splat(-np.inf)), highs)
            lows = minimum(where(is_below, splat(np.inf), lanes), lows)
        if below < wanted:
            low = smallest(lows)
        else:
            high, rank = largest(highs), below
    return float(high)
