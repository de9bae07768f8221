"""Order each query's candidates by their estimates, round their lengths, and write out their rows.

That settles most lists. The others are left open for ties.py.
"""

from typing import NamedTuple, Self

import numpy as np

from verified_knn._runtime.arrays import Bools, Floats, Ints, SmallInts, spans
from verified_knn._runtime.jit import inline, kernel, loop, step
from verified_knn._runtime.simd import (
    WIDTH,
    absolute,
    count_bits,
    fma,
    load,
    prefetch_to_write,
    splat,
    sqrt,
    store,
    where,
)
from verified_knn.engine.error_bounds import (
    LOW_PARTS_ERROR,
    NEXT_DOUBLE,
    ROUNDING_ERROR,
    ROUNDING_FLOOR,
)
from verified_knn.engine.filters.candidates import UNBOUNDED, Candidates, replace_highest
from verified_knn.engine.filters.groups import Groups
from verified_knn.engine.table.stored import NO_INTS

# The rows of `Ranking.estimates`. A true score is within ERROR of HIGH + LOW, and HIGH is that sum
# rounded. BELOW and ABOVE are the true length rounded both ways; ABOVE is NaN until it is known.
HIGH, LOW, ERROR, BELOW, ABOVE, ROW = range(6)
# The columns of `Ranking.facts`. From FIRST to STOP in the order are the points at the distance of
# the last row that was written, and BEYOND counts their rows that were not.
OPEN, FIRST, STOP, BEYOND = range(4)
ORDER, LENGTHS = 1, 2  # the bits of OPEN: what is still to be found
EVERY = 2**62  # in place of K
_FEW = 32
_NO_LEVELS = np.empty(0, np.int32)
_SHORT = 48  # lists up to this long are sorted by counting, in vectors
_CROWDED = 8  # up to this many items in a bucket are sorted by insertion


class Ranking(NamedTuple):
    """The estimates and the order of a block's candidates, aligned with `Candidates`.

    `order` lists each query's candidates by their index there. Only the first K of a list, and
    those that tie with the K-th, need be in their places.
    """

    estimates: Floats  # (6, candidates)
    order: Ints
    is_tied: Bools  # by place in `order`: whether it is at the distance of the one before
    facts: Ints  # (queries, 4)
    scratch: Ints  # (4, twice the longest list)

    @classmethod
    def with_room(cls, queries: int, candidates: int, longest: int) -> Self:
        size, facts = candidates + WIDTH, np.zeros((queries, 4), np.int64)
        scratch = np.empty((4, 2 * (longest + WIDTH)), np.int64)
        order, is_tied = np.empty(size, np.int64), np.empty(size, bool)
        return cls(np.empty((6, size)), order, is_tied, facts, scratch)


class Block(NamedTuple):
    """Some queries on their way through the exact stage. List i is that of query `ids[i]`."""

    ids: Ints
    candidates: Candidates
    ranking: Ranking

    def take(self, lists: Ints) -> "Block":
        """Return a block of only these lists, with a new ranking."""
        starts, points, scores, bounds, passed, scratch = self.candidates
        sizes, places = starts[lists + 1] - starts[lists], spans(starts[lists], starts[lists + 1])
        starts = np.append(0, sizes.cumsum())
        taken = starts, points[places], scores[places], bounds[lists], passed[lists], scratch
        return Block.of(self.ids[lists], Candidates(*taken), sizes.max(initial=0))

    @classmethod
    def of(cls, ids: Ints, candidates: Candidates, longest: int) -> "Block":
        """Make a block with a new ranking, for lists that are no longer than `longest`."""
        size = candidates.starts[-1]
        return cls(ids, candidates, Ranking.with_room(len(ids), size, min(size, longest)))

    @property
    def size(self) -> int:
        """The number of candidates."""
        return int(self.candidates.starts[-1])


class Output(NamedTuple):
    """The answers, end to end: `wanted` rows for each query, or else those that `starts` marks out.

    `lengths` and `levels` are empty unless they are asked for. A row's *level* is how many of its
    query's rows are strictly nearer.
    """

    wanted: int
    starts: Ints
    rows: Ints
    lengths: Floats
    levels: SmallInts

    @classmethod
    def of(cls, queries: int, wanted: int, with_lengths: bool, with_levels: bool) -> Self:
        size = queries * wanted
        levels = np.zeros(size, np.int32) if with_levels else _NO_LEVELS
        return cls(wanted, NO_INTS, np.empty(size, np.int64), np.empty(size * with_lengths), levels)


NO_OUTPUT = Output.of(0, 0, False, False)  # for a caller that reads the `Ranking` itself


