"""Compare the file that `harden` wrote with the rows that its certificate keeps."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from verified_knn.cli.coverage.claims import Claim, Mismatch, spells_or_equals
from verified_knn.cli.errors import listed, quoted
from verified_knn.cli.input.columns.names import folded
from verified_knn.cli.input.formats import open_sheet
from verified_knn.cli.input.formats.delimited import DelimitedSheet
from verified_knn.cli.input.layout import Layout
from verified_knn.cli.input.raw import exact_blocks
from verified_knn.cli.input.sheet import RowBlock
from verified_knn.cli.terminal import counted


def compare_kept_rows(path: Path, claim: Claim, layout: Layout) -> str:
    """The file must have every cell of those rows, in the training file's order."""
    train, numbers = claim.subject.sheet, claim.row_numbers()
    # CSV is copied as it was, and any other format is written as plain CSV.
    sheet = open_sheet(path, layout if isinstance(train, DelimitedSheet) else Layout(header=True))
    if not all(map(_same_name, sheet.names, train.names)) or len(sheet.names) != len(train.names):
        raise Mismatch(path, [f"Its columns are {listed(sheet.names)}, not those of {train.path}"])
    width, kept = len(train.names), {numbers[row] for row in claim["kept"]}
    expected = [each for each in enumerate(_rows(claim.subject.blocks, width)) if each[0] in kept]
    found = list(_rows(exact_blocks(sheet), width))

    faults = []
    if len(found) != len(kept):
        faults.append(f"It has {counted(len(found), 'row')}, but {claim.name} keeps {len(kept):,}")
    for row, (cells, (number, texts)) in enumerate(zip(found, expected, strict=False)):
        if differing := [j for j in range(width) if not _same(cells[j], texts[j])]:
            j = differing[0]
            faults.append(
                f"Row {row}, column {quoted(train.names[j])}: it has {quoted(cells[j])}, but the "
                f"next kept row, {number} of {train.path}, has {quoted(texts[j])}"
            )
            break  # after a missing row, every other one would differ too
    if faults:
        raise Mismatch(path, faults)
    return f"{path}: it holds exactly the {counted(len(kept), 'row')} that the certificate keeps."


def _rows(blocks: Iterable[RowBlock], width: int) -> Iterator[Sequence[str]]:
    for block in blocks:
        yield from zip(*map(block.cells, range(width)), strict=True)


def _same(cell: str, text: str) -> bool:
    return cell == text or spells_or_equals(cell, text)


def _same_name(cell: str, name: str) -> bool:
    return _same(folded(cell), folded(name))
