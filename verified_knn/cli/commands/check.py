"""`verified-knn check`. It loads the checkers, and none of the code that they judge."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from verified_knn.cli.commands import options
from verified_knn.cli.commands.options import INPUT
from verified_knn.cli.errors import InputError
from verified_knn.cli.input.layout import Layout
from verified_knn.cli.input.source import Source
from verified_knn.cli.input.subjects import Subject, Subjects
from verified_knn.cli.process import status_1_reserved
from verified_knn.cli.terminal import counted, progress, say, show, warn
from verified_knn.spec import certificates
from verified_knn.spec.certificates.readings import AS_WRITTEN

_SETTINGS = {
    "k": "k = {}",
    "metric": "{}",
    "weights": "{} weights",
    "norm": "norm {}",
    "r": "r = {}",
}


@click.command()
@click.argument("train_path", metavar="TRAIN", type=INPUT)
@click.argument("paths", metavar="CERTIFICATES...", type=INPUT, nargs=-1, required=True)
@click.option("-v", "--verbose", is_flag=True, help="Say what each valid certificate shows.")
@click.option(
    "--allow-rounding",
    is_flag=True,
    help="Accept a certificate that reads TRAIN in float32 or float16, though that loses digits.",
)
@options.layout
@status_1_reserved()
def check(
    train_path: Path, paths: tuple[Path, ...], verbose: bool, allow_rounding: bool, layout: Layout
) -> None:
    """Verify certificates against the training data, in exact arithmetic.

    A certificate's preparation is done again from TRAIN. If --scale, --missing or --categorical
    is given, a certificate must have been made with it.

    Exit status: 0 if all are valid, 1 if any is invalid, 2 if something could not be checked.
    """
    if train_path.suffix.lower() == ".json":
        raise InputError(f"The training CSV file comes first, and then {train_path}.")
    entries = [entry for path in paths for entry in _read_certificates(path)]
    subjects = Subjects(train_path, layout)

    verdicts, invalid = [], 0
    valid: dict[Subject, list[Any]] = {}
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
                confirmed_here.append(certificate)
                if verbose or len(entries) == 1:
                    verdicts.append(f"{name}: valid. {confirmed}")

    for verdict in verdicts:
        show(verdict)
    for subject, some in valid.items():
        say(f"Training data: {subject.describe()}.")
        _say_what_was_chosen(some, subject.data)
        for doubt in subject.doubts():
            warn(doubt)
    count = sum(map(len, valid.values()))
    say(f"{count:,} of {counted(len(entries), 'certificate')} valid.")
    if count < len(entries):
        raise SystemExit(1 if invalid else InputError.exit_code)


def _say_what_was_chosen(valid: Sequence[Any], data: Any) -> None:
    """A certificate picks its own question, and a true answer to another one is worth nothing."""
    for question, count in Counter(map(_question, valid)).items():
        say(f"Confirmed: {count:,} of kind {question}.")
    for numbers, count in Counter(each["data"]["numbers"] for each in valid).items():
        if numbers == AS_WRITTEN:
            continue
        effect = "Each step of the preparation rounds to a double too"
        if isinstance(data, certificates.TrainingData):
            effect = f"That {data.loss_under(numbers) or 'keeps every digit of the file'}"
        say(
            f"In {counted(count, 'certificate')} the data is read as {numbers}, and not as "
            f"written. {effect}."
        )


def _question(certificate: Any) -> str:
    claim = certificate["claim"]
    parts = [form.format(claim[field]) for field, form in _SETTINGS.items() if field in claim]
    if claim.get("left_out") is not None:
        parts.append("leave-one-out")
    if any(side is not None for side in claim.get("low", []) + claim.get("high", [])):
        parts.append("only within bounds on the features")
    if steps := certificates.recipe_of(certificate).describe():
        parts.append(steps)
    return f"{certificate['kind']} ({', '.join(parts)})"


def _read_certificates(path: Path) -> list[tuple[str, Any]]:
    try:
        found = certificates.parse(Source(path).start(-1))
    except certificates.InvalidCertificate as error:
        raise InputError(f"{path}: {error}.") from None
    return [(f"{path}, certificate {i}", certificate) for i, certificate in enumerate(found)]
