"""What a column's cells look like, judged from a sample that is spread over the whole file.

The sample depends only on the table's shape, so every command sees the same one.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from itertools import islice

from verified_knn.cli.input.numerals import BOOLEANS, looks_numeric, value_of
from verified_knn.cli.input.sheet import RowBlock, Sheet, numbered
from verified_knn.spec.certificates.preparation import MISSING

ENOUGH_ROWS = 10  # with fewer, a column may count up or never repeat by chance
MOST_CLASSES = 20  # a column of numbers with more values is not taken for classes unasked
YEARS = range(1800, 2201)
_SAMPLE_ROWS, _FEWEST_ROWS, _SAMPLE_CELLS = 2000, 20, 40_000
_EDGE = 3  # labels and identifiers stand at the edges, so those columns get a full sample
_PRIME = 2_654_435_761  # steps of this size cannot fall in with a pattern in the rows
_ROWS_THAT_SHOW_A_REPEAT = 50_000
_QUANTITY = re.compile(r"[-+−(<>~≈$€£¥\s]*+[.,]?\d[-\d.,:/'’\s]*+(?<!\. )\D{0,12}[23]?")
_YEAR, _MONTH = r"[12]\d{3}", r"(?:\d\d?|[^\W\d_]{3,9})"
_DATE = re.compile(
    rf"(?:{_YEAR}[-/.]\d\d?[-/.]\d\d?|{_MONTH}[-/. ]{_MONTH},?[-/. ]{_YEAR}|\d\d?/\d\d?/\d\d)"
    r"(?:[ T]\d\d?:\d\d.*)?"
)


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
        if not self.has_text or self.holds_dates:
            return False
        alike = sum(n for cell, n in self.counts.items() if _QUANTITY.fullmatch(cell))
        return 2 * alike <= self.present

    @cached_property
    def holds_dates(self) -> bool:
        return bool(self.counts) and all(map(_DATE.fullmatch, self.counts))

    @cached_property
    def is_boolean(self) -> bool:
        return bool(self.counts) and all(cell.lower() in BOOLEANS for cell in self.counts)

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

    @cached_property
    def may_number_the_rows(self) -> bool:
        """Whether it is like a row counter after the rows were shuffled or split.

        Measurements that lie so close together would repeat.
        """
        if len(self.cells) < 3 * ENOUGH_ROWS or not (self.is_distinct(1) and self.is_whole):
            return False
        low, high = min(self.numbers.values()), max(self.numbers.values())
        size = sum(map(len, self._blocks))
        if low < 0 or high - low >= 2 * size or YEARS.start <= low <= high < YEARS.stop:
            return False
        every = (cell for block in self._blocks for cell in block.cells(self.column))
        wanted = min(size, _ROWS_THAT_SHOW_A_REPEAT)
        return len(set(islice(every, wanted))) == wanted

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
