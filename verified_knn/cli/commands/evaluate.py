"""`verified-knn evaluate`: compare models by leave-one-out."""

import re
from itertools import product
from pathlib import Path

import click

from verified_knn._text.spreadsheet import csv_lines
from verified_knn._text.words import counted
from verified_knn.cli.commands import options
from verified_knn.cli.commands.options import INPUT, OUTPUT, ModelDescription
from verified_knn.cli.output.files import staged
from verified_knn.cli.process import ARGUMENTS, InputError, library_refusals
from verified_knn.cli.terminal import progress, remark_on, say, show
from verified_knn.spec.distances import ALL_METRICS
from verified_knn.tables.options import TableOptions

USUAL_KS = range(1, 26)
MAX_KS = 1000
_RANGE = re.compile(r"\s*([1-9][0-9]{0,8})\s*(?:-\s*([1-9][0-9]{0,8})\s*)?")


def _parse_ks(typed: str) -> set[int]:
    """Return the values of K in a list such as 1-25 or 1,3,5."""
    ks: set[int] = set()
    for part in typed.split(","):
        ends = _RANGE.fullmatch(part)
        if not ends or not (some := range(int(ends[1]), int(ends[2] or ends[1]) + 1)):
            raise click.BadParameter(f"{typed!r} is not a list such as 1-25 or 1,3,5.")
        ks.update(some[: MAX_KS + 1])
        if len(ks) > MAX_KS:
            raise click.BadParameter(f"it may have at most {MAX_KS:,} values.")
    return ks


@click.command()
@click.argument("train_path", metavar="TRAIN", type=INPUT)
@click.option(
    "-k",
    "ks",
    type=_parse_ks,
    metavar="LIST",
    multiple=True,
    help="The values of K, as in 1,3,5.  [default: 1-25]",
)
@options.metric(ALL_METRICS, compares=True)
@options.weights(compares=True)
@options.on_tie
@options.regress
@click.option("-o", "--output", type=OUTPUT, help="Also write each K's figures to this CSV file.")
@options.threads
@options.table
def evaluate(
    train_path: Path,
    ks: tuple[set[int], ...],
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
        if values[-1] >= len(train):
            raise InputError(
                f"-k goes up to {values[-1]}, but {train.sheet.path} has only "
                f"{counted(len(train), 'row')}, of which one is left out. Ask for fewer neighbours."
            )

        from verified_knn.cli.commands.leave_one_out import Evaluation

        choices = product(dict.fromkeys(metric), dict.fromkeys(weights), values)
        models = [ModelDescription(table, k, name, kind, on_tie) for name, kind, k in choices]
        result = Evaluation(train, models)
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
