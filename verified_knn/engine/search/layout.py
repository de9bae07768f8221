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

from verified_knn._runtime.archive import is_mapped
from verified_knn._runtime.arrays import Array, Bools, Floats, Ints, copy_into, spans
from verified_knn._runtime.memory import require_memory
from verified_knn.engine.exact.stage import Pairs
from verified_knn.engine.filters.candidates import UNBOUNDED, Filter
from verified_knn.engine.filters.choice import suits_a_tree
from verified_knn.engine.filters.groups import Groups
from verified_knn.engine.filters.inverted import InvertedLists
from verified_knn.engine.filters.kd_tree import KDTree
from verified_knn.engine.filters.plain import PlainScan, gap_scores, overlap_scores
from verified_knn.engine.filters.scan import Scan
from verified_knn.engine.float_mode import flush_error, flushes_to_zero
from verified_knn.engine.metrics import EUCLIDEAN, GapMetric, Metric
from verified_knn.engine.search.nearest import Ties, count_ties
from verified_knn.engine.table.rows import QUERIES, TRAINING, Rows, SparseRows, arrays_of, dense
from verified_knn.engine.table.stored import Stored, as_doubles

SAMPLE = 4096  # rows that are looked at for repeats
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
    """The buffers of a `PreparedSearch`, and the function that fills them.

    `place` writes a query of doubles into `coordinates` and `query`, and returns whether it could.
    """

    place: Callable[[Floats], object]
    coordinates: Floats
    points: Stored
    query: Stored


class Layout(ABC):
    """A table behind its filter. Its rows never change, and it shares no memory with the caller.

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

    def __init__(
        self, rows: Rows, metric: Metric, is_compiled: bool, algorithm: str, leaf_size: int | None
    ) -> None:
        self.metric, self.is_compiled = metric, is_compiled
        self.filter_metric = metric if isinstance(metric, GapMetric) else EUCLIDEAN
        self.is_sparse, self._options = isinstance(rows, SparseRows), (algorithm, leaf_size)
        self._shape, self._dtype = rows.shape, getattr(rows, "dtype", None)
        self._shared: dict[str, Any] = {}  # what is derived from the rows, under any mask
        self._build(rows)

    @abstractmethod
    def _build(self, rows: Rows) -> None:
        """Set `filter`, `groups`, `margin` and `floor`, and keep the rows or their values."""

    @abstractmethod
    def place(self, queries: Rows) -> Placed:
        """Prepare the queries of one call for the filter and for the exact stage."""

    @abstractmethod
    def score_at(self, lengths: Floats, placed: Placed, toward: float) -> Floats:
        """Return what the filter would score a row at these lengths, rounding scales `toward`."""

    def reach(self, lengths: Floats, placed: Placed) -> Floats:
        """Return for each query a bound that lists every row within this length."""
        with np.errstate(under="ignore"):
            scores = self.score_at(lengths, placed, math.inf)
            return scores * (self.margin * self.margin) + 2 * self.floor

    def sure(self, lengths: Floats, placed: Placed) -> Floats | float:
        """Return for each query a score below which every row is nearer than this length."""
        if placed.slack is not None:
            return 0.0
        with np.errstate(under="ignore"):
            scores = self.score_at(lengths, placed, 0.0)
            return scores / (self.margin * self.margin) - 2 * self.floor

    @cached_property
    def limits(self) -> Floats:
        """`Request.limits` for the K nearest, where all the coordinates are in range."""
        return np.array([[UNBOUNDED, self.floor, 0.0]])

    def rows(self) -> Rows:
        """Return the rows as they were given. To save a copy, ordinary ones are read back."""
        if "rows" in self._shared:
            return self._shared["rows"]  # type: ignore[no-any-return]
        if "read back" not in self._shared:
            kept = self._cells()
            if kept.dtype != self._dtype:
                require_memory(8 * kept.size, "a copy of the training data")
            table = kept.astype(self._dtype, copy=False)
            if flushes_to_zero() and (table != kept).any():
                raise flush_error(TRAINING)
            self._shared["read back"] = table
        return self._shared["read back"]  # type: ignore[no-any-return]

    def rows_as_kept(self) -> tuple[Rows, np.dtype[Any] | None]:
        """Return the rows, and the dtype that they were given in if a scan keeps another."""
        if "rows" in self._shared or isinstance(self.filter, KDTree):
            return self.rows(), None
        cells = self._cells()
        return cells, None if cells.dtype == self._dtype else self._dtype

    def without_caches(self) -> Self:
        """Return a copy to save, without the rows read back or the labels counted."""
        self.point_of_rows()  # which each process would otherwise work out for its first mask
        bare = self._with(self.groups)
        bare._shared = self._shared.copy()
        bare._shared.pop("read back", None)
        return bare

    def _cells(self) -> Array:
        """Return the values of rows that can be read back, in the filter's dtype."""
        assert self._points is not None
        if isinstance(self.filter, KDTree) and self._points.axis_stride > 1:
            return self.filter.columns.T.take(self.point_of_rows(), axis=0)
        return self._points.table

    def without(self, rows: Ints) -> Self:
        """Return a layout that shares this filter, with these rows masked too."""
        return self._with(self.groups.without(rows, self.point_of_rows())) if len(rows) else self

    def only(self, rows: Ints) -> Self:
        """Return a layout that shares this filter, with all but these distinct rows masked."""
        return self._with(self.groups.only(rows, self.point_of_rows()))

    def _with(self, groups: Groups) -> Self:
        masked = copy(self)
        masked.groups, masked._counted = groups, None
        return masked

    @abstractmethod
    def bind_place(self) -> Placer | None:
        """Return a `Placer` of single queries, or None if rows are sparse, scaled or have rests."""

    @property
    def living_row(self) -> int:
        return int(self.groups.alive.argmax()) if len(self.groups.alive) else 0

    @property
    def living_points(self) -> Ints:
        """The points that have a living row, in the order in which they lie in memory."""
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
        """Build the filter for a metric under which all points that share no column tie."""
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
    ) -> None:
        """Group the rows, and build a tree of their `coordinates` or a scan of those `stored`.

        `keys` gives a table whose equal rows tie. It is told whether some coordinates repeat.
        """
        (n, width), metric, (algorithm, leaf_size) = self._shape, self.filter_metric, self._options
        some = np.random.default_rng(0).choice(n, min(n, SAMPLE, 2**18 // width + 2), False)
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
            leaf_size = leaf_size or max(16, 64 * len(groups.rows) // n)
            self.filter = tree = KDTree(coordinates(groups.rows), metric, leaf_size)
            self.groups = groups.reordered(tree.order)
        else:
            self.filter = tree = KDTree(coordinates(slice(None)), metric, leaf_size)
            self.groups = Groups(tree.order)


def copy_rows(rows: Rows) -> Rows:
    if isinstance(rows, SparseRows) or all(map(is_mapped, arrays_of(rows))):
        return rows
    cell = rows.itemsize if isinstance(rows, np.ndarray) else 8
    require_memory(cell * math.prod(rows.shape), "a copy of the training data")
    if isinstance(rows, np.ndarray):
        return copy_into(np.empty(rows.shape, rows.dtype), rows)
    return rows.copy()


def tie_keys(values: Stored, unfit: Bools | None) -> Array:
    """Return a table whose rows are equal only if these dense rows are."""
    table = values.table
    if len(values.rests):
        table = np.hstack([table, values.rests.reshape(table.shape)])
    return table if unfit is None else np.column_stack([table, unfit * unfit.cumsum()])
