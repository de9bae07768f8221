"""The public calls: opening a file of certificates, and checking one of any version."""

import json
from typing import Any

from attrs import evolve

from verified_knn.spec.certificates.checker import confirm
from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import MAX_DIGITS, InvalidCertificate, show
from verified_knn.spec.certificates.model import digest_of
from verified_knn.spec.certificates.older import lift, matching_points, stated_recipe
from verified_knn.spec.certificates.preparation import RawData, Recipe
from verified_knn.spec.certificates.readings import AS_WRITTEN


def check(
    certificate: object, data: TrainingData | RawData, *, allow_rounding: bool = False
) -> str:
    """Confirm a certificate's claim against the training data, in exact arithmetic.

    Returns a sentence that says what was confirmed. Raises `InvalidCertificate`, naming the
    field, if anything is malformed or false. `model.table` describes a file, so here it need only
    be well formed. A pipeline's constants are taken as they are stated.

    Args:
        certificate: A dict of any version, from `certify` or `parse`.
        data: The training data. A certificate with a preparation needs `RawData`, from which the
            preparation is done again.
        allow_rounding: Accept a certificate whose reading changes a number of `data`.
    """
    confirmed = confirm(lift(certificate, data), data)
    recipe, sentence = confirmed.model.recipe, confirmed.sentence
    if (rounding := confirmed.prepared.rounding) and not allow_rounding:
        change = rounding.describe(f"row {rounding.row}, column {rounding.column}")
        raise InvalidCertificate(
            f'data.numbers is "{recipe.numbers}", which {change}. To check the claim about the '
            "rounded data, pass allow_rounding=True"
        )
    if not recipe.is_empty:
        sentence += f" The data was prepared again from its raw cells: {recipe.describe()}."
    given = data.numbers if isinstance(data, TrainingData) else AS_WRITTEN
    if recipe.numbers != given:
        sentence += f" The data's reading is {recipe.numbers}."
    return sentence


def recipe_of(certificate: object) -> Recipe:
    """Return the preparation that `certificate` states for its training file."""
    recipe = stated_recipe(certificate)
    return evolve(recipe, numbers=AS_WRITTEN) if recipe.is_empty else recipe


def is_about(certificate: object, data: TrainingData | RawData) -> bool:
    """Return whether `certificate` has the hash of `data`. Its claim may still be false."""
    try:
        matching_points(certificate, data)
    except InvalidCertificate:
        return False
    return True


def parse(text: str | bytes) -> list[Any]:
    """Return the certificates in a JSON `text` that holds one of them, or a list of them.

    A file describes each model once. Every certificate that is returned has the description.
    """
    try:
        content = json.loads(text, object_pairs_hook=_without_repeats, parse_int=_short_integer)
        if not isinstance(content, dict | list):
            raise InvalidCertificate(
                f"it holds {show(content)}, not a certificate or a list of them"
            )
        if content == []:
            raise InvalidCertificate("it holds no certificates")
        return _with_models(content if isinstance(content, list) else [content])
    except RecursionError:
        raise InvalidCertificate("it is nested too deeply to be a certificate") from None
    except InvalidCertificate:
        raise
    except ValueError as error:
        raise InvalidCertificate(f"it cannot be read as JSON: {error}") from None


def _with_models(certificates: list[Any]) -> list[Any]:
    """Replace each digest by the model that another of the certificates describes, if one does."""
    whole = [it for it in certificates if isinstance(it, dict) and it.keys() >= {"data", "model"}]
    models = {digest_of(it): it["model"] for it in whole if isinstance(it["model"], dict)}
    for certificate in whole:
        if isinstance(digest := certificate["model"], str):
            certificate["model"] = models.get(digest, digest)
    return certificates


def _short_integer(digits: str) -> int:
    if len(digits) > MAX_DIGITS:
        raise ValueError(f"a number has {len(digits):,} digits, and the limit is {MAX_DIGITS:,}")
    return int(digits)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Make a JSON object, refusing a repeated name: people read the first, and `json` the last."""
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"the field {show(name)} appears twice")
        fields[name] = value
    return fields
