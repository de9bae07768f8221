"""Put each query's candidates in the exact order of (distance, row).

The scores alone settle most lists, in a kernel that all metrics share. The kernel that settles the
rest is compiled for a metric only when a list first needs it.
"""

from typing import Any, NamedTuple

import numpy as np

from verified_knn.engine.error_bounds import LOW_PARTS_ERROR
from verified_knn.engine.exact.scores import Scores, compare_exactly
from verified_knn.engine.filters.candidates import Candidates
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.runtime.arrays import Bools, Floats, Ints
from verified_knn.engine.runtime.jit import ZERO, inline, kernel, step
from verified_knn.engine.runtime.simd import WIDTH, count_bits, load, prefetch_to_write, splat

_SHORT = 48  # lists up to this long are sorted by counting, in vectors
_SHARE = 4  # a longer list is sorted whole if one in this many of its candidates is wanted


class Ranking(NamedTuple):
    """Aligned with `Candidates.slots`: `order` lists each query's candidates, by their index."""

    pairs: Any  # for `compare_exactly`. A kernel that gets None here is compiled only once
    candidates: Candidates
    scores: Scores
    rows: Floats  # each candidate's training row, as a double so that it fits the same vectors
    order: Ints


def rank(
    metric: Metric, pairs: Any, candidates: Candidates, scores: Scores, wanted: int
) -> Ranking:
    """Sort the first `wanted` candidates of each query into place, or all of them for 0."""
    ranking, settled = rank_by_scores(pairs, candidates, scores, wanted)
    if settled is not None:
        sort_exactly(metric, ranking, settled, wanted)
    return ranking


def rank_by_scores(
    pairs: Any, candidates: Candidates, scores: Scores, wanted: int
) -> tuple[Ranking, Bools | None]:
    """As far as the scores alone go. With it, which lists are settled, or None if all are."""
    size = len(scores.high)
    ranking = Ranking(pairs, candidates, scores, np.empty(size), np.empty(size, np.int64))
    settled, bare = np.empty(len(candidates.starts) - 1, bool), Ranking(None, *ranking[1:])
    if _sort_by_scores(bare, pairs.points.rows, settled):
        return ranking, None
    if (longest := int(np.diff(candidates.starts).max())) > _SHORT:
        most = min(longest, _SHARE * wanted or longest)
        if most > _SHORT and _sort_long(bare, settled, np.empty((2, most + 1), np.int64)):
            return ranking, None
    return ranking, settled


@kernel
def _sort_by_scores(ranking: Ranking, rows: Ints, settled: Bools) -> bool:
    """Sort the short lists by their scores, and mark those whose order the scores make sure."""
    starts, all_settled = ranking.candidates.starts, True
    for i in range(starts[-1]):
        ranking.rows[i] = rows[ranking.candidates.slots[i]]
        ranking.order[i] = i
    for query in range(len(starts) - 1):
        start, stop = starts[query], starts[query + 1]
        if stop - start <= _SHORT and not _rising(ranking, start, stop):
            _sort_by_counting(ranking, start, stop)
        settled[query] = _clearly_sorted(ranking, start, stop)
        all_settled &= settled[query]
    return all_settled


@kernel
def _sort_long(ranking: Ranking, settled: Bools, scratch: Ints) -> bool:
    """`_sort_by_scores` for the longer lists that fit `scratch`."""
    starts, all_settled = ranking.candidates.starts, True
    for query in range(len(starts) - 1):
        start, stop = starts[query], starts[query + 1]
        if not settled[query] and _SHORT < stop - start < scratch.shape[1]:
            _sort_into_buckets(ranking, start, stop, scratch[0], scratch[1])
            _sort_by_merging(ranking, ranking.order[start:stop], scratch[0])
            settled[query] = _clearly_sorted(ranking, start, stop)
        all_settled &= settled[query]
    return all_settled


