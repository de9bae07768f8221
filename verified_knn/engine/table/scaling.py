"""Map values of any size and dtype to the doubles that the kernels work on.

A coordinate is `(value - origin) * 2**exponent`, which changes no comparison of distances.
For ordinary data both steps are skipped. A row is *in range* if that gives exact doubles, each zero
or between 2**-400 and 2**400 in size, so that nothing computed from them overflows or underflows.
A row that is out of range gets nearby coordinates for the filters, and is judged as given.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from verified_knn.engine.error_bounds import CLAMP, HUGE, TINY
from verified_knn.engine.runtime.arrays import Array, Bools, Floats, pieces
from verified_knn.engine.runtime.jit import kernel
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.runtime.simd import (
    WIDTH,
    absolute,
    largest,
    load_first,
    maximum,
    minimum,
    smallest,
    splat,
    where,
)
from verified_knn.engine.table.convert import exact, fits_double
from verified_knn.engine.table.mixed import MixedRows, columns_of
from verified_knn.engine.table.words import exceed_doubles

_DOUBLE = np.dtype(np.float64)
_PIECE_CELLS = 2**13


Coordinates = TypeVar("Coordinates")


class Placed(NamedTuple, Generic[Coordinates]):
    coordinates: Coordinates
    out_of_range: Bools
    rounded: Bools  # those of them that lost digits, rather than only being too large or too small
    largest: float = math.inf  # no coordinate is larger in size


class Scaling:
    """The origin and scale that make as much as possible of one training set be in range."""

    def __init__(self, table: Array | MixedRows, may_shift: bool = True) -> None:
        self.origin: list[int | Fraction] = [0] * table.shape[1]
        self.exponent, highest = 0, math.inf
        sample = table[:: max(1, len(table) // 63)]
        if isinstance(table, np.ndarray) and fits_double(table):
            doubles = _for_kernels(table[:: max(1, len(table) // 63)])
            if _largest(doubles) <= HUGE:
                return
            sizes = (np.frexp(doubles[doubles != 0])[1] - 1).tolist()
            highest = _highest_exponent(doubles)
        elif isinstance(sample, np.ndarray) and sample.dtype.kind in "iu":
            if may_shift:
                medians = np.sort(sample, axis=0)[len(sample) // 2]
                self.origin = np.where(_fit_doubles(table), 0, medians).tolist()
            return
        else:
            sizes = []
            for axis, (fits, column) in enumerate(
                zip(_fit_doubles(table), columns_of(sample), strict=True)
            ):
                numbers = column.tolist() if column.dtype.kind in "iu" else list(map(exact, column))
                # Timestamps and the like have too many digits, but their differences do not.
                if may_shift and not fits:
                    self.origin[axis] = sorted(numbers)[len(numbers) // 2]
                gaps = (x - self.origin[axis] for x in numbers)
                sizes += [g.numerator.bit_length() - g.denominator.bit_length() for g in gaps if g]
        sizes.sort()
        if sizes and abs(sizes[len(sizes) // 2]) > 200:
            self.exponent = int(min(-sizes[len(sizes) // 2], highest))

    @cached_property
    def is_identity(self) -> bool:
        return self.exponent == 0 and not any(self.origin)

    def leaves_alone(self, table: Array) -> bool:
        """Whether every row is in range, with its own values for coordinates."""
        if not self.is_identity or table.dtype.kind == "O" or not fits_double(table):
            return False
        if table.dtype.kind != "f" or table.itemsize <= 4:
            return True
        return _largest(_for_kernels(table)) <= HUGE

    def place(self, table: Array | MixedRows) -> Placed[Floats]:
        """The coordinates may share memory with `table`."""
        out_of_range, rounded = np.zeros(len(table), bool), np.zeros(len(table), bool)
        if self.is_identity and isinstance(table, np.ndarray) and fits_double(table):
            doubles = _for_kernels(table)
            if (largest := _largest(doubles)) <= HUGE:
                return Placed(doubles, out_of_range, rounded, largest)
        require_memory((8 * table.shape[1] + 20) * len(table), f"scaling {len(table):,} rows")
        coordinates = np.empty(table.shape)
        for part, near, lost, is_rounded in self._pieces(table):
            size = np.abs(near)
            out_of_range[part[0]] |= (lost | (size > HUGE) | ((size < TINY) & (size > 0))).any(
                axis=1
            )
            if is_rounded:
                rounded[part[0]] |= (lost & (size >= TINY)).any(axis=1)
            coordinates[part] = np.where(size < TINY, 0, np.clip(near, -CLAMP, CLAMP))
        return Placed(coordinates, out_of_range, rounded)

    def _pieces(
        self, table: Array | MixedRows
    ) -> Iterator[tuple[tuple[slice, slice], Floats, Bools, bool]]:
        """Parts of the table: their place, their coordinates, which changed, and if by rounding.

        They are runs of rows where all the columns are treated alike, and otherwise columns.
        """
        every = slice(None)
        if isinstance(table, np.ndarray) and not any(self.origin) and fits_double(table):
            for run in pieces(table, _PIECE_CELLS):
                yield (run, every), *self._scaled(table[run]), False
        elif isinstance(table, np.ndarray) and all(
            self._subtracts(table.dtype, it) for it in self.origin
        ):
            origins = np.array(list(map(int, self.origin)), table.dtype)
            for run in pieces(table, _PIECE_CELLS):
                yield (run, every), *_subtract(table[run], origins), True
        elif isinstance(table, np.ndarray) and table.dtype == object and not any(self.origin):
            for run in pieces(table, _PIECE_CELLS):
                near, lost = self._place_exactly(table[run].ravel(), 0)
                shape = table[run].shape
                yield (run, every), near.reshape(shape), lost.reshape(shape), True
        else:
            for axis, (column, origin) in enumerate(
                zip(columns_of(table), self.origin, strict=True)
            ):
                is_plain = origin == 0 and fits_double(column)
                near, lost = (
                    self._scaled(column) if is_plain else self._place_exactly(column, origin)
                )
                yield (every, slice(axis, axis + 1)), near[:, None], lost[:, None], not is_plain

    def _scaled(self, values: Array) -> tuple[Floats, Bools]:
        with np.errstate(all="ignore"):
            near = values.astype(np.float64)
            near = np.ldexp(near, self.exponent) if self.exponent else near
        return near, (near == 0) & (values != 0)

    def _subtracts(self, dtype: np.dtype[Any], origin: int | Fraction) -> bool:
        is_whole = dtype.kind in "iu" and dtype.itemsize == 8 and origin.denominator == 1
        return is_whole and self.exponent == 0 and _holds(dtype, origin)

    def _place_exactly(self, column: Array, origin: int | Fraction) -> tuple[Floats, Bools]:
        """One column's coordinates, each rounded once, and which of them that changed."""
        if self._subtracts(column.dtype, origin):
            return _subtract(column, int(origin))
        numbers = column.tolist() if column.dtype.kind in "iu" else map(exact, column)
        scale, clamp = Fraction(2) ** self.exponent if self.exponent else 1, int(CLAMP)
        if origin or self.exponent:
            numbers = ((x - origin) * scale for x in numbers)
        true = np.array(list(numbers), object).clip(-clamp, clamp)
        near = true.astype(np.float64)
        return near, near.astype(object) != true


