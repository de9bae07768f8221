"""Columns of numbers as doubles, with what it takes to get them back as they were written."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from verified_knn.cli.input.numerals import BOOLEANS, is_long_integer, places_of
from verified_knn.spec.certificates.preparation import MISSING

MAX_PLACES = 22  # as for the engine's `decimals`
MAX_UNITS = 2**52  # up to here, decimals that differ in the last place are different doubles
TOO_MANY_PLACES = MAX_PLACES + 1

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


class Digits(NamedTuple):
    """How many digits the cells have.

    Attributes:
        places: Enough decimal places for each column. A count above `MAX_PLACES` may also stand
            for a column that is known not to fit in `MAX_UNITS`.
        largest: The largest size in each column.
        long_integer: The row and column of a whole number that no double holds.
    """

    places: Ints
    largest: Floats
    long_integer: tuple[int, int] | None

    def joined(self, later: "Digits") -> "Digits":
        return Digits(
            np.maximum(self.places, later.places),
            np.maximum(self.largest, later.largest),
            self.long_integer or later.long_integer,
        )

    def covers(self, other: "Digits") -> bool:
        return bool((other.places <= self.places).all() and (other.largest <= self.largest).all())

    def from_row(self, first: int) -> "Digits":
        """With the rows counted from `first`."""
        if self.long_integer is None:
            return self
        row, column = self.long_integer
        return self._replace(long_integer=(first + row, column))


class Numbers(NamedTuple):
    doubles: Any  # (n, d), with NaN where a value is missing; a SciPy CSR array for LIBSVM
    digits: Digits


def numbers_of(
    doubles: Floats, places: Sequence[int] | Ints, long_integer: tuple[int, int] | None
) -> Numbers:
    largest = np.fmax.reduce(np.abs(doubles), axis=0, initial=0.0)  # fmax passes over NaN
    return Numbers(doubles, Digits(np.array(places, np.int64), largest, long_integer))


def from_text(rows: int, columns: Sequence[list[str]], values: dict[str, Decimal]) -> Numbers:
    """From the cells of each column, and the value of each cell that has one."""
    double_of = {text: float(value) for text, value in values.items()}
    places_in = {text: places_of(value) for text, value in values.items()}
    doubles = np.empty((rows, len(columns)))
    for j, cells in enumerate(columns):
        doubles[:, j] = [double_of.get(cell, np.nan) for cell in cells]
    places = [max(places_in.get(cell, 0) for cell in set(cells)) for cells in columns]
    long = (at for at in maybe_long_integers(doubles) if is_long_integer(columns[at[1]][at[0]]))
    return numbers_of(doubles, places, next(long, None))


def with_booleans(
    numbers: Numbers, booleans: dict[int, tuple[list[str], Sequence[int]]]
) -> Numbers | None:
    """Insert columns at these positions, each given as `RowBlock.distinct` gives it.

    It declines a cell that is no boolean, and a long integer, whose column would move.
    """
    rows, width = len(numbers.doubles), numbers.doubles.shape[1] + len(booleans)
    others = [j for j in range(width) if j not in booleans]
    doubles, places = np.empty((rows, width)), np.zeros(width, np.int64)
    doubles[:, others], places[others] = numbers.doubles, numbers.digits.places
    for j, (texts, codes) in booleans.items():
        if not all(text.lower() in BOOLEANS or text in MISSING for text in texts):
            return None
        doubles[:, j] = np.array([float(BOOLEANS.get(x.lower(), "nan")) for x in texts])[codes]
    return None if numbers.digits.long_integer else numbers_of(doubles, places, None)


def sparse_numbers(rows: Any) -> Numbers:
    """From a SciPy CSR array. Each value counts as the shortest decimal that gives it back."""
    places, largest = np.zeros(rows.shape[1], np.int64), np.zeros(rows.shape[1])
    places[rows.indices] = shortest_places(rows.data)
    np.maximum.at(largest, rows.indices, np.abs(rows.data))
    return Numbers(rows, Digits(places, largest, None))


def maybe_long_integers(doubles: Floats) -> Iterable[tuple[int, int]]:
    if np.fmax.reduce(np.abs(doubles), None, initial=0.0) < 2.0**53:
        return []
    rows, columns = np.nonzero(np.abs(doubles) >= 2.0**53)
    return zip(rows.tolist(), columns.tolist(), strict=True)


def shortest_places(doubles: Floats) -> int:
    """The fewest places at which decimals give all these doubles back, if those fit.

    >>> [shortest_places(np.array(x)) for x in ([5.1, 0.25], [3.0, np.nan], [0.1 + 0.2])]
    [2, 0, 23]
    """
    left = doubles[np.abs(doubles) > 0]
    largest = np.abs(left).max(initial=0.0)
    for places in range(TOO_MANY_PLACES):
        if places and largest > 2 * MAX_UNITS / 10.0**places:
            break
        # A few values are enough to rule most counts out.
        if _come_back(left[:16], places) and _come_back(left, places):
            return places
    return TOO_MANY_PLACES


def _come_back(doubles: Floats, places: int) -> bool:
    return bool((to_units(doubles, places) / 10.0**places == doubles).all())


def to_units(doubles: Floats, places: int | Ints) -> Floats:
    """The decimals of which these are the nearest doubles, in whole units of the last place.

    They must fit in `MAX_UNITS`. The product is rounded twice, so near that it can be off by one.
    """
    scale = np.array([float(10**n) for n in range(TOO_MANY_PLACES)])[places]
    units: Floats = doubles * scale
    np.rint(units, out=units)
    if max(np.fmax.reduce(units, None, initial=0), -np.fmin.reduce(units, None, initial=0)) > 2**50:
        back = units / scale
        units += back < doubles
        units -= back > doubles
    units += 0.0  # -0.0 becomes 0.0
    return units
