"""A column's exact median and moments, from an array. `check` finds them again in its own way."""

from fractions import Fraction
from typing import Any

import numpy as np

from verified_knn.spec.certificates.preparation import Moments
from verified_knn.spec.embedding import Exact

_STEP = 2**16  # values that are Python integers at a time


class ColumnStatistics:
    """Of the numbers `values * unit`, where `values` holds doubles or fractions."""

    def __init__(self, values: Any, unit: Fraction) -> None:
        self._values, self._counts = np.unique(values, return_counts=True)
        self._unit, self._size = unit, len(values)

    def median(self) -> Fraction:
        middle = [(self._size - 1) // 2, self._size // 2]
        low, high = self._values[self._counts.cumsum().searchsorted(middle, side="right")]
        return (Fraction(low) + Fraction(high)) / 2 * self._unit

    def moments(self, filler: Exact, filled: int) -> Moments:
        """After adding `filled` cells that hold `filler`, which lies among the values."""
        total, squares = filled * Fraction(filler), filled * Fraction(filler) ** 2
        for start in range(0, len(self._values), _STEP):
            values, unit = _as_exact(self._values[start : start + _STEP])
            weighted = values * self._counts[start : start + _STEP].astype(object)
            total += weighted.sum() * unit * self._unit
            squares += weighted.dot(values) * (unit * self._unit) ** 2
        low, high = (Fraction(self._values[end]) * self._unit for end in (0, -1))
        return Moments(self._size + filled, total, squares, low, high)


def _as_exact(values: Any) -> tuple[Any, Fraction]:
    """Python numbers, and the unit that they count in."""
    if values.dtype == object:
        return values, Fraction(1)
    mantissas, exponents = np.frexp(values)
    whole = np.ldexp(mantissas, 53).astype(np.int64).astype(object)
    lowest = int(exponents.min())
    return whole << (exponents - lowest).astype(object), Fraction(2) ** (lowest - 53)
