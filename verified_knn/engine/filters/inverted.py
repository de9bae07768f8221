"""The filter for sparse rows: for each column, a list of the points that have a value there.

The metric combines a score from `base + size` and `overlaps`: the query's base, the point's size,
and the overlap in each column that they share. So a point that the query does not *touch* scores by
its size alone. The points are in the exact order of (that score, row), so of the untouched ones the
first K will do. The column -1 is for a value that a layout adds.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from verified_knn.engine.filters.candidates import (
    Candidates,
    Request,
    close_list,
    offer,
    open_list,
    size_of,
)
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.runtime.arrays import Array, Bools, Floats, Ints, SmallInts
from verified_knn.engine.runtime.interrupts import WORK_A_CALL, stop_if_abandoned
from verified_knn.engine.runtime.jit import inline, kernel, step
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.runtime.simd import WIDTH, load, load_as_doubles, splat, store
from verified_knn.engine.table.sparse import SparseRows

Points: TypeAlias = NDArray[np.uint32]  # unsigned, so that indexing need not test for a sign
_POINTS_A_POSTING = 8  # with no more, scanning all points is quicker than listing the touched


class Postings(NamedTuple):
    """List i is for `columns[i]`, and has `points[starts[i]:starts[i + 1]]` with their `values`."""

    columns: SmallInts
    starts: Ints
    points: Points
    values: Floats


class InvertedQueries(NamedTuple):
    """Query i has `values[starts[i]:starts[i + 1]]`, in these `columns`."""

    starts: Ints
    columns: SmallInts
    values: Floats
    bases: Floats


class _Touched(NamedTuple):
    """Scratch for one query at a time, which is clear again after it."""

    points: Points
    marks: Bools
    overlaps: Floats


class InvertedLists:
    """A `Filter` whose work goes with the stored values in each query's columns."""

    block_size, spare_room = 512, 256

    def __init__(self, points: SparseRows, metric: Metric, sizes: Floats, levels: Array) -> None:
        """`levels` rise, and are equal just where untouched points tie."""
        n, stored = len(points), len(points.values)
        require_memory(40 * stored + 64 * n, f"an index of {n:,} rows and {stored:,} values")
        self._metric, self._levels, self._postings = metric, levels, _invert(points)
        self._sizes = np.append(sizes, np.full(WIDTH, np.nan))  # padded to load whole vectors

    def collect(
        self, queries: InvertedQueries, ids: Ints, request: Request, out: Candidates
    ) -> None:
        done, n = 0, len(self._sizes)
        touched = _Touched(np.empty(n, np.uint32), np.zeros(n, bool), np.zeros(n))
        job = self._metric, self._postings, self._sizes, queries, ids, request, out, touched
        while done < len(ids):
            stop_if_abandoned()
            done = _collect(*job, done)

    def unlisted_ties(self, queries: InvertedQueries, query: int, tied: Ints) -> Ints:
        """The untouched points that tie with these listed ones, and were left out after them."""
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
        """True of every candidate that its query does not touch, if a later point has its level."""
        is_followed = self._levels.take(points + 1, mode="clip") == self._levels[points]
        untouched = self._metric.combine(queries.bases[owners] + self._sizes[points], 0.0)
        return np.asarray(is_followed & (scores == untouched))


def _invert(points: SparseRows) -> Postings:
    """A counting sort by column. Where most columns are empty, it counts only the others."""
    stored = len(points.values)
    lists: Array
    if points.width <= 4 * stored:
        columns, lists = np.arange(-1, points.width, dtype=np.int32), points.columns + np.int64(1)
    else:
        columns, lists = np.unique(points.columns, return_inverse=True)
    starts = np.append(0, np.bincount(lists, minlength=len(columns)).cumsum())
    postings = Postings(columns, starts, np.empty(stored, np.uint32), np.empty(stored))
    _fill(points.starts, lists.astype(np.int32), points.values, starts.copy(), postings)
    return postings


@kernel
def _fill(starts: Ints, lists: SmallInts, values: Floats, ends: Ints, out: Postings) -> None:
    for point in range(len(starts) - 1):
        for i in range(starts[point], starts[point + 1]):
            at = ends[lists[i]]
            out.points[at], out.values[at] = point, values[i]
            ends[lists[i]] += 1


@kernel
def _collect(
    metric: Metric,
    postings: Postings,
    sizes: Floats,
    queries: InvertedQueries,
    ids: Ints,
    request: Request,
    out: Candidates,
    touched: _Touched,
    done: int,
) -> int:
    """Returns how many queries are done."""
    n, (listed, marks, overlaps), work = len(sizes) - WIDTH, touched, 0
    for i in range(done, len(ids)):
        if 16 * work > WORK_A_CALL:
            return i
        query, count, n_postings = ids[i], 0, 0
        span, base = range(queries.starts[query], queries.starts[query + 1]), queries.bases[query]
        for at in span:
            start, stop = _list_for(postings, queries.columns[at])
            n_postings += stop - start
        scans_all = request.wanted == 0 or n_postings * _POINTS_A_POSTING >= n
        work += n_postings + scans_all * n
        for at in span:
            (start, stop), value = _list_for(postings, queries.columns[at]), queries.values[at]
            points, values = postings.points[start:stop], postings.values[start:stop]
            for entry in range(len(points)):
                point = points[entry]
                overlaps[point] += metric.overlap(values[entry], value)  # type: ignore[misc]
                if not scans_all:
                    listed[np.uint64(count)], count = point, count + (not marks[point])
                marks[point] = True
        open_list(request, query, out, i)
        for point in listed[:count]:
            score = metric.combine(base + sizes[point], overlaps[point])
            if score <= out.bounds[i]:
                _offer_one(request, query, out, i, score, int(np.int64(point)))
        for first in range(0, n * scans_all, WIDTH):
            scores = metric.combine(splat(base) + load(sizes, first), load(overlaps, first))
            mask = scores <= splat(out.bounds[i])
            if mask and request.wanted:
                mask &= splat(0.0) < load_as_doubles(marks, 1, first, WIDTH)
            if mask:
                store(out.scratch, 0, scores)
                _offer(request, query, out, i, mask, first)
        at, left = 0, request.wanted
        while at < n and left > 0:
            if not marks[at] and size_of(request, at):
                _offer_one(request, query, out, i, metric.combine(base + sizes[at], 0.0), at)
                left -= 1
            at += 1
        close_list(out, i)
        for point in listed[:count]:
            overlaps[point], marks[point] = 0.0, False
        for at in range(n * scans_all):
            overlaps[at], marks[at] = 0.0, False
    return len(ids)


@inline
def _offer_one(
    request: Request, query: int, out: Candidates, i: int, score: float, point: int
) -> None:
    out.scratch[0] = score
    _offer(request, query, out, i, 1, point)


@step
def _offer(request: Request, query: int, out: Candidates, i: int, mask: int, first: int) -> None:
    """`offer`, compiled once for its three callers."""
    offer(request, query, out, i, mask, first)


@inline
def _list_for(postings: Postings, column: int) -> tuple[int, int]:
    """Where this column's list begins and ends."""
    low, high = 0, len(postings.columns)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if postings.columns[middle] < column else (low, middle)
    is_there = low < len(postings.columns) and postings.columns[low] == column
    return postings.starts[low], postings.starts[low + is_there]
