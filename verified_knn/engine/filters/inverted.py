"""The filter for sparse rows: for each column, a list of the rows that have a value there.

A score is `base + size - overlaps`: the query's base, the row's size, and the metric's overlap in
each column that they share. So a row that the query does not *touch* scores by its size alone.
Rows of exactly one size form a *tier*, whose untouched rows tie and are not looked at one by one.
The slots run through the tiers by rising size, each in row order. The rows that are out of range
come last, and count as touched by every query.
"""

from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from verified_knn.engine.filters.base import Spread
from verified_knn.engine.filters.candidates import RUN, CandidateLists, offer_copies
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.runtime.arrays import Array, Bools, Floats, Ints, SmallInts
from verified_knn.engine.runtime.interrupts import WORK_A_CALL, stop_if_abandoned
from verified_knn.engine.runtime.jit import ONE, ZERO, inline, kernel, step
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.runtime.simd import WIDTH, load, splat
from verified_knn.engine.table.sparse import SparseRows

Slots: TypeAlias = NDArray[np.uint32]  # unsigned, so that indexing need not test for a sign
_SLOTS_A_POSTING = (
    8  # with no more than this, scanning all slots is quicker than listing the touched
)


class Postings(NamedTuple):
    """List i is for `columns[i]`, and has `slots[starts[i]:starts[i + 1]]` with their `values`."""

    columns: SmallInts
    starts: Ints
    slots: Slots
    values: Floats


class Tiers(NamedTuple):
    """Tier t has the slots from `starts[t]` to `starts[t + 1]`."""

    starts: Ints
    of_slot: Ints
    sizes: Floats  # by slot, also for the rows out of range


class InvertedQueries(NamedTuple):
    """Query i has `values[starts[i]:stops[i]]`, in these `columns`."""

    starts: Ints
    stops: Ints
    columns: SmallInts
    values: Floats
    bases: Floats

    def take(self, ids: Ints, axis: int) -> Self:
        """As for an array of queries."""
        return self._replace(starts=self.starts[ids], stops=self.stops[ids], bases=self.bases[ids])


class Touched(NamedTuple):
    """Scratch for one query at a time. The caller of `touch` clears what it has read."""

    slots: Slots
    marks: Bools
    overlaps: Floats


class InvertedLists:
    """A `Filter` whose work goes with the stored values in each query's columns."""

    block_size, spare_room = 512, 256

    def __init__(
        self, points: SparseRows, metric: Metric, sizes: Floats, ranks: Ints, out_of_range: Bools
    ) -> None:
        """`ranks` orders the rows by exact size."""
        n, stored = len(points), len(points.values)
        require_memory(64 * stored + 64 * n, f"an index of {n:,} rows and {stored:,} values")
        self._metric = metric
        self.rows = np.lexsort((ranks, out_of_range))
        in_range = self.rows[: n - np.count_nonzero(out_of_range)]
        is_first = np.diff(ranks[in_range], prepend=-1) > 0
        starts = np.append(is_first.nonzero()[0], len(in_range))
        self.tiers = Tiers(starts, is_first.cumsum() - 1, sizes[self.rows])
        # Rounding must not put the tiers out of order, nor tell the rows of one apart.
        tier_sizes = np.maximum.accumulate(self.tiers.sizes[starts[:-1]])
        self.tiers.sizes[: len(in_range)] = tier_sizes[self.tiers.of_slot]
        self.duplicates = np.column_stack([starts[:-1], np.diff(starts)])[np.diff(starts) > 1]
        self.postings = _invert(points[self.rows])

    def visiting_order(self, queries: InvertedQueries, spread: Spread) -> Ints:
        return np.arange(len(queries.bases), dtype=np.int64)

    def collect(self, queries: InvertedQueries, lists: CandidateLists) -> None:
        index, scratch = (
            (self._metric, self.postings, self.tiers),
            (self.new_touched(), np.empty(RUN)),
        )
        done = 0
        while done < len(queries.bases):
            stop_if_abandoned()
            done = _collect(*index, queries, lists, done, WORK_A_CALL // 16, *scratch)

    def new_touched(self) -> Touched:
        n = len(self.rows)
        return Touched(np.empty(n + 1, np.uint32), np.zeros(n, bool), np.zeros(n))

    def touched_by(self, query: InvertedQueries) -> Bools:
        """The slots that one query touches."""
        touched = self.new_touched()
        touch(self._metric, self.postings, self.tiers, query, 0, touched)
        return touched.marks


def _invert(points: SparseRows) -> Postings:
    """A counting sort by column. Where most columns are empty, it counts only the others."""
    stored = len(points.values)
    lists: Array
    if points.width <= 4 * stored:
        columns, lists = np.arange(points.width, dtype=np.int32), points.columns
    else:
        columns, lists = np.unique(points.columns, return_inverse=True)
    starts = np.append(0, np.bincount(lists, minlength=len(columns)).cumsum())
    postings = Postings(columns, starts, np.empty(stored, np.uint32), np.empty(stored))
    _fill(points.starts, lists.astype(np.int32), points.values, starts.copy(), postings)
    return postings


@kernel
def _fill(starts: Ints, lists: SmallInts, values: Floats, ends: Ints, out: Postings) -> None:
    for slot in range(len(starts) - 1):
        for i in range(starts[slot], starts[slot + 1]):
            at = ends[lists[i]]
            out.slots[at], out.values[at] = slot, values[i]
            ends[lists[i]] += 1


@kernel
def touch(
    metric: Metric,
    postings: Postings,
    tiers: Tiers,
    queries: InvertedQueries,
    query: int,
    out: Touched,
) -> int:
    """List and mark the slots that a query touches, add up their overlaps, and count them."""
    count = 0
    for slot in range(len(tiers.of_slot), len(tiers.sizes)):
        out.slots[count], out.marks[slot] = slot, True
        count += 1
    for i in range(queries.starts[query], queries.stops[query]):
        (slots, values), value = _list_for(postings, queries.columns[i]), queries.values[i]
        for entry in range(len(slots)):
            slot = slots[entry]
            out.overlaps[slot] += metric.overlap(values[entry], value)  # type: ignore[misc]
            out.slots[np.uint64(count)] = slot
            count += not out.marks[slot]
            out.marks[slot] = True
    return count


@inline
def _list_for(postings: Postings, column: int) -> tuple[Slots, Floats]:
    found = _first_at_least(postings.columns, column, 0)
    is_there = found < len(postings.columns) and postings.columns[found] == column
    start, stop = postings.starts[found], postings.starts[found + is_there]
    return postings.slots[start:stop], postings.values[start:stop]


@inline
def _first_at_least(rising: Array, limit: float, shift: float) -> int:
    """The first place where `shift + rising` reaches the limit."""
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) // 2
        if shift + rising[middle] < limit:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _collect(
    metric: Metric,
    postings: Postings,
    tiers: Tiers,
    queries: InvertedQueries,
    lists: CandidateLists,
    start: int,
    most_postings: int,
    touched: Touched,
    scratch: Floats,
) -> int:
    """Returns the first query that is left to do."""
    for query in range(start, len(queries.bases)):
        if most_postings < 0:
            return query
        n_postings = _count_postings(postings, queries, query)
        most_postings -= n_postings
        base, sure = queries.bases[query], lists.sure[query]
        # Of the slots below this one, those that are untouched are only counted.
        first = passed = _first_at_least(tiers.sizes[: len(tiers.of_slot)], sure, base)
        if first == 0 and n_postings * _SLOTS_A_POSTING >= len(tiers.sizes):
            _scan(metric, postings, tiers, queries, query, lists, touched, scratch)
            continue
        slots = touched.slots[: touch(metric, postings, tiers, queries, query, touched)]
        bound = lists.bounds[query]
        for slot in slots:
            score = base + tiers.sizes[slot] - touched.overlaps[slot]
            touched.overlaps[slot] = 0
            passed += (score < sure) - (slot < first)
            if (sure <= score) & (score <= bound):
                offer_copies(lists, query, score, ZERO + slot, ONE, scratch)
                bound = lists.bounds[query]
        lists.passed[query] += passed
        _offer_untouched(lists, query, tiers, base, first, touched.marks, scratch)
        for slot in slots:
            touched.marks[slot] = False
    return len(queries.bases)


