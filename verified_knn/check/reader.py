"""Reading a file just as a description says. For CSV this is pure Python, as the checkers are."""

import csv
from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import islice, zip_longest
from pathlib import Path
from sys import intern
from typing import Any, NamedTuple

from attrs import frozen

from verified_knn._text.words import quoted
from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.preparation import MISSING, RawData, Recipe
from verified_knn.spec.certificates.readings import NumberColumn
from verified_knn.spec.certificates.table import NUMERIC, StatedColumn, StatedTable
from verified_knn.tables.notation import Notation, composed
from verified_knn.tables.options import TableError
from verified_knn.tables.source import Source, csv_reader


class FileCells(NamedTuple):
    """The text of a file's cells, without spaces around them. Rows and columns count from 0.

    Attributes:
        column: Gives the cells of the column at a place.
        place: Says where a cell is, given its row and column.
        above: The cells of the lines that were skipped.
        sheet: What read it, unless it is CSV.
    """

    path: Path
    names: Sequence[str]
    size: int
    column: Callable[[int], Sequence[str]]
    place: Callable[[int, int], str]
    above: Sequence[Sequence[str]] = ()
    sheet: Any = None

    def cells(self, column: StatedColumn) -> Sequence[str]:
        if column.place is None or self.names[column.place : column.place + 1] != [column.name]:
            raise TableError(f"{self.path} has no column {quoted(column.name)} in its place.")
        return self.column(column.place)

    def texts(self, column: StatedColumn) -> list[str]:
        """Return a column of labels or categories, each as the text that it counts as."""
        usual, cells = dict(column.spellings), self.cells(column)
        read = {cell: usual.get(composed(cell), composed(cell)) for cell in set(cells)}
        return list(map(read.__getitem__, cells))

    def numbers(self, column: StatedColumn, may_be_missing: bool) -> dict[str, Decimal | None]:
        """Return the number that each text in a column stands for, or `None` if it is missing."""
        values: dict[str, Decimal | None] = {}
        notation = notation_of(column)
        for text in dict.fromkeys(cells := self.cells(column)):
            try:
                values[text] = None if may_be_missing and text in MISSING else notation.read(text)
            except ValueError as error:
                where = self.place(cells.index(text), column.place or 0)
                problem = "is a missing value" if text in MISSING else error
                raise TableError(f"{where}: {quoted(text)} {problem}.") from None
        return values


def notation_of(column: StatedColumn) -> Notation:
    return Notation(column.unit, column.mark, column.role == "boolean")


def read_file(source: Source, table: StatedTable, like: FileCells | None = None) -> FileCells:
    """Split a file by a table's layout. A LIBSVM file takes its columns from `like`."""
    if table.format != "csv":
        from verified_knn.check.formats import read_other_format

        return read_other_format(source, table, like)
    above, rows, lines = _split(source, table)
    if len(rows) <= table.header:
        raise TableError(f"{source.path} has no rows.")
    header = rows.pop(0) if table.header else []
    columns = list(zip_longest(*rows, fillvalue=""))
    width = _filled_width(list(map(any, columns)))
    names = header[: _filled_width(header)] if header else [str(j + 1) for j in range(width)]
    if header and _filled_width(rows[0]) == len(header) + 1:
        names.insert(0, "")  # R gives the header no cell for the rows' names
    elif names[0] == "#" and width < len(names):
        del names[0]  # `numpy.savetxt` puts it before its header
    if width > len(names):
        line = lines[table.header + next(i for i, row in enumerate(rows) if any(row[len(names) :]))]
        raise TableError(f"{source.path}, line {line}: the row has more cells than the header.")
    columns += [("",) * len(rows)] * (len(names) - len(columns))

    def place(row: int, j: int) -> str:
        return f"{source.path}, row {row} (line {lines[table.header + row]}), column {names[j]!r}"

    return FileCells(source.path, names, len(rows), columns.__getitem__, place, above)


def _split(
    source: Source, table: StatedTable
) -> tuple[list[list[str]], list[list[str]], list[int]]:
    """Return the skipped rows, the rows that hold anything, and the first line of each of those."""
    separator, rows, lines, line = table.delimiter or "", [], [], table.skip_rows + 1
    with source.text(table.encoding) as file:
        try:
            above = list(csv_reader(islice(file, table.skip_rows), separator, strict=False))
            for raw in (reader := csv_reader(file, separator)):
                if any(cells := list(map(intern, map(str.strip, raw)))):
                    rows.append(cells)
                    lines.append(line)
                line = table.skip_rows + reader.line_num + 1
        except (csv.Error, TypeError) as error:
            raise TableError(f"{source.path}, line {line} cannot be read: {error}.") from None
    return above, rows, lines


def _filled_width(cells: Sequence[object]) -> int:
    """Return the number of cells up to the last that is not empty."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1]), 0)


@frozen(eq=False)
class TrainingFile:
    """A training file, as a table describes it. `numeric` has the features that are numbers."""

    file: FileCells
    table: StatedTable
    numeric: Sequence[StatedColumn]
    data: RawData | TrainingData


def read_training(file: FileCells, table: StatedTable, recipe: Recipe, width: int) -> TrainingFile:
    """Read the labels and the features that a table describes, or raise `TableError`.

    `width` is the number of prepared columns, of which a LIBSVM file may not show all.
    """
    places = [column.place for column in table.columns]
    if len(table.having("label")) != 1 or len(set(places)) < len(places):
        raise TableError("A table needs one label, and one role for each column.")
    labels = file.texts(label := table.having("label")[0])
    if recipe.missing is None and "" in labels:
        raise TableError(f"{file.place(labels.index(''), label.place or 0)}: the label is empty.")
    if table.format == "libsvm":
        from verified_knn.check.formats import read_sparse

        return TrainingFile(file, table, *read_sparse(file, table, labels, recipe, width))
    data = RawData([], labels, tuple(column.name for column in table.having("category")))
    data.texts = list(map(file.texts, table.having("category")))
    for column in table.having(*NUMERIC):
        values = file.numbers(column, recipe.takes_gaps)
        numerators, denominator = NumberColumn.of(values.values())
        by_text = dict(zip(values, numerators, strict=True))
        data.numbers.append(NumberColumn([by_text[x] for x in file.cells(column)], denominator))
    return TrainingFile(file, table, table.having(*NUMERIC), data)


class StatedQueries(NamedTuple):
    """How to read a file of queries. `table` has the features in the order of the model's.

    With `keeps_whole`, a whole number that is written out in full is not rounded.
    """

    file: FileCells
    table: StatedTable
    numbers: str
    keeps_whole: bool
