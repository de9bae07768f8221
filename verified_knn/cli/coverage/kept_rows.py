"""Compare the file that `harden` wrote with the rows that its certificate keeps."""

from pathlib import Path

from verified_knn.cli.coverage.claims import Claim, Mismatch, spells_or_equals
from verified_knn.cli.coverage.exact import exact_blocks
from verified_knn.cli.errors import listed, quoted
from verified_knn.cli.terminal import counted
from verified_knn.tables.formats import open_like
from verified_knn.tables.notation import folded
from verified_knn.tables.options import TableOptions
from verified_knn.tables.sheet import all_rows
from verified_knn.tables.source import Source


def compare_kept_rows(path: Path, claim: Claim, options: TableOptions) -> str:
    """The file must have every cell of those rows, in the training file's order."""
    train, numbers = claim.subject.sheet, claim.row_numbers()
    sheet = open_like(Source(path), train, options)
    if not all(map(_same_name, sheet.names, train.names)) or len(sheet.names) != len(train.names):
        raise Mismatch(path, [f"Its columns are {listed(sheet.names)}, not those of {train.path}"])
    width, kept = len(train.names), {numbers[row] for row in claim["kept"]}
    expected = [
        each for each in enumerate(all_rows(claim.subject.blocks, width)) if each[0] in kept
    ]
    found = list(all_rows(exact_blocks(sheet), width))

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


def _same(cell: str, text: str) -> bool:
    return cell == text or spells_or_equals(cell, text)


def _same_name(cell: str, name: str) -> bool:
    return _same(folded(cell), folded(name))