@inline
def _count_postings(postings: Postings, queries: InvertedQueries, query: int) -> int:
    total = 0
    for column in queries.columns[queries.starts[query] : queries.stops[query]]:
        total += len(_list_for(postings, column)[0])
    return total


@inline
def _scan(
    metric: Metric,
    postings: Postings,
    tiers: Tiers,
    queries: InvertedQueries,
    query: int,
    lists: CandidateLists,
    touched: Touched,
    scratch: Floats,
) -> None:
    """Answer one query without a list of the slots that it touches, a vector of slots at a time."""
    base, sizes, (_, marks, overlaps) = queries.bases[query], tiers.sizes, touched
    marks[len(tiers.of_slot) :] = True
    for i in range(queries.starts[query], queries.stops[query]):
        (slots, values), value = _list_for(postings, queries.columns[i]), queries.values[i]
        for entry in range(len(slots)):
            slot = slots[entry]
            overlaps[slot] += metric.overlap(values[entry], value)  # type: ignore[misc]
            marks[slot] = True
    bases, bounds = splat(base), splat(lists.bounds[query])
    for start in range(0, len(sizes), WIDTH):
        is_last = start + WIDTH > len(sizes)
        if is_last or bases + load(sizes, start) - load(overlaps, start) <= bounds:
            for at in range(start, min(start + WIDTH, len(sizes))):
                score = base + sizes[at] - overlaps[at]
                if marks[at] & (score <= lists.bounds[query]):
                    offer_copies(lists, query, score, at, ONE, scratch)
            bounds = splat(lists.bounds[query])
    _offer_untouched(lists, query, tiers, base, ZERO, marks, scratch)
    for at in range(len(sizes)):
        overlaps[at], marks[at] = 0.0, False


@step
def _offer_untouched(
    lists: CandidateLists,
    query: int,
    tiers: Tiers,
    base: float,
    slot: int,
    marks: Bools,
    scratch: Floats,
) -> None:
    """The slots are in the exact order of their distances, so the first K will do for K nearest."""
    left = lists.wanted or len(marks)
    while slot < len(tiers.of_slot) and left > 0:
        score, stop = base + tiers.sizes[slot], tiers.starts[tiers.of_slot[slot] + 1]
        if score > lists.bounds[query]:
            break
        copies = min(lists.copies[query], left)
        while slot < stop and copies > 0:
            if not marks[slot]:
                offer_copies(lists, query, score, slot, ONE, scratch)
                copies, left = copies - 1, left - 1
            slot += 1
        slot = stop
