"""What a search asks of a segment, and the loop that turns queries into candidates."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from verified_knn.engine.exact.scores import Scores, rough_scores
from verified_knn.engine.exact.sort import Ranking, rank
from verified_knn.engine.filters.base import Filter, Spread, grouped_slots
from verified_knn.engine.filters.candidates import (
    OVERFLOWED,
    CandidateLists,
    Candidates,
    Request,
    final_candidates,
    new_lists,
)
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.runtime.arrays import Bools, Floats, Ints, aligned_copy
from verified_knn.engine.runtime.interrupts import stop_if_abandoned
from verified_knn.engine.runtime.simd import WIDTH
from verified_knn.engine.search.boundary_ties import ClassCounts
from verified_knn.engine.table.convert import Rows

_BLOCK_ENTRIES = 2**20  # entries in the candidate lists for one block of queries
_MANY = 32  # neighbours, for which a query is read so often that it should be aligned


class Queries(NamedTuple):
    """Queries in the forms that a segment's stages take. Only the segment looks into them."""

    for_filter: Any
    coordinates: Any  # for the exact stage
    needs_fallback: Bools
    norms: Floats | None = None  # under the cosine
    rounded: Bools | None = None  # where the coordinates, or any row's, have lost digits
    longest: Floats | None = None  # a length from here on needs the fallback
    are_whole: bool = False  # true only if the scan gives them whole numbers for scores
    largest: float = math.inf  # no coordinate is larger in size


