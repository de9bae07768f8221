"""Comparing valid certificates with the files that came with them.

Each row of a file of queries needs a certificate about that very point. The table that `classify`
or `audit` wrote is compared cell by cell, and so are the rows that `harden` kept.
"""

import json
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from verified_knn._text.spreadsheet import EXPLANATION_HEADINGS, as_text, id_headings
from verified_knn._text.words import counted, listed, quoted
from verified_knn.check.claims import Claim, ClaimedBracket, ClaimedVote, query_key
from verified_knn.check.formats import indices_of, stored_values
from verified_knn.check.reader import FileCells, StatedQueries, TrainingFile, notation_of
from verified_knn.check.statement import describe_reading
from verified_knn.spec.certificates.preparation import MISSING
from verified_knn.spec.certificates.readings import RoundedCells, reread
from verified_knn.spec.certificates.table import NUMERIC, StatedColumn, StatedTable
from verified_knn.spec.embedding import exact
from verified_knn.tables.notation import composed, looks_numeric, value_of
from verified_knn.tables.options import TableError

_MOST_SHOWN = 20
# For each column that a certificate decides: whether the cell is right, and what would be.
Judged = dict[str, tuple[bool, str]]
_REQUIRED = {"prediction": ["row", "label"], "radius": ["row", "label", "lower", "upper"]}


class Mismatch(Exception):
    """A file says something other than the certificates. Each argument is a line about it."""

    def __init__(self, path: Path | None, faults: Sequence[str]) -> None:
        lines = list(faults[:_MOST_SHOWN])
        if more := len(faults) - len(lines):
            lines.append(f"there are {more:,} more differences")
        super().__init__(*(f"{path}: DOES NOT MATCH. {line}." for line in lines))


class Matches(NamedTuple):
    """The rows of a file of queries, each paired with a certificate.

    Attributes:
        claims: Each row's certificate, by the row's number.
        actual: Each row's label, or "" if it has none.
        rounding: The cells that the reading changes, if there are any.
    """

    queries: StatedQueries
    claims: dict[int, Claim]
    actual: Sequence[str]
    rounding: RoundedCells | None

    def describe(self, training: TrainingFile, most: int) -> Iterator[str]:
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


def match_queries(
    queries: StatedQueries, training: TrainingFile, claims: Sequence[Claim]
) -> Matches:
    """Pair each row with a certificate of its own, in any order, or raise `Mismatch`."""
    (file, table, numbers, keeps_whole), first = queries, claims[0]
    waiting: defaultdict[object, deque[Claim]] = defaultdict(deque)
    for claim in claims:
        waiting[claim.query].append(claim)
    recipe, is_left_out = first.model.recipe, first.query and first.query[1] is not None
    labels = next(map(file.texts, table.having("label")), [""] * file.size)
    categories = list(map(file.texts, table.having("category")))

    found, faults, rounded = {}, [], []
    for row, cells in enumerate(_numbers(queries, training, recipe.takes_gaps)):
        texts = [column[row] for column in categories]
        has_gap = any(x is None for _, x in cells.values()) or not MISSING.isdisjoint(texts)
        lacks_label = first.kind == "radius" and labels[row] in MISSING  # which an audit needs
        if (recipe.missing == "drop" and has_gap) or (recipe.missing and lacks_label):
            continue
        point: dict[int, Any] = {}
        for j, (text, cell) in cells.items():
            point[j] = x = cell and exact(cell)
            if x and not (keeps_whole and x.denominator == 1 and "e" not in text.lower()):
                try:
                    point[j] = reread(x, numbers)
                except OverflowError:
                    raise Mismatch(file.path, [f"Row {row} is too large for {numbers}"]) from None
                if point[j] != x:
                    rounded.append((row, j, x, point[j]))
        if some := waiting.get((query_key(point, texts, recipe), row if is_left_out else None)):
            found[row] = some.popleft()
        else:
            faults.append(f"Row {row} has no certificate of its own")
    faults += [f"No row is left for {claim.name}" for some in waiting.values() for claim in some]
    if faults:
        raise Mismatch(file.path, faults)
    # A query's label may be missing, unless it is audited or that text is a class.
    classes = training.data.labels if recipe.missing is None else ()
    unknown = () if first.kind == "radius" else MISSING.difference(classes)
    actual = ["" if label in unknown else label for label in labels]
    rounding = RoundedCells(len(rounded), *rounded[0]) if rounded else None
    return Matches(queries, found, actual, rounding)


