"""Other views of a dense segment, for the queries that its own stages cannot settle.

They share its filter. Their exact stage is the long accumulator, which takes the values as given.
"""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from verified_knn.engine.error_bounds import CLAMP, HUGE, LONGEST, TINY, UNIT_MARGIN
from verified_knn.engine.exact.accumulator import Gathered
from verified_knn.engine.exact.scores import Scores, rough_scores
from verified_knn.engine.exact.sort import Ranking, rank, rank_if_mostly_clear
from verified_knn.engine.exact.word_cosines import score_word_cosines, word_directions
from verified_knn.engine.exact.word_gaps import score_words, word_pairs
from verified_knn.engine.filters.base import Spread, group_sizes
from verified_knn.engine.filters.candidates import (
    OVERFLOWED,
    RUN,
    CandidateLists,
    Candidates,
    Request,
    final_candidates,
    new_lists,
)
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Bools, Floats, Ints
from verified_knn.engine.runtime.interrupts import WORK_A_CALL, stop_if_abandoned
from verified_knn.engine.runtime.simd import WIDTH
from verified_knn.engine.search.boundary_ties import ClassCounts, count_classes
from verified_knn.engine.search.far_filter import collect_along, far_queries
from verified_knn.engine.search.lookalikes import Lookalikes, list_lookalikes, split_lookalikes
from verified_knn.engine.search.segments.base import Block, Queries, Segment
from verified_knn.engine.table.convert import Rows
from verified_knn.engine.table.words import Words, is_in_words, to_words

if TYPE_CHECKING:
    from verified_knn.engine.search.segments.dense import DenseGapSegment, DenseSegment

_CELLS_AT_A_TIME = 2**20


class WordSegment(Segment):
    """For rows and queries of doubles or 64-bit integers, in range or not."""

    def __init__(self, whole: "DenseSegment") -> None:
        self.metric, self.size, self.dim = whole.metric, whole.size, whole.dim
        self._whole, self.filter, self.algorithm = whole, whole.filter, whole.algorithm
        self.margin, self.floor = whole.margin, whole.floor
        self._lookalikes: Lookalikes | None = None
        self._counted: tuple[ClassCounts, ClassCounts] | None = None
        if (suspects := whole.out_of_range_slots) is not None:
            self._lookalikes = split_lookalikes(
                self.filter, suspects, lambda rows: self._words(rows).bits
            )

    @property
    def rows(self) -> Rows:
        return self._whole.rows

    @property
    def owner(self) -> Segment:
        return self._whole

    def place(self, queries: Any) -> Queries:
        placed = self._whole.place(queries)
        return Queries(
            placed.for_filter,
            to_words(queries),
            np.zeros(len(queries), bool),
            rounded=placed.rounded,
        )

    def sure(self, lengths: Floats, queries: Queries) -> float:
        return 0.0

    def count_rows(self, block: Block, marked: Bools) -> Ints:
        if self._lookalikes is None:
            return self._whole.count_rows(block, marked)
        return block.total(marked, self._lookalikes.sizes.take)

    def count_classes(self, block: Block, marked: Bools, classes: ClassCounts, out: Ints) -> None:
        if self._lookalikes is not None:
            if (counted := self._counted) is None or counted[0] is not classes:
                own = count_classes(self._lookalikes, classes.codes, classes.n_classes)
                counted = self._counted = classes, own
            classes = counted[1]
        self._whole.count_classes(block, marked, classes, out)

    def groups(self, query: Queries, request: Request) -> list[Ints]:
        return self._whole.groups(query, request)

    @property
    def _most_candidates(self) -> int:
        return _CELLS_AT_A_TIME // (self.dim + 8) + 1

    def _collect(
        self, queries: Queries, ids: Ints, block: Floats, request: Request, room: int
    ) -> CandidateLists:
        lists = self._filter(queries, ids, block, request, room)
        if self._lookalikes is not None:
            list_lookalikes(self._lookalikes, lists)
        return lists

    def _filter(
        self, queries: Queries, ids: Ints, block: Floats, request: Request, room: int
    ) -> CandidateLists:
        return super()._collect(queries, ids, block, request, room)

    def _gather(self, block: Block) -> tuple[Gathered, Words]:
        bits, kinds = block.queries.coordinates
        slots = block.candidates.slots[: block.candidates.starts[-1]]
        rows, by_slot = self.rows, (self._lookalikes or self.filter).rows
        if isinstance(rows, np.ndarray) and is_in_words(rows):
            points = Gathered(by_slot, to_words(rows), by_slot[slots])
        else:
            points = Gathered(by_slot, self._words(by_slot[slots]), np.arange(len(slots)))
        return points, Words(bits[block.ids], kinds)

    def _words(self, chosen: Ints) -> Words:
        rows: Any = self.rows
        return to_words(rows[chosen])


