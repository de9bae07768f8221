"""Files other than CSV, whose cells come from the readers in `tables.formats`."""

from collections.abc import Sequence
from decimal import Decimal

from verified_knn.check.reader import FileCells
from verified_knn.spec.certificates.data import MAX_ZEROS, TrainingData
from verified_knn.spec.certificates.preparation import RawData, RawRow, Recipe
from verified_knn.spec.certificates.readings import AS_WRITTEN
from verified_knn.spec.certificates.table import NUMERIC, StatedColumn, StatedTable
from verified_knn.spec.points import SparseVectors
from verified_knn.tables.formats import open_sheet
from verified_knn.tables.options import TableError, TableOptions
from verified_knn.tables.source import Source

OTHER_INDEX = StatedColumn("an index of the queries", "number")


def read_other_format(source: Source, table: StatedTable, like: FileCells | None) -> FileCells:
    """Split a file that is not CSV, which must be laid out as the table says."""
    layout = TableOptions(table.header, None, table.skip_rows, table.sheet, table.encoding)
    sheet = open_sheet(source, layout)
    found = {"format": sheet.format, "header": sheet.has_names, **sheet.layout}
    if table._replace(**found) != table:
        raise TableError(f"{source.path} is not laid out as the certificate describes.")
    if like is not None:
        sheet.share_indices(like.sheet)
    if not (blocks := list(sheet.blocks())):
        raise sheet.no_rows_error()

    def column(place: int) -> list[str]:
        return [cell for block in blocks for cell in block.cells(place)]

    size, above = sum(map(len, blocks)), getattr(sheet, "above", ())
    return FileCells(source.path, list(sheet.names), size, column, sheet.place, above, sheet)


def indices_of(file: FileCells, table: StatedTable) -> list[StatedColumn]:
    """Return the features of a LIBSVM file: those that the table lists, or all but the ignored."""
    if table.having("category", "id") or table.having("label")[0].place != 0:
        raise TableError(f"{file.path} has its label first, and only numbers after it.")
    for column in table.columns:
        if column.place is None or file.names[column.place : column.place + 1] != [column.name]:
            raise TableError(f"{file.path} has no index {column.name!r} in its place.")
    taken = {column.place for column in table.columns}
    others = (
        StatedColumn(name, "number", j) for j, name in enumerate(file.names) if j not in taken
    )
    return table.having(*NUMERIC) or list(others)


def stored_values(file: FileCells, features: Sequence[StatedColumn]) -> list[dict[int, str]]:
    """Return the values that each row of a LIBSVM file lists, by their places among `features`."""
    feature_at = {column.place: j for j, column in enumerate(features)}
    rows: list[dict[int, str]] = []
    for block in file.sheet.blocks():
        first = len(rows)
        rows += [{} for _ in range(len(block))]
        cells = zip(block.rows.tolist(), block.columns.tolist(), block.values.cells(0), strict=True)
        for row, place, text in cells:
            if place in feature_at:
                rows[first + row][feature_at[place]] = text
    return rows


def read_sparse(
    file: FileCells, table: StatedTable, labels: Sequence[str], recipe: Recipe, width: int
) -> tuple[list[StatedColumn], RawData | TrainingData]:
    """Return a LIBSVM file's features and its data, with zeros for indices of the queries alone."""
    from verified_knn.tables.formats.libsvm import MAX_INDEX

    features = indices_of(file, table)
    rows = [{j: Decimal(x) for j, x in row.items()} for row in stored_values(file, features)]
    can_be_wider = width <= MAX_INDEX + 1 and (recipe.is_empty or width * len(rows) <= MAX_ZEROS)
    if can_be_wider and not table.having(*NUMERIC):
        features += [OTHER_INDEX] * (width - len(features))
    if recipe.is_empty:
        return features, TrainingData(SparseVectors(rows, len(features)), labels, AS_WRITTEN)
    dense = [RawRow([row.get(j, 0) for j in range(len(features))]) for row in rows]  # type: ignore[misc]
    return features, RawData(dense, labels)
