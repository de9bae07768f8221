"""Comparing the file that `harden` wrote with the rows that its certificate keeps."""

from verified_knn._text.words import counted, listed, quoted
from verified_knn.check.claims import Claim
from verified_knn.check.queries import Mismatch
from verified_knn.check.reader import File, Training, notation_of
from verified_knn.spec.certificates.table import StatedColumn


def compare_kept_rows(file: File, training: Training, claim: Claim) -> str:
    """The file must have every cell of those rows, in the training file's order."""
    train, kept = training.file, claim.outcome
    if [name.casefold() for name in file.names] != [name.casefold() for name in train.names]:
        problem = f"Its columns are {listed(file.names)}, not those of {train.path}"
        raise Mismatch(file.path, [problem])
    if any(sum(map(bool, cells)) > 1 and cells not in train.above for cells in file.above):
        raise Mismatch(file.path, [f"It has rows above its table that {train.path} has not"])
    numeric, differences = {column.place: column for column in training.numeric}, []
    for j in range(len(train.names)):
        texts = train.column(j)
        pairs = enumerate(zip(file.column(j), map(texts.__getitem__, kept), strict=False))
        differences += [(row, j, a, b) for row, (a, b) in pairs if not _same(a, b, numeric.get(j))]

    size = f"It has {counted(file.size, 'row')}, but {claim.name} keeps {len(kept):,}"
    faults = [size] * (file.size != len(kept))
    for row, j, cell, text in sorted(differences)[:1]:  # after a missing row, all others differ
        faults.append(
            f"Row {row}, column {quoted(train.names[j])}: it has {quoted(cell)}, but the next kept "
            f"row, {kept[row]} of {train.path}, has {quoted(text)}"
        )
    if faults:
        raise Mismatch(file.path, faults)
    return f"it holds exactly the {counted(len(kept), 'row')} that the certificate keeps."


def _same(cell: str, text: str, numeric: StatedColumn | None) -> bool:
    """A numeric feature may spell its number in another way. Any other cell is text."""
    if cell == text or numeric is None:
        return cell == text
    try:
        return notation_of(numeric).read(cell) == notation_of(numeric).read(text)
    except ValueError:
        return False
