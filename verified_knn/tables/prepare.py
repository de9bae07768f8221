"""From cells to the points that are searched: read, filled in, scaled and one-hot encoded.

All of it is decided by the training rows alone, so that no query bears on another's answer.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cache, partial
from typing import Any

import numpy as np

from verified_knn._text.words import counted, listed
from verified_knn.engine import ExactArray
from verified_knn.engine.internal import SparseRows, UnitMap, as_written, narrowed
from verified_knn.spec.certificates.preparation import Moments, Recipe, Statistics
from verified_knn.spec.certificates.readings import AS_WRITTEN
from verified_knn.spec.embedding import Exact
from verified_knn.tables.cells import Cells
from verified_knn.tables.numbers import largest, shortest_places
from verified_knn.tables.options import TableError
from verified_knn.tables.units import MAX_PLACES, MAX_UNITS, Extent, choose_units

MAX_DENSE_CELLS = 10**8  # of a sparse file that has to be made dense
_SPARSE_FROM, _SPARSE_BELOW = 200, 0.1  # columns, and the share of the cells that are not 0
_STEP = 2**16  # values that are Python integers at a time

LongCells = dict[tuple[int, int], Exact]


class Encoder:
    """Turns cells into points, by a preparation that is fitted on a training file's `cells`.

    `places` is the decimal places of their numbers, or `None` if those do not fit as written. With
    `is_dense`, even a very sparse file gives dense points.

    Attributes:
        fitted: The preparation, which may have no step.
        denominator: The table's one unit is 1 / this, or it is `None` for a table of doubles. The
            unit is as fine as doubles allow, so that queries with more places are whole in it too.
    """

    def __init__(self, cells: Cells, asked: Recipe, places: int | None, is_dense: bool) -> None:
        self._asked, self._places, numbers = asked, places, cells.numbers
        self._is_sparse = _is_very_sparse(numbers.doubles) and asked.is_empty and not is_dense
        statistics = cache(partial(_statistics, cells, asked))
        extent = None if places is None else _extent(cells, asked, places)
        written = partial(statistics, AS_WRITTEN)
        recipe, self.denominator = choose_units(asked, written, extent, numbers.has_long_integer)
        self.fitted = statistics(recipe.numbers).fitted(recipe)
        if numbers.has_long_integer:
            self._places = shortest_places(numbers.values[np.abs(numbers.values) < MAX_UNITS])
            places = MAX_PLACES if self._places is None else self._places
            self.denominator = 1 if asked.scale else 10**places
        if self.denominator is not None:
            steps = self.fitted.factors or [1], self.fitted.shifts or [0]
            self._to_units = UnitMap.affine(*([x * self.denominator for x in it] for it in steps))

    def points(self, cells: Cells) -> Any:
        """Return the prepared rows: an `ExactArray`, or else doubles, dense or sparse."""
        if self._is_sparse:
            return self._sparse_points(cells.numbers.doubles, _by_position(cells))
        blocks = [self._numeric(*self.filled(cells))]
        for coded, categories in zip(cells.categories, self.fitted.categories, strict=True):
            is_own = coded.places_in(categories)[:, None] == np.arange(len(categories))
            blocks.append(is_own.astype(blocks[0].dtype) * (self.denominator or 1))
        points = np.hstack(blocks) if cells.categories else blocks[0]
        return points if self.denominator is None else ExactArray(points, self.denominator)

    def filled(self, cells: Cells) -> tuple[Any, LongCells]:
        """Return the numeric features as dense doubles with medians filled in, and long cells."""
        doubles, long = _dense(cells), _by_position(cells)
        if not self.fitted.medians:
            return doubles, long
        is_absent = np.isnan(doubles)
        for j, median in enumerate(self.fitted.medians):
            if self.denominator is not None and as_written(float(median)) != median:
                long |= {(i, j): median for i in np.flatnonzero(is_absent[:, j]).tolist()}
        return np.where(is_absent, np.array(self.fitted.medians, float), doubles), long

    def describe_reading(self) -> str:
        if self.denominator is None:
            return "Numbers were read as the nearest doubles: they have too many digits to fit."
        places = "" if self._places is None else f" ({counted(self._places, 'decimal place')})"
        return f"Numbers were read exactly as written{places}."

    def describe_steps(self) -> Iterator[str]:
        if self.fitted.medians:
            yield "Training medians fill the gaps."
        if self.fitted.factors:
            standard = self._asked.scale == "standard"
            target = "mean 0 and standard deviation 1" if standard else "the range 0 to 1"
            yield f"Numeric features are scaled to {target} in the training data."
        if self.fitted.categories:
            columns = counted(sum(map(len, self.fitted.categories)), "column")
            names = listed(self._asked.categorical, 40)
            yield f"The categories of {names} make {columns} of 0 and 1."

    def _sparse_points(self, rows: Any, long: LongCells) -> Any:
        starts, columns = rows.indptr.astype(np.int64), rows.indices.astype(np.int32)
        stored = {
            (starts[i] + columns[starts[i] : starts[i + 1]].searchsorted(j), 0): x
            for (i, j), x in long.items()
        }
        values = self._numeric(rows.data[:, None], stored)[:, 0]
        if self.denominator is None and values.dtype == np.float64:
            return rows
        return ExactArray(SparseRows(starts, columns, values, rows.shape[1]), self.denominator or 1)

    def _numeric(self, doubles: Any, long: LongCells) -> Any:
        if self.denominator is not None:
            return self._to_units(doubles, long)
        if self._asked.is_empty and (whole := {at: x for at, x in long.items() if type(x) is int}):
            numbers = doubles.astype(object)
            numbers[*zip(*whole, strict=True)] = list(whole.values())
            return narrowed(numbers)
        if not self.fitted.factors:
            return doubles
        try:
            with np.errstate(over="raise", invalid="raise"):
                factors, shifts = np.array([self.fitted.factors, self.fitted.shifts], float)
                return doubles * factors - shifts
        except (OverflowError, FloatingPointError):
            raise TableError(
                "A scaled value is too large for a double. Leave out --scale."
            ) from None


def _extent(cells: Cells, asked: Recipe, places: int) -> Extent:
    if not asked.scale:  # one column can stand for all
        return Extent([places], [largest(cells.numbers.values)])
    each = [shortest_places(column) or 0 for column in _dense(cells).T]
    return Extent(each, largest(_dense(cells), axis=0).tolist())


def _statistics(cells: Cells, asked: Recipe, numbers: str) -> Statistics:
    is_needed = asked.scale or asked.missing == "median"
    found = list(_by_column(cells, numbers == AS_WRITTEN)) if is_needed else []
    medians = tuple(median for median, _ in found if asked.missing == "median")
    categories = tuple(tuple(sorted(coded.texts)) for coded in cells.categories)
    return Statistics(medians, [moments for _, moments in found], categories)


def _by_column(cells: Cells, is_written: bool) -> Iterator[tuple[Exact, Moments]]:
    """Yield each column's median, and its moments once that fills its gaps."""
    long = _by_position(cells)
    for j, column in enumerate(_dense(cells).T):
        values, unit = np.nan_to_num(column)[:, None], 1
        if is_written:
            own = {(i, 0): x for (i, place), x in long.items() if place == j}
            unit = 10 ** (shortest_places(column) or 0)
            values = UnitMap.affine([unit], [0])(values, own)
        values, counts = np.unique(values[~np.isnan(column)], return_counts=True)
        present = int(counts.sum())
        middle = counts.cumsum().searchsorted([(present - 1) // 2, present // 2], "right")
        low, high, *middles = (Fraction(x) / unit for x in values[[0, -1, *middle]].tolist())
        median = sum(middles) / Fraction(2) if is_written else Fraction(float(sum(middles) / 2))
        total, squares = ((len(column) - present) * median**n for n in (1, 2))
        for start in range(0, len(values), _STEP):
            some, step = _as_python(values[start : start + _STEP])
            weighted = some * counts[start : start + _STEP].astype(object)
            total += weighted.sum() * step / unit
            squares += weighted.dot(some) * (step / unit) ** 2
        yield median, Moments(len(column), total, squares, low, high)


def _as_python(values: Any) -> tuple[Any, Fraction]:
    """Return (numbers, unit), where the exact Python numbers times the unit are the values.

    Doubles become integers, which are far quicker to sum than fractions.
    """
    if values.dtype != np.float64:
        return np.array(list(map(Fraction, values.tolist())), object), Fraction(1)
    mantissas, exponents = np.frexp(values)
    whole, lowest = np.ldexp(mantissas, 53).astype(np.int64).astype(object), int(exponents.min())
    return whole << (exponents - lowest).astype(object), Fraction(2) ** (lowest - 53)


def _by_position(cells: Cells) -> LongCells:
    """Return the long cells of the kept rows, by position in the arrays rather than the file."""
    long, rows = cells.numbers.long, cells.rows
    places = rows.searchsorted([row for row, _ in long]).clip(0, len(rows) - 1).tolist()
    pairs = zip(places, long.items(), strict=True)
    return {(i, j): x for i, ((row, j), x) in pairs if rows[i] == row}


def _dense(cells: Cells) -> Any:
    if isinstance(doubles := cells.numbers.doubles, np.ndarray):
        return doubles
    if math.prod(doubles.shape) > MAX_DENSE_CELLS and _is_very_sparse(doubles):
        raise TableError(
            f"This LIBSVM file would have {doubles.shape[0]:,} × {doubles.shape[1]:,} cells if it "
            f"were dense, and the limit is {MAX_DENSE_CELLS:,}. Only classify and evaluate, "
            "without --scale and --missing, keep it sparse."
        )
    return doubles.toarray()


def _is_very_sparse(rows: Any) -> bool:
    is_wide = not isinstance(rows, np.ndarray) and rows.shape[1] > _SPARSE_FROM
    return bool(is_wide and rows.nnz < _SPARSE_BELOW * math.prod(rows.shape))
