"""Exact numbers as multiples of one unit, so that a search can work on whole numbers.

With `decimals=n` the unit is the n-th decimal place, and an `ExactArray` brings its own.
"""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, Self

import numpy as np
from attrs import frozen

from verified_knn._runtime.arrays import Array, Floats, pieces
from verified_knn._runtime.memory import require_memory
from verified_knn.engine.table.rows import Rows, SparseRows, dense, exact, fits_double

Exact = int | Fraction
MAX_DECIMALS = 22  # 10**22 is the largest power of ten that is a double
MAX_UNITS = 2**52  # up to here, multiples of a unit that differ are different doubles
_NOISE = 1e-6  # of a unit: 0.1 + 0.2 reads as 0.3


@frozen(eq=False, repr=False)
class ExactArray:
    """An array of exact numbers, such as a file's decimals: `numerators / denominator`.

    `KNNIndex` and the estimators take it without rounding, and then read their queries as written
    too. Anything else that calls `numpy.asarray` on it gets the nearest doubles. It is indexed
    like an array or, if it is sparse, by rows.

    Attributes:
        numerators: An array of the numbers times `denominator`, dense or sparse.
        denominator: A positive whole number.
    """

    numerators: Any
    denominator: int

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.numerators.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return len(self.numerators)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple) and key[1:] in ((...,), (slice(None),)):
            key = key[0]  # as scikit-learn selects rows
        chosen = self.numerators[key]
        if hasattr(chosen, "__len__"):
            return ExactArray(chosen, self.denominator)
        return Fraction(exact(chosen), self.denominator)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        values = dense(self.numerators, "the array")
        if values.dtype != np.float64:
            values = values.astype(object)  # Python divides long integers with one rounding
        return np.asarray(values / self.denominator, dtype or np.float64)

    def __repr__(self) -> str:
        is_sparse = isinstance(self.numerators, SparseRows)
        shown = f"sparse, shape={self.shape}" if is_sparse else f"\n{np.asarray(self)}"
        return f"ExactArray({shown})"


class UnitMap:
    """Takes each column's numbers to `x * slope - shift`, without rounding.

    A double stands for the multiple of 1 / resolution to which it is the nearest double, if there
    is one, and otherwise for its shortest decimal. Cells of the first kind take a few operations
    on doubles, and the others are worked out in fractions.

    >>> UnitMap.affine([30], [1])(np.array([[0.1], [0.25], [1 / 3]])).ravel().tolist()
    [2.0, Fraction(13, 2), Fraction(8999999999999999, 1000000000000000)]
    """

    def __init__(
        self, slopes: Sequence[Exact], shifts: Sequence[Exact], resolutions: Sequence[int]
    ) -> None:
        """Take three sequences, each with an entry for each column or one for all."""
        self._slopes, self._shifts = slopes, shifts
        self._resolutions = np.array(resolutions, np.float64)
        multipliers = map(Fraction, slopes, resolutions)
        self._multipliers = np.array([_whole_double(x, 2**1000) for x in multipliers])
        self._addends = np.array([_whole_double(-x, MAX_UNITS) for x in shifts])
        self._limits = np.where(np.isnan(self._addends), -1, MAX_UNITS)

    @classmethod
    def affine(cls, slopes: Sequence[Exact], shifts: Sequence[Exact]) -> Self:
        """Make the map for decimals, at as many places as the slopes keep whole."""
        powers = [10**places for places in range(MAX_DECIMALS, 0, -1)]
        resolutions = [next((p for p in powers if slope % p == 0), 1) for slope in slopes]
        return cls(slopes, shifts, resolutions)

    def __call__(self, doubles: Floats, long: Mapping[tuple[int, int], Exact] = {}) -> Array:
        """Map a table. `long` has, by row and column, each true value that its double lacks."""
        units, others = np.empty(doubles.shape), dict[tuple[int, int], Exact]()
        with np.errstate(all="ignore"):
            for run in pieces(doubles, 2**13):
                part, whole = doubles[run], units[run]
                np.rint(np.multiply(part, self._resolutions, out=whole), out=whole)
                # The product is rounded twice, so near `MAX_UNITS` it can be off by one.
                if (is_odd := (back := whole / self._resolutions) != part).any():
                    whole += np.sign(part - back)
                    is_odd = whole / self._resolutions != part
                whole *= self._multipliers
                is_odd |= ~(np.abs(whole) <= self._limits)
                whole += self._addends
                for i, j in np.argwhere(is_odd).tolist() if is_odd.any() else ():
                    whole[i, j], others[run.start + i, j] = 0, as_written(part[i, j])
        if not (others := {**others, **long}):
            return units
        numbers = units.astype(object)
        for (i, j), x in others.items():
            place = j % len(self._slopes)
            number = x * self._slopes[place] - self._shifts[place]
            numbers[i, j] = number.numerator if number.denominator == 1 else number
        return narrowed(numbers)


