"""Give each row of a file of queries the certificate that is about it."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from attrs import evolve

from verified_knn.cli.coverage.claims import Claim, Mismatch, point_of
from verified_knn.cli.input.cells import CellReader, composed
from verified_knn.cli.input.columns.matching import open_queries
from verified_knn.cli.input.columns.roles import Roles
from verified_knn.cli.input.formats.libsvm import SparseBlock
from verified_knn.cli.input.layout import Layout
from verified_knn.cli.input.raw import exact_blocks, raw_rows, sparse_rows
from verified_knn.cli.input.sheet import Sheet, numbered
from verified_knn.spec import exact
from verified_knn.spec.certificates.preparation import MISSING, RawRow, is_kept
from verified_knn.spec.certificates.readings import AS_WRITTEN, NARROW, first_loss, reread


class QueryRow(NamedTuple):
    """`actual` is its label in the file, or "" if it has none."""

    claim: Claim
    actual: str
    ids: Sequence[str]


class Matches(NamedTuple):
    """`rows` goes by the row numbers of the file."""

    sheet: Sheet
    roles: Roles
    rows: dict[int, QueryRow]
    dropped: int


def match_queries(
    path: Path, claims: Sequence[Claim], layout: Layout, allow_rounding: bool
) -> Matches:
    """Equal rows need a certificate each. The order of the certificates does not matter."""
    first = claims[0]
    layout = evolve(layout, missing=first.recipe.missing)
    sheet, roles = open_queries(path, first.subject.sheet, first.subject.roles, layout)
    reader, classes = CellReader(sheet, roles, layout), set(first.subject.data.labels)
    waiting: defaultdict[object, deque[Claim]] = defaultdict(deque)
    for claim in claims:
        waiting[claim.asked, claim["left_out"]].append(claim)

    rows, faults, dropped = {}, [], 0
    for block, start in numbered(exact_blocks(sheet)):
        labels = [""] * len(block) if roles.label is None else block.cells(roles.label)
        ids = [block.cells(column) for column in roles.ids]
        for i, (numbers, texts) in enumerate(_points(reader, block, start)):
            row, actual = start + i, composed(labels[i])
            # Only an audit needs its rows' labels.
            label = actual if first.kind == "radius" else "any"
            if layout.missing and not is_kept(
                RawRow([*numbers.values()], texts), label, layout.missing
            ):
                dropped += 1
                continue
            read = _read(numbers, first, allow_rounding)
            left_out = None if first["left_out"] is None else row
            if read is None:
                faults.append(f"Row {row} loses digits when it is read as {first.numbers}")
            elif found := waiting.get((point_of(read, texts), left_out)):
                known = "" if actual in MISSING and actual not in classes else actual
                rows[row] = QueryRow(found.popleft(), known, [cells[i] for cells in ids])
            else:
                faults.append(f"Row {row} has no certificate of its own")
    reader.refuse_faults()
    faults += [f"No row is left for {claim.name}" for some in waiting.values() for claim in some]
    if faults:
        raise Mismatch(path, faults)
    return Matches(sheet, roles, rows, dropped)


def _points(
    reader: CellReader, block: Any, start: int
) -> Iterator[tuple[dict[int, Any], Sequence[str]]]:
    if isinstance(block, SparseBlock):
        for row in sparse_rows([block], reader.roles):
            yield {column: exact(x) for column, x in row.items()}, ()
    else:
        for raw in raw_rows(reader, block, start):
            yield dict(enumerate(raw.numbers)), raw.texts


def _read(numbers: dict[int, Any], claim: Claim, allow_rounding: bool) -> dict[int, Any] | None:
    """A query is read as the training data is. A command's preparation records it as written."""
    is_recorded = not (claim.recipe.is_empty or claim.recipe.columns)
    if claim.numbers == AS_WRITTEN or is_recorded or None in numbers.values():
        return numbers
    try:
        read = {column: reread(x, claim.numbers) for column, x in numbers.items()}
    except OverflowError:
        return None
    must_keep_digits = claim.numbers in NARROW and not allow_rounding
    return None if must_keep_digits and first_loss([numbers], [read]) else read
