"""The radius certificate: Euclidean 1-NN keeps its answer within `lower`, and not within `upper`.

For some rows of other classes it lists the multipliers of a dual bound.
coq_reference/checker/Radius.v shows why those rule the rows out. From version 4 on, a radius
has the form that vote_radius.py reads.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from verified_knn.spec.certificates import vote_radius
from verified_knn.spec.certificates.bracket import (
    Bounds,
    explain_bounds,
    read_bracket,
    read_weights,
    verdict,
)
from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.envelope import ANY_K_SINCE
from verified_knn.spec.certificates.fields import Fields, show
from verified_knn.spec.proved import generated
from verified_knn.spec.proved.values import MultipliersRecord, RadiusRecord


class EnemyProof(NamedTuple):
    """Weights for friends by row, and for bounds by column: above 0 the high one, else the low."""

    friends: Mapping[int, Any]
    walls: Mapping[int, Any]


def check_claim(claim: Fields, data: TrainingData, version: int) -> str:
    """Have the generated checker confirm the lower bound, and the upper one by its example."""
    if version >= ANY_K_SINCE:
        return vote_radius.check_claim(claim, data)
    claim.choice("metric", ["euclidean"])
    claim.integer("k", 1, 1)
    record = read_bracket(claim, data)
    record = record._replace(proofs=_read_proofs(claim, data, record.bounds))
    if not generated.check_radius(data.records.dense, record):
        _explain(claim, data, record)
        raise claim.refusal()
    _check_roles(claim, data, record)
    return verdict(claim, record, f"the 1-NN answer {show(claim.text('label'))}")


def _read_proofs(claim: Fields, data: TrainingData, bounds: Bounds) -> list[MultipliersRecord]:
    enemies = claim.rows("enemies", len(data))
    listed = claim.array("proofs", len(enemies))
    proofs = []
    for place, enemy in enumerate(enemies):
        proof = listed.object(place)
        friends = proof.rows("friends", len(data))
        weights, walls = read_weights(proof, len(friends), bounds)
        proofs.append(MultipliersRecord(enemy, list(zip(friends, weights, strict=True)), walls))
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
    table, label = data.records.dense, claim.text("label")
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
        explain_bounds(claim, record, example)
        if not generated.is_within(table, record, example, upper):
            raise claim.error("upper", "is less than the distance to the example")
        if data.labels[generated.nearest_row(table, place, example)] == label:
            raise claim.error("example", "has the same answer as the query")
