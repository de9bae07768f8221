"""Wide rows in their own dtype. A kernel widens one to doubles when it needs it.

The dtype is told at run time, so that no kernel is compiled again for another one.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from verified_knn.engine.runtime.arrays import Array, Floats, Ints, Singles
from verified_knn.engine.runtime.jit import inline
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.runtime.simd import WIDTH, load, prefetch_to_read, splat, store, to_double

_DOUBLES: Array = np.empty(0)
_SINGLES: Array = np.empty(0, np.float32)
_LINE = 64  # bytes in a cache line
_MOST_LINES = 32  # of a longer row, the processor fetches the rest by itself


class Stored(NamedTuple):
    """A table, row after row: in `doubles` or `singles` if one is not empty, and else in `bytes`.

    With `factors`, a point is its row times its factor. A `dim` above `width` adds one axis,
    which is 1 where the factor is 0, and otherwise 0.
    """

    doubles: Floats
    singles: Singles
    bytes: NDArray[np.uint8]  # the table's memory, whatever its dtype
    row_bytes: int
    factors: Floats
    width: int
    dim: int

    @classmethod
    def of(cls, table: Array, factors: Floats = _DOUBLES, spare_axis: bool = False) -> Self:
        """Shares the memory of a C-ordered table in one of the three dtypes."""
        flat, width = table.reshape(-1), table.shape[1]
        doubles, singles = (flat if flat.dtype == it.dtype else it for it in (_DOUBLES, _SINGLES))
        memory = flat.view(np.uint8), width * flat.itemsize
        return cls(doubles, singles, *memory, factors, width, width + spare_axis)

    @property
    def table(self) -> Array:
        arrays: list[Array] = [self.doubles, self.singles, self.bytes]
        return next(filter(len, arrays)).reshape(-1, self.width)

    def points(self, rows: Ints | slice) -> Floats:
        """What `read` gives for these rows."""
        points = self.table[rows].astype(np.float64)
        if len(self.factors):
            points *= self.factors[rows, None]
        if self.dim > self.width:
            return np.column_stack([points, self.factors[rows] == 0])
        return points


class StoredPoints(NamedTuple):
    """The counterpart of `Points`. Each thread needs its own."""

    stored: Stored
    rows: Ints
    scratch: Floats  # (WIDTH, dim)


def narrow_copy(table: Array) -> Array:
    """A table that doubles can hold, in the smallest dtype of `Stored` that is sure to hold it."""
    dtype: type = np.float32 if np.can_cast(table.dtype, np.float32) else np.float64
    if table.dtype.kind in "biu":
        low, high = int(table.min()), int(table.max())
        if max(-low, high) <= 2**24:
            dtype = np.uint8 if low >= 0 and high < 256 else np.float32
    require_memory(table.size * np.dtype(dtype).itemsize, "a copy of the training data")
    return table.astype(dtype, order="C")


@inline
def _widen(values: Array, start: int, width: int, factor: float, out: Floats) -> None:
    for axis in range(0, width - WIDTH + 1, WIDTH):
        store(out, axis, to_double(load(values, start + axis)) * splat(factor))
    for axis in range(width & -WIDTH, width):
        out[np.uint64(axis)] = values[np.uint64(start + axis)] * factor


@inline
def read(stored: Stored, row: int, scratch: Floats) -> tuple[Floats]:
    """A row's point, which may be in `scratch`. Only in a tuple can a kernel return a view."""
    start, width = row * stored.width, stored.width
    if len(stored.doubles) and len(stored.factors) == 0:
        return (stored.doubles[start : start + width],)
    factor = stored.factors[row] if len(stored.factors) else 1.0
    if len(stored.singles):
        _widen(stored.singles, start, width, factor, scratch)
    elif len(stored.doubles):
        _widen(stored.doubles, start, width, factor, scratch)
    else:
        _widen(stored.bytes, start, width, factor, scratch)
    if stored.dim > width:
        scratch[width] = factor == 0
    return (scratch[: stored.dim],)


@inline
def fetch(stored: Stored, row: int) -> None:
    """Start loading a row that is about to be read."""
    start = row * stored.row_bytes
    for byte in range(start, start + min(stored.row_bytes, _MOST_LINES * _LINE), _LINE):
        prefetch_to_read(stored.bytes, byte)
