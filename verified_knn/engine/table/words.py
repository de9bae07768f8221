"""Doubles and 64-bit integers side by side in one array, so that a kernel can read any of them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from verified_knn.engine.runtime.arrays import Array, Bools, Floats, Ints
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.table.convert import Rows, arrays_of, fits_double
from verified_knn.engine.table.mixed import MixedRows, columns_of

DOUBLE, SIGNED, UNSIGNED = range(3)
_KINDS = {"f": DOUBLE, "b": SIGNED, "i": SIGNED, "u": UNSIGNED}
_DTYPES = np.float64, np.int64, np.uint64


class Words(NamedTuple):
    bits: Ints  # (n, d)
    kinds: Ints  # (d,): how to read each column's bits


def fits_words(rows: Rows) -> bool:
    return all(it.dtype.kind in _KINDS and it.itemsize <= 8 for it in arrays_of(rows))


def is_in_words(rows: Array) -> bool:
    """Whether `to_words` copies nothing."""
    return rows.dtype in _DTYPES and rows.flags.carray


def to_words(rows: Array | MixedRows) -> Words:
    """The result may share memory with `rows`."""
    if isinstance(rows, MixedRows):
        kinds = [_KINDS[column.dtype.kind] for column in rows.columns]
        return Words(np.column_stack(list(map(_bits, rows.columns))), np.array(kinds, np.int64))
    return Words(_bits(rows), np.full(rows.shape[1], _KINDS[rows.dtype.kind], np.int64))


def nearest_doubles(rows: Array | MixedRows) -> tuple[Floats, Bools]:
    """Of rows that fit words; and which of them lose digits."""
    require_memory(8 * math.prod(rows.shape), f"a table of shape {rows.shape} in doubles")
    table, rounded = np.empty(rows.shape), np.zeros(len(rows), bool)
    for axis, column in enumerate(columns_of(rows)):
        table[:, axis] = column
        if not fits_double(column):
            rounded |= exceed_doubles(np.abs(column).view(np.uint64))
    return table, rounded


def exceed_doubles(sizes: NDArray[np.uint64]) -> Bools:
    """A double holds a whole number that is under 2**53 times its lowest set bit."""
    return np.asarray(sizes >> np.uint64(53) >= np.maximum(sizes & -sizes, np.uint64(1)))


def _bits(values: Array) -> Ints:
    return np.require(values, _DTYPES[_KINDS[values.dtype.kind]], ["C", "A", "W"]).view(np.int64)
