"""Checking a certificate of the current version: its model, its claim, and that the two agree."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import Fields
from verified_knn.spec.certificates.model import StatedModel, confirm_model, wins_ties_with
from verified_knn.spec.certificates.prediction import check_prediction, read_query
from verified_knn.spec.certificates.preparation import MISSING, Prepared, RawData, RawRow
from verified_knn.spec.certificates.pruning import check_pruning
from verified_knn.spec.certificates.radius import check_radius
from verified_knn.spec.certificates.raw_units import check_raw
from verified_knn.spec.points import nonzeros

FORMAT, VERSION = "verified-knn-certificate", 5
KINDS = {"prediction": check_prediction, "radius": check_radius, "pruning": check_pruning}

Certificate: TypeAlias = dict[str, Any]


class Confirmed(NamedTuple):
    """A certificate in which every field is true.

    Attributes:
        query: Its raw cells, if they were prepared.
        sentence: What was confirmed, in words.
    """

    fields: Fields
    model: StatedModel
    prepared: Prepared
    query: RawRow | None
    sentence: str


def confirm(certificate: Mapping[str, Any], data: TrainingData | RawData) -> Confirmed:
    """Confirm every field, or raise an `InvalidCertificate` that names one."""
    fields = Fields(certificate)
    fields.choice("format", [FORMAT])
    fields.integer("version", VERSION, VERSION)
    model, prepared = confirm_model(certificate, fields, data)
    sentence, kind = confirm_claim(fields, prepared.points), fields.text("kind")
    _confirm_question(certificate["claim"], fields, model)

    query = None
    if kind != "pruning" and not model.recipe.is_empty:
        query = _confirm_query(fields, prepared)
        if kind == "radius" and model.recipe.scales_doubles:
            sentence += f" {check_raw(fields, prepared.fitted, query)}"
    fields.refuse_unread()
    return Confirmed(fields, model, prepared, query, sentence)


def confirm_claim(certificate: Fields, points: TrainingData) -> str:
    """Confirm the field `claim` alone, and return a sentence that says what it shows."""
    return KINDS[certificate.choice("kind", KINDS)](certificate.object("claim"), points)


def _confirm_question(claim: Mapping[str, Any], fields: Fields, model: StatedModel) -> None:
    """Confirm that a true claim is about the model's K, metric, weights and rule for ties."""
    kind, stated = fields.text("kind"), fields.object("model")
    stated.require("k", claim.get("k"), "the claim has")
    stated.require("metric", claim.get("metric"), "the claim has")
    weights = "uniform" if kind == "radius" else claim.get("weights")
    stated.require("weights", weights, "the claim has")
    if kind == "pruning":
        stated.require("on_tie", None, "a pruning has")
    if kind != "radius":
        return
    stated.choice("on_tie", ["abstain"] if claim["label"] is None else ["abstain", "lowest"])
    if sorted(claim["wins_ties_with"]) != sorted(wins_ties_with(claim["label"], model.classes)):
        raise fields.object("claim").error("wins_ties_with", "does not follow from model.on_tie")


def _confirm_query(fields: Fields, prepared: Prepared) -> RawRow:
    """Return the raw row in the field `query`, which must become the claim's prepared point."""
    stated, claim, fitted = fields.object("query"), fields.object("claim"), prepared.fitted
    numbers = stated.numbers_or_nulls("numbers", prepared.features)
    query = RawRow(numbers, stated.texts("texts", len(fitted.recipe.categorical)))
    if None in query.numbers and not (fitted.medians or fitted.recipe.columns):
        raise stated.error("numbers", "has a missing value, which no median fills")
    if fitted.recipe.missing == "drop" and not MISSING.isdisjoint(query.texts):
        raise stated.error("texts", "has a missing value, for which the row is dropped")
    try:
        point = tuple(fitted.apply(query))
    except OverflowError:
        raise stated.error("numbers", "has a value too large for a double") from None
    except ValueError as error:
        raise fields.error("query", f"is refused by the preparation: {error}") from None
    if nonzeros(read_query(claim, len(point))) != nonzeros(point):
        raise claim.error("query", "is not what the raw query becomes")
    return query
