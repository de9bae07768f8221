"""The filter for sparse rows: for each column, a list of the points that have a value there.

The metric combines a score from `base + size` and `overlaps`: the query's base, the point's size,
and the overlap in each column that they share. So a point that the query does not *touch* scores by
its size alone. The points are in the exact order of (that score, row), so of the untouched ones the
first K will do. Under a metric of gaps, a point's *size* is its score from the origin. The column
-1 is for a value that a layout adds.

The lists of common columns are long, and often add little. The other lists are read first, and give
a bound. Long lists that could not bring an untouched point within it are then *skipped*, and only
looked up for the touched points that they could. That is MaxScore (Turtle and Flood, 1995).
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from verified_knn._runtime.arrays import Array, Bools, Floats, Ints, SmallInts
from verified_knn._runtime.interrupts import WORK_A_CALL, stop_if_abandoned
from verified_knn._runtime.jit import inline, kernel, step
from verified_knn._runtime.memory import require_memory
from verified_knn._runtime.simd import WIDTH, count_bits, load, load_as_doubles, splat, store
from verified_knn.engine.error_bounds import OVERLAP_ERROR
from verified_knn.engine.filters.candidates import (
    Candidates,
    Request,
    close_list,
    offer,
    open_list,
    size_of,
    tighten,
)
from verified_knn.engine.metrics import Metric
from verified_knn.engine.table.rows import SparseRows

Points: TypeAlias = NDArray[np.uint32]  # unsigned, so that indexing need not test for a sign
_POINTS_A_POSTING = 8  # with no more, scanning all points is quicker than listing the touched
_LONG = 64  # a list is long if it has one point in this many
_HEADROOM = 1.25  # times what the skipped lists can add, so that few points need a look-up


class Postings(NamedTuple):
    """The inverted lists: that of `columns[i]` has `points[starts[i]:starts[i + 1]]`.

    Attributes:
        values: Aligned with `points`.
        slots: For each long list, its row in the next two arrays. It is -1 for any other.
        extremes: (long lists, 2) The lowest and the highest value.
        bitmaps: For each run of 32 points: a bit for each that is in the list, and above those
            bits, where in `values` the first of them is.
    """

    columns: SmallInts
    starts: Ints
    points: Points
    values: Floats
    slots: SmallInts
    extremes: Floats
    bitmaps: Ints


class InvertedQueries(NamedTuple):
    """Sparse queries in CSR form, with the base that each adds to its scores."""

    starts: Ints
    columns: SmallInts
    values: Floats
    bases: Floats

    @classmethod
    def of(cls, rows: SparseRows, bases: Floats) -> "InvertedQueries":
        return cls(rows.starts, rows.columns, rows.values, bases)


class _Touched(NamedTuple):
    """Scratch for one query at a time, which is clear again after it."""

    points: Points
    marks: Bools
    overlaps: Floats


class _Waiting(NamedTuple):
    """Scratch for a query's long lists that can only add to an overlap, the longest first."""

    lists: Ints
    values: Floats  # the query's
    gains: Floats  # the most that each can add


