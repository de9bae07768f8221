"""What every certificate has around its claim: the format, the version and the data's hash."""

from typing import Any, TypeAlias

from verified_knn.spec.certificates.data import READINGS, TrainingData
from verified_knn.spec.certificates.fields import Fields

Certificate: TypeAlias = dict[str, Any]

FORMAT = "verified-knn-certificate"
VERSION = 1


def envelope(kind: str, data: TrainingData, claim: dict[str, Any]) -> Certificate:
    """A certificate that makes `claim` about `data`, ready for `json.dump`."""
    return {
        "format": FORMAT,
        "version": VERSION,
        "kind": kind,
        "data": {
            "sha256": data.sha256,
            "rows": len(data),
            "columns": data.width,
            "numbers": data.numbers,
        },
        "claim": claim,
    }


def check_envelope(certificate: Fields, data: TrainingData) -> TrainingData:
    """Confirm that the certificate is about `data`, and return `data` as it reads them."""
    certificate.choice("format", [FORMAT])
    version = certificate.whole("version")
    if version > VERSION:
        raise certificate.error(
            "version", f"is {version}, but this release reads up to {VERSION}; try a newer one"
        )
    certificate.integer("version", 1, VERSION)
    stated = certificate.object("data")
    for name, size in (("rows", len(data)), ("columns", data.width)):
        claimed = stated.whole(name)
        if claimed != size:
            raise stated.error(name, f"is {claimed}, but the training data has {size}")
    numbers = stated.choice("numbers", READINGS)
    try:
        data = data.read_as(numbers)
    except OverflowError:
        problem = f'is "{numbers}", but the training data has a value too large for that'
        raise stated.error("numbers", problem) from None
    if stated.text("sha256") != data.sha256:
        raise stated.error(
            "sha256",
            f"is not the hash of this training data ({numbers}): a value, a label or the "
            "order of the rows or columns differs",
        )
    return data
