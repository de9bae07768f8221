"""Reading a file's cells as numbers and labels, and naming all that cannot be read at once."""

import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple

from verified_knn.cli.errors import InputError, listed, quoted
from verified_knn.cli.input.columns.roles import Roles
from verified_knn.cli.input.layout import Layout
from verified_knn.cli.input.numerals import BOOLEANS, has_decimal_commas, parse_number
from verified_knn.cli.input.sheet import RowBlock, Sheet
from verified_knn.spec.certificates.preparation import MISSING

if TYPE_CHECKING:
    from verified_knn.cli.input.numbers import Numbers

_MOST_NAMED, _MOST_DESCRIBED = 200, 10
_CELLS_THAT_SHOW_THE_MARK = 20_000


class BadCell(NamedTuple):
    row: int
    column: int
    text: str
    problem: str = ""


class CellReader:
    """Reads one file's blocks in order. It keeps each column's first fault for `refuse_faults`."""

    def __init__(self, sheet: Sheet, roles: Roles, layout: Layout) -> None:
        self._sheet, self.roles, self._layout = sheet, roles, layout
        self._decimal_comma: bool | None = True if layout.decimal_comma else None
        self._bad = {
            column: BadCell(row, column, text, _problem(text, layout.decimal_comma))
            for column, (row, text) in roles.texts.items()
        }
        self._missing: dict[int, BadCell] = {}
        self._no_label: BadCell | None = None

    @property
    def has_faults(self) -> bool:
        return bool(self._bad or self._missing or self._no_label)

    def values(
        self, block: RowBlock, first: int, columns: Sequence[int]
    ) -> tuple[list[list[str]], dict[str, Decimal]]:
        """These columns' cells, and the exact value of each cell that has one."""
        texts = [self._numerals(block.cells(column), column) for column in columns]
        distinct = {cell for cells in texts for cell in cells}
        self._find_decimal_mark(distinct)
        values, problems = {}, {}
        for text in distinct - MISSING:
            try:
                values[text] = parse_number(text, bool(self._decimal_comma))
            except ValueError as error:
                problems[text] = str(error)
        for column, cells in zip(columns, texts, strict=True):
            if problems and (row := _first_among(cells, problems)) is not None:
                bad = BadCell(first + row, column, cells[row], problems[cells[row]])
                self._bad.setdefault(column, bad)
            if (
                self._needs_every_value(column)
                and (row := _first_among(cells, MISSING)) is not None
            ):
                self._missing.setdefault(column, BadCell(first + row, column, cells[row]))
        return texts, values

    def numbers(self, block: RowBlock, first: int, columns: Sequence[int]) -> "Numbers":
        """`values` as arrays, by the block's quick way if it has one."""
        import numpy as np

        from verified_knn.cli.input.numbers import from_text

        if self._bad:
            columns = [column for column in columns if column not in self._bad]
        numbers = self._quick_numbers(block, columns) if columns else None
        if numbers is None:
            numbers = from_text(len(block), *self.values(block, first, columns))
        elif isinstance(numbers.doubles, np.ndarray):
            absent = np.isnan(numbers.doubles)
            for j in np.flatnonzero(absent.any(axis=0)).tolist():
                if self._needs_every_value(column := columns[j]):
                    row = int(absent[:, j].argmax())
                    [text] = block.cells(column, [row])
                    self._missing.setdefault(column, BadCell(first + row, column, text))
        return numbers._replace(digits=numbers.digits.from_row(first))

    def note_empty_label(self, row: int) -> None:
        assert self.roles.label is not None
        self._no_label = self._no_label or BadCell(row, self.roles.label, "")

    def refuse_faults(self) -> None:
        texts = [self._bad[column] for column in self.roles.texts]
        bad = sorted(cell for cell in self._bad.values() if cell not in texts)
        missing = sorted(cell for cell in self._missing.values() if cell.column not in self._bad)
        faults = [
            self._describe_bad(cell, is_first=cell is bad[0]) for cell in bad[:_MOST_DESCRIBED]
        ]
        if more := bad[_MOST_DESCRIBED:]:
            faults.append(f"columns {self._names(more)}: some cells are no numbers either.")
        if texts:
            faults.append(self._describe_texts(texts))
        if missing:
            faults.append(self._describe_missing(missing))
        if self._no_label:
            place = self._sheet.place(self._no_label.row, self._no_label.column)
            faults.append(
                f"{place}: the label is empty. To leave such rows out, pass --missing drop."
            )
        if faults:
            doubts = self.roles.doubts if texts else []  # the text may be the label
            raise InputError(" ".join([f"{self._sheet.path}, {' Also, '.join(faults)}", *doubts]))

    def _needs_every_value(self, column: int) -> bool:
        return self._layout.missing is None and column != self.roles.label

    def _numerals(self, cells: list[str], column: int) -> list[str]:
        if column not in self.roles.booleans:
            return cells
        return [BOOLEANS.get(cell.lower(), cell) for cell in cells]

    def _quick_numbers(self, block: RowBlock, columns: Sequence[int]) -> "Numbers | None":
        from verified_knn.cli.input.numbers import from_text, with_booleans

        others = [column for column in columns if column not in self.roles.booleans]
        numbers = self._quick_decimals(block, others) if others else from_text(len(block), [], {})
        if numbers is None or len(others) == len(columns):
            return numbers
        booleans = {j: block.distinct(c) for j, c in enumerate(columns) if c in self.roles.booleans}
        return with_booleans(numbers, booleans)

    def _quick_decimals(self, block: RowBlock, columns: Sequence[int]) -> "Numbers | None":
        numbers = block.numbers(columns, bool(self._decimal_comma))
        if self._decimal_comma is None and numbers is None:
            some = range(min(len(block), 1 + _CELLS_THAT_SHOW_THE_MARK // len(columns)))
            self._find_decimal_mark({cell for j in columns for cell in block.cells(j, some)})
            return block.numbers(columns, True) if self._decimal_comma else None
        if self._decimal_comma is None and numbers is not None and numbers.digits.places.any():
            self._decimal_comma = False
        return numbers

    def _find_decimal_mark(self, cells: set[str]) -> None:
        """The first cells that show a mark decide for the file."""
        if self._decimal_comma is None:
            if has_decimal_commas(cells):
                self._decimal_comma = True
            elif any("." in cell for cell in cells):
                self._decimal_comma = False

    def _describe_bad(self, cell: BadCell, is_first: bool) -> str:
        fault = f"{quoted(cell.text)} {cell.problem}"
        if not is_first:  # finding a line takes another pass over the file
            return f"row {cell.row}, column {quoted(self._sheet.names[cell.column])}: {fault}"
        faulty = [*self._bad.values(), *self._missing.values()]
        beside = {each.column for each in faulty if each.row == cell.row}
        if len(beside) > 1 and beside >= set(self.roles.numeric):
            fault += " If this line is a second header, units or a footer, remove it."
        elif not cell.text[0].isdigit():
            fault += " Correct the cell, or leave the column out with --ignore."
        return f"{self._sheet.place(cell.row, cell.column)}: {fault}"

    def _describe_texts(self, texts: Sequence[BadCell]) -> str:
        first, *others = texts
        more = f" There is text in {self._names(others)} too." if others else ""
        return (
            f"{self._sheet.place(first.row, first.column)}: {quoted(first.text)} {first.problem}"
            f"{more} If a column of text holds categories, pass --categorical. If it is no "
            "feature, name it with --label or --ignore, or with --id to carry it to the output."
        )

    def _describe_missing(self, missing: Sequence[BadCell]) -> str:
        first, *others = missing
        what = f"{quoted(first.text)} is" if first.text else "the cell is empty, which is"
        more = f" Values are missing in {self._names(others)} too." if others else ""
        return (
            f"{self._sheet.place(first.row, first.column)}: {what} a missing value.{more} Pass "
            "--missing drop to leave such rows out, or --missing median to fill them in."
        )

    def _names(self, cells: Iterable[BadCell]) -> str:
        return listed([self._sheet.names[cell.column] for cell in cells], _MOST_NAMED)


def composed(text: str) -> str:
    """An accent may be stored as its own character, and no editor shows the difference."""
    return unicodedata.normalize("NFC", text)


def _first_among(cells: Sequence[str], texts: "frozenset[str] | dict[str, str]") -> int | None:
    return next((row for row, cell in enumerate(cells) if cell in texts), None)


def _problem(text: str, decimal_comma: bool) -> str:
    try:
        parse_number(text, decimal_comma)
    except ValueError as error:
        return str(error)
    raise AssertionError(f"{text!r} is a number")