class WordCosineSegment(WordSegment):
    """The filter's margin covers what the coordinates leave out, so one pass is enough."""

    def place(self, queries: Any) -> Queries:
        placed = super().place(queries)
        return placed._replace(needs_fallback=~placed.for_filter.any(axis=1))  # no direction

    def filter_scores(self, lengths: Floats, queries: Queries) -> Floats:
        return self._whole.filter_scores(lengths, queries)

    def score(self, block: Block) -> tuple[Any, Scores]:
        pairs = word_directions(*self._gather(block))
        return pairs, score_word_cosines(self.metric, pairs, block.candidates)

    def order(self, block: Block, wanted: int) -> Ranking:
        pairs = word_directions(*self._gather(block))
        return rank(self.metric, pairs, block.candidates, self._rough_scores(block), wanted)

    @property
    def _most_candidates(self) -> int:
        return _CELLS_AT_A_TIME // (self.dim + 64) + 1  # each takes several long products


class WordGapSegment(WordSegment):
    """As in the big-integer fallback, the filter is trusted only to list the rows in a radius."""

    metric: GapMetric
    longest_radius = LONGEST
    _whole: "DenseGapSegment"

    def filter_scores(self, lengths: Floats, queries: Queries) -> Floats:
        return self._whole.filter_scores(self._scaled(lengths), queries)

    def reach(self, lengths: Floats, queries: Queries) -> Floats:
        return self._whole.reach(self._scaled(lengths), queries)

    def score(self, block: Block) -> tuple[Any, Scores]:
        pairs = word_pairs(*self._gather(block))
        return pairs, score_words(self.metric, pairs, block.candidates)

    def order(self, block: Block, wanted: int) -> Ranking:
        if not self._only_rounds(block.for_filter):
            return self.rank(block, wanted)
        starts, _, owners, scores = candidates = block.candidates
        highest, size = np.zeros(len(block.ids)), starts[-1]
        np.maximum.at(highest, owners[:size], scores[:size])
        errors = self._widened(highest, _own(block.queries, block.ids, block.for_filter)) - highest
        rough = rough_scores(candidates, errors[owners[: size + WIDTH]])
        ranking = rank_if_mostly_clear(
            self.metric, word_pairs(*self._gather(block)), candidates, rough, wanted
        )
        return ranking or self.rank(block, wanted)

    def _filter(
        self, queries: Queries, ids: Ints, block: Floats, request: Request, room: int
    ) -> CandidateLists:
        if (wanted := request.wanted) == 0:
            return super()._filter(queries, ids, block, request, room)
        # Any K rows give a radius that holds the K nearest; the filter's best make it a small one.
        lists, own = (
            new_lists(request, ids, UNIT_MARGIN, self.floor, room),
            _own(queries, ids, block),
        )
        self.filter.collect(block, lists)
        if self._only_rounds(block):
            kth = lists.bounds.clip(0) * (self.margin / UNIT_MARGIN)
            bounds = self._widened(self._widened(kth, own), own)
        else:
            bounds = self.reach(self._exact_radii(queries, ids, lists), own)
        bounds[lists.bounds == OVERFLOWED] = OVERFLOWED
        if (bounds <= lists.bounds).all():
            return lists
        return super()._filter(own, np.arange(len(ids)), block, Request(0, wanted, bounds), room)

    def _only_rounds(self, queries: Floats) -> bool:
        """Whether the filter's scores for these queries are near the true ones on both sides."""
        largest = max(np.abs(self._box).max(), np.abs(queries).max())
        return self.metric.continuous and bool(largest < CLAMP)

    def _widened(self, scores: Floats, queries: Queries) -> Floats:
        """If it only rounds: a bound on a row's true score from the filter's, or the reverse."""
        return self._whole.reach(scores ** (1 / self.metric.root.power), queries)

    def _exact_radii(self, queries: Queries, ids: Ints, lists: CandidateLists) -> Floats:
        """The greatest length among K of each query's candidates."""
        (starts, slots, _, _), _ = final_candidates(lists)
        listed, radii = (lists.bounds != OVERFLOWED).nonzero()[0], np.zeros(len(ids))
        wanted, step = lists.wanted, self._most_candidates // lists.wanted + 1
        for some in (listed[start : start + step] for start in range(0, len(listed), step)):
            stop_if_abandoned()
            best = slots[starts[some, None] + np.arange(wanted)].reshape(-1)
            owners = np.repeat(np.arange(len(some)), wanted)
            firsts = Candidates(np.arange(len(some) + 1) * wanted, best, owners, radii[:0])
            _, scores = self.score(Block(queries, ids[some], None, firsts, lists.passed))
            radii[some] = scores.lengths[: len(best)].reshape(-1, wanted).max(axis=1)
        return radii

    @cached_property
    def _box(self) -> Floats:
        return self._whole.box()

    def _scaled(self, lengths: Floats) -> Floats:
        """Lengths between values as lengths between coordinates, rounded up."""
        if self._whole.exponent:
            with np.errstate(all="ignore"):
                lengths = np.nextafter(np.ldexp(lengths, self._whole.exponent), np.inf)
        return np.minimum(lengths, LONGEST)


