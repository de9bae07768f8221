"""The ways in which a file's cells may become values, and columns of such values."""

import math
import struct
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from typing import Any, NamedTuple

from verified_knn.spec.embedding import Exact, exact
from verified_knn.spec.surds import readable

AS_WRITTEN = "as-written"
SHORTEST = "shortest-float64"  # the shortest decimal of the nearest double
MIXED = "int64-float64"  # as a data frame holds timestamps beside measurements
NARROW = ("float32", "float16")
READINGS = (AS_WRITTEN, SHORTEST, MIXED, "float64", *NARROW)

_STRUCT_FORMATS = {"float32": "<f", "float16": "<e"}
_FLOAT_TYPES = {"float": "float64", "float64": "float64"} | {name: name for name in NARROW}


def reread(value: Exact, numbers: str) -> Exact:
    """Return the value under a reading. Raises OverflowError if it is too large for that."""
    if numbers == AS_WRITTEN:
        return value
    return exact(_rounded(value.numerator, value.denominator, numbers))


def _rounded(numerator: int, denominator: int, numbers: str) -> int | float | Decimal:
    if numbers == MIXED and numerator % denominator == 0 and abs(numerator) < denominator << 64:
        return numerator // denominator
    double = numerator / denominator
    if layout := _STRUCT_FORMATS.get(numbers):
        return float(struct.unpack(layout, struct.pack(layout, double))[0])
    return Decimal(repr(double)) if numbers == SHORTEST else double


def reading_of(rows: Sequence[Collection[Any]]) -> str:
    """Return the reading under which a file would give these cells, going by their types."""
    types = {kind.__name__ for kind in set(map(type, chain(*rows)))}
    floats = {_FLOAT_TYPES[name] for name in types & _FLOAT_TYPES.keys()}
    if not floats:
        return AS_WRITTEN
    others = [exact(cell) for cell in chain(*rows) if type(cell).__name__ not in _FLOAT_TYPES]
    for numbers in (max(floats), "float64"):
        with suppress(OverflowError):
            if all(reread(value, numbers) == value for value in others):
                return numbers
    return MIXED


class NumberColumn(NamedTuple):
    """Exact numbers over one denominator, which is many times faster than a fraction for each.

    A numerator of `None` is a missing value.
    """

    numerators: Sequence[Any]
    denominator: int = 1

    @classmethod
    def of(cls, values: Iterable[Any]) -> "NumberColumn":
        """Return a column of any of Python's numbers. Raises OverflowError for an infinity.

        >>> NumberColumn.of([0.5, None, Decimal("0.2")])
        NumberColumn(numerators=[5, None, 2], denominator=10)
        """
        ratios = [None if x is None else x.as_integer_ratio() for x in values]
        common = math.lcm(*{ratio[1] for ratio in ratios if ratio})
        return cls([ratio and ratio[0] * (common // ratio[1]) for ratio in ratios], common)

    def value(self, row: int) -> Any:
        numerator = self.numerators[row]
        return None if numerator is None else Fraction(numerator, self.denominator)

    def select(self, rows: Iterable[int]) -> "NumberColumn":
        return NumberColumn([self.numerators[row] for row in rows], self.denominator)

    def read_as(self, numbers: str) -> "NumberColumn":
        if numbers == AS_WRITTEN:
            return self
        numerators, denominator = self
        return self.of([n and _rounded(n, denominator, numbers) for n in numerators])

    def doubles(self) -> list[float | None]:
        return [None if n is None else n / self.denominator for n in self.numerators]

    def filled(self, value: Exact) -> "NumberColumn":
        """Return the column with this value in each gap."""
        common = math.lcm(self.denominator, value.denominator)
        factor, filling = common // self.denominator, int(value * common)
        return NumberColumn([filling if n is None else n * factor for n in self.numerators], common)

    def scaled(self, factor: Exact, shift: Exact) -> "NumberColumn":
        """Return x * factor - shift for each x, without rounding."""
        (slope, offset), common = self.of([Fraction(factor, self.denominator), shift])
        return NumberColumn([n * slope - offset for n in self.numerators], common)


class RoundedCells(NamedTuple):
    """How many cells a reading changes, and one of them, with its value before and after."""

    cells: int
    row: int
    column: int
    written: Exact
    read: Exact

    def describe(self, place: str) -> str:
        """Return a clause such as "turns 1E-9 (`place`) into 0"."""
        before, after = readable(Fraction(self.written)), readable(Fraction(self.read))
        others = f", and rounds {self.cells - 1:,} more of the numbers" if self.cells > 1 else ""
        return f"turns {before} ({place}) into {after}{others}"


def rounding_of(
    written: Sequence[NumberColumn], read: Sequence[NumberColumn]
) -> RoundedCells | None:
    """Compare columns before and after a reading. Returns `None` if it changed no number."""
    count, firsts = 0, []
    for column, (old, new) in enumerate(zip(written, read, strict=True)):
        pairs = enumerate(zip(old.numerators, new.numerators, strict=True) if old != new else ())
        if rows := [i for i, (a, b) in pairs if a and a * new.denominator != b * old.denominator]:
            count += len(rows)
            firsts.append((rows[0], column, old.value(rows[0]), new.value(rows[0])))
    return RoundedCells(count, *min(firsts)) if firsts else None