class InvertedLists:
    """A `Filter` whose work goes with the stored values in each query's columns."""

    block_size, spare_room = 512, 256

    def __init__(self, points: SparseRows, metric: Metric, sizes: Floats, levels: Array) -> None:
        """Index the points. Their `levels` rise, and are equal just where untouched ones tie."""
        n, stored = len(points), len(points.values)
        require_memory(56 * stored + 64 * n, f"an index of {n:,} rows and {stored:,} values")
        self._metric, self._levels, self._postings = metric, levels, _invert(points)
        self._sizes = np.append(sizes, np.full(WIDTH, np.nan))  # padded to load whole vectors
        self._least = float(sizes.min())

    def collect(
        self, queries: InvertedQueries, ids: Ints, request: Request, out: Candidates
    ) -> None:
        done, n = 0, len(self._sizes)
        touched = _Touched(np.empty(n, np.uint32), np.zeros(n, bool), np.zeros(n))
        most = len(self._postings.bitmaps)
        scratch = touched, _Waiting(np.empty(most, np.int64), np.empty(most), np.empty(most))
        job = self._metric, self._postings, self._sizes, self._least, queries, ids, request, out
        while done < len(ids):
            stop_if_abandoned()
            done = _collect(*job, *scratch, done)

    def unlisted_ties(self, queries: InvertedQueries, query: int, tied: Ints) -> Ints:
        """Return the untouched points that tie with these listed ones, and were left out."""
        postings, untouched = self._postings, np.ones(len(self._levels), bool)
        own = queries.columns[queries.starts[query] : queries.starts[query + 1]]
        found = postings.columns.searchsorted(own)
        for i in found[np.append(postings.columns, -1)[found] == own].tolist():
            untouched[postings.points[postings.starts[i] : postings.starts[i + 1]]] = False
        if len(tied := tied[untouched[tied]]) == 0:
            return tied
        start = tied.max() + 1
        stop = self._levels.searchsorted(self._levels[start - 1], "right")
        return np.asarray(start + untouched[start:stop].nonzero()[0])

    def may_have_unlisted(
        self, queries: InvertedQueries, owners: Ints, points: Ints, scores: Floats
    ) -> Bools:
        """Flag at least each untouched candidate whose level a later point shares."""
        is_followed = self._levels.take(points + 1, mode="clip") == self._levels[points]
        untouched = self._metric.combine(queries.bases[owners] + self._sizes[points], 0.0)
        return np.asarray(is_followed & (scores == untouched))


