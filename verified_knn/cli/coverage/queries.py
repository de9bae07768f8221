"""Give each row of a file of queries the certificate that is about it."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from verified_knn.cli.coverage.claims import Claim, Mismatch, point_of
from verified_knn.cli.coverage.exact import column_of, exact_blocks, raw_rows, sparse_rows
from verified_knn.spec import exact
from verified_knn.spec.certificates.preparation import MISSING, RawRow, is_kept
from verified_knn.spec.certificates.readings import AS_WRITTEN, NARROW, first_loss, reread
from verified_knn.tables.matching import match_roles, open_queries
from verified_knn.tables.notation import Spellings
from verified_knn.tables.options import TableOptions
from verified_knn.tables.roles import Roles
from verified_knn.tables.sheet import RowBlock, Sheet
from verified_knn.tables.source import Source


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
    path: Path, claims: Sequence[Claim], options: TableOptions, allow_rounding: bool
) -> Matches:
    """Equal rows need a certificate each. The order of the certificates does not matter."""
    first, subject = claims[0], claims[0].subject
    sheet = open_queries(Source(path), subject.sheet, options)
    if not (blocks := exact_blocks(sheet)):
        raise sheet.no_rows_error()
    roles = match_roles(sheet, blocks[0], subject.sheet, subject.roles, options)
    waiting: defaultdict[object, deque[Claim]] = defaultdict(deque)
    for claim in claims:
        waiting[claim.asked, claim["left_out"]].append(claim)

    classes, missing = set(subject.data.labels), first.recipe.missing
    as_class, *as_category = (Spellings(texts, subject.merges) for texts in subject.known_texts())
    labels = column_of(blocks, roles.label)
    ids = [column_of(blocks, column) for column in roles.ids]
    rows, faults, dropped = {}, [], 0
    for row, (numbers, texts) in enumerate(_points(sheet, blocks, roles, first, options)):
        actual = as_class(labels[row])
        label = actual if first.kind == "radius" else "any"  # only an audit needs its rows' labels
        if missing and not is_kept(RawRow([*numbers.values()], texts), label, missing):
            dropped += 1
            continue
        readings = _readings(numbers, first, allow_rounding)
        spellings = [spell(text) for spell, text in zip(as_category, texts, strict=True)], texts
        left_out = None if first["left_out"] is None else row
        keys = ((point_of(*each), left_out) for each in product(readings, spellings))
        if not readings:
            faults.append(f"Row {row} loses digits when it is read as {first.numbers}")
        elif found := next(filter(None, map(waiting.get, keys)), None):
            known = "" if actual in MISSING and actual not in classes else actual
            rows[row] = QueryRow(found.popleft(), known, [cells[row] for cells in ids])
        else:
            faults.append(f"Row {row} has no certificate of its own")
    faults += [f"No row is left for {claim.name}" for some in waiting.values() for claim in some]
    if faults:
        raise Mismatch(path, faults)
    return Matches(sheet, roles, rows, dropped)


def _points(
    sheet: Sheet, blocks: list[RowBlock], roles: Roles, claim: Claim, options: TableOptions
) -> Iterator[tuple[dict[int, Any], Sequence[str]]]:
    if not sheet.is_sparse:
        for raw in raw_rows(sheet, blocks, roles, claim.recipe.missing is not None):
            yield dict(enumerate(raw.numbers)), raw.texts
        return
    # The indices that only the queries have are features too.
    more = range(len(claim.subject.sheet.names), len(sheet.names) * (not options.features))
    for row in sparse_rows(blocks, [*roles.numeric, *more], claim.subject.by_doubles):
        yield {column: exact(x) for column, x in row.items()}, ()


def _readings(numbers: dict[int, Any], claim: Claim, allow_rounding: bool) -> list[dict[int, Any]]:
    """The values that a certificate may give these cells: as it reads the training data."""
    if claim.numbers == AS_WRITTEN:
        return [numbers]
    try:
        read: dict[int, Any] = {
            j: None if x is None else reread(x, claim.numbers) for j, x in numbers.items()
        }
    except OverflowError:
        return []
    if claim.numbers in NARROW:
        return [read] if allow_rounding or not first_loss([numbers], [read]) else []
    # The commands round no whole number of a query.
    return [{j: x if x and x.denominator == 1 else read[j] for j, x in numbers.items()}, read]
