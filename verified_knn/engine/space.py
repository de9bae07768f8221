"""The training points behind a filter, and the loop that turns queries into candidates."""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from verified_knn.engine.arrays import Array, Bools, Floats, Ints
from verified_knn.engine.float_mode import TINY, flush_error, flushes_to_zero
from verified_knn.engine.frame import CLAMP, Frame
from verified_knn.engine.measure import Measures, measure
from verified_knn.engine.memory import require_memory
from verified_knn.engine.metrics import CHEBYSHEV, power
from verified_knn.engine.points import Filter, stacked_slots
from verified_knn.engine.scan import Scan
from verified_knn.engine.shortlist import (
    CROWDED,
    UNBOUNDED,
    Candidates,
    Request,
    final_candidates,
    new_shortlist,
)
from verified_knn.engine.tree import KDTree
from verified_knn.engine.values import TRAINING

_ROUNDOFF = 2.0**-53
_BLOCK_ENTRIES = 2**20  # shortlist entries for one block of queries


class Block(NamedTuple):
    """Some queries and their candidates. A query that needs a second try has none yet."""

    ids: Ints
    queries: Floats
    candidates: Candidates
    passed: Ints

    def meeting(self, marked: Bools) -> Ints:
        """The ids of the queries that have a marked slot among their candidates."""
        starts, slots, owners = self.candidates
        return self.ids[owners[: starts[-1]][marked[slots[: starts[-1]]]]]


class Space:
    """Owns a copy of the training points. Nothing in it changes after the build."""

    def __init__(self, table: Array, metric: int, algorithm: str, leaf_size: int | None) -> None:
        self.metric, (self.size, self.dim), self._dtype = metric, table.shape, table.dtype
        self.frame = Frame(table)
        coordinates, wild, rounded = self.frame.place(table)
        if algorithm == "auto":
            algorithm = "kd_tree" if _suits_a_tree(self.size, self.dim, metric) else "brute"
        self.algorithm = algorithm
        self.filter: Filter = (
            KDTree(coordinates, metric, leaf_size)
            if algorithm == "kd_tree"
            else Scan(coordinates, metric)
        )
        self.margin = 1 + 4 * (self.dim + 4) * _ROUNDOFF
        self.floor = 2.0 ** (-350 * power(metric))
        self.rounded = bool(rounded.any())
        self.wild_slots = self._by_slot(wild) if wild.any() else None
        if self.wild_slots is not None or not self.frame.is_identity or table.dtype == object:
            require_memory(table.nbytes, "a copy of the training data")
            self.values = table.copy()

    @cached_property
    def values(self) -> Array:
        """The training table. To save a copy, ordinary data is read back from the filter."""
        require_memory(self.size * self.dim * self._dtype.itemsize, "a copy of the training data")
        table = np.empty((self.size, self.dim), self._dtype)
        table[self.filter.points.rows] = self.filter.coordinates
        if flushes_to_zero() and (table[self.filter.points.rows] != self.filter.coordinates).any():
            raise flush_error(TRAINING)
        return table

    def _by_slot(self, wild: Bools) -> Bools:
        marked = wild[self.filter.points.rows]
        # A stack is known by its first slots, so one wild row anywhere in it must show there.
        slots, heads = stacked_slots(self.filter.stacks)
        marked[heads[marked[slots]]] = True
        return marked

    def reach(self, radius: Fraction, query: Floats | None = None) -> float:
        """A bound that lists every row within `radius`, given in the values' own scale.

        Pass the query's coordinates if it or any training row was rounded.
        """
        length = (
            float(min(radius * self.frame.scale, Fraction(CLAMP) * 2**30)) + 2 * self.dim * TINY
        )
        if query is not None:
            length += 4 * _ROUNDOFF * float(np.abs(query).sum())
        return float(length ** power(self.metric) * self.margin**2)

    def blocks(
        self, queries: Floats, ids: Ints, request: Request, bound: float = UNBOUNDED, room: int = 0
    ) -> Iterator[Block]:
        """Run the filter on `queries[ids]`. A query whose list overflows comes again, with more."""
        room = room or 4 * request.wanted + 256
        size = max(1, min(self.filter.block_size, _BLOCK_ENTRIES // room))
        for start in range(0, len(ids), size):
            chosen = ids[start : start + size]
            block = queries.take(chosen, axis=0)
            bounds = np.full(len(chosen), bound)
            shortlist = new_shortlist(request, self.margin, self.floor, bounds, room)
            self.filter.collect(block, shortlist)
            yield Block(chosen, block, final_candidates(shortlist), shortlist.passed)
            if len(crowded := chosen[bounds == CROWDED]):
                more = min(8 * room, 2 * self.size + 256)
                yield from self.blocks(queries, crowded, request, bound, more)

    def measure(self, block: Block) -> Measures:
        return measure(self.metric, self.filter.points, block.queries, block.candidates)


def _suits_a_tree(size: int, dim: int, metric: int) -> bool:
    """Where the tree overtook the scan on Gaussian points. Boxes fit Chebyshev balls best."""
    return dim - (3 if metric == CHEBYSHEV else 0) <= max(9, math.log(size, 4))