def _invert(points: SparseRows) -> Postings:
    """Sort the values by column, by counting. If most columns are empty, those get no list."""
    stored = len(points.values)
    lists: Array
    if points.width <= min(4 * stored, 2**30):
        columns, lists = np.arange(-1, points.width, dtype=np.int32), points.columns + 1
    else:
        columns, lists = np.unique(points.columns, return_inverse=True)
    lengths, slots = np.bincount(lists, minlength=len(columns)), np.full(len(columns), -1, np.int32)
    starts, long = np.append(0, lengths.cumsum()), (lengths > len(points) // _LONG).nonzero()[0]
    slots[long] = np.arange(len(long))
    bitmaps = np.zeros((len(long), len(points) // 32 + 1), np.int64)
    lookups = slots, np.empty((len(long), 2)), bitmaps
    values = np.zeros(stored + 1)  # a look-up may read one too far
    postings = Postings(columns, starts, np.empty(stored, np.uint32), values, *lookups)
    _fill(points.starts, lists.astype(np.int32, copy=False), points.values, starts.copy(), postings)
    return postings


@kernel
def _fill(starts: Ints, lists: SmallInts, values: Floats, ends: Ints, out: Postings) -> None:
    for point in range(len(starts) - 1):
        for i in range(starts[point], starts[point + 1]):
            at = ends[lists[i]]
            out.points[at], out.values[at] = point, values[i]
            ends[lists[i]] += 1
    for i, slot in enumerate(out.slots):
        if slot >= 0:
            low, high, bitmaps = np.inf, -np.inf, out.bitmaps[slot]
            for at in range(out.starts[i], out.starts[i + 1]):
                point = int(np.int64(out.points[at]))
                low, high = min(low, out.values[at]), max(high, out.values[at])
                bitmaps[point >> 5] = (bitmaps[point >> 5] or at << 32) | 1 << (point & 31)
            out.extremes[slot, 0], out.extremes[slot, 1] = low, high


@kernel
def _collect(
    metric: Metric,
    postings: Postings,
    sizes: Floats,
    least: float,
    queries: InvertedQueries,
    ids: Ints,
    request: Request,
    out: Candidates,
    touched: _Touched,
    waiting: _Waiting,
    done: int,
) -> int:
    """List candidates from query `done` on, and return how far it got. No size is below `least`."""
    n, (listed, marks, overlaps), work = len(sizes) - WIDTH, touched, 0
    for i in range(done, len(ids)):
        if 16 * work > WORK_A_CALL:
            return i
        query, base = ids[i], queries.bases[ids[i]]
        count, n_long, unread = _read_short(metric, postings, queries, query, touched, waiting)
        # The lists that wait can only lower a score, so the scores so far give a bound.
        open_list(request, query, out, i)
        bound = out.bounds[i]
        for point in listed[: count * (n_long > 0 and request.wanted > 0)]:
            score = metric.combine(base + sizes[point], overlaps[point])
            if score < bound:
                out.scratch[0] = score
                tighten(request, query, out, i, 1, int(np.int64(point)))
                bound = out.bounds[i]
        skipped, gain, saved = _to_skip(metric, postings, waiting, n_long, base + least, bound)
        scans_all = (count + unread - saved) * _POINTS_A_POSTING >= n + 2 * saved
        if scans_all or _at_best(metric, base + least, 0.0, gain) <= bound:
            skipped, gain, scans_all = 0, 0.0, scans_all or request.wanted == 0
        for at in range(n_long - 1, skipped - 1, -1):
            found, value = waiting.lists[at], waiting.values[at]
            count = _read(metric, postings, found, value, touched, count, not scans_all)
        work += count + unread + scans_all * n
        open_list(request, query, out, i)
        out.bounds[i] = bound
        for point in listed[: count * (not scans_all)]:
            size, overlap = base + sizes[point], overlaps[point]
            overlaps[point] = 0.0
            if _at_best(metric, size, overlap, gain) <= bound:
                overlap = _look_up(metric, postings, waiting, skipped, point, overlap)
                score = metric.combine(size, overlap)
                if score <= bound:
                    _offer_one(request, query, out, i, score, int(np.int64(point)))
                    bound = out.bounds[i]
        for first in range(0, n * scans_all, WIDTH):
            scores = metric.combine(splat(base) + load(sizes, first), load(overlaps, first))
            mask = scores <= splat(out.bounds[i])
            if mask and request.wanted:
                mask &= splat(0.0) < load_as_doubles(marks, 1, first, WIDTH)
            if mask:
                store(out.scratch, 0, scores)
                _offer(request, query, out, i, mask, first)
        is_beyond = out.bounds[i] < metric.combine(base + least, 0.0)
        at, left = 0, 0 if is_beyond else request.wanted
        while at < n and left > 0:
            if not marks[at] and size_of(request, at):
                _offer_one(request, query, out, i, metric.combine(base + sizes[at], 0.0), at)
                left -= 1
            at += 1
        close_list(out, i)
        for point in listed[: count * (not scans_all)]:
            marks[point] = False
        for at in range(n * scans_all):
            overlaps[at], marks[at] = 0.0, False
    return len(ids)


@inline
def _to_skip(
    metric: Metric, postings: Postings, waiting: _Waiting, count: int, size: float, bound: float
) -> tuple[int, float, int]:
    """Count the first waiting lists that leave an untouched point well beyond the bound.

    Also returns the most that they can add, and their total length.
    """
    skipped, gain, length = 0, 0.0, 0
    while skipped < count and bound < metric.combine(
        size, _HEADROOM * (gain + waiting.gains[skipped])
    ):
        gain += waiting.gains[skipped]
        length += _length(postings, waiting.lists[skipped])
        skipped += 1
    return skipped, gain, length


@inline
def _read_short(
    metric: Metric,
    postings: Postings,
    queries: InvertedQueries,
    query: int,
    touched: _Touched,
    waiting: _Waiting,
) -> tuple[int, int, int]:
    """Read a query's lists, but for those that may wait.

    Returns how many points are touched, how many lists wait, and their total length.
    """
    count, n_long, unread, (lists, values, gains) = 0, 0, 0, waiting
    for at in range(queries.starts[query], queries.starts[query + 1]):
        found, value = _list_for(postings, queries.columns[at]), queries.values[at]
        if found < 0:
            continue
        gain = _most_added(metric, postings, found, value)
        if gain < 0:
            count = _read(metric, postings, found, value, touched, count, True)
            continue
        j, length = n_long, _length(postings, found)
        while j > 0 and _length(postings, lists[j - 1]) < length:
            lists[j], values[j], gains[j], j = lists[j - 1], values[j - 1], gains[j - 1], j - 1
        lists[j], values[j], gains[j] = found, value, gain
        n_long, unread = n_long + 1, unread + length
    return count, n_long, unread


@inline
def _read(
    metric: Metric,
    postings: Postings,
    i: int,
    value: float,
    touched: _Touched,
    count: int,
    to_list: bool,
) -> int:
    """Add the overlaps of list i with a query's value. Returns the new `count` of listed points."""
    (listed, marks, overlaps), start, stop = touched, postings.starts[i], postings.starts[i + 1]
    points, values = postings.points[start:stop], postings.values[start:stop]
    for entry in range(len(points)):
        point = points[entry]
        overlaps[point] += metric.overlap(values[entry], value)  # type: ignore[misc]
        if to_list:
            listed[np.uint64(count)], count = point, count + (not marks[point])
        marks[point] = True
    return count


@inline
def _most_added(metric: Metric, postings: Postings, i: int, value: float) -> float:
    """Return list i's highest overlap with a value, or -1 if the list is short or can subtract."""
    slot = postings.slots[i]
    if slot < 0:
        return -1.0
    low, high = postings.extremes[slot, 0], postings.extremes[slot, 1]
    most = 0.0
    for x in low, high, min(max(value, low), high):
        overlap = metric.overlap(x, value)  # type: ignore[misc]
        if overlap < 0:
            return -1.0
        most = max(most, overlap)
    return most


@inline
def _at_best(metric: Metric, size: float, overlap: float, gain: float) -> float:
    """Bound a point's computed score from below, if its unread lists can add up to `gain`."""
    return float(metric.combine(size, overlap + gain + OVERLAP_ERROR * (abs(overlap) + gain)))


@inline
def _look_up(
    metric: Metric, postings: Postings, waiting: _Waiting, count: int, point: int, overlap: float
) -> float:
    """Return a point's `overlap` plus what the first `count` waiting lists add to it."""
    bit = 1 << (np.int64(point) & 31)
    for at in range(count - 1, -1, -1):
        word = postings.bitmaps[postings.slots[waiting.lists[at]], point >> 5]
        theirs = postings.values[np.uint64((word >> 32) + count_bits(word & (bit - 1)))]
        overlap += metric.overlap(theirs, waiting.values[at]) * ((word & bit) != 0)  # type: ignore[misc]
    return overlap


@inline
def _length(postings: Postings, i: int) -> int:
    return int(postings.starts[i + 1] - postings.starts[i])


@inline
def _offer_one(
    request: Request, query: int, out: Candidates, i: int, score: float, point: int
) -> None:
    out.scratch[0] = score
    _offer(request, query, out, i, 1, point)


@step
def _offer(request: Request, query: int, out: Candidates, i: int, mask: int, first: int) -> None:
    """Call `offer`, which is thus compiled once and not inlined at each use."""
    offer(request, query, out, i, mask, first)


@inline
def _list_for(postings: Postings, column: int) -> int:
    """Return the number of this column's list, or -1 if it has none."""
    low, high = 0, len(postings.columns)
    if column + 1 < high and postings.columns[column + 1] == column:  # every column has a list
        return column + 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if postings.columns[middle] < column else (low, middle)
    return low if low < len(postings.columns) and postings.columns[low] == column else -1
