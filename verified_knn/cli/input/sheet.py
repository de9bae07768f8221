"""A CSV file as people save it: any usual separator, empty rows, a title above the header."""

import csv
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import multimode
from typing import NamedTuple

from attrs import frozen

from verified_knn.cli.errors import InputError, quoted
from verified_knn.cli.input.numerals import looks_numeric
from verified_knn.cli.terminal import note

SEPARATORS = "\t;|,"  # the comma last, because it also occurs inside numbers
SAMPLE_SIZE = 200  # the records from which the separator and the header are found


class Record(NamedTuple):
    """The cells of one row, without spaces around them, and its place in `Sheet.lines`."""

    cells: list[str]
    start: int
    stop: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


@frozen
class Sheet:
    """Every row has a cell for each name in the header. Rows count from 0, and lines from 1."""

    path: Path
    lines: list[str]
    header: Record
    rows: list[Record]

    @property
    def names(self) -> list[str]:
        return self.header.cells

    def column(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.rows]

    def cell_error(self, row: int, column: int, problem: str) -> InputError:
        place = f"row {row} (line {self.rows[row].start + 1}), column {quoted(self.names[column])}"
        return InputError(f"{self.path}, {place}: {problem}")

    def without(self, rows: Sequence[int]) -> str:
        """The file's text, exactly as it was but for these rows."""
        dropped = {i for row in rows for i in range(self.rows[row].start, self.rows[row].stop)}
        return "".join(line for i, line in enumerate(self.lines) if i not in dropped)


def read_sheet(path: Path, encoding: str) -> Sheet:
    lines = _read_lines(path, encoding)
    separator = max(SEPARATORS, key=lambda separator: _rows_split_alike(lines, separator))
    records: list[Record] = []
    try:
        records.extend(_records(lines, separator, strict=True))
    except csv.Error as error:
        line = records[-1].stop + 1 if records else 1
        raise InputError(
            f"{path}, line {line}: the row cannot be read ({error}). Look for a stray quote."
        ) from None
    if not records:
        raise InputError(f"{path} is empty.")

    position = _find_header(records[:SAMPLE_SIZE])
    header, *rows = records[position:]
    if position > 0:
        note(f"{path}: the header is line {header.start + 1}; the text above it was skipped.")
    if not rows:
        raise InputError(f"{path} has a header but no rows.")
    _square_off(path, header, rows)
    return Sheet(path, lines, header, rows)


def _read_lines(path: Path, encoding: str) -> list[str]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            return file.readlines()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except LookupError:
        raise InputError(f"--encoding {quoted(encoding)} is not a text encoding.") from None
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding} text. Save it as CSV in UTF-8, or name its encoding, "
            "as in --encoding cp1252."
        ) from None


def _records(lines: Sequence[str], separator: str, strict: bool) -> Iterator[Record]:
    """The records that hold anything."""
    unmarked = (line.removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}") for line in lines)
    reader = csv.reader(unmarked, delimiter=separator, skipinitialspace=True, strict=strict)
    start = 0
    for raw in reader:
        cells = list(map(sys.intern, map(str.strip, raw)))  # equal cells share their memory
        if any(cells):
            yield Record(cells, start, reader.line_num)
        start = reader.line_num


def _rows_split_alike(lines: Sequence[str], separator: str) -> int:
    try:
        sample = list(islice(_records(lines, separator, strict=False), SAMPLE_SIZE))
    except csv.Error:  # a wide row read as one cell, under the wrong separator
        return -1
    widths = [len(record.cells) for record in sample if len(record.cells) > 1]
    return max(map(widths.count, widths), default=0)


def _find_header(records: Sequence[Record]) -> int:
    """The first record that is as full as the usual row, or that has data right below it."""
    usual = max(multimode(record.filled for record in records))
    for position, record in enumerate(records):
        if record.filled >= usual:
            is_data = any(map(looks_numeric, record.cells[:-1]))
            names_above = position > 0 and records[position - 1].filled > 1
            return position - 1 if is_data and names_above else position
    raise AssertionError("some record has the usual number of cells")


def _square_off(path: Path, header: Record, rows: Sequence[Record]) -> None:
    """Drop the empty cells that trail the header and the rows, and pad the rows that stop short."""
    while not header.cells[-1]:
        header.cells.pop()
    width = len(header.cells)
    for number, row in enumerate(rows):
        if len(row.cells) == width:
            continue
        if surplus := [cell for cell in row.cells[width:] if cell]:
            raise InputError(
                f"{path}, row {number} (line {row.start + 1}): {quoted(surplus[0])} lies beyond "
                f"the {width} columns that line {header.start + 1} names. Name its column, or "
                "put quotes around a cell that holds the separator."
            )
        row.cells[:] = row.cells[:width] + [""] * (width - len(row.cells))
