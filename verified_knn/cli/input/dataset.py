"""Which columns of a file are features and which is the label. Every command reads through here."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

from attrs import frozen

from verified_knn.cli.errors import InputError, listed, quoted
from verified_knn.cli.input.numerals import has_decimal_commas, looks_numeric, parse_number
from verified_knn.cli.input.sheet import Sheet, read_sheet
from verified_knn.cli.terminal import counted, note, progress

T = TypeVar("T")


@frozen
class Layout:
    """What the options say about the files."""

    label: str | None = None
    ignore: tuple[str, ...] = ()
    encoding: str = "utf-8"
    decimal_comma: bool = False


@frozen
class Dataset:
    """A file's features as exact numbers, and its labels as text ("" where a query has none)."""

    sheet: Sheet
    columns: list[int]
    values: dict[str, Decimal]  # of each distinct feature cell
    label_name: str
    labels: list[str]

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def features(self) -> list[str]:
        return [self.sheet.names[column] for column in self.columns]

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.labels) - {""})

    def codes(self) -> list[int]:
        """Each label's place in `classes`."""
        places = {label: place for place, label in enumerate(self.classes)}
        return [places[label] for label in self.labels]

    def rows(self, convert: Callable[[Decimal], T]) -> Iterator[list[T]]:
        """Each row's features. A value that occurs many times is converted once."""
        converted = {text: convert(value) for text, value in self.values.items()}
        return ([converted[row.cells[j]] for j in self.columns] for row in self.sheet.rows)

    def describe(self) -> str:
        return (
            f"{counted(len(self), 'row')}, {counted(len(self.columns), 'feature')}, "
            f"{counted(len(self.classes), 'class', 'classes')} in column {quoted(self.label_name)}"
        )


@progress("Reading the training data")
def read_training_file(path: Path, layout: Layout) -> Dataset:
    """The label is the last column unless named, and every other column is a feature."""
    sheet = read_sheet(path, layout.encoding)
    ignored = {_require_column(sheet, name, "--ignore names") for name in layout.ignore}
    used = [column for column in _named_columns(sheet) if column not in ignored]
    if len(used) < 2:
        raise InputError(
            f"{path} needs a feature column and a label column, but has {listed(sheet.names)}. "
            "Columns are separated by commas, semicolons, tabs or |."
        )
    label = used[-1]
    if layout.label is not None:
        label = _require_column(sheet, layout.label, "--label names")
    columns = [column for column in used if column != label]
    _require_header(sheet, columns, label)
    _require_distinct_names(sheet, used)

    values = _read_numbers(sheet, columns, layout)
    data = Dataset(sheet, columns, values, sheet.names[label], _read_labels(sheet, label, True))
    _note_doubtful_classes(data)
    return data


@progress("Reading the queries")
def read_query_file(path: Path, train: Dataset, layout: Layout, labelled: bool = False) -> Dataset:
    """Find the training file's columns by name. Other columns are left alone."""
    sheet = read_sheet(path, layout.encoding)
    columns = _match_columns(sheet, train)
    values = _read_numbers(sheet, columns, layout)
    label = _find_column(sheet, train.label_name)
    if label is not None and label not in columns:
        labels = _read_labels(sheet, label, labelled)
    elif labelled:
        raise InputError(f"{path} has no column {quoted(train.label_name)} with the true labels.")
    else:
        labels = [""] * len(sheet.rows)
    data = Dataset(sheet, columns, values, train.label_name, labels)
    if unseen := sorted(set(data.classes) - set(train.classes)):
        note(
            f"{path} has labels that no training row has, and so count as wrong: {listed(unseen)}."
        )
    return data


