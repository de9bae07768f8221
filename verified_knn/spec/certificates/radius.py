"""The radius certificate: Euclidean 1-NN keeps its answer within `lower`, and not within `upper`.

Move the query x by v. An enemy e is the nearest row only if, for every friend p,

    (p - e)·v <= (‖p - x‖² - ‖e - x‖²) / 2.

Add up some of these, and some of the feature bounds, with weights that are not negative. That
gives g·v <= -gain, so by Hölder's inequality ‖v‖ >= gain / ‖g‖*, in the dual norm. The certificate
lists such weights. An enemy that it leaves out is held to the query's nearest row alone.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import Fields, show
from verified_knn.spec.distances import METRIC_OF_NORM, Distances, as_score, distance
from verified_knn.spec.embedding import Exact, scale_up
from verified_knn.spec.nearest import first_rows

_DUAL = {"l2": "l2", "linf": "l1", "l1": "linf"}

Box = list[tuple[Fraction | None, Fraction | None]]  # how far down and up each feature may move


class EnemyProof(NamedTuple):
    """Weights for friends by row, and for bounds by column: above 0 the high one, else the low."""

    friends: Mapping[int, Any]
    walls: Mapping[int, Any]


def check_claim(claim: Fields, data: TrainingData, version: int) -> str:
    """Confirm the lower bound against every enemy, and the upper one by its example."""
    claim.choice("metric", ["euclidean"])
    claim.integer("k", 1, 1)
    norm = claim.choice("norm", METRIC_OF_NORM)
    query = claim.numbers("query", data.width)
    distances = data.oracle("euclidean").distances(query)
    [nearest] = first_rows(distances, 1)
    label = data.labels[nearest]
    if claim.text("label") != label:
        problem = (
            f"is {show(claim.text('label'))}, but the nearest row, {nearest}, is {show(label)}"
        )
        raise claim.error("label", problem)
    box = _read_box(claim, query)
    lower = claim.number_or_null("lower")
    if lower is not None and lower < 0:
        raise claim.error("lower", "is negative")

    proofs = _read_proofs(claim, data, label, box)
    first_at: dict[tuple[int, ...], int] = {}
    for row, point in enumerate(data.scaled):
        # Of rows at one point, only the first is ever the nearest.
        is_hidden = first_at.setdefault(point, row) != row
        if row in proofs or not (is_hidden or data.labels[row] == label):
            proof = proofs.get(row, EnemyProof({nearest: 1}, {}))
            if not _rules_out(*_add_up(proof, row, data, distances, box), lower, norm, box):
                raise claim.error("lower", f"is not proved: row {row} may be the nearest sooner")

    within = (
        " within the bounds" if any(side is not None for sides in box for side in sides) else ""
    )
    limit = "" if lower is None else f" below {claim.quote('lower')}"
    sentence = f"No {norm} perturbation{limit}{within} changes the 1-NN answer {show(label)}"
    if claim.is_null("example"):
        if not claim.is_null("upper"):
            raise claim.error("upper", "is stated, but there is no example")
        return f"{sentence}."
    _check_example(claim, data, query, norm, box)
    return f"{sentence}, and one of at most {claim.quote('upper')} does."


def _add_up(
    proof: EnemyProof, enemy: int, data: TrainingData, distances: Distances, box: Box
) -> tuple[list[int], Fraction]:
    """The g and the gain of g·v <= -gain, both times a factor that makes g whole."""
    unit = math.lcm(*(w.denominator for w in (*proof.friends.values(), *proof.walls.values())))
    g = [0] * data.width
    lead: Exact = 0
    for friend, weight in zip(proof.friends, scale_up(proof.friends.values(), unit), strict=True):
        steps = zip(g, data.scaled[friend], data.scaled[enemy], strict=True)
        g = [total + weight * (p - e) for total, p, e in steps]
        lead += weight * (distances.keys[enemy] - distances.keys[friend])
    gain = Fraction(lead, 2 * distances.unit)
    for column, weight in zip(proof.walls, scale_up(proof.walls.values(), unit), strict=True):
        g[column] += weight * data.scale
        gain -= weight * box[column][weight > 0]  # type: ignore[operator]
    return g, gain * data.scale


def _rules_out(g: list[int], gain: Fraction, lower: Fraction | None, norm: str, box: Box) -> bool:
    """Whether no move below `lower`, or with None no move within the bounds, has g·v <= -gain."""
    if lower is not None:
        return lower == 0 or (gain > 0 and _at_most(g, _DUAL[norm], gain / lower))
    least = Fraction()
    for slope, (down, up) in zip(g, box, strict=True):
        step = 0 if slope == 0 else down if slope > 0 else up
        if step is None:
            return False
        least += slope * step
    return least > -gain


def _at_most(vector: Sequence[Exact], norm: str, limit: Fraction) -> bool:
    metric = METRIC_OF_NORM[norm]
    return limit >= 0 and distance(metric, vector, [0] * len(vector)) <= as_score(metric, limit)


def _check_example(
    claim: Fields, data: TrainingData, query: Sequence[Fraction], norm: str, box: Box
) -> None:
    example = claim.numbers("example", data.width)
    move = [z - x for z, x in zip(example, query, strict=True)]
    for column, (step, (down, up)) in enumerate(zip(move, box, strict=True)):
        if (down is not None and step < down) or (up is not None and step > up):
            raise claim.error("example", f"is outside the bounds in column {column}")
    if not _at_most(move, norm, claim.number("upper")):
        raise claim.error("upper", "is less than the distance to the example")
    if label_at(data, example) == claim.text("label"):
        raise claim.error("example", "has the same answer as the query")


def _read_box(claim: Fields, query: Sequence[Fraction]) -> Box:
    lows, highs = (claim.numbers_or_nulls(side, len(query)) for side in ("low", "high"))
    box: Box = []
    for column, (low, x, high) in enumerate(zip(lows, query, highs, strict=True)):
        if low is not None and low > x:
            raise claim.array("low").error(column, "is above the query")
        if high is not None and high < x:
            raise claim.array("high").error(column, "is below the query")
        box.append((None if low is None else low - x, None if high is None else high - x))
    return box


def _read_proofs(claim: Fields, data: TrainingData, label: str, box: Box) -> dict[int, EnemyProof]:
    enemies = claim.rows("enemies", len(data))
    listed = claim.array("proofs", len(enemies))
    proofs = {}
    for place, enemy in enumerate(enemies):
        if data.labels[enemy] == label:
            raise claim.error("enemies", f"has row {enemy}, which has the query's own answer")
        proof = listed.object(place)
        friends, columns = proof.rows("friends", len(data)), proof.columns("columns", data.width)
        weights = proof.numbers("weights", len(friends))
        if any(data.labels[friend] != label for friend in friends):
            raise proof.error("friends", "has a row of another class")
        if any(weight < 0 for weight in weights):
            raise proof.error("weights", "has a negative number")
        walls = dict(zip(columns, proof.numbers("column_weights", len(columns)), strict=True))
        if any(box[column][weight > 0] is None for column, weight in walls.items()):
            raise proof.error("column_weights", "leans on a bound that is not there")
        proofs[enemy] = EnemyProof(dict(zip(friends, weights, strict=True)), walls)
    return proofs


def label_at(data: TrainingData, point: Iterable[Any]) -> str:
    [nearest] = first_rows(data.oracle("euclidean").distances(point), 1)
    return data.labels[nearest]
