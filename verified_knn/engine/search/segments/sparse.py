"""Sparse rows, behind inverted lists. Their groups are the untouched rows of each tier."""

from functools import cached_property
from typing import Any

import numpy as np

from verified_knn.engine.error_bounds import filter_floor, sparse_margin
from verified_knn.engine.exact.cosine import score_cosines
from verified_knn.engine.exact.dots import norms_of, to_unit_length
from verified_knn.engine.exact.double_double import score_gaps
from verified_knn.engine.exact.pairs import SparseCoordinates, SparsePoints
from verified_knn.engine.exact.scores import Scores
from verified_knn.engine.exact.sizes import rank_sizes, sizes_of
from verified_knn.engine.filters.candidates import Candidates, Request
from verified_knn.engine.filters.inverted import (
    InvertedLists,
    InvertedQueries,
    Postings,
    Tiers,
    Touched,
    touch,
)
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Bools, Floats, Ints
from verified_knn.engine.runtime.jit import inline, kernel
from verified_knn.engine.runtime.simd import WIDTH
from verified_knn.engine.search.boundary_ties import ClassCounts, count_classes
from verified_knn.engine.search.segments.base import Block, Queries, Segment
from verified_knn.engine.table.convert import Rows, dense
from verified_knn.engine.table.directions import scale_rows
from verified_knn.engine.table.refusals import QUERIES
from verified_knn.engine.table.scaling import Scaling
from verified_knn.engine.table.sparse import SparseRows


class _SparseSegment(Segment):
    algorithm = "brute"
    filter: InvertedLists

    def _keep(self, rows: SparseRows, coordinates: Floats, out_of_range: Bools) -> None:
        self._rows, self._longest = rows, rows.longest
        self._coordinates = _coordinates(rows, coordinates).take(self.filter.rows)
        self.margin = sparse_margin(self.dim)
        self._mark_out_of_range(out_of_range)

    @property
    def rows(self) -> SparseRows:
        return self._rows

    def count_rows(self, block: Block, marked: Bools) -> Ints:
        counts = np.zeros((len(block.ids), 1), np.int64)
        each = block._replace(ids=np.arange(len(counts), dtype=np.int64))
        self.count_classes(each, marked, self._as_one_class, counts)
        return counts[:, 0]

    def count_classes(self, block: Block, marked: Bools, classes: ClassCounts, out: Ints) -> None:
        lists = self.filter
        _count_classes(
            self.metric,
            (lists.postings, lists.tiers, self._coordinates, lists.rows),
            (block.for_filter, block.candidates, marked, block.ids),
            classes,
            (lists.new_touched(), np.zeros(len(lists.tiers.starts), bool)),
            out,
        )

    def groups(self, query: Queries, request: Request) -> list[Ints]:
        tiers, touched = self.filter.tiers, self.filter.touched_by(query.for_filter)
        groups = []
        for slot in self._listed_slots(query, request):
            if touched[slot]:
                groups.append(self.filter.rows[slot : slot + 1])
            else:
                rest = slice(slot, tiers.starts[tiers.of_slot[slot] + 1])
                groups.append(self.filter.rows[rest][~touched[rest]])
        return groups

    @cached_property
    def _as_one_class(self) -> ClassCounts:
        return count_classes(self.filter, np.zeros(self.size, np.int64), 1)

    def _pairs(self, block: Block) -> tuple[SparsePoints, SparseCoordinates]:
        queries = block.queries.coordinates.take(block.ids)
        room = self._longest + int((queries.stops - queries.starts).max()) + 1
        scratch = np.empty((2, WIDTH, room))
        return SparsePoints(self._coordinates, self.filter.rows, scratch), queries


class SparseGapSegment(_SparseSegment):
    """The filter's scores are raised by the size of the query, which makes their error relative."""

    metric: GapMetric

    def __init__(self, rows: SparseRows, metric: GapMetric) -> None:
        super().__init__(rows, metric)
        self._scaling = Scaling(rows.values[:, None], may_shift=False)
        self.exponent = self._scaling.exponent * metric.degree
        values, out_of_range = self._place_values(rows)
        in_range = np.where(np.repeat(out_of_range, np.diff(rows.starts)), 0, values)
        sizes = sizes_of(metric, values, rows.starts)
        ranks = rank_sizes(metric, in_range, rows.starts)
        self.filter = InvertedLists(rows.with_values(values), metric, sizes, ranks, out_of_range)
        self.floor = filter_floor(metric.root.power)
        self._keep(rows, values, out_of_range)

    def place(self, queries: Rows) -> Queries:
        queries = _as_sparse(queries)
        values, out_of_range = self._place_values(queries)
        coordinates = _coordinates(queries, values)
        bases = 2 * sizes_of(self.metric, values, queries.starts)
        return Queries(InvertedQueries(*coordinates, bases), coordinates, out_of_range)

    def filter_scores(self, lengths: Floats, queries: Queries) -> Floats:
        return np.asarray(lengths**self.metric.root.power + queries.for_filter.bases / 2)

    def score(self, block: Block) -> tuple[Any, Scores]:
        return score_gaps(self.metric, *self._pairs(block), block.candidates)

    def _place_values(self, rows: SparseRows) -> tuple[Floats, Bools]:
        coordinates, out_of_range, *_ = self._scaling.place(rows.values[:, None])
        return coordinates.reshape(-1), rows.rows_with(out_of_range)


