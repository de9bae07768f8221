"""Exact numbers as multiples of one unit, so that a search can work on whole numbers."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, Self

import numpy as np
from attrs import frozen

from verified_knn._runtime.arrays import Array, Floats, pieces
from verified_knn.engine.table.convert import dense, exact, fits_double
from verified_knn.engine.table.decimals import MAX_DECIMALS, MAX_UNITS, as_written
from verified_knn.engine.table.sparse import SparseRows

Exact = int | Fraction


@frozen(eq=False, repr=False)
class ExactArray:
    """An array of exact numbers, such as a file's decimals: `numerators / denominator`.

    `KNNIndex` and the estimators take it without rounding, and then read their queries as written
    too. Anything else that calls `numpy.asarray` on it gets the nearest doubles. It is indexed
    like an array or, if it is sparse, by rows.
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
        """Each has an entry for each column, or one for all."""
        self._slopes, self._shifts = slopes, shifts
        self._resolutions = np.array(resolutions, np.float64)
        multipliers = map(Fraction, slopes, resolutions)
        self._multipliers = np.array([_whole_double(x, 2**1000) for x in multipliers])
        self._addends = np.array([_whole_double(-x, MAX_UNITS) for x in shifts])
        self._limits = np.where(np.isnan(self._addends), -1, MAX_UNITS)

    @classmethod
    def affine(cls, slopes: Sequence[Exact], shifts: Sequence[Exact]) -> Self:
        """The map for decimals, at as many places as the slopes keep whole."""
        powers = [10**places for places in range(MAX_DECIMALS, 0, -1)]
        resolutions = [next((p for p in powers if slope % p == 0), 1) for slope in slopes]
        return cls(slopes, shifts, resolutions)

    def __call__(self, doubles: Floats, long: Mapping[tuple[int, int], Exact] = {}) -> Array:
        """`long` has the true value of each cell, by row and column, that its double lacks."""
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
    """Any finite numbers times `denominator`. Floats are read as `UnitMap` reads them."""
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
    """An array of Python numbers as doubles or 64-bit integers, if those hold them all."""
    if fits_double(numbers):
        return numbers.astype(np.float64)
    if all(x % 1 == 0 and abs(x) < 2**63 for x in numbers.flat):
        return numbers.astype(np.int64)
    return numbers


def _whole_double(number: Exact, limit: int) -> float:
    """NaN unless it is whole, within the limit and held by a double."""
    fits = number.denominator == 1 and -limit <= number <= limit
    return float(number) if fits and float(number) == number else np.nan