@loop
def write_lists(chosen: Ints, block: Block, groups: Groups, out: Output) -> None:
    """Run `_write_list` on each of the chosen lists of a block."""
    for i in chosen:
        _write_list(i, block, groups, out)


@inline
def _write_list(i: int, block: Block, groups: Groups, out: Output) -> None:
    """Write a query's first living rows by (distance, row), from list i in its exact order."""
    query, candidates, ranking = block.ids[i], block.candidates, block.ranking
    start, end = query * out.wanted, (query + 1) * out.wanted
    if len(out.starts):
        start, end = out.starts[query], out.starts[query + 1]
    at, first, stop, found = start, 0, candidates.starts[i], 0
    last, order, points = candidates.starts[i + 1], ranking.order, candidates.points
    while at < end and stop < last:
        first, stop = stop, stop + 1
        while stop < last and ranking.is_tied[stop]:
            stop += 1
        if stop - first == 1 and len(groups.spans) == 0:
            out.rows[at], found = groups.rows[points[order[first]]], 1
        else:
            found = _write_lowest(points, order[first:stop], groups, out.rows[at:end])
        count = min(found, end - at)
        for place in range(at, at + count):
            if len(out.lengths):
                out.lengths[place] = ranking.estimates[ABOVE, order[first]]
            if len(out.levels):
                out.levels[place] = at - start
        at, found = at + count, found - count
    facts = ranking.facts
    facts[i, OPEN], facts[i, FIRST], facts[i, STOP], facts[i, BEYOND] = 0, first, stop, found


@inline
def _write_lowest(points: Ints, chosen: Ints, groups: Groups, out: Ints) -> int:
    """Write the lowest living rows of the chosen points, rising, and return how many they have.

    A few rows, or those of one group, are inserted in order. Any more go through a heap.
    """
    size, total, by_heap = 0, 0, len(chosen) > 1 and len(out) > _FEW
    for candidate in chosen:
        point = points[candidate]
        members, start, stop = groups.rows, point, point + 1
        if len(groups.spans):
            members, start, stop = groups.members, groups.spans[point, 0], groups.spans[point, 1]
        total += int(groups.sizes[point]) if len(groups.sizes) else 1
        for member in range(start, stop):
            row, at = members[member], min(size, len(out) - 1)
            if len(groups.alive) and not groups.alive[row]:
                continue
            if size == len(out) and row > out[0 if by_heap else at]:
                break
            if by_heap and size == len(out):
                replace_highest(out, size, row)
                continue
            while at > 0:
                before = (at - 1) >> 1 if by_heap else at - 1
                if (out[before] < row) != by_heap:
                    break
                out[at], at = out[before], before
            out[at], size = row, min(size + 1, len(out))
    for last in range(size - 1 if by_heap else 0, 0, -1):
        row, out[last] = out[last], out[0]
        replace_highest(out, last, row)
    return total


@kernel
def sort_by_estimates(
    power: int, unit: float, wanted: int, block: Block, groups: Groups, out: Output
) -> int:
    """Sort the lists, write those that the estimates settle, and return how many are left open.

    An estimate is of (length / unit) ** power. A `power` of 0 means that no length is needed.
    """
    ids, candidates, ranking = block
    starts, estimates, order, left = candidates.starts, ranking.estimates, ranking.order, 0
    if power:
        _round_lengths(power, unit, starts[len(ids)], estimates)
    for i in range(len(ids)):
        # The queries are in the filter's order, so their outputs are scattered all over memory.
        soon = ids[min(i + 8, len(ids) - 1)] * out.wanted
        for place in (soon, soon + out.wanted - 1):
            prefetch_to_write(out.rows, place)
            prefetch_to_write(out.lengths, place)
        start, stop, is_open = starts[i], starts[i + 1], 0
        if stop - start <= _SHORT:
            for at in range(start, stop):
                estimates[ROW, at] = groups.rows[candidates.points[at]]
            _sort_by_counting(estimates, order, start, stop)
        else:
            _sort_long(estimates, order[start:stop], start, ranking.scratch)
        for place in range(start + 1, stop):
            gap = clear_gap(estimates, order[place], order[place - 1], 0.0)
            is_open |= ORDER * (not gap >= 0)
            ranking.is_tied[place] = gap == 0
        for place in range(start, min(stop, start + wanted * (power > 0))):
            is_open |= LENGTHS * np.isnan(estimates[ABOVE, order[place]])
        if is_open:
            ranking.facts[i, OPEN], ranking.facts[i, BEYOND], left = is_open, 0, left + 1
        else:
            _write_list(i, block, groups, out)
    return left


