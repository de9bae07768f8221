"""The ways in which a file's cells may become values, and which of them lose a digit."""

import struct
from collections.abc import Collection, Sequence
from contextlib import suppress
from decimal import Context
from fractions import Fraction
from itertools import chain
from typing import Any

from verified_knn.spec.embedding import Exact, exact
from verified_knn.spec.points import ExactPoint, nonzeros
from verified_knn.spec.text import readable

AS_WRITTEN = "as-written"
MIXED = "int64-float64"  # as a data frame holds timestamps beside measurements
NARROW = ("float32", "float16")
READINGS = (AS_WRITTEN, MIXED, "float64", *NARROW)

_STRUCT_FORMATS = {MIXED: "<d", "float64": "<d", "float32": "<f", "float16": "<e"}
_FLOAT_TYPES = {"float": "float64", "float64": "float64"} | {name: name for name in NARROW}

Table = Sequence[ExactPoint]


def reread(value: Exact, numbers: str) -> Exact:
    """The value under a reading. Raises OverflowError if it is too large for that."""
    if numbers == AS_WRITTEN:  # a double is written in the fewest digits that give it back
        return Fraction(repr(float(value))) if float(value) == value else value
    if numbers == MIXED and value.denominator == 1 and value.numerator.bit_length() <= 64:
        return value
    layout = _STRUCT_FORMATS[numbers]
    return exact(struct.unpack(layout, struct.pack(layout, float(value)))[0])


def reading_of(rows: Sequence[Collection[Any]]) -> str:
    """How a file would have to be read to give these cells."""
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


def first_loss(written: Table, read: Table) -> str | None:
    """The first place at which a reading loses a digit, or makes two numbers of a column one.

    Zeros are passed over: they stay 0, and any other cell that becomes 0 loses a digit.
    """
    cell_of: dict[tuple[int, Exact], Exact] = {}
    for row, (cells, values) in enumerate(zip(written, map(nonzeros, read), strict=True)):
        for column, cell in nonzeros(cells).items():
            value = values.get(column, 0)
            other = cell_of.setdefault((column, value), cell)
            if other != cell or not _gives_back(cell, value):
                before, after = readable(Fraction(cell)), readable(Fraction(value))
                twin = "" if other == cell else f", as it does {readable(Fraction(other))}"
                return f"turns {before} (row {row}, column {column}) into {after}{twin}"
    return None


def _gives_back(cell: Exact, value: Exact) -> bool:
    """Whether `value`, printed to as many digits as `cell` has, is `cell`."""
    if cell == value:
        return True
    cell, value = Fraction(cell), Fraction(value)
    top, bottom = cell.numerator, cell.denominator
    context = Context(prec=top.bit_length() + bottom.bit_length())  # enough for any decimal
    last_place = context.normalize(context.divide(top, bottom)).as_tuple().exponent
    # Floats lie twice as close below a power of two, so its shortest form may be rounded up.
    is_power_of_two = (value.numerator * value.denominator).bit_count() == 1
    share = Fraction(2, 3) if is_power_of_two and abs(cell) > abs(value) else Fraction(1, 2)
    return abs(value - cell) <= share * Fraction(10) ** int(last_place)
