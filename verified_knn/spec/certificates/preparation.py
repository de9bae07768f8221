"""From a file's raw cells to the points that a claim is about: missing values, scales, categories.

Everything is fitted on the training rows, in exact arithmetic.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from statistics import median
from typing import NamedTuple

from attrs import field, frozen

from verified_knn.spec.certificates.columns import PreparedColumn
from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import show
from verified_knn.spec.certificates.readings import AS_WRITTEN, reread
from verified_knn.spec.embedding import Exact, exact

MISSING = frozenset(["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"])
SCALES = ("standard", "minmax")
REMEDIES = ("drop", "median")
FEWEST_DIGITS, MOST_DIGITS = 6, 17
MAX_CATEGORIES = 1000  # in one column


class RawRow(NamedTuple):
    """The numeric features, with `None` for a missing one, and the categorical features."""

    numbers: Sequence[Exact | None]
    texts: Sequence[str] = ()


@frozen
class Recipe:
    """What was asked for.

    Attributes:
        digits: The significant digits to which each scale's factor is cut. `None` keeps the
            factors of "minmax" exact.
        categorical: The names of the columns that hold categories.
        numbers: "as-written", or "float64", under which every step rounds to a double.
        columns: A fitted pipeline's columns, in place of a scale and of a column for each category.
    """

    scale: str | None = None
    digits: int | None = None
    missing: str | None = None
    categorical: tuple[str, ...] = ()
    numbers: str = AS_WRITTEN
    columns: tuple[PreparedColumn, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.scale or self.missing or self.categorical or self.columns)

    def describe(self) -> str:
        """A few words on each step."""
        steps = [f"{self.scale} scaling"] if self.scale else []
        if self.columns:
            steps.append("a pipeline's steps, with the constants that the certificate states")
        if self.missing:
            steps.append(
                "incomplete rows dropped" if self.missing == "drop" else "medians filled in"
            )
        if self.categorical:
            steps.append(f"one-hot {' and '.join(map(show, self.categorical))}")
        return ", ".join(steps)


class Moments(NamedTuple):
    """Of one column."""

    size: int
    total: Exact
    squares: Exact
    low: Exact
    high: Exact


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

    def filled(self, row: RawRow) -> list[Exact]:
        """The row's numbers as they are read, with a median for each missing one."""
        numbers = _read(row, self.recipe.numbers).numbers
        return [self.medians[j] if x is None else x for j, x in enumerate(numbers)]

    def as_columns(self, width: int) -> Sequence[PreparedColumn]:
        """What `apply` does to so many filled numbers and their texts, if it works in doubles."""
        if self.recipe.columns:
            return self.recipe.columns
        columns = [PreparedColumn(j) for j in range(width)]
        for j, (factor, shift) in enumerate(zip(self.factors, self.shifts, strict=True)):
            steps = ("multiply", float(factor)), ("subtract", float(shift))
            columns[j] = PreparedColumn(j, steps)
        for j, categories in enumerate(self.categories, width):
            columns += [PreparedColumn(j, (), (category,)) for category in categories]
        return columns

    def apply(self, row: RawRow) -> list[Exact]:
        """Raises OverflowError if a double cannot hold the result."""
        point = self.filled(row)
        if self.recipe.columns:
            cells = [*point, *row.texts]
            return [_finite(column.of_row(cells)) for column in self.recipe.columns]
        if self.factors:
            steps = zip(point, self.factors, self.shifts, strict=True)
            if self.recipe.numbers == AS_WRITTEN:
                point = [x * factor - shift for x, factor, shift in steps]
            else:
                point = [_finite(float(x) * float(f) - float(s)) for x, f, s in steps]
        for text, categories in zip(row.texts, self.categories, strict=True):
            point += [int(text == category) for category in categories]
        return point


