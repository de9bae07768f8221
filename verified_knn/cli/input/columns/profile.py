"""What a column's cells look like, judged from a sample that is spread over the whole file.

The sample depends only on the table's shape, so every command sees the same one.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property

from verified_knn.cli.input.numerals import looks_numeric, value_of
from verified_knn.cli.input.sheet import RowBlock, Sheet, numbered
from verified_knn.spec.certificates.preparation import MISSING

ENOUGH_ROWS = 10  # with fewer, a column may count up or never repeat by chance
MOST_CLASSES = 20  # a column of numbers with more values is not taken for classes unasked
_SAMPLE_ROWS, _FEWEST_ROWS, _SAMPLE_CELLS = 2000, 20, 40_000
_EDGE = 3  # labels and identifiers stand at the edges, so those columns get a full sample
_PRIME = 2_654_435_761  # steps of this size cannot fall in with a pattern in the rows
_STARTS_AS_NUMBER = re.compile(r"[-+−(<>~≈$€£¥\s]*[.,]?\d")


class ColumnProfile:
    """`cells` are those of the sampled `rows`."""

    def __init__(
        self,
        name: str,
        column: int,
        blocks: Sequence[RowBlock],
        rows: Sequence[int],
        cells: list[str],
    ) -> None:
        self.name, self.column, self.rows, self.cells = name, column, rows, cells
        self._blocks = blocks
        self.counts = Counter(cell for cell in cells if cell not in MISSING)
        self.present = self.counts.total()

    @cached_property
    def has_text(self) -> bool:
        """Whether most of its cells are no numbers."""
        others = sum(count for cell, count in self.counts.items() if not looks_numeric(cell))
        return 2 * others > self.present

    @cached_property
    def is_words(self) -> bool:
        """Text, but not such as 12%, $1,250 or a date, which may be meant as a measurement."""
        if not self.has_text:
            return False
        alike = sum(n for cell, n in self.counts.items() if _STARTS_AS_NUMBER.match(cell))
        return 2 * alike <= self.present

    @cached_property
    def numbers(self) -> dict[str, Decimal]:
        """Those of its distinct cells that are numbers."""
        cells = filter(looks_numeric, self.counts)
        return {cell: value_of(cell) for cell in cells}

    @cached_property
    def has_fractions(self) -> bool:
        return any(x != x.to_integral_value() for x in self.numbers.values())

    @property
    def is_whole(self) -> bool:
        return not self.has_fractions and 0 < len(self.numbers) == len(self.counts)

    @cached_property
    def only_value(self) -> str | None:
        """The text of every cell in the file, if all are alike."""
        first = self.cells[0]
        if any(cell != first for cell in self.cells):
            return None
        whole = (text for block in self._blocks for text in block.distinct(self.column)[0])
        return first if all(text == first for text in whole) else None

    @property
    def looks_like_classes(self) -> bool:
        few = len(self.counts) <= min(MOST_CLASSES, self.present / 2)
        return few and bool(self.counts) and self.only_value is None and self.is_whole

    @property
    def looks_like_a_measurement(self) -> bool:
        if self.has_text or not self.numbers:
            return False
        if self.has_fractions:
            return len(self.numbers) > MOST_CLASSES / 2
        # Many classes are numbered without wide gaps.
        span = max(self.numbers.values()) - min(self.numbers.values())
        seen = len(self.rows) / sum(map(len, self._blocks))
        scattered = span * Decimal(seen) > 4 * len(self.numbers)
        return scattered and len(self.numbers) > max(MOST_CLASSES, self.present / 2)

    @property
    def counts_the_rows(self) -> bool:
        """Whether it goes 0, 1, 2 and so on, or 1, 2, 3."""
        return any(
            all(self.numbers.get(cell) == row + start for row, cell in self._sample())
            for start in (0, 1)
            if self.cells[0][-1:] in (str(start), "0")
        )

    def is_distinct(self, share: float) -> bool:
        """Whether it has at least this many values for each row."""
        return len(self.counts) >= share * len(self.cells)

    def first_text(self) -> tuple[int, str]:
        """The row and text of a cell that is neither a number nor missing."""
        return next((r, c) for r, c in self._sample() if c not in MISSING and not looks_numeric(c))

    def _sample(self) -> "zip[tuple[int, str]]":
        return zip(self.rows, self.cells, strict=True)


def profiles_of(sheet: Sheet, blocks: Sequence[RowBlock]) -> list[ColumnProfile]:
    size, width = sum(map(len, blocks)), len(sheet.names)
    full = _Sample(blocks, size, _SAMPLE_ROWS)
    small = _Sample(blocks, size, min(_SAMPLE_ROWS, max(_FEWEST_ROWS, _SAMPLE_CELLS // width)))
    samples = (small if _EDGE <= column < width - _EDGE else full for column in range(width))
    return [
        ColumnProfile(name, column, blocks, sample.rows, sample.cells(column))
        for column, (name, sample) in enumerate(zip(sheet.names, samples, strict=True))
    ]


class _Sample:
    def __init__(self, blocks: Sequence[RowBlock], size: int, wanted: int) -> None:
        self.rows = rows = sorted({i * _PRIME % size for i in range(min(size, wanted))})
        self._shares = []
        for block, first in numbered(blocks):
            if share := rows[bisect_left(rows, first) : bisect_left(rows, first + len(block))]:
                self._shares.append((block, [row - first for row in share]))

    def cells(self, column: int) -> list[str]:
        return [cell for block, rows in self._shares for cell in block.cells(column, rows)]
