"""Wide rows in their own dtype. A kernel widens one to doubles when it needs it.

`read` is told the dtype at run time, so that its callers are not compiled again for another one.
The few kernels that do most of the reading take `table` itself.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from verified_knn.engine.runtime.arrays import Array, Floats, Ints, Singles, aligned_copy, pieces
from verified_knn.engine.runtime.interrupts import WORK_A_CALL, stop_if_abandoned
from verified_knn.engine.runtime.jit import inline
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.runtime.simd import (
    WIDTH,
    Lanes,
    load_first,
    prefetch_to_read,
    splat,
    store,
    to_double,
    where,
)

_DOUBLES: Array = np.empty(0)
_SINGLES: Array = np.empty(0, np.float32)
CACHED_BYTES = 2**17  # what meets each query in turn should stay in the second-level cache
AHEAD = 2  # a row is fetched this many rows before it is read


class Stored(NamedTuple):
    """A table, row after row: in `doubles` or `singles` if one is not empty, and else in `bytes`.

    With `factors`, a point is its row times its factor. A `dim` above `width` adds one axis,
    which is 1 where the factor is 0, and otherwise 0.
    """

    doubles: Floats
    singles: Singles
    bytes: NDArray[np.uint8]  # the table's memory, whatever its dtype
    itemsize: int
    factors: Floats
    width: int
    dim: int

    @classmethod
    def of(cls, table: Array, factors: Floats = _DOUBLES, spare_axis: bool = False) -> Self:
        """Shares the memory of a C-ordered table in one of the three dtypes."""
        flat, width, size = table.reshape(-1), table.shape[1], table.itemsize
        doubles, singles = flat if size == 8 else _DOUBLES, flat if size == 4 else _SINGLES
        return cls(doubles, singles, flat.view(np.uint8), size, factors, width, width + spare_axis)

    @property
    def table(self) -> Array:
        size = self.itemsize
        flat: Array = self.doubles if size == 8 else self.singles if size == 4 else self.bytes
        return flat.reshape(-1, self.width)

    @property
    def rows_in_cache(self) -> int:
        return CACHED_BYTES // (self.width * self.itemsize + 256) + 1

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
    scratch: Floats  # room for eight points, each padded by a vector

    @classmethod
    def of(cls, stored: Stored, rows: Ints) -> Self:
        return cls(stored, rows, np.empty((WIDTH, stored.dim + WIDTH)))

    def turns(self, slots: Ints) -> Iterator[Ints]:
        """The places in a padded list of slots, in an order that fetches each row about once.

        Each turn is work for one kernel, followed by `AHEAD` places whose rows it only fetches.
        """
        size, n = len(slots) - WIDTH, len(self.rows)
        order = np.arange(size + AHEAD)
        if size > n:
            homes = slots[:size] // max(self.stored.rows_in_cache, n // 2**16 + 1)
            order[:size] = homes.astype(np.uint16).argsort(kind="stable")
        step = WORK_A_CALL // (2 * self.stored.dim + 128) + 1
        for start in range(0, size, step):
            stop_if_abandoned()
            yield order[start : start + step + AHEAD]


def narrow_copy(table: Array) -> Array:
    """A table that doubles can hold, in the smallest dtype of `Stored` that is sure to hold it."""
    dtype: type = np.float32 if np.can_cast(table.dtype, np.float32) else np.float64
    if (in_bytes := _in_bytes(table)) is not None:
        return in_bytes
    if table.dtype.kind in "iu" and max(-int(table.min()), int(table.max())) <= 2**24:
        dtype = np.float32
    require_memory(table.size * np.dtype(dtype).itemsize, "a copy of the training data")
    return aligned_copy(table, dtype)


def _in_bytes(table: Array) -> Array | None:
    """Pixels and one-hot columns often come as floats."""
    require_memory(table.size, "a copy of the training data")
    narrow = np.empty(table.shape, np.uint8)
    for part in pieces(table):
        with np.errstate(invalid="ignore"):
            narrow[part] = table[part]
        if table.dtype.kind == "f" and np.signbit(table[part]).any():  # a byte has no -0.0
            return None
        if (narrow[part] != table[part]).any():
            return None
    return narrow


@inline
def with_spare_axis(last: Lanes, width: int, dim: int, factor: float) -> Lanes:
    """Complete the part of a point that is left after whole vectors."""
    return where((dim > width and factor == 0) << (width & (WIDTH - 1)), splat(1.0), last)


@inline
def read(stored: Stored, row: int, scratch: Floats) -> tuple[Floats]:
    """A row's point, which may be in `scratch`. Only in a tuple can a kernel return a view."""
    start, width = row * stored.width, stored.width
    if len(stored.doubles) and len(stored.factors) == 0:
        return (stored.doubles[start : start + width],)
    factor = stored.factors[row] if len(stored.factors) else 1.0
    for axis in range(0, width, WIDTH):
        if len(stored.singles):
            lanes = to_double(load_first(stored.singles, start + axis, width - axis))
        elif len(stored.doubles):
            lanes = load_first(stored.doubles, start + axis, width - axis)
        else:
            lanes = to_double(load_first(stored.bytes, start + axis, width - axis))
        store(scratch, axis, lanes * splat(factor))
    scratch[width] = factor == 0
    return (scratch[: stored.dim],)


@inline
def fetch(stored: Stored, row: int, axis: int) -> None:
    """Start loading a part of a row that will soon be read."""
    prefetch_to_read(stored.bytes, (row * stored.width + axis) * stored.itemsize)
