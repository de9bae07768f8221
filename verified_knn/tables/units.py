"""Whether a table's numbers are read as written or as doubles, and the digits of its scale."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import cycle
from operator import mul
from typing import NamedTuple

from attrs import evolve

from verified_knn.spec.certificates.preparation import (
    FEWEST_DIGITS,
    Preparation,
    Recipe,
    Statistics,
)
from verified_knn.spec.certificates.readings import AS_WRITTEN
from verified_knn.spec.embedding import Exact

# As in the engine, which is not loaded until the files have been read.
MAX_PLACES, MAX_UNITS = 22, 2**52
_USUAL_DIGITS, _DIGITS_OF_DOUBLES = 9, 15  # of a scale's factor
_ROOM = 100  # for queries that lie farther out than the training rows


class Extent(NamedTuple):
    """Each column's decimal places, and its greatest absolute value."""

    places: Sequence[int]
    sizes: Sequence[float]


def choose_units(
    asked: Recipe,
    statistics: Callable[[], Statistics],
    extent: Extent | None,
    has_long_integer: bool,
) -> tuple[Recipe, int | None]:
    """Return the recipe with its reading and digits, and a denominator if doubles hold its units.

    A scale gets as many digits as let the scaled numbers fit as written, if any do.

    Args:
        statistics: Returns the training rows' statistics as written. It is called only if needed.
        extent: `None` if the file's own numbers do not fit.
        has_long_integer: Whether the file has an integer that no double holds. It is not rounded.
    """
    choices: list[int | None] = [] if asked.scale == "standard" else [None]
    choices += range(_USUAL_DIGITS, FEWEST_DIGITS - 1, -1) if asked.scale else ()
    recipes = [evolve(asked, digits=digits, numbers=AS_WRITTEN) for digits in choices]
    if has_long_integer:
        return recipes[0], None
    if extent is not None:
        written = statistics()
        for recipe in recipes:
            common, bound = _common_denominator(written.fitted(recipe), *extent)
            if common * bound * _ROOM <= MAX_UNITS:
                break
        if common * bound <= MAX_UNITS:
            finer = (common * 10**n for n in range(MAX_PLACES if any(extent.sizes) else 0, 0, -1))
            fitting = (n for n in finer if n * bound * _ROOM <= MAX_UNITS and float(n) == n)
            return recipe, next(fitting, common)
    digits = _DIGITS_OF_DOUBLES if asked.scale else None
    return evolve(asked, digits=digits, numbers="float64"), None


def _common_denominator(
    fitted: Preparation, places: Sequence[int], sizes: Sequence[float]
) -> tuple[int, Fraction]:
    """Return a multiplier that makes every prepared training value whole, and a bound on them."""
    factors, shifts = fitted.factors or [1] * len(places), fitted.shifts or [0] * len(places)
    parts: list[Exact] = [Fraction(x, 10**count) for x, count in zip(factors, places, strict=True)]
    parts += [*shifts, *map(mul, fitted.medians, cycle(factors))]
    reach = (Fraction(x) * f + max(s, -s) for x, f, s in zip(sizes, factors, shifts, strict=True))
    bound = max([Fraction(bool(fitted.categories)), *reach])
    common = math.lcm(*(part.denominator for part in parts))
    power = next((10**n for n in range(MAX_PLACES + 1) if 10**n % common == 0), common)
    return (power if power * bound <= MAX_UNITS else common), bound
