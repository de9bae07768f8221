"""Wide rows in their own dtype. A kernel widens one to doubles when it needs it.

The dtype is told at run time, so that no kernel is compiled again for another one.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from verified_knn.engine.runtime.arrays import Array, Floats, Ints, Singles
from verified_knn.engine.runtime.jit import inline
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.runtime.simd import prefetch_to_read

_DOUBLES, _SINGLES, _BYTES = np.empty(0), np.empty(0, np.float32), np.empty(0, np.uint8)
_LINE = 64  # bytes in a cache line
_MOST_LINES = 32  # of a longer row, the processor fetches the rest by itself


class Stored(NamedTuple):
    """A table, row after row, in the one of the three arrays that is not empty.

    With `factors`, a point is its row times its factor. A `dim` above `width` adds one axis,
    which is 1 where the factor is 0, and otherwise 0.
    """

    doubles: Floats
    singles: Singles
    bytes: NDArray[np.uint8]
    factors: Floats
    width: int
    dim: int

    @classmethod
    def of(cls, table: Array, factors: Floats = _DOUBLES, spare_axis: bool = False) -> Self:
        """Shares the memory of a C-ordered table in one of the three dtypes."""
        flat, width = table.reshape(-1), table.shape[1]
        arrays: list[Array] = [
            flat if flat.dtype == it.dtype else it for it in (_DOUBLES, _SINGLES, _BYTES)
        ]
        return cls(arrays[0], arrays[1], arrays[2], factors, width, width + spare_axis)

    @property
    def table(self) -> Array:
        arrays: list[Array] = [self.doubles, self.singles, self.bytes]
        return max(arrays, key=len).reshape(-1, self.width)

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
def read(stored: Stored, row: int, scratch: Floats) -> tuple[Floats]:
    """A row's point, which may be in `scratch`. Only in a tuple can a kernel return a view."""
    start, width = row * stored.width, stored.width
    factor = stored.factors[row] if len(stored.factors) else 1.0
    if len(stored.singles):
        singles = stored.singles[start : start + width]
        for axis in range(width):
            scratch[axis] = singles[axis] * factor
    elif len(stored.bytes):
        small = stored.bytes[start : start + width]
        for axis in range(width):
            scratch[axis] = small[axis] * factor
    else:
        doubles = stored.doubles[start : start + width]
        if len(stored.factors) == 0:
            return (doubles,)
        for axis in range(width):
            scratch[axis] = doubles[axis] * factor
    if stored.dim > width:
        scratch[width] = factor == 0
    return (scratch[: stored.dim],)


@inline
def _fetch(values: Array, start: int, width: int) -> None:
    each = _LINE // values.itemsize
    for item in range(start, start + min(width, _MOST_LINES * each), each):
        prefetch_to_read(values, item)


@inline
def fetch(stored: Stored, row: int) -> None:
    """Start loading a row that is about to be read."""
    if len(stored.singles):
        _fetch(stored.singles, row * stored.width, stored.width)
    elif len(stored.bytes):
        _fetch(stored.bytes, row * stored.width, stored.width)
    else:
        _fetch(stored.doubles, row * stored.width, stored.width)
