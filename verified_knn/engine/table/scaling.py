"""Map values of any size and dtype to the doubles that the filters work on.

A coordinate is `(value - origin) * 2**exponent`, which changes no comparison of distances.
For ordinary data both steps are skipped. A row is *in range* if that gives exact doubles, each zero
or between 2**-400 and 2**400 in size, so that nothing computed from them overflows or underflows.
A row that is out of range gets nearby coordinates for the filters, and is judged as given.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Array, Bools, Floats, pieces
from verified_knn._runtime.jit import kernel
from verified_knn._runtime.memory import require_memory
from verified_knn._runtime.simd import ALL_LANES, WIDTH, absolute, load_first, nearest_whole, splat
from verified_knn.engine.error_bounds import CLAMP, HUGE, TINY
from verified_knn.engine.table.rows import MixedRows, exact, fits_double, split_columns

IN_RANGE, WHOLE = 1, 2
_PIECE_CELLS = 2**13


class Coordinates(NamedTuple):
    table: Floats
    are_in_range: bool
    are_rounded: bool  # whether some lost digits, rather than only being too large or too small


class Scaling:
    """The origin and scale that make as much as possible of one training set be in range."""

    def __init__(self, table: Array | MixedRows, may_shift: bool = True) -> None:
        self.origin: list[int | Fraction] = [0] * table.shape[1]
        self.exponent, highest = 0, math.inf
        sample = table[:: max(1, len(table) // 63)]
        if isinstance(table, np.ndarray) and fits_double(table):
            doubles = np.asarray(sample, np.float64)
            if not _are_out_of_range(np.abs(doubles)).any():
                return
            sizes = (np.frexp(doubles[doubles != 0])[1] - 1).tolist()
            highest = _highest_exponent(doubles)
        elif isinstance(sample, np.ndarray) and sample.dtype.kind in "iu":
            if may_shift:
                medians = np.sort(sample, axis=0)[len(sample) // 2]
                self.origin = np.where(_fit_doubles(table), 0, medians).tolist()
            return
        else:
            sizes, fits = [], _fit_doubles(table)
            for axis, column in enumerate(split_columns(sample)):
                numbers = column.tolist() if column.dtype.kind in "iu" else list(map(exact, column))
                # Timestamps and the like have too many digits, but their differences do not.
                if may_shift and not fits[axis]:
                    self.origin[axis] = sorted(numbers)[len(numbers) // 2]
                gaps = (x - self.origin[axis] for x in numbers)
                sizes += [g.numerator.bit_length() - g.denominator.bit_length() for g in gaps if g]
        sizes.sort()
        if sizes and abs(sizes[len(sizes) // 2]) > 200:
            self.exponent = int(min(-sizes[len(sizes) // 2], highest))

    @cached_property
    def is_identity(self) -> bool:
        return self.exponent == 0 and not any(self.origin)

    def place(self, table: Array | MixedRows) -> Coordinates:
        """Return the coordinates of these rows, in a new array."""
        require_memory(8 * math.prod(table.shape), f"scaling {len(table):,} rows")
        coordinates, are_in_range, are_rounded = np.empty(table.shape), True, False
        for part, near, lost, is_rounded in self._pieces(table):
            size, coordinates[part] = np.abs(near), near
            if lost.any() or _are_out_of_range(size).any():
                are_in_range = False
                are_rounded |= is_rounded and bool((lost & (size >= TINY)).any())
                coordinates[part] = np.where(size < TINY, 0, np.clip(near, -CLAMP, CLAMP))
        return Coordinates(coordinates, are_in_range, are_rounded)

    def _pieces(
        self, table: Array | MixedRows
    ) -> Iterator[tuple[tuple[slice, slice], Floats, Bools, bool]]:
        """Yield each piece's place, coordinates, changed cells, and whether rounding did that.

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
            for axis, column in enumerate(split_columns(table)):
                if is_plain := self.origin[axis] == 0 and fits_double(column):
                    near, lost = self._scaled(column)
                else:
                    near, lost = self._place_exactly(column, self.origin[axis])
                yield (every, slice(axis, axis + 1)), near[:, None], lost[:, None], not is_plain

    def _scaled(self, values: Array) -> tuple[Floats, Bools]:
        with np.errstate(all="ignore"):
            near = values.astype(np.float64)
            near = np.ldexp(near, self.exponent) if self.exponent else near
        return near, (near == 0) & (values != 0)

    def _subtracts(self, dtype: np.dtype[Any], origin: int | Fraction) -> bool:
        is_whole = dtype.kind in "iu" and dtype.itemsize == 8 and origin.denominator == 1
        fits = is_whole and np.iinfo(dtype).min <= origin <= np.iinfo(dtype).max
        return fits and self.exponent == 0

    def _place_exactly(self, column: Array, origin: int | Fraction) -> tuple[Floats, Bools]:
        """Return one column's coordinates, each rounded once, and which of them that changed."""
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
    """Return the highest exponent that keeps most gaps between the sample's rows in range.

    Probabilities need this limit, since they are mostly tiny and some are 1.
    """
    with np.errstate(under="ignore"):
        gaps = np.sort(np.abs(np.diff(sample / 2, axis=0, append=sample[:1] / 2)).max(axis=1))
    gap = float(gaps[len(gaps) * 9 // 10])
    return max(0, 380 - math.frexp(gap)[1]) if gap else math.inf


def _fit_doubles(table: Array | MixedRows) -> list[bool]:
    """Return `fits_double` of each column."""
    if isinstance(table, np.ndarray) and table.dtype.kind in "iu" and table.shape[1] > 8:
        return list(map(fits_double, np.column_stack([table.min(axis=0), table.max(axis=0)])))
    return list(map(fits_double, split_columns(table)))


def _subtract(column: Array, origin: int | Array) -> tuple[Floats, Bools]:
    """Subtract 64-bit integers. Return the differences as doubles, and which were rounded.

    A difference may wrap around, but its size fits 64 bits unsigned.
    """
    sizes = (np.maximum(column, origin) - np.minimum(column, origin)).view(np.uint64)
    # A double holds a whole number that is under 2**53 times its lowest set bit.
    lost = sizes >> np.uint64(53) >= np.maximum(sizes & -sizes, np.uint64(1))
    return sizes.astype(np.float64) * (1.0 - 2 * (column < origin)), lost


def _are_out_of_range(sizes: Floats) -> Bools:
    return (sizes > HUGE) | ((sizes < TINY) & (sizes > 0))


@kernel
def survey(table: Floats) -> int:
    """Return `WHOLE` if all cells are whole and in range, `IN_RANGE` if only in range, or 0."""
    zero, in_range, whole = splat(0.0), ALL_LANES, ALL_LANES
    for at in range(0, table.size, WIDTH):
        sizes = absolute(load_first(table, at, table.size - at))
        in_range &= (sizes <= splat(HUGE)) & ((splat(TINY) <= sizes) | (sizes == zero))
        whole &= nearest_whole(sizes) == sizes
    return 0 if in_range != ALL_LANES else WHOLE if whole == ALL_LANES else IN_RANGE
