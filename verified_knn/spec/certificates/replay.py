"""A certificate's `preparation`: do it again from the raw data, and compare what it records."""

from collections.abc import Mapping

from verified_knn.spec.certificates.columns import read_columns
from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import Fields, UnsupportedCertificate, show
from verified_knn.spec.certificates.preparation import (
    FEWEST_DIGITS,
    MISSING,
    MOST_DIGITS,
    REMEDIES,
    SCALES,
    Preparation,
    RawData,
    RawRow,
    Recipe,
)
from verified_knn.spec.certificates.raw_units import check_raw
from verified_knn.spec.certificates.readings import AS_WRITTEN
from verified_knn.spec.embedding import Exact


def read_recipe(certificate: Fields) -> Recipe:
    """What the certificate says was done. It is empty if it has no `preparation`."""
    if "preparation" not in certificate:
        return Recipe()
    stated = certificate.object("preparation")
    if "columns" in stated:
        numbers = certificate.object("data").choice("numbers", ["float64"])
        names = _texts(stated, "categorical")
        return Recipe(categorical=names, numbers=numbers, columns=read_columns(stated, len(names)))
    scale = None if stated.is_null("scale") else stated.choice("scale", SCALES)
    digits = None
    if scale == "standard" or not stated.is_null("digits"):
        digits = stated.integer("digits", FEWEST_DIGITS, MOST_DIGITS)
        if scale is None:
            raise stated.error("digits", "must be null, since there is no scale")
    missing = None if stated.is_null("missing") else stated.choice("missing", REMEDIES)
    numbers = certificate.object("data").choice("numbers", (AS_WRITTEN, "float64"))
    recipe = Recipe(scale, digits, missing, _texts(stated, "categorical"), numbers)
    if recipe.is_empty:
        raise certificate.error("preparation", "has no step, and must then be left out")
    return recipe


def replay(certificate: Fields, data: TrainingData | RawData) -> tuple[TrainingData, Recipe]:
    """The points that the claim must be about. No recorded statistic is used to find them."""
    recipe = read_recipe(certificate)
    if isinstance(data, TrainingData):
        if recipe.is_empty:
            return data, recipe
        raise UnsupportedCertificate("it has a preparation, which is checked against `RawData`")
    if recipe.categorical != data.categorical:
        names = show(", ".join(data.categorical))
        raise certificate.error("preparation", f"must list as categorical just {names}")
    try:
        fitted, points = data.prepared(recipe)
    except (ValueError, OverflowError) as error:
        raise certificate.error(
            "preparation", f"does not suit the training data: {error}"
        ) from None
    if not recipe.is_empty:
        if not recipe.columns:
            _check_statistics(certificate.object("preparation"), fitted)
        _check_query(certificate, fitted, len(data.rows[0].numbers))
    return points, recipe


def check_raw_units(certificate: Fields, data: TrainingData | RawData, recipe: Recipe) -> str:
    """Confirm the field `raw` of a certificate whose other fields have been confirmed."""
    claim = certificate.object("claim")
    if not isinstance(data, RawData) or recipe.is_empty or recipe.numbers == AS_WRITTEN:
        raise certificate.error("raw", "needs a preparation that works in float64")
    if "proof" not in claim:
        raise certificate.error("raw", "needs a radius with a proof")
    fitted, width = data.prepared(recipe)[0], len(data.rows[0].numbers)
    query = [float(x) for x in fitted.filled(_raw_query(certificate, width))]
    return check_raw(certificate, fitted.as_columns(width), query)


def _check_statistics(stated: Fields, fitted: Preparation) -> None:
    found: Mapping[str, tuple[Exact, ...]] = {
        "medians": fitted.medians,
        "factors": fitted.factors,
        "shifts": fitted.shifts,
    }
    for name, values in found.items():
        items = stated.array(name, len(values))
        for column, value in enumerate(values):
            if items.number(column) != value:
                raise items.error(column, "is not what the training data gives")
    lists = stated.array("categories", len(fitted.categories))
    for column, categories in enumerate(fitted.categories):
        if _texts(lists, column) != categories:
            raise lists.error(column, "is not what the training data gives")


def _check_query(certificate: Fields, fitted: Preparation, width: int) -> None:
    """The claim speaks of a prepared point, and a person asked about a raw row."""
    stated, claim = certificate.object("preparation"), certificate.object("claim")
    if "query" not in claim:
        return
    query = stated.object("query")
    row = _raw_query(certificate, width)
    if len(row.texts) != len(fitted.recipe.categorical):
        raise query.error("texts", f"must be a list of {len(fitted.recipe.categorical)}")
    if None in row.numbers and not fitted.medians:
        raise query.error("numbers", "has a missing value, which no median fills")
    if fitted.recipe.missing == "drop" and not MISSING.isdisjoint(row.texts):
        raise query.error("texts", "has a missing value, for which the row is dropped")
    try:
        point = tuple(fitted.apply(row))
    except OverflowError:
        raise query.error("numbers", "has a value too large for a double") from None
    if claim.numbers("query") != point:
        raise claim.error("query", "is not what preparation.query becomes")


def _raw_query(certificate: Fields, width: int) -> RawRow:
    query = certificate.object("preparation").object("query")
    return RawRow(query.numbers_or_nulls("numbers", width), _texts(query, "texts"))


def _texts(stated: Fields, name: str | int) -> tuple[str, ...]:
    items = stated.array(name)
    return tuple(items.text(i) for i in range(len(items)))
