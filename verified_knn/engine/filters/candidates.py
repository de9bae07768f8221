"""The candidates that a filter keeps for a block of queries.

A filter computes scores in floating point. It must list every point whose score is within the
query's *bound*. In a K-nearest search the bound follows the K-th best score, widened by the
rounding error; in a radius search it stays where it began.
"""

from typing import Any, NamedTuple

import numpy as np

from verified_knn.engine.filters.select import kth_lowest
from verified_knn.engine.runtime.arrays import Array, Floats, Ints
from verified_knn.engine.runtime.jit import ZERO, inline, kernel, step
from verified_knn.engine.runtime.simd import (
    WIDTH,
    first_bit,
    loader,
    maximum,
    minimum,
    shift_in,
    splat,
    splat_like,
    store,
)

UNBOUNDED = float(np.finfo(np.float64).max)  # finite, so that an infinite score is always out
OVERFLOWED = -1.0  # the bound of a query whose list overflowed: nothing more gets in
RUN = 64  # the most points offered at a time, one for each bit of a mask
FEW = 16  # up to this K the best scores are kept sorted in one vector; above it, in a heap

_load_few = loader(FEW)


class Request(NamedTuple):
    """What a filter is asked to list. An array has a value for each query."""

    wanted: int  # K, or 0 in a radius search
    copies: int | Ints  # how many rows to list from a group of equal points
    bound: float | Floats = UNBOUNDED
    sure: float | Floats = 0.0  # points that score below this are only counted
    with_ties: bool = True  # if not, rows that tie with the K-th and follow it may be left out
    with_lengths: bool = False  # whether the candidates' lengths are sure to be asked for


class CandidateLists(NamedTuple):
    """One row of each array for each query. A *slot* is a point's position in the filter."""

    wanted: int
    copies: Ints
    sure: Floats
    margin: float  # a bound is margin * score + floor
    floor: float
    bounds: Floats
    best: Floats  # the K best scores so far
    scores: Floats
    slots: Ints
    counts: Ints  # how much of `scores` and `slots` is filled
    passed: Ints  # how many points scored below `sure`
    # For the scan, where scores are whole numbers: this times a row, which is below a half, is
    # added to its listed score. Ties then go by row, and the later ones fall outside the bound.
    per_row: float = 0.0


def new_lists(
    request: Request, ids: Ints, margin: float, floor: float, capacity: int
) -> CandidateLists:
    """Empty lists for these queries."""
    size = len(ids)

    def for_each(value: float | Array, dtype: type) -> Any:
        if isinstance(value, np.ndarray):
            return value[ids]
        values: Array = np.empty(size, dtype)
        values.fill(value)  # np.full takes three times as long, which a single query feels
        return values

    best = np.empty((size, max(request.wanted, FEW)))
    best.fill(np.inf)
    memory = np.empty((2, size, capacity))  # the allocator reuses one piece, but would unmap two
    return CandidateLists(
        request.wanted,
        for_each(request.copies, np.int64),
        for_each(request.sure, np.float64),
        margin,
        floor,
        for_each(request.bound, np.float64),
        best,
        memory[0],
        memory[1].view(np.int64),
        np.zeros(size, np.int64),
        np.zeros(size, np.int64),
    )


@inline
def offer(lists: CandidateLists, query: int, scores: Floats, mask: int, first_slot: int) -> None:
    """Offer slot `first_slot + i`, with `scores[i]`, for each bit i of the mask."""
    if lists.wanted > 0:
        _tighten(lists, query, scores, mask)
    elif lists.sure[query] > 0:
        mask = _pass_sure(lists, query, scores, mask)
    room = lists.slots.shape[1] - RUN
    if lists.counts[query] > room:
        _drop_beaten(lists, query)
        if lists.counts[query] > room // 2:
            lists.bounds[query] = OVERFLOWED
            lists.counts[query] = 0
    bound, count = lists.bounds[query], lists.counts[query]
    while mask:
        i = first_bit(mask)
        mask &= mask - 1
        lists.scores[query, count] = scores[i]
        lists.slots[query, count] = first_slot + i
        count += scores[i] <= bound
    lists.counts[query] = count


@step
def offer_copies(
    lists: CandidateLists, query: int, score: float, slot: int, copies: int, scratch: Floats
) -> None:
    """Offer a group of duplicates: equal points in consecutive slots, in row order."""
    if score < lists.sure[query]:
        lists.passed[query] += copies
        return
    stop = slot + min(copies, lists.copies[query])
    while slot < stop and score <= lists.bounds[query]:
        size = min(RUN, stop - slot)
        for i in range(0, size, WIDTH):
            store(scratch, i, splat(score))
        offer(lists, query, scratch, first_bits(size), slot)
        slot += size


