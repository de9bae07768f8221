"""Map values of any size and dtype to the doubles that the kernels work on.

A coordinate is `(value - origin) * 2**exponent`, which changes no comparison of distances.
For ordinary data both steps are skipped. A row is *in range* if that gives exact doubles, each zero
or between 2**-400 and 2**400 in size, so that nothing computed from them overflows or underflows.
A row that is out of range gets nearby coordinates for the filters, and is judged in big integers.
"""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from verified_knn.engine.error_bounds import CLAMP, HUGE, TINY
from verified_knn.engine.runtime.arrays import Array, Bools, Floats
from verified_knn.engine.runtime.jit import kernel
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.table.convert import dense, exact, fits_double
from verified_knn.engine.table.mixed import MixedRows
from verified_knn.engine.table.refusals import TRAINING

_DOUBLE = np.dtype(np.float64)


Coordinates = TypeVar("Coordinates")


class Placed(NamedTuple, Generic[Coordinates]):
    coordinates: Coordinates
    out_of_range: Bools
    rounded: Bools  # those of them that lost digits, rather than only being too large or too small


class Scaling:
    """The origin and scale that make as much as possible of one training set be in range."""

    def __init__(self, table: Array | MixedRows, may_shift: bool = True) -> None:
        self.origin: list[int | Fraction] = [0] * table.shape[1]
        self.exponent = 0
        sample = dense(table[:: max(1, len(table) // 63)], TRAINING)
        if isinstance(table, np.ndarray) and fits_double(table):
            if _all_in_range(_for_kernels(sample).reshape(-1)):
                return
        elif may_shift:
            # Timestamps and the like have too many digits, but their differences do not.
            for axis, column in enumerate(_columns(table)):
                if not fits_double(column):
                    self.origin[axis] = sorted(map(exact, sample[:, axis]))[len(sample) // 2]
        gaps = (exact(x) - o for row in sample for x, o in zip(row, self.origin, strict=True))
        sizes = sorted(g.numerator.bit_length() - g.denominator.bit_length() for g in gaps if g)
        if sizes and abs(sizes[len(sizes) // 2]) > 200:
            self.exponent = -sizes[len(sizes) // 2]

    @property
    def is_identity(self) -> bool:
        return self.exponent == 0 and not any(self.origin)

    def leaves_alone(self, table: Array) -> bool:
        """Whether every row is in range, with its own values for coordinates."""
        if not self.is_identity or table.dtype.kind == "O" or not fits_double(table):
            return False
        if table.dtype.kind != "f" or table.itemsize <= 4:
            return True
        return _all_in_range(_for_kernels(table).reshape(-1))

    def place(self, table: Array | MixedRows) -> Placed[Floats]:
        """The coordinates may share memory with `table`."""
        out_of_range, rounded = np.zeros(len(table), bool), np.zeros(len(table), bool)
        if self.is_identity and isinstance(table, np.ndarray) and fits_double(table):
            doubles = _for_kernels(table)
            if _all_in_range(doubles.reshape(-1)):
                return Placed(doubles, out_of_range, rounded)
        require_memory((8 * table.shape[1] + 20) * len(table), f"scaling {len(table):,} rows")
        coordinates = np.empty(table.shape)
        for axis, (column, origin) in enumerate(zip(_columns(table), self.origin, strict=True)):
            if origin == 0 and fits_double(column):
                with np.errstate(all="ignore"):
                    near = np.ldexp(column.astype(np.float64), self.exponent)
                out_of_range |= (near == 0) & (column != 0)
            else:
                near, lost = self._place_exactly(column, origin)
                out_of_range |= lost
                rounded |= lost & (np.abs(near) >= TINY)
            size = np.abs(near)
            out_of_range |= (size > HUGE) | ((size < TINY) & (size > 0))
            coordinates[:, axis] = np.where(size < TINY, 0, np.clip(near, -CLAMP, CLAMP))
        return Placed(coordinates, out_of_range, rounded)

    def _place_exactly(self, column: Array, origin: int | Fraction) -> tuple[Floats, Bools]:
        """One column's coordinates, each rounded once, and which of them that changed."""
        is_whole = column.dtype.kind in "iu" and column.itemsize == 8 and origin.denominator == 1
        if is_whole and self.exponent == 0 and _holds(column.dtype, origin):
            return _subtract(column, int(origin))
        numbers = column.tolist() if column.dtype.kind in "iu" else map(exact, column)
        scale, clamp = Fraction(2) ** self.exponent if self.exponent else 1, int(CLAMP)
        true = np.array([(x - origin) * scale for x in numbers], object).clip(-clamp, clamp)
        near = true.astype(np.float64)
        return near, near.astype(object) != true


def _columns(table: Array | MixedRows) -> Iterable[Array]:
    return table.columns if isinstance(table, MixedRows) else table.T


def _holds(dtype: np.dtype[Any], number: int | Fraction) -> bool:
    return bool(np.iinfo(dtype).min <= number <= np.iinfo(dtype).max)


def _subtract(column: Array, origin: int) -> tuple[Floats, Bools]:
    """For 64-bit integers. A difference may wrap around, but its size fits them unsigned."""
    is_below = column < origin
    sizes = np.where(is_below, origin - column, column - origin).astype(np.uint64)
    near = sizes.astype(np.float64)
    back = np.minimum(near, np.nextafter(2.0**64, 0)).astype(np.uint64)
    return np.where(is_below, -near, near), back != sizes


def _for_kernels(table: Array) -> Floats:
    """Contiguous, aligned, writable doubles: any other layout would be compiled for again."""
    if table.dtype == _DOUBLE and table.flags.carray:
        return table
    require_memory(8 * table.size, f"a table of shape {table.shape} in doubles")
    return table.astype(np.float64, order="C")


@kernel
def _all_in_range(values: Floats) -> bool:
    in_range = True
    for i in range(len(values)):
        size = abs(values[i])
        in_range &= (size <= HUGE) & ((size >= TINY) | (size == 0))
    return in_range
