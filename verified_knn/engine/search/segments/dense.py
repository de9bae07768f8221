"""Dense rows, behind a k-d tree or a brute-force search. Their groups are of duplicates."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from verified_knn.engine.error_bounds import ROUNDOFF, filter_floor, filter_margin
from verified_knn.engine.exact.anchored import anchored_sums, column_sizes, suits_anchors
from verified_knn.engine.exact.double_double import score_gaps
from verified_knn.engine.exact.expansions import gap_pairs
from verified_knn.engine.exact.scores import Scores, rough_scores
from verified_knn.engine.exact.sort import Ranking, rank, rank_if_mostly_clear
from verified_knn.engine.filters.brute import BruteForce
from verified_knn.engine.filters.candidates import CandidateLists, Candidates, Request, new_lists
from verified_knn.engine.filters.choice import suits_a_tree
from verified_knn.engine.filters.kd_tree import KDTree
from verified_knn.engine.filters.stored import Stored, narrow_copy
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Array, Bools, Floats, Ints, copy_into, pieces
from verified_knn.engine.runtime.float_mode import flush_error, flushes_to_zero
from verified_knn.engine.runtime.jit import kernel
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.runtime.simd import WIDTH
from verified_knn.engine.search.boundary_ties import ClassCounts
from verified_knn.engine.search.segments.base import Block, Queries, Segment
from verified_knn.engine.search.segments.out_of_range import FarSegment, WordGapSegment
from verified_knn.engine.table.convert import Rows, dense, fits_double
from verified_knn.engine.table.mixed import MixedRows
from verified_knn.engine.table.refusals import QUERIES, TRAINING
from verified_knn.engine.table.scaling import Scaling
from verified_knn.engine.table.sparse import SparseRows
from verified_knn.engine.table.words import fits_words

_CELLS_AT_A_TIME = 2**23
# From this many diagonals outside the rows' box, each search stops telling the rows apart.
_FAR = {"kd_tree": 2.0**20, "brute": 16.0}
_WIDE = 16  # columns, from which on scoring the candidates again costs more than sorting them
_MANY_CANDIDATES = 8192  # from which on it pays to look through the columns once


class DenseSegment(Segment):
    filter: KDTree | BruteForce

    def __init__(self, rows: Rows, metric: Metric) -> None:
        super().__init__(rows, metric)
        self._split_groups: dict[int, list[Ints]] = {}

    @property
    def _most_candidates(self) -> int:
        return _CELLS_AT_A_TIME // (self.dim + 32)

    def count_rows(self, block: Block, marked: Bools) -> Ints:
        return block.total(marked, self._group_sizes)

    def count_classes(self, block: Block, marked: Bools, classes: ClassCounts, out: Ints) -> None:
        _count_classes(block.candidates, marked, block.ids, classes, out)

    def groups(self, query: Queries, request: Request) -> list[Ints]:
        slots = self._listed_slots(query, request)
        sizes = self._group_sizes(np.array(slots, np.int64)).tolist()
        return [group for run in zip(slots, sizes, strict=True) for group in self._split(*run)]

    def compiled_fallback(self, rows: Rows) -> Segment | None:
        if isinstance(rows, SparseRows) or not (fits_words(rows) and fits_words(self.rows)):
            return None
        return self._in_words

    @cached_property
    @abstractmethod
    def _in_words(self) -> Segment | None:
        """The view that scores in long accumulators, if there is one for the metric."""

    @cached_property
    def _duplicates(self) -> Ints:
        """The first slots of the groups and their sizes, with one more beyond the last slot."""
        return np.vstack([self.filter.duplicates, [self.size, 0]]).T.copy()

    def _group_sizes(self, slots: Ints) -> Ints:
        firsts, sizes = self._duplicates
        found = firsts.searchsorted(slots)
        return np.where(firsts[found] == slots, sizes[found], 1)

    def _split(self, slot: int, size: int) -> list[Ints]:
        """The rows of a group, by their true values, which may differ if out of range."""
        rows = self.filter.rows[slot : slot + size]
        if size == 1 or self.out_of_range_slots is None or not self.out_of_range_slots[slot]:
            return [rows]
        if slot not in self._split_groups:
            alike: dict[tuple[object, ...], list[int]] = {}
            points = dense(self.rows[rows], TRAINING).tolist()
            for row, point in zip(rows.tolist(), points, strict=True):
                alike.setdefault(tuple(point), []).append(row)
            self._split_groups[slot] = [np.array(group, np.int64) for group in alike.values()]
        return self._split_groups[slot]


class DenseGapSegment(DenseSegment):
    metric: GapMetric
    _unrounded_within: float | None = None  # this near to 0 on every axis, no row has lost digits

    def __init__(
        self, rows: Array | MixedRows, metric: GapMetric, algorithm: str, leaf_size: int | None
    ) -> None:
        super().__init__(rows, metric)
        self._scaling = Scaling(rows)
        self.exponent = self._scaling.exponent * metric.degree
        self.margin, self.floor = filter_margin(self.dim), filter_floor(metric.root.power)
        if isinstance(rows, np.ndarray) and self._scaling.leaves_alone(rows):
            self._dtype = rows.dtype
            self._build_filter(rows, algorithm, leaf_size, is_ours=False)
            return
        coordinates, out_of_range, rounded, _ = self._scaling.place(rows)
        self._build_filter(coordinates, algorithm, leaf_size, is_ours=True)
        if rounded.any():
            sizes = (np.abs(coordinates[it][rounded[it]]).max(axis=1) for it in pieces(coordinates))
            nearest = min(it.min(initial=math.inf) for it in sizes)
            self._unrounded_within = nearest / 2 if metric.continuous else 0.0
        self._mark_out_of_range(out_of_range)
        self.rows = copy_rows(rows)

    @cached_property
    def rows(self) -> Rows:
        """To save a copy, ordinary data is read back from the filter."""
        slots: Ints | slice
        if isinstance(self.filter, BruteForce):
            kept, slots = self.filter.stored.table, slice(None)
            if kept.dtype == self._dtype:
                return kept
        else:
            kept, slots = self.filter.coordinates, self.filter.rows
        require_memory(self.size * self.dim * self._dtype.itemsize, "a copy of the training data")
        table = np.empty((self.size, self.dim), self._dtype)
        table[slots] = kept
        if flushes_to_zero() and (table[slots] != kept).any():
            raise flush_error(TRAINING)
        return table

    def place(self, queries: Rows) -> Queries:
        if isinstance(queries, SparseRows):
            queries = queries.toarray(QUERIES)
        coordinates, out_of_range, rounded, largest = self._scaling.place(queries)
        are_whole = self._has_whole_scores and (
            not self.metric.continuous or _is_whole(coordinates)
        )
        placed = Queries(
            coordinates, coordinates, out_of_range, None, rounded, None, are_whole, largest
        )
        if self._unrounded_within is None:
            return placed
        longest = self._unrounded_within - np.abs(coordinates).max(axis=1)
        out_of_range |= longest <= 0
        return placed._replace(rounded=rounded | True, longest=longest)

    def far_view(self, rows: Rows, queries: Queries) -> tuple[Segment, Bools] | None:
        if self._glance is None:
            return None
        # The sample's box lies within the rows', so this test misses no far query.
        corner, reach, surely_near = self._glance
        if queries.largest <= surely_near:
            return None
        placed = queries.for_filter
        if (
            len(placed) == 0
            or max((placed.max(0) - corner).max(), (corner - placed.min(0)).max()) <= reach
        ):
            return None
        if not isinstance(rows, np.ndarray) or not fits_words(rows) or not fits_double(rows):
            return None
        return self._far, self._far.takes(rows.astype(np.float64), _FAR[self.algorithm])

    def column(self, axis: int) -> Array:
        """The coordinates on one axis, in the order of `places`."""
        return np.ascontiguousarray(self._coordinates[:, axis])

    def places(self, slots: Ints) -> Ints:
        return slots if isinstance(self.filter, KDTree) else self.filter.rows[slots]

    def box(self) -> Floats:
        """The lowest and the highest coordinate on each axis."""
        return np.array([self._coordinates.min(axis=0), self._coordinates.max(axis=0)], np.float64)

    def filter_scores(self, lengths: Floats, queries: Queries) -> Floats:
        return lengths**self.metric.root.power

    def reach(self, lengths: Floats, queries: Queries) -> Floats:
        if queries.rounded is not None and queries.rounded.any():
            lengths = lengths + 4 * ROUNDOFF * np.abs(queries.for_filter).sum(1) * queries.rounded
        return super().reach(lengths, queries)

    def score(self, block: Block) -> tuple[Any, Scores]:
        points, queries, candidates = self.filter.points, block.for_filter, block.candidates
        sums = self.quick_sums(block) if block.sums is None else block.sums
        return score_gaps(self.metric, points, queries, candidates, sums)

    def quick_sums(self, block: Block) -> Floats | None:
        search, candidates = self.filter, block.candidates
        if not isinstance(search, BruteForce):
            return None
        if self._are_exact(block):
            sums = np.zeros((candidates.starts[-1] + WIDTH, 3))
            sums[:, 0] = candidates.scores[: len(sums)]
            return sums
        if not suits_anchors(self.metric, self.dim, candidates):
            return None
        are_many = candidates.starts[-1] > _MANY_CANDIDATES and search.stored.itemsize < 8
        sizes = self._column_sizes if are_many else None
        return anchored_sums(search.points, block.for_filter, candidates, sizes)

    def order(self, block: Block, wanted: int) -> Ranking:
        if self.dim < _WIDE or block.queries.longest is not None or self._are_exact(block):
            return self.rank(block, wanted)
        candidates, is_cheap = block.candidates, self._differ_on_few_axes(block)
        if not is_cheap and candidates.starts[-1] > (wanted + 1) * len(block.ids):
            return self.rank(block, wanted)  # ties are common
        errors = candidates.scores[: candidates.starts[-1] + WIDTH] * (self.margin - 1)
        pairs = gap_pairs(self.filter.points, block.for_filter, len(errors))
        job = self.metric, pairs, candidates, rough_scores(candidates, errors), wanted
        return rank(*job) if is_cheap else rank_if_mostly_clear(*job) or self.rank(block, wanted)

    def _build_filter(
        self, coordinates: Array, algorithm: str, leaf_size: int | None, is_ours: bool
    ) -> None:
        self.algorithm = choose_search(algorithm, coordinates, self.metric)
        if self.algorithm == "kd_tree":
            self.filter = KDTree(coordinates, self.metric, leaf_size)
        else:
            table = coordinates if is_ours else narrow_copy(coordinates)
            self.filter = BruteForce(Stored.of(table), self.metric)

    def _collect(
        self, queries: Queries, ids: Ints, block: Floats, request: Request, room: int
    ) -> CandidateLists:
        lists = new_lists(request, ids, self.margin, self.floor, room)
        if not request.with_ties and queries.are_whole and self.out_of_range_slots is None:
            lists = lists._replace(per_row=2.0 ** -(self.size.bit_length() + 1))
        self.filter.collect(block, lists)
        return lists

    def _differ_on_few_axes(self, block: Block) -> bool:
        """As one-hot rows do. Their exact scores then cost less than double-doubles."""
        starts, slots, owners, _ = block.candidates
        if starts[-1] < 64 or not isinstance(self.filter, BruteForce):
            return False
        some = slice(0, starts[-1], starts[-1] // 8)
        differ = self._coordinates[self.filter.rows[slots[some]]] != block.for_filter[owners[some]]
        return bool(differ.mean() < 1 / 16)

    def _are_exact(self, block: Block) -> bool:
        """Between whole numbers, the filter rounds no score that stays below 2**53."""
        return block.queries.are_whole and block.candidates.highest_score < 2**53

    @property
    def _coordinates(self) -> Array:
        """In any order of rows."""
        search = self.filter
        return search.coordinates if isinstance(search, KDTree) else search.stored.table

    @cached_property
    def _column_sizes(self) -> Floats:
        return column_sizes(self._coordinates)

    @cached_property
    def _in_words(self) -> WordGapSegment | None:
        return WordGapSegment(self) if self.metric.gap_power >= 0 else None

    @cached_property
    def _far(self) -> FarSegment:
        return FarSegment(self)

    @cached_property
    def _glance(self) -> tuple[Floats, float, float] | None:
        """A row; how far a far query must be from it, and from 0. None if no query is far."""
        is_plain = self._scaling.is_identity and self.out_of_range_slots is None
        if not (is_plain and self.metric.gap_power > 0):
            return None
        sample = self._coordinates[:: self.size // 16 + 1].astype(np.float64)
        diagonal = float(np.linalg.norm(np.ptp(sample, axis=0)))
        if diagonal == 0 and (self._coordinates == sample[0]).all():
            return None  # one group of duplicates, which there is no need to tell apart
        reach = _FAR[self.algorithm] * diagonal
        return sample[0], reach, reach - float(np.abs(sample[0]).max())

    @cached_property
    def _has_whole_scores(self) -> bool:
        """In the scan, for queries of whole numbers."""
        if not isinstance(self.filter, BruteForce):
            return False
        return not self.metric.continuous or _is_whole(self.filter.stored.table)


def copy_rows(rows: Array | MixedRows) -> Array | MixedRows:
    cell = rows.itemsize if isinstance(rows, np.ndarray) else 8
    require_memory(cell * math.prod(rows.shape), "a copy of the training data")
    if isinstance(rows, MixedRows):
        return rows.copy()
    return copy_into(np.empty(rows.shape, rows.dtype), rows)


def _is_whole(table: Array) -> bool:
    if table.dtype.kind in "biu":
        return True
    parts = (table[part] for part in pieces(table, 2**14))
    return not any(np.count_nonzero(np.rint(part) != part) for part in parts)


def choose_search(
    algorithm: str, table: Array, metric: GapMetric, points: Callable[[Ints], Floats] | None = None
) -> str:
    if algorithm != "auto":
        return algorithm
    points = points or (lambda rows: table[rows].astype(np.float64, order="C"))
    return "kd_tree" if suits_a_tree(table.shape, points, metric) else "brute"


@kernel
def _count_classes(
    candidates: Candidates, marked: Bools, ids: Ints, classes: ClassCounts, out: Ints
) -> None:
    for i in range(len(marked)):
        if marked[i]:
            slot, query = candidates.slots[i], ids[candidates.owners[i]]
            for entry in range(classes.starts[slot], classes.starts[slot + 1]):
                out[query, classes.classes[entry]] += classes.counts[entry]
