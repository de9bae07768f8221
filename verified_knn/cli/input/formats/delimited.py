"""A CSV file as people save it: any usual separator, empty rows, a title above the header.

The `csv` module defines what the rows are. Arrow splits a long stretch of plain ones faster.
"""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from statistics import multimode
from typing import IO

from verified_knn.cli.errors import InputError, quoted
from verified_knn.cli.input.formats.records import (
    Record,
    find_first_row,
    find_header,
    find_separator,
    records_of,
    sample_of,
)
from verified_knn.cli.input.layout import Layout
from verified_knn.cli.input.numerals import looks_numeric
from verified_knn.cli.input.sheet import RowBlock, Sheet, TextBlock, numbers_as_names
from verified_knn.cli.input.source import Source
from verified_knn.cli.terminal import note

BLOCK_SIZE = 2**22  # characters
ARROW_PAYS_FROM = 2**16  # characters; for fewer, loading Arrow takes longer than it saves
_SAMPLE_LINES, _SAMPLE_SIZE = 1000, 2**19


class DelimitedSheet(Sheet):
    """Every row has a cell for each name. With `use_arrow` off, only the `csv` module reads."""

    use_arrow = True

    def __init__(self, source: Source, layout: Layout) -> None:
        super().__init__(source)
        self.encoding, self.has_names = layout.encoding, layout.header is not False
        lines = self._first_lines(layout.skip_rows)
        self._separator = layout.delimiter or find_separator(lines)
        try:
            records = sample_of(lines, self._separator, layout.skip_rows)
        except csv.Error as error:
            raise self._unreadable(layout.skip_rows, error) from None
        if not records:
            skipped = f" after --skip-rows {layout.skip_rows}" if layout.skip_rows else ""
            raise InputError(f"{self.path} is empty{skipped}.")

        find = find_header if self.has_names else find_first_row
        position = 0 if layout.skip_rows and records[0].filled > 1 else find(records)
        self._first, *below = records[position:]
        if position > 0:
            first = "header" if self.has_names else "first row"
            note(
                f"{self.path}: the {first} is line {self._first.start + 1}; "
                "the text above it was skipped."
            )
        if self.has_names:
            self.names = self._first.cells[: self._first.reach]
            texts = [lines[record.start - layout.skip_rows] for record in below]
            if _has_row_names(self._first, below, texts):
                self.names.insert(0, "")
            elif self._separator == " " and _has_comment_mark(self.names, below):
                del self.names[0]
        else:
            self.names = numbers_as_names(max(multimode(r.reach for r in [self._first, *below])))

    def header_place(self) -> str:
        return f"{self.path}, line {self._first.start + 1}"

    def blocks(self) -> Iterator[RowBlock]:
        with self.source.text(self.encoding) as file:
            line, row = self._skip_to_the_rows(file), 0
            while text := file.read(BLOCK_SIZE) + file.readline():
                block = self._split_by_arrow(text)
                if block is None:
                    block, line = self._split_by_csv(text, file, line, row)
                else:
                    line += _count_lines(text)
                row += len(block)
                if len(block):
                    yield block

    def line_of(self, row: int) -> int:
        return next(islice(self._rows(), row, None)).start + 1

    def without(self, rows: Iterable[int]) -> Iterator[str]:
        """The file's text, exactly as it was but for these rows."""
        gone = set(rows)
        spans = (range(r.start, r.stop) for row, r in enumerate(self._rows()) if row in gone)
        dropped = set(chain.from_iterable(spans))
        with self.source.text(self.encoding) as file:
            yield from (line for number, line in enumerate(file) if number not in dropped)

    def _first_lines(self, skipped: int) -> list[str]:
        lines: list[str] = []
        size = filled = 0
        with self.source.text(self.encoding) as file:
            for line in islice(file, skipped, None):
                lines.append(line)
                size, filled = size + len(line), filled + bool(line.strip(" \t\r\n;|,"))
                if filled >= _SAMPLE_LINES or (size >= _SAMPLE_SIZE and filled >= 20):
                    break
        return lines

    def _skip_to_the_rows(self, file: IO[str]) -> int:
        """Returns the number of lines read."""
        line = self._first.start
        for _ in range(line):
            file.readline()
        return next(self._records(file, line)).stop if self.has_names else line

    def _rows(self) -> Iterator[Record]:
        with self.source.text(self.encoding) as file:
            records = self._records(file, self._skip_to_the_rows(file))
            yield from (record for record in records if any(record.cells))

    def _records(self, lines: Iterable[str], line: int) -> Iterator[Record]:
        try:
            for record in records_of(lines, self._separator, line):
                line = record.stop
                yield record
        except csv.Error as error:
            raise self._unreadable(line, error) from None

    def _unreadable(self, line: int, error: csv.Error) -> InputError:
        return InputError(
            f"{self.path}, line {line + 1}: the row cannot be read ({error}). "
            "Look for a stray quote."
        )

    def _split_by_arrow(self, text: str) -> RowBlock | None:
        if not self.use_arrow or len(text) < ARROW_PAYS_FROM:
            return None
        from verified_knn.cli.input.formats.arrow_text import split_plain_rows

        return split_plain_rows(text, self._separator, len(self.names))

    def _split_by_csv(self, text: str, file: IO[str], line: int, row: int) -> tuple[RowBlock, int]:
        """A quoted cell may run on from `text` into `file`. Also returns the line reached."""
        lines = io.StringIO(text, newline="").readlines()
        rows: list[list[str]] = []
        for record in self._records(chain(lines, iter(file.readline, "")), line):
            if any(record.cells):
                rows.append(self._squared_off(record, row + len(rows)))
            if record.stop >= line + len(lines):
                break
        return TextBlock(rows), record.stop

    def _squared_off(self, record: Record, row: int) -> list[str]:
        """Drop the empty cells that trail a row, and pad a row that stops short."""
        width = len(self.names)
        if len(record.cells) == width:
            return record.cells
        if surplus := [cell for cell in record.cells[width:] if cell]:
            known = f"line {self._first.start + 1} names" if self.has_names else "most rows have"
            raise InputError(
                f"{self.path}, row {row} (line {record.start + 1}): {quoted(surplus[0])} lies "
                f"beyond the {width} columns that {known}. Name its column, or put quotes around a "
                "cell that holds the separator. --skip-rows and --delimiter correct a wrong guess."
            )
        return record.cells[:width] + [""] * (width - len(record.cells))


def _count_lines(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def _has_row_names(header: Record, rows: Sequence[Record], lines: Sequence[str]) -> bool:
    """R's `write.table` starts each row with its name, and gives the header no cell for that."""
    names = [row.cells[0] for row in rows]
    if len(set(names)) < len(names) or {row.reach for row in rows} != {len(header.cells) + 1}:
        return False
    # Quotes around a number, in a row whose other numbers have none, mark it as a name.
    if all(map(str.isdigit, names)) and all(
        line.startswith('"') and line.count('"') < 2 * row.reach
        for row, line in zip(rows, lines, strict=True)
    ):
        return True
    counts = names == numbers_as_names(len(rows))
    return len(rows) >= 5 and (counts or not any(map(looks_numeric, names)))


def _has_comment_mark(names: Sequence[str], rows: Sequence[Record]) -> bool:
    """`numpy.savetxt` puts # before its header."""
    return names[0] == "#" and all(row.reach == len(names) - 1 for row in rows)
