"""What each column of a table of answers must hold, given its row's certificate."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

from verified_knn.cli.coverage.claims import Claim, limits_of, spells
from verified_knn.cli.errors import quoted
from verified_knn.spec import Oracle, first_rows
from verified_knn.spec.certificates.weighted import weighted_vote
from verified_knn.spec.distances import Distances
from verified_knn.spec.votes import vote
from verified_knn.tables.notation import looks_numeric, value_of

Cells = dict[str, str]
Differences = Iterator[tuple[str, str]]  # a column, and what it should hold

DISTANCE_ULPS = 4  # a distance between decimals or scaled numbers is rounded more than once


class PredictionColumns:
    command, required = "classify", ("label",)
    names = ("label", "votes", "determined", "tied", "neighbors", "distances")

    def __init__(self, first: Claim) -> None:
        self._first, self._data = first, first.data

    def differences(self, cells: Cells, claim: Claim) -> Differences:
        rows, label = claim["rows"], claim["label"]
        labels = [self._data.labels[row] for row in rows]
        if label is not None and not spells(cells["label"], label):
            yield "label", quoted(label)
        elif label is None and cells["label"]:
            # A tie may be settled only in a table that marks it, and only for a tied class.
            leaders = self._leaders(claim, labels) if "tied" in cells else []
            if not any(spells(cells["label"], leader) for leader in leaders):
                yield "label", "a tie" + " between other classes" * bool(leaders)
        for name, flag in (("determined", claim["determined"]), ("tied", label is None)):
            if cells.get(name, str(flag)).lower() != str(flag).lower():
                yield name, str(flag).lower()
        if "votes" in cells and _json(cells["votes"]) != (votes := dict(Counter(labels))):
            yield "votes", quoted(json.dumps(votes))
        if "neighbors" in cells:
            names = [self._row_names[row] for row in rows]
            if _json(cells["neighbors"]) != names:
                yield "neighbors", quoted(json.dumps(names))
        if "distances" in cells and (reported := claim["reported_distances"]) is not None:
            stated = claim.fields.numbers_or_nulls("reported_distances", len(reported))
            doubles = [math.inf if x is None else x for x in stated]
            if _json(cells["distances"]) != doubles:
                yield "distances", quoted(json.dumps(reported))
        elif "distances" in cells:
            true = list(map(self._distances(claim).rounded_up, range(len(rows))))
            if not _are_near(_json(cells["distances"]), true):
                yield "distances", quoted(json.dumps(true))

    @cached_property
    def _row_names(self) -> Sequence[object]:
        names = self._first.subject.row_names()
        return [names[row] for row in self._first.row_numbers()]

    def _distances(self, claim: Claim) -> Distances:
        """To its neighbours, by their places."""
        data, query = self._data, claim.query
        oracle = Oracle(data.table(data.rows[row] for row in claim["rows"]), claim["metric"])
        return oracle.distances({column: x for column, x in query.items() if x})

    def _leaders(self, claim: Claim, labels: Sequence[str]) -> list[str]:
        """The classes that no other class beats."""
        distances = self._distances(claim)

        def winner(*pair: str) -> str | None:
            places = [i for i, label in enumerate(labels) if label in pair]
            if claim["weights"] == "uniform":
                return vote([labels[i] for i in places])
            return weighted_vote(distances, labels, places)

        return [a for a in set(labels) if all(winner(a, b) in (a, None) for b in set(labels))]


class RadiusColumns:
    """The examples' columns go by the features' names, or else in the order of the bracket's."""

    command, required = "audit", ("label", "lower", "upper")

    def __init__(self, claims: Sequence[Claim], header: Sequence[str]) -> None:
        first = claims[0]
        self._data = first.data
        self._ranges = [(min(cells), max(cells)) for cells in zip(*self._data.points, strict=True)]
        self._features = [name for name in header if name.lower().startswith("example:")]
        self._categorical: list[str] = []
        names, roles = first.subject.sheet.names, first.subject.roles
        named = [f"example:{names[column]}" for column in roles.features]
        if first.is_in_file_units and set(named) <= set(self._features):
            self._features = named[: len(roles.numeric)]
            self._categorical = named[len(roles.numeric) :]
        self.names = (*self.required, "exact", "example_label", *self._features, *self._categorical)
        # The highest class wins no tie, so its claims alone do not show how ties are settled.
        one_class = len({claim["label"] for claim in claims}) == 1
        self._may_settle_ties = one_class or any(claim["wins_ties_with"] for claim in claims)

    def differences(self, cells: Cells, claim: Claim) -> Differences:
        if not spells(cells["label"], claim["label"] or ""):
            yield "label", "a tie" if claim["label"] is None else quoted(claim["label"])
        bracket = claim.bracket
        for name in ("lower", "upper"):
            bound = bracket.number_or_null(name)
            if not (cells[name].lower() == "inf" if bound is None else _is(cells[name], bound)):
                yield name, "inf" if bound is None else bracket.quote(name)
        if cells.get("exact", "false").lower() != "false" and not (
            cells["exact"].lower() == "true" and self._has_closed(claim)
        ):
            yield "exact", "false"
        example = claim.example
        flipped = self._labels_at(claim.fields.numbers("example"), claim) if example else [""]
        if "example_label" in cells and not any(spells(cells["example_label"], x) for x in flipped):
            yield "example_label", quoted(flipped[0])
        for column, name in enumerate(self._features):
            x = example[column] if column < len(example) else None
            if not (cells[name] == "" if x is None else _is(cells[name], x)):
                yield name, "none" if x is None else repr(float(x))
        if self._categorical:
            yield from self._categories(cells, claim, example)

    def _categories(self, cells: Cells, claim: Claim, example: Sequence[Fraction]) -> Differences:
        """The table gives the query's own, so the example's one-hot columns must not have moved."""
        width = len(self._features)
        has_moved = bool(example) and list(example[width:]) != list(claim.centre[width:])
        for name, text in zip(self._categorical, claim.asked[1], strict=True):
            if has_moved:
                yield name, "an example outside the query's categories"
            elif not spells(cells[name], text if example else ""):
                yield name, quoted(text) if example else "none"

    def _labels_at(self, point: Sequence[Fraction], claim: Claim) -> list[str]:
        """What the table may give as the answer there. A tie is ""."""
        nearest = first_rows(self._data.oracle(claim["metric"]).distances(point), claim["k"])
        votes = Counter(self._data.labels[row] for row in nearest)
        leaders = [label for label, count in votes.items() if count == max(votes.values())]
        if len(leaders) == 1:
            return leaders
        if claim["label"] is None or not self._may_settle_ties:
            return [""]
        return ["", *set(leaders) - {claim["label"], *(claim["wins_ties_with"] or ())}]

    def _has_closed(self, claim: Claim) -> bool:
        """To two millionths, or to a little more than a search in doubles can resolve."""
        lower, upper = map(claim.bracket.number_or_null, ("lower", "upper"))
        if lower is None or upper is None:
            return lower is None
        sides = list(zip(claim.fields.numbers("example"), self._ranges, strict=True))
        reach = sum(max(x - low, high - x) for x, (low, high) in sides)
        size = sum(max(abs(x), -low, high) for x, (low, high) in sides)
        units = (each.unit for each in limits_of(claim.fields) if not each.is_still)
        unresolved = (Fraction(reach, 2**38) + Fraction(size, 2**48)) / min(units, default=1)
        if claim.has_raw_bracket or claim.recipe.scale:  # a raw number is a double too
            raw = zip(claim.example, claim.limits, strict=True)
            unresolved += sum(abs(x) / each.unit / 2**46 for x, each in raw if not each.is_still)
        return upper - lower <= lower / 500_000 + unresolved


def _json(cell: str) -> Any:
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        return None


def _are_near(stated: Any, true: Sequence[float]) -> bool:
    if not isinstance(stated, list) or len(stated) != len(true):
        return False
    return all(
        a == b
        or (type(a) is float and 0 < b < math.inf and abs(a - b) <= DISTANCE_ULPS * math.ulp(b))
        for a, b in zip(stated, true, strict=True)
    )


def _is(cell: str, number: Fraction) -> bool:
    """As written, or as the double that it stands for."""
    return looks_numeric(cell) and number in (value_of(cell), float(value_of(cell)))
