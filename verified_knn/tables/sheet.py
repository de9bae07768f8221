"""A table in a file of any format: the names of its columns, and its rows in blocks."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from verified_knn._text.words import listed, quoted
from verified_knn.tables.options import Changes, TableError
from verified_knn.tables.source import Source
from verified_knn.tables.spellings import folded

BLOCK_CELLS = 2**19  # for the formats whose blocks are counted in rows
_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


class RowBlock(ABC):
    """Consecutive rows of a sheet. `cells` defines them, and the other methods must agree."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def cells(self, column: int, rows: Sequence[int] | None = None) -> list[str]:
        """Return a column's stripped text in these `rows`, or in all."""

    def distinct(self, column: int) -> tuple[list[str], Sequence[int]]:
        """Return a column's texts, and the index among them of each row's text."""
        places: dict[str, int] = {}
        codes = [places.setdefault(cell, len(places)) for cell in self.cells(column)]
        return list(places), codes

    def numbers(self, columns: Sequence[int], mark: str | None, as_written: bool | None) -> Any:
        """Return columns of bare numbers as doubles (d, n), or `None` to have `cells` parsed.

        An override must return `None` if there is a long cell that `Numbers` has to list.
        """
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
    """A table in a file, with its cells as text. Rows and columns count from 0, lines from 1.

    Attributes:
        names: The columns' names. Where the file has none, they are "1", "2" and so on.
        has_names: Whether the file gives the names.
        may_lack_header: Whether the names are only a first row, which could be data.
        label, nominal, index, unused: The columns that the file declares to be its label, to hold
            categories, to identify its rows, and to be no features.
        stored: The columns whose numbers a program stored, so that they have a decimal point.
        layout: The options that say where the table is, as they were given or found.
        notes: Sentences on what was skipped, for the summary.
    """

    names: list[str]
    format: str
    has_names, may_lack_header = True, False
    label: int | None = None
    nominal: frozenset[int] = frozenset()
    index: frozenset[int] = frozenset()
    unused: frozenset[int] = frozenset()
    stored: frozenset[int] = frozenset()

    def __init__(self, source: Source) -> None:
        self.source, self.path = source, source.path
        self.layout: Changes = {}
        self.notes: list[str] = []
        self._spans: dict[int, range | None] = {}

    @property
    def is_sparse(self) -> bool:
        return self.format == "libsvm"

    @abstractmethod
    def blocks(self) -> Iterator[RowBlock]:
        """Read the rows from the start. No block is empty."""

    def spans(self) -> Iterator[range]:
        """Read a text file again, and yield the lines that each row takes, from 0."""
        return iter(())

    def share_indices(self, other: "Sheet") -> None:  # noqa: B027
        """Take the columns of `other` if both are LIBSVM files. Other formats do nothing."""

    def header_place(self) -> str:
        return str(self.path)

    def place(self, row: int, column: int) -> str:
        """Return a cell's file, row, line and column for a message. It may reread the file."""
        if row not in self._spans:
            self._spans[row] = next(islice(self.spans(), row, None), None)
        line = "" if (span := self._spans[row]) is None else f" (line {span.start + 1})"
        return f"{self.path}, row {row}{line}, column {quoted(self.names[column])}"

    def no_rows_error(self) -> TableError:
        return TableError(f"{self.path} has {'a header but ' * self.has_names}no rows.")

    def find(self, name: str) -> int | None:
        """Return the column of this name, or `None`. Several such columns are a `TableError`.

        Unless a name matches exactly, letter case is ignored, and so is a space, _ or . for
        another.
        """
        alike = self._columns_by_key.get(_key(name), [])
        found = [column for column in alike if self.names[column] == name] or alike
        if len(found) > 1:
            raise TableError(
                f"{self.header_place()}: columns {found[0] + 1} and {found[1] + 1} are both named "
                f"{quoted(self.names[found[1]])}. Rename one."
            )
        return found[0] if found else None

    def select(self, typed: Iterable[str], option: str) -> list[int]:
        """Return, sorted, the columns that `option` lists by name, number from 1 or range."""
        lists = ([text] if self.find(text) is not None else text.split(",") for text in typed)
        return sorted({j for parts in lists for part in parts for j in self._named(part, option)})

    def typed(self, column: int) -> str:
        """Return what to give an option for this column: a plain, unique name, or its number."""
        name, number = self.names[column], str(column + 1)
        is_plain = re.fullmatch(r"\w[\w .()/\[\]-]{0,59}", name)
        is_unique = len(self._columns_by_key[_key(name)]) == 1
        return name if (is_plain and is_unique) or _key(number) in self._columns_by_key else number

    def _named(self, typed: str, option: str) -> Sequence[int]:
        if (column := self.find(typed.strip())) is not None:
            return [column]
        if numbers := _RANGE.fullmatch(typed.strip()):
            first, last = int(numbers[1]), int(numbers[2] or numbers[1])
            if 1 <= first <= last <= len(self.names):
                return range(first - 1, last)
        raise TableError(
            f"{self.path} has no column {quoted(typed)}, which {option} names. "
            f"Its {len(self.names):,} columns are {listed(self.names, 20)}."
        )

    @cached_property
    def _columns_by_key(self) -> dict[str, list[int]]:
        columns = defaultdict(list)
        for column, name in enumerate(self.names):
            columns[_key(name)].append(column)
        return dict(columns)


def _key(name: str) -> str:
    """Normalise a column's name. R writes a space as ".", and `numpy.savetxt` puts "# " first."""
    return re.sub(r"[\s_.]+", " ", folded(name).removeprefix("# "))


def numbers_as_names(width: int) -> list[str]:
    return [str(column + 1) for column in range(width)]


def rows_in_a_block(width: int) -> int:
    return max(1, BLOCK_CELLS // max(1, width))


def text_blocks(rows: Iterator[list[str]], width: int) -> Iterator[TextBlock]:
    while some := list(islice(rows, rows_in_a_block(width))):
        yield TextBlock(some)
