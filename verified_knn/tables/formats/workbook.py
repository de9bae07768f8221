"""Excel and OpenDocument workbooks, through calamine. A formula counts as its saved result."""

import re
from collections.abc import Iterator
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from verified_knn._text.words import listed, quoted
from verified_knn.spec.certificates.preparation import MISSING
from verified_knn.tables.formats.grid import SAMPLE_SIZE, GridSheet, Record
from verified_knn.tables.notation import float_as_text
from verified_knn.tables.options import Fault, TableError, TableOptions
from verified_knn.tables.sheet import RowBlock, text_blocks
from verified_knn.tables.source import Source

_LIKE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


class WorkbookSheet(GridSheet):
    """One worksheet, whose rows count as lines. `above` has the rows before the table."""

    format = "workbook"

    def __init__(self, source: Source, options: TableOptions) -> None:
        super().__init__(source)
        try:
            with source.binary() as file, CalamineWorkbook.from_filelike(file) as book:
                values = self._worksheet(book, options.sheet).to_python(False, preserve_errors=True)
        except CalamineError as error:
            raise TableError(f"{self.path} cannot be read as a workbook: {error}.") from None
        lines = enumerate(values[options.skip_rows :], options.skip_rows)
        every = (Record(list(map(_as_text, row)), range(i, i + 1)) for i, row in lines)
        records = [record for record in every if record.filled]
        self.find_table(records[:SAMPLE_SIZE], options)
        self.above = [list(map(_as_text, row)) for row in values[: self.first.span.start]]
        self._records = records[records.index(self.first) + self.has_names :]
        columns = zip(*(values[record.span.start] for record in self._records), strict=True)
        stored = set()
        for j, cells in enumerate(columns):
            if all(isinstance(x, int | float | CellError) or x in MISSING for x in cells):
                stored.add(j)
            elif any(isinstance(x, float) for x in cells):
                self._keep_decimals(j, cells)
        self.stored = frozenset(stored)

    def blocks(self) -> Iterator[RowBlock]:
        rows = (self.fit_to_width(record, row) for row, record in enumerate(self._records))
        return text_blocks(rows, len(self.names))

    def spans(self) -> Iterator[range]:
        return (record.span for record in self._records)

    def _keep_decimals(self, column: int, values: tuple[Any, ...]) -> None:
        """Write a stored 1.125 as 1.1250, lest decimal commas in its column make it 1125."""
        for record, value in zip(self._records, values, strict=True):
            if isinstance(value, float) and _LIKE_THOUSANDS.fullmatch(record.cells[column]):
                record.cells[column] += "0"

    def _worksheet(self, book: CalamineWorkbook, wanted: str | None) -> Any:
        """Return the worksheet `wanted`, or else the only visible one that could hold a table."""
        names = [name for name in book.sheet_names if name.casefold() == (wanted or "").casefold()]
        shown = [it.name for it in book.sheets_metadata if it.visible == SheetVisibleEnum.Visible]
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names or shown
        }
        filled = [name for name, sheet in sheets.items() if sheet.width > 1] or names
        if not filled:
            raise TableError(f"{self.path} is empty, or has only one column.")
        if len(filled) > 1:
            cause = "several worksheets" if wanted is None else f"no worksheet {quoted(wanted)}"
            message = f"{self.path} has {cause}. Name one of {listed(filled, 20)} with --sheet."
            raise TableError(Fault(message, [{"sheet": name} for name in filled if wanted is None]))
        if not names and (wanted or len(shown) > 1):  # the option may be meant for the other file
            self.notes.append(f"{self.path}: only the worksheet {quoted(filled[0])} has a table.")
        self.layout["sheet"] = filled[0]
        return sheets[filled[0]]


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        return float_as_text(value)
    if isinstance(value, bool):
        return str(value).upper()  # as the spreadsheet shows it
    return value.value if isinstance(value, CellError) else str(value).strip()
