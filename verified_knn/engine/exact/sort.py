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
from verified_knn.engine.runtime.simd import WIDTH, count_bits, load, prefetch, splat

_SHORT = 48  # lists up to this long are sorted by counting, in vectors


class Ranking(NamedTuple):
    """Aligned with `Candidates.slots`: `order` lists each query's candidates, by their index."""

    pairs: Any  # for `compare_exactly`
    candidates: Candidates
    scores: Scores
    rows: Floats  # each candidate's training row, as a double so that it fits the same vectors
    order: Ints


def rank(
    metric: Metric, pairs: Any, candidates: Candidates, scores: Scores, wanted: int
) -> Ranking:
    """Sort the first `wanted` candidates of each query into place, or all of them for 0."""
    size = len(scores.high)
    ranking = Ranking(pairs, candidates, scores, np.empty(size), np.empty(size, np.int64))
    settled = np.empty(len(candidates.starts) - 1, bool)
    if not _sort_by_scores(ranking, settled):
        _sort_exactly(metric, ranking, settled, wanted)
    return ranking


@kernel
def _sort_by_scores(ranking: Ranking, settled: Bools) -> bool:
    """Sort the short lists by their scores, and mark those whose order the scores make sure."""
    starts, all_settled = ranking.candidates.starts, True
    for i in range(starts[-1]):
        ranking.rows[i] = ranking.pairs.points.rows[ranking.candidates.slots[i]]
        ranking.order[i] = i
    for query in range(len(starts) - 1):
        start, stop = starts[query], starts[query + 1]
        if stop - start <= _SHORT and not _rising(ranking, start, stop):
            _sort_by_counting(ranking, start, stop)
        settled[query] = _clearly_sorted(ranking, start, stop)
        all_settled &= settled[query]
    return all_settled


@kernel
def _sort_exactly(metric: Metric, ranking: Ranking, settled: Bools, wanted: int) -> None:
    starts, order = ranking.candidates.starts, ranking.order
    for query in range(len(starts) - 1):
        if settled[query]:
            continue
        start, stop = starts[query], starts[query + 1]
        for i in range(start + 1, stop):
            if not _precedes(metric, ranking, order[i - 1], order[i]):
                _sort_by_heap(metric, ranking, start, stop, wanted if wanted > 0 else stop - start)
                break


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


@kernel
def write_ranked(ranking: Ranking, ids: Ints, starts: Ints, rows: Ints, lengths: Floats) -> None:
    """Fill the output of query `ids[i]`, which runs from its start to the next, nearest first."""
    for query in range(len(ids)):
        # The queries are in the filter's order, so their outputs are scattered all over memory.
        prefetch(starts, ids[min(query + 16, len(ids) - 1)])
        soon = ids[min(query + 8, len(ids) - 1)]
        for item in (starts[soon], starts[soon + 1] - 1):
            prefetch(rows, item)
            prefetch(lengths, item)
        first, out = ranking.candidates.starts[query], starts[ids[query]]
        room = starts[ids[query] + 1] - out
        for i in range(min(room, ranking.candidates.starts[query + 1] - first)):
            candidate = ranking.order[first + i]
            rows[out + i] = ranking.rows[candidate]
            lengths[out + i] = ranking.scores.lengths[candidate]
