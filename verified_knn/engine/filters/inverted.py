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
from verified_knn.engine.runtime.jit import ONE, ZERO, inline, kernel, step
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.table.sparse import SparseRows

Slots: TypeAlias = NDArray[np.uint32]  # unsigned, so that indexing need not test for a sign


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

    block_size = 512

    def __init__(
        self, points: SparseRows, metric: Metric, sizes: Floats, ranks: Ints, out_of_range: Bools
    ) -> None:
        """`ranks` orders the rows by exact size."""
        n, stored = len(points), len(points.values)
        require_memory(48 * stored + 64 * n, f"an index of {n:,} rows and {stored:,} values")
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
        scratch = self.new_touched(), np.empty(RUN)
        _collect(self._metric, self.postings, self.tiers, queries, lists, *scratch)

    def new_touched(self) -> Touched:
        n = len(self.rows)
        return Touched(np.empty(n + 1, np.uint32), np.zeros(n, bool), np.zeros(n))

    def touched_by(self, query: InvertedQueries) -> Bools:
        """The slots that one query touches."""
        touched = self.new_touched()
        touch(self._metric, self.postings, self.tiers, query, 0, touched)
        return touched.marks


def _invert(points: SparseRows) -> Postings:
    # Sorting these keys is many times quicker than a stable argsort of the columns.
    keys = points.columns.astype(np.int64) << 32 | np.arange(len(points.columns))
    keys.sort()
    columns, positions = (keys >> 32).astype(np.int32), keys & (2**32 - 1)
    firsts = np.diff(columns, prepend=-1).nonzero()[0]
    slots = np.repeat(np.arange(len(points), dtype=np.uint32), np.diff(points.starts))
    starts = np.append(firsts, len(keys))
    return Postings(columns[firsts], starts, slots[positions], points.values[positions])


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
        found, value = _first_at_least(postings.columns, queries.columns[i], 0), queries.values[i]
        if found == len(postings.columns) or postings.columns[found] != queries.columns[i]:
            continue
        start, stop = postings.starts[found], postings.starts[found + 1]
        slots, values = postings.slots[start:stop], postings.values[start:stop]
        for entry in range(len(slots)):
            slot = slots[entry]
            out.overlaps[slot] += metric.overlap(values[entry], value)  # type: ignore[misc]
            out.slots[np.uint64(count)] = slot
            count += not out.marks[slot]
            out.marks[slot] = True
    return count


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
    touched: Touched,
    scratch: Floats,
) -> None:
    for query in range(len(queries.bases)):
        base = queries.bases[query]
        slots = touched.slots[: touch(metric, postings, tiers, queries, query, touched)]
        sure, bound = lists.sure[query], lists.bounds[query]
        # Of the slots below this one, those that are untouched are only counted.
        first = passed = _first_at_least(tiers.sizes[: len(tiers.of_slot)], sure, base)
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
