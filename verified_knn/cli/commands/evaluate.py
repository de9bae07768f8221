"""`verified-knn evaluate`: compare models by leave-one-out."""

import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from verified_knn._text.spreadsheet import csv_lines
from verified_knn.cli.commands import options
from verified_knn.cli.commands.options import INPUT, OUTPUT
from verified_knn.cli.errors import ARGUMENTS, InputError, library_refusals
from verified_knn.cli.output.files import staged
from verified_knn.cli.terminal import counted, progress, remark_on, say, show
from verified_knn.spec.distances import ALL_METRICS
from verified_knn.tables.options import ModelDescription, TableOptions

if TYPE_CHECKING:
    from verified_knn.tables.dataset import Dataset

USUAL_KS = range(1, 26)
MAX_KS = 1000
_RANGE = re.compile(r"\s*([1-9][0-9]{0,8})\s*(?:-\s*([1-9][0-9]{0,8})\s*)?")


class _Ks(click.ParamType):  # type: ignore[type-arg]
    """Parses a list of values of K, such as 1-25 or 1,3,5."""

    name = "list"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> list[int]:
        ks: set[int] = set()
        for part in value.split(","):
            ends = _RANGE.fullmatch(part)
            if not ends or not (some := range(int(ends[1]), int(ends[2] or ends[1]) + 1)):
                self.fail(f"{value!r} is not a list such as 1-25 or 1,3,5.", param, ctx)
            ks.update(some[: MAX_KS + 1])
            if len(ks) > MAX_KS:
                self.fail(f"it may have at most {MAX_KS:,} values.", param, ctx)
        return sorted(ks)


@click.command()
@click.argument("train_path", metavar="TRAIN", type=INPUT)
@click.option(
    "-k", "ks", type=_Ks(), multiple=True, help="The values of K, as in 1,3,5.  [default: 1-25]"
)
@options.metric(ALL_METRICS, compares=True)
@options.weights(compares=True)
@options.on_tie()
@options.regress()
@click.option("-o", "--output", type=OUTPUT, help="Also write each K's figures to this CSV file.")
@options.threads()
@options.table
def evaluate(
    train_path: Path,
    ks: tuple[list[int], ...],
    metric: tuple[str, ...],
    weights: tuple[str, ...],
    on_tie: str,
    output: Path | None,
    jobs: int,
    table: TableOptions,
) -> None:
    """Answer each row of TRAIN from the other rows, and compare values of K, metrics and weights.

    Gives each its leave-one-out accuracy, and a confusion table for the best.
    """
    if table.regress and on_tie != "abstain":
        raise InputError("--regress takes no vote, so leave out --on-tie.")
    for name, kind in product(metric, weights):
        options.check_weights(name, kind)
    flags = [word.partition("=")[0] for word in click.get_current_context().meta[ARGUMENTS]]
    for flag in ("--scale", "--missing", "--on-tie", "--label"):
        if flags.count(flag) > 1:
            raise InputError(
                f"{flag} is given twice, but only -k, --metric and --weights are compared in one "
                "run. Run evaluate once for each."
            )

    with staged([output], inputs=[train_path]) as outputs, library_refusals():
        from verified_knn.tables.read import read_files

        with progress("Reading"):
            train, _ = read_files(train_path, None, table)
        values = sorted(set().union(*ks)) or list(USUAL_KS[: max(1, len(train) - 1)])
        _require_other_rows(values, train)

        from verified_knn.cli.commands.leave_one_out import ClassEvaluation, TargetEvaluation

        choices = product(dict.fromkeys(metric), dict.fromkeys(weights), values)
        models = [ModelDescription(table, k, name, kind, on_tie) for name, kind, k in choices]
        result = (TargetEvaluation if table.regress else ClassEvaluation)(train, models)
        result.run(jobs)
        if output:
            outputs.write(output, csv_lines(result.csv_rows()))

    for line in train.summary():
        show(line)
    metrics, weightings = (" or ".join(dict.fromkeys(names)) for names in (metric, weights))
    show(f"Each row is answered from the others ({metrics}, {weightings} weights).")
    show("")
    result.show()
    remark_on(train, [], metric)
    if output:
        say(f"Wrote {output}.")


def _require_other_rows(ks: Sequence[int], train: "Dataset") -> None:
    if ks[-1] >= len(train):
        raise InputError(
            f"-k goes up to {ks[-1]}, but {train.sheet.path} has only "
            f"{counted(len(train), 'row')}, of which one is left out. Ask for fewer neighbours."
        )
