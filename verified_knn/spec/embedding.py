"""Floats and decimals as exact numbers, and those as naturals.

The theorems speak of naturals. Every finite float or decimal is a fraction, so one scale and one
shift carry a whole data set into the naturals, and neither changes the order of distances.
"""

import math
import struct
from collections.abc import Iterable, Mapping
from fractions import Fraction
from numbers import Integral
from typing import Any

from attrs import frozen

Exact = int | Fraction
Rows = Iterable[Iterable[Any]]

NOISE = 1e-6  # of the last decimal place: what arithmetic on floats may leave behind


def exact(value: Any, decimals: int | None = None) -> Exact:
    """Return the number that `value` holds, without rounding.

    It takes Python's numbers and NumPy's scalars. With `decimals=n`, a float is read as it
    prints. That must be an n-place decimal, give or take a millionth of the last place.

    >>> exact(0.1)
    Fraction(3602879701896397, 36028797018963968)
    >>> exact(0.1, decimals=2), exact(0.1 + 0.2, decimals=2)
    (Fraction(1, 10), Fraction(3, 10))
    """
    if type(value) is Fraction and decimals is None:
        return value  # shared, so that a second table of the same numbers costs little
    if not isinstance(value, float) and _is_whole_type(value):
        return int(value)
    try:
        stored = Fraction(*value.as_integer_ratio())
    except (AttributeError, OverflowError, ValueError):
        raise ValueError(f"{value!r} is not a finite number") from None
    if value == 0 and _is_flushed(value):
        raise ValueError("it is subnormal, and the processor is in flush-to-zero mode")
    if decimals is None:
        return stored
    if decimals < 0:
        raise ValueError(f"decimals is {decimals}, but cannot be negative")
    units = Fraction(str(value)) * 10**decimals
    if abs(units - round(units)) > NOISE:
        raise ValueError(f"{value} has more than {decimals} decimal places")
    return Fraction(round(units), 10**decimals)


def _is_whole_type(value: Any) -> bool:
    return isinstance(value, Integral) or getattr(value, "dtype", None) == "bool"


def _is_flushed(zero: Any) -> bool:
    """Return whether a float that compares equal to 0 is really subnormal, going by its bits.

    Another library can put the processor in a mode that takes subnormal floats for 0.
    """
    if type(zero) is float:
        return struct.pack("d", abs(zero)) != bytes(8)
    return getattr(zero, "itemsize", 0) in (4, 8) and any(abs(zero).tobytes())


def exact_point(values: Iterable[Any], decimals: int | None, name: str) -> tuple[Exact, ...]:
    """Return a point's coordinates as exact numbers. An error calls the point `name`."""
    if isinstance(values, Mapping):
        raise ValueError(f"{name} is a mapping; give sparse rows as SparseVectors(rows, width)")
    if not isinstance(values, Iterable):
        raise ValueError(f"{name} is {values!r}, but must be a sequence of numbers")
    point = []
    for column, value in enumerate(values):
        try:
            point.append(exact(value, decimals))
        except ValueError as error:
            raise ValueError(f"{name}, column {column}: {error}") from None
    return tuple(point)


def exact_rows(
    rows: Rows, decimals: int | None = None, name: str = "data"
) -> tuple[tuple[Exact, ...], ...]:
    """Return the cells of `rows`, which must be equally long, as `exact` reads them.

    `decimals` is as for `exact`, and an error calls the table `name`.
    """
    points = tuple(exact_point(row, decimals, f"{name} row {i}") for i, row in enumerate(rows))
    for i, point in enumerate(points):
        if len(point) != len(points[0]):
            raise ValueError(
                f"{name} row {i} has {len(point)} coordinates, but row 0 has {len(points[0])}"
            )
    return points


@frozen
class Embedding:
    """A table as naturals: a cell of `points` is the original times `scale`, plus `shift`."""

    points: tuple[tuple[int, ...], ...]
    scale: int
    shift: int


def embed(rows: Rows, decimals: int | None = None) -> Embedding:
    """Scale and shift the table `rows` into the naturals, by as little as will do.

    Embed the data and the queries together, so that they share one scale. `decimals` is as for
    `exact`.

    >>> embed([[0.5, -1], [0.25, 2]])
    Embedding(points=((6, 0), (5, 12)), scale=4, shift=4)
    """
    points = exact_rows(rows, decimals)
    scale = math.lcm(*{x.denominator for point in points for x in point})
    scaled = [scale_up(point, scale) for point in points]
    shift = max((-x for point in scaled for x in point if x < 0), default=0)
    return Embedding(tuple(tuple(x + shift for x in point) for point in scaled), scale, shift)


def scale_up(point: Iterable[Exact], scale: int) -> list[int]:
    """Multiply each coordinate by `scale`, which its denominator divides."""
    return [x.numerator * (scale // x.denominator) for x in point]
