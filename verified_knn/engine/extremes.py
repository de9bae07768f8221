"""Answer one query in Python integers, where it or a row near it is wild.

The filter still narrows the field. It is trusted for one thing: a point whose score is above
`Space.reach(r)` is farther away than r.
"""

import math
from fractions import Fraction
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from verified_knn.engine.arrays import Array, Floats, Ints
from verified_knn.engine.integers import exact_scores, round_up
from verified_knn.engine.metrics import EUCLIDEAN, power
from verified_knn.engine.shortlist import UNBOUNDED, Request
from verified_knn.engine.space import Space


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


class Extremes:
    """The slow path over one `Space`."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._stack_sizes: dict[int, int] = dict(space.filter.stacks.tolist())
        self._split_stacks: dict[int, list[Ints]] = {}

    def nearest(self, query: Query, wanted: int) -> list[Level]:
        """The levels up to the one that holds the K-th row."""
        # Any K rows give a radius that holds the K nearest; the filter's best make it a small one.
        rows = self._space.filter.points.rows[
            self._slots(query, Request(wanted, wanted), UNBOUNDED)
        ]
        scores, unit = exact_scores(self._space.metric, self._space.values[rows], query.values)
        kth = sorted(scores)[wanted - 1]
        if self._space.metric == EUCLIDEAN:
            kth, unit = math.isqrt(kth * unit << 128) + bool(kth), unit << 64
        levels = []
        for level in self._around(query, Fraction(kth, unit)):
            levels.append(level)
            if (wanted := wanted - level.size) <= 0:
                break
        return levels

    def within(self, query: Query, radius: Fraction, inclusive: bool) -> list[Level]:
        limit = radius ** power(self._space.metric)
        levels = self._around(query, radius)
        return [it for it in levels if it.score < limit or (inclusive and it.score == limit)]

    def write(self, levels: list[Level], rows: Ints, distances: Floats) -> None:
        """Fill one query's output from its levels."""
        at = 0
        for level in levels:
            found = level.first(len(rows) - at)
            rows[at : at + len(found)] = found
            distances[at : at + len(found)] = round_up(self._space.metric, level.score)
            at += len(found)

    def _around(self, query: Query, radius: Fraction) -> list[Level]:
        """Every level within the radius, nearest first, and perhaps parts of some beyond it."""
        space = self._space
        bound = space.reach(radius, query.coordinates if query.rounded or space.rounded else None)
        slots = self._slots(query, Request(0, 1), bound).tolist()
        groups = [group for slot in slots for group in self._groups(slot)]
        points = space.values[[group[0] for group in groups]]
        scores, unit = exact_scores(space.metric, points, query.values)
        ranked = sorted(zip(scores, groups, strict=True), key=itemgetter(0))
        return [
            Level(Fraction(score, unit), [group for _, group in level])
            for score, level in groupby(ranked, itemgetter(0))
        ]

    def _slots(self, query: Query, request: Request, bound: float) -> Ints:
        *_, block = self._space.blocks(
            query.coordinates[None], np.zeros(1, np.int64), request, bound
        )
        return block.candidates.slots[: block.candidates.starts[1]]

    def _groups(self, slot: int) -> list[Ints]:
        """The rows at this slot, by their true values, which may differ within a wild stack."""
        space = self._space
        rows = space.filter.points.rows[slot : slot + self._stack_sizes.get(slot, 1)]
        if len(rows) == 1 or space.wild_slots is None or not space.wild_slots[slot]:
            return [rows]
        if slot not in self._split_stacks:
            alike: dict[tuple[object, ...], list[int]] = {}
            for row, point in zip(rows.tolist(), space.values[rows].tolist(), strict=True):
                alike.setdefault(tuple(point), []).append(row)
            self._split_stacks[slot] = [np.array(group, np.int64) for group in alike.values()]
        return self._split_stacks[slot]
