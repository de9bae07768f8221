"""Radius claims of versions 1 to 3, rewritten as proofs by cases.

Such a claim is about Euclidean 1-NN, and lists the multipliers of a dual bound for some enemies.
Any other enemy is ruled out by the query's nearest row alone, or lies at the same point as an
earlier row. Nothing here is trusted: the checker of radii judges the rewritten claim.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import Fields, show
from verified_knn.spec.certificates.radius import Bounds, read_record, read_weights
from verified_knn.spec.proved import generated
from verified_knn.spec.proved.values import Pairs, VoteRadiusRecord

OLDER_FIELDS = ("enemies", "proofs")


class Multipliers(NamedTuple):
    """One enemy's weights, as the generated checker takes them and as a step has them."""

    pairs: list[tuple[tuple[int, int], int]]
    walls: Pairs
    conflict: dict[str, Any]


def as_proof_by_cases(claim: Mapping[Any, Any], data: TrainingData) -> dict[Any, Any]:
    """Return the claim of version 4 that states the same bracket, with a proof from its weights.

    Fields that neither form has are passed through. Raises `InvalidCertificate` if the claim is
    malformed, or if its label or its weights leave `lower` without a proof.
    """
    older = Fields(claim, "claim")
    older.choice("metric", ["euclidean"])
    older.integer("k", 1, 1)
    older.text("label")  # null would claim a tie, which these versions cannot
    newer: dict[str, Any] = {"scale": [1] * data.width, "wins_ties_with": [], "proof": []}
    for name in newer:
        if name in older:
            raise older.error(name, "is not a field of this certificate")
    rewritten = {name: value for name, value in claim.items() if name not in OLDER_FIELDS} | newer
    record = read_record(Fields(rewritten, "claim"), data)
    listed = _read_multipliers(older, claim, data, record.bracket.bounds)
    return rewritten | {"proof": _proof(older, data, record, listed)}


def _read_multipliers(
    older: Fields, claim: Mapping[Any, Any], data: TrainingData, bounds: Bounds
) -> dict[int, Multipliers]:
    enemies = older.rows("enemies", len(data))
    proofs, listed = older.array("proofs", len(enemies)), {}
    for place, enemy in enumerate(enemies):
        proof = proofs.object(place)
        friends = proof.rows("friends", len(data))
        weights, walls = read_weights(proof, len(friends), bounds)
        proof.refuse_unread()
        written = claim["proofs"][place]
        conflict = {"near": [enemy] * len(friends), "far": list(friends)}
        conflict |= {name: written[name] for name in ("weights", "columns", "column_weights")}
        pairs = [((enemy, friend), weight) for friend, weight in zip(friends, weights, strict=True)]
        listed[enemy] = Multipliers(pairs, walls, conflict)
    return listed


def _check_roles(
    older: Fields, data: TrainingData, nearest: int, listed: Mapping[int, Multipliers]
) -> None:
    """The nearest row and the friends must have the claim's label, and the enemies must not."""
    label = older.text("label")
    if (found := data.labels[nearest]) != label:
        problem = f"is {show(label)}, but the nearest row, {nearest}, is {show(found)}"
        raise older.error("label", problem)
    for place, (enemy, multipliers) in enumerate(listed.items()):
        if data.labels[enemy] == label:
            raise older.error("enemies", f"has row {enemy}, which has the query's own answer")
        if any(data.labels[friend] != label for friend in multipliers.conflict["far"]):
            raise older.array("proofs").object(place).error("friends", "has a row of another class")


def _proof(
    older: Fields, data: TrainingData, record: VoteRadiusRecord, listed: Mapping[int, Multipliers]
) -> list[Any]:
    """Screen by the nearest row, and then rule out each other enemy in a case of its own."""
    table, index, centre = data.records.dense, data.records.dense_index, record.bracket.centre
    place = generated.places(table, record.bracket)
    key = generated.scores_from(record, place, centre)
    [nearest] = voters = generated.first_rows(index, record, centre, key)
    _check_roles(older, data, nearest, listed)
    if generated.needs_no_proof(record.bracket):
        return []

    is_after = generated.always_after(table, record, place, key)
    is_conflict = generated.is_conflict_of(table, record, place)
    contenders = generated.contenders(index, record, key, voters)
    enemies = sorted(row for row in contenders if not is_after(row)(nearest))
    around = generated.rows_around(index, record, centre, max(map(key, enemies), default=0))
    first_at = {tuple(data.scaled[row]): row for row in sorted(around, reverse=True)}
    friends: dict[int, None] = {}
    cases: list[Any] = []
    for row in enemies:
        twin = first_at[tuple(data.scaled[row])]
        if twin != row:  # which leaves this row no seat
            cases += [{"split": row}, {"split": twin}, "count", _tie_break(row, twin)]
        elif row in listed and is_conflict(listed[row].pairs, listed[row].walls):
            friends |= dict.fromkeys(listed[row].conflict["far"])
            cases += [{"split": row}, {"conflict": listed[row].conflict}]
        else:
            raise older.error("lower", f"is not proved: row {row} may be the nearest sooner")
    # A friend that is inside keeps the answer, so all of them are outside in the enemies' cases.
    outside = [step for friend in friends for step in ({"split": friend}, "count")]
    return [{"screen": [nearest]}, *outside, *cases, "count"]


def _tie_break(row: int, twin: int) -> dict[str, Any]:
    """The conflict of a row that is inside with an earlier row at its point that is outside."""
    pair = {"near": [row], "far": [twin], "weights": [1]}
    return {"conflict": pair | {"columns": [], "column_weights": []}}
