"""A file's cells as exact numbers. For CSV this is pure Python, as the checkers are."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from verified_knn._text.words import quoted
from verified_knn.spec import exact
from verified_knn.spec.certificates.preparation import MISSING, RawRow
from verified_knn.tables.formats.delimited import DelimitedSheet
from verified_knn.tables.notation import Notation, composed
from verified_knn.tables.options import TableError
from verified_knn.tables.roles import Roles
from verified_knn.tables.sheet import RowBlock, Sheet, numbered


def exact_blocks(sheet: Sheet) -> list[RowBlock]:
    """A CSV file is split by the `csv` module alone, so that `check` does not rest on Arrow."""
    if isinstance(sheet, DelimitedSheet):
        sheet.use_arrow = False
    return list(sheet.blocks())


def raw_rows(
    sheet: Sheet, blocks: list[RowBlock], roles: Roles, has_remedy: bool
) -> Iterator[RawRow]:
    """Yield each row's features. A missing number is refused unless there is a remedy for it."""
    known: dict[Notation, dict[str, Any]] = {}
    for block, first in numbered(blocks):
        numbers = []
        for column in roles.numeric:
            notation = roles.notations.get(column, Notation(mark="."))
            values = known.setdefault(notation, dict.fromkeys(MISSING if has_remedy else ()))
            for row, text in enumerate(cells := block.cells(column), first):
                try:
                    if text not in values:
                        values[text] = exact(notation.read(text))
                except ValueError as error:
                    problem = "is a missing value" if text in MISSING else error
                    raise TableError(
                        f"{sheet.place(row, column)}: {quoted(text)} {problem}."
                    ) from None
            numbers.append(list(map(values.__getitem__, cells)))
        texts = [list(map(composed, block.cells(column))) for column in roles.categorical]
        for row in range(len(block)):
            yield RawRow([cells[row] for cells in numbers], [cells[row] for cells in texts])


def column_of(blocks: list[RowBlock], column: int | None) -> list[str]:
    """A column's text, or "" for each row if there is no such column."""
    parts = ([""] * len(block) if column is None else block.cells(column) for block in blocks)
    return [composed(cell) for cells in parts for cell in cells]


def sparse_rows(
    blocks: list[Any], features: list[int], by_doubles: bool
) -> Iterator[Mapping[int, Decimal]]:
    """Yield the values that each row of a LIBSVM file lists, by their places among the features.

    `by_doubles` takes the shortest decimal of each one's double, as release 0.1.0 did.
    """
    place = {column: j for j, column in enumerate(features)}
    for block in blocks:
        rows: list[dict[int, Decimal]] = [{} for _ in range(len(block))]
        cells = zip(block.rows.tolist(), block.columns.tolist(), block.values.cells(0), strict=True)
        for row, column, text in cells:
            if column in place:
                rows[row][place[column]] = Decimal(repr(float(text)) if by_doubles else text)
        yield from rows
