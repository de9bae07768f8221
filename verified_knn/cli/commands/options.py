"""The arguments that several commands share."""

import math
from collections.abc import Callable, Sequence
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from attrs import frozen

from verified_knn._text.figures import NORM_NAMES
from verified_knn._text.words import counted
from verified_knn.cli.process import InputError
from verified_knn.spec import METRICS
from verified_knn.spec.certificates.prediction import WEIGHTS
from verified_knn.spec.certificates.preparation import REMEDIES, SCALES
from verified_knn.spec.distances import ALL_METRICS, rule_of
from verified_knn.tables.options import (
    EVERY_TEXT_COLUMN,
    SPELLINGS,
    TableOptions,
    separator_of,
)

if TYPE_CHECKING:
    from verified_knn.tables.dataset import Dataset

Command = Callable[..., None]
Decorator = Callable[[Command], Command]


@frozen
class ModelDescription:
    """All that decides a model's answers, beside its training file."""

    table: TableOptions
    k: int = 5
    metric: str = "euclidean"
    weights: str = "uniform"
    on_tie: str = "abstain"

    def __attrs_post_init__(self) -> None:
        check_weights(self.metric, self.weights)

    @property
    def weighted(self) -> bool:
        return self.weights == "distance"


def check_weights(metric: str, weights: str) -> None:
    """Refuse distance weights under a metric whose distances may be negative."""
    if weights == "distance" and rule_of(metric).is_signed:
        raise InputError(
            f"--metric {metric} gives distances that may be negative, which cannot weigh a vote. "
            "Leave out --weights distance."
        )


def bundled(name: str, build: Callable[..., object], options: Sequence[Decorator]) -> Decorator:
    """Return a decorator that adds these options to a command, as its one argument `name`.

    That argument is the result of `build`, which gets the values that it has parameters for.
    """

    def decorator(command: Command) -> Command:
        @wraps(command)
        def with_bundle(**given: Any) -> None:
            values = {key: given.pop(key) for key in signature(build).parameters if key in given}
            command(**{name: build(**values)}, **given)

        decorated: Command = with_bundle
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorator


class _Size(click.ParamType):  # type: ignore[type-arg]
    """A finite number above 0. `click.FloatRange` would accept NaN."""

    name = "number"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        number = float(click.FLOAT.convert(value, param, ctx))
        if not 0 < number < math.inf:
            self.fail(f"{value} is not a finite number above 0.", param, ctx)
        return number


DEFAULTS = ModelDescription(TableOptions())
# The choices of the classifier's `on_tie`, and the answer that each gives a tied vote.
ON_TIE = {
    "warn": "lowest",
    "lowest": "lowest",
    "nearest": "nearest",
    "abstain": "abstain",
    "raise": "abstain",
}
SIZE, COUNT = _Size(), click.IntRange(min=1)
INPUT = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


