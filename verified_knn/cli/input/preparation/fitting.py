"""Fitting the preparation that the options ask for, on the training rows alone."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from verified_knn.cli.errors import InputError, listed, quoted
from verified_knn.cli.input.dataset import Dataset
from verified_knn.cli.input.numbers import MAX_PLACES, MAX_UNITS, Digits, to_units
from verified_knn.cli.input.preparation.statistics import ColumnStatistics
from verified_knn.cli.input.reading import Reading
from verified_knn.spec.certificates.preparation import (
    FEWEST_DIGITS,
    MAX_CATEGORIES,
    Moments,
    Preparation,
    Recipe,
    scaling_of,
)
from verified_knn.spec.certificates.readings import AS_WRITTEN
from verified_knn.spec.embedding import Exact

_USUAL_DIGITS, _DIGITS_OF_DOUBLES = 9, 15
_ROOM_FOR_QUERIES = 100  # they may lie farther out, or have more places


def fit(train: Dataset, doubles: Any, reading: Reading, decimal: bool) -> Preparation:
    """As written, a scale gets as many digits as let the scaled numbers fit, if any do.

    With `decimal`, they must be decimals, which rules out a factor such as 1/3.
    """
    layout = train.layout
    names = tuple(train.sheet.names[column] for column in train.roles.categorical)
    numbers = "float64" if reading.places is None else AS_WRITTEN
    categories = _categories(train)
    medians, moments = _statistics(train, doubles, reading)
    for digits in _digits_to_try(layout.scale, reading):
        scalings = [scaling_of(each, layout.scale, digits) for each in moments if layout.scale]
        factors, shifts = (tuple(scaling[i] for scaling in scalings) for i in (0, 1))
        recipe = Recipe(layout.scale, digits, layout.missing, names, numbers)
        fitted = Preparation(recipe, medians, factors, shifts, categories)
        if reading.places is None or not reading.fits:
            break
        if common_denominator(fitted, train.digits, decimal, _ROOM_FOR_QUERIES):
            break
    return fitted


def steps_of(fitted: Preparation, width: int) -> Iterator[tuple[Exact, Exact, Exact]]:
    """Each numeric column's factor, shift and median, with those that change nothing as default."""
    for j in range(width):
        factor, shift = (fitted.factors[j], fitted.shifts[j]) if fitted.factors else (1, 0)
        yield factor, shift, fitted.medians[j] if fitted.medians else 0


def common_denominator(
    fitted: Preparation, digits: Digits, decimal: bool, room: int = 1
) -> int | None:
    """A number that makes every prepared value whole, if doubles hold those `room` times over."""
    common, largest = 1, Fraction(bool(fitted.categories))
    columns = zip(digits.places.tolist(), digits.largest.tolist(), strict=True)
    steps = steps_of(fitted, len(digits.places))
    for (places, size), (factor, shift, median) in zip(columns, steps, strict=True):
        parts = Fraction(factor, 10**places), Fraction(shift), Fraction(median * factor)
        common = math.lcm(common, *(part.denominator for part in parts))
        largest = max(largest, Fraction(size) * factor + abs(Fraction(shift)))
        if common * largest * room > MAX_UNITS:
            return None
    powers = (10**n for n in range(MAX_PLACES + 1) if 10**n % common == 0)
    if (power := next(powers, None)) and power * largest * room <= MAX_UNITS:
        return int(power)
    return None if decimal or common * largest * room > MAX_UNITS else common


def exact_values(data: Dataset) -> Any:
    """The numeric features as Python numbers, with `None` for a missing one."""
    return np.array([row.numbers for row in data.raw_rows], object).reshape(data.doubles.shape)


def _digits_to_try(scale: str | None, reading: Reading) -> list[int | None]:
    if scale is None:
        return [None]
    if reading.places is None:
        return [_DIGITS_OF_DOUBLES]
    exactly: list[int | None] = [None] if scale == "minmax" else []
    return [*exactly, *range(_USUAL_DIGITS, FEWEST_DIGITS - 1, -1)]


def _categories(train: Dataset) -> tuple[tuple[str, ...], ...]:
    for column, coded in zip(train.roles.categorical, train.categories, strict=True):
        if len(coded.texts) > MAX_CATEGORIES:
            raise InputError(
                f"{train.sheet.path}: column {quoted(train.sheet.names[column])} has "
                f"{len(coded.texts):,} categories, and the limit is {MAX_CATEGORIES:,}. "
                "Merge the rare ones, or leave it out with --ignore."
            )
    return tuple(tuple(sorted(coded.texts)) for coded in train.categories)


def _statistics(
    train: Dataset, doubles: Any, reading: Reading
) -> tuple[tuple[Exact, ...], list[Moments]]:
    """Each column's median and its moments once that is filled in, as far as they are needed."""
    fills, scales = train.layout.missing == "median", train.layout.scale is not None
    if not (fills or scales):
        return (), []
    absent = np.isnan(doubles)
    if empty := [train.features[j] for j in np.flatnonzero(absent.all(axis=0))]:
        raise InputError(
            f"{train.sheet.path}: every value of {listed(empty)} is missing, so there is no "
            "median. Leave it out with --ignore."
        )
    values = doubles if reading.fits else exact_values(train)
    medians, moments = [], []
    for j, places in enumerate(train.digits.places.tolist()):
        present, unit = values[~absent[:, j], j], Fraction(1)
        if reading.places is not None and reading.fits:
            present, unit = to_units(present, places), Fraction(1, 10**places)
        column = ColumnStatistics(present, unit)
        median = column.median()
        medians.append(Fraction(float(median)) if reading.places is None else median)
        if scales:
            moments.append(column.moments(medians[-1], len(doubles) - len(present)))
    return tuple(medians) if fills else (), moments
