"""Map values of any size and dtype to the doubles that the kernels work on.

A coordinate is `(value - origin) * 2**exponent`, which changes no comparison of distances.
For ordinary data both steps are skipped. A row is *tame* if that gives exact doubles, each zero
or between 2**-400 and 2**400 in size, so that nothing computed from them overflows or underflows.
A *wild* row gets nearby coordinates for the filters, and is judged in Python integers.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from verified_knn.engine.arrays import Array, Bools, Floats
from verified_knn.engine.float_mode import TINY
from verified_knn.engine.jit import kernel
from verified_knn.engine.memory import require_memory
from verified_knn.engine.values import exact, fits_double

HUGE = 1 / TINY
CLAMP = 2.0**450  # far beyond any tame point, and still safe to square


class Placed(NamedTuple):
    coordinates: Floats
    wild: Bools
    rounded: Bools  # the wild rows that lost digits, rather than only being too large or too small


class Frame:
    """The origin and scale that make as much as possible of one training set tame."""

    def __init__(self, table: Array) -> None:
        self.origin: list[int | Fraction] = [0] * table.shape[1]
        self.exponent = 0
        sample = table[:: max(1, len(table) // 63)]
        if not fits_double(table):
            # Timestamps and the like have too many digits, but their differences do not.
            for axis, column in enumerate(table.T):
                if not fits_double(column):
                    self.origin[axis] = sorted(map(exact, sample[:, axis]))[len(sample) // 2]
        elif _all_tame(_for_kernels(sample).reshape(-1)):
            return
        gaps = (exact(x) - o for row in sample for x, o in zip(row, self.origin, strict=True))
        sizes = sorted(g.numerator.bit_length() - g.denominator.bit_length() for g in gaps if g)
        if sizes and abs(sizes[len(sizes) // 2]) > 200:
            self.exponent = -sizes[len(sizes) // 2]

    @property
    def scale(self) -> Fraction:
        return Fraction(2) ** self.exponent

    @property
    def is_identity(self) -> bool:
        return self.exponent == 0 and not any(self.origin)

    def place(self, table: Array) -> Placed:
        """The coordinates may share memory with `table`."""
        wild, rounded = np.zeros(len(table), bool), np.zeros(len(table), bool)
        if self.is_identity and fits_double(table):
            doubles = _for_kernels(table)
            if _all_tame(doubles.reshape(-1)):
                return Placed(doubles, wild, rounded)
        require_memory(8 * table.size + 20 * len(table), f"scaling a table of shape {table.shape}")
        coordinates = np.empty(table.shape)
        for axis, (column, origin) in enumerate(zip(table.T, self.origin, strict=True)):
            if origin == 0 and fits_double(column):
                with np.errstate(all="ignore"):
                    near = np.ldexp(column.astype(np.float64), self.exponent)
                wild |= (near == 0) & (column != 0)
            else:
                near, lost = self._place_exactly(column, origin)
                wild |= lost
                rounded |= lost & (np.abs(near) >= TINY)
            size = np.abs(near)
            wild |= (size > HUGE) | ((size < TINY) & (size > 0))
            coordinates[:, axis] = np.where(size < TINY, 0, np.clip(near, -CLAMP, CLAMP))
        return Placed(coordinates, wild, rounded)

    def _place_exactly(self, column: Array, origin: int | Fraction) -> tuple[Floats, Bools]:
        """One column's coordinates, each rounded once, and which of them that changed."""
        numbers = column.tolist() if column.dtype.kind in "iu" else map(exact, column)
        scale, clamp = self.scale if self.exponent else 1, int(CLAMP)
        true = np.array([(x - origin) * scale for x in numbers], object).clip(-clamp, clamp)
        near = true.astype(np.float64)
        return near, near.astype(object) != true

    def restore(self, distances: Floats) -> Floats:
        """Distances between coordinates as distances between values, still rounded up."""
        if self.exponent == 0:
            return distances
        with np.errstate(all="ignore"):
            near = np.ldexp(distances, -self.exponent)
            short = np.ldexp(near, self.exponent) < distances
            return np.where(short, np.nextafter(near, math.inf), near)


def _for_kernels(table: Array) -> Floats:
    """Contiguous, aligned, writable doubles: any other layout would be compiled for again."""
    if table.dtype == np.float64 and table.flags.carray:
        return table
    require_memory(8 * table.size, f"a table of shape {table.shape} in doubles")
    return table.astype(np.float64, order="C")


@kernel
def _all_tame(values: Floats) -> bool:
    tame = True
    for i in range(len(values)):
        size = abs(values[i])
        tame &= (size <= HUGE) & ((size >= TINY) | (size == 0))
    return tame
