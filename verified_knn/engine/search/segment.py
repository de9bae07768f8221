"""The training points behind a filter, and the loop that turns queries into candidates."""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from verified_knn.engine.error_bounds import CLAMP, ROUNDOFF, TINY, filter_floor, filter_margin
from verified_knn.engine.exact.double_double import Scores, score_candidates
from verified_knn.engine.exact.sort import Ranking, rank
from verified_knn.engine.filters.base import Filter, grouped_slots
from verified_knn.engine.filters.brute import BruteForce
from verified_knn.engine.filters.candidates import (
    OVERFLOWED,
    UNBOUNDED,
    Candidates,
    Request,
    final_candidates,
    new_lists,
)
from verified_knn.engine.filters.kd_tree import KDTree
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.runtime.arrays import Array, Bools, Floats, Ints
from verified_knn.engine.runtime.float_mode import flush_error, flushes_to_zero
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.table.convert import TRAINING
from verified_knn.engine.table.scaling import Scaling

_BLOCK_ENTRIES = 2**20  # entries in the candidate lists for one block of queries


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


class Segment:
    """Owns a copy of the training points. Nothing in it changes after the build."""

    def __init__(self, table: Array, metric: Metric, algorithm: str, leaf_size: int | None) -> None:
        self.metric, self._dtype = metric, table.dtype
        self.size, self.dim = len(table), int(table.shape[1])
        self.scaling = Scaling(table)
        self._exponent = self.scaling.exponent * metric.degree
        coordinates, out_of_range, rounded = self.scaling.place(table)
        if algorithm == "auto":
            algorithm = "kd_tree" if _suits_a_tree(self.size, self.dim, metric) else "brute"
        self.algorithm = algorithm
        self.filter: Filter = (
            KDTree(coordinates, metric, leaf_size)
            if algorithm == "kd_tree"
            else BruteForce(coordinates, metric)
        )
        self.margin = filter_margin(self.dim)
        self.floor = filter_floor(metric.root.power)
        self.rounded = bool(rounded.any())
        self.out_of_range_slots = self._by_slot(out_of_range) if out_of_range.any() else None
        if (
            self.out_of_range_slots is not None
            or not self.scaling.is_identity
            or table.dtype == object
        ):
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

    def _by_slot(self, out_of_range: Bools) -> Bools:
        marked = out_of_range[self.filter.points.rows]
        # A group of duplicates is known by its first slots, so any of its rows must show there.
        slots, heads = grouped_slots(self.filter.duplicates)
        marked[heads[marked[slots]]] = True
        return marked

    @cached_property
    def scale(self) -> Fraction:
        """What a length between values is multiplied by, between their coordinates."""
        return Fraction(2) ** self._exponent

    def restore(self, lengths: Floats) -> Floats:
        """Lengths between coordinates as lengths between values, still rounded up."""
        if self._exponent == 0:
            return lengths
        with np.errstate(all="ignore"):
            near = np.ldexp(lengths, -self._exponent)
            short = np.ldexp(near, self._exponent) < lengths
            return np.where(short, np.nextafter(near, math.inf), near)

    def reach(self, radius: Fraction, query: Floats | None = None) -> float:
        """A bound that lists every row within `radius`, given in the values' own scale.

        Pass the query's coordinates if it or any training row was rounded.
        """
        length = float(min(radius * self.scale, Fraction(CLAMP) * 2**30)) + 2 * self.dim * TINY
        if query is not None:
            length += 4 * ROUNDOFF * float(np.abs(query).sum())
        return float(length**self.metric.root.power * self.margin**2)

    def blocks(
        self, queries: Floats, ids: Ints, request: Request, bound: float = UNBOUNDED, room: int = 0
    ) -> Iterator[Block]:
        """Run the filter on `queries[ids]`. A query whose list overflows comes again, with more."""
        room = room or 4 * request.wanted + 256
        size = max(1, min(self.filter.block_size, _BLOCK_ENTRIES // room))
        for start in range(0, len(ids), size):
            chosen = ids[start : start + size]
            block = queries.take(chosen, axis=0)
            lists = new_lists(request, self.margin, self.floor, bound, len(chosen), room)
            self.filter.collect(block, lists)
            yield Block(chosen, block, final_candidates(lists), lists.passed)
            if len(overflowed := chosen[lists.bounds == OVERFLOWED]):
                more = min(8 * room, 2 * self.size + 256)
                yield from self.blocks(queries, overflowed, request, bound, more)

    def score(self, block: Block) -> Scores:
        return score_candidates(self.metric, self.filter.points, block.queries, block.candidates)

    def rank(self, block: Block, wanted: int) -> Ranking:
        """Sort the first `wanted` candidates of each query into place, or all of them for 0."""
        points, scores = self.filter.points, self.score(block)
        return rank(self.metric, points, block.queries, block.candidates, scores, wanted)


def _suits_a_tree(size: int, dim: int, metric: Metric) -> bool:
    """Where the tree overtook brute force on Gaussian points."""
    return dim - metric.extra_tree_columns <= max(9, math.log(size, 4))
