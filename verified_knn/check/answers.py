"""Comparing the table that `classify` or `audit` wrote with the certificates, cell by cell."""

import json
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from verified_knn._text.spreadsheet import EXPLANATION_HEADINGS, as_text, id_headings
from verified_knn._text.words import counted, listed, quoted
from verified_knn.check.claims import Claim
from verified_knn.check.queries import Matches, Mismatch
from verified_knn.check.reader import File, Training
from verified_knn.spec.certificates.outcomes import ClaimedBracket, ClaimedVote
from verified_knn.tables.notation import composed, looks_numeric, value_of
from verified_knn.tables.options import TableError

# For each column that a certificate decides: whether the cell is right, and what would be.
Judged = dict[str, tuple[bool, str]]
_REQUIRED = {"prediction": ["row", "label"], "radius": ["row", "label", "lower", "upper"]}


class Row(dict[str, str]):
    """One row's cells by their headings in lower case. Each method judges one of them."""

    def __missing__(self, name: str) -> str:
        return self.get(name.lower(), "")

    def text(self, name: str, right: str | None) -> Judged:
        """A text may have been guarded from a spreadsheet. `None` is a tie, and an empty cell."""
        cell, text = self[name], composed(right or "")
        is_right = cell == as_text(text) or (cell == text and not text.startswith("'"))
        return {name: (is_right, "a tie" if right is None else quoted(text))}

    def flag(self, name: str, right: bool) -> Judged:
        return {name: (self[name].lower() == str(right).lower(), str(right).lower())}

    def number(self, name: str, right: Fraction | None, otherwise: str) -> Judged:
        """A cell stands for its decimal, or for the double that prints as it."""
        if right is None:
            return {name: (self[name].lower() == otherwise, otherwise or "none")}
        value = value_of(self[name]) if looks_numeric(self[name]) else None
        return {name: (value is not None and right in (value, float(value)), str(_shown(right)))}

    def json(self, name: str) -> Any:
        try:
            return json.loads(self[name], object_pairs_hook=sorted)
        except (ValueError, TypeError, RecursionError):
            return None


def compare_answers(
    file: File, training: Training, claims: Sequence[Claim], matches: Matches | None
) -> Iterator[str]:
    """Yield sentences on what agrees. Without `matches`, rows and claims are paired in order."""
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
        judged = (
            _vote(row, claim, names)
            if first.kind == "prediction"
            else _bracket(row, claim, training)
        )
        if matches:
            judged = row.text("actual", matches.actual[number]) | judged
            own = (column.name * matches.queries.table.header for column in ids)
            headings = id_headings(own, ["row", *judged, *explained])
            for heading, cells in zip(headings, copied, strict=True):
                judged |= row.text(heading, cells[number])
        for name, (is_right, right) in judged.items():
            if (key := name if name in row else name.lower()) in row:
                checked[key] = None
                place = f"Row {number}, column {quoted(name)}: it has {quoted(row[key])}"
                faults += [f"{place}, but {claim.name} and its query give {right}"] * (not is_right)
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


def _rows_by_number(file: File, keys: Sequence[str]) -> dict[int, Row]:
    if repeated := [key for key, count in Counter(keys).items() if key and count > 1]:
        raise TableError(f"{file.path} has two columns named {quoted(repeated[0])}. Rename one.")
    if any(sum(map(bool, cells)) > 1 for cells in file.above):
        raise TableError(f"{file.path} has more than a title above its header. Remove those lines.")
    rows: dict[int, Row] = {}
    for cells in zip(*map(file.column, range(len(keys))), strict=True):
        row = Row(zip(keys, map(composed, cells), strict=True))
        number = value_of(row["row"]) if looks_numeric(row["row"]) else -1
        if number < 0 or number != int(number):
            where = file.place(len(rows), keys.index("row"))
            raise TableError(f"{where}: {quoted(row['row'])} is not the number of a row.")
        if rows.setdefault(int(number), row) is not row:
            raise Mismatch(file.path, [f"Row {row['row']} is answered twice"])
    return rows


def _vote(row: Row, claim: Claim, names: Sequence[object]) -> Judged:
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


def _bracket(row: Row, claim: Claim, training: Training) -> Judged:
    bracket: ClaimedBracket = claim.outcome
    example, width = bracket.example, len(training.numeric)
    has_example = bracket.upper is not None  # it is empty if every feature is a category
    judged = row.text("label", bracket.label)
    judged |= row.number("lower", bracket.lower, "inf") | row.number("upper", bracket.upper, "inf")
    judged |= row.flag("exact", bracket.is_exact and row["exact"].lower() != "false")
    judged |= row.text(
        "example_label", claim.model.answer(bracket.example_leaders) if has_example else ""
    )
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


def _shown(number: Fraction) -> object:
    return float(number) if abs(number) < 10**300 else "a larger number"