class Block(NamedTuple):
    """Some of the queries, and their candidates. One that needs a second try has none yet."""

    queries: Queries
    ids: Ints
    for_filter: Any  # of these queries alone
    candidates: Candidates
    passed: Ints
    sums: Floats | None = None  # by candidate, if `Segment.quick_sums` has been called

    def meeting(self, marked: Bools) -> Ints:
        """The ids of the queries that have a marked slot among their candidates."""
        starts, slots, owners, _ = self.candidates
        return self.ids[owners[: starts[-1]][marked[slots[: starts[-1]]]]]

    def total(self, marked: Bools, sizes: Callable[[Ints], Ints]) -> Ints:
        """For each query, the total size of the groups at its marked candidates' slots."""
        slots, owners = (it[: len(marked)][marked] for it in self.candidates[1:3])
        return np.bincount(owners, sizes(slots), len(self.ids)).astype(np.int64)

    def parts(self, most: int) -> Iterator["Block"]:
        """Runs of its queries that have about this many candidates, so that no kernel runs long."""
        starts, slots, owners, scores = self.candidates
        if starts[-1] <= most:
            yield self
            return
        cuts = np.diff(starts[:-1] // most, prepend=-1).nonzero()[0].tolist()
        for first, last in pairwise([*cuts, len(self.ids)]):
            stop_if_abandoned()
            span = slice(starts[first], starts[last] + WIDTH)
            own = (owners[span] - first).clip(0, last - first - 1)
            part = Candidates(starts[first : last + 1] - span.start, slots[span], own, scores[span])
            block = _take(self.for_filter, np.arange(first, last))
            ids, passed = self.ids[first:last], self.passed[first:last]
            sums = None if self.sums is None else self.sums[span]
            yield Block(self.queries, ids, block, part, passed, sums)


class Segment(ABC):
    """Owns a copy of the training rows. Nothing in it changes after the build.

    A filter lists only the first few of a group of rows that tie for every query it cannot tell
    them apart for. The methods that count make up for the others.

    Attributes:
        margin, floor: `margin * score + floor` covers the rounding of two of the filter's scores.
        exponent: Lengths between coordinates are 2**exponent times those between values.
        longest_radius: A radius from here on needs the fallback.
        out_of_range_slots: The slots whose rows need the fallback, if there are any.
    """

    metric: Metric
    algorithm: str
    filter: Filter
    margin: float
    floor: float
    exponent = 0
    longest_radius = math.inf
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

    def visiting_order(self, queries: Queries, spread: Spread) -> Ints:
        return self.filter.visiting_order(queries.for_filter, spread)

    def blocks(
        self, queries: Queries, ids: Ints, request: Request, room: int = 0
    ) -> Iterator[Block]:
        """Run the filter on these queries. One whose list overflows comes again, with more room."""
        most, start = 2 * self.size + 256, 0
        room = room or min(4 * request.wanted + self.filter.spare_room, most)
        while start < len(ids):
            stop_if_abandoned()
            chosen = ids[
                start : start + max(1, min(self.filter.block_size, _BLOCK_ENTRIES // room))
            ]
            start += len(chosen)
            block = _take(queries.for_filter, chosen)
            if (
                request.wanted >= _MANY
                and self.algorithm == "brute"
                and isinstance(block, np.ndarray)
            ):
                block = aligned_copy(block, block.dtype)
            lists = self._collect(queries, chosen, block, request, room)
            candidates, any_overflowed = final_candidates(lists)
            whole, bounds = Block(queries, chosen, block, candidates, lists.passed), lists.bounds
            del lists  # so that the next block reuses its memory
            if request.with_lengths and candidates.starts[-1] > self._most_candidates:
                whole = whole._replace(sums=self.quick_sums(whole))
            yield from whole.parts(self._most_candidates)
            if any_overflowed:
                overflowed = chosen[bounds == OVERFLOWED]
                more = min(16 * room, most)
                if 2 * len(overflowed) > len(chosen):  # the next queries are likely to as well
                    room = more
                yield from self.blocks(queries, overflowed, request, more)

    def quick_sums(self, block: Block) -> Floats | None:
        """The first step of `score`, if it is quick enough to be taken for a whole block.

        A row is then fetched once for many queries.
        """
        return None

    def rank(self, block: Block, wanted: int) -> Ranking:
        """Sort the first `wanted` candidates of each query into place, or all of them for 0."""
        pairs, scores = self.score(block)
        return rank(self.metric, pairs, block.candidates, scores, wanted)

    def order(self, block: Block, wanted: int) -> Ranking:
        """`rank`, for a caller that has no use for the lengths."""
        return self.rank(block, wanted)

    @property
    def owner(self) -> "Segment":
        """The segment that this one is a view of, or else itself."""
        return self

    def far_view(self, rows: Rows, queries: Queries) -> "tuple[Segment, Bools] | None":
        """A segment that is quicker at the K nearest to some of these queries, and which."""
        return None

    def compiled_fallback(self, rows: Rows) -> "Segment | None":
        """A segment that spares most of these queries the big integers."""
        return None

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
    def _most_candidates(self) -> int:
        """How many the exact stage takes at a time."""
        return _BLOCK_ENTRIES

    @property
    def _margin_squared(self) -> float:
        return self.margin * self.margin  # IEEE 754 says how a product rounds, but not a power

    def _collect(
        self, queries: Queries, ids: Ints, block: Any, request: Request, room: int
    ) -> CandidateLists:
        lists = new_lists(request, ids, self.margin, self.floor, room)
        self.filter.collect(block, lists)
        return lists

    def _rough_scores(self, block: Block) -> Scores:
        scores = block.candidates.scores[: block.candidates.starts[-1] + WIDTH]
        return rough_scores(block.candidates, scores * (self.margin - 1) + self.floor)

    def _mark_out_of_range(self, rows: Bools) -> None:
        if rows.any():
            self.out_of_range_slots = marked = rows[self.filter.rows]
            # A group is known by its first slots, so any of its rows must show there.
            slots, heads = grouped_slots(self.filter.duplicates)
            marked[heads[marked[slots]]] = True

    def _listed_slots(self, query: Queries, request: Request) -> list[int]:
        *_, block = self.blocks(query, np.zeros(1, np.int64), request)
        return list(block.candidates.slots[: block.candidates.starts[1]].tolist())


def _take(queries: Any, ids: Ints) -> Any:
    """A run of queries is not copied, if it is large enough for that to matter."""
    is_large = isinstance(queries, np.ndarray) and len(ids) * queries.shape[1] > 2**14
    if is_large and (np.diff(ids) == 1).all():
        return queries[ids[0] : ids[-1] + 1]
    return queries.take(ids, axis=0)
