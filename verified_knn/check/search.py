"""Finding the reading of the training file that has a certificate's hash.

The first to be tried is the one that the certificate records. The others serve a file that was
saved again in another way, and a certificate that names only its features or no column at all.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from attrs import evolve

from verified_knn._text.words import counted, listed
from verified_knn.check.claims import Task
from verified_knn.check.proposals import Proposals
from verified_knn.check.reader import TrainingFile, read_training
from verified_knn.spec.certificates import InvalidCertificate, Recipe, UnsupportedCertificate
from verified_knn.spec.certificates.checker import confirm_claim
from verified_knn.spec.certificates.fields import Fields
from verified_knn.spec.certificates.model import OtherData, prepare
from verified_knn.spec.certificates.older import (
    describes_model,
    follows,
    matching_points,
    stated_recipe,
)
from verified_knn.spec.certificates.readings import AS_WRITTEN
from verified_knn.spec.certificates.table import StatedTable, read_table
from verified_knn.tables.options import TableError, gathering_faults
from verified_knn.tables.spellings import natural_order

_MOST_CHOICES, _MOST_CELLS = 4_000, 2_000_000  # to try for a certificate that names no columns
_ADVICE = "If it is about other columns, name them with --label, --features or --ignore"


def find_readings(
    proposals: Proposals, entries: Sequence[tuple[str, Any]], on_tie: str | None
) -> tuple[list[TrainingFile], list[Task | InvalidCertificate]]:
    """Return the readings that were found, and a task or an error for each named certificate.

    Raises `TableError` if the file cannot be read at all.
    """
    alike, found = defaultdict(list), dict[int, Task | InvalidCertificate]()
    readings: dict[object, TrainingFile] = {}
    for position, (_, certificate) in enumerate(entries):
        try:
            alike[_about(certificate)].append(position)
        except InvalidCertificate as error:
            found[position] = error
    for positions in alike.values():
        certificates = [entries[position][1] for position in positions]
        try:
            training = _search(proposals, certificates[0], readings)
        except InvalidCertificate as error:
            found |= dict.fromkeys(positions, error)
        else:
            order = _order_of_ties(certificates, training, on_tie)
            place = list(readings.values()).index(training)
            found |= {i: Task(*entries[i], place, order) for i in positions}
    return list(readings.values()), [found[position] for position in range(len(entries))]


def _search(
    proposals: Proposals, certificate: Any, readings: dict[object, TrainingFile]
) -> TrainingFile:
    """Return the reading that has the certificate's hash, and keep it in `readings` for others."""
    recipe, fields, stated = stated_recipe(certificate), Fields(certificate), None
    width = fields.object("data").whole("columns")
    if describes_model(certificate) and not fields.object("model").is_null("table"):
        stated = read_table(fields.object("model").object("table"))
    refusals: list[TableError] = []
    unread, missed, tried = [], None, set()
    for table in _tables(proposals, certificate, stated, recipe, refusals):
        categorical = tuple(column.name for column in table.having("category"))
        if table in tried or categorical != recipe.categorical:
            continue
        tried.add(table)
        gaps = recipe.missing is None, recipe.takes_gaps
        key = table, gaps, table.format == "libsvm" and (recipe, width)
        try:
            file = proposals.file(table._replace(columns=()))
            training = readings.get(key) or read_training(file, table, recipe, width)
            matching_points(certificate, training.data)
        except TableError as error:
            unread.append(error)
        except (OtherData, UnsupportedCertificate) as error:
            missed = missed or (training, error)
        else:
            return readings.setdefault(key, training)

    if not ((stated and stated.format) or (missed and _claim_holds(certificate, missed[0]))):
        _refuse_other_rows(proposals, fields.object("data"), recipe)
        if missed and isinstance(missed[1], OtherData):
            raise OtherData(f"{missed[1]}. {_ADVICE}")
    if missed:
        raise missed[1]
    names = proposals.split(proposals.options).sheet.names
    if absent := [name for name in recipe.categorical if name not in names]:
        raise OtherData(f"it has the categories of {listed(absent)}, which the file lacks")
    raise next(iter(refusals + unread), OtherData(f"it does not suit the file. {_ADVICE}"))


