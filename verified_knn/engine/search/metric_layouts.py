"""The `Layout` of each family of metrics: gaps, the cosine, the inner product, and sets."""

import math
from functools import partial
from typing import Any

import numpy as np

from verified_knn._runtime.arrays import Array, Bools, Floats, Ints, pieces
from verified_knn._runtime.jit import bind
from verified_knn._runtime.memory import require_memory
from verified_knn.engine.error_bounds import (
    LONGEST,
    MAX_COLUMNS,
    PRODUCT_FLOOR,
    ROUNDOFF,
    UNIT_FLOOR,
    UNIT_MARGIN,
    filter_floor,
    filter_margin,
    sparse_margin,
)
from verified_knn.engine.exact.estimate import bind_factors, plain_factors, with_factors
from verified_knn.engine.exact.stage import Pairs, exact_levels
from verified_knn.engine.filters.groups import Groups, primitive_rows
from verified_knn.engine.filters.inverted import InvertedLists, InvertedQueries
from verified_knn.engine.filters.kd_tree import KDTree
from verified_knn.engine.metrics import GapMetric, Metric
from verified_knn.engine.search.layout import SAMPLE, Layout, Placed, Placer, tie_keys
from verified_knn.engine.table.rows import (
    QUERIES,
    TRAINING,
    Rows,
    SparseRows,
    arrays_of,
    dense,
    fits_double,
)
from verified_knn.engine.table.scaling import IN_RANGE, WHOLE, Scaling, survey
from verified_knn.engine.table.stored import (
    EXTRA,
    SCALE,
    UNIT,
    Stored,
    as_doubles,
    directions,
    store_rows,
    unfit_exponent,
)

_CELLS_A_VALUE = 8  # with no more cells than this for each stored value, a dense search is quicker


class GapLayout(Layout):
    """The layout for the metrics that add up, or take the largest of, the gaps on each axis.

    On sparse rows the compiled filter adds the query's size, which is its score from the origin, to
    each score. That makes the error relative.
    """

    metric: GapMetric

    def _build(self, rows: Rows) -> None:
        values = rows.values[:, None] if isinstance(rows, SparseRows) else rows
        self._scaling = Scaling(values, may_shift=not self.is_sparse)
        self.margin = (sparse_margin if self.is_sparse else filter_margin)(rows.shape[1])
        self.floor = filter_floor(self.metric.power)
        table, self._exactness, self._is_rounded = self._coordinates(values)
        self._are_values = table is values  # whether the coordinates are the values themselves
        if not (self._are_values and self.is_compiled):
            self._keep(rows)
        if not self.is_compiled:
            self._build_plain(_like(rows, table))
        elif isinstance(rows, SparseRows):
            self._build_inverted(rows, as_doubles(table))
        else:
            self._build_for_dense(table)
        self._accuracy = None if self.is_sparse else (self.margin, self.floor)

    def place(self, queries: Rows) -> Placed:
        if type(queries) is not np.ndarray or self.is_sparse:
            queries = self._like_rows(queries)
        values = queries.values[:, None] if isinstance(queries, SparseRows) else queries
        table, exactness, is_rounded = self._coordinates(values)
        table, exactness = as_doubles(table), min(exactness, self._exactness)
        common = self.metric, self.groups, self.rows, queries
        coordinates = _like(queries, table)
        if not self.is_compiled:
            pairs = Pairs(*common, None)
        elif exactness and self._scaling.exponent == 0:  # a shift changes no gap
            assert self._points is not None
            are_whole = (exactness == WHOLE or self.metric.gap_power == 0) and not self.is_sparse
            stored = self._points, Stored.of(coordinates)
            pairs = Pairs(*common, stored, None, (None, None), self._accuracy, are_whole)
        else:
            (points, unfit), (asked, unfit_queries) = self._values(), store_rows(queries, False)
            scale = 2.0 ** min(max(self._scaling.exponent, -1000), 1000)
            pairs = Pairs(*common, (points, asked), scale, (unfit, unfit_queries))
        slack = None
        if not exactness:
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
        """Return the coordinates, what `survey` says of the true ones, and if any is rounded."""
        is_plain = self._scaling.is_identity and type(values) is np.ndarray and self.is_compiled
        if is_plain and (exactness := _survey(values)):
            return values, exactness, False
        table, are_in_range, are_rounded = self._scaling.place(values)
        exactness = survey(table) if are_in_range and self.is_compiled else IN_RANGE * are_in_range
        return table, exactness, are_rounded

    def _values(self) -> tuple[Stored, Bools | None]:
        """Return the points' values for kernels, and the rows that those do not hold exactly."""
        if self._are_values:
            assert self._points is not None
            return self._points, None
        if "values" not in self._shared:
            self._shared["values"] = store_rows(self.rows(), False)
        values, unfit = self._shared["values"]
        return values._replace(rows=self.groups.rows), unfit

    def _build_for_dense(self, table: Array) -> None:
        def stored() -> Stored:
            self._points = store_rows(table, to_keep=self._are_values)[0]
            return self._points

        def keys(_: bool) -> Array:
            if self._exactness:
                return table if self._points is None else self._points.table
            self._shared["values"] = store_rows(self.rows(), False)
            return tie_keys(*self._shared["values"])

        self._build_dense(table.__getitem__, stored, keys)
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
    """Run `survey` on values of any dtype. Return 0 for values that doubles may not hold."""
    if values.dtype == np.float64 and values.flags.carray:
        return survey(values)
    if values.dtype == object or not fits_double(values):
        return 0
    exactness = survey(np.empty((0, 1)))
    for part in pieces(values) if values.dtype.kind == "f" else ():
        exactness = min(exactness, survey(as_doubles(values[part])))
        if exactness == 0 or (exactness == IN_RANGE and values.itemsize <= 4):
            break
    return exactness


