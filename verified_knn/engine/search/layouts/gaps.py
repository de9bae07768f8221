"""The layout for the metrics that add up, or take the largest of, the gaps on each axis."""

from typing import Any

import numpy as np

from verified_knn._runtime.arrays import Array, Bools, Floats, pieces
from verified_knn._runtime.jit import bind
from verified_knn.engine.error_bounds import (
    LONGEST,
    ROUNDOFF,
    filter_floor,
    filter_margin,
    sparse_margin,
)
from verified_knn.engine.exact.stage import Pairs, exact_levels
from verified_knn.engine.filters.groups import Groups
from verified_knn.engine.filters.inverted import InvertedLists, InvertedQueries
from verified_knn.engine.filters.kd_tree import KDTree
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.search.layouts.base import Layout, Placed, Placer, tie_keys
from verified_knn.engine.table.convert import Rows, fits_double
from verified_knn.engine.table.scaling import IN_RANGE, WHOLE, Scaling, survey
from verified_knn.engine.table.sparse import SparseRows
from verified_knn.engine.table.stored import (
    Stored,
    as_doubles,
    store_rows,
)


class GapLayout(Layout):
    """Under a metric of gaps. On sparse rows the compiled filter adds the query's size to each
    score, which makes its error relative.
    """

    metric: GapMetric

    def __init__(
        self,
        rows: Rows,
        metric: GapMetric,
        is_compiled: bool,
        algorithm: str,
        leaf_size: int | None,
    ) -> None:
        super().__init__(rows, metric, is_compiled)
        values = rows.values[:, None] if isinstance(rows, SparseRows) else rows
        self._scaling = Scaling(values, may_shift=not self.is_sparse)
        self.margin = (sparse_margin if self.is_sparse else filter_margin)(rows.shape[1])
        self.floor = filter_floor(metric.power)
        table, self._kind, self._is_rounded = self._coordinates(values)
        self._are_values = table is values  # whether the coordinates are the values themselves
        if not (self._are_values and is_compiled):
            self._keep(rows)
        if not is_compiled:
            self._build_plain(_like(rows, table))
        elif isinstance(rows, SparseRows):
            self._build_inverted(rows, as_doubles(table))
        else:
            self._build_for_dense(table, algorithm, leaf_size)
        self._accuracy = None if self.is_sparse else (self.margin, self.floor)

    def place(self, queries: Rows) -> Placed:
        if type(queries) is not np.ndarray or self.is_sparse:
            queries = self._like_rows(queries)
        values = queries.values[:, None] if isinstance(queries, SparseRows) else queries
        table, kind, is_rounded = self._coordinates(values)
        table, kind, common = (
            as_doubles(table),
            min(kind, self._kind),
            (self.metric, self.groups, self.rows, queries),
        )
        coordinates = _like(queries, table)
        if not self.is_compiled:
            pairs = Pairs(*common, None)
        elif kind and self._scaling.exponent == 0:  # a shift changes no gap
            assert self._points is not None
            are_whole = (kind == WHOLE or self.metric.gap_power == 0) and not self.is_sparse
            stored = self._points, Stored.of(coordinates)
            pairs = Pairs(*common, stored, None, (None, None), self._accuracy, are_whole)
        else:
            (points, unfit), (asked, unfit_queries) = self._values(), store_rows(queries, False)
            scale = 2.0 ** min(max(self._scaling.exponent, -1000), 1000)
            pairs = Pairs(*common, (points, asked), scale, (unfit, unfit_queries))
        slack = None
        if not kind:
            sizes = _row_sums(coordinates, np.abs(table))
            slack = 4 * ROUNDOFF * sizes * (is_rounded or self._is_rounded) * self.metric.degree
        if not (self.is_sparse and self.is_compiled):
            return Placed(coordinates, pairs, 0.0, slack)
        sizes = _row_sums(coordinates, self.metric.terms(table))
        return Placed(InvertedQueries.of(coordinates, 2 * sizes), pairs, sizes, slack)

    def score_at(self, lengths: Floats, placed: Placed, toward: float) -> Floats:
        if exponent := self._scaling.exponent * self.metric.degree:
            with np.errstate(all="ignore"):
                lengths = np.nextafter(np.ldexp(lengths, exponent), toward)
        lengths = np.minimum(lengths, LONGEST)
        if placed.slack is not None:
            lengths = lengths + placed.slack
        return np.asarray(lengths**self.metric.power + placed.shifts)

    def bind_place(self) -> Placer | None:
        if self.is_sparse or self._points is None or not self._are_values:
            return None
        is_in_range = bind(survey, doubles := np.zeros((1, self._shape[1])))

        def place(query: Floats) -> object:
            doubles[...] = query
            return is_in_range()

        return Placer(place, doubles, self._points, Stored.of(doubles))

    def _coordinates(self, values: Any) -> tuple[Array, int, bool]:
        """The coordinates, in any dtype; what `survey` says of the true ones; if any is rounded."""
        is_plain = self._scaling.is_identity and type(values) is np.ndarray and self.is_compiled
        if is_plain and (kind := _survey(values)):
            return values, kind, False
        table, are_in_range, are_rounded = self._scaling.place(values)
        kind = survey(table) if are_in_range and self.is_compiled else IN_RANGE * are_in_range
        return table, kind, are_rounded

    def _values(self) -> tuple[Stored, Bools | None]:
        """The points' values, and the rows that they do not hold."""
        if self._are_values:
            assert self._points is not None
            return self._points, None
        if "values" not in self._shared:
            self._shared["values"] = store_rows(self.rows(), False)
        values, unfit = self._shared["values"]
        return values._replace(rows=self.groups.rows), unfit

    def _build_for_dense(self, table: Array, algorithm: str, leaf_size: int | None) -> None:
        def stored() -> Stored:
            self._points = store_rows(table, to_keep=self._are_values)[0]
            return self._points

        def keys(_: bool) -> Array:
            if self._kind:
                return table if self._points is None else self._points.table
            self._shared["values"] = store_rows(self.rows(), False)
            return tie_keys(*self._shared["values"])

        self._build_dense(table.__getitem__, stored, keys, algorithm, leaf_size)
        if isinstance(self.filter, KDTree):
            self._points = self.filter.stored
        elif self._points is not None:
            self._points = self._points._replace(rows=self.groups.rows)

    def _build_inverted(self, rows: SparseRows, table: Floats) -> None:
        points, n = _like(rows, table), len(rows)
        origin = SparseRows(np.zeros(2, np.int64), rows.columns[:0], np.empty(0), rows.width)
        levels = exact_levels(self.metric, rows, origin, np.array([0, n]), np.arange(n))
        order, sizes = levels.argsort(kind="stable"), _row_sums(points, self.metric.terms(table))
        self.filter = InvertedLists(points[order], self.metric, sizes[order], levels[order])
        self.groups, self._points = Groups(order), Stored.of(points)._replace(rows=order)
        self._shared["rows"] = rows


def _survey(values: Array) -> int:
    """`survey` for any dtype. It is 0 for values that doubles may not hold."""
    if values.dtype == np.float64 and values.flags.carray:
        return survey(values)
    if values.dtype == object or not fits_double(values):
        return 0
    kind = survey(np.empty((0, 1)))
    for part in pieces(values) if values.dtype.kind == "f" else ():
        kind = min(kind, survey(as_doubles(values[part])))
        if kind == 0 or (kind == IN_RANGE and values.itemsize <= 4):
            break
    return kind


def _like(rows: Rows, table: Floats) -> Any:
    """The table itself or, for sparse rows, its one column as their values."""
    return rows.with_values(table.reshape(-1)) if isinstance(rows, SparseRows) else table


def _row_sums(rows: Floats | SparseRows, terms: Floats) -> Floats:
    """The sum for each row, of terms that are laid out as its coordinates are."""
    if isinstance(rows, np.ndarray):
        return np.asarray(terms.sum(axis=1))
    return np.bincount(rows.owners(), terms.reshape(-1), len(rows)).astype(np.float64)
