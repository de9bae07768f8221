"""The options that say how each column may change: tolerances, steps, bounds and frozen columns."""

import math
from collections.abc import Callable
from decimal import Decimal
from functools import wraps
from typing import Any, NamedTuple

import click
from attrs import fields_dict, frozen

from verified_knn.cli.commands.options import Command, decorated
from verified_knn.cli.errors import quoted


class Tolerance(NamedTuple):
    """With `is_share`, `size` is a share of each row's own value."""

    size: float
    is_share: bool = False


class ColumnValue(NamedTuple):
    """One use of an option. `columns` is as typed, or `None` for all that no other use names."""

    columns: str | None
    value: Any
    typed: str


@frozen
class ChangeOptions:
    tolerances: tuple[ColumnValue, ...]
    steps: tuple[ColumnValue, ...]
    ranges: tuple[ColumnValue, ...]
    bounds: tuple[float, float] | None
    freeze: tuple[str, ...]


class _ByColumn(click.ParamType):  # type: ignore[type-arg]
    """`[COLUMNS=]VALUE`. `read` raises a ValueError if the value is not as `form` says."""

    name = "value"

    def __init__(self, read: Callable[[str], Any], form: str) -> None:
        self._read, self._form = read, form

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        assert param is not None
        columns, equals, text = value.rpartition("=")
        try:
            read = self._read(text.strip())
        except ValueError:
            self.fail(f"{quoted(text)} is not {self._form}.", param, ctx)
        return ColumnValue(columns if equals else None, read, f"{param.opts[0]} {value}")


def _size(text: str) -> float:
    if not 0 <= (size := float(text)) < math.inf:
        raise ValueError
    return size


def _amount(text: str) -> Tolerance:
    if text.endswith("%"):
        return Tolerance(float(Decimal(repr(_size(text[:-1]))) / 100), is_share=True)
    return Tolerance(_size(text))


def _range(text: str) -> tuple[float, float]:
    low, high = (side.strip() for side in text.split(":"))
    return float(low or "-inf"), float(high or "inf")


_OPTIONS = [
    click.option(
        "--tolerance",
        "tolerances",
        type=_ByColumn(_amount, "a size such as 0.5 or a share such as 2%"),
        metavar="[COLUMNS=]SIZE[%]",
        multiple=True,
        help="How far these columns, or all the others, may be off: in their own units, or as a "
        "share of each row's value. Radii are then in tolerances. Repeatable.",
    ),
    click.option(
        "--step",
        "steps",
        type=_ByColumn(_size, "a size such as 0.01"),
        metavar="[COLUMNS=]SIZE",
        multiple=True,
        help="Examples move these columns, or all the others, by multiples of this. Repeatable.",
    ),
    click.option(
        "--bound",
        "ranges",
        type=_ByColumn(_range, "a range such as 0:100, 0: or :100"),
        metavar="[COLUMNS=]LOW:HIGH",
        multiple=True,
        help="Keep these columns, or all the others, in this range. Either end may be left out. "
        "Repeatable.",
    ),
    click.option(
        "--bounds", type=(float, float), metavar="LOW HIGH", help="The same as --bound LOW:HIGH."
    ),
    click.option("--freeze", metavar="COLUMNS", multiple=True, help="Columns that cannot change."),
]


def change_options(command: Command) -> Command:
    """Add these options, and hand them to the command as `changes`."""

    @wraps(command)
    def with_changes(**given: Any) -> None:
        ours = {name: given.pop(name) for name in fields_dict(ChangeOptions)}
        command(changes=ChangeOptions(**ours), **given)

    return decorated(with_changes, _OPTIONS)