def _highest_exponent(sample: Floats) -> float:
    """One that keeps most gaps between rows in range. Probabilities are mostly tiny, and some 1."""
    gaps = np.sort(np.abs(np.diff(sample / 2, axis=0, append=sample[:1] / 2)).max(axis=1))
    gap = float(gaps[len(gaps) * 9 // 10])
    return max(0, 380 - math.frexp(gap)[1]) if gap else math.inf


def _fit_doubles(table: Array | MixedRows) -> list[bool]:
    """`fits_double` of each column."""
    if isinstance(table, np.ndarray) and table.dtype.kind in "iu" and table.shape[1] > 8:
        return list(map(fits_double, np.column_stack([table.min(axis=0), table.max(axis=0)])))
    return list(map(fits_double, columns_of(table)))


def _holds(dtype: np.dtype[Any], number: int | Fraction) -> bool:
    return bool(np.iinfo(dtype).min <= number <= np.iinfo(dtype).max)


def _subtract(column: Array, origin: int | Array) -> tuple[Floats, Bools]:
    """For 64-bit integers. A difference may wrap around, but its size fits them unsigned."""
    sizes = (np.maximum(column, origin) - np.minimum(column, origin)).view(np.uint64)
    return sizes.astype(np.float64) * (1.0 - 2 * (column < origin)), exceed_doubles(sizes)


def _for_kernels(table: Array) -> Floats:
    """Contiguous, aligned, writable doubles: any other layout would be compiled for again."""
    if table.dtype == _DOUBLE and table.flags.carray:
        return table
    require_memory(8 * table.size, f"a table of shape {table.shape} in doubles")
    return table.astype(np.float64, order="C")


@kernel
def _largest(table: Floats) -> float:
    """The greatest size in the table, or infinity if some cell is too small to be in range."""
    zero, ones = splat(0.0), splat(1.0)
    tops, lows = zero, ones
    for at in range(0, table.size, WIDTH):
        sizes = absolute(load_first(table, at, table.size - at))
        tops, lows = maximum(tops, sizes), minimum(lows, where(sizes == zero, ones, sizes))
    return math.inf if smallest(lows) < TINY else largest(tops)
