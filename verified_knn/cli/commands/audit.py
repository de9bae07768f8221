"""`verified-knn audit`."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path

import click

from verified_knn._text.words import counted, joined
from verified_knn.cli.commands import options
from verified_knn.cli.commands.changes import ChangeOptions, change_options
from verified_knn.cli.commands.options import INPUT, OUTPUT, SIZE, ModelDescription
from verified_knn.cli.output.files import begins_with, require_ours, staged
from verified_knn.cli.process import INTERRUPTED, InputError, is_default, library_refusals
from verified_knn.cli.terminal import progress, remark_on, say, say_each, show
from verified_knn.spec import METRICS
from verified_knn.spec.certificates.writing import JsonList

# How this command's own outputs begin.
_TABLE = rb"row,label,actual,lower,upper,exact,example_label,example:"
_REPORT = rb"(?s)\s*<!doctype html>.*<title>Robustness audit.*<h1>Robustness audit</h1>"


@click.command()
@click.argument("train_path", metavar="TRAIN", type=INPUT)
@click.argument("test_path", metavar="TEST", type=INPUT)
@options.norm(default="l2", shown="l2, or linf with --tolerance")
@change_options
@click.option(
    "-r", "sizes", type=SIZE, multiple=True, help="Give the astuteness at this size. Repeatable."
)
@options.time_limit(default=2.0)
@click.option(
    "--stop-early", is_flag=True, help="Stop each row once it is known to be safe or to flip."
)
@click.option("-o", "--output", type=OUTPUT, default="audit.csv", help="Each row's bracket.")
@click.option("--report", type=OUTPUT, default="audit.html", help="The HTML report.")
@click.option("--certificates", type=OUTPUT, help="Write a certificate of each bracket, as JSON.")
@options.processes
@click.option("--dask", metavar="ADDRESS", help="Work on the Dask cluster with this scheduler.")
@options.model(METRICS)
def audit(
    train_path: Path,
    test_path: Path,
    norm: str,
    changes: ChangeOptions,
    sizes: tuple[float, ...],
    time_limit: float,
    stop_early: bool,
    output: Path,
    report: Path,
    certificates: Path | None,
    jobs: int,
    dask: str | None,
    model: ModelDescription,
) -> None:
    """Find how far each row of TEST is from getting another answer.

    A row's radius is the size of the smallest change that flips its answer or ties its vote.
    Tolerances, steps, bounds and examples are in the file's own units, also with --scale.
    Ctrl-C or SIGTERM stops the audit and writes the rows that are finished.
    """
    if certificates and model.weighted and model.k > 1:
        raise InputError("A radius has a certificate only with --weights uniform.")
    if model.on_tie == "nearest":
        raise InputError("There is no radius under --on-tie nearest. Choose abstain or lowest.")
    if stop_early and not changes.tolerance:
        raise InputError("--stop-early needs a --tolerance to stop at.")
    if dask is not None and find_spec("distributed") is None:
        raise InputError(
            "This needs distributed, which comes with the `dask` extra. "
            "In a checkout of verified-knn, run: pip install '.[dask]'"
        )
    if changes.tolerance and is_default("norm"):
        norm = "linf"
    defaults = _defaults(
        k=f"-k {model.k}", metric=f"--metric {model.metric}", norm=f"--norm {norm}"
    )

    for name, path, start in (("output", output, _TABLE), ("report", report, _REPORT)):
        require_ours(name, path, partial(begins_with, start))

    paths = [output, report, certificates]
    with staged(paths, inputs=[train_path, test_path]) as outputs, library_refusals():
        from verified_knn.tables.read import read_files

        with progress("Reading"):
            train, file = read_files(train_path, test_path, model.table, to_perturb=True)
        assert file is not None
        test = file.whole()
        options.require_neighbors(model.k, train)

        from verified_knn.cli.commands.file_audit import FileAudit
        from verified_knn.robustness.auditing.findings import AuditSettings, table_lines
        from verified_knn.robustness.auditing.report import audit_page
        from verified_knn.robustness.auditing.summary import AuditSummary

        work = FileAudit(train, test, changes, model)
        settings = AuditSettings(
            work.units, sizes, time_limit, work.counts_ties, defaults, stop_early
        )
        findings, interruption = work.run(norm, settings, certificates is not None, jobs, dask)
        how_to_check = {}
        if certificates:
            outputs.write(certificates, JsonList().lines(work.certificates(findings)))
            covered = test_path if len(findings) == len(test) else None
            how_to_check = work.certifier.how_to_check(train_path, certificates, covered, output)
        outputs.write(output, table_lines(findings))
        outputs.write(report, [audit_page(findings.recording(how_to_check))])

    for line in AuditSummary(findings).lines():
        show(line)
    remark_on(train, test.notes, [model.metric])
    say(f"Wrote {', '.join(str(path) for path in (output, report, certificates) if path)}.")
    say_each(how_to_check)
    if interruption is not None:
        say(f"Interrupted: the results cover {len(findings):,} of {counted(len(test), 'row')}.")
        if isinstance(interruption, KeyboardInterrupt):
            raise SystemExit(INTERRUPTED)
        raise interruption


def _defaults(**spelled: str) -> str:
    """Return a sentence on those of these parameters that the user left out, or ""."""
    left = [text for parameter, text in spelled.items() if is_default(parameter)]
    if not left:
        return ""
    verb = "was left at its default" if len(left) == 1 else "were left at their defaults"
    return f"{joined(left)} {verb}" + ". By default harden has --norm linf" * ("--norm l2" in left)
