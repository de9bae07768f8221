"""`verified-knn audit`."""

from pathlib import Path

import click
from click.core import ParameterSource

from verified_knn._text.words import joined
from verified_knn.cli.commands import options
from verified_knn.cli.commands.changes import ChangeOptions, change_options
from verified_knn.cli.commands.options import INPUT, OUTPUT, SIZE
from verified_knn.cli.errors import InputError, library_refusals, require_extra
from verified_knn.cli.input.layout import Layout
from verified_knn.cli.output.files import staged, write_certificates
from verified_knn.cli.process import INTERRUPTED
from verified_knn.cli.terminal import counted, say, show

# Where another command's default differs.
_ELSEWHERE = {"-k 1": "classify has -k 5", "--norm l2": "harden has --norm linf"}


@click.command()
@click.argument("train_path", metavar="TRAIN", type=INPUT)
@click.argument("test_path", metavar="TEST", type=INPUT)
@options.k(default=1)
@options.metric()
@options.weights()
@options.norm(default="l2", shown="l2, or linf with --tolerance")
@change_options
@click.option(
    "-r", "sizes", type=SIZE, multiple=True, help="Give the astuteness at this size. Repeatable."
)
@options.time_limit(default=2.0)
@click.option("-o", "--output", type=OUTPUT, default="audit.csv", help="Each row's bracket.")
@click.option("--report", type=OUTPUT, default="audit.html", help="The HTML report.")
@click.option("--certificates", type=OUTPUT, help="Write a certificate of each bracket, as JSON.")
@click.option("-j", "--jobs", type=click.IntRange(min=1), default=1, help="Processes to work in.")
@click.option("--dask", metavar="ADDRESS", help="Work on the Dask cluster with this scheduler.")
@options.layout
def audit(
    train_path: Path,
    test_path: Path,
    k: int,
    metric: str,
    weights: str,
    norm: str,
    changes: ChangeOptions,
    sizes: tuple[float, ...],
    time_limit: float,
    output: Path,
    report: Path,
    certificates: Path | None,
    jobs: int,
    dask: str | None,
    layout: Layout,
) -> None:
    """Find how far each row of TEST is from getting another answer.

    A row's radius is the size of the smallest change that flips its answer or ties its vote.
    Tolerances, steps, bounds and examples are in the file's own units, also with --scale.
    Ctrl-C or SIGTERM stops the audit and writes the rows that are finished.
    """
    if certificates and weights != "uniform" and k > 1:
        raise InputError("A radius has a certificate only with --weights uniform.")
    if dask is not None:
        require_extra("distributed", extra="dask")
    if changes.tolerances and _is_default("norm"):
        norm = "linf"
    defaults = _defaults(k=f"-k {k}", metric=f"--metric {metric}", norm=f"--norm {norm}")

    with staged([output, report, certificates], inputs=[train_path, test_path]) as outputs:
        from verified_knn.cli.input.dataset import read_training_file
        from verified_knn.cli.input.queries import QueryFile

        train = read_training_file(train_path, layout)
        test = QueryFile(test_path, train, labelled=True).whole()
        options.require_neighbors(k, train)

        from verified_knn.cli.commands.file_audit import FileAudit
        from verified_knn.cli.commands.workers import workers
        from verified_knn.cli.input.doubts import report_doubts
        from verified_knn.robustness.auditing.findings import AuditSettings
        from verified_knn.robustness.auditing.report import audit_page
        from verified_knn.robustness.auditing.summary import AuditSummary
        from verified_knn.robustness.auditing.table import table_lines

        with library_refusals():
            work = FileAudit(train, test, changes, k, metric, weights)
            settings = AuditSettings(work.units, sizes, time_limit, True, defaults)
            with workers(jobs, dask):
                findings, interruption = work.run(norm, settings, certificates is not None)
        outputs.write(output, table_lines(findings))
        outputs.write(report, [audit_page(findings)])
        if certificates:
            write_certificates(outputs, certificates, work.certificates(findings))

    for line in AuditSummary(findings).lines():
        show(line)
    report_doubts(train, metric)
    say(f"Wrote {', '.join(str(path) for path in (output, report, certificates) if path)}.")
    if interruption is not None:
        say(f"Interrupted: the results cover {len(findings):,} of {counted(len(test), 'row')}.")
        if isinstance(interruption, KeyboardInterrupt):
            raise SystemExit(INTERRUPTED)
        raise interruption


def _is_default(parameter: str) -> bool:
    return click.get_current_context().get_parameter_source(parameter) is ParameterSource.DEFAULT


def _defaults(**spelled: str) -> str:
    """A sentence on those of these parameters that the user did not give, or ""."""
    left = [text for parameter, text in spelled.items() if _is_default(parameter)]
    if not left:
        return ""
    verb = "was left at its default" if len(left) == 1 else "were left at their defaults"
    sentence = f"{joined(left)} {verb}"
    if others := [_ELSEWHERE[text] for text in left if text in _ELSEWHERE]:
        sentence += f". By default {joined(others)}"
    return sentence