def _numbers(
    queries: StatedQueries, training: TrainingFile, may_be_missing: bool
) -> Iterator[dict[int, tuple[str, Any]]]:
    """Yield the text and the value of each row's numbers, by their places among the features."""
    file, table = queries.file, queries.table
    if table.format == "libsvm":
        rows = stored_values(file, indices_of(file, training.table))
        yield from ({j: (text, Decimal(text)) for j, text in row.items()} for row in rows)
        return
    columns = table.having(*NUMERIC)
    if len(columns) != len(training.numeric):
        raise Mismatch(file.path, [f"It has {counted(len(columns), 'numeric feature')}"])
    read = [(file.cells(column), file.numbers(column, may_be_missing)) for column in columns]
    for row in range(file.size):
        yield {j: (cells[row], values[cells[row]]) for j, (cells, values) in enumerate(read)}


def _features(table: StatedTable) -> list[str]:
    return [column.name for column in table.having(*NUMERIC) + table.having("category")]


class AnswerRow(dict[str, str]):
    """A row of answers, by heading. Each method judges one cell against the right value."""

    def __missing__(self, name: str) -> str:
        return self.get(name.lower(), "")

    def text(self, name: str, right: str | None) -> Judged:
        """Judge a text, which may be escaped for a spreadsheet. `None` is a tie: an empty cell."""
        cell, text = self[name], composed(right or "")
        is_right = cell == as_text(text) or (cell == text and not text.startswith("'"))
        return {name: (is_right, "a tie" if right is None else quoted(text))}

    def flag(self, name: str, right: bool) -> Judged:
        return {name: (self[name].lower() == str(right).lower(), str(right).lower())}

    def number(self, name: str, right: Fraction | None, otherwise: str) -> Judged:
        """Judge a number, as a decimal or as a double. For `None` the cell must be `otherwise`."""
        if right is None:
            return {name: (self[name].lower() == otherwise, otherwise or "none")}
        value = value_of(self[name]) if looks_numeric(self[name]) else None
        shown = str(float(right)) if abs(right) < 10**300 else "a larger number"
        return {name: (value is not None and right in (value, float(value)), shown)}

    def json(self, name: str) -> Any:
        try:
            return json.loads(self[name], object_pairs_hook=sorted)
        except (ValueError, TypeError, RecursionError):
            return None


def compare_answers(
    file: FileCells, training: TrainingFile, claims: Sequence[Claim], matches: Matches | None
) -> Iterator[str]:
    """Yield sentences on what agrees in a table of answers, or raise `Mismatch`.

    Without `matches`, its rows and the claims are paired in order.
    """
    first = claims[0]
    # Letter case counts only where it tells two headings apart.
    alike = Counter(map(str.lower, file.names))
    keys = [name if alike[name.lower()] > 1 else name.lower() for name in file.names]
    if absent := [name for name in _REQUIRED[first.kind] if name not in keys]:
        command = "audit" if first.kind == "radius" else "classify"
        raise TableError(
            f"{file.path} has no column {listed(absent)}, so it is not the table that {command} "
            f"writes. Its columns are {listed(file.names, 20)}."
        )
    if "tied" in keys and first.kind == "prediction" and first.model.on_tie is None:
        raise TableError(
            f"{file.path} gives tied votes a label, and the certificates do not say by which rule. "
            "Pass --on-tie lowest or --on-tie nearest, as classify was given."
        )
    rows = _rows_by_number(file, keys)
    if matches is None and len(rows) != len(claims):
        counts = f"{counted(len(rows), 'row')}, for {counted(len(claims), 'certificate')}"
        raise Mismatch(file.path, [f"It has {counts}"])
    asked = matches.claims if matches else dict(zip(sorted(rows), claims, strict=True))
    faults = [f"Row {row} has no answer" for row in asked if row not in rows]
    faults += [f"Row {row} is not among the queries" for row in rows if row not in asked]

    names = next(map(training.file.texts, training.table.having("id")), range(training.file.size))
    ids = matches.queries.table.having("id") if matches else []
    copied = [matches.queries.file.cells(column) for column in ids if matches]
    explained = EXPLANATION_HEADINGS if set(EXPLANATION_HEADINGS) <= set(keys) else ()
    checked: dict[str, None] = {}
    for number in sorted(rows.keys() & asked.keys()):
        row, claim = rows[number], asked[number]
        if first.kind == "prediction":
            judged = _judge_vote(row, claim, names)
        else:
            judged = _judge_bracket(row, claim, training)
        if matches:
            judged = row.text("actual", matches.actual[number]) | judged
            own = (column.name * matches.queries.table.header for column in ids)
            headings = id_headings(own, ["row", *judged, *explained])
            for heading, cells in zip(headings, copied, strict=True):
                judged |= row.text(heading, cells[number])
        for name, (is_right, right) in judged.items():
            if (key := name if name in row else name.lower()) in row:
                checked[key] = None
                if not is_right:
                    place = f"Row {number}, column {quoted(name)}: it has {quoted(row[key])}"
                    faults.append(f"{place}, but {claim.name} and its query give {right}")
    if faults:
        raise Mismatch(file.path, faults)

    name_of = dict(zip(keys, file.names, strict=True))
    confirmed = listed([name_of[key] for key in checked], 12)
    agree = "its 1 row agrees" if len(rows) == 1 else f"all {len(rows):,} rows agree"
    yield f"{agree} with the certificates in {confirmed}."
    if others := [name_of[key] for key in keys if key not in checked and key != "row"]:
        yield f"nothing was checked in {listed(others, len(others))}."
    if matches is None:
        yield "the rows were paired in order. Only --queries shows which points they are about."


