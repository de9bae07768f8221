"""CSV with any usual separator.

The `csv` module defines what the rows are. Arrow splits a long stretch of plain ones faster.
"""

import csv
import io
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO

from verified_knn.tables.formats.grid import SAMPLE_SIZE, GridSheet, Record
from verified_knn.tables.notation import looks_numeric
from verified_knn.tables.options import Changes, TableError, TableOptions
from verified_knn.tables.sheet import RowBlock, TextBlock, numbers_as_names
from verified_knn.tables.source import Source, csv_reader

BLOCK_SIZE = 2**22  # characters
ARROW_PAYS_FROM = 2**16  # characters; for fewer, loading Arrow takes longer than it saves
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 1000, 2**19
_SEPARATORS = "\t;|,"  # the comma last, because it also occurs inside numbers
_RARE_SEPARATORS = " :^~#@!\x01\x1f"


class DelimitedSheet(GridSheet):
    """A CSV file. With `use_arrow` off, only the `csv` module reads it."""

    format = "csv"
    use_arrow = True

    def __init__(self, source: Source, options: TableOptions) -> None:
        super().__init__(source)
        self._encoding, self._is_guessed = options.encoding, options.delimiter is None
        lines = self._lines = self._first_lines(options.skip_rows)
        self._separator = self.layout["delimiter"] = options.delimiter or _find_separator(lines)
        sample = self._records(lines, options.skip_rows, strict=False)
        filled = list(islice((record for record in sample if record.filled), SAMPLE_SIZE))
        below = self.find_table(filled, options)
        texts = [lines[record.span.start - options.skip_rows] for record in below]
        if self.has_names and _has_row_names(self.first, below, texts):
            self.names.insert(0, "")
        elif self.names[0] == "#" and all(row.used_width == len(self.names) - 1 for row in below):
            del self.names[0]  # `numpy.savetxt` puts it before its header

    def blocks(self) -> Iterator[RowBlock]:
        with self.source.text(self._encoding) as file:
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

    def spans(self) -> Iterator[range]:
        with self.source.text(self._encoding) as file:
            records = self._records(file, self._skip_to_the_rows(file))
            yield from (record.span for record in records if any(record.cells))

    def other_separators(self) -> list[Changes]:
        """Suggest a rare separator as `delimiter`, if it splits most rows into equal widths."""
        best = max(_RARE_SEPARATORS, key=lambda each: _rows_split_alike(self._lines, each))
        sampled = min(SAMPLE_SIZE, len(self._lines))
        is_plausible = self._is_guessed and 2 * _rows_split_alike(self._lines, best) > sampled
        return [{"delimiter": best}] if is_plausible else []

    def _first_lines(self, skipped: int) -> list[str]:
        lines: list[str] = []
        size = filled = 0
        with self.source.text(self._encoding) as file:
            for line in islice(file, skipped, None):
                lines.append(line)
                size, filled = size + len(line), filled + bool(line.strip(" \t\r\n;|,"))
                if filled >= _SAMPLE_LINES or (size >= _SAMPLE_CHARACTERS and filled >= 20):
                    break
        return lines

    def _skip_to_the_rows(self, file: IO[str]) -> int:
        """Read past any title and header, and return the number of lines read."""
        line = self.first.span.start
        for _ in range(line):
            file.readline()
        return next(self._records(file, line)).span.stop if self.has_names else line

    def _records(self, lines: Iterable[str], line: int, strict: bool = True) -> Iterator[Record]:
        try:
            for record in records_of(lines, self._separator, line, strict):
                line = record.span.stop
                yield record
        except csv.Error as error:
            raise TableError(
                f"{self.path}, line {line + 1}: the row cannot be read ({error}). "
                "Look for a stray quote."
            ) from None

    def _split_by_arrow(self, text: str) -> RowBlock | None:
        if not self.use_arrow or len(text) < ARROW_PAYS_FROM:
            return None
        from verified_knn.tables.formats.arrow_text import split_plain_rows

        return split_plain_rows(text, self._separator, len(self.names))

    def _split_by_csv(self, text: str, file: IO[str], line: int, row: int) -> tuple[RowBlock, int]:
        """Split `text`, which begins at this `line` and `row`. Return its rows and the next line.

        A quoted cell may run on from `text` into `file`.
        """
        lines = io.StringIO(text, newline="").readlines()
        rows: list[list[str]] = []
        # A row that is too long may have a doubled tab, which `space` takes as one separator.
        answers = [{"delimiter": " "}] * (self._is_guessed and self._separator == "\t")
        for record in self._records(chain(lines, iter(file.readline, "")), line):
            if any(record.cells):
                rows.append(self.fit_to_width(record, row + len(rows), answers))
            if record.span.stop >= line + len(lines):
                break
        return TextBlock(rows), record.span.stop


