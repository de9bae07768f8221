"""The layouts for the cosine and the inner product, whose filters work on directions."""

from functools import partial

import numpy as np

from verified_knn._runtime.arrays import Array, Bools, Floats, Ints, pieces
from verified_knn.engine.error_bounds import (
    PRODUCT_FLOOR,
    UNIT_FLOOR,
    UNIT_MARGIN,
    sparse_margin,
)
from verified_knn.engine.exact.estimate import bind_factors, plain_factors, with_factors
from verified_knn.engine.exact.stage import Pairs
from verified_knn.engine.filters.groups import Groups, primitive_rows
from verified_knn.engine.filters.inverted import InvertedQueries
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.search.layouts.base import SAMPLE, Layout, Placed, Placer, tie_keys
from verified_knn.engine.table.convert import Rows, arrays_of, fits_double
from verified_knn.engine.table.sparse import SparseRows
from verified_knn.engine.table.stored import (
    EXTRA,
    SCALE,
    UNIT,
    Stored,
    directions,
    store_rows,
    unfit_exponent,
)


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
        """The rows with the factors that give their coordinates. It sets the margin and floor."""
        sparse = sparse_margin(values.width), 0.0
        self.margin, self.floor = sparse if self.is_sparse else (UNIT_MARGIN, UNIT_FLOOR)
        return values

    def _group_keys(self, values: Stored, has_repeats: bool) -> Array:
        """Under the cosine, rows that are positive multiples of each other tie too."""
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
    """Each row's Euclidean length, which may be beyond the doubles, as `frexp` would give it."""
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
