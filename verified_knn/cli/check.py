"""`verified-knn check`. It loads the checkers, and none of the code that they judge."""

from pathlib import Path
from typing import Any

import click

from verified_knn.cli import options
from verified_knn.cli.dataset import Layout, read_training
from verified_knn.cli.errors import InputError
from verified_knn.cli.options import INPUT
from verified_knn.cli.terminal import counted, progress, say, show
from verified_knn.spec import certificates, exact
from verified_knn.spec.certificates.data import AS_WRITTEN


@click.command()
@click.argument("train_path", metavar="TRAIN", type=INPUT)
@click.argument("paths", metavar="CERTIFICATES...", type=INPUT, nargs=-1, required=True)
@click.option("-v", "--verbose", is_flag=True, help="Say what each valid certificate shows.")
@options.layout
def check(train_path: Path, paths: tuple[Path, ...], verbose: bool, layout: Layout) -> None:
    """Verify certificates against the training data, in exact arithmetic.

    Exit status: 0 if all are valid, 1 if any is not, 2 if a file cannot be read.
    """
    if train_path.suffix.lower() == ".json":
        raise InputError(f"The training CSV file comes first, and then {train_path}.")
    entries = [entry for path in paths for entry in _read_certificates(path)]
    train = read_training(train_path, layout)
    data = certificates.TrainingData(train.rows(exact), train.labels, AS_WRITTEN)

    verdicts, invalid = [], 0
    with progress("Checking") as report:
        for done, (name, certificate) in enumerate(entries):
            report(done, len(entries))
            try:
                confirmed = certificates.check(certificate, data)
            except certificates.InvalidCertificate as error:
                invalid += 1
                verdicts.append(f"{name}: INVALID. {error}.")
            else:
                if verbose or len(entries) == 1:
                    verdicts.append(f"{name}: valid. {confirmed}")

    for verdict in verdicts:
        show(verdict)
    say(f"Training data: {train.describe()}.")
    say(f"{len(entries) - invalid:,} of {counted(len(entries), 'certificate')} valid.")
    if invalid:
        raise SystemExit(1)


def _read_certificates(path: Path) -> list[tuple[str, Any]]:
    try:
        found = certificates.parse(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except certificates.InvalidCertificate as error:
        raise InputError(f"{path}: {error}.") from None
    return [(f"{path}, certificate {i}", certificate) for i, certificate in enumerate(found)]
