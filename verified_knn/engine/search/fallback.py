"""Answer one query in big integers, where it or a row near it is out of range.

The filter still narrows the field. It is trusted for one thing: a point whose score is above
`Segment.reach(r)` is farther away than r.
"""

from fractions import Fraction
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from verified_knn.engine.exact.bigint import exact_scores, length_between, round_up
from verified_knn.engine.filters.candidates import UNBOUNDED, Request
from verified_knn.engine.runtime.arrays import Array, Floats, Ints
from verified_knn.engine.search.segment import Segment


class Query(NamedTuple):
    values: Array
    coordinates: Floats
    rounded: bool


class Level(NamedTuple):
    """All the rows at one distance, in groups that are each in row order."""

    score: Fraction
    groups: list[Ints]

    @property
    def size(self) -> int:
        return sum(map(len, self.groups))

    def first(self, count: int) -> Ints:
        return np.sort(np.concatenate([group[:count] for group in self.groups]))[:count]


class BigIntFallback:
    """The slow path over one `Segment`."""

    def __init__(self, segment: Segment) -> None:
        self._segment = segment
        self._group_sizes: dict[int, int] = dict(segment.filter.duplicates.tolist())
        self._split_groups: dict[int, list[Ints]] = {}

    def nearest(self, query: Query, wanted: int) -> list[Level]:
        """The levels up to the one that holds the K-th row."""
        # Any K rows give a radius that holds the K nearest; the filter's best make it a small one.
        rows = self._segment.filter.points.rows[
            self._slots(query, Request(wanted, wanted), UNBOUNDED)
        ]
        scores, unit = exact_scores(self._segment.metric, self._segment.values[rows], query.values)
        kth = Fraction(sorted(scores)[wanted - 1], unit)
        _, radius = length_between(self._segment.metric.root, kth)
        levels = []
        for level in self._around(query, radius):
            levels.append(level)
            if (wanted := wanted - level.size) <= 0:
                break
        return levels

    def within(self, query: Query, radius: Fraction, inclusive: bool) -> list[Level]:
        limit = radius**self._segment.metric.root.power
        levels = self._around(query, radius)
        return [it for it in levels if it.score < limit or (inclusive and it.score == limit)]

    def write(self, levels: list[Level], rows: Ints, lengths: Floats) -> None:
        """Fill one query's output from its levels."""
        at = 0
        for level in levels:
            found = level.first(len(rows) - at)
            rows[at : at + len(found)] = found
            lengths[at : at + len(found)] = round_up(self._segment.metric.root, level.score)
            at += len(found)

    def _around(self, query: Query, radius: Fraction) -> list[Level]:
        """Every level within the radius, nearest first, and perhaps parts of some beyond it."""
        segment = self._segment
        bound = segment.reach(
            radius, query.coordinates if query.rounded or segment.rounded else None
        )
        slots = self._slots(query, Request(0, 1), bound).tolist()
        groups = [group for slot in slots for group in self._groups(slot)]
        points = segment.values[[group[0] for group in groups]]
        scores, unit = exact_scores(segment.metric, points, query.values)
        ranked = sorted(zip(scores, groups, strict=True), key=itemgetter(0))
        return [
            Level(Fraction(score, unit), [group for _, group in level])
            for score, level in groupby(ranked, itemgetter(0))
        ]

    def _slots(self, query: Query, request: Request, bound: float) -> Ints:
        *_, block = self._segment.blocks(
            query.coordinates[None], np.zeros(1, np.int64), request, bound
        )
        return block.candidates.slots[: block.candidates.starts[1]]

    def _groups(self, slot: int) -> list[Ints]:
        """The rows at this slot, by their true values, which may differ if out of range."""
        segment = self._segment
        rows = segment.filter.points.rows[slot : slot + self._group_sizes.get(slot, 1)]
        if (
            len(rows) == 1
            or segment.out_of_range_slots is None
            or not segment.out_of_range_slots[slot]
        ):
            return [rows]
        if slot not in self._split_groups:
            alike: dict[tuple[object, ...], list[int]] = {}
            for row, point in zip(rows.tolist(), segment.values[rows].tolist(), strict=True):
                alike.setdefault(tuple(point), []).append(row)
            self._split_groups[slot] = [np.array(group, np.int64) for group in alike.values()]
        return self._split_groups[slot]
