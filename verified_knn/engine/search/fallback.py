"""Answer one query in big integers, where it or a row near it is out of range.

The filter still narrows the field. It is trusted for one thing: a point whose score is above
`Segment.reach(r)` is farther away than r.
"""

from bisect import bisect_left
from fractions import Fraction
from itertools import accumulate, groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from verified_knn.engine.exact.bigint import exact_scores, round_up
from verified_knn.engine.filters.candidates import Request
from verified_knn.engine.runtime.arrays import Floats, Ints
from verified_knn.engine.search.balls import doubles_around
from verified_knn.engine.search.segments.base import Segment
from verified_knn.engine.table.convert import Rows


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
    """The slow path for one query."""

    def __init__(self, segment: Segment, query: Rows) -> None:
        segment = segment.owner
        self._segment, self._metric, self._query = segment, segment.metric, query
        self._placed = segment.place(query)

    def nearest(self, wanted: int) -> list[Level]:
        """The levels up to the one that holds the K-th row."""
        # Any K rows give a radius that holds the K nearest; the filter's best make it a small one.
        kth = _holding(self._levels(Request(wanted, copies=1)), wanted)[-1]
        return _holding(self._around(self._metric.length_between(kth.score)[1]), wanted)

    def within(self, radius: Fraction, inclusive: bool) -> list[Level]:
        limit, levels = self._metric.score_of(radius), self._around(radius)
        return [it for it in levels if it.score < limit or (inclusive and it.score == limit)]

    def write(self, levels: list[Level], rows: Ints, lengths: Floats) -> None:
        """Fill the query's output from its levels."""
        at = 0
        for level in levels:
            found = level.first(len(rows) - at)
            rows[at : at + len(found)] = found
            lengths[at : at + len(found)] = round_up(self._metric, level.score)
            at += len(found)

    def _around(self, radius: Fraction) -> list[Level]:
        """Every level within the radius, nearest first, and perhaps parts of some beyond it."""
        _, length = doubles_around(radius * self._segment.scale)
        return self._levels(Request(0, 1, self._segment.reach(np.array([length]), self._placed)))

    def _levels(self, request: Request) -> list[Level]:
        groups = self._segment.groups(self._placed, request)
        points = self._segment.rows[np.array([group[0] for group in groups], np.int64)]
        scores, unit = exact_scores(self._metric, points, self._query)
        ranked = sorted(zip(scores, groups, strict=True), key=itemgetter(0))
        return [
            Level(Fraction(score, unit), [group for _, group in level])
            for score, level in groupby(ranked, itemgetter(0))
        ]


def _holding(levels: list[Level], wanted: int) -> list[Level]:
    """The first levels that have this many rows between them."""
    return levels[: bisect_left(list(accumulate(it.size for it in levels)), wanted) + 1]
