"""`verified-knn check`. It loads the checkers, and none of the code that they judge."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from verified_knn.cli.commands import options
from verified_knn.cli.commands.options import INPUT
from verified_knn.cli.coverage import confirm_files
from verified_knn.cli.coverage.changes import describe_changes
from verified_knn.cli.coverage.claims import Claim, Mismatch
from verified_knn.cli.coverage.subjects import Subject, Subjects
from verified_knn.cli.errors import InputError, library_refusals
from verified_knn.cli.process import status_1_reserved
from verified_knn.cli.terminal import counted, note, progress, say, show, warn
from verified_knn.spec import certificates
from verified_knn.spec.certificates.prediction import HAND_WRITTEN_VOTE, has_irrational_weights
from verified_knn.spec.certificates.readings import AS_WRITTEN
from verified_knn.tables.options import TableOptions
from verified_knn.tables.source import Source


@click.command()
@click.argument("train_path", metavar="TRAIN", type=INPUT)
@click.argument("paths", metavar="CERTIFICATES...", type=INPUT, nargs=-1, required=True)
@click.option(
    "--queries", type=INPUT, help="Confirm that the certificates cover exactly this file's rows."
)
@click.option(
    "--answers",
    type=INPUT,
    help="Confirm this output of classify, audit or harden against the certificates.",
)
@click.option(
    "-v",
    "--verbose",
    is_flag=True,
    help="Say what each valid certificate shows, and list every tolerance.",
)
@click.option(
    "--allow-rounding",
    is_flag=True,
    help="Accept a certificate that reads TRAIN in float32 or float16, though that loses digits.",
)
@options.table
@status_1_reserved()
@library_refusals()
def check(
    train_path: Path,
    paths: tuple[Path, ...],
    queries: Path | None,
    answers: Path | None,
    verbose: bool,
    allow_rounding: bool,
    table: TableOptions,
) -> None:
    """Verify certificates against the training data, in exact arithmetic.

    The verdicts come from code generated from a Coq proof. A certificate's preparation is done
    again from TRAIN. If --scale, --missing or --categorical is given, a certificate must have been
    made with it.

    Exit status: 0 if all are valid, 1 if any is invalid or does not match --queries or --answers,
    2 if something could not be checked.
    """
    if train_path.suffix.lower() == ".json":
        raise InputError(f"The training CSV file comes first, and then {train_path}.")
    entries = [entry for path in paths for entry in _read_certificates(path)]
    subjects = Subjects(train_path, table)

    verdicts, invalid = [], 0
    valid: dict[Subject, list[Claim]] = {}
    with progress("Checking") as report:
        for done, (name, certificate) in enumerate(entries):
            report(done, len(entries))
            try:
                subject = subjects.of(certificate)
                confirmed_here = valid.setdefault(subject, [])
                confirmed = certificates.check(
                    certificate, subject.data, allow_rounding=allow_rounding
                )
            except certificates.UnsupportedCertificate as error:
                verdicts.append(f"{name}: NOT CHECKED. {error}.")
            except certificates.InvalidCertificate as error:
                invalid += 1
                verdicts.append(f"{name}: INVALID. {error}.")
            else:
                confirmed_here.append(Claim(name, certificate, subject))
                if verbose or len(entries) == 1:
                    verdicts.append(f"{name}: valid. {confirmed}")

    for verdict in verdicts:
        show(verdict)
    for subject, some in valid.items():
        say(f"Training data: {subject.describe()}.")
        _say_what_was_chosen(some, subject.data, verbose)
        for text in subject.notes:
            note(text)
        for doubt in subject.doubts():
            warn(doubt)
    claims = [claim for some in valid.values() for claim in some]
    say(f"{len(claims):,} of {counted(len(entries), 'certificate')} valid.")
    if len(claims) < len(entries):
        if queries or answers:
            say(f"So {queries or answers} was not compared with them.")
        raise SystemExit(1 if invalid else InputError.exit_code)
    if not queries and (repeats := len(claims) - len({claim.topic for claim in claims})):
        warn(f"{repeats:,} of them repeat another's query. --queries shows which rows they cover.")
    if queries or answers:
        try:
            for sentence in confirm_files(claims, queries, answers, table, allow_rounding):
                say(sentence)
        except Mismatch as mismatch:
            for line in mismatch.args:
                show(line)
            raise SystemExit(1) from None


def _say_what_was_chosen(valid: Sequence[Claim], data: Any, verbose: bool) -> None:
    """A certificate picks its own question, and a true answer to another one is worth nothing."""
    for question, count in Counter(claim.question for claim in valid).items():
        say(f"Confirmed: {count:,} of kind {question}.")
    radii = defaultdict(list)
    for claim in valid:
        if claim.kind == "radius":
            radii[claim.setting].append(claim)
    for some in radii.values():
        for sentence in describe_changes(some, verbose):
            say(sentence)
    if count := sum(bool(claim["wins_ties_with"]) for claim in valid):
        say(f"In {counted(count, 'certificate')} a tied vote does not always count as a change.")
    predictions = (claim.fields for claim in valid if claim.kind == "prediction")
    if count := sum(map(has_irrational_weights, predictions)):
        say(f"In {counted(count, 'certificate')} the {HAND_WRITTEN_VOTE}.")
    for numbers, count in Counter(claim.numbers for claim in valid).items():
        if numbers == AS_WRITTEN:
            continue
        effect = "Each step of the preparation rounds to a double too"
        if isinstance(data, certificates.TrainingData):
            effect = f"That {data.loss_under(numbers) or 'keeps every digit of the file'}"
        say(
            f"In {counted(count, 'certificate')} the data is read as {numbers}, and not as "
            f"written. {effect}."
        )


def _read_certificates(path: Path) -> list[tuple[str, Any]]:
    try:
        found = certificates.parse(Source(path).start(-1))
    except certificates.InvalidCertificate as error:
        raise InputError(f"{path}: {error}.") from None
    return [(f"{path}, certificate {i}", certificate) for i, certificate in enumerate(found)]