@frozen(eq=False)
class RawData:
    """A training file's features as they are written, before any preparation.

    Attributes:
        categorical: The names of the columns that each row's `texts` come from.
    """

    rows: Sequence[RawRow]
    labels: Sequence[str]
    categorical: tuple[str, ...] = ()
    _prepared: dict[Recipe, tuple[Preparation, TrainingData]] = field(factory=dict, init=False)

    def kept_rows(self, missing: str | None) -> list[int]:
        """The numbers of the rows that this remedy for missing values leaves."""
        pairs = enumerate(zip(self.rows, self.labels, strict=True))
        return [number for number, (row, label) in pairs if is_kept(row, label, missing)]

    def prepared(self, recipe: Recipe) -> tuple[Preparation, TrainingData]:
        """Fit the recipe and apply it. Raises ValueError or OverflowError if it cannot be done."""
        if recipe not in self._prepared:
            kept = self.kept_rows(recipe.missing)
            if not kept:
                raise ValueError("no row is left")
            rows = [_read(self.rows[row], recipe.numbers) for row in kept]
            fitted = _fit(rows, recipe)
            points, labels = map(fitted.apply, rows), (self.labels[row] for row in kept)
            self._prepared[recipe] = fitted, TrainingData(points, labels, recipe.numbers)
        return self._prepared[recipe]


def scaling_of(moments: Moments, scale: str, digits: int | None) -> tuple[Exact, Exact]:
    """A column's factor and shift. One factor for the whole column keeps equal gaps equal.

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
    """1 / sqrt(square), cut to this many significant digits."""
    bits = square.numerator.bit_length() - square.denominator.bit_length()
    unit = Fraction(10) ** -(bits * 15 // 100 + abs(bits) // 100 + digits + 2)  # surely too fine
    units = math.isqrt(math.floor(1 / (square * unit**2)))
    while units >= 10**digits:
        units, unit = units // 10, unit * 10
    return units * unit


def is_kept(row: RawRow, label: str, missing: str | None) -> bool:
    """A label cannot be filled in, so a row without one goes under either remedy."""
    if missing is None:
        if None in row.numbers:
            raise ValueError("a value is missing")
        return True
    if missing == "drop" and (None in row.numbers or not MISSING.isdisjoint(row.texts)):
        return False
    return label not in MISSING


def _read(row: RawRow, numbers: str) -> RawRow:
    if numbers == AS_WRITTEN:
        return row
    return RawRow([None if x is None else reread(x, numbers) for x in row.numbers], row.texts)


def _fit(rows: Sequence[RawRow], recipe: Recipe) -> Preparation:
    if recipe.columns:
        used = 1 + max(column.source for column in recipe.columns) - len(recipe.categorical)
        if used != len(rows[0].numbers):
            raise ValueError(f"it is for {used} numeric features, not {len(rows[0].numbers)}")
        return Preparation(recipe)
    columns = list(zip(*(row.numbers for row in rows), strict=True))
    medians: tuple[Exact, ...] = ()
    if recipe.missing == "median":
        medians = tuple(_median(column, recipe.numbers) for column in columns)
    scalings = []
    if recipe.scale is not None:
        for j, column in enumerate(columns):
            filled = [medians[j] if x is None else x for x in column]
            squares = sum(x * x for x in filled)
            moments = Moments(len(filled), sum(filled), squares, min(filled), max(filled))
            scalings.append(scaling_of(moments, recipe.scale, recipe.digits))
    texts = zip(*(row.texts for row in rows), strict=True)
    categories = tuple(tuple(sorted(set(column))) for column in texts)
    if any(len(each) > MAX_CATEGORIES for each in categories):
        raise ValueError(f"a column has more than {MAX_CATEGORIES:,} categories")
    factors, shifts = (tuple(scaling[i] for scaling in scalings) for i in (0, 1))
    return Preparation(recipe, medians, factors, shifts, categories)


def _median(column: Sequence[Exact | None], numbers: str) -> Exact:
    middle = median(Fraction(x) for x in column if x is not None)
    return middle if numbers == AS_WRITTEN else reread(middle, numbers)


def _finite(double: float) -> Exact:
    if not math.isfinite(double):
        raise OverflowError("a scaled value is too large for a double")
    return exact(double)
