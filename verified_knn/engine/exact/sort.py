"""Put each query's candidates in the exact order of (distance, row).

The scores alone settle most lists, in a kernel that all metrics share. The kernel that settles the
rest is compiled for a metric only when a list first needs it.
"""

from typing import Any, NamedTuple

import numpy as np

from verified_knn.engine.error_bounds import LOW_PARTS_ERROR
from verified_knn.engine.exact.scores import Scores, compare_exactly
from verified_knn.engine.exact.squares import sharpen, suits_bins
from verified_knn.engine.filters.candidates import Candidates
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.runtime.arrays import Bools, Floats, Ints
from verified_knn.engine.runtime.jit import ZERO, inline, kernel, step
from verified_knn.engine.runtime.simd import WIDTH, count_bits, load, prefetch_to_write, splat

_SHORT = 48  # lists up to this long are sorted by counting, in vectors
_CROWDED = 8  # up to this many items in a bucket are sorted by insertion
_MOVES = 4  # for each wanted candidate, before insertion gives way to a heap
_FEW_CELLS = 256  # the expansions take so many without being missed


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
    return settle(metric, *rank_by_scores(pairs, candidates, scores), wanted)


def rank_if_mostly_clear(
    metric: Metric, pairs: Any, candidates: Candidates, scores: Scores, wanted: int
) -> Ranking | None:
    """`rank`, unless these scores leave so much open that finer ones are worth their cost."""
    ranking, settled = rank_by_scores(pairs, candidates, scores)
    if settled is None or settled.mean() > 0.75:
        return settle(metric, ranking, settled, wanted)
    return None


def rank_by_scores(
    pairs: Any, candidates: Candidates, scores: Scores
) -> tuple[Ranking, Bools | None]:
    """As far as the scores alone go. With it, which lists are settled, or None if all are."""
    arrays = candidates, scores, np.empty(len(scores.high)), np.empty(len(scores.high), np.int64)
    settled, bare = np.empty(len(candidates.starts) - 1, bool), Ranking(None, *arrays)
    if _sort_by_scores(bare, pairs.points.rows, settled):
        return Ranking(pairs, *arrays), None
    longest = int(np.diff(candidates.starts).max())
    if longest > _SHORT and _sort_long(bare, settled, np.empty((4, 2 * longest + 1), np.int64)):
        return Ranking(pairs, *arrays), None
    return Ranking(pairs, *arrays), settled


def settle(metric: Metric, ranking: Ranking, settled: Bools | None, wanted: int) -> Ranking:
    """Finish what `rank_by_scores` began."""
    pairs, candidates, scores, *_ = ranking
    if settled is not None and suits_bins(metric, pairs):
        unclear = np.zeros(len(scores.high), bool)
        count = _mark_unclear(Ranking(None, *ranking[1:]), settled, wanted, unclear)
        if count * pairs.points.stored.dim > _FEW_CELLS:
            scores = sharpen(pairs, candidates, unclear, scores)
            ranking = ranking._replace(scores=scores)
            if 8 * count > len(unclear):
                ranking, settled = rank_by_scores(pairs, candidates, scores)
    if settled is not None:
        sort_exactly(metric, ranking, settled, wanted)
    return ranking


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
    """`_sort_by_scores` for the longer lists, in about linear time."""
    starts, order, all_settled = ranking.candidates.starts, ranking.order, True
    for query in range(len(starts) - 1):
        start, stop = starts[query], starts[query + 1]
        if not settled[query] and stop - start > _SHORT:
            _sort_into_buckets(ranking, order[start:stop], scratch)
            for i in range(start + 1, stop):
                while i > start and _scores_before(ranking, order[i], order[i - 1]):
                    order[i], order[i - 1], i = order[i - 1], order[i], i - 1
            settled[query] = _clearly_sorted(ranking, start, stop)
        all_settled &= settled[query]
    return all_settled