def _folded(text: str) -> str:
    """What is left of a name when letter case, spacing and the form of accents don't count."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _find_column(sheet: Sheet, name: str) -> int | None:
    found = [j for j, other in enumerate(sheet.names) if other == name]
    found = found or [j for j, other in enumerate(sheet.names) if _folded(other) == _folded(name)]
    if len(found) > 1:
        raise _same_name(sheet, *found[:2])
    return found[0] if found else None


def _require_column(sheet: Sheet, name: str, wanted_by: str) -> int:
    column = _find_column(sheet, name)
    if column is None:
        raise InputError(
            f"{sheet.path} has no column {quoted(name)}, which {wanted_by}. "
            f"Its header, line {sheet.header.start + 1}, has {listed(sheet.names)}."
        )
    return column


def _match_columns(sheet: Sheet, train: Dataset) -> list[int]:
    # A table, because a search for each name would be quadratic in a wide file.
    places: dict[str, list[int]] = {}
    for column, name in enumerate(sheet.names):
        places.setdefault(_folded(name), []).append(column)
    matched: dict[int, str] = {}
    for name in train.features:
        alike = places.get(_folded(name), [])
        column = (
            alike[0] if len(alike) == 1 else _require_column(sheet, name, "the training file has")
        )
        if column in matched:
            raise InputError(
                f"{sheet.path} has one column for both {listed([matched[column], name])}."
            )
        matched[column] = name
    return list(matched)


def _named_columns(sheet: Sheet) -> list[int]:
    for column, name in enumerate(sheet.names):
        if name or not any(sheet.column(column)):
            continue
        if column > 0:
            raise InputError(
                f"{sheet.path}, line {sheet.header.start + 1}: column {column + 1} has values "
                "but no name. Name it, or remove it."
            )
        note(f"{sheet.path}: the first column has no name, and was skipped as row names.")
    return [column for column, name in enumerate(sheet.names) if name]


def _require_header(sheet: Sheet, columns: Sequence[int], label: int) -> None:
    """Numbers can be names (wavelengths, or 0, 1, 2), but not above a label that is in use."""
    if not all(looks_numeric(sheet.names[column]) for column in columns):
        return
    line = f"{sheet.path}, line {sheet.header.start + 1}"
    if sheet.names[label] in sheet.column(label):
        raise InputError(
            f"{line}: {listed(sheet.names)} is a row of data. Add a header that names the columns."
        )
    note(f"{line} holds numbers, and was taken as the header.")


def _require_distinct_names(sheet: Sheet, columns: Sequence[int]) -> None:
    first: dict[str, int] = {}
    for column in columns:
        if first.setdefault(sheet.names[column], column) != column:
            raise _same_name(sheet, first[sheet.names[column]], column)


def _same_name(sheet: Sheet, first: int, second: int) -> InputError:
    return InputError(
        f"{sheet.path}, line {sheet.header.start + 1}: columns {first + 1} and {second + 1} are "
        f"both named {quoted(sheet.names[second])}. Rename one."
    )


def _read_numbers(sheet: Sheet, columns: Sequence[int], layout: Layout) -> dict[str, Decimal]:
    # In the file's order, so that the first bad cell is the one reported.
    cells = dict.fromkeys(row.cells[column] for row in sheet.rows for column in columns)
    decimal_comma = layout.decimal_comma or has_decimal_commas(cells)
    values = {}
    for text in cells:
        try:
            values[text] = parse_number(text, decimal_comma)
        except ValueError as error:
            row, column = locate(sheet, columns, text)
            problem = f"{quoted(text) if text else 'the cell'} {error}"
            raise sheet.cell_error(row, column, problem + _hint(sheet, row, column)) from None
    return values


def locate(sheet: Sheet, columns: Sequence[int], text: str) -> tuple[int, int]:
    """The row and column of the first feature cell that holds `text`."""
    return next((i, j) for i, row in enumerate(sheet.rows) for j in columns if row.cells[j] == text)


def _hint(sheet: Sheet, row: int, column: int) -> str:
    if not any(map(looks_numeric, sheet.column(column))):
        return " If this column is no feature, name it with --label or --ignore."
    if not any(map(looks_numeric, sheet.rows[row].cells)):
        return " If this line is a second header, units or a footer, remove it."
    return ""


def _read_labels(sheet: Sheet, column: int, required: bool) -> list[str]:
    # An accent may be stored as its own character, and no editor shows the difference.
    labels = [unicodedata.normalize("NFC", cell) for cell in sheet.column(column)]
    if required and "" in labels:
        raise sheet.cell_error(labels.index(""), column, "the label is empty.")
    return labels


def _note_doubtful_classes(data: Dataset) -> None:
    path, classes = data.sheet.path, data.classes
    if len(classes) > max(20, len(data) / 2):
        note(
            f"{path}: column {quoted(data.label_name)} has {len(classes):,} labels in "
            f"{len(data):,} rows. If the classes are in another column, name it with --label."
        )
    spellings: dict[str, list[str]] = {}
    for label in classes:
        spellings.setdefault(_folded(label).rstrip("."), []).append(label)
    if alike := [label for group in spellings.values() if len(group) > 1 for label in group]:
        note(f"{path}: labels are text, so these are all different classes: {listed(alike)}.")
