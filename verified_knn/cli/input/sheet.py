"""A table in a file of any format: the names of its columns, and its rows in blocks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from verified_knn.cli.errors import InputError, quoted
from verified_knn.cli.input.source import Source

if TYPE_CHECKING:
    from verified_knn.cli.input.numbers import Numbers

BLOCK_CELLS = 2**19  # for the formats whose blocks are counted in rows


class RowBlock(ABC):
    """Some rows of a sheet. The text of its cells defines them, and the rest are short cuts."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def cells(self, column: int, rows: Sequence[int] | None = None) -> list[str]:
        """A column's text, without spaces around it, in these rows or in all."""

    def distinct(self, column: int) -> tuple[list[str], Sequence[int]]:
        """Some texts, and each row's place among them."""
        places: dict[str, int] = {}
        codes = [places.setdefault(cell, len(places)) for cell in self.cells(column)]
        return list(places), codes

    def numbers(self, columns: Sequence[int], decimal_comma: bool) -> "Numbers | None":
        """These columns as `parse_number` reads them, if there is a quick way that is sure."""
        return None


class TextBlock(RowBlock):
    def __init__(self, rows: list[list[str]]) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def cells(self, column: int, rows: Sequence[int] | None = None) -> list[str]:
        chosen = self._rows if rows is None else map(self._rows.__getitem__, rows)
        return [row[column] for row in chosen]


class Sheet(ABC):
    """Rows count from 0, and lines from 1.

    Attributes:
        names: Of the columns. Where the file has none, they are "1", "2" and so on.
        has_names: Whether the file gives the names.
        nominal: The columns that the file declares to be categories.
        index: The columns that the file declares to be its index.
    """

    names: list[str]
    has_names = True
    nominal: frozenset[int] = frozenset()
    index: frozenset[int] = frozenset()

    def __init__(self, source: Source) -> None:
        self.source, self.path = source, source.path

    @abstractmethod
    def blocks(self) -> Iterator[RowBlock]:
        """Read the rows from the start. No block is empty."""

    def line_of(self, row: int) -> int | None:
        """It may read the file again, so it is for messages only."""
        return None

    def header_place(self) -> str:
        return str(self.path)

    def place(self, row: int, column: int) -> str:
        line = self.line_of(row)
        where = f"row {row}" if line is None else f"row {row} (line {line})"
        return f"{where}, column {quoted(self.names[column])}"

    def cell_error(self, row: int, column: int, problem: str) -> InputError:
        return InputError(f"{self.path}, {self.place(row, column)}: {problem}")

    def cell(self, row: int, column: int) -> str:
        """It reads the file again, so it is for messages only."""
        return next(
            block.cells(column, [row - first])[0]
            for block, first in numbered(self.blocks())
            if row < first + len(block)
        )

    def no_rows_error(self) -> InputError:
        return InputError(f"{self.path} has {'a header but ' * self.has_names}no rows.")


def numbered(blocks: Iterable[RowBlock]) -> Iterator[tuple[RowBlock, int]]:
    """Each block with the number of its first row."""
    first = 0
    for block in blocks:
        yield block, first
        first += len(block)


def numbers_as_names(width: int) -> list[str]:
    return [str(column + 1) for column in range(width)]


def rows_in_a_block(width: int) -> int:
    return max(1, BLOCK_CELLS // max(1, width))


def text_blocks(rows: Iterator[list[str]], width: int) -> Iterator[TextBlock]:
    while some := list(islice(rows, rows_in_a_block(width))):
        yield TextBlock(some)