@inline
def _sort_into_buckets(ranking: Ranking, order: Ints, scratch: Ints) -> None:
    """Nearly sort by (high, low, row): spread the items by the first of those that differs among
    them, and do the same within every bucket that is crowded.
    """
    homes, ends, items, waiting = scratch[0], scratch[1], scratch[2], scratch[3]
    waiting[0], waiting[1], left = 0, len(order), 2
    while left:
        left -= 2
        first, part = waiting[left], order[waiting[left] : waiting[left + 1]]
        for keys in (ranking.scores.high, ranking.scores.low, ranking.rows):
            low, top = np.inf, -np.inf
            for i in range(len(part)):
                key = keys[np.uint64(part[i])]
                low, top = key if key < low else low, key if key > top else top
            if low < top:
                break
        if not low < top:
            continue
        buckets = 2 * len(part)
        for i in range(buckets + 1):
            ends[i] = 0
        for i in range(len(part)):
            place = (keys[np.uint64(part[i])] - low) / (top - low) * buckets
            homes[i], items[i] = int(place) if place < buckets else buckets - 1, part[i]
            ends[np.uint64(homes[i] + 1)] += 1
        total = 0
        for i in range(buckets):
            if ends[i + 1] > _CROWDED:
                waiting[left], waiting[left + 1] = first + total, first + total + ends[i + 1]
                left += 2
            ends[i + 1] = total = total + ends[i + 1]
        for i in range(len(part)):
            home = np.uint64(homes[i])
            part[np.uint64(ends[home])] = items[i]
            ends[home] += 1


@inline
def _scores_before(ranking: Ranking, a: int, b: int) -> bool:
    high, low = ranking.scores.high, ranking.scores.low
    if high[a] != high[b]:
        return bool(high[a] < high[b])
    return bool(low[a] < low[b] if low[a] != low[b] else ranking.rows[a] < ranking.rows[b])


@kernel
def _mark_unclear(ranking: Ranking, settled: Bools, wanted: int, marked: Bools) -> int:
    """Mark and count the neighbours in `order` whose scores leave their order open."""
    starts, order, count = ranking.candidates.starts, ranking.order, 0
    for query in range(len(starts) - 1):
        if settled[query]:
            continue
        for i in range(starts[query] + 1, starts[query + 1]):
            if np.isnan(_clear_gap(ranking.scores, order[i - 1], order[i])):
                count += 2 - marked[order[i - 1]]
                marked[order[i - 1]] = marked[order[i]] = True
            elif 0 < wanted <= i - starts[query]:
                break
    return count


@kernel
def sort_exactly(metric: Metric, ranking: Ranking, settled: Bools, wanted: int) -> None:
    """By insertion among the first `wanted`, or by a heap where that takes too many moves."""
    starts, order = ranking.candidates.starts, ranking.order
    for query in range(len(starts) - 1):
        if settled[query]:
            continue
        start, stop = starts[query], starts[query + 1]
        count = min(wanted or stop - start, stop - start)
        moves = _MOVES * count + stop - start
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
    _, candidates, scores, their_rows, order = ranking
    _write(candidates.starts, order, their_rows, scores.lengths, ids, starts, rows, lengths)


@kernel
def _write(
    firsts: Ints,
    order: Ints,
    their_rows: Floats,
    their_lengths: Floats,
    ids: Ints,
    starts: Ints,
    rows: Ints,
    lengths: Floats,
) -> None:
    for query in range(len(ids)):
        # The queries are in the filter's order, so their outputs are scattered all over memory.
        prefetch_to_write(starts, ids[min(query + 16, len(ids) - 1)])
        soon = ids[min(query + 8, len(ids) - 1)]
        for item in (starts[soon], starts[soon + 1] - 1):
            prefetch_to_write(rows, item)
            prefetch_to_write(lengths, item)
        first, out = firsts[query], starts[ids[query]]
        for i in range(min(starts[ids[query] + 1] - out, firsts[query + 1] - first)):
            candidate = order[first + i]
            rows[out + i], lengths[out + i] = their_rows[candidate], their_lengths[candidate]
