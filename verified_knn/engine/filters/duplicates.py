"""Bring equal rows together, so that each distinct one is worked on once."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from verified_knn.engine.runtime.arrays import Array, Ints
from verified_knn.engine.runtime.jit import kernel

_WORD = 8  # bytes that are hashed at a time


def group_duplicates(table: Array) -> tuple[Ints, Ints]:
    """Order the rows so that those with the same bytes are adjacent and in row order.

    Returns the rows, and the positions where each group starts, followed by n. The groups come in
    the order of a hash: sorted data would make every next point the nearest so far.
    """
    n, cells = len(table), np.require(table, requirements=["C", "W"]).view(np.uint8)
    size = cells.shape[1]
    words = np.zeros(-(-size // _WORD), np.uint64)
    keys, heads = np.empty(n, np.uint64), np.empty(n + 1, np.int64)
    # The hash fills the high bits of a key and the row the low ones, so that one sort does both.
    row_bits = np.uint64(n.bit_length())
    _hash_rows(cells, words.view(np.uint8), words, _salts(len(words)), row_bits, keys)
    keys.sort()
    rows = (keys & np.uint64(2 ** n.bit_length() - 1)).astype(np.int64)
    return rows, heads[: _find_heads(cells, keys >> row_bits, rows, heads)].copy()


@lru_cache(4)
def _salts(count: int) -> NDArray[np.uint64]:
    return np.random.default_rng(0).integers(0, 2**64, count, np.uint64)


@kernel
def _hash_rows(
    cells: NDArray[np.uint8],
    copy: NDArray[np.uint8],
    words: NDArray[np.uint64],
    salts: NDArray[np.uint64],
    row_bits: np.uint64,
    keys: NDArray[np.uint64],
) -> None:
    """`copy` is the bytes of `words`. The hash is NH, from UMAC (Black et al., 1999)."""
    odd, half, low = np.uint64(0x9E3779B97F4A7C15), np.uint64(32), np.uint64(2**32 - 1)
    for row in range(len(cells)):
        for i in range(cells.shape[1]):
            copy[i] = cells[row, i]
        key = np.uint64(0)
        for i in range(len(words)):
            salted = words[i] ^ salts[i]
            key += (salted >> half) * (salted & low)
        key = (key ^ (key >> half)) * odd
        keys[row] = (key ^ (key >> half)) * odd >> row_bits << row_bits | np.uint64(row)


@kernel
def _find_heads(
    cells: NDArray[np.uint8], hashes: NDArray[np.uint64], rows: Ints, heads: Ints
) -> int:
    """Start a group wherever a row differs from the one before. Returns how much was filled."""
    count = 0
    for slot in range(len(rows)):
        same = slot > 0 and hashes[slot] == hashes[slot - 1]
        if same:
            row, before = cells[rows[slot]], cells[rows[slot - 1]]
            for i in range(len(row)):
                same &= row[i] == before[i]
        if not same:
            heads[count] = slot
            count += 1
    heads[count] = len(rows)
    return count + 1
