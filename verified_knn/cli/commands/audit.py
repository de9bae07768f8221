"""`verified-knn audit`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from verified_knn.cli.commands import options
from verified_knn.cli.commands.options import INPUT, OUTPUT, SIZE
from verified_knn.cli.errors import InputError, library_refusals, quoted, require_extra
from verified_knn.cli.input.layout import Layout
from verified_knn.cli.output.files import staged, write_certificates
from verified_knn.cli.process import INTERRUPTED
from verified_knn.cli.terminal import counted, print_table, say, show

if TYPE_CHECKING:
    from verified_knn.cli.input.dataset import Dataset
    from verified_knn.cli.input.preparation.encoder import Encoder
    from verified_knn.cli.output.audit_results import Audit


@click.command()
@click.argument("train_path", metavar="TRAIN", type=INPUT)
@click.argument("test_path", metavar="TEST", type=INPUT)
@options.k(default=1)
@options.metric()
@options.norm(default="l2")
@click.option(
    "-r", "sizes", type=SIZE, multiple=True, help="Give the astuteness at this size. Repeatable."
)
@options.time_limit(default=2.0)
@click.option(
    "--bounds", type=(float, float), metavar="LOW HIGH", help="Keep every feature in this range."
)
@click.option("-o", "--output", type=OUTPUT, default="audit.csv", help="Each row's bracket.")
@click.option("--report", type=OUTPUT, default="audit.html", help="The HTML report.")
@click.option(
    "--certificates", type=OUTPUT, help="Write a certificate of each radius (Euclidean 1-NN)."
)
@click.option("-j", "--jobs", type=click.IntRange(min=1), default=1, help="Processes to work in.")
@click.option("--dask", metavar="ADDRESS", help="Work on the Dask cluster with this scheduler.")
@options.layout
def audit(
    train_path: Path,
    test_path: Path,
    k: int,
    metric: str,
    norm: str,
    sizes: tuple[float, ...],
    time_limit: float,
    bounds: tuple[float, float] | None,
    output: Path,
    report: Path,
    certificates: Path | None,
    jobs: int,
    dask: str | None,
    layout: Layout,
) -> None:
    """Find how far each row of TEST is from getting another answer.

    A row's radius is the size of the smallest change that flips its answer or ties its vote.
    Ctrl-C or SIGTERM stops the audit and writes the rows that are finished.
    """
    if certificates and (k, metric) != (1, "euclidean"):
        raise InputError("A radius has a certificate only for -k 1 with --metric euclidean.")
    if dask is not None:
        require_extra("distributed", extra="dask")

    with staged([output, report, certificates], inputs=[train_path, test_path]) as outputs:
        from verified_knn.cli.input.dataset import read_training_file
        from verified_knn.cli.input.doubts import report_doubts
        from verified_knn.cli.input.preparation.encoder import Encoder
        from verified_knn.cli.input.queries import QueryFile

        train = read_training_file(train_path, layout)
        test = QueryFile(test_path, train, labelled=True).whole()
        options.require_neighbors(k, train)
        encoder = Encoder(train, [test.digits], to_perturb=True)
        encoder.note_rounding(train, test)
        if bounds:
            _require_within(bounds, test, encoder)

        from verified_knn.cli.commands.workers import until_interrupted, workers
        from verified_knn.cli.input.preparation.probing import (
            label_array,
            model_to_probe,
            with_places,
        )
        from verified_knn.cli.output.audit_results import Audit, findings_of
        from verified_knn.cli.output.certificates import Certifier
        from verified_knn.cli.output.report import audit_page
        from verified_knn.robustness import robustness_radius

        tables = encoder.table(train), encoder.table(test)
        model = model_to_probe(k, metric, *tables)
        with library_refusals(), workers(jobs, dask):
            rows: Any = with_places(tables[0], model.decimals)
            points = with_places(tables[1], model.decimals)
            model.fit(rows, label_array(train))
            measure = partial(
                robustness_radius,
                model,
                norm=norm,
                time_limit=time_limit,
                bounds=bounds,
                certify=certificates is not None,
                n_jobs=1,
            )
            batch_size = _certified_batch_size(rows.shape) if certificates else 1
            batches, interruption = until_interrupted("Auditing", measure, points, batch_size)

        findings = list(findings_of(batches, points.given, test))
        method = next(iter(batches.values())).method
        result = Audit(model, train, test, encoder, norm, method, bounds, findings, sizes)
        outputs.write(output, result.csv())
        outputs.write(report, [audit_page(result)])
        if certificates:
            issued = (each for radii in batches.values() for each in radii.certificates or ())
            positions = [found.position for found in findings]
            recorded = Certifier(train, encoder, rows).with_preparation(issued, test, positions)
            write_certificates(outputs, certificates, recorded)

    _summarise(result)
    report_doubts(train, metric)
    say(f"Wrote {', '.join(str(path) for path in (output, report, certificates) if path)}.")
    if interruption is not None:
        say(f"Interrupted: the results cover {len(findings):,} of {counted(len(test), 'row')}.")
        if isinstance(interruption, KeyboardInterrupt):
            raise SystemExit(INTERRUPTED)
        raise interruption


def _certified_batch_size(shape: tuple[int, int]) -> int:
    """Each call that certifies hashes all the training data, so let rows share that cost."""
    return min(64, 1 + shape[0] * shape[1] // 500)


def _require_within(bounds: tuple[float, float], test: "Dataset", encoder: "Encoder") -> None:
    low, high = bounds
    if not low <= high:
        raise InputError(f"--bounds {low:g} {high:g} is no range. Give the lower end first.")
    points = encoder.table(test).given
    rows, columns = ((points < low) | (points > high)).nonzero()
    if not len(rows):
        return
    row, j = int(test.row_numbers[rows[0]]), int(columns[0])
    problem = f"lies outside --bounds {low:g} {high:g}."
    if encoder.fitted is not None:
        place = f"{test.sheet.path}, row {row}, column {quoted(encoder.names[j])}"
        raise InputError(f"{place}: {points[rows[0], j]:g} {problem}")
    column = test.roles.numeric[j]
    raise test.sheet.cell_error(row, column, f"{quoted(test.sheet.cell(row, column))} {problem}")


def _summarise(result: "Audit") -> None:
    for name, text in result.setting().items():
        show(f"{name}: {text}.")
    show("")
    for name, (figure, words) in result.headlines().items():
        show(f"{name}: {figure} ({words}).")
    if shares := result.shares():
        show("")
        print_table(["r", "robustness", "astuteness"], shares)