def _like(rows: Rows, table: Floats) -> Any:
    """Return the table itself or, for sparse rows, those rows with its one column as values."""
    return rows.with_values(table.reshape(-1)) if isinstance(rows, SparseRows) else table


def _row_sums(rows: Floats | SparseRows, terms: Floats) -> Floats:
    """Sum by row the terms, which are laid out as the rows' coordinates are."""
    if isinstance(rows, np.ndarray):
        return np.asarray(terms.sum(axis=1))
    return np.bincount(rows.owners(), terms.reshape(-1), len(rows)).astype(np.float64)


class CosineLayout(Layout):
    """The layout for the cosine, whose filters work on the rows' directions.

    Between rows of length 1, the squared Euclidean distance is twice the cosine distance. The
    inverted lists score by 2 - cos instead. Either filter's margin also covers a value that its
    coordinate does not hold.
    """

    def _build(self, rows: Rows) -> None:
        values, self._unfit = self._with_factors(rows, to_keep=self.is_compiled)
        if not (self.is_compiled and isinstance(rows, np.ndarray) and fits_double(rows)):
            self._keep(rows)
        units = self._for_filter(rows, values)
        if isinstance(rows, SparseRows):
            self._build_lists(_sparse_directions(rows, units), np.zeros(len(rows)))
        elif self.is_compiled:
            keys = partial(self._group_keys, values)
            self._build_dense(units.coordinates, lambda: units, keys)
        else:
            self._build_plain(units.coordinates(slice(None)))
        self._points = values._replace(rows=self.groups.rows)

    def place(self, queries: Rows) -> Placed:
        queries = self._like_rows(queries)
        values, unfit = self._with_factors(queries, to_keep=False)
        pairs = Pairs(self.metric, self.groups, self.rows, queries, None)
        if self.is_compiled and self._points is not None:
            stored, accuracy = (self._points, values), (self.margin, self.floor)
            pairs = Pairs(*pairs[:4], stored, None, (self._unfit, unfit), accuracy)
        norms = _norms(queries, values, unfit) if self.metric.degree else None
        if isinstance(queries, SparseRows):
            units = _sparse_directions(queries, values)
            return Placed(InvertedQueries.of(units, np.full(len(units), 2.0)), pairs, norms=norms)
        coordinates = values.coordinates(slice(None))
        coordinates[:, -1] = 0
        # A query of zeros stays at the origin, where each row scores 1 less than it should.
        return Placed(coordinates, pairs, -values.factors[:, EXTRA], norms=norms)

    def bind_place(self) -> Placer | None:
        points = self._points
        if self.is_sparse or points is None or len(points.rests) or self._unfit is not None:
            return None
        doubles, coordinates = np.zeros((1, points.width)), np.zeros((1, points.dim))
        stored = with_factors(Stored.of(doubles), 1)
        write_factors, factors = bind_factors(stored), stored.factors[0]

        def place(query: Floats) -> object:
            doubles[...] = query
            write_factors()
            coordinates[:, :-1] = directions(doubles, factors)
            return factors[UNIT]

        return Placer(place, coordinates, points, stored)

    def score_at(self, lengths: Floats, placed: Placed, toward: float) -> Floats:
        lengths = np.minimum(lengths, 4)
        return 1 + lengths if self.is_sparse else np.maximum(2 * lengths + placed.shifts, 0)

    def _for_filter(self, rows: Rows, values: Stored) -> Stored:
        """Set the margin and floor, and return the rows with the factors for their coordinates."""
        sparse = sparse_margin(values.width), 0.0
        self.margin, self.floor = sparse if self.is_sparse else (UNIT_MARGIN, UNIT_FLOOR)
        return values

    def _group_keys(self, values: Stored, has_repeats: bool) -> Array:
        """Return keys that are equal only for rows that tie for every query.

        Under the cosine, rows that are positive multiples of each other do so too.
        """
        table, is_plain = values.table, len(values.rests) == 0 and self._unfit is None
        if has_repeats and is_plain and self.metric.degree == 0:
            are_distinct = len(Groups.of_equal(table[:: len(table) // SAMPLE + 1]).spans) == 0
            if values.width <= 16 or are_distinct:
                return np.vstack([primitive_rows(table[it]) for it in pieces(table)])
        return tie_keys(values, self._unfit)

    def _with_factors(self, rows: Rows, to_keep: bool) -> tuple[Stored, Bools | None]:
        values, unfit = store_rows(rows, to_keep)
        if self.is_compiled:
            return with_factors(values, len(rows)), unfit
        starts = values.starts if self.is_sparse else np.arange(len(rows) + 1) * values.width
        return values._replace(factors=plain_factors(values.memory.view(float), starts)), unfit


class ProductLayout(CosineLayout):
    """The inner product as a cosine, by the reduction of Neyshabur and Srebro (2015).

    Every row is divided by the length M of the longest, and its extra axis brings it to length 1.
    The cosine between that and a query is q·x / (M ‖q‖).
    """

    def score_at(self, lengths: Floats, placed: Placed, toward: float) -> Floats:
        assert placed.norms is not None
        (norms, exponents), (longest, exponent) = placed.norms, self._longest
        with np.errstate(all="ignore"):
            cosines = np.ldexp(-lengths, -(exponents + exponent)) / (norms * longest)
        # From a query of zeros every row is at the cosine 0, and so in doubt at any length.
        return super().score_at(1 - np.where(norms > 0, cosines, 0).clip(-2, 2), placed, toward)

    def _for_filter(self, rows: Rows, values: Stored) -> Stored:
        self.margin, self.floor = sparse_margin(values.width), PRODUCT_FLOOR
        (norms, exponents), factors = _norms(rows, values, self._unfit), values.factors.copy()
        exponent = int(exponents[norms > 0].max()) if norms.any() else 0
        with np.errstate(under="ignore"):
            norms = np.ldexp(norms, exponents - exponent)
            self._longest = norms.max() or 1.0, exponent
            shares = norms / self._longest[0]
            factors[:, UNIT] *= shares
        factors[:, EXTRA] = np.sqrt((1 - shares) * (1 + shares))
        return values._replace(factors=factors)


def _norms(rows: Rows, values: Stored, unfit: Bools | None) -> tuple[Floats, Ints]:
    """Return each row's Euclidean length as `frexp` would, since it may be beyond the doubles."""
    units, scales = values.factors[:, UNIT], values.factors[:, SCALE]
    norms, exponents = np.frexp(np.divide(1, units, np.zeros(len(units)), where=units > 0))
    exponents = exponents.astype(np.int64) + 1 - np.frexp(scales)[1]
    for i in () if unfit is None else unfit.nonzero()[0]:
        cells = np.concatenate([it.ravel().astype(object) for it in arrays_of(rows[i : i + 1])])
        exponents[i] += unfit_exponent(cells)
    return norms, exponents


def _sparse_directions(rows: SparseRows, values: Stored) -> SparseRows:
    factors = values.factors[:, : UNIT + 1].repeat(np.diff(rows.starts), axis=0)
    return rows.with_values(directions(values.memory.view(float), factors))


class SetLayout(Layout):
    """The layout for Jaccard distance, which takes each row as the set of its nonzero columns.

    Dense rows go through the inverted lists too, and the filter's scores are exact.
    """

    margin, floor = 1.0, 0.0

    def _build(self, rows: Rows) -> None:
        self._keep(rows)
        self._sets = sets = _sets(rows, TRAINING)
        self._build_lists(sets, np.diff(sets.starts).astype(np.float64))

    def place(self, queries: Rows) -> Placed:
        sets = _sets(queries, QUERIES)
        stored = (Stored.of(self._sets), Stored.of(sets)) if self.is_compiled else None
        pairs = Pairs(self.metric, self.groups, lambda: self._sets, sets, stored, are_whole=True)
        return Placed(InvertedQueries.of(sets, np.diff(sets.starts).astype(np.float64)), pairs)

    def score_at(self, lengths: Floats, placed: Placed, toward: float) -> Floats:
        return np.minimum(lengths, 2)

    def bind_place(self) -> None:
        return None


def _sets(rows: Rows, name: str) -> SparseRows:
    """Return rows with 1 for each nonzero cell. A row of zeros gets the column -1 instead."""
    if not isinstance(rows, SparseRows):
        require_memory(math.prod(rows.shape), f"the nonzero cells of {name}")
        is_set = dense(rows, name) != 0
        require_memory(40 * int(np.count_nonzero(is_set)), f"the nonzero cells of {name}")
        rows = SparseRows.from_dense(is_set)
    is_kept = rows.values != 0  # reading a tiny value as a decimal leaves a stored 0
    starts = np.append(0, is_kept.cumsum())[rows.starts]
    is_empty = np.diff(starts) == 0
    columns = np.insert(rows.columns[is_kept], starts[:-1][is_empty], -1)
    starts += np.append(0, is_empty.cumsum())
    return SparseRows(starts, columns, np.ones(len(columns)), rows.width)


LAYOUTS: dict[str, type[Layout]] = {
    "gaps": GapLayout,
    "cosine": CosineLayout,
    "product": ProductLayout,
    "sets": SetLayout,
}


def is_searched_sparse(rows: Rows, metric: Metric) -> bool:
    """Return whether these rows go in inverted lists: the metric allows it, and it is quicker."""
    if metric.layout == "sets":
        return True
    if not isinstance(rows, SparseRows):
        return False
    n, width = rows.shape
    is_nearly_dense = width <= MAX_COLUMNS and n * width <= _CELLS_A_VALUE * (len(rows.values) + n)
    return metric.overlap is not None and not is_nearly_dense


def build_layout(
    rows: Rows, metric: Metric, is_compiled: bool, algorithm: str, leaf_size: int | None
) -> Layout:
    """Build the layout of these rows. Sparse ones are made dense unless `is_searched_sparse`."""
    if isinstance(rows, SparseRows) and not is_searched_sparse(rows, metric):
        rows = rows.toarray(TRAINING)
    return LAYOUTS[metric.layout](rows, metric, is_compiled, algorithm, leaf_size)
