"""From a file's raw cells to the points that a claim is about: missing values, scales, categories.

Everything is fitted on the training rows, in exact arithmetic.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from attrs import frozen

from verified_knn.spec.certificates.columns import PreparedColumn
from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import show
from verified_knn.spec.certificates.readings import (
    AS_WRITTEN,
    NumberColumn,
    RoundedCells,
    reread,
    rounding_of,
)
from verified_knn.spec.embedding import Exact

MISSING = frozenset(["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"])
SCALES = ("standard", "minmax")
REMEDIES = ("drop", "median")
FEWEST_DIGITS, MOST_DIGITS = 6, 17
MAX_CATEGORIES = 1000  # in one column


class RawRow(NamedTuple):
    """One row of a file: its `numbers`, with `None` for a missing one, and its category `texts`."""

    numbers: Sequence[Exact | None]
    texts: Sequence[str] = ()


@frozen
class Recipe:
    """The steps that turn a file's raw cells into points, before they are fitted to any rows.

    Attributes:
        scale: "standard", "minmax" or `None`.
        digits: The significant digits to which each scale's factor is cut. `None` keeps the
            factors of "minmax" exact.
        missing: "drop" or "median", or `None` if no value may be missing.
        categorical: The names of the columns that hold categories.
        numbers: How the cells are read. Under "float64" every step rounds to a double too.
        columns: A fitted pipeline's columns, in place of a scale and of a column for each category.
        gaps: With `columns`, the texts that stand for a missing cell in each categorical column.
    """

    scale: str | None = None
    digits: int | None = None
    missing: str | None = None
    categorical: tuple[str, ...] = ()
    numbers: str = AS_WRITTEN
    columns: tuple[PreparedColumn, ...] = ()
    gaps: tuple[tuple[str, ...], ...] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.scale or self.missing or self.categorical or self.columns)

    @property
    def scales_doubles(self) -> bool:
        return self.numbers == "float64" and bool(self.scale or self.columns)

    @property
    def takes_gaps(self) -> bool:
        """Whether a raw number may be missing. A pipeline's columns say what becomes of it."""
        return bool(self.missing or self.columns)

    def category(self, place: int, text: str) -> str | None:
        """Return `text`, or `None` if it is a gap in the categorical column at `place`."""
        return None if self.gaps and text in self.gaps[place] else text

    def describe(self) -> str:
        """Return a few words on each step."""
        steps = [f"{self.scale} scaling"] if self.scale else []
        if self.columns:
            steps.append("a pipeline's steps, with the constants that the certificate states")
        if self.missing:
            steps.append(
                "incomplete rows dropped" if self.missing == "drop" else "medians filled in"
            )
        if self.categorical and not self.columns:
            steps.append(f"one-hot {' and '.join(map(show, self.categorical))}")
        return ", ".join(steps)


class Moments(NamedTuple):
    """The count, sum, sum of squares, minimum and maximum of one column."""

    size: int
    total: Exact
    squares: Exact
    low: Exact
    high: Exact


class Statistics(NamedTuple):
    """What a recipe needs of the training rows. A list is empty if no step needs it."""

    medians: tuple[Exact, ...]
    moments: Sequence[Moments]
    categories: tuple[tuple[str, ...], ...]

    def fitted(self, recipe: Recipe) -> "Preparation":
        scale = recipe.scale
        scalings = [scaling_of(each, scale, recipe.digits) for each in self.moments if scale]
        factors, shifts = (tuple(scaling[i] for scaling in scalings) for i in (0, 1))
        return Preparation(recipe, self.medians, factors, shifts, self.categories)


