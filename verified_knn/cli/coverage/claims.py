"""A certificate that has been found valid, as the comparisons with files need it."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from attrs import frozen

from verified_knn._text.spreadsheet import as_text
from verified_knn.cli.coverage.subjects import Subject
from verified_knn.spec.certificates import RawData, Recipe, TrainingData, recipe_of
from verified_knn.spec.certificates.fields import Fields
from verified_knn.spec.certificates.preparation import Preparation, RawRow
from verified_knn.spec.certificates.readings import AS_WRITTEN, reread
from verified_knn.spec.embedding import Exact
from verified_knn.tables.notation import looks_numeric, value_of

_SETTINGS = {
    "k": "k = {}",
    "metric": "{}",
    "weights": "{} weights",
    "norm": "norm {}",
    "r": "r = {}",
}
_MOST_SHOWN = 20

# A query's numbers that are not 0, by column, with None for a missing one; and its categories.
Point = tuple[frozenset[tuple[int, Fraction | int | None]], tuple[str, ...]]


class Mismatch(Exception):
    """A file says something other than the certificates. Each argument is a line about it."""

    def __init__(self, path: Path | None, faults: Sequence[str]) -> None:
        lines = [*faults[:_MOST_SHOWN]]
        if len(faults) > _MOST_SHOWN:
            lines.append(f"there are {len(faults) - _MOST_SHOWN:,} more differences")
        super().__init__(*(f"{path}: DOES NOT MATCH. {line}." for line in lines))


@frozen(eq=False, slots=False)
class Claim:
    name: str
    certificate: Any
    subject: Subject

    def __getitem__(self, field: str) -> Any:
        return self.certificate["claim"].get(field)

    @property
    def kind(self) -> str:
        return str(self.certificate["kind"])

    @property
    def numbers(self) -> str:
        return str(self.certificate["data"]["numbers"])

    @property
    def fields(self) -> Fields:
        return Fields(self.certificate).object("claim")

    @cached_property
    def recipe(self) -> Recipe:
        return recipe_of(self.certificate)

    @property
    def question(self) -> str:
        parts = [
            form.format(self[name]) for name, form in _SETTINGS.items() if self[name] is not None
        ]
        if self["left_out"] is not None:
            parts.append("leave-one-out")
        limits = limits_of(self.bracket) if self.kind == "radius" else []
        if any(each.low != each.high for each in limits):
            parts.append("only within bounds on the features")
        if steps := self.recipe.describe():
            parts.append(steps)
        return f"{self.kind} ({', '.join(parts)})"

    @property
    def setting(self) -> object:
        """Without a radius's scale and bounds, which may follow from its query."""
        question = self.kind, *map(self.__getitem__, _SETTINGS), self["left_out"] is None
        return question, self.has_raw_bracket, self.numbers, self.recipe, self.subject

    @property
    def topic(self) -> object:
        """Two claims with one topic answer the same question about the same point."""
        limits = (tuple(self[name] or ()) for name in ("low", "high", "scale"))
        asked = None if self.kind == "pruning" else self.asked
        return self.setting, *limits, self["left_out"], asked

    @property
    def data(self) -> TrainingData:
        """The points that the claim is about."""
        data = self.subject.data
        return (
            data.prepared(self.recipe)[1]
            if isinstance(data, RawData)
            else data.read_as(self.numbers)
        )

    @property
    def has_raw_bracket(self) -> bool:
        return "raw" in self.certificate

    @property
    def bracket(self) -> Fields:
        """A radius's ends, example, scale and bounds: in the file's units, if it states those."""
        return Fields(self.certificate).object("raw" if self.has_raw_bracket else "claim")

    @property
    def is_in_file_units(self) -> bool:
        """Whether the first columns of `limits` and `example` are the file's numeric features."""
        return (
            self.has_raw_bracket
            or self.numbers == AS_WRITTEN
            or not (self.recipe.scale or self.recipe.columns)
        )

    @property
    def limits(self) -> list["ColumnLimit"]:
        """How each column of a radius's query may change."""
        limits = limits_of(self.bracket)
        for j, (factor, shift) in enumerate(self._exact_scaling):
            unit, *sides = limits[j]
            low, high = (None if x is None else (x + shift) / factor for x in sides)
            limits[j] = ColumnLimit(unit / factor, low, high)
        return limits

    @property
    def example(self) -> Sequence[Fraction]:
        """A radius's example in the columns of `limits`, or nothing if it has none."""
        return (
            []
            if self.bracket.is_null("example")
            else self._unscaled(self.bracket.numbers("example"))
        )

    @property
    def centre(self) -> Sequence[Fraction]:
        """The query, in the columns of `limits`."""
        if not self.has_raw_bracket:
            return self._unscaled(self.fields.numbers("query"))
        return list(map(Fraction, self._preparation.filled(self._raw_query)))

    @property
    def column_names(self) -> list[str]:
        """For each column of `limits`, the feature in the file that it comes from."""
        numeric = self.subject.numeric
        if self.has_raw_bracket:
            return numeric
        names = [*numeric, *self.recipe.categorical]
        prefix = "" if self.is_in_file_units else "scaled "
        columns = self._preparation.as_columns(len(numeric))
        return [prefix * bool(each.steps) + names[each.source] for each in columns]

    @property
    def _exact_scaling(self) -> list[tuple[Exact, Exact]]:
        """Each column's factor and shift, if they were applied without rounding."""
        fitted = self._preparation
        is_exact = self.numbers == AS_WRITTEN
        return list(zip(fitted.factors, fitted.shifts, strict=True)) if is_exact else []

    def _unscaled(self, point: Sequence[Fraction]) -> list[Fraction]:
        steps = self._exact_scaling
        raw = [(x + shift) / factor for x, (factor, shift) in zip(point, steps, strict=False)]
        return [*raw, *point[len(steps) :]]

    @property
    def _preparation(self) -> Preparation:
        data = self.subject.data
        if isinstance(data, RawData):
            return data.prepared(self.recipe)[0]
        return Preparation(self.recipe)

    def row_numbers(self) -> Sequence[int]:
        """Where each of those points stands in the training file."""
        data = self.subject.data
        return (
            data.kept_rows(self.recipe.missing) if isinstance(data, RawData) else range(len(data))
        )

    @property
    def query(self) -> dict[int, Fraction]:
        """The point that it measures from, by column."""
        fields = self.fields
        if not fields.is_object("query"):
            return dict(enumerate(fields.numbers("query")))
        values = fields.object("query").numbers("values")
        return dict(zip(self["query"]["columns"], values, strict=True))

    @property
    def asked(self) -> Point:
        """The query before any preparation."""
        if self.recipe.is_empty:
            return point_of(self.query, ())
        numbers, texts = self._raw_query
        if self.numbers != AS_WRITTEN:  # the preparation begins by rounding them
            numbers = [None if x is None else reread(x, self.numbers) for x in numbers]
        return point_of(dict(enumerate(numbers)), texts)

    @cached_property
    def _raw_query(self) -> RawRow:
        stated = Fields(self.certificate).object("preparation").object("query")
        numbers = stated.numbers_or_nulls("numbers", len(self.subject.numeric))
        return RawRow(numbers, self.certificate["preparation"]["query"]["texts"])


class ColumnLimit(NamedTuple):
    """How one column of a radius's query may change."""

    unit: Fraction
    low: Fraction | None
    high: Fraction | None

    @property
    def is_still(self) -> bool:
        return self.low is not None and self.low == self.high


def limits_of(bracket: Fields) -> list[ColumnLimit]:
    width = len(bracket.array("low"))
    scale = bracket.numbers("scale") if "scale" in bracket else [Fraction(1)] * width
    sides = (bracket.numbers_or_nulls(side, width) for side in ("low", "high"))
    return list(map(ColumnLimit, scale, *sides))


def point_of(numbers: dict[int, Any], texts: Sequence[str]) -> Point:
    return frozenset((j, x) for j, x in numbers.items() if x != 0), tuple(texts)


def spells(cell: str, text: str) -> bool:
    """Whether a cell is this text, which may have been guarded from a spreadsheet."""
    return cell == as_text(text) or (cell == text and not text.startswith("'"))


def spells_or_equals(cell: str, text: str) -> bool:
    both_numbers = looks_numeric(cell) and looks_numeric(text)
    return spells(cell, text) or (both_numbers and value_of(cell) == value_of(text))