class SparseCosineSegment(_SparseSegment):
    """The filter gets rows of length 1, and scores them by 2 - cos. They are all one tier."""

    def __init__(self, rows: SparseRows, metric: Metric) -> None:
        super().__init__(rows, metric)
        units, values, norms, out_of_range = _directions(rows)
        sizes, ranks = np.zeros(self.size), np.zeros(self.size, np.int64)
        self.filter = InvertedLists(rows.with_values(units), metric, sizes, ranks, out_of_range)
        self.floor, self._norms = 0.0, norms[self.filter.rows]
        self._keep(rows, values, out_of_range)

    def place(self, queries: Rows) -> Queries:
        queries = _as_sparse(queries)
        units, values, norms, out_of_range = _directions(queries)
        for_filter = InvertedQueries(*_coordinates(queries, units), np.full(len(queries), 2.0))
        return Queries(for_filter, _coordinates(queries, values), out_of_range, norms)

    def filter_scores(self, lengths: Floats, queries: Queries) -> Floats:
        return 1 + lengths

    def score(self, block: Block) -> tuple[Any, Scores]:
        assert block.queries.norms is not None
        (points, queries), norms = self._pairs(block), block.queries.norms[block.ids]
        return score_cosines(points, self._norms, queries, norms, block.candidates)


def _as_sparse(queries: Rows) -> SparseRows:
    if isinstance(queries, SparseRows):
        return queries
    return SparseRows.from_dense(dense(queries, QUERIES))


def _coordinates(rows: SparseRows, values: Floats) -> SparseCoordinates:
    return SparseCoordinates(rows.starts[:-1], rows.starts[1:], rows.columns, values)


def _directions(rows: SparseRows) -> tuple[Floats, Floats, Floats, Bools]:
    """The values at length 1; as scaled; each row's norm; and which rows are out of range."""
    values, out_of_range = scale_rows(rows.values, rows.starts)
    norms = norms_of(values, rows.starts)
    units = values * np.repeat(to_unit_length(norms), np.diff(rows.starts))
    return units, values, norms, out_of_range


@inline
def _shares_a_column(
    points: SparseCoordinates, slot: int, queries: InvertedQueries, query: int
) -> bool:
    i, j = points.starts[slot], queries.starts[query]
    while i < points.stops[slot] and j < queries.stops[query]:
        if points.columns[i] == queries.columns[j]:
            return True
        i, j = (i + 1, j) if points.columns[i] < queries.columns[j] else (i, j + 1)
    return False


@kernel
def _count_classes(
    metric: Metric,
    index: tuple[Postings, Tiers, SparseCoordinates, Ints],
    block: tuple[InvertedQueries, Candidates, Bools, Ints],
    classes: ClassCounts,
    scratch: tuple[Touched, Bools],
    out: Ints,
) -> None:
    """An untouched row stands for its whole tier, less the rows there that the query touches."""
    postings, tiers, points, rows = index
    queries, candidates, marked, ids = block
    touched, is_counted = scratch
    for query in range(len(ids)):
        counts, met_a_tier = out[ids[query]], False
        start, stop = candidates.starts[query], candidates.starts[query + 1]
        for i in range(start, stop):
            slot = candidates.slots[i]
            if not marked[i] or slot >= len(tiers.of_slot):  # the fallback counts those beyond
                continue
            tier = tiers.of_slot[slot]
            if _shares_a_column(points, slot, queries, query):
                for code in classes.codes[rows[slot]]:
                    counts[code] += 1
            elif not is_counted[tier]:
                is_counted[tier] = met_a_tier = True
                head = tiers.starts[tier]
                for entry in range(classes.starts[head], classes.starts[head + 1]):
                    counts[classes.classes[entry]] += classes.counts[entry]
        if not met_a_tier:
            continue
        count = touch(metric, postings, tiers, queries, query, touched)
        for slot in touched.slots[:count]:
            touched.marks[slot] = False
            if slot < len(tiers.of_slot) and is_counted[tiers.of_slot[slot]]:
                for code in classes.codes[rows[slot]]:
                    counts[code] -= 1
        for slot in candidates.slots[start:stop]:
            if slot < len(tiers.of_slot):
                is_counted[tiers.of_slot[slot]] = False
