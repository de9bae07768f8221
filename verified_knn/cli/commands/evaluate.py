"""`verified-knn evaluate`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from verified_knn._text.spreadsheet import csv_lines
from verified_knn.cli.commands import options
from verified_knn.cli.commands.options import INPUT, OUTPUT
from verified_knn.cli.errors import InputError, library_refusals
from verified_knn.cli.input.layout import Layout
from verified_knn.cli.output.files import staged
from verified_knn.cli.terminal import counted, say, show
from verified_knn.spec.distances import ALL_METRICS

if TYPE_CHECKING:
    from verified_knn.cli.input.dataset import Dataset

USUAL_KS = range(1, 26)
MAX_KS = 1000
_RANGE = re.compile(r"\s*([1-9][0-9]{0,8})\s*(?:-\s*([1-9][0-9]{0,8})\s*)?")


class _Ks(click.ParamType):  # type: ignore[type-arg]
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
@click.option("-k", "ks", type=_Ks(), help="The values of K, as in 1,3,5.  [default: 1-25]")
@options.metric(ALL_METRICS)
@options.weights()
@options.on_tie()
@options.regress()
@click.option("-o", "--output", type=OUTPUT, help="Also write each K's figures to this CSV file.")
@options.threads()
@options.layout
def evaluate(
    train_path: Path,
    ks: list[int] | None,
    metric: str,
    weights: str,
    on_tie: str,
    output: Path | None,
    jobs: int,
    layout: Layout,
) -> None:
    """Answer each row of TRAIN from the other rows, and compare values of K.

    Gives each K's leave-one-out accuracy, and a confusion table for the best.
    """
    if layout.regress and on_tie != "abstain":
        raise InputError("--regress takes no vote, so leave out --on-tie.")

    with staged([output], inputs=[train_path]) as outputs:
        from verified_knn.cli.input.dataset import read_training_file

        train = read_training_file(train_path, layout)
        ks = ks or list(USUAL_KS[: max(1, len(train) - 1)])
        _require_other_rows(ks, train)

        from verified_knn.cli.commands.leave_one_out import score_classes, score_targets
        from verified_knn.cli.input.doubts import report_doubts
        from verified_knn.cli.input.preparation.encoder import Encoder
        from verified_knn.engine.internal import METRICS, Searcher

        with library_refusals():
            encoder = Encoder(train)
            searcher = Searcher(encoder.table(train), METRICS[metric], n_jobs=jobs)
            weighted = weights == "distance"
            result = (
                score_targets(searcher, train, ks, weighted)
                if layout.regress
                else score_classes(searcher, train, ks, weighted, on_tie)
            )
        if output:
            outputs.write(output, csv_lines(result.csv_rows()))

    show(f"Training data: {train.describe()}.")
    show(encoder.describe())
    show(f"Each row is answered from the others ({metric}, {weights} weights).")
    show("")
    result.show()
    report_doubts(train, metric)
    if output:
        say(f"Wrote {output}.")


def _require_other_rows(ks: Sequence[int], train: "Dataset") -> None:
    if ks[-1] >= len(train):
        raise InputError(
            f"-k goes up to {ks[-1]}, but {train.sheet.path} has only "
            f"{counted(len(train), 'row')}, of which one is left out. Ask for fewer neighbours."
        )
