"""Score in doubles the points that wait in a scan, and list those within the bound."""

from typing import NamedTuple

import numpy as np

from verified_knn.engine.filters.candidates import OVERFLOWED, RUN, CandidateLists, trim
from verified_knn.engine.filters.pending import GUESS, NEXT_GUESS, PAIRED, WAITING, Pending, limit
from verified_knn.engine.filters.stored import AHEAD, Stored, with_spare_axis
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Array, Bools, Floats, Ints
from verified_knn.engine.runtime.interrupts import WORK_A_CALL, stop_if_abandoned
from verified_knn.engine.runtime.jit import kernel
from verified_knn.engine.runtime.simd import (
    WIDTH,
    load,
    load_first,
    prefetch_to_read,
    splat,
    to_double,
)


class Distinct(NamedTuple):
    """Some of the distinct points of a table."""

    stored: Stored
    rows: Ints  # the training row in each slot
    groups: Ints  # (points, 3): its first row, its first slot, and how many slots it fills


def rescore(
    metric: GapMetric,
    points: Distinct,
    queries: Floats,
    lists: CandidateLists,
    pending: Pending,
    waiting: int,
    spared: int,
) -> Bools:
    """Empty the queues that are longer than `spared`. At most `waiting` points are in them.

    Returns, for each query, whether the limit that its bound allows is now above its guess.
    """
    (stored, rows, groups), m = points, len(pending.ids)
    # The table is read in pieces, unless it is smaller than the queries, which are then read once.
    is_larger = len(groups) * stored.itemsize > 8 * m > 8
    together = stored.rows_in_cache if is_larger else len(groups)
    pairs, scores = np.empty((waiting + AHEAD, 3), np.int64), np.empty(waiting)
    count = _pair_up(groups, lists.bounds, lists.per_row, pending, spared, together, pairs, scores)
    table, factors = stored.table, stored.factors if len(stored.factors) else None
    step = WORK_A_CALL // (stored.dim + 128) + 1
    for start in range(0, count, step):
        stop_if_abandoned()
        _score(metric, table, factors, queries, pairs, start, min(start + step, count), scores)
    failed = np.empty(m, bool)
    _list(groups, rows, lists, pending, spared, scores, failed)
    return failed


@kernel
def _pair_up(
    groups: Ints,
    bounds: Floats,
    per_row: float,
    pending: Pending,
    spared: int,
    together: int,
    pairs: Ints,
    scores: Floats,
) -> int:
    """Write each pair's query, row and place in `scores`, and return how many there are.

    The points come `together` at a time, so that each is fetched once for all the queries.
    """
    counts, total, lowest = pending.counts, 0, 0
    while lowest < len(groups):
        stop, lowest, first = lowest + together, len(groups), 0
        for i in range(len(pending.ids)):
            count, query = counts[WAITING, i], pending.ids[i]
            if count <= spared:
                continue
            # With whole scores, a row that at best ties with the K-th may come too late to count.
            bound, kth = bounds[query], np.floor(bounds[query])
            nearer, j = limit(pending, i, kth - 1), counts[PAIRED, i]
            points, lowered = pending.points[i], pending.lowered[i]
            while j < count and points[j] < stop:
                row = groups[points[j], 0]
                if kth + per_row * row > bound and lowered[j] > nearer:
                    scores[first + j] = np.inf
                else:
                    pairs[total, 0], pairs[total, 1], pairs[total, 2] = query, row, first + j
                    total += 1
                j += 1
            if j < count and points[j] < lowest:
                lowest = points[j]
            counts[PAIRED, i], first = j, first + count
    for ahead in range(total, total + AHEAD):
        pairs[ahead, 1] = 0
    return total


@kernel
def _score(
    metric: GapMetric,
    table: Array,
    factors: Floats | None,
    queries: Floats,
    pairs: Ints,
    start: int,
    stop: int,
    out: Floats,
) -> None:
    width, dim = table.shape[1], queries.shape[1]
    whole = width & -WIDTH
    for at in range(start, stop):
        pair, soon = pairs[at], pairs[at + AHEAD, 1] * width
        q, x = pair[0] * dim, pair[1] * width
        factor, scores = 1.0 if factors is None else factors[pair[1]], splat(0.0)
        for axis in range(0, whole, WIDTH):
            prefetch_to_read(table, soon + axis)
            gaps = to_double(load(table, x + axis)) * splat(factor) - load(queries, q + axis)
            scores = metric.fold.add(scores, metric.term(gaps))
        if whole < dim:
            last = to_double(load_first(table, x + whole, width - whole)) * splat(factor)
            last = with_spare_axis(last, width, dim, factor)
            gaps = last - load_first(queries, q + whole, dim - whole)
            scores = metric.fold.add(scores, metric.term(gaps))
        out[pair[2]] = metric.fold.of_lanes(scores)


@kernel
def _list(
    groups: Ints,
    rows: Ints,
    lists: CandidateLists,
    pending: Pending,
    spared: int,
    scores: Floats,
    failed: Bools,
) -> None:
    counts, room, first = pending.counts, lists.slots.shape[1] - RUN, 0
    for i in range(len(pending.ids)):
        query = pending.ids[i]
        if counts[WAITING, i] > spared:
            points, listed, slots = pending.points[i], lists.scores[query], lists.slots[query]
            bound, size = lists.bounds[query], lists.counts[query]
            sure, most = lists.sure[query], lists.copies[query]
            for j in range(counts[WAITING, i]):
                score, slot, copies = scores[first + j], groups[points[j], 1], groups[points[j], 2]
                if score < sure:
                    lists.passed[query] += copies
                    continue
                stop = slot + (copies if copies < most else most)
                while slot < stop and score <= bound:
                    key = score + lists.per_row * rows[slot] if lists.per_row else score
                    listed[size], slots[size] = key, slot
                    size, slot = size + (key <= bound), slot + 1
                    if size > room:
                        size = trim(lists, query, size)
                        if size > room // 2:
                            lists.bounds[query], size = OVERFLOWED, 0
                        bound = lists.bounds[query]
            lists.counts[query], first = trim(lists, query, size), first + counts[WAITING, i]
            counts[WAITING, i] = counts[PAIRED, i] = counts[NEXT_GUESS, i] = 0
        bound = np.floor(lists.bounds[query]) if lists.per_row else lists.bounds[query]
        failed[i] = not limit(pending, i, bound) <= pending.limits[GUESS, i]
