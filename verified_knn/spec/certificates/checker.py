"""Opening a file of certificates, and checking a certificate of any kind."""

import json
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.envelope import (
    ANY_K_SINCE,
    PREPARED_SINCE,
    check_data,
    read_version,
)
from verified_knn.spec.certificates.fields import MAX_DIGITS, Fields, InvalidCertificate, show
from verified_knn.spec.certificates.preparation import RawData, Recipe
from verified_knn.spec.certificates.readings import AS_WRITTEN
from verified_knn.spec.certificates.replay import check_raw_units, read_recipe, replay

# Each kind is a module of this package with a `check_claim(claim, data, version)`.
KINDS = ("prediction", "radius", "pruning")


def check(
    certificate: object, data: TrainingData | RawData, *, allow_rounding: bool = False
) -> str:
    """Confirm every field of a certificate against the training data, in exact arithmetic.

    Returns a sentence that says what was confirmed. Raises `InvalidCertificate`, naming the
    field, if anything is malformed or false. That includes reading the data in float32 or float16
    where this loses a digit, unless `allow_rounding` says that the rounded data is what counts.
    A certificate with a preparation needs `RawData`, from which the preparation is done again.
    """
    fields, version = _open(certificate)
    points, recipe = replay(fields, data)
    read = check_data(fields, version, points, allow_rounding)
    kind = import_module(f"{__package__}.{fields.choice('kind', KINDS)}")
    confirmed: str = kind.check_claim(fields.object("claim"), read, version)
    if "raw" in fields:
        confirmed += f" {check_raw_units(fields, data, recipe)}"
    fields.refuse_unread()
    if not recipe.is_empty:
        confirmed += f" The data was prepared again from its raw cells: {recipe.describe()}."
    as_given = read is points and recipe.numbers == AS_WRITTEN
    return confirmed if as_given else f"{confirmed} The data's reading is {read.numbers}."


def recipe_of(certificate: object) -> Recipe:
    """The preparation that a certificate states, which says how to read its training file."""
    return read_recipe(_open(certificate)[0])


def is_about(certificate: object, data: TrainingData | RawData) -> bool:
    """Whether the certificate has the hash of this data. Its claim may still be false."""
    try:
        fields, version = _open(certificate)
        check_data(fields, version, replay(fields, data)[0], allow_rounding=True)
    except InvalidCertificate:
        return False
    return True


def _open(certificate: object) -> tuple[Fields, int]:
    if not isinstance(certificate, Mapping):
        raise InvalidCertificate(f"a certificate is a JSON object, but this is {show(certificate)}")
    fields = Fields(certificate)
    version = read_version(fields)
    if version < PREPARED_SINCE and "preparation" in fields:
        raise fields.error("preparation", f"needs version {PREPARED_SINCE}")
    if (
        version < ANY_K_SINCE
        and "preparation" in fields
        and "columns" in fields.object("preparation")
    ):
        raise fields.object("preparation").error("columns", f"needs version {ANY_K_SINCE}")
    return fields, version


def parse(text: str | bytes) -> list[Any]:
    """The certificates in a JSON text that holds one of them, or a list of them."""
    try:
        content = json.loads(text, object_pairs_hook=_without_repeats, parse_int=_short_integer)
    except RecursionError:
        raise InvalidCertificate("it is nested too deeply to be a certificate") from None
    except ValueError as error:
        raise InvalidCertificate(f"it cannot be read as JSON: {error}") from None
    if not isinstance(content, dict | list):
        raise InvalidCertificate(f"it holds {show(content)}, not a certificate or a list of them")
    if content == []:
        raise InvalidCertificate("it holds no certificates")
    return content if isinstance(content, list) else [content]


def _short_integer(digits: str) -> int:
    if len(digits) > MAX_DIGITS:
        raise ValueError(f"a number has {len(digits):,} digits, and the limit is {MAX_DIGITS:,}")
    return int(digits)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A person would read the first of two equal names, and `json` the last."""
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"the field {show(name)} appears twice")
        fields[name] = value
    return fields
