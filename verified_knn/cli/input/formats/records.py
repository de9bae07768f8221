"""Lines of CSV as records, by the `csv` module, and which separator and header they have."""

import csv
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from statistics import multimode
from typing import NamedTuple

from verified_knn.cli.input.numerals import looks_numeric

SEPARATORS = "\t;|,"  # the comma last, because it also occurs inside numbers
SAMPLE_SIZE = 200  # the records from which the separator and the header are found
BYTE_ORDER_MARK = "\ufeff"


class Record(NamedTuple):
    """The cells of one row, without spaces around them, and the lines that it takes, from 0."""

    cells: list[str]
    start: int
    stop: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def reach(self) -> int:
        """How many cells it has, but for the empty ones at its end."""
        return next((n for n in range(len(self.cells), 0, -1) if self.cells[n - 1]), 0)


def records_of(
    lines: Iterable[str], separator: str, first_line: int = 0, strict: bool = True
) -> Iterator[Record]:
    """Every record, even an empty one. A space as the separator stands for any run of blanks."""
    lines = (line.removeprefix(BYTE_ORDER_MARK) for line in lines)
    if separator == " ":
        lines = (line.replace("\t", " ") for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    start = first_line
    for raw in reader:
        cells = list(map(sys.intern, map(str.strip, raw)))  # equal cells share their memory
        yield Record(cells, start, first_line + reader.line_num)
        start = first_line + reader.line_num


def sample_of(lines: Sequence[str], separator: str, first_line: int = 0) -> list[Record]:
    """The first records that hold anything, read leniently."""
    records = records_of(lines, separator, first_line, strict=False)
    return list(islice((record for record in records if any(record.cells)), SAMPLE_SIZE))


def find_separator(lines: Sequence[str]) -> str:
    if _is_spaced(lines):
        return " "
    present = [each for each in SEPARATORS if any(each in line for line in lines)] or ["\t"]
    if len(present) == 1:
        return present[0]
    alike = {separator: _rows_split_alike(lines, separator) for separator in present}
    return max(present, key=alike.__getitem__)


def _is_spaced(lines: Sequence[str]) -> bool:
    """Names, labels and titles have spaces too, so it takes rows of numbers with nothing else."""
    filled = [line for line in lines if line.strip()]
    rows = [line.split() for line in filled if not any(each in line for each in SEPARATORS)]
    spaced = [len(row) > 1 and any(map(looks_numeric, row)) for row in rows]
    return any(spaced[1:] or spaced) and 2 * sum(spaced) >= len(filled)


def _rows_split_alike(lines: Sequence[str], separator: str) -> int:
    try:
        sample = sample_of(lines, separator)
    except csv.Error:  # a wide row read as one cell, under the wrong separator
        return -1
    widths = Counter(len(record.cells) for record in sample if len(record.cells) > 1)
    return max(widths.values(), default=0)


def find_header(records: Sequence[Record]) -> int:
    """The first record that is as full as the usual row, or that has data right below it."""
    usual = max(multimode(record.filled for record in records))
    position = next(i for i, record in enumerate(records) if record.filled >= usual)
    if position == 0 or not any(map(looks_numeric, records[position].cells[:-1])):
        return position
    # Rows with empty cells may lie between the header and the first full row.
    while position > 0 and _may_be_a_row(records[position - 1], usual):
        position -= 1
        if not any(map(looks_numeric, records[position].cells[:-1])):
            break
    return position


def find_first_row(records: Sequence[Record]) -> int:
    """In a file without a header, the first record that is no title."""
    usual = max(multimode(record.filled for record in records))
    return next(
        position
        for position, record in enumerate(records)
        if record.filled >= usual
        or _may_be_a_row(record, usual)
        or all(map(looks_numeric, filter(None, record.cells)))
    )


def _may_be_a_row(record: Record, usual: int) -> bool:
    return record.filled > 1 and 2 * len(record.cells) > usual
