"""The model that a certificate describes, confirmed by preparing the training data again."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from verified_knn.spec.certificates.columns import read_columns
from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import (
    Fields,
    InvalidCertificate,
    UnsupportedCertificate,
    show,
)
from verified_knn.spec.certificates.preparation import (
    FEWEST_DIGITS,
    MOST_DIGITS,
    REMEDIES,
    SCALES,
    Preparation,
    Prepared,
    RawData,
    Recipe,
)
from verified_knn.spec.certificates.readings import AS_WRITTEN, READINGS, SHORTEST
from verified_knn.spec.certificates.table import StatedTable, read_table

TIE_RULES = ("abstain", "lowest", "nearest")
DIGEST_LENGTH = 32  # hexadecimal digits, so that nobody can make two models with one digest


class OtherData(InvalidCertificate):
    """A certificate is not about the training data that it is checked against."""


class StatedModel(NamedTuple):
    """All that decides the answers, beside the training data. A pruning has no vote.

    Attributes:
        table: How a file gives the data, as far as the certificate's maker knew.
        on_tie: One of `TIE_RULES`, or `None` if the certificate leaves that open.
        classes: Under "lowest", all of them from the lowest.
    """

    digest: str
    table: StatedTable | None
    recipe: Recipe
    k: int | None
    metric: str | None
    weights: str | None
    on_tie: str | None
    classes: tuple[str, ...]

    def answer(self, leaders: Sequence[str]) -> str | None:
        """Settle a vote that these classes lead, listed by their nearest rows. A tie is `None`."""
        if len(leaders) == 1 or self.on_tie == "nearest":
            return leaders[0]
        return min(leaders, key=self.classes.index) if self.on_tie == "lowest" else None


def wins_ties_with(label: object, classes: Sequence[str]) -> Sequence[str]:
    """Return the classes that lose a tie to `label`, given all from the lowest, or none."""
    return classes[classes.index(label) + 1 :] if classes else ()


def digest_of(certificate: Mapping[str, Any]) -> str:
    """Return the start of the SHA-256 of a certificate's `data` and `model`, as compact JSON."""
    described = [certificate["data"], certificate["model"]]
    text = json.dumps(described, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode("ascii")).hexdigest()[:DIGEST_LENGTH]


def confirm_model(
    certificate: Mapping[str, Any], fields: Fields, data: TrainingData | RawData
) -> tuple[StatedModel, Prepared]:
    """Confirm the fields `data` and `model`. No recorded statistic is used to find the points."""
    about, stated = fields.object("data"), fields.object("model")
    recipe = read_recipe(stated, about)
    prepared = prepare(data, recipe)
    confirm_data(about, prepared.points, prepared.points.sparse_sha256)
    if not (recipe.is_empty or recipe.columns):
        _confirm_statistics(stated.object("preparation"), prepared.fitted)

    table = None if stated.is_null("table") else read_table(stated.object("table"))
    k = None if stated.is_null("k") else stated.integer("k", 1, len(prepared.points))
    vote = k, stated.text_or_null("metric"), stated.text_or_null("weights")
    on_tie = None if stated.is_null("on_tie") else stated.choice("on_tie", TIE_RULES)
    classes = stated.texts("classes")
    if sorted(classes) != sorted(prepared.points.codes if on_tie == "lowest" else ()):
        raise stated.error("classes", 'must list each class once under "lowest", and else none')
    about.refuse_unread()
    stated.refuse_unread()
    return StatedModel(digest_of(certificate), table, recipe, *vote, on_tie, classes), prepared


def read_recipe(model: Fields, about: Fields) -> Recipe:
    """Return the reading and the steps that the fields `model` and `data` state."""
    if "preparation" not in model:
        return Recipe(numbers=about.choice("numbers", READINGS))
    stated = model.object("preparation")
    names = stated.texts("categorical")
    if "columns" in stated:
        numbers = about.choice("numbers", ["float64"])
        columns = read_columns(stated, len(names))
        gaps = stated.each("gaps", Fields.texts, len(names)) if "gaps" in stated else ()
        return Recipe(categorical=names, numbers=numbers, columns=columns, gaps=tuple(gaps))
    scale = None if stated.is_null("scale") else stated.choice("scale", SCALES)
    digits = None
    if scale == "standard" or not stated.is_null("digits"):
        digits = stated.integer("digits", FEWEST_DIGITS, MOST_DIGITS)
        if scale is None:
            raise stated.error("digits", "must be null, since there is no scale")
    missing = None if stated.is_null("missing") else stated.choice("missing", REMEDIES)
    numbers = about.choice("numbers", (AS_WRITTEN, "float64", SHORTEST))
    if (recipe := Recipe(scale, digits, missing, names, numbers)).is_empty:
        raise model.error("preparation", "has no step, and must then be left out")
    return recipe


def prepare(data: TrainingData | RawData, recipe: Recipe) -> Prepared:
    """Return the points that a claim under this recipe is about."""
    if isinstance(data, TrainingData) and not recipe.is_empty:
        raise UnsupportedCertificate("it has a preparation, which is checked against `RawData`")
    if isinstance(data, RawData) and recipe.categorical != data.categorical:
        names = show(", ".join(data.categorical))
        raise OtherData(f"model.preparation must list as categorical just {names}")
    try:
        if isinstance(data, RawData):
            return data.under(recipe)
        points, rounding = data.read_as(recipe.numbers), data.loss_under(recipe.numbers)
        return Prepared(Preparation(recipe), points, range(len(data)), data.width, rounding)
    except OverflowError:
        problem = "but the training data has a value too large for that"
        raise OtherData(f'data.numbers is "{recipe.numbers}", {problem}') from None
    except ValueError as error:
        raise OtherData(f"model.preparation does not suit the training data: {error}") from None


def confirm_data(about: Fields, points: TrainingData, sha256: str) -> None:
    """Compare the field `data` with these points and their hash."""
    for name, size in (("rows", len(points)), ("columns", points.width)):
        if (claimed := about.whole(name)) != size:
            raise OtherData(f"data.{name} is {show(claimed)}, but the training data has {size}")
    if about.text("sha256") != sha256:
        raise OtherData(
            f"data.sha256 is not the hash of this training data ({points.numbers}): a value, a "
            "label or the order of the rows or columns differs"
        )


def _confirm_statistics(stated: Fields, fitted: Preparation) -> None:
    for name in ("medians", "factors", "shifts", "categories"):
        values = getattr(fitted, name)
        items = stated.array(name, len(values))
        read = items.texts if name == "categories" else items.number
        for column, value in enumerate(values):
            if read(column) != value:
                raise items.error(column, "is not what the training data gives")
