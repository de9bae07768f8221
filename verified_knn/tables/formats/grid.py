"""Rows of cells as people lay them out, in CSV or a workbook: a title, a header, empty rows."""

from collections.abc import Sequence
from statistics import multimode
from typing import NamedTuple

from verified_knn._text.words import quoted
from verified_knn.tables.notation import Amount
from verified_knn.tables.options import Changes, Fault, TableError, TableOptions
from verified_knn.tables.sheet import Sheet, numbers_as_names

SAMPLE_SIZE = 200  # the records from which the separator and the header are found


class Record(NamedTuple):
    """The cells of one row, without spaces around them, and the lines that it takes, from 0."""

    cells: list[str]
    span: range

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def used_width(self) -> int:
        """The number of cells up to the last one that is not empty."""
        return next((n for n in range(len(self.cells), 0, -1) if self.cells[n - 1]), 0)

    @property
    def has_numbers(self) -> bool:
        """Whether a cell before the last is a number. The last may be a label of any kind."""
        return any(Amount.of(cell) for cell in self.cells[:-1] if cell)


class GridSheet(Sheet):
    """A sheet that may have a title above it. `first` is its header, or else its first row."""

    may_lack_header = True

    def find_table(self, records: Sequence[Record], options: TableOptions) -> Sequence[Record]:
        """Set `first` and `names` from the first non-empty records, and return those below."""
        if not records:
            skipped = f" after --skip-rows {options.skip_rows}" if options.skip_rows else ""
            raise TableError(f"{self.path} is empty{skipped}.")
        self.has_names = options.header is not False
        position = 0 if options.skip_rows and records[0].filled > 1 else self._table_start(records)
        self.first, *below = records[position:]
        if position > 0:
            self.notes.append(
                f"{self.header_place()} is the {'header' if self.has_names else 'first row'}, and "
                "the text above it was skipped."
            )
        self.layout |= {"header": self.has_names, "skip_rows": self.first.span.start}
        self.names = self.first.cells[: self.first.used_width]
        if not self.has_names:
            self.names = numbers_as_names(max(multimode(r.used_width for r in records[position:])))
        return below

    def header_place(self) -> str:
        return f"{self.path}, line {self.first.span.start + 1}"

    def fit_to_width(self, record: Record, row: int, answers: Sequence[Changes] = ()) -> list[str]:
        """Return a record's cells, padded or cut to one for each name.

        A value beyond the last name is a `TableError`, which suggests `answers`.
        """
        width = len(self.names)
        if len(record.cells) == width:
            return record.cells
        if surplus := [cell for cell in record.cells[width:] if cell]:
            known = (
                f"line {self.first.span.start + 1} names" if self.has_names else "most rows have"
            )
            message = (
                f"{self.path}, row {row} (line {record.span.start + 1}): {quoted(surplus[0])} lies "
                f"beyond the {width} columns that {known}. Name its column, or put quotes around a "
                "cell that holds the separator. --skip-rows and --delimiter correct a wrong guess."
            )
            raise TableError(Fault(message, answers))
        return record.cells[:width] + [""] * (width - len(record.cells))

    def _table_start(self, records: Sequence[Record]) -> int:
        """Return the index of the record at which the table starts, below any title."""
        usual = max(multimode(record.filled for record in records))
        position = next(i for i, record in enumerate(records) if record.filled >= usual)
        # Rows with empty cells may lie above the first full row, and then the header above those.
        while position > 0 and (records[position].has_numbers or not self.has_names):
            above = records[position - 1]
            is_a_row = above.filled > 1 and 2 * len(above.cells) > usual
            if not (is_a_row or (above.has_numbers and not self.has_names)):
                break
            position -= 1
        return position
