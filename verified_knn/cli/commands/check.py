"""`verified-knn check`. It loads the checkers, and none of the code that they judge."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from verified_knn.cli.commands import options
from verified_knn.cli.commands.options import INPUT
from verified_knn.cli.errors import InputError
from verified_knn.cli.input.dataset import Layout, read_training_file
from verified_knn.cli.process import status_1_reserved
from verified_knn.cli.terminal import counted, progress, say, show
from verified_knn.spec import certificates, exact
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

    Exit status: 0 if all are valid, 1 if any is invalid, 2 if something could not be checked.
    """
    if train_path.suffix.lower() == ".json":
        raise InputError(f"The training CSV file comes first, and then {train_path}.")
    entries = [entry for path in paths for entry in _read_certificates(path)]
    train = read_training_file(train_path, layout)
    data = certificates.TrainingData(train.rows(exact), train.labels, AS_WRITTEN)

    verdicts, valid, invalid = [], [], 0
    with progress("Checking") as report:
        for done, (name, certificate) in enumerate(entries):
            report(done, len(entries))
            try:
                confirmed = certificates.check(certificate, data, allow_rounding=allow_rounding)
            except certificates.UnsupportedCertificate as error:
                verdicts.append(f"{name}: NOT CHECKED. {error}.")
            except certificates.InvalidCertificate as error:
                invalid += 1
                verdicts.append(f"{name}: INVALID. {error}.")
            else:
                valid.append(certificate)
                if verbose or len(entries) == 1:
                    verdicts.append(f"{name}: valid. {confirmed}")

    for verdict in verdicts:
        show(verdict)
    say(f"Training data: {train.describe()}.")
    _say_what_was_chosen(valid, data)
    say(f"{len(valid):,} of {counted(len(entries), 'certificate')} valid.")
    if len(valid) < len(entries):
        raise SystemExit(1 if invalid else InputError.exit_code)


def _say_what_was_chosen(valid: Sequence[Any], data: certificates.TrainingData) -> None:
    """A certificate picks its own question, and a true answer to another one is worth nothing."""
    for question, count in Counter(map(_question, valid)).items():
        say(f"Confirmed: {count:,} of kind {question}.")
    for numbers, count in Counter(each["data"]["numbers"] for each in valid).items():
        if numbers != AS_WRITTEN:
            loss = data.loss_under(numbers)
            say(
                f"In {counted(count, 'certificate')} the data is read as {numbers}, and not as "
                f"written. That {loss or 'keeps every digit of the file'}."
            )


def _question(certificate: Any) -> str:
    claim = certificate["claim"]
    parts = [form.format(claim[field]) for field, form in _SETTINGS.items() if field in claim]
    if claim.get("left_out") is not None:
        parts.append("leave-one-out")
    if any(side is not None for side in claim.get("low", []) + claim.get("high", [])):
        parts.append("only within bounds on the features")
    return f"{certificate['kind']} ({', '.join(parts)})"


def _read_certificates(path: Path) -> list[tuple[str, Any]]:
    try:
        found = certificates.parse(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except certificates.InvalidCertificate as error:
        raise InputError(f"{path}: {error}.") from None
    return [(f"{path}, certificate {i}", certificate) for i, certificate in enumerate(found)]