def in_units(values: Array, denominator: int) -> Array:
    """Multiply any finite numbers by `denominator`. Floats are read as `UnitMap` reads them."""
    if values.dtype.kind == "f" and values.itemsize < 8:
        values = values.astype(str).astype(np.float64)  # the same digits, not the same value
    long = {}
    if values.dtype == object or not fits_double(values):
        cells = ((at, x) for at, x in np.ndenumerate(values) if not isinstance(x, float))
        long = {(i, j): as_written(x) for (i, j), x in cells}
        values = values.copy()
        values.flat[[i * values.shape[1] + j for i, j in long]] = 0
    return UnitMap([denominator], [0], [denominator])(values.astype(np.float64, copy=False), long)


def narrowed(numbers: Array) -> Array:
    """Convert an array of Python numbers to doubles or 64-bit integers, if those hold them all."""
    if fits_double(numbers):
        return numbers.astype(np.float64)
    if all(x % 1 == 0 and abs(x) < 2**63 for x in numbers.flat):
        return numbers.astype(np.int64)
    return numbers


def _whole_double(number: Exact, limit: int) -> float:
    """Return the number as a double, or NaN unless it is whole, in the limit and held by one."""
    fits = number.denominator == 1 and -limit <= number <= limit
    return float(number) if fits and float(number) == number else np.nan


def as_written(value: Any) -> int | Fraction:
    """Return a float as the shortest decimal that gives it back, and any other number as it is."""
    return Fraction(Decimal(str(value))) if isinstance(value, float | np.floating) else exact(value)


def to_units(rows: Rows, decimals: int, name: str) -> Rows:
    """Return the rows times 10**decimals as whole numbers, or raise if one has more places."""
    if isinstance(rows, SparseRows):
        return rows.with_values(_to_units(rows.values, decimals, name, rows.cell_of))
    table = dense(rows, name)
    return _to_units(table, decimals, name, lambda position: divmod(position, table.shape[1]))


def _to_units(
    table: Array, decimals: int, name: str, cell_of: Callable[[int], tuple[int, int]]
) -> Array:
    require_memory(41 * table.size, f"reading {name} as decimals")  # five doubles and a flag
    if table.dtype.kind != "O" and fits_double(table):
        doubles = table.astype(np.float64)
        precision = float(np.finfo(table.dtype if table.dtype.kind == "f" else np.float64).eps)
        # Here the dtype is fine enough that a value stands for one decimal only.
        if np.abs(doubles).max(initial=0) < 10.0**-decimals / max(precision, 2.0**-52) / 4:
            scaled = doubles * 10.0**decimals
            units: Array = np.rint(scaled)
            stored = (units / 10.0**decimals).astype(table.dtype) == table
            if table.dtype.itemsize <= 8 and (stored | (np.abs(scaled - units) <= _NOISE)).all():
                return units
    units = np.empty(table.shape, object)
    for position, (cell, value) in enumerate(np.ndenumerate(table)):
        number = as_written(value) * 10**decimals
        units[cell] = round(number)
        if abs(number - units[cell]) > _NOISE:
            row, column = cell_of(position)
            raise ValueError(
                f"Found {str(value)[:80]} in {name}, at row {row}, column {column}, which has more "
                f"than decimals={decimals} places. Round the values, or raise `decimals`."
            )
    return units.astype(np.float64) if fits_double(units) else units


def as_given(units: Array, denominator: int) -> Array:
    """Return numbers that are read as these multiples of 1 / denominator, as doubles if it can."""
    are_small = units.dtype != object and np.abs(units).max(initial=0) <= MAX_UNITS
    if are_small and not (units % 1).any():
        return units / float(denominator)
    numbers = [Fraction(exact(each), denominator) for each in units.flat]
    return np.array(numbers, object).reshape(units.shape)


def from_units(distances: Floats, denominator: int) -> Floats:
    """Divide distances by the denominator. Read as written, each is at least the true quotient."""
    require_memory(4 * distances.nbytes, "scaling the distances")
    with np.errstate(under="ignore"):
        above = np.where(distances == 0, 0, np.nextafter(_divide(distances, denominator), np.inf))
    # Up to 15 digits survive the division as written, so a distance of 3 tenths is 0.3.
    short = np.minimum(above, _divide(np.ceil(distances), denominator))
    return np.where(np.abs(distances) < 1e15, short, above) + 0.0  # which is never -0.0


def _divide(values: Floats, denominator: int) -> Floats:
    """Return the nearest doubles to the quotients, also by a denominator that is no double."""
    if float(denominator) == denominator:
        return values / float(denominator)
    quotients, is_finite = values.copy(), np.isfinite(values)
    ratios = map(float.as_integer_ratio, values[is_finite].tolist())
    quotients[is_finite] = [top / (bottom * denominator) for top, bottom in ratios]
    return quotients
