"""The rows that each of a filter's points stands for, and which of them are living.

Rows that tie for every query form one *group*, so that they are scored once.
"""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from verified_knn._runtime.arrays import Array, Bools, Ints, SmallInts, spans
from verified_knn._runtime.jit import kernel
from verified_knn.engine.table.stored import NO_INTS

_WORD = 8  # bytes that are hashed at a time


class Groups(NamedTuple):
    """The rows of each point. Arrays that say nothing, as without groups or a mask, are empty.

    Attributes:
        rows: Each point's first row.
        spans: (points, 2) Where its rows begin and end in `members`. They rise.
        sizes: How many of them are living.
        alive: By row.
    """

    rows: Ints
    spans: Ints = np.empty((0, 2), np.int64)
    members: Ints = NO_INTS
    sizes: SmallInts = np.empty(0, np.int32)
    alive: Bools = np.empty(0, bool)

    @classmethod
    def of_equal(cls, keys: Array) -> Self:
        """Group the rows of `keys` whose bytes are equal.

        They come in the order of a hash: in sorted data every next point is the nearest so far.
        """
        n, cells = len(keys), np.require(keys, requirements=["C", "W"]).view(np.uint8)
        words = np.zeros(-(-cells.shape[1] // _WORD), np.uint64)
        hashes, heads = np.empty(n, np.uint64), np.empty(n + 1, np.int64)
        # The hash fills the high bits of a word and the row the low ones, so one sort does both.
        row_bits = np.uint64(n.bit_length())
        _hash_rows(cells, words.view(np.uint8), words, _salts(len(words)), row_bits, hashes)
        hashes.sort()
        members = (hashes & np.uint64(2 ** n.bit_length() - 1)).astype(np.int64)
        count = _find_heads(cells, hashes >> row_bits, members, heads)
        if count == n:
            return cls(members)
        spans = np.column_stack([heads[:count], heads[1 : count + 1]])
        sizes = np.diff(heads[: count + 1]).astype(np.int32)
        return cls(members[heads[:count]], spans, members, sizes)

    def reordered(self, order: Ints) -> Self:
        """Renumber the points, so that point i is the old `order[i]`. All must be living."""
        if len(self.spans) == 0:
            return type(self)(self.rows[order])
        return type(self)(self.rows[order], self.spans[order], self.members, self.sizes[order])

    def point_of_rows(self) -> Ints:
        """Return the point that stands for each row."""
        points = np.empty(len(self.members) or len(self.rows), np.int64)
        if len(self.spans):
            order = self.spans[:, 0].argsort()
            points[self.members] = order.repeat(np.diff(self.spans[order])[:, 0])
        else:
            points[self.rows] = np.arange(len(points))
        return points

    def without(self, rows: Ints, point_of_rows: Ints) -> Self:
        """Return a copy in which these living rows are masked too."""
        sizes = self.sizes.copy() if len(self.sizes) else np.ones(len(self.rows), np.int32)
        alive = self.alive.copy() if len(self.alive) else np.ones(len(point_of_rows), bool)
        np.subtract.at(sizes, point_of_rows[rows], np.int32(1))
        alive[rows] = False
        return self._replace(sizes=sizes, alive=alive)

    def only(self, rows: Ints, point_of_rows: Ints) -> Self:
        """Return a copy in which all but these distinct rows are masked."""
        masks = np.zeros(len(self.rows), np.int32), np.zeros(len(point_of_rows), bool)
        only = self._replace(sizes=masks[0], alive=masks[1])
        only.revive(rows, point_of_rows)
        return only

    def revive(self, rows: Ints, point_of_rows: Ints) -> None:
        """Unmask these distinct masked rows, in place."""
        self.alive[rows] = True
        if len(self.spans):
            np.add.at(self.sizes, point_of_rows.take(rows), np.int32(1))
        else:
            self.sizes[point_of_rows.take(rows)] = 1

    def living(self, points: Ints) -> Ints:
        """Return those of the points that have a living row."""
        return points[self.sizes[points] > 0] if len(self.sizes) else points

    def count(self, points: Ints) -> int:
        """Count the living rows that these points stand for."""
        return int(self.sizes[points].sum(dtype=np.int64)) if len(self.sizes) else len(points)

    def living_rows(self, points: Ints) -> tuple[SmallInts | None, Ints]:
        """Return these points' counts of living rows, or None if all are 1, and those rows."""
        if len(self.spans) == 0:
            return None, self.rows.take(points)
        rows = self.members[spans(*self.spans[points].T)]
        return self.sizes[points], rows[self.alive[rows]] if len(self.alive) else rows


def primitive_rows(table: Array) -> Array:
    """Return keys that are equal just for rows which are positive multiples of each other.

    Each cell is an odd number times a power of two. The odd numbers are divided by their greatest
    common divisor, and the exponents counted from their highest.
    """
    fractions, exponents = np.frexp(table.astype(np.float64))
    digits = np.ldexp(fractions, 53).astype(np.int64)
    lowest_bits = np.maximum(digits & -digits, 1)
    odd = digits // lowest_bits
    odd //= np.maximum(np.gcd.reduce(odd, axis=1, keepdims=True), 1)
    exponents = np.where(odd == 0, -9999, exponents + np.frexp(lowest_bits)[1])
    return np.hstack([odd, (exponents - exponents.max(axis=1, keepdims=True)) * (odd != 0)])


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
    """Write each row's key: its hash in the high bits, and its number in the low `row_bits`.

    `copy` is the bytes of `words`. The hash is NH, from UMAC (Black et al., 1999).
    """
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
    """Start a group wherever a row differs from the one before. Returns their number."""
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
    return count