@frozen
class Preparation:
    """A recipe with what it found in the training rows. A list is empty if its step is not taken.

    A number x becomes x * factor - shift. Then each category adds a column of 0 or 1.
    """

    recipe: Recipe
    medians: tuple[Exact, ...] = ()
    factors: tuple[Exact, ...] = ()
    shifts: tuple[Exact, ...] = ()
    categories: tuple[tuple[str, ...], ...] = ()

    def filled(self, row: RawRow) -> list[Exact | None]:
        """Return the row's numbers as they are read, with any median for each missing one."""
        fillings = self.medians or [None] * len(row.numbers)
        pairs = zip(row.numbers, fillings, strict=True)
        return [gap if x is None else reread(x, self.recipe.numbers) for x, gap in pairs]

    def as_columns(self, width: int) -> Sequence[PreparedColumn]:
        """Return the steps of `apply` in doubles, for `width` filled numbers and their texts."""
        if self.recipe.columns:
            return self.recipe.columns
        columns = [PreparedColumn(j) for j in range(width)]
        for j, (factor, shift) in enumerate(zip(self.factors, self.shifts, strict=True)):
            steps = ("multiply", float(factor)), ("subtract", float(shift))
            columns[j] = PreparedColumn(j, steps)
        for j, categories in enumerate(self.categories, width):
            columns += [PreparedColumn.one_of(j, [category]) for category in categories]
        return columns

    def apply(self, row: RawRow) -> list[Exact]:
        """Return one row's point. Raises ValueError or OverflowError if it has none."""
        numbers = [NumberColumn.of([x]).read_as(self.recipe.numbers) for x in row.numbers]
        return [column.value(0) for column in self.points(numbers, [[x] for x in row.texts])]

    def points(
        self, numbers: Sequence[NumberColumn], texts: Sequence[Sequence[str]]
    ) -> list[NumberColumn]:
        """Return the prepared columns, given the numeric features as they are read."""
        if self.medians:
            numbers = list(map(NumberColumn.filled, numbers, self.medians))
        if self.recipe.scales_doubles:
            cells: list[Sequence[object]] = [column.doubles() for column in numbers]
            cells += [[self.recipe.category(j, x) for x in each] for j, each in enumerate(texts)]
            made = self.recipe.columns or self.as_columns(len(numbers))[: len(numbers)]
            numbers = [NumberColumn.of(each.of_cells(cells[each.source])) for each in made]
        elif self.factors:
            numbers = list(map(NumberColumn.scaled, numbers, self.factors, self.shifts))
        one_hot = (
            NumberColumn([1 if text == category else 0 for text in column])
            for column, categories in zip(texts, self.categories, strict=False)
            for category in categories
        )
        return [*numbers, *one_hot]


class Prepared(NamedTuple):
    """Training data under a recipe.

    Attributes:
        rows: The number of each point's raw row.
        features: How many numeric features a raw row has.
        rounding: The cells that the recipe's reading changes, if there are any.
    """

    fitted: Preparation
    points: TrainingData
    rows: Sequence[int]
    features: int
    rounding: RoundedCells | None


class RawData:
    """A training file's features as they are written, before any preparation.

    Args:
        rows: A `RawRow` for each row of the file.
        labels: Their labels, as text.
        categorical: The names of the columns that each row's `texts` come from.
    """

    categorical: tuple[str, ...]

    def __init__(
        self, rows: Sequence[RawRow], labels: Sequence[str], categorical: tuple[str, ...] = ()
    ) -> None:
        self.numbers = list(map(NumberColumn.of, zip(*(row.numbers for row in rows), strict=True)))
        self.texts: list[Sequence[str]] = list(zip(*(row.texts for row in rows), strict=True))
        self.labels, self.categorical = labels, categorical
        self._prepared: dict[Recipe, Prepared] = {}

    def kept_rows(self, missing: str | None) -> list[int]:
        """Return the numbers of the rows that are left under `missing`: "drop", "median" or `None`.

        A label cannot be filled in, so a row without one goes under either remedy.
        """
        labels = self.labels
        gaps = [column.numerators for column in self.numbers if None in column.numerators]
        needed = {None: [], "median": [labels], "drop": [labels, *self.texts, *gaps]}[missing]
        gone = {row for cells in needed for row, x in enumerate(cells) if x is None or x in MISSING}
        return [row for row in range(len(labels)) if row not in gone]

    def prepared(self, recipe: Recipe) -> tuple[Preparation, TrainingData]:
        """Fit `recipe` to the rows, and return what it found with the points that it makes.

        Raises ValueError or OverflowError if it cannot be done.
        """
        return self.under(recipe)[:2]

    def under(self, recipe: Recipe) -> Prepared:
        """Return what `prepared` does for `recipe`, with the rows kept and the cells rounded."""
        if recipe not in self._prepared:
            if not recipe.takes_gaps and any(None in it.numerators for it in self.numbers):
                raise ValueError("a value is missing")
            if not (kept := self.kept_rows(recipe.missing)):
                raise ValueError("no row is left")
            written = [column.select(kept) for column in self.numbers]
            numbers = [column.read_as(recipe.numbers) for column in written]
            labels, *texts = ([cells[row] for row in kept] for cells in (self.labels, *self.texts))
            fitted = statistics_of(numbers, texts, recipe).fitted(recipe)
            columns = fitted.points(numbers, texts)
            points = TrainingData.from_columns(columns, labels, recipe.numbers)
            if rounding := rounding_of(written, numbers):
                rounding = rounding._replace(row=kept[rounding.row])
            self._prepared[recipe] = Prepared(fitted, points, kept, len(numbers), rounding)
        return self._prepared[recipe]