def _rows_by_number(file: FileCells, keys: Sequence[str]) -> dict[int, AnswerRow]:
    if repeated := [key for key, count in Counter(keys).items() if key and count > 1]:
        raise TableError(f"{file.path} has two columns named {quoted(repeated[0])}. Rename one.")
    if any(sum(map(bool, cells)) > 1 for cells in file.above):
        raise TableError(f"{file.path} has more than a title above its header. Remove those lines.")
    rows: dict[int, AnswerRow] = {}
    for cells in zip(*map(file.column, range(len(keys))), strict=True):
        row = AnswerRow(zip(keys, map(composed, cells), strict=True))
        number = value_of(row["row"]) if looks_numeric(row["row"]) else -1
        if number < 0 or number != int(number):
            where = file.place(len(rows), keys.index("row"))
            raise TableError(f"{where}: {quoted(row['row'])} is not the number of a row.")
        if rows.setdefault(int(number), row) is not row:
            raise Mismatch(file.path, [f"Row {row['row']} is answered twice"])
    return rows


def _judge_vote(row: AnswerRow, claim: Claim, names: Sequence[object]) -> Judged:
    vote: ClaimedVote = claim.outcome
    neighbors, stated = [names[number] for number in vote.rows], row.json("distances")
    lowest = -sys.float_info.max if vote.metric == "inner_product" else 0
    are_numbers = type(stated) is list and all(type(x) is float and x >= lowest for x in stated)
    return {
        **row.text("label", claim.model.answer(vote.leaders)),
        "votes": (row.json("votes") == sorted(vote.votes.items()), quoted(json.dumps(vote.votes))),
        **row.flag("determined", vote.is_determined),
        **row.flag("tied", len(vote.leaders) > 1),
        "neighbors": (row.json("neighbors") == neighbors, quoted(json.dumps(neighbors))),
        "distances": (are_numbers and vote.has_distances(stated), "other distances"),
    }


def _judge_bracket(row: AnswerRow, claim: Claim, training: TrainingFile) -> Judged:
    bracket: ClaimedBracket = claim.outcome
    example, width = bracket.example, len(training.numeric)
    has_example = bracket.upper is not None  # it is empty if every feature is a category
    judged = row.text("label", bracket.label)
    judged |= row.number("lower", bracket.lower, "inf") | row.number("upper", bracket.upper, "inf")
    judged |= row.flag("exact", bracket.is_exact and row["exact"].lower() != "false")
    example_label = claim.model.answer(bracket.example_leaders) if has_example else ""
    judged |= row.text("example_label", example_label)
    for j, column in enumerate(training.numeric):
        # An audit of an array calls its features x0, x1 and so on.
        name = f"example:{column.name}"
        name = f"example:x{j}" if name not in row and name.lower() not in row else name
        judged |= row.number(name, example[j] if example else None, "")
    assert claim.query is not None
    for column, text in zip(training.table.having("category"), claim.query[0][1], strict=True):
        name = f"example:{column.name}"
        judged |= row.text(name, text if has_example else "")
        if example and example[width:] != bracket.centre[width:]:
            judged[name] = False, "an example outside the query's categories"
    return judged


def compare_kept_rows(file: FileCells, training: TrainingFile, claim: Claim) -> str:
    """Say that a file has just the rows that a pruning keeps, in order, or raise `Mismatch`."""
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
        differences += [(row, j, *it) for row, it in pairs if not _is_same(*it, numeric.get(j))]

    size = f"It has {counted(file.size, 'row')}, but {claim.name} keeps {len(kept):,}"
    faults = [] if file.size == len(kept) else [size]
    for row, j, cell, text in sorted(differences)[:1]:  # after a missing row, all others differ
        faults.append(
            f"Row {row}, column {quoted(train.names[j])}: it has {quoted(cell)}, but the next kept "
            f"row, {kept[row]} of {train.path}, has {quoted(text)}"
        )
    if faults:
        raise Mismatch(file.path, faults)
    return f"it holds exactly the {counted(len(kept), 'row')} that the certificate keeps."


def _is_same(cell: str, text: str, numeric: StatedColumn | None) -> bool:
    """Compare two cells as text or, in a numeric feature, as numbers."""
    if cell == text or numeric is None:
        return cell == text
    try:
        return notation_of(numeric).read(cell) == notation_of(numeric).read(text)
    except ValueError:
        return False
