"""The radius certificate: Euclidean 1-NN keeps its answer within `lower`, and not within `upper`.

For some rows of other classes it lists the multipliers of a dual bound.
coq_reference/checker/Radius.v shows why those rule the rows out.
"""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import Fields, show
from verified_knn.spec.distances import METRIC_OF_NORM
from verified_knn.spec.embedding import scale_up
from verified_knn.spec.points import least_scale
from verified_knn.spec.proved import generated
from verified_knn.spec.proved.values import MultipliersRecord, RadiusRecord, constant, option, ratio

Box = list[tuple[Fraction | None, Fraction | None]]  # the low and high bound of each feature


class EnemyProof(NamedTuple):
    """Weights for friends by row, and for bounds by column: above 0 the high one, else the low."""

    friends: Mapping[int, Any]
    walls: Mapping[int, Any]


def check_claim(claim: Fields, data: TrainingData, version: int) -> str:
    """Have the generated checker confirm the lower bound, and the upper one by its example."""
    claim.choice("metric", ["euclidean"])
    claim.integer("k", 1, 1)
    norm, label = claim.choice("norm", METRIC_OF_NORM), claim.text("label")
    query = claim.numbers("query", data.width)
    box = _read_box(claim, query)
    lower = claim.number_or_null("lower")
    if lower is not None and lower < 0:
        raise claim.error("lower", "is negative")
    example = () if claim.is_null("example") else claim.numbers("example", data.width)
    if not example and not claim.is_null("upper"):
        raise claim.error("upper", "is stated, but there is no example")

    limits = tuple(side for sides in box for side in sides if side is not None)
    scale = math.lcm(data.scale, least_scale([query, example, limits]))
    sides = [[None if x is None else int(x * scale) for x in sides] for sides in box]
    record = RadiusRecord(
        moved_in=constant(norm),
        refinement=scale // data.scale,
        centre=scale_up(query, scale),
        answer=data.code(label),
        bounds=[(option(low), option(high)) for low, high in sides],
        lower=option(None if lower is None else ratio(lower)),
        example=option(
            (scale_up(example, scale), ratio(claim.number("upper"))) if example else None
        ),
        proofs=_read_proofs(claim, data, box),
    )
    if not generated.check_radius(data.dense_record, record):
        _explain(claim, data, record)
        raise claim.refusal()
    _check_roles(claim, data, record)

    below = "" if lower is None else f" below {claim.quote('lower')}"
    within = " within the bounds" if limits else ""
    sentence = f"No {norm} perturbation{below}{within} changes the 1-NN answer {show(label)}"
    if not example:
        return f"{sentence}."
    return f"{sentence}, and one of at most {claim.quote('upper')} does."


def _read_box(claim: Fields, query: Sequence[Fraction]) -> Box:
    lows, highs = (claim.numbers_or_nulls(side, len(query)) for side in ("low", "high"))
    for column, (low, x, high) in enumerate(zip(lows, query, highs, strict=True)):
        if low is not None and low > x:
            raise claim.array("low").error(column, "is above the query")
        if high is not None and high < x:
            raise claim.array("high").error(column, "is below the query")
    return list(zip(lows, highs, strict=True))


def _read_proofs(claim: Fields, data: TrainingData, box: Box) -> list[MultipliersRecord]:
    enemies = claim.rows("enemies", len(data))
    listed = claim.array("proofs", len(enemies))
    proofs = []
    for place, enemy in enumerate(enemies):
        proof = listed.object(place)
        friends, columns = proof.rows("friends", len(data)), proof.columns("columns", data.width)
        weights = proof.numbers("weights", len(friends))
        if any(weight < 0 for weight in weights):
            raise proof.error("weights", "has a negative number")
        walls = proof.numbers("column_weights", len(columns))
        if any(box[column][w > 0] is None for column, w in zip(columns, walls, strict=True)):
            raise proof.error("column_weights", "leans on a bound that is not there")
        unit = least_scale([weights, walls])  # only the ratios of the weights matter
        on_rows = list(zip(friends, scale_up(weights, unit), strict=True))
        on_columns = list(zip(columns, scale_up(walls, unit), strict=True))
        proofs.append(MultipliersRecord(enemy, on_rows, on_columns))
    return proofs


def _check_roles(claim: Fields, data: TrainingData, record: RadiusRecord) -> None:
    """The bound would hold without these rules, but the fields would be misnamed."""
    label = claim.text("label")
    for place, (enemy, friends, _) in enumerate(record.proofs):
        if data.labels[enemy] == label:
            raise claim.error("enemies", f"has row {enemy}, which has the query's own answer")
        if any(data.labels[friend] != label for friend, _ in friends):
            raise claim.array("proofs").object(place).error("friends", "has a row of another class")


def _explain(claim: Fields, data: TrainingData, record: RadiusRecord) -> None:
    """Raise an error that names the false field."""
    table, label = data.dense_record, claim.text("label")
    place = generated.places(table, record)
    nearest = generated.nearest_row(table, place, record.centre)
    if (found := data.labels[nearest]) != label:
        problem = f"is {show(label)}, but the nearest row, {nearest}, is {show(found)}"
        raise claim.error("label", problem)
    _check_roles(claim, data, record)
    is_harmless = generated.is_harmless(table, record, place, nearest)
    for row in range(len(data)):
        if not is_harmless(row):
            raise claim.error("lower", f"is not proved: row {row} may be the nearest sooner")
    for example, upper in record.example[1:]:
        for column, (sides, x) in enumerate(zip(record.bounds, example, strict=True)):
            if not generated.is_between(sides, x):
                raise claim.error("example", f"is outside the bounds in column {column}")
        if not generated.is_within(table, record, example, upper):
            raise claim.error("upper", "is less than the distance to the example")
        if data.labels[generated.nearest_row(table, place, example)] == label:
            raise claim.error("example", "has the same answer as the query")