def scaling_of(moments: Moments, scale: str, digits: int | None) -> tuple[Exact, Exact]:
    """Return a column's factor and shift. One factor for all its values keeps equal gaps equal.

    >>> zero_and_six = Moments(size=2, total=6, squares=36, low=0, high=6)
    >>> scaling_of(zero_and_six, "minmax", None)
    (Fraction(1, 6), Fraction(0, 1))
    >>> [float(x) for x in scaling_of(zero_and_six, "standard", 6)]
    [0.333333, 0.999999]
    """
    if moments.low == moments.high:
        return 1, moments.low
    if scale == "minmax":
        span = Fraction(moments.high - moments.low)
        factor = 1 / span if digits is None else _inverse_root(span**2, digits)
        return factor, moments.low * factor
    if digits is None:
        raise ValueError("a standard deviation is seldom a fraction, so its digits must be stated")
    mean = Fraction(moments.total, moments.size)
    factor = _inverse_root(Fraction(moments.squares, moments.size) - mean**2, digits)
    return factor, Fraction(math.floor(mean * factor * 10**digits), 10**digits)


def _inverse_root(square: Fraction, digits: int) -> Fraction:
    """Return 1 / sqrt(square), cut to this many significant digits."""
    bits = square.numerator.bit_length() - square.denominator.bit_length()
    unit = Fraction(10) ** -(bits * 15 // 100 + abs(bits) // 100 + digits + 2)  # surely too fine
    units = math.isqrt(math.floor(1 / (square * unit**2)))
    while units >= 10**digits:
        units, unit = units // 10, unit * 10
    return units * unit


def statistics_of(
    numbers: Sequence[NumberColumn], texts: Sequence[Sequence[str]], recipe: Recipe
) -> Statistics:
    """Return what a recipe needs of these columns. Raises ValueError if it does not suit them."""
    if recipe.columns:
        used = 1 + max(column.source for column in recipe.columns) - len(recipe.categorical)
        if used != len(numbers):
            raise ValueError(f"it is for {used} numeric features, not {len(numbers)}")
        return Statistics((), (), ())
    medians: tuple[Exact, ...] = ()
    if recipe.missing == "median":
        medians = tuple(_median(column, recipe.numbers) for column in numbers)
        numbers = list(map(NumberColumn.filled, numbers, medians))
    categories = tuple(tuple(sorted(set(column))) for column in texts)
    if any(len(each) > MAX_CATEGORIES for each in categories):
        raise ValueError(f"a column has more than {MAX_CATEGORIES:,} categories")
    return Statistics(medians, list(map(_moments, numbers)) if recipe.scale else (), categories)


def _median(column: NumberColumn, numbers: str) -> Exact:
    if not (present := sorted(n for n in column.numerators if n is not None)):
        raise ValueError("a column has no value, and so no median")
    middle = len(present) // 2
    median = Fraction(present[middle] + present[~middle], 2 * column.denominator)
    return reread(median, numbers) if numbers == "float64" else median


def _moments(column: NumberColumn) -> Moments:
    numerators, unit = column.numerators, Fraction(1, column.denominator)
    total, low, high = (each(numerators) * unit for each in (sum, min, max))
    return Moments(len(numerators), total, sum([n * n for n in numerators]) * unit**2, low, high)