def _tables(
    proposals: Proposals,
    certificate: Any,
    stated: StatedTable | None,
    recipe: Recipe,
    refusals: list[TableError],
) -> Iterator[StatedTable]:
    """Yield tables, the likeliest first. Why `classify` would refuse goes to `refusals`."""
    label = certificate["claim"].get("label")
    asked = evolve(proposals.options, missing=recipe.missing, categorical=recipe.categorical)
    if stated and stated.format:
        yield stated
    if stated:
        with suppress(TableError):
            yield from proposals.by_name(stated, asked, label)
    choices = [asked]
    try:
        gathering_faults(proposals.usual, asked)
    except TableError as error:
        refusals.append(error)
        choices = list(map(asked.with_changes, error.suggestions))
    for options in choices:
        with suppress(TableError):
            yield from proposals.usual(options)
    if not (stated and stated.format):
        with suppress(TableError):
            split, count = proposals.split(asked), _numeric_features(certificate, recipe)
            most = min(_MOST_CHOICES, 2 + _MOST_CELLS // (split.size * len(split.sheet.names)))
            yield from islice(proposals.every_choice(count, asked, label), most)


def _refuse_other_rows(proposals: Proposals, about: Fields, recipe: Recipe) -> None:
    """Raise an error with advice if the certificate seems to be about transformed rows."""
    rows, width = about.whole("rows"), about.whole("columns")
    is_of_floats = recipe.is_empty and recipe.numbers != AS_WRITTEN
    if is_of_floats and rows == proposals.split(proposals.options).size:
        raise UnsupportedCertificate(
            f"it is about {counted(rows, 'row')} of {counted(width, 'number')} that are not "
            f"those of {proposals.source.path}, as when the last step of a pipeline "
            "certifies rows that the earlier steps have transformed. Check it against a file "
            "of those rows, or give the whole pipeline to `certify` or `audit`, "
            f"whose certificates check against the raw file. {_ADVICE}"
        )


def _about(certificate: Any) -> str:
    """Return a text that is the same for certificates about the same data and model."""
    model = describes_model(certificate) and certificate.get("model")
    Fields(certificate).object("claim")
    about = certificate["version"], certificate.get("data")
    return json.dumps([*about, model or repr(stated_recipe(certificate))])


def _order_of_ties(
    certificates: Sequence[Any], training: TrainingFile, on_tie: str | None
) -> list[str]:
    """Return the classes from the lowest, if these are older radii whose ties go to the lowest.

    The highest class wins no tie, so its radii alone do not show the rule.
    """
    radii = [it["claim"] for it in certificates if it.get("kind") == "radius"]
    is_lowest = on_tie == "lowest" or any(claim.get("wins_ties_with") for claim in radii)
    if describes_model(certificates[0]) or not is_lowest:
        return []
    classes = matching_points(certificates[0], training.data).points.codes
    orders = natural_order(classes), sorted(classes)
    return max(orders, key=lambda order: sum(follows(claim, order) for claim in radii))


def _numeric_features(certificate: Any, recipe: Recipe) -> int:
    """Return how many numeric features a raw row must have, going by the certificate."""
    fields = Fields(certificate)
    if not (recipe.columns or recipe.categorical):
        return max(fields.object("data").whole("columns"), 0)
    if recipe.columns:
        return len({column.source for column in recipe.columns}) - len(recipe.categorical)
    model = fields.object("model") if describes_model(certificate) else fields
    lists = model.object("preparation").array("categories")
    one_hot = sum(len(lists.array(place)) for place in range(len(lists)))
    return max(fields.object("data").whole("columns") - one_hot, 0)


def _claim_holds(certificate: Any, training: TrainingFile) -> bool:
    """Return whether the claim is true of this reading, so that only other cells differ."""
    try:
        points = prepare(training.data, stated_recipe(certificate)).points
        return bool(confirm_claim(Fields(certificate), points))
    except InvalidCertificate:
        return False
