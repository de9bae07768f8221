"""The searches over one training table, in the caller's units."""

from bisect import bisect
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from verified_knn.engine.exact.bigint import exact_scores, round_up
from verified_knn.engine.exact.surds import Surd
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.runtime.arguments import (
    require_neighbor_count,
    thread_count,
)
from verified_knn.engine.runtime.arrays import Floats, Ints
from verified_knn.engine.runtime.float_mode import (
    flush_error,
    flushes_to_zero,
    has_tiny,
    require_rounding_to_nearest,
)
from verified_knn.engine.search.balls import Balls, read_radii
from verified_knn.engine.search.batch import Batch
from verified_knn.engine.search.boundary_ties import ClassCounts, count_classes
from verified_knn.engine.search.knn import Nearest, find_nearest, leave_self_out
from verified_knn.engine.search.radius import (
    RadiusGraph,
    count_within,
    drop_own_rows,
    find_within,
)
from verified_knn.engine.search.segments import build_segment
from verified_knn.engine.table.convert import arrays_of
from verified_knn.engine.table.decimals import from_units
from verified_knn.engine.table.refusals import TRAINING
from verified_knn.engine.table.sparse import SparseRows
from verified_knn.engine.table.table import Table


class Searcher:
    """Takes queries that have been read by its `schema`, or None for leave-one-out."""

    def __init__(
        self,
        table: Table,
        metric: Metric,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        n_jobs: int | None = 1,
    ) -> None:
        self.metric, self.schema, self.n_jobs = metric, table.schema, n_jobs
        self.segment = build_segment(table.rows, metric, algorithm, leaf_size)
        # What a length is divided by, where a distance is in the data's own units.
        self._denominator = table.denominator if metric.degree == 1 else None
        self._original = None if table.original is None else table.original.copy()
        # A segment may have made them dense, but pickles and certificates should not.
        self._sparse = table.rows if isinstance(table.rows, SparseRows) else None

    def __len__(self) -> int:
        return self.segment.size

    @cached_property
    def table(self) -> Table:
        """The training rows."""
        rows = self.segment.rows if self._sparse is None else self._sparse
        return self.schema.table(rows, self._original)

    @property
    def rounds_up(self) -> bool:
        """Whether a reported distance is the true one rounded up, or only within a few ulps."""
        return self.metric.rounds_up and self._denominator is None

    def nearest(
        self,
        queries: Table | None,
        wanted: int,
        classes: ClassCounts | None = None,
        rows_only: bool = False,
    ) -> Nearest:
        """With `classes`, also count the rows that tie at the K-th distance.

        With `rows_only` the distances mean nothing, which can save much of the work.
        """
        wanted = require_neighbor_count(wanted, len(self), queries is None)
        batch = self._batch(queries)
        found = find_nearest(batch, wanted + (queries is None), classes, rows_only)
        if queries is None:
            found = leave_self_out(found, classes)
        distances = self._report(found.distances, found.rows, queries, lambda at: at // wanted)
        return Nearest(distances, found.rows, found.ties, found.levels)

    def within(self, queries: Table | None, radius: Any, inclusive: bool) -> RadiusGraph:
        """`radius` is one number, or one for each query."""
        graph = find_within(self._batch(queries), self._balls(queries, radius, inclusive))
        starts, rows, lengths = graph
        distances = self._report(lengths, rows, queries, lambda at: bisect(starts, at) - 1)
        graph = RadiusGraph(starts, rows, distances)
        return drop_own_rows(graph) if queries is None else graph

    def count_within(self, queries: Table | None, radius: Any, inclusive: bool) -> Ints:
        counts = count_within(self._batch(queries), self._balls(queries, radius, inclusive))
        return np.maximum(counts - 1, 0) if queries is None else counts

    def exact_distances(self, queries: Table | None, i: int, rows: Ints) -> list[Surd]:
        """The distances from query i to these rows, up to a common positive factor."""
        query = (self.table if queries is None else queries).rows[i : i + 1]
        scores, _ = exact_scores(self.metric, self.table.rows[rows], query)
        return [Surd(*self.metric.length_of(score)) for score in scores]

    def count_classes(self, codes: Ints, n_classes: int) -> ClassCounts:
        """Each row's class, in the form in which `nearest` takes it."""
        return count_classes(self.segment.filter, codes, n_classes)

    @cached_property
    def _has_tiny(self) -> bool:
        return any(map(has_tiny, arrays_of(self.table.rows)))

    def _batch(self, queries: Table | None) -> Batch:
        require_rounding_to_nearest()
        if flushes_to_zero() and self._has_tiny:  # the mode may have changed since the build
            raise flush_error(TRAINING)
        rows = self.segment.rows if queries is None else queries.rows
        return Batch(self.segment, rows, thread_count(self.n_jobs) if len(rows) > 1 else 1)

    def _report(
        self, lengths: Floats, rows: Ints, queries: Table | None, query_at: Callable[[int], int]
    ) -> Floats:
        """Lengths to these rows as distances. `query_at` gives the query of a flat position."""
        distances = self.metric.to_distance(lengths, self.segment.dim)
        if self._denominator is None:
            return distances
        distances = from_units(distances, self._denominator)
        for at in np.flatnonzero(np.isinf(distances)).tolist():  # it may overflow only in units
            query = (self.table if queries is None else queries).rows[[query_at(at)]]
            [score], unit = exact_scores(self.metric, self.table.rows[[int(rows.flat[at])]], query)
            unit *= self.metric.score_of(self._denominator)
            distances.flat[at] = round_up(self.metric, Fraction(score, unit))
        return distances

    def _balls(self, queries: Table | None, radius: Any, inclusive: bool) -> Balls:
        m = len(self if queries is None else queries)
        balls = Balls(read_radii(radius, m, self._denominator), inclusive)
        if (to_length := self.metric.to_length) is None:
            return balls
        lengths = [to_length(balls.radius(i), self.segment.dim) for i in range(len(balls.radii))]
        return Balls(np.array(lengths, object), inclusive)
