"""The options that say how each column may change: tolerances, steps, bounds and frozen columns."""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import click

from verified_knn._text.words import quoted
from verified_knn.cli.commands.options import Decorator, bundled


class Tolerance(NamedTuple):
    """How far a value may be off. With `is_share`, `size` is a share of that value."""

    size: float
    is_share: bool = False


class ColumnValue(NamedTuple):
    """One use of an option. `columns` is as typed, or `None` for all that no other use names."""

    columns: str | None
    value: Any
    typed: str


class ChangeOptions(NamedTuple):
    """Every use of each option, under the option's name."""

    tolerance: tuple[ColumnValue, ...]
    step: tuple[ColumnValue, ...]
    bound: tuple[ColumnValue, ...]
    bounds: tuple[float, float] | None
    freeze: tuple[str, ...]


def _by_column(
    flag: str, metavar: str, read: Callable[[str], Any], form: str, about: str
) -> Decorator:
    """Return an option `[COLUMNS=]VALUE`. `read` raises a `ValueError` unless VALUE is `form`."""

    def parse(typed: str) -> ColumnValue:
        columns, equals, text = typed.rpartition("=")
        try:
            return ColumnValue(columns if equals else None, read(text.strip()), f"{flag} {typed}")
        except ValueError:
            raise click.BadParameter(f"{quoted(text)} is not {form}.") from None

    metavar, about = f"[COLUMNS=]{metavar}", f"{about} Repeatable."
    return click.option(flag, type=parse, metavar=metavar, multiple=True, help=about)


def _size(text: str) -> float:
    if not 0 <= (size := float(text)) < math.inf:
        raise ValueError
    return size


def _tolerance(text: str) -> Tolerance:
    if text.endswith("%"):
        return Tolerance(float(Decimal(repr(_size(text[:-1]))) / 100), is_share=True)
    return Tolerance(_size(text))


def _range(text: str) -> tuple[float, float]:
    low, high = (side.strip() for side in text.split(":"))
    return float(low or "-inf"), float(high or "inf")


_OPTIONS = [
    _by_column(
        "--tolerance",
        "SIZE[%]",
        _tolerance,
        "a size such as 0.5 or a share such as 2%",
        "How far these columns, or all the others, may be off: in their own units, or as a "
        "share of each row's value. Radii are then in tolerances.",
    ),
    _by_column(
        "--step",
        "SIZE",
        _size,
        "a size such as 0.01",
        "Examples move these columns, or all the others, by multiples of this.",
    ),
    _by_column(
        "--bound",
        "LOW:HIGH",
        _range,
        "a range such as 0:100, 0: or :100",
        "Keep these columns, or all the others, in this range. Either end may be left out.",
    ),
    click.option(
        "--bounds", type=(float, float), metavar="LOW HIGH", help="The same as --bound LOW:HIGH."
    ),
    click.option("--freeze", metavar="COLUMNS", multiple=True, help="Columns that cannot change."),
]
change_options = bundled("changes", ChangeOptions, _OPTIONS)
