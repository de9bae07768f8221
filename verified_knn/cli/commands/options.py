"""The arguments that several commands share."""

import math
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click

from verified_knn.cli.errors import InputError
from verified_knn.cli.input.dataset import Dataset, Layout
from verified_knn.cli.output.figures import NORM_NAMES
from verified_knn.cli.terminal import counted
from verified_knn.spec import METRICS

Command = Callable[..., None]
Decorator = Callable[[Command], Command]


class _Size(click.ParamType):  # type: ignore[type-arg]
    """Unlike `click.FloatRange`, this refuses NaN."""

    name = "number"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        number = float(click.FLOAT.convert(value, param, ctx))
        if not 0 < number < math.inf:
            self.fail(f"{value} is not a finite number above 0.", param, ctx)
        return number


SIZE = _Size()
INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


def metric(choices: Sequence[str] = METRICS) -> Decorator:
    kind = click.Choice(choices, case_sensitive=False)
    about = "The distance by which neighbours are found."
    return click.option("--metric", type=kind, default="euclidean", help=about)


def k(default: int) -> Decorator:
    kind = click.IntRange(min=1)
    return click.option("-k", type=kind, default=default, help="How many neighbours vote.")


def norm(default: str) -> Decorator:
    kind = click.Choice(NORM_NAMES, case_sensitive=False)
    return click.option("--norm", type=kind, default=default, help="Measures a change to a row.")


def time_limit(default: float) -> Decorator:
    return click.option(
        "--time-limit", type=SIZE, default=default, help="CPU seconds for each row's radius."
    )


def layout(command: Command) -> Command:
    """Add the options on reading CSV files, and hand them to the command as one `Layout`."""

    @click.option("--label", metavar="COLUMN", help="The label column.  [default: the last]")
    @click.option(
        "--ignore", metavar="COLUMN", multiple=True, help="A column to leave out. Repeatable."
    )
    @click.option("--encoding", metavar="NAME", default="utf-8", help="Of the CSV files.")
    @click.option("--decimal-comma", is_flag=True, help="Read 1,250 as 1.25.")
    @wraps(command)
    def with_layout(
        label: str | None, ignore: tuple[str, ...], encoding: str, decimal_comma: bool, **rest: Any
    ) -> None:
        command(layout=Layout(label, ignore, encoding, decimal_comma), **rest)

    return with_layout


def require_neighbors(wanted: int, train: Dataset) -> None:
    if wanted > len(train):
        raise InputError(
            f"-k is {wanted}, but {train.sheet.path} has only {counted(len(train), 'row')}. "
            "Ask for fewer neighbours."
        )