@inline
def clear_gap(estimates: Floats, a: int, b: int, least_error: float) -> float:
    """Return a number with the sign of score a less score b, or NaN if the estimates cannot tell.

    Each error is taken to be at least `least_error`.
    """
    high, other = estimates[HIGH, a], estimates[HIGH, b]
    lows = estimates[LOW, a] - estimates[LOW, b]
    error = max(estimates[ERROR, a], least_error) + max(estimates[ERROR, b], least_error)
    gap = (high - other) + lows
    if abs(gap) > error + LOW_PARTS_ERROR * (abs(high) + abs(other)):
        return float(gap)
    if error > 0:
        return np.nan
    return float(lows if high == other else high - other)


@inline
def _round_lengths(power: int, unit: float, count: int, estimates: Floats) -> None:
    """Fill in `BELOW` and `ABOVE` where the estimate tells them, and NaN elsewhere."""
    zero, stride = splat(0.0), estimates.shape[1]
    for at in range(0, count, WIDTH):
        high, low = load(estimates, HIGH * stride + at), load(estimates, LOW * stride + at)
        error = load(estimates, ERROR * stride + at)
        # The true length is less than one double away from `near`; `excess` says on which side.
        near = sqrt(high) if power == 2 else high
        excess = fma(zero - near, near, high) + low if power == 2 else low
        size, nudge = absolute(high), absolute(near) * splat(NEXT_DOUBLE)
        below = where(excess < zero, near - nudge, near) * splat(unit)
        above = where(zero < excess, near + nudge, near) * splat(unit)
        is_normal = (splat(ROUNDING_FLOOR) <= size) & (splat(ROUNDING_FLOOR) <= absolute(below))
        is_fine = (error <= size * splat(ROUNDING_ERROR)) & (above <= splat(UNBOUNDED))
        is_sure = (error < absolute(excess)) | (error == zero)
        is_clear = (is_normal | (high == zero)) & is_fine & is_sure
        store(estimates, BELOW * stride + at, below)
        store(estimates, ABOVE * stride + at, where(is_clear, above, splat(np.nan)))


@inline
def _sort_by_counting(estimates: Floats, order: Ints, start: int, stop: int) -> None:
    """Sort by (high, low, row), so that tied rows are quick to write in order."""
    stride, listed = estimates.shape[1], (1 << (stop - start)) - 1
    for i in range(start, stop):
        high, low, before = splat(estimates[HIGH, i]), splat(estimates[LOW, i]), 0
        for j in range(start, stop, WIDTH):
            highs, lows = load(estimates, HIGH * stride + j), load(estimates, LOW * stride + j)
            is_earlier = load(estimates, ROW * stride + j) < splat(estimates[ROW, i])
            on_level = (lows < low) | ((lows == low) & is_earlier)
            before |= ((highs < high) | ((highs == high) & on_level)) << (j - start)
        order[start + count_bits(before & listed)] = i


@step
def _sort_long(estimates: Floats, order: Ints, start: int, scratch: Ints) -> None:
    """Sort the candidates from `start` on by (high, low), in about linear time.

    They are spread over buckets by the first of the two that differs among them, and the same is
    done within every bucket that is crowded. Insertion does the rest.
    """
    bucket_of, ends, items, waiting = scratch[0], scratch[1], scratch[2], scratch[3]
    highs, lows = estimates[HIGH], estimates[LOW]
    for i in range(len(order)):
        order[i] = start + i
    waiting[0], waiting[1], left = 0, len(order), 2
    while left:
        left -= 2
        first, part = waiting[left], order[waiting[left] : waiting[left + 1]]
        for keys in (highs, lows):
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
            bucket_of[i], items[i] = int(place) if place < buckets else buckets - 1, part[i]
            ends[np.uint64(bucket_of[i] + 1)] += 1
        total = 0
        for i in range(buckets):
            if ends[i + 1] > _CROWDED:
                waiting[left], waiting[left + 1] = first + total, first + total + ends[i + 1]
                left += 2
            ends[i + 1] = total = total + ends[i + 1]
        for i in range(len(part)):
            bucket = np.uint64(bucket_of[i])
            part[np.uint64(ends[bucket])] = items[i]
            ends[bucket] += 1
    for i in range(1, len(order)):
        item, high = order[i], highs[np.uint64(order[i])]
        while i > 0 and high <= highs[np.uint64(order[i - 1])]:
            if high == highs[order[i - 1]] and lows[item] >= lows[order[i - 1]]:
                break
            order[i], i = order[i - 1], i - 1
        order[i] = item