@inline
def _sort_into_buckets(ranking: Ranking, start: int, stop: int, homes: Ints, ends: Ints) -> None:
    """Nearly sort by `high`, in linear time. The merges then find little to do."""
    high, size, low, top = ranking.scores.high[start:stop], stop - start, np.inf, 0.0
    for i in range(size):
        low, top, ends[i + 1] = min(low, high[i]), max(top, high[i]), 0
    ends[0], per_score = 0, size / (top - low)
    for i in range(size):
        place = (high[i] - low) * per_score
        homes[i] = int(place) if place < size else size - 1
        ends[homes[i] + 1] += 1
    for i in range(size):
        ends[i + 1] += ends[i]
    for i in range(size):
        ranking.order[start + ends[homes[i]]] = start + i
        ends[homes[i]] += 1


@inline
def _scores_before(ranking: Ranking, a: int, b: int) -> bool:
    high, low = ranking.scores.high, ranking.scores.low
    if high[a] != high[b]:
        return bool(high[a] < high[b])
    return bool(low[a] < low[b] if low[a] != low[b] else ranking.rows[a] < ranking.rows[b])


@inline
def _sort_by_merging(ranking: Ranking, order: Ints, spare: Ints) -> None:
    """Sort by (high, low, row). A merge moves only the items where its two runs overlap."""
    run = 1
    while run < len(order):
        for middle in range(run, len(order), 2 * run):
            at, right, stop = middle, middle, min(middle + run, len(order))
            while at > middle - run and _scores_before(ranking, order[middle], order[at - 1]):
                at -= 1
                spare[at] = order[at]
            for left in range(at, middle):
                while right < stop and _scores_before(ranking, order[right], spare[left]):
                    order[at], at, right = order[right], at + 1, right + 1
                order[at], at = spare[left], at + 1
        run *= 2


@kernel
def sort_exactly(metric: Metric, ranking: Ranking, settled: Bools, wanted: int) -> None:
    """By insertion among the first `wanted`, or by a heap where that takes too many moves."""
    starts, order = ranking.candidates.starts, ranking.order
    for query in range(len(starts) - 1):
        if settled[query]:
            continue
        start, stop = starts[query], starts[query + 1]
        count = min(wanted or stop - start, stop - start)
        moves = _SHARE * count + stop - start
        for i in range(start + 1, stop):
            before = min(i, start + count) - 1
            while before >= start and moves >= 0:
                if not _precedes(metric, ranking, order[i], order[before]):
                    break
                order[before], order[i] = order[i], order[before]
                i, before, moves = before, before - 1, moves - 1
        if moves < 0:
            _sort_by_heap(metric, ranking, start, stop, count)


@inline
def _clear_gap(scores: Scores, a: int, b: int) -> float:
    """A number with the sign of score a less score b, or NaN if the scores leave that open."""
    gap = (scores.high[a] - scores.high[b]) + (scores.low[a] - scores.low[b])
    error_bound = scores.error_bound[a] + scores.error_bound[b]
    if abs(gap) > error_bound + LOW_PARTS_ERROR * (scores.high[a] + scores.high[b]):
        return float(gap)
    if error_bound > 0:
        return np.nan
    if scores.high[a] != scores.high[b]:
        return float(scores.high[a] - scores.high[b])
    return float(scores.low[a] - scores.low[b])


@step
def compare(metric: Metric, ranking: Ranking, a: int, b: int) -> float:
    """A number with the sign of: the distance of candidate a, less that of candidate b."""
    gap = _clear_gap(ranking.scores, a, b)
    if gap == gap:
        return gap
    return compare_exactly(ranking.pairs, metric, ranking.candidates, a, b)


@inline
def _in_order(ranking: Ranking, a: int, b: int, gap: float) -> bool:
    """Whether this gap puts a before b. Rows settle a tie, and a gap of NaN settles nothing."""
    return gap < 0 or (gap == 0 and ranking.rows[a] < ranking.rows[b])


