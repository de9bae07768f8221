"""`verified-knn harden`: prune a training file, and report what that gains and costs."""

import warnings
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from verified_knn._text.figures import baseline
from verified_knn._text.words import counted, listed
from verified_knn.cli.commands import options
from verified_knn.cli.commands.options import INPUT, OUTPUT, SIZE
from verified_knn.cli.output.files import begins_with, require_ours, staged
from verified_knn.cli.process import InputError, library_refusals
from verified_knn.cli.terminal import note, progress, remark_on, say, say_each, show
from verified_knn.spec.certificates.writing import JsonList
from verified_knn.tables.options import TableOptions

if TYPE_CHECKING:
    from verified_knn.tables.dataset import Dataset

# How a plot that this command wrote begins.
_PLOT = rb'(?s)\s*<svg .{0,300}aria-label="Accuracy and astuteness on held-out rows'


@click.command()
@click.argument("train_path", metavar="TRAIN", type=INPUT)
@click.option("-r", type=SIZE, help="Keep classes 2r apart.  [default: sweep, and recommend one]")
@options.norm(default="linf")
@click.option(
    "--test",
    "test_path",
    type=INPUT,
    help="Labelled rows to judge on.  [default: hold out a quarter of TRAIN]",
)
@options.k(default=1)
@options.metric()
@click.option(
    "--budget",
    type=SIZE,
    help="The size of change at which astuteness is judged.  [default: r, or from the data]",
)
@click.option(
    "--max-loss",
    type=click.FloatRange(0, 1),
    default=0.02,
    help="The accuracy, and the recall of any one class, that a recommended r may cost.",
)
@click.option(
    "--favor",
    metavar="CLASS",
    help="Keep this class's rows where removing others would do as well.  [default: the lowest]",
)
@options.time_limit(default=0.2)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Picks the held-out rows.")
@click.option(
    "-o",
    "--output",
    type=OUTPUT,
    default="hardened.csv",
    help="The kept rows, in the format of this name.",
)
@click.option(
    "--plot", type=OUTPUT, help="The trade-off, as SVG.  [default: hardened.svg, if no -r]"
)
@click.option("--certificates", type=OUTPUT, help="Write the pruning's certificate, as JSON.")
@options.table
def harden(
    train_path: Path,
    r: float | None,
    norm: str,
    test_path: Path | None,
    k: int,
    metric: str,
    budget: float | None,
    max_loss: float,
    favor: str | None,
    time_limit: float,
    seed: int,
    output: Path,
    plot: Path | None,
    certificates: Path | None,
    table: TableOptions,
) -> None:
    """Remove few rows of TRAIN, so that rows of different classes are at least 2r apart.

    Writes the kept rows as they were, and compares accuracy, astuteness and each class's recall
    before and after.
    """
    if plot is None and r is None:
        plot = Path("hardened.svg")
        require_ours("plot", plot, partial(begins_with, _PLOT))
    if plot and plot.suffix.lower() not in ("", ".svg"):
        raise InputError(f"The plot is an SVG picture, so name it {plot.with_suffix('.svg')}.")

    paths = [output, plot, certificates]
    with staged(paths, inputs=[train_path, test_path]) as outputs, library_refusals():
        from verified_knn.cli.output.kept_rows import KeptRows
        from verified_knn.tables.read import read_files

        with progress("Reading"):
            train, file = read_files(train_path, test_path, table, to_perturb=True)
        test, kept_rows = file.whole() if file else None, KeptRows(train, output)
        require_ours("output", output, kept_rows.is_earlier_output)
        options.require_neighbors(k, train)
        if len(train.classes) < 2:
            classes = listed(train.classes)
            raise InputError(f"{train.sheet.path} has one class, {classes}: none to part.")
        if favor is not None and favor not in train.classes:
            classes = listed(train.classes)
            raise InputError(f"--favor is {listed([favor])}, but the classes are {classes}.")

        from verified_knn.cli.commands.limits import require_doubles
        from verified_knn.cli.output.certificates import Certifier
        from verified_knn.cli.output.hardening import show_classes, show_pruning, show_trials
        from verified_knn.engine.internal import read_training
        from verified_knn.estimators import VerifiedKNNClassifier
        from verified_knn.robustness.auditing.report import tradeoff_picture
        from verified_knn.robustness.defenses import LostClassWarning, prune, sweep_pruning

        require_doubles(train, test)
        X, y = train.X, train.y
        X_fit, y_fit, X_held, y_held = (X, y, test.X, test.y) if test else _hold_out(train, seed)
        if k > len(X_fit):
            raise InputError(f"-k is {k}, but only {len(X_fit):,} rows are not held out.")
        prune_at = partial(prune, X, y, norm=norm, favor=favor)
        with (
            warnings.catch_warnings(action="ignore", category=LostClassWarning),
            progress("Hardening") as report,
        ):
            # A given r first, so that too many conflicts are refused before any time is spent.
            pruning = None if r is None else prune_at(r)
            sweep = sweep_pruning(
                X_fit,
                y_fit,
                X_held,
                y_held,
                estimator=VerifiedKNNClassifier(k, metric=metric),
                norm=norm,
                radii=None if r is None else [r],
                budget=r if budget is None else budget,
                max_accuracy_loss=max_loss,
                max_recall_loss=max_loss,
                favor=favor,
                time_limit=time_limit,
                progress=report,
            )
            pruning = pruning or prune_at(sweep.recommended.r)
        if len(pruning.kept) < k:
            raise InputError(
                f"Pruning leaves {counted(len(pruning.kept), 'row')}, and -k is {k}. "
                "Try a smaller r."
            )

        kept_rows.write(outputs, pruning.kept)
        if plot:
            outputs.write(plot, [tradeoff_picture(sweep, recommend=r is None)])
        if certificates:
            certifier = Certifier(train, read_training(X))
            issued = certifier.described([pruning.certificate(certifier.data)])
            outputs.write(certificates, JsonList().lines(issued))

    for line in train.summary():
        show(line)
    held = counted(len(y_held), "row")
    source = f"{held} of {test.sheet.path}" if test else f"{held} held out from the training data"
    show(f"Model: {k}-NN, {metric} distance, judged on {source}.")
    commonest = train.classes[train.commonest]
    show(f"{baseline(commonest, (y_held == commonest).mean())}.")
    show_trials(sweep, max_loss, is_recommending=r is None)
    show_pruning(pruning, len(train))
    show_classes(sweep, pruning, y, len(y_held), max_loss)
    if table.scale:
        note("r is in the scaled units of this file. Scaling the kept rows anew changes them.")
    remark_on(train, test.notes if test else [], [metric])
    say(f"Wrote {', '.join(str(path) for path in (output, plot, certificates) if path)}.")
    if certificates:
        say_each(certifier.how_to_check(train_path, certificates, None, output))


def _hold_out(train: "Dataset", seed: int) -> tuple[Any, Any, Any, Any]:
    """Split `train` at random. Return X and y to fit on, and then X and y to judge on."""
    from verified_knn.robustness.defenses.sweep import rows_to_hold_out

    X, y = train.X, train.y
    held = rows_to_hold_out(y, seed)
    if not held.any():
        raise InputError(
            f"{train.sheet.path} has too few rows of each class to hold any out. "
            "Name a file of labelled rows with --test."
        )
    return X[~held], y[~held], X[held], y[held]
