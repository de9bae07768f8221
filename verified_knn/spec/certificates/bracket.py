"""What both forms of the radius certificate state: a query, bounds, a bracket and an example."""

import math
from collections.abc import Sequence
from fractions import Fraction

from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import Fields
from verified_knn.spec.distances import METRIC_OF_NORM
from verified_knn.spec.embedding import scale_up
from verified_knn.spec.points import least_scale
from verified_knn.spec.proved import generated
from verified_knn.spec.proved.values import RadiusRecord, Tagged, constant, option, ratio

Bounds = Sequence[tuple[Tagged, Tagged]]  # the low and high bound of each feature
NO_BOUND = option(None)


def read_bracket(claim: Fields, data: TrainingData) -> RadiusRecord:
    """The claim without its proof."""
    norm = claim.choice("norm", METRIC_OF_NORM)
    answer = 0 if claim.is_null("label") else data.code(claim.text("label"))  # null is a tie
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
    return RadiusRecord(
        moved_in=constant(norm),
        refinement=scale // data.scale,
        centre=scale_up(query, scale),
        answer=answer,
        bounds=[(option(low), option(high)) for low, high in sides],
        lower=option(None if lower is None else ratio(lower)),
        example=option(
            (scale_up(example, scale), ratio(claim.number("upper"))) if example else None
        ),
        proofs=(),
    )


def _read_box(
    claim: Fields, query: Sequence[Fraction]
) -> list[tuple[Fraction | None, Fraction | None]]:
    lows, highs = (claim.numbers_or_nulls(side, len(query)) for side in ("low", "high"))
    for column, (low, x, high) in enumerate(zip(lows, query, highs, strict=True)):
        if low is not None and low > x:
            raise claim.array("low").error(column, "is above the query")
        if high is not None and high < x:
            raise claim.array("high").error(column, "is below the query")
    return list(zip(lows, highs, strict=True))


def read_weights(
    proof: Fields, count: int, bounds: Bounds
) -> tuple[Sequence[int], list[tuple[int, int]]]:
    """The `count` weights of half-spaces, and the weights of bounds by column, as integers."""
    columns = proof.columns("columns", len(bounds))
    weights = proof.numbers("weights", count)
    if any(weight.numerator < 0 for weight in weights):
        raise proof.error("weights", "has a negative number")
    walls = proof.numbers("column_weights", len(columns))
    if any(bounds[column][w > 0] == NO_BOUND for column, w in zip(columns, walls, strict=True)):
        raise proof.error("column_weights", "leans on a bound that is not there")
    unit = least_scale([weights, walls])  # only the ratios of the weights matter
    return scale_up(weights, unit), list(zip(columns, scale_up(walls, unit), strict=True))


def explain_bounds(claim: Fields, record: RadiusRecord, example: Sequence[int]) -> None:
    """Raise an error if the example is outside the bounds."""
    for column, (sides, x) in enumerate(zip(record.bounds, example, strict=True)):
        if not generated.is_between(sides, x):
            raise claim.error("example", f"is outside the bounds in column {column}")


def verdict(claim: Fields, record: RadiusRecord, answer: str, units: str = "") -> str:
    """The sentence for a confirmed bracket."""
    below = "" if claim.is_null("lower") else f" below {claim.quote('lower')}"
    is_bounded = any(side != NO_BOUND for sides in record.bounds for side in sides)
    within = " within the bounds" if is_bounded else ""
    sentence = f"No {claim.text('norm')} perturbation{below}{units}{within} changes {answer}"
    if claim.is_null("example"):
        return f"{sentence}."
    return f"{sentence}, and one of at most {claim.quote('upper')} does."
