"""Columns made from raw cells by stated arithmetic on doubles, as a fitted pipeline's are."""

import math
import operator
from fractions import Fraction
from typing import Any, NamedTuple

from verified_knn.spec.certificates.fields import Fields

OPERATIONS = {"subtract": operator.sub, "multiply": operator.mul, "divide": operator.truediv}
MAX_COLUMNS, MAX_OPERATIONS = 20_000, 32


class PreparedColumn(NamedTuple):
    """A cell, or whether it is among some categories, after arithmetic that keeps its order.

    Attributes:
        source: The cell's place in a raw row, counting its numbers and then its texts.
        steps: Each is one of `OPERATIONS` and a double, which only for "subtract" may be 0 or less.
        categories: If there are any, the cell counts as 1 if it is among them, and else as 0.
        is_negated: Whether it is the other way round.

    >>> PreparedColumn(1, (("subtract", 3.0), ("divide", 2.0))).of_cell(8)
    2.5
    """

    source: int
    steps: tuple[tuple[str, float], ...] = ()
    categories: tuple[float | str, ...] | None = None
    is_negated: bool = False

    def of_cell(self, cell: Any) -> float:
        if self.categories is not None:
            return self.of_number(float((cell in self.categories) != self.is_negated))
        return self.of_number(float(cell))

    def of_number(self, value: float) -> float:
        for name, constant in self.steps:
            value = OPERATIONS[name](value, constant)
        return value


def read_columns(stated: Fields, text_count: int) -> tuple[PreparedColumn, ...]:
    """The field `columns` of a preparation whose raw rows end in so many texts."""
    number_count = stated.integer("numeric", 0, MAX_COLUMNS)
    listed = stated.array("columns", limit=MAX_COLUMNS)
    columns = []
    for place in range(len(listed)):
        column = listed.object(place)
        source = column.integer("source", 0, number_count + text_count - 1)
        steps = column.array("steps", limit=MAX_OPERATIONS)
        read = PreparedColumn(source, tuple(_step(steps.array(i, 2)) for i in range(len(steps))))
        name = "none_of" if "none_of" in column else "one_of"
        if name in column or source >= number_count:
            items = column.array(name)
            each = (
                double_at(items, i) if source < number_count else items.text(i)
                for i in range(len(items))
            )
            read = read._replace(categories=tuple(each), is_negated=name == "none_of")
        columns.append(read)
    if {column.source for column in columns} != set(range(number_count + text_count)):
        raise stated.error("columns", "must use every cell of a raw row")
    if not columns:
        raise stated.error("columns", "is empty")
    return tuple(columns)


def double_at(fields: Fields, name: str | int) -> float:
    value = fields.number(name)
    if abs(value) > Fraction(math.nextafter(math.inf, 0)) or float(value) != value:
        raise fields.error(name, "is not a double")
    return float(value)


def _step(step: Fields) -> tuple[str, float]:
    name, constant = step.choice(0, OPERATIONS), double_at(step, 1)
    if name != "subtract" and constant <= 0:
        raise step.error(1, "is not positive")
    return name, constant
