"""Dense rows, behind a k-d tree or a brute-force search. Their groups are of duplicates."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from verified_knn.engine.error_bounds import (
    ROUNDOFF,
    UNIT_FLOOR,
    UNIT_MARGIN,
    UNIT_TAG,
    filter_floor,
    filter_margin,
)
from verified_knn.engine.exact.cosine import HIGH, norms_of, score_cosines, to_unit_length
from verified_knn.engine.exact.double_double import score_gaps
from verified_knn.engine.exact.scores import Scores
from verified_knn.engine.filters.base import Points
from verified_knn.engine.filters.brute import BruteForce
from verified_knn.engine.filters.candidates import Candidates, Request
from verified_knn.engine.filters.duplicates import group_duplicates
from verified_knn.engine.filters.kd_tree import KDTree
from verified_knn.engine.metrics import euclidean
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Array, Bools, Floats, Ints
from verified_knn.engine.runtime.float_mode import flush_error, flushes_to_zero
from verified_knn.engine.runtime.jit import kernel
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.search.boundary_ties import ClassCounts
from verified_knn.engine.search.segments.base import Block, Queries, Segment
from verified_knn.engine.table.convert import Rows, dense
from verified_knn.engine.table.directions import scale_rows
from verified_knn.engine.table.mixed import MixedRows
from verified_knn.engine.table.refusals import QUERIES, TRAINING
from verified_knn.engine.table.scaling import Scaling
from verified_knn.engine.table.sparse import SparseRows


class _DenseSegment(Segment):
    filter: KDTree | BruteForce

    def _build_filter(
        self, coordinates: Floats, metric: GapMetric, algorithm: str, leaf_size: int | None
    ) -> None:
        if algorithm == "auto":
            algorithm = "kd_tree" if _suits_a_tree(self.size, self.dim, metric) else "brute"
        self.algorithm = algorithm
        self.filter = (
            KDTree(coordinates, metric, leaf_size)
            if algorithm == "kd_tree"
            else BruteForce(coordinates, metric)
        )
        self._split_groups: dict[int, list[Ints]] = {}

    def count_rows(self, block: Block, marked: Bools) -> Ints:
        _, slots, owners = (each[: len(marked)] for each in block.candidates)
        sizes = self._group_sizes(slots[marked])
        return np.bincount(owners[marked], sizes, len(block.ids)).astype(np.int64)

    def count_classes(self, block: Block, marked: Bools, classes: ClassCounts, out: Ints) -> None:
        _count_classes(block.candidates, marked, block.ids, classes, out)

    def groups(self, query: Queries, request: Request) -> list[Ints]:
        slots = self._listed_slots(query, request)
        sizes = self._group_sizes(np.array(slots, np.int64)).tolist()
        return [group for run in zip(slots, sizes, strict=True) for group in self._split(*run)]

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


class DenseGapSegment(_DenseSegment):
    metric: GapMetric

    def __init__(
        self, rows: Array | MixedRows, metric: GapMetric, algorithm: str, leaf_size: int | None
    ) -> None:
        super().__init__(rows, metric)
        self._scaling = Scaling(rows)
        self.exponent = self._scaling.exponent * metric.degree
        coordinates, out_of_range, rounded = self._scaling.place(rows)
        self._build_filter(coordinates, metric, algorithm, leaf_size)
        self.margin, self.floor = filter_margin(self.dim), filter_floor(metric.root.power)
        self._rounded = bool(rounded.any())
        self._mark_out_of_range(out_of_range)
        is_in_filter = self._scaling.is_identity and self.out_of_range_slots is None
        if is_in_filter and isinstance(rows, np.ndarray) and rows.dtype != object:
            self._dtype = rows.dtype
        else:
            self.rows = _copy(rows)

    @cached_property
    def rows(self) -> Rows:
        """To save a copy, ordinary data is read back from the filter."""
        require_memory(self.size * self.dim * self._dtype.itemsize, "a copy of the training data")
        table = np.empty((self.size, self.dim), self._dtype)
        table[self.filter.rows] = self.filter.coordinates
        if flushes_to_zero() and (table[self.filter.rows] != self.filter.coordinates).any():
            raise flush_error(TRAINING)
        return table

    def place(self, queries: Rows) -> Queries:
        if isinstance(queries, SparseRows):
            queries = queries.toarray(QUERIES)
        coordinates, out_of_range, rounded = self._scaling.place(queries)
        if self._rounded:
            out_of_range = rounded = np.ones(len(queries), bool)
        return Queries(coordinates, coordinates, out_of_range, rounded=rounded)

    def filter_scores(self, lengths: Floats, queries: Queries) -> Floats:
        return lengths**self.metric.root.power

    def reach(self, lengths: Floats, queries: Queries) -> Floats:
        if queries.rounded is not None and queries.rounded.any():
            lengths = lengths + 4 * ROUNDOFF * np.abs(queries.coordinates).sum(1) * queries.rounded
        return super().reach(lengths, queries)

    def score(self, block: Block) -> tuple[Any, Scores]:
        return score_gaps(self.metric, self.filter.points, block.for_filter, block.candidates)


class DenseCosineSegment(_DenseSegment):
    """Between rows of length 1, the squared Euclidean distance is twice the cosine distance.

    The filter gets such rows, with one more axis. A zero row lies along it, square to every
    query. Any other has a tiny tag there, so that the filter's duplicates are true multiples.
    """

    def __init__(
        self, rows: Array | MixedRows, metric: Metric, algorithm: str, leaf_size: int | None
    ) -> None:
        super().__init__(rows, metric)
        self._rows = _copy(rows)
        units, coordinates, norms, out_of_range = _directions(dense(rows, TRAINING))
        order, heads = group_duplicates(coordinates)
        units[order, -1] = np.repeat(np.arange(len(heads) - 1) * UNIT_TAG, np.diff(heads))
        units[norms[:, HIGH] == 0, -1] = 1
        self._build_filter(units, euclidean.METRIC, algorithm, leaf_size)
        del units  # to make room for the next copy
        slots = self.filter.rows
        self._points = Points(coordinates[slots].reshape(-1), self.dim, 1, slots)
        self._norms = norms[slots]
        self.margin, self.floor = UNIT_MARGIN, UNIT_FLOOR
        self._mark_out_of_range(out_of_range)

    @property
    def rows(self) -> Rows:
        return self._rows

    def place(self, queries: Rows) -> Queries:
        units, coordinates, norms, out_of_range = _directions(dense(queries, QUERIES))
        # A zero query has no direction for the filter, and `groups` answers it at once.
        return Queries(units, coordinates, out_of_range | (norms[:, HIGH] == 0), norms)

    def filter_scores(self, lengths: Floats, queries: Queries) -> Floats:
        return 2 * lengths

    def score(self, block: Block) -> tuple[Any, Scores]:
        assert block.queries.norms is not None
        queries, norms = block.queries.coordinates[block.ids], block.queries.norms[block.ids]
        return score_cosines(self._points, self._norms, queries, norms, block.candidates)

    def groups(self, query: Queries, request: Request) -> list[Ints]:
        return super().groups(query, request) if query.coordinates.any() else [np.arange(self.size)]


def _directions(table: Array) -> tuple[Floats, Floats, Floats, Bools]:
    """The rows at length 1, with a spare axis; as scaled; their norms; those out of range."""
    n, dim = table.shape
    require_memory(8 * n * (3 * dim + 6), f"the directions of {n:,} rows")
    starts = np.arange(0, (n + 1) * dim, dim, dtype=np.int64)
    flat, out_of_range = scale_rows(table.reshape(-1), starts)
    coordinates, norms, units = flat.reshape(n, dim), norms_of(flat, starts), np.zeros((n, dim + 1))
    np.multiply(coordinates, to_unit_length(norms)[:, None], out=units[:, :-1])
    return units, coordinates, norms, out_of_range


def _copy(rows: Array | MixedRows) -> Rows:
    cell = rows.itemsize if isinstance(rows, np.ndarray) else 8
    require_memory(cell * math.prod(rows.shape), "a copy of the training data")
    return rows.copy()


def _suits_a_tree(size: int, dim: int, metric: GapMetric) -> bool:
    """Where the tree overtook brute force on Gaussian points."""
    return dim - metric.extra_tree_columns <= max(9, math.log(size, 4))


@kernel
def _count_classes(
    candidates: Candidates, marked: Bools, ids: Ints, classes: ClassCounts, out: Ints
) -> None:
    for i in range(len(marked)):
        if marked[i]:
            slot, query = candidates.slots[i], ids[candidates.owners[i]]
            for entry in range(classes.starts[slot], classes.starts[slot + 1]):
                out[query, classes.classes[entry]] += classes.counts[entry]
