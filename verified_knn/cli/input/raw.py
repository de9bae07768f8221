"""A training file in exact numbers and pure Python, as `check` reads it."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from verified_knn.cli.input.cells import CellReader, composed
from verified_knn.cli.input.columns.roles import Roles
from verified_knn.cli.input.formats.libsvm import SparseBlock
from verified_knn.cli.input.layout import Layout
from verified_knn.cli.input.sheet import RowBlock, Sheet, numbered
from verified_knn.spec import SparseVectors, exact
from verified_knn.spec.certificates import TrainingData
from verified_knn.spec.certificates.preparation import RawData, RawRow
from verified_knn.spec.certificates.readings import AS_WRITTEN


def raw_data(sheet: Sheet, blocks: Sequence[RowBlock], roles: Roles, layout: Layout) -> RawData:
    assert roles.label is not None
    reader = CellReader(sheet, roles, layout)
    rows = [row for block, first in numbered(blocks) for row in raw_rows(reader, block, first)]
    labels = [composed(cell) for block in blocks for cell in block.cells(roles.label)]
    if layout.missing is None and "" in labels:
        reader.note_empty_label(labels.index(""))
    reader.refuse_faults()
    return RawData(rows, labels, tuple(sheet.names[column] for column in roles.categorical))


def raw_rows(reader: CellReader, block: RowBlock, first: int) -> Iterator[RawRow]:
    numeric, values = reader.values(block, first, reader.roles.numeric)
    numbers = {text: exact(value) for text, value in values.items()}
    texts = [list(map(composed, block.cells(column))) for column in reader.roles.categorical]
    for row in range(len(block)):
        yield RawRow([numbers.get(cells[row]) for cells in numeric], [c[row] for c in texts])


def sparse_data(blocks: Sequence[RowBlock], roles: Roles) -> TrainingData:
    """A LIBSVM file, with no zero written out."""
    place = {column: j for j, column in enumerate(roles.numeric)}
    rows = (
        {place[column]: Decimal(text) for column, text in row if column in place}
        for block in blocks
        if isinstance(block, SparseBlock)
        for row in block.stored_cells()
    )
    labels = [label for block in blocks for label in block.cells(0)]
    return TrainingData(SparseVectors(rows, len(place)), labels, AS_WRITTEN)