def _own(queries: Queries, ids: Ints, block: Floats) -> Queries:
    """What `reach` needs of a block's queries."""
    assert queries.rounded is not None
    return queries._replace(for_filter=block, rounded=queries.rounded[ids])


class FarSegment(WordGapSegment):
    """For the K nearest to queries that `takes` accepts, where the rows are all in range."""

    def takes(self, queries: Floats, beyond: float) -> Bools:
        """Those that are so many diagonals outside the rows' box, and have no tiny cell."""
        low, high = self._box
        outside = np.abs(queries - queries.clip(low, high)).max(axis=1)
        has_tiny = ((np.abs(queries) < TINY) & (queries != 0)).any(axis=1)
        taken: Bools = (outside > beyond * np.linalg.norm(high - low)) & ~has_tiny
        if self.metric.fold.is_sum:
            return taken
        # The widest gap must be on one of the axes where the query is largest, whatever the row.
        sizes, nearer = np.abs(queries), 4 * np.abs(self._box).max()
        top = sizes.max(axis=1)
        stands_out = ((sizes == top[:, None]) | (sizes <= top[:, None] / 2)).all(axis=1)
        return np.asarray(taken & stands_out & (top > nearer) & (nearer <= HUGE))

    def visiting_order(self, queries: Queries, spread: Spread) -> Ints:
        """Those that are far on the same axis go together, and share the reading of it."""
        block: Floats = queries.for_filter
        return np.argsort(np.abs(block - block.clip(*self._box)).argmax(axis=1))

    def place(self, queries: Any) -> Queries:
        return super().place(queries.astype(np.float64))

    def _collect(
        self, queries: Queries, ids: Ints, block: Floats, request: Request, room: int
    ) -> CandidateLists:
        values, edges = queries.coordinates.bits[ids].view(np.float64), block.clip(*self._box)
        if not self.metric.fold.is_sum:  # bringing those axes in takes the same from every score
            is_top = np.abs(values) == np.abs(values).max(axis=1, keepdims=True)
            edges = np.where(is_top, np.copysign(4 * np.abs(self._box).max(), values), edges)
        if self.metric.gap_power == 1:  # the way to the edge is the same for every row
            return Segment._collect(self, queries, ids, edges, request, room)
        lists = new_lists(request, ids, UNIT_MARGIN, self.floor, room)
        far, points = (
            far_queries(values, edges),
            self._whole.filter.points,
        )
        leads, step = far.pulls.argmax(axis=1), WORK_A_CALL // (8 * self.size * self.dim) + 1
        places = self._whole.places(self._groups[:, 0])
        for lead in np.unique(leads).tolist():
            column = np.append(self._whole.column(lead).take(places), np.full(WIDTH, np.nan))
            chosen = (leads == lead).nonzero()[0]
            for start in range(0, len(chosen), step):
                stop_if_abandoned()
                some = chosen[start : start + step]
                collect_along(points, self._groups, lead, column, far, some, lists, np.empty(RUN))
        return lists

    def _only_rounds(self, queries: Floats) -> bool:
        return False  # its scores leave out the way to the box

    @cached_property
    def _groups(self) -> Ints:
        sizes = group_sizes(self.filter)
        # Shuffled, since in a tree's order each next point could be the nearest so far.
        firsts = np.random.default_rng(0).permutation(sizes.nonzero()[0])
        return np.column_stack([firsts, sizes[firsts]])
