"""Bring equal points together, so that brute force scores each distinct point once."""

import numpy as np
from numpy.typing import NDArray

from verified_knn.engine.runtime.arrays import Floats, Ints
from verified_knn.engine.runtime.jit import kernel


def group_duplicates(coordinates: Floats) -> tuple[Ints, Ints]:
    """Order the rows so that equal points are adjacent and in row order.

    Returns the rows, and the positions where each group starts, followed by n. The groups come in
    the order of a hash: sorted data would make every next point the nearest so far.
    """
    n = len(coordinates)
    bits = coordinates.view(np.uint64)
    # The hash fills the high bits of a key and the row the low ones, so that one sort does both.
    row_bits = np.uint64(n.bit_length())
    keys = np.empty(n, np.uint64)
    _hash_rows(bits, row_bits, keys)
    keys.sort()
    rows = (keys & np.uint64(2 ** n.bit_length() - 1)).astype(np.int64)
    heads = np.empty(n + 1, np.int64)
    return rows, heads[: _find_heads(bits, keys >> row_bits, rows, heads)].copy()


@kernel
def _hash_rows(bits: NDArray[np.uint64], row_bits: np.uint64, keys: NDArray[np.uint64]) -> None:
    odd, half = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
    for row in range(len(bits)):
        key = np.uint64(0)
        for axis in range(bits.shape[1]):
            mixed = (bits[row, axis] + np.uint64(axis)) * odd
            mixed = (mixed ^ (mixed >> half)) * odd
            key += mixed ^ (mixed >> half)
        keys[row] = key * odd >> row_bits << row_bits | np.uint64(row)


@kernel
def _find_heads(
    bits: NDArray[np.uint64], hashes: NDArray[np.uint64], rows: Ints, heads: Ints
) -> int:
    """Start a group wherever a point differs from the one before. Returns how much was filled."""
    count = 0
    for slot in range(len(rows)):
        same = slot > 0 and hashes[slot] == hashes[slot - 1]
        if same:
            for axis in range(bits.shape[1]):
                same &= bits[rows[slot], axis] == bits[rows[slot - 1], axis]
        if not same:
            heads[count] = slot
            count += 1
    heads[count] = len(rows)
    return count + 1