def records_of(
    lines: Iterable[str], separator: str, first_line: int = 0, strict: bool = True
) -> Iterator[Record]:
    """Split lines into records, empty ones included, counting lines from `first_line`."""
    reader = csv_reader(lines, separator, strict)
    start = first_line
    for raw in reader:
        cells = list(map(sys.intern, map(str.strip, raw)))  # equal cells share their memory
        yield Record(cells, range(start, first_line + reader.line_num))
        start = first_line + reader.line_num


def _find_separator(lines: Sequence[str]) -> str:
    """Return the separator under which most rows have the same number of cells."""
    present = [each for each in _SEPARATORS if any(each in line for line in lines)] or ["\t"]
    alike = {each: _rows_split_alike(lines, each) for each in present if len(present) > 1}
    best = max(present, key=lambda each: alike.get(each, 0))
    # Names, labels and titles have spaces too, so blanks must stand between bare numbers.
    filled = [line for line in lines[:SAMPLE_SIZE] if line.strip()]
    if best != "\t" and 2 * sum(best in line for line in filled) > len(filled):
        return best
    spaced = [_is_spaced(line, best) for line in filled]
    if any(spaced[1:] or spaced) and 2 * sum(spaced) >= len(filled):
        return " "
    has_doubled_tabs = best == "\t" and any("\t\t" in line for line in filled)
    is_tidier = has_doubled_tabs and _rows_split_alike(lines, " ") > _rows_split_alike(lines, best)
    return " " if is_tidier else best


def _is_spaced(line: str, separator: str) -> bool:
    """Return whether blanks part a line's cells, rather than `separator`.

    They do if it has a number among words and no separator, or three decimals in one cell.
    """
    if separator not in line:
        return len(line.split()) > 1 and any(map(looks_numeric, line.split()))
    cells = (cell.split() for cell in line.split(separator) if "." in cell)
    return any(sum(map(looks_numeric, words)) > 2 for words in cells)


def _rows_split_alike(lines: Sequence[str], separator: str) -> int:
    """Count the sampled rows that have the commonest width above 1 under this separator."""
    try:
        records = records_of((line.rstrip(" \r\n") for line in lines), separator, strict=False)
        sample = list(islice((record for record in records if record.filled), SAMPLE_SIZE))
    except csv.Error:  # a wide row read as one cell, under the wrong separator
        return -1
    widths = Counter(len(record.cells) for record in sample if len(record.cells) > 1)
    return max(widths.values(), default=0)


def _count_lines(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def _has_row_names(header: Record, rows: Sequence[Record], lines: Sequence[str]) -> bool:
    """Return whether each row starts with a name that has no header cell, as R writes them."""
    names = [row.cells[0] for row in rows]
    if len(set(names)) < len(names) or {row.used_width for row in rows} != {len(header.cells) + 1}:
        return False
    # Quotes around a number, in a row whose other numbers have none, mark it as a name.
    if all(map(str.isdigit, names)) and all(
        line.startswith('"') and line.count('"') < 2 * row.used_width
        for row, line in zip(rows, lines, strict=True)
    ):
        return True
    counts = names == numbers_as_names(len(rows))
    return len(rows) >= 5 and (counts or not any(map(looks_numeric, names)))
