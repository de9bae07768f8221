"""The order of each query's candidates, and how it is written out as rows."""

from typing import NamedTuple, Self

import numpy as np

from verified_knn._runtime.arrays import Bools, Floats, Ints, SmallInts
from verified_knn._runtime.jit import inline, loop
from verified_knn._runtime.simd import WIDTH
from verified_knn.engine.filters.candidates import Candidates, replace_highest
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


class Ranking(NamedTuple):
    """Aligned with `Candidates`: `order` lists each query's candidates, by their index there.

    Only the first K of a list, and those that tie with the K-th, need be in their places.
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
        return cls(
            np.empty((6, size)), np.empty(size, np.int64), np.empty(size, bool), facts, scratch
        )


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
def write_lists(
    chosen: Ints, ids: Ints, candidates: Candidates, ranking: Ranking, groups: Groups, out: Output
) -> None:
    """`write_list` for each of the chosen lists. List i is that of query `ids[i]`."""
    for i in chosen:
        write_list(i, ids[i], candidates, ranking, groups, out)


@inline
def write_list(
    i: int, query: int, candidates: Candidates, ranking: Ranking, groups: Groups, out: Output
) -> None:
    """Write a query's first living rows by (distance, row), from list i in its exact order."""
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