@step
def trim(lists: CandidateLists, query: int, count: int) -> int:
    """For a list that was filled directly: lower the bound by it, and return how many are left."""
    lists.counts[query] = count
    if 0 < lists.wanted <= count:
        kth = kth_lowest(lists.scores[query], count, lists.wanted, ZERO)
        bound = lists.margin * kth + lists.floor
        if bound < lists.bounds[query]:
            lists.bounds[query] = bound
            _drop_beaten(lists, query)
    return int(lists.counts[query])


@inline
def first_bits(size: int) -> int:
    """A mask of 1 to 64 bits."""
    return ~(-2 << (size - 1))


@inline
def _tighten(lists: CandidateLists, query: int, scores: Floats, mask: int) -> None:
    if lists.wanted <= FEW:
        best = _load_few(lists.best, query * FEW)
        while mask:
            # Inserts into a sorted vector without a branch.
            score = splat_like(best, scores[first_bit(mask)])
            best = maximum(shift_in(best, 0.0), minimum(best, score))
            mask &= mask - 1
        store(lists.best, query * FEW, best)
        kth = lists.best[query, lists.wanted - 1]
    else:
        heap = lists.best[query]
        while mask:
            _replace_worst(heap, scores[first_bit(mask)])
            mask &= mask - 1
        kth = heap[0]
    lists.bounds[query] = min(lists.bounds[query], lists.margin * kth + lists.floor)


@step
def _replace_worst(heap: Floats, score: float) -> None:
    if score >= heap[0]:
        return
    at, child = 0, 1
    while child < len(heap):
        if child + 1 < len(heap):
            child += heap[child + 1] > heap[child]
        if heap[child] <= score:
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = score


@inline
def _pass_sure(lists: CandidateLists, query: int, scores: Floats, mask: int) -> int:
    """Count the points that are surely within the radius, and return the mask of the others."""
    doubtful, passed = 0, 0
    while mask:
        i = first_bit(mask)
        mask &= mask - 1
        passed += scores[i] < lists.sure[query]
        doubtful |= (scores[i] >= lists.sure[query]) << i
    lists.passed[query] += passed
    return doubtful


@inline
def _drop_beaten(lists: CandidateLists, query: int) -> None:
    bound, kept = lists.bounds[query], 0
    for i in range(lists.counts[query]):
        score = lists.scores[query, i]
        lists.scores[query, kept] = score
        lists.slots[query, kept] = lists.slots[query, i]
        kept += score <= bound
    lists.counts[query] = kept


class Candidates(NamedTuple):
    """Query i has the slots `slots[starts[i]:starts[i + 1]]`; `owners` says so slot by slot."""

    starts: Ints
    slots: Ints
    owners: Ints
    scores: Floats  # the filter's, or `UNBOUNDED` for candidates that no filter scored

    @property
    def highest_score(self) -> float:
        scores = self.scores[: self.starts[-1]]
        return float(scores[scores.argmax()]) if len(scores) else 0.0  # quicker than `max` on few


def final_candidates(lists: CandidateLists) -> tuple[Candidates, bool]:
    """The points within each final bound, padded by a vector; and whether a list overflowed."""
    room = sum(lists.counts.tolist()) + WIDTH
    starts = np.empty(len(lists.counts) + 1, np.int64)
    slots, owners = np.empty(room, np.int64), np.empty(room, np.int64)
    candidates = Candidates(starts, slots, owners, np.empty(room))
    listed = lists.bounds, lists.counts, lists.scores, lists.slots
    return candidates, _flatten(*listed, lists.per_row > 0, *candidates)


@kernel
def _flatten(
    bounds: Floats,
    counts: Ints,
    listed_scores: Floats,
    listed_slots: Ints,
    has_rows_added: bool,
    starts: Ints,
    slots: Ints,
    owners: Ints,
    scores: Floats,
) -> bool:
    total, any_overflowed = 0, False
    for query in range(len(counts)):
        starts[query], bound = total, bounds[query]
        any_overflowed |= bound == OVERFLOWED
        for i in range(counts[query]):
            score = listed_scores[query, i]
            slots[total], owners[total] = listed_slots[query, i], query
            scores[total] = np.floor(score) if has_rows_added else score
            total += score <= bound
    starts[-1] = total
    for pad in range(total, total + WIDTH):
        slots[pad], owners[pad], scores[pad] = 0, 0, 0.0
    return any_overflowed
