"""Pairing each row of a file of queries with a certificate about that very point."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from verified_knn._text.words import counted, quoted
from verified_knn.check.claims import Claim
from verified_knn.check.reader import File, Training
from verified_knn.check.statement import describe_reading
from verified_knn.spec.certificates.outcomes import point_of
from verified_knn.spec.certificates.preparation import MISSING
from verified_knn.spec.certificates.readings import RoundedCells, reread
from verified_knn.spec.certificates.table import NUMERIC, StatedColumn, StatedTable
from verified_knn.spec.embedding import exact

_MOST_SHOWN = 20


class Mismatch(Exception):
    """A file says something other than the certificates. Each argument is a line about it."""

    def __init__(self, path: Path | None, faults: Sequence[str]) -> None:
        more = [f"there are {len(faults) - _MOST_SHOWN:,} more differences"]
        lines = [*faults[:_MOST_SHOWN], *more * (len(faults) > _MOST_SHOWN)]
        super().__init__(*(f"{path}: DOES NOT MATCH. {line}." for line in lines))


class StatedQueries(NamedTuple):
    """How to read a file of queries. `table` has the features in the order of the model's.

    With `keeps_whole`, a whole number that is written out in full is not rounded.
    """

    file: File
    table: StatedTable
    numbers: str
    keeps_whole: bool


class Matches(NamedTuple):
    """`claims` has each row's certificate, and `actual` its label or "", by the row's number."""

    queries: StatedQueries
    claims: dict[int, Claim]
    actual: Sequence[str]
    rounding: RoundedCells | None

    def describe(self, training: Training, most: int) -> Iterator[str]:
        file, table, numbers, _ = self.queries
        yield f"the certificates cover exactly its {counted(len(self.claims), 'row')}."
        if dropped := file.size - len(self.claims):
            yield f"--missing left out {counted(dropped, 'more row')}."
        yield from describe_reading(table, most)
        pairs = zip(*(_features(each) for each in (training.table, table)), strict=False)
        if others := [f"{quoted(a)} from {quoted(b)}" for a, b in pairs if a != b]:
            yield f"the model takes {', '.join(others[:most])}{', ...' * (len(others) > most)}."
        if rounding := self.rounding:
            place = f"row {rounding.row}, column {quoted(training.numeric[rounding.column].name)}"
            yield f"its numbers are read as {numbers}, which {rounding.describe(place)}."


def match_queries(queries: StatedQueries, training: Training, claims: Sequence[Claim]) -> Matches:
    """Equal rows need a certificate each. The order of the certificates does not matter."""
    (file, table, numbers, keeps_whole), first = queries, claims[0]
    waiting: defaultdict[object, deque[Claim]] = defaultdict(deque)
    for claim in claims:
        waiting[claim.query].append(claim)
    recipe, is_left_out = first.model.recipe, first.query and first.query[1] is not None
    missing = recipe.missing
    labels = next(map(file.texts, table.having("label")), [""] * file.size)
    categories = list(map(file.texts, table.having("category")))

    found, faults, rounded = {}, [], []
    for row, cells in enumerate(_numbers(queries, training, recipe.takes_gaps)):
        texts = [column[row] for column in categories]
        has_gap = any(x is None for _, x in cells.values()) or not MISSING.isdisjoint(texts)
        lacks_label = first.kind == "radius" and labels[row] in MISSING  # which an audit needs
        if (missing == "drop" and has_gap) or (missing and lacks_label):
            continue
        point: dict[int, Any] = {}
        for j, (text, cell) in cells.items():
            point[j] = x = cell and exact(cell)
            if x and not (keeps_whole and x.denominator == 1 and "e" not in text.lower()):
                try:
                    point[j] = reread(x, numbers)
                except OverflowError:
                    raise Mismatch(file.path, [f"Row {row} is too large for {numbers}"]) from None
                rounded += [(row, j, x, point[j])] * (point[j] != x)
        if some := waiting.get((point_of(point, texts, recipe), row if is_left_out else None)):
            found[row] = some.popleft()
        else:
            faults.append(f"Row {row} has no certificate of its own")
    faults += [f"No row is left for {claim.name}" for some in waiting.values() for claim in some]
    if faults:
        raise Mismatch(file.path, faults)
    # A query's label may be missing, unless it is audited or that text is a class.
    classes = training.data.labels if missing is None else ()
    unknown = () if first.kind == "radius" else MISSING.difference(classes)
    actual = ["" if label in unknown else label for label in labels]
    return Matches(
        queries, found, actual, RoundedCells(len(rounded), *rounded[0]) if rounded else None
    )


def _numbers(
    queries: StatedQueries, training: Training, may_be_missing: bool
) -> Iterator[dict[int, tuple[str, Any]]]:
    """Yield the text and the value of each row's numbers, by their places among the features."""
    file, table = queries.file, queries.table
    if table.format == "libsvm":
        from verified_knn.check.formats import indices_of, stored_values

        rows = stored_values(file, indices_of(file, training.table))
        yield from ({j: (text, Decimal(text)) for j, text in row.items()} for row in rows)
        return
    columns: list[StatedColumn] = table.having(*NUMERIC)
    if len(columns) != len(training.numeric):
        raise Mismatch(file.path, [f"It has {counted(len(columns), 'numeric feature')}"])
    read = [(file.cells(column), file.numbers(column, may_be_missing)) for column in columns]
    for row in range(file.size):
        yield {j: (cells[row], values[cells[row]]) for j, (cells, values) in enumerate(read)}


def _features(table: StatedTable) -> list[str]:
    return [column.name for column in table.having(*NUMERIC) + table.having("category")]