@inline
def _precedes(metric: Metric, ranking: Ranking, a: int, b: int) -> bool:
    gap = _clear_gap(ranking.scores, a, b)
    if gap != gap:
        gap = compare(metric, ranking, a, b)
    return _in_order(ranking, a, b, gap)


@inline
def _clearly_sorted(ranking: Ranking, start: int, stop: int) -> bool:
    for i in range(start + 1, stop):
        a, b = ranking.order[i - 1], ranking.order[i]
        if not _in_order(ranking, a, b, _clear_gap(ranking.scores, a, b)):
            return False
    return True


@inline
def _rising(ranking: Ranking, start: int, stop: int) -> bool:
    """True of a single candidate, and of the copies from one group of duplicates.

    It only spares a sort, so it can ignore the error bounds that slow `_clearly_sorted`.
    """
    high, rows = ranking.scores.high, ranking.rows
    for i in range(start + 1, stop):
        if high[i - 1] > high[i] or (high[i - 1] == high[i] and rows[i - 1] > rows[i]):
            return False
    return True


@inline
def _sort_by_counting(ranking: Ranking, start: int, stop: int) -> None:
    """Sort by (high, low, row)."""
    scores = ranking.scores
    for i in range(start, stop):
        high, low, row = splat(scores.high[i]), splat(scores.low[i]), splat(ranking.rows[i])
        before = 0
        for j in range(start, stop, WIDTH):
            highs, lows = load(scores.high, j), load(scores.low, j)
            on_level = (lows < low) | ((lows == low) & (load(ranking.rows, j) < row))
            before |= ((highs < high) | ((highs == high) & on_level)) << (j - start)
        ranking.order[start + count_bits(before & ((1 << (stop - start)) - 1))] = i


@step
def _sort_by_heap(metric: Metric, ranking: Ranking, start: int, stop: int, wanted: int) -> None:
    """A heap sort that stops after `wanted` items, so a huge tie costs linear time."""
    heap = ranking.order[start:stop][::-1]  # backwards, so the items taken off end up in front
    size = len(heap)
    for i in range(size):
        heap[i] = start + i
    for i in range(size // 2 - 1, -1, -1):
        _sift(metric, ranking, heap, i, size)
    for last in range(size - 1, max(0, size - 1 - wanted), -1):
        heap[0], heap[last] = heap[last], heap[0]
        _sift(metric, ranking, heap, ZERO, last)


@step
def _sift(metric: Metric, ranking: Ranking, heap: Ints, at: int, size: int) -> None:
    item, child = heap[at], 2 * at + 1
    while child < size:
        if child + 1 < size and _precedes(metric, ranking, heap[child + 1], heap[child]):
            child += 1
        if _precedes(metric, ranking, item, heap[child]):
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = item


def write_ranked(ranking: Ranking, ids: Ints, starts: Ints, rows: Ints, lengths: Floats) -> None:
    """Fill the output of query `ids[i]`, which runs from its start to the next, nearest first."""
    _write(Ranking(None, *ranking[1:]), ids, starts, rows, lengths)


@kernel
def _write(ranking: Ranking, ids: Ints, starts: Ints, rows: Ints, lengths: Floats) -> None:
    for query in range(len(ids)):
        # The queries are in the filter's order, so their outputs are scattered all over memory.
        prefetch_to_write(starts, ids[min(query + 16, len(ids) - 1)])
        soon = ids[min(query + 8, len(ids) - 1)]
        for item in (starts[soon], starts[soon + 1] - 1):
            prefetch_to_write(rows, item)
            prefetch_to_write(lengths, item)
        first, out = ranking.candidates.starts[query], starts[ids[query]]
        room = starts[ids[query] + 1] - out
        for i in range(min(room, ranking.candidates.starts[query + 1] - first)):
            candidate = ranking.order[first + i]
            rows[out + i] = ranking.rows[candidate]
            lengths[out + i] = ranking.scores.lengths[candidate]
