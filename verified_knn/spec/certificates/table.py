"""The description of a table in a file: how it is laid out, and what each column is for."""

from typing import Any, NamedTuple

from verified_knn.spec.certificates.fields import Fields

FORMATS = ("csv", "workbook", "parquet", "npy", "arff", "libsvm")
TEXT_FORMATS = ("csv", "arff", "libsvm")  # which have an encoding
NUMERIC = ("number", "boolean")
ROLES = (*NUMERIC, "category", "label", "id", "ignored")
BARE = "…"  # where the number stands in a unit, and so the unit of a bare number
_MOST = 10**9


class StatedColumn(NamedTuple):
    """One column that a model uses.

    Attributes:
        place: Counted from 0. It is `None` if only the name is known.
        unit, mark: The text around each number, and the decimal mark if the file shows one.
        spellings: Pairs of a text and the text that it counts as.
    """

    name: str
    role: str
    place: int | None = None
    unit: str = BARE
    mark: str | None = None
    spellings: tuple[tuple[str, str], ...] = ()


class StatedTable(NamedTuple):
    """Where a table is in its file, and which of its columns a model uses.

    A point has the numeric columns in the order of `columns`, and then the categories. A table that
    was fitted in Python has only names, and no `format`. A LIBSVM file that lists no numeric column
    has every index as a feature, but for the ignored ones.
    """

    columns: tuple[StatedColumn, ...]
    format: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    skip_rows: int = 0
    header: bool = True
    sheet: str | None = None

    def having(self, *roles: str) -> list[StatedColumn]:
        return [column for column in self.columns if column.role in roles]


def read_table(stated: Fields) -> StatedTable:
    """Read the field `model.table`, in which a field at its default may be left out."""
    columns = tuple(map(_read_column, stated.each("columns", Fields.object)))
    readers: dict[str, Any] = {
        "format": lambda name: stated.choice(name, FORMATS),
        "skip_rows": lambda name: stated.integer(name, 0, _MOST),
        "header": stated.flag,
        **dict.fromkeys(["encoding", "delimiter", "sheet"], stated.text),
    }
    given = {name: read(name) for name, read in readers.items() if name in stated}
    return StatedTable(columns, **given)


def _read_column(stated: Fields) -> StatedColumn:
    readers: dict[str, Any] = {
        "place": lambda name: stated.integer(name, 0, _MOST),
        "unit": stated.text,
        "mark": lambda name: stated.choice(name, [".", ","]),
        "spellings": lambda name: tuple((it.text(0), it.text(1)) for it in stated.pairs(name)),
    }
    given = {name: read(name) for name, read in readers.items() if name in stated}
    return StatedColumn(stated.text("name"), stated.choice("role", ROLES), **given)
