"""One table behind its filter: how its rows, and then each call's queries, reach the two stages.

The filter works on *coordinates*: the values brought into range (table/scaling.py) or, under the
metrics of dot products, the rows' directions or their sets. The exact stage works on the values.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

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
from verified_knn.engine.filters.candidates import UNBOUNDED, Filter
from verified_knn.engine.filters.choice import suits_a_tree
from verified_knn.engine.filters.groups import Groups, primitive_rows
from verified_knn.engine.filters.inverted import InvertedLists, InvertedQueries
from verified_knn.engine.filters.kd_tree import KDTree
from verified_knn.engine.filters.plain import PlainScan, gap_scores, overlap_scores
from verified_knn.engine.filters.scan import Scan
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.metrics.cosine import COSINE
from verified_knn.engine.metrics.gaps import EUCLIDEAN, GapMetric
from verified_knn.engine.metrics.jaccard import JACCARD
from verified_knn.engine.runtime.archive import is_mapped
from verified_knn.engine.runtime.arrays import Array, Bools, Floats, Ints, copy_into, pieces, spans
from verified_knn.engine.runtime.float_mode import flush_error, flushes_to_zero
from verified_knn.engine.runtime.jit import bind
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.search.nearest import Ties, count_ties
from verified_knn.engine.table.convert import Rows, arrays_of, dense, fits_double
from verified_knn.engine.table.refusals import QUERIES, TRAINING
from verified_knn.engine.table.scaling import IN_RANGE, WHOLE, Scaling, survey
from verified_knn.engine.table.sparse import SparseRows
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
_SAMPLE = 4096  # rows that are looked at for repeats
_FEW_COPIES = 8  # with no more of each row, a tree is as quick without grouping them


class Placed(NamedTuple):
    """The queries of one call.

    Attributes:
        coordinates: For the filter.
        shifts: What the filter adds to each query's scores.
        slack: If some coordinates are out of range: by how much rounding may have lengthened each
            query's way to a row. The filter's scores may then be far too low.
        norms: Under the inner product, each query's length, as `_norms` gives it.
    """

    coordinates: Any
    pairs: Pairs
    shifts: Floats | float = 0.0
    slack: Floats | None = None
    norms: tuple[Floats, Ints] | None = None


class Placer(NamedTuple):
    """`place` writes a query of doubles into `coordinates` and `query`, and tells if it could."""

    place: Callable[[Floats], object]
    coordinates: Floats
    points: Stored
    query: Stored


class Layout(ABC):
    """Its rows never change after the build, and it shares no memory with the caller.

    Attributes:
        margin, floor: `margin * score + floor` covers the rounding of two of the filter's scores.
        sample: The coordinates of a few dense points.
    """

    filter: Filter
    groups: Groups
    margin: float
    floor: float
    sample: Floats | None = None
    _points: Stored | None = None  # the coordinates, or under a metric of dot products the values
    _counted: tuple[Any, Ints, Ties] | None = None  # some labels, and their counts by point

    def __init__(self, rows: Rows, metric: Metric, is_compiled: bool) -> None:
        self.metric, self.is_compiled = metric, is_compiled
        self.filter_metric = metric if isinstance(metric, GapMetric) else EUCLIDEAN
        self.is_sparse = isinstance(rows, SparseRows)
        self._shape, self._dtype = rows.shape, getattr(rows, "dtype", None)
        self._shared: dict[str, Any] = {}  # what is derived from the rows, under any mask

    @abstractmethod
    def place(self, queries: Rows) -> Placed: ...

    @abstractmethod
    def score_at(self, lengths: Floats, placed: Placed, toward: float) -> Floats:
        """What the filter would score a row at these lengths, with any scaling rounded `toward`."""

    def reach(self, lengths: Floats, placed: Placed) -> Floats:
        """For each query, a bound that lists every row within this length."""
        return (
            self.score_at(lengths, placed, math.inf) * (self.margin * self.margin) + 2 * self.floor
        )

    def sure(self, lengths: Floats, placed: Placed) -> Floats | float:
        """For each query, a score below which every row is nearer than this length."""
        if placed.slack is not None:
            return 0.0
        return self.score_at(lengths, placed, 0.0) / (self.margin * self.margin) - 2 * self.floor

    @cached_property
    def limits(self) -> Floats:
        """`Request.limits` for the K nearest, where all the coordinates are in range."""
        return np.array([[UNBOUNDED, self.floor, 0.0]])

    def rows(self) -> Rows:
        """The rows as they were given. To save a copy, ordinary ones are read back."""
        if "rows" in self._shared:
            return self._shared["rows"]  # type: ignore[no-any-return]
        if "read back" not in self._shared:
            kept = self._cells()
            require_memory(
                kept.size * 8 * (kept.dtype != self._dtype), "a copy of the training data"
            )
            table = kept.astype(self._dtype, copy=False)
            if flushes_to_zero() and (table != kept).any():
                raise flush_error(TRAINING)
            self._shared["read back"] = table
        return self._shared["read back"]  # type: ignore[no-any-return]

    def rows_as_kept(self) -> tuple[Rows, np.dtype[Any] | None]:
        """The rows, and the dtype that they were given in if a scan keeps them in another."""
        if "rows" in self._shared or isinstance(self.filter, KDTree):
            return self.rows(), None
        cells = self._cells()
        return cells, None if cells.dtype == self._dtype else self._dtype

    def without_caches(self) -> Self:
        """The same filter, without the rows that were read back or the labels that were counted."""
        self.point_of_rows()  # which each process would otherwise work out for its first mask
        bare = self._with(self.groups)
        bare._shared = self._shared.copy()
        bare._shared.pop("read back", None)
        return bare

    def _cells(self) -> Array:
        """The values of rows that can be read back, in the filter's dtype."""
        assert self._points is not None
        if isinstance(self.filter, KDTree) and self._points.axis_stride > 1:
            return self.filter.columns.T.take(self.point_of_rows(), axis=0)
        return self._points.table

    def without(self, rows: Ints) -> Self:
        """The same filter, with these rows masked too."""
        return self._with(self.groups.without(rows, self.point_of_rows())) if len(rows) else self

    def only(self, rows: Ints) -> Self:
        """The same filter, with all but these distinct rows masked."""
        return self._with(self.groups.only(rows, self.point_of_rows()))

    def _with(self, groups: Groups) -> Self:
        masked = copy(self)
        masked.groups, masked._counted = groups, None
        return masked

    @abstractmethod
    def bind_place(self) -> Placer | None:
        """`place` for one query at a time, if the rows are dense and need no scaling or rests."""

    @property
    def living_row(self) -> int:
        return int(self.groups.alive.argmax()) if len(self.groups.alive) else 0

    @property
    def living_points(self) -> Ints:
        """In the order in which their values lie in memory."""
        points = np.arange(len(self.groups.rows))
        if self._points is not None and len(self._points.rows):
            points = self.groups.rows.argsort()
        return self.groups.living(points)

    def count_labels(self, points: Ints, labels: Any) -> tuple[Ints, Ints, Ints]:
        """Count the living rows of these points by label: the point's index, a label, its count."""
        groups = self.groups
        if len(groups.spans) == 0:
            return np.arange(len(points)), labels[groups.rows[points]], np.ones_like(points)
        if (counted := self._counted) is None or counted[0] is not labels:
            rows = groups.alive.nonzero()[0] if len(groups.alive) else np.arange(self._shape[0])
            table = count_ties(self.point_of_rows()[rows], labels[rows], np.ones_like(rows))
            starts = table.queries.searchsorted(np.arange(len(groups.rows) + 1))
            counted = self._counted = labels, starts, table
        _, starts, table = counted
        first, stop = starts[points], starts[points + 1]
        at = spans(first, stop)
        return np.arange(len(points)).repeat(stop - first), table.labels[at], table.counts[at]

    def point_of_rows(self) -> Ints:
        if "points" not in self._shared:
            self._shared["points"] = self.groups.point_of_rows()
        return self._shared["points"]  # type: ignore[no-any-return]

    def _keep(self, rows: Rows) -> None:
        """Keep rows that cannot be read back. Those of the plain filter have been copied."""
        self._shared["rows"] = copy_rows(rows) if self.is_compiled else rows

    def _like_rows(self, queries: Rows) -> Rows:
        if self.is_sparse == isinstance(queries, SparseRows):
            return queries
        table = dense(queries, QUERIES)
        return SparseRows.from_dense(table) if self.is_sparse else table

    def _build_plain(self, coordinates: Floats | SparseRows) -> None:
        self.filter = PlainScan(partial(gap_scores, self.filter_metric, coordinates))
        self.groups = Groups(np.arange(len(coordinates)))

    def _build_lists(self, points: SparseRows, sizes: Floats) -> None:
        """For a metric under which all the points that share no column with a query tie."""
        self.groups = Groups(np.arange(len(points)))
        if self.is_compiled:
            self.filter = InvertedLists(points, self.metric, sizes, np.zeros(len(points)))
        else:
            self.filter = PlainScan(partial(overlap_scores, self.metric, points, sizes))

    def _build_dense(
        self,
        coordinates: Callable[[Ints | slice], Array],
        stored: Callable[[], Stored],
        keys: Callable[[bool], Array],
        algorithm: str,
        leaf_size: int | None,
    ) -> None:
        """Group the rows, and build a tree of their `coordinates` or a scan of those `stored`.

        `keys` gives a table whose equal rows tie. It is told whether some coordinates repeat.
        """
        n, metric = self._shape[0], self.filter_metric
        some = np.random.default_rng(0).choice(
            n, min(n, _SAMPLE, 2**18 // self._shape[1] + 2), False
        )
        sample = as_doubles(coordinates(some))
        self.sample, sizes = sample[:9].copy(), Groups.of_equal(sample).sizes
        # How many others a row is equal to, on average.
        copies = float(sizes @ (sizes - 1.0)) * n / len(sample) ** 2
        has_repeats = copies > _FEW_COPIES
        if algorithm == "auto":
            is_tree = suits_a_tree(self._shape, lambda rows: as_doubles(coordinates(rows)), metric)
            algorithm = "kd_tree" if is_tree else "brute"
        if algorithm == "brute":
            table = stored()
            groups = Groups.of_equal(keys(has_repeats))
            self.filter = scan = Scan(table._replace(rows=groups.rows), metric)
            self.groups = groups.reordered(scan.order)
        elif has_repeats:
            groups = Groups.of_equal(keys(has_repeats))
            self.filter = tree = KDTree(
                coordinates(groups.rows), metric, leaf_size or max(16, 64 * len(groups.rows) // n)
            )
            self.groups = groups.reordered(tree.order)
        else:
            self.filter = tree = KDTree(coordinates(slice(None)), metric, leaf_size)
            self.groups = Groups(tree.order)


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
        return Placed(_inverted_queries(coordinates, 2 * sizes), pairs, sizes, slack)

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
            return _keys(*self._shared["values"])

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


class CosineLayout(Layout):
    """Between rows of length 1, the squared Euclidean distance is twice the cosine distance.

    The inverted lists score by 2 - cos instead. Either filter's margin also covers a value that its
    coordinate does not hold.
    """

    def __init__(
        self, rows: Rows, metric: Metric, is_compiled: bool, algorithm: str, leaf_size: int | None
    ) -> None:
        super().__init__(rows, metric, is_compiled)
        values, self._unfit = self._with_factors(rows, to_keep=is_compiled)
        if not (is_compiled and isinstance(rows, np.ndarray) and fits_double(rows)):
            self._keep(rows)
        units = self._for_filter(rows, values)
        if isinstance(rows, SparseRows):
            self._build_lists(_sparse_directions(rows, units), np.zeros(len(rows)))
        elif is_compiled:
            keys = partial(self._group_keys, values)
            self._build_dense(units.coordinates, lambda: units, keys, algorithm, leaf_size)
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
            return Placed(_inverted_queries(units, np.full(len(units), 2.0)), pairs, norms=norms)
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
        """The rows with the factors that give their coordinates. It sets the margin and floor."""
        sparse = sparse_margin(values.width), 0.0
        self.margin, self.floor = sparse if self.is_sparse else (UNIT_MARGIN, UNIT_FLOOR)
        return values

    def _group_keys(self, values: Stored, has_repeats: bool) -> Array:
        """Under the cosine, rows that are positive multiples of each other tie too."""
        table, is_plain = values.table, len(values.rests) == 0 and self._unfit is None
        if has_repeats and is_plain and self.metric is COSINE:
            are_distinct = len(Groups.of_equal(table[:: len(table) // _SAMPLE + 1]).spans) == 0
            if values.width <= 16 or are_distinct:
                return np.vstack([primitive_rows(table[it]) for it in pieces(table)])
        return _keys(values, self._unfit)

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


class SetLayout(Layout):
    """Each row, dense or sparse, is the set of its nonzero columns. The filter is then exact."""

    margin, floor = 1.0, 0.0

    def __init__(self, rows: Rows, metric: Metric, is_compiled: bool) -> None:
        super().__init__(rows, metric, is_compiled)
        self._keep(rows)
        self._sets = sets = _sets(rows, TRAINING)
        self._build_lists(sets, np.diff(sets.starts).astype(np.float64))

    def place(self, queries: Rows) -> Placed:
        sets = _sets(queries, QUERIES)
        stored = (Stored.of(self._sets), Stored.of(sets)) if self.is_compiled else None
        pairs = Pairs(self.metric, self.groups, lambda: self._sets, sets, stored, are_whole=True)
        return Placed(_inverted_queries(sets, np.diff(sets.starts).astype(np.float64)), pairs)

    def score_at(self, lengths: Floats, placed: Placed, toward: float) -> Floats:
        return np.minimum(lengths, 2)

    def bind_place(self) -> None:
        return None


def build_layout(
    rows: Rows, metric: Metric, is_compiled: bool, algorithm: str, leaf_size: int | None
) -> Layout:
    """Sparse rows stay sparse if the metric allows it, unless a dense search is quicker."""
    if metric is JACCARD:
        return SetLayout(rows, metric, is_compiled)
    if isinstance(rows, SparseRows) and not is_searched_sparse(rows, metric):
        rows = rows.toarray(TRAINING)
    if isinstance(metric, GapMetric):
        return GapLayout(rows, metric, is_compiled, algorithm, leaf_size)
    kind = CosineLayout if metric is COSINE else ProductLayout
    return kind(rows, metric, is_compiled, algorithm, leaf_size)


def is_searched_sparse(rows: Rows, metric: Metric) -> bool:
    if metric is JACCARD or not isinstance(rows, SparseRows):
        return metric is JACCARD
    n, width = rows.shape
    is_nearly_dense = width <= MAX_COLUMNS and n * width <= _CELLS_A_VALUE * (len(rows.values) + n)
    return metric.overlap is not None and not is_nearly_dense


def copy_rows(rows: Rows) -> Rows:
    if isinstance(rows, SparseRows) or all(map(is_mapped, arrays_of(rows))):
        return rows
    cell = rows.itemsize if isinstance(rows, np.ndarray) else 8
    require_memory(cell * math.prod(rows.shape), "a copy of the training data")
    if isinstance(rows, np.ndarray):
        return copy_into(np.empty(rows.shape, rows.dtype), rows)
    return rows.copy()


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


def _keys(values: Stored, unfit: Bools | None) -> Array:
    """A table whose rows are equal only if these dense rows are."""
    table = values.table
    if len(values.rests):
        table = np.hstack([table, values.rests.reshape(table.shape)])
    return table if unfit is None else np.column_stack([table, unfit * unfit.cumsum()])


def _like(rows: Rows, table: Floats) -> Any:
    """The table itself or, for sparse rows, its one column as their values."""
    return rows.with_values(table.reshape(-1)) if isinstance(rows, SparseRows) else table


def _row_sums(rows: Floats | SparseRows, terms: Floats) -> Floats:
    """The sum for each row, of terms that are laid out as its coordinates are."""
    if isinstance(rows, np.ndarray):
        return np.asarray(terms.sum(axis=1))
    return np.bincount(rows.owners(), terms.reshape(-1), len(rows)).astype(np.float64)


def _norms(rows: Rows, values: Stored, unfit: Bools | None) -> tuple[Floats, Ints]:
    """Each row's Euclidean length, which may be beyond the doubles, as `frexp` would give it."""
    units, scales = values.factors[:, UNIT], values.factors[:, SCALE]
    norms, exponents = np.frexp(np.divide(1, units, np.zeros(len(units)), where=units > 0))
    exponents = exponents.astype(np.int64) + 1 - np.frexp(scales)[1]
    for i in () if unfit is None else unfit.nonzero()[0]:
        cells = np.concatenate([it.ravel().astype(object) for it in arrays_of(rows[i : i + 1])])
        exponents[i] += unfit_exponent(cells)
    return norms, exponents


def _sets(rows: Rows, name: str) -> SparseRows:
    """1 for each nonzero cell. A row of zeros gets the column -1, which only such rows share."""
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


def _sparse_directions(rows: SparseRows, values: Stored) -> SparseRows:
    factors = values.factors[:, : UNIT + 1].repeat(np.diff(rows.starts), axis=0)
    return rows.with_values(directions(values.memory.view(float), factors))


def _inverted_queries(rows: SparseRows, bases: Floats) -> InvertedQueries:
    return InvertedQueries(rows.starts, rows.columns, rows.values, bases)
