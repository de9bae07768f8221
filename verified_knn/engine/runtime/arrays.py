"""Names for the array types that the engine passes around."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
SmallInts: TypeAlias = NDArray[np.int32]
Bools: TypeAlias = NDArray[np.bool_]

_LINE = 64  # bytes
_CELLS_AT_A_TIME = 2**20  # Ctrl-C is heard between two pieces of a copy


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An array that starts on a cache line: a vector that straddles two takes two loads."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + _LINE, np.uint8)
    return memory[-memory.ctypes.data % _LINE :][:size].view(dtype).reshape(shape)


def aligned_copy(table: Array, dtype: DTypeLike) -> Array:
    copy = aligned_empty(table.shape, dtype)
    step = _CELLS_AT_A_TIME // table.shape[1] + 1
    for start in range(0, len(table), step):
        copy[start : start + step] = table[start : start + step]
    return copy
