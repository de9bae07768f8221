"""Names for the array types that the engine passes around, and ways to copy large ones."""

import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
SmallInts: TypeAlias = NDArray[np.int32]
Bools: TypeAlias = NDArray[np.bool_]

LINE = 64  # bytes in a line of the processor's cache


def pieces(table: Array, cells: int = 2**16) -> Iterator[slice]:
    """Yield slices that cover the rows of a table, each with about so many `cells`.

    One such piece fits a cache, and Ctrl-C is heard after it.
    """
    step = cells // max(1, math.prod(table.shape[1:])) + 1
    return (slice(start, start + step) for start in range(0, len(table), step))


def spans(starts: Ints, stops: Ints) -> Ints:
    """Return the numbers from each start up to its stop, end to end."""
    ends = (sizes := stops - starts).cumsum()
    return np.asarray((starts - ends + sizes).repeat(sizes) + np.arange(sizes.sum()))


def copy_into(out: Array, table: Array) -> Array:
    for part in pieces(table):
        out[part] = table[part]
    return out


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Allocate an array on a cache line, since a vector that straddles two takes two loads."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + LINE, np.uint8)
    return memory[-memory.ctypes.data % LINE :][:size].view(dtype).reshape(shape)


def aligned_copy(table: Array, dtype: DTypeLike) -> Array:
    return copy_into(aligned_empty(table.shape, dtype), table)
