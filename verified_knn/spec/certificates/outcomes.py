"""What a confirmed certificate says, in the terms of the file: its query and its answer."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from verified_knn.spec.certificates.checker import Confirmed
from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import Fields
from verified_knn.spec.certificates.prediction import leading_classes, read_query, read_question
from verified_knn.spec.certificates.preparation import Recipe
from verified_knn.spec.certificates.radius import example_voters
from verified_knn.spec.certificates.readings import reread
from verified_knn.spec.embedding import Exact
from verified_knn.spec.points import nonzeros
from verified_knn.spec.proved import generated
from verified_knn.spec.proved.values import Ratio, constant, ratio
from verified_knn.spec.votes import leaders

# A query's numbers that are not 0, by column, and its categories. A missing cell is None.
Point = tuple[frozenset[tuple[int, Exact | None]], tuple[str | None, ...]]


def point_of(numbers: Mapping[int, Any], texts: Sequence[str], recipe: Recipe) -> Point:
    categories = tuple(recipe.category(place, text) for place, text in enumerate(texts))
    return frozenset((j, x) for j, x in numbers.items() if x != 0), categories


def query_of(confirmed: Confirmed) -> Point:
    """Return the query as the model reads it, before any other step."""
    recipe = confirmed.model.recipe
    if confirmed.query is None:
        claim, width = confirmed.fields.object("claim"), confirmed.prepared.points.width
        return point_of(nonzeros(read_query(claim, width)), (), recipe)
    read = {j: x and reread(x, recipe.numbers) for j, x in enumerate(confirmed.query.numbers)}
    return point_of(read, confirmed.query.texts, recipe)


class ClaimedVote(NamedTuple):
    """The outcome of a prediction.

    Attributes:
        leaders: The classes that no other beats, by their nearest rows.
        rows: The neighbours' numbers in the training file.
        scores: The distance to each, as the generated checker measures it.
        distances: Those that the search reported, if the certificate has them.
    """

    leaders: Sequence[str]
    votes: Mapping[str, int]
    is_determined: bool
    rows: Sequence[int]
    metric: str
    scores: Sequence[Ratio]
    distances: list[Fraction | float] | None

    @classmethod
    def of(cls, confirmed: Confirmed) -> "ClaimedVote":
        claim, data = confirmed.fields.object("claim"), confirmed.prepared.points
        rows, distances = claim.rows("rows", len(data)), None
        scores = list(map(generated.scores(data.index, read_question(claim, data)), rows))
        if "reported_distances" in claim:
            reported = claim.numbers_or_nulls("reported_distances", len(rows))
            distances = [math.inf if x is None else x for x in reported]
        return cls(
            leading_classes(claim, data, dict(zip(rows, scores, strict=True))),
            dict(Counter(data.labels[row] for row in rows)),
            claim.flag("determined"),
            [confirmed.prepared.rows[row] for row in rows],
            claim.text("metric"),
            scores,
            distances,
        )

    def has_distances(self, stated: Sequence[float]) -> bool:
        """Whether they are the reported ones or, if none were reported, could have been."""
        if self.distances is not None or len(stated) != len(self.scores):
            return self.distances == stated
        claims = (("Near", ratio(Fraction(x))) if x < math.inf else ("Overflow",) for x in stated)
        pairs = zip(self.scores, claims, strict=True)
        return all(generated.check_distance(constant(self.metric), *pair) for pair in pairs)


class Limit(NamedTuple):
    """How one column of a radius's query may change."""

    unit: Fraction
    low: Fraction | None
    high: Fraction | None

    @property
    def is_still(self) -> bool:
        return self.low is not None and self.low == self.high


class ClaimedBracket(NamedTuple):
    """The outcome of a radius, in the file's own units. An end that is `None` is infinite.

    Attributes:
        centre, limits, example: For each numeric feature, and then for each one-hot column that
            the bracket speaks of. `example` is empty if there is none. `centre` is `None` where a
            pipeline fills the cell in, and `example` where the cell is missing.
        example_leaders: The classes that lead the vote at the example.
    """

    label: str | None
    lower: Fraction | None
    upper: Fraction | None
    is_exact: bool
    centre: Sequence[Fraction | None]
    limits: Sequence[Limit]
    example: Sequence[Fraction | None]
    example_leaders: Sequence[str]

    @classmethod
    def of(cls, confirmed: Confirmed, with_leaders: bool) -> "ClaimedBracket":
        fields, (fitted, data, *_) = confirmed.fields, confirmed.prepared
        claim, stated = fields.object("claim"), _in_raw_units(fields)
        limits = _limits(stated)
        example: list[Any] = []
        if not stated.is_null("example"):
            example = list(stated.numbers_or_nulls("example", len(limits)))
        if "raw" in fields and confirmed.query is not None:
            centre: list[Any] = fitted.filled(confirmed.query)
            for column in fitted.recipe.columns:
                if not column.is_category and centre[column.source] in dict(column.values):
                    centre[column.source] = None
        else:
            centre = list(claim.numbers("query"))
            for j, (factor, shift) in enumerate(zip(fitted.factors, fitted.shifts, strict=True)):
                unit, *sides = limits[j]
                low, high = (None if x is None else (x + shift) / factor for x in sides)
                limits[j] = Limit(unit / factor, low, high)
                for point in filter(None, (centre, example)):
                    point[j] = (point[j] + shift) / factor
        voters = (
            example_voters(claim, data) if with_leaders and not stated.is_null("example") else ()
        )
        leading = leaders(data.labels[row] for row in voters)
        lower, upper = map(stated.number_or_null, ("lower", "upper"))
        label, is_closed = claim.text_or_null("label"), is_exact(fields, data)
        return cls(label, lower, upper, is_closed, centre, limits, example, leading)


def is_exact(certificate: Fields, data: TrainingData) -> bool:
    """Whether a radius's bracket has closed, as the format defines that.

    Its width may be two millionths of `lower`, plus a billionth of the narrowest range that the
    training rows have in a feature that can move. So no other feature can loosen the test.
    """
    lower, upper = map(_in_raw_units(certificate).number_or_null, ("lower", "upper"))
    if lower is None or upper is None:
        return lower is None
    columns = zip(data.ranges, _limits(certificate.object("claim")), strict=True)
    ranges = (size / limit.unit for size, limit in columns if size and not limit.is_still)
    return upper - lower <= lower / 500_000 + min(ranges, default=Fraction(0)) / 10**9


def _in_raw_units(certificate: Fields) -> Fields:
    return certificate.object("raw" if "raw" in certificate else "claim")


def _limits(bracket: Fields) -> list[Limit]:
    scale = bracket.numbers("scale")
    sides = (bracket.numbers_or_nulls(side, len(scale)) for side in ("low", "high"))
    return list(map(Limit, scale, *sides))
