"""What a search asks of a segment, and the loop that turns queries into candidates."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from verified_knn.engine.exact.scores import Scores
from verified_knn.engine.exact.sort import Ranking, rank
from verified_knn.engine.filters.base import Filter, grouped_slots
from verified_knn.engine.filters.candidates import (
    OVERFLOWED,
    Candidates,
    Request,
    final_candidates,
    new_lists,
)
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.runtime.arrays import Bools, Floats, Ints
from verified_knn.engine.search.boundary_ties import ClassCounts
from verified_knn.engine.table.convert import Rows

_BLOCK_ENTRIES = 2**20  # entries in the candidate lists for one block of queries


class Queries(NamedTuple):
    """Queries in the forms that a segment's stages take. Only the segment looks into them."""

    for_filter: Any
    coordinates: Any  # for the exact stage
    needs_fallback: Bools
    norms: Floats | None = None  # under the cosine
    rounded: Bools | None = None  # where the coordinates, or any row's, have lost digits


class Block(NamedTuple):
    """Some of the queries, and their candidates. One that needs a second try has none yet."""

    queries: Queries
    ids: Ints
    for_filter: Any  # of these queries alone
    candidates: Candidates
    passed: Ints

    def meeting(self, marked: Bools) -> Ints:
        """The ids of the queries that have a marked slot among their candidates."""
        starts, slots, owners = self.candidates
        return self.ids[owners[: starts[-1]][marked[slots[: starts[-1]]]]]


class Segment(ABC):
    """Owns a copy of the training rows. Nothing in it changes after the build.

    A filter lists only the first few of a group of rows that tie for every query it cannot tell
    them apart for. The methods that count make up for the others.

    Attributes:
        margin, floor: `margin * score + floor` covers the rounding of two of the filter's scores.
        exponent: Lengths between coordinates are 2**exponent times those between values.
        out_of_range_slots: The slots whose rows need the fallback, if there are any.
    """

    metric: Metric
    algorithm: str
    filter: Filter
    margin: float
    floor: float
    exponent = 0
    out_of_range_slots: Bools | None = None

    def __init__(self, rows: Rows, metric: Metric) -> None:
        self.metric, self.size, self.dim = metric, len(rows), int(rows.shape[1])

    @property
    @abstractmethod
    def rows(self) -> Rows:
        """The training rows, as they were given."""

    @abstractmethod
    def place(self, queries: Rows) -> Queries: ...

    @abstractmethod
    def filter_scores(self, lengths: Floats, queries: Queries) -> Floats:
        """What the filter would score a row at this length from each query, but for rounding."""

    @abstractmethod
    def score(self, block: Block) -> tuple[Any, Scores]:
        """The candidates' scores, after what `compare_exactly` needs."""

    @abstractmethod
    def count_rows(self, block: Block, marked: Bools) -> Ints:
        """For each query of the block, how many rows its marked candidates stand for."""

    @abstractmethod
    def count_classes(self, block: Block, marked: Bools, classes: ClassCounts, out: Ints) -> None:
        """Add those rows to `out[id]`, by class."""

    @abstractmethod
    def groups(self, query: Queries, request: Request) -> list[Ints]:
        """The rows that the filter keeps for one query, in groups that tie, each in row order."""

    def blocks(
        self, queries: Queries, ids: Ints, request: Request, room: int = 0
    ) -> Iterator[Block]:
        """Run the filter on these queries. One whose list overflows comes again, with more room."""
        room = room or 4 * request.wanted + 256
        size = max(1, min(self.filter.block_size, _BLOCK_ENTRIES // room))
        for start in range(0, len(ids), size):
            chosen = ids[start : start + size]
            block = queries.for_filter.take(chosen, axis=0)
            lists = new_lists(request, chosen, self.margin, self.floor, room)
            self.filter.collect(block, lists)
            yield Block(queries, chosen, block, final_candidates(lists), lists.passed)
            if len(overflowed := chosen[lists.bounds == OVERFLOWED]):
                more = min(8 * room, 2 * self.size + 256)
                yield from self.blocks(queries, overflowed, request, more)

    def rank(self, block: Block, wanted: int) -> Ranking:
        """Sort the first `wanted` candidates of each query into place, or all of them for 0."""
        pairs, scores = self.score(block)
        return rank(self.metric, pairs, block.candidates, scores, wanted)

    def reach(self, lengths: Floats, queries: Queries) -> Floats:
        """For each query, a bound that lists every row within this length."""
        return self.filter_scores(lengths, queries) * self._margin_squared + 2 * self.floor

    def sure(self, lengths: Floats, queries: Queries) -> Floats | float:
        """For each query, a score below which every row is nearer than this length."""
        if self.out_of_range_slots is not None and not self.metric.continuous:
            return 0.0  # setting a tiny coordinate to 0 may have lowered a score by a whole term
        return self.filter_scores(lengths, queries) / self._margin_squared - 2 * self.floor

    @cached_property
    def scale(self) -> Fraction:
        return Fraction(2) ** self.exponent

    def restore(self, lengths: Floats) -> Floats:
        """Lengths between coordinates as lengths between values, still rounded up."""
        if self.exponent == 0:
            return lengths
        with np.errstate(all="ignore"):
            near = np.ldexp(lengths, -self.exponent)
            short = np.ldexp(near, self.exponent) < lengths
            return np.where(short, np.nextafter(near, math.inf), near)

    @property
    def _margin_squared(self) -> float:
        return self.margin * self.margin  # IEEE 754 says how a product rounds, but not a power

    def _mark_out_of_range(self, rows: Bools) -> None:
        if rows.any():
            self.out_of_range_slots = marked = rows[self.filter.rows]
            # A group is known by its first slots, so any of its rows must show there.
            slots, heads = grouped_slots(self.filter.duplicates)
            marked[heads[marked[slots]]] = True

    def _listed_slots(self, query: Queries, request: Request) -> list[int]:
        *_, block = self.blocks(query, np.zeros(1, np.int64), request)
        return list(block.candidates.slots[: block.candidates.starts[1]].tolist())
