"""The candidates that a filter keeps for a block of queries.

A filter (the tree or the scan) computes scores in floating point. It must list every point whose
score is within the query's *bound*. In a K-nearest search the bound follows the K-th best score,
widened by the rounding error; in a radius search it stays where it began.
"""

from typing import NamedTuple

import numpy as np

from verified_knn.engine.arrays import Floats, Ints
from verified_knn.engine.jit import inline, kernel, step
from verified_knn.engine.lanes import (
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
CROWDED = -1.0  # the bound of a query whose list overflowed: nothing more gets in
RUN = 64  # the most points offered at a time, one for each bit of a mask
FEW = 16  # up to this K the best scores are kept sorted in one vector; above it, in a heap

_load_few = loader(FEW)


class Request(NamedTuple):
    """What a filter is asked to list."""

    wanted: int  # K, or 0 in a radius search
    copies: int  # how many rows to list from a stack of equal points
    sure: float = 0.0  # points that score below this are only counted


class Shortlist(NamedTuple):
    """One row of each array for each query. A *slot* is a point's position in the filter."""

    wanted: int
    copies: int
    sure: float
    margin: float  # a bound is margin * score + floor
    floor: float
    bounds: Floats
    best: Floats  # the K best scores so far
    scores: Floats
    slots: Ints
    counts: Ints  # how much of `scores` and `slots` is filled
    passed: Ints  # how many points scored below `sure`


def new_shortlist(
    request: Request, margin: float, floor: float, bounds: Floats, capacity: int
) -> Shortlist:
    size = len(bounds)
    return Shortlist(
        *request,
        margin,
        floor,
        bounds,
        np.full((size, max(request.wanted, FEW)), np.inf),
        np.empty((size, capacity)),
        np.empty((size, capacity), np.int64),
        np.zeros(size, np.int64),
        np.zeros(size, np.int64),
    )


@inline
def offer(shortlist: Shortlist, query: int, scores: Floats, mask: int, first_slot: int) -> None:
    """Offer slot `first_slot + i`, with `scores[i]`, for each bit i of the mask."""
    if shortlist.wanted > 0:
        _tighten(shortlist, query, scores, mask)
    elif shortlist.sure > 0:
        mask = _pass_sure(shortlist, query, scores, mask)
    room = shortlist.slots.shape[1] - RUN
    if shortlist.counts[query] > room:
        _drop_beaten(shortlist, query)
        if shortlist.counts[query] > room // 2:
            shortlist.bounds[query] = CROWDED
            shortlist.counts[query] = 0
    bound, count = shortlist.bounds[query], shortlist.counts[query]
    while mask:
        i = first_bit(mask)
        mask &= mask - 1
        shortlist.scores[query, count] = scores[i]
        shortlist.slots[query, count] = first_slot + i
        count += scores[i] <= bound
    shortlist.counts[query] = count


@step
def offer_copies(
    shortlist: Shortlist, query: int, score: float, slot: int, copies: int, scratch: Floats
) -> None:
    """Offer a *stack*: equal points in consecutive slots, in row order."""
    if score < shortlist.sure:
        shortlist.passed[query] += copies
        return
    stop = slot + min(copies, shortlist.copies)
    while slot < stop and score <= shortlist.bounds[query]:
        size = min(RUN, stop - slot)
        for i in range(0, size, WIDTH):
            store(scratch, i, splat(score))
        offer(shortlist, query, scratch, first_bits(size), slot)
        slot += size


@inline
def first_bits(size: int) -> int:
    """A mask of 1 to 64 bits."""
    return ~(-2 << (size - 1))


@inline
def _tighten(shortlist: Shortlist, query: int, scores: Floats, mask: int) -> None:
    if shortlist.wanted <= FEW:
        best = _load_few(shortlist.best, query * FEW)
        while mask:
            # Inserts into a sorted vector without a branch.
            score = splat_like(best, scores[first_bit(mask)])
            best = maximum(shift_in(best, 0.0), minimum(best, score))
            mask &= mask - 1
        store(shortlist.best, query * FEW, best)
        kth = shortlist.best[query, shortlist.wanted - 1]
    else:
        heap = shortlist.best[query]
        while mask:
            _replace_worst(heap, scores[first_bit(mask)])
            mask &= mask - 1
        kth = heap[0]
    shortlist.bounds[query] = min(shortlist.bounds[query], shortlist.margin * kth + shortlist.floor)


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
def _pass_sure(shortlist: Shortlist, query: int, scores: Floats, mask: int) -> int:
    """Count the points that are surely within the radius, and return the mask of the others."""
    doubtful, passed = 0, 0
    while mask:
        i = first_bit(mask)
        mask &= mask - 1
        passed += scores[i] < shortlist.sure
        doubtful |= (scores[i] >= shortlist.sure) << i
    shortlist.passed[query] += passed
    return doubtful


@inline
def _drop_beaten(shortlist: Shortlist, query: int) -> None:
    bound, kept = shortlist.bounds[query], 0
    for i in range(shortlist.counts[query]):
        score = shortlist.scores[query, i]
        shortlist.scores[query, kept] = score
        shortlist.slots[query, kept] = shortlist.slots[query, i]
        kept += score <= bound
    shortlist.counts[query] = kept


class Candidates(NamedTuple):
    """Query i has the slots `slots[starts[i]:starts[i + 1]]`; `owners` says so slot by slot."""

    starts: Ints
    slots: Ints
    owners: Ints


def final_candidates(shortlist: Shortlist) -> Candidates:
    """The listed points within each query's final bound, padded to a whole vector."""
    room = sum(shortlist.counts.tolist()) + WIDTH
    starts = np.empty(len(shortlist.counts) + 1, np.int64)
    candidates = Candidates(starts, np.empty(room, np.int64), np.empty(room, np.int64))
    _flatten(shortlist, candidates)
    return candidates


@kernel
def _flatten(shortlist: Shortlist, out: Candidates) -> None:
    total = 0
    for query in range(len(shortlist.counts)):
        out.starts[query] = total
        bound = shortlist.bounds[query]
        for i in range(shortlist.counts[query]):
            out.slots[total] = shortlist.slots[query, i]
            out.owners[total] = query
            total += shortlist.scores[query, i] <= bound
    out.starts[-1] = total
    for pad in range(total, total + WIDTH):
        out.slots[pad] = out.owners[pad] = 0
