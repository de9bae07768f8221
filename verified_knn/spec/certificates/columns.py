"""Columns made from raw cells by stated arithmetic on doubles, as a fitted pipeline's are."""

import math
import operator
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple

from verified_knn.spec.certificates.fields import Fields

OPERATIONS = {"subtract": operator.sub, "multiply": operator.mul, "divide": operator.truediv}
MAX_COLUMNS, MAX_OPERATIONS = 20_000, 32


class PreparedColumn(NamedTuple):
    """One column of a point, made from one raw cell. A missing cell is `None`.

    Attributes:
        source: The cell's place in a raw row, counting its numbers and then its texts.
        steps: What is done to a number that `values` does not list. Each is one of `OPERATIONS`
            and a double, which only for "subtract" may be 0 or less, so that order is kept.
        values: Pairs of a cell and the number that it becomes, or `None` if it is refused.
        is_category: Whether a cell that is not listed becomes `otherwise`, without any steps.

    >>> PreparedColumn(1, (("subtract", 3.0), ("divide", 2.0)), ((None, 0.5),)).of_cells([8, None])
    [2.5, 0.5]
    """

    source: int
    steps: tuple[tuple[str, float], ...] = ()
    values: tuple[tuple[Any, Any], ...] = ()
    is_category: bool = False
    otherwise: float | None = None

    @classmethod
    def one_of(cls, source: int, categories: Iterable[Any]) -> "PreparedColumn":
        """Return the column that is 1 for these categories, and 0 for any other."""
        return cls(source, (), tuple(dict.fromkeys(categories, 1.0).items()), True, 0.0)

    def of_cells(self, cells: Iterable[Any]) -> list[float]:
        """Return the number that each cell becomes. Raises ValueError if one becomes none."""
        listed, numbers = dict(self.values), []
        for cell in cells:
            if cell in listed or self.is_category:
                number = listed.get(cell, self.otherwise)
            else:
                number = None if cell is None else self.of_number(cell)
            if number is None:
                raise ValueError("a value is missing" if cell is None else "a category is unknown")
            numbers.append(number)
        return numbers

    def of_number(self, value: float) -> float:
        """Return a number, or an array of them, after the steps."""
        for name, constant in self.steps:
            value = OPERATIONS[name](value, constant)
        return value


def read_columns(stated: Fields, text_count: int) -> tuple[PreparedColumn, ...]:
    """Read the field `columns` of a preparation whose raw rows end in `text_count` texts."""
    number_count = stated.integer("numeric", 0, MAX_COLUMNS)
    listed = stated.each("columns", Fields.object, limit=MAX_COLUMNS)
    columns = [_read_column(column, number_count, text_count) for column in listed]
    if {column.source for column in columns} != set(range(number_count + text_count)):
        raise stated.error("columns", "must use every cell of a raw row")
    if not columns:
        raise stated.error("columns", "is empty")
    return tuple(columns)


def _read_column(stated: Fields, number_count: int, text_count: int) -> PreparedColumn:
    source = stated.integer("source", 0, number_count + text_count - 1)
    is_text = source >= number_count

    def cell(items: Fields, place: int) -> float | str | None:
        return items.text_or_null(place) if is_text else double_or_null(items, place)

    if "one_of" in stated or "none_of" in stated:  # the form of version 4, which has steps
        listed = stated.each("none_of" if "none_of" in stated else "one_of", cell)
        after = PreparedColumn(source, _steps(stated)).of_number
        among, otherwise = map(after, (0.0, 1.0) if "none_of" in stated else (1.0, 0.0))
        values = dict.fromkeys(listed, among)
        return PreparedColumn(source, (), tuple(values.items()), True, otherwise)
    pairs: tuple[tuple[Any, Any], ...] = ()
    if "values" in stated:
        pairs = tuple((cell(pair, 0), double_or_null(pair, 1)) for pair in stated.pairs("values"))
        if len(dict(pairs)) < len(pairs):
            raise stated.error("values", "lists a cell twice")
    if is_text or "otherwise" in stated:
        return PreparedColumn(source, (), pairs, True, double_or_null(stated, "otherwise"))
    return PreparedColumn(source, _steps(stated), pairs)


def double_or_null(fields: Fields, name: str | int) -> float | None:
    return None if fields.is_null(name) else _double(fields, name)


def _double(fields: Fields, name: str | int) -> float:
    value = fields.number(name)
    if abs(value) > Fraction(math.nextafter(math.inf, 0)) or float(value) != value:
        raise fields.error(name, "is not a double")
    return float(value)


def _steps(column: Fields) -> tuple[tuple[str, float], ...]:
    steps = []
    for step in column.pairs("steps", MAX_OPERATIONS):
        name, constant = step.choice(0, OPERATIONS), _double(step, 1)
        if name != "subtract" and constant <= 0:
            raise step.error(1, "is not positive")
        steps.append((name, constant))
    return tuple(steps)