class _Metric(click.Choice):  # type: ignore[type-arg]
    """A choice of metric, whose error says why one that other commands take is not offered."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if (name := str(value).lower()) in ALL_METRICS and name not in self.choices:
            raise InputError(
                f"--metric {name} does not come from a norm, which a radius needs. Only classify "
                f"and evaluate take it. Choose one of {', '.join(self.choices)}."
            )
        return super().convert(value, param, ctx)


def _choice(flag: str, kind: Any, default: str, about: str, compares: bool) -> Decorator:
    """Return an option. With `compares` it may be repeated, and the command gets every value."""
    if compares:
        about += " Repeat it to compare."
    return click.option(
        flag, type=kind, default=[default] if compares else default, multiple=compares, help=about
    )


def metric(choices: Sequence[str] = METRICS, compares: bool = False) -> Decorator:
    kind, about = _Metric(choices, case_sensitive=False), "The distance between rows."
    return _choice("--metric", kind, DEFAULTS.metric, about, compares)


def k(default: int = DEFAULTS.k) -> Decorator:
    return click.option("-k", type=COUNT, default=default, help="How many neighbours vote.")


def norm(default: str, shown: str | None = None) -> Decorator:
    """Return the `--norm` option. `shown`, if given, is how the help describes the default."""
    kind, about = click.Choice(NORM_NAMES, case_sensitive=False), "Measures a change to a row."
    return click.option("--norm", type=kind, default=default, show_default=shown, help=about)


def time_limit(default: float) -> Decorator:
    return click.option(
        "--time-limit", type=SIZE, default=default, help="CPU seconds for each row's radius."
    )


def weights(compares: bool = False) -> Decorator:
    kind = click.Choice(WEIGHTS, case_sensitive=False)
    about = "Whether a neighbour's vote counts 1 or 1/distance."
    return _choice("--weights", kind, DEFAULTS.weights, about, compares)


on_tie = click.option(
    "--on-tie",
    type=click.Choice(ON_TIE, case_sensitive=False),
    default=DEFAULTS.on_tie,
    help="Give a tied vote no label, the lowest tied class (with a warning or without), "
    "the class of the nearest tied neighbour, or stop.",
)
threads = click.option("-j", "--jobs", type=COUNT, default=1, help="Threads to search with.")
processes = click.option("-j", "--jobs", type=COUNT, default=1, help="Processes to work in.")
regress = click.option(
    "--regress", is_flag=True, help="The label is a number: predict the mean of the neighbours'."
)


def _columns(flag: str, about: str) -> Decorator:
    return click.option(flag, metavar="COLUMNS", multiple=True, help=about)


_TABLE_OPTIONS = [
    click.option(
        "--label", metavar="COLUMN", help="The label's name or number.  [default: usually the last]"
    ),
    _columns("--features", "The features, with commas between.  [default: the rest]"),
    _columns("--id", "Identifiers: no features, but carried to the output."),
    _columns("--ignore", "Columns to leave out."),
    click.option(
        "--header/--no-header", default=None, help="Whether the first row names the columns."
    ),
    click.option(
        "--delimiter",
        type=separator_of,
        metavar="CHARACTER",
        help="One character, 'tab' or 'space'.",
    ),
    click.option("--skip-rows", type=click.IntRange(min=0), default=0, help="Lines to pass over."),
    click.option("--encoding", metavar="NAME", default="utf-8", help="Of the text files."),
    click.option("--sheet", metavar="NAME", help="The worksheet, if a workbook has several."),
    click.option(
        "--decimal-comma/--decimal-point", default=None, help="Read 1,250 as 1.25, or as 1250."
    ),
    click.option(
        "--spellings",
        type=click.Choice(SPELLINGS, case_sensitive=False),
        help="Whether labels or categories that differ only in letter case are one.",
    ),
    click.option(
        "--scale",
        type=click.Choice(SCALES, case_sensitive=False),
        help="Scale each feature by the training file's statistics.",
    ),
    click.option(
        "--missing",
        type=click.Choice(REMEDIES, case_sensitive=False),
        help="Drop the rows with missing values, or fill in the training file's medians.",
    ),
    click.option(
        "--categorical",
        metavar="[COLUMNS]",
        multiple=True,
        is_flag=False,
        flag_value=EVERY_TEXT_COLUMN,
        help="One-hot encode these columns or, without a list, all that hold text.",
    ),
]


table = bundled("table", TableOptions, _TABLE_OPTIONS)


def model(metrics: Sequence[str]) -> Decorator:
    """Return a decorator that adds all the options of a `ModelDescription`, as `model`."""
    return bundled("model", ModelDescription, [k(), metric(metrics), weights(), on_tie, table])


def require_neighbors(wanted: int, train: "Dataset") -> None:
    if wanted > len(train):
        raise InputError(
            f"-k is {wanted}, but {train.sheet.path} has only {counted(len(train), 'row')}"
            f"{' without missing values' if train.dropped else ''}. Ask for fewer neighbours."
        )
