"""`verified-knn harden`."""

import warnings
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from verified_knn.cli.commands import options
from verified_knn.cli.commands.options import INPUT, OUTPUT, SIZE
from verified_knn.cli.errors import InputError, library_refusals, listed
from verified_knn.cli.input.layout import Layout
from verified_knn.cli.output.files import staged, write_certificates
from verified_knn.cli.terminal import counted, note, progress, say, show

if TYPE_CHECKING:
    from verified_knn.cli.input.dataset import Dataset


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
@click.option("-o", "--output", type=OUTPUT, default="hardened.csv", help="The kept rows.")
@click.option(
    "--plot", type=OUTPUT, help="The trade-off, as SVG.  [default: hardened.svg, if no -r]"
)
@click.option("--certificates", type=OUTPUT, help="Write the pruning's certificate, as JSON.")
@options.layout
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
    layout: Layout,
) -> None:
    """Remove few rows of TRAIN, so that rows of different classes are at least 2r apart.

    Writes the kept rows as they were, and compares accuracy, astuteness and each class's recall
    before and after.
    """
    if plot is None and r is None:
        plot = Path("hardened.svg")
    if plot and plot.suffix.lower() not in ("", ".svg"):
        raise InputError(f"The plot is an SVG picture, so name it {plot.with_suffix('.svg')}.")

    with staged([output, plot, certificates], inputs=[train_path, test_path]) as outputs:
        from verified_knn.cli.input.dataset import read_training_file
        from verified_knn.cli.input.doubts import report_doubts
        from verified_knn.cli.input.queries import QueryFile

        train = read_training_file(train_path, layout)
        test = QueryFile(test_path, train, labelled=True).whole() if test_path else None
        options.require_neighbors(k, train)
        if len(train.classes) < 2:
            classes = listed(train.classes)
            raise InputError(f"{train.sheet.path} has one class, {classes}: none to part.")
        if favor is not None and favor not in train.classes:
            classes = listed(train.classes)
            raise InputError(f"--favor is {listed([favor])}, but the classes are {classes}.")

        from verified_knn.cli.input.preparation.encoder import Encoder
        from verified_knn.cli.input.preparation.probing import label_array, model_to_probe
        from verified_knn.cli.output.certificates import Certifier
        from verified_knn.cli.output.hardening import show_classes, show_pruning, show_trials
        from verified_knn.cli.output.kept_rows import write_kept_rows
        from verified_knn.robustness.auditing.report import tradeoff_picture
        from verified_knn.robustness.defenses import LostClassWarning, prune, sweep_pruning

        # The test file may bear on how the model reads numbers, but not on which rows are kept.
        encoder = Encoder(train, to_perturb=True)
        X, y = encoder.table(train), label_array(train)
        encoder.note_rounding(train)
        judged: tuple[Any, Any, Any, Any]
        if test:
            both = Encoder(train, [test.digits], to_perturb=True)
            both.note_rounding(test)
            probed = both.table(train), both.table(test)
            judged = X, y, probed[1].given, label_array(test)
        else:
            probed, judged = (X, X), _split(X, y, train, seed)
        if k > len(judged[0]):
            raise InputError(f"-k is {k}, but only {len(judged[0]):,} rows are not held out.")
        prune_at = partial(prune, X, y, norm=norm, decimals=encoder.decimals, favor=favor)
        with (
            library_refusals(),
            warnings.catch_warnings(action="ignore", category=LostClassWarning),
            progress("Hardening") as report,
        ):
            # A given r first, so that too many conflicts are refused before any time is spent.
            pruning = None if r is None else prune_at(r)
            sweep = sweep_pruning(
                *judged,
                estimator=model_to_probe(k, metric, *probed),
                norm=norm,
                radii=None if r is None else [r],
                budget=r if budget is None else budget,
                max_accuracy_loss=max_loss,
                max_recall_loss=max_loss,
                favor=favor,
                time_limit=time_limit,
                decimals=encoder.decimals,
                progress=report,
            )
            pruning = pruning or prune_at(sweep.recommended.r)
        if len(pruning.kept) < k:
            raise InputError(
                f"Pruning leaves {counted(len(pruning.kept), 'row')}, and -k is {k}. "
                "Try a smaller r."
            )

        write_kept_rows(outputs, output, train, pruning.kept)
        if plot:
            outputs.write(plot, [tradeoff_picture(sweep, recommend=r is None)])
        if certificates:
            certifier = Certifier(train, encoder, X)
            issued = certifier.with_preparation([pruning.certificate(certifier.data)])
            write_certificates(outputs, certificates, issued)

    show(f"Training data: {train.describe()}.")
    show(encoder.describe())
    held = counted(len(judged[3]), "row")
    source = f"{held} of {test.sheet.path}" if test else f"{held} held out from the training data"
    show(f"Model: {k}-NN, {metric} distance, judged on {source}.")
    show_trials(sweep, max_loss, is_recommending=r is None)
    show_pruning(pruning, len(train))
    show_classes(sweep, pruning, y, len(judged[3]), max_loss)
    if layout.scale:
        note("r is in the scaled units of this file. Scaling the kept rows anew changes them.")
    report_doubts(train, metric)
    say(f"Wrote {', '.join(str(path) for path in (output, plot, certificates) if path)}.")


def _split(X: Any, y: Any, train: "Dataset", seed: int) -> tuple[Any, Any, Any, Any]:
    from verified_knn.robustness.defenses.sweep import rows_to_hold_out

    held = rows_to_hold_out(y, seed)
    if not held.any():
        raise InputError(
            f"{train.sheet.path} has too few rows of each class to hold any out. "
            "Name a file of labelled rows with --test."
        )
    return X[~held], y[~held], X[held], y[held]
