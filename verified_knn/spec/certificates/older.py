"""Lifting a certificate that describes no model, as those of versions 1 to 4 do, to version 5.

Nothing here is trusted: what it returns is checked as any certificate is, and the verdict says
what that one claims.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from attrs import evolve

from verified_knn.spec.certificates.checker import FORMAT, VERSION, Certificate
from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import (
    Fields,
    InvalidCertificate,
    UnsupportedCertificate,
    show,
)
from verified_knn.spec.certificates.model import (
    DIGEST_LENGTH,
    OtherData,
    confirm_data,
    prepare,
    read_recipe,
    wins_ties_with,
)
from verified_knn.spec.certificates.preparation import Prepared, RawData, Recipe
from verified_knn.spec.certificates.radius import Bounds, read_record, read_weights
from verified_knn.spec.certificates.readings import AS_WRITTEN, MIXED, SHORTEST
from verified_knn.spec.certificates.writing import model_of
from verified_knn.spec.proved import generated
from verified_knn.spec.proved.values import Pairs, VoteRadiusRecord

_HASH_NAMED_SINCE, _PROOF_BY_CASES_SINCE = 3, 4
_OLDER_FIELDS = ("enemies", "proofs")
_NO_BOUNDS: dict[str, list[int]] = {"columns": [], "column_weights": []}


def describes_model(certificate: Any) -> bool:
    """Return whether a certificate is of version 5, and has its model and not just the digest."""
    if _open(certificate)[1] < VERSION:
        return False
    model = certificate.get("model")
    return not (isinstance(model, str) and re.fullmatch(f"[0-9a-f]{{{DIGEST_LENGTH}}}", model))


def stated_recipe(certificate: Any) -> Recipe:
    """Return the reading and the preparation that a certificate of any version states."""
    fields, _ = _open(certificate)
    if describes_model(certificate):
        return read_recipe(fields.object("model"), fields.object("data"))
    if "query" in certificate:
        raise _only_a_digest()
    return read_recipe(fields, fields.object("data"))


def matching_points(certificate: Any, data: TrainingData | RawData) -> Prepared:
    """Return the data under the reading that has the certificate's hash, or raise `OtherData`."""
    (fields, version), recipe = _open(certificate), stated_recipe(certificate)
    about, hash_version = fields.object("data"), min(version, 2)
    if _HASH_NAMED_SINCE <= version < VERSION:
        hash_version = about.integer("hash_version", 1, 2)
    readings = [recipe.numbers]
    if version == 1 and recipe.numbers in (AS_WRITTEN, "float64"):
        readings.append(MIXED)  # for which the first release had no name
    is_sparse = isinstance(data, TrainingData) and data.is_sparse
    if version < VERSION and recipe.numbers == AS_WRITTEN and (is_sparse or not recipe.is_empty):
        readings.append(SHORTEST)  # as a LIBSVM file was read
    errors = []
    for numbers in readings:
        try:
            points = (prepared := prepare(data, evolve(recipe, numbers=numbers))).points
            sha256 = points.sha256 if hash_version == 1 else points.sparse_sha256
            confirm_data(about, points, sha256)
        except OtherData as error:
            errors.append(error)
        else:
            return prepared
    raise errors[0] if version < VERSION or describes_model(certificate) else _only_a_digest()


def lift(certificate: Any, data: TrainingData | RawData, order: Sequence[str] = ()) -> Certificate:
    """Return the same claim in the current version. One that has its model is returned as it is.

    `order` lists the classes from the lowest, for a radius whose ties may have gone to the lowest.
    """
    if describes_model(certificate):
        return dict(certificate)
    (fields, version), points = _open(certificate), matching_points(certificate, data).points
    fields.object("claim")
    lifted, claim = dict(certificate), certificate["claim"]
    if version == VERSION:
        del lifted["model"]
    for name in lifted.keys() & {"model", "query"}:
        raise fields.error(name, "is not a field of this certificate")

    classes: Sequence[str] = ()
    if lifted.get("kind") == "radius":
        if version < _PROOF_BY_CASES_SINCE:
            claim = as_proof_by_cases(claim, points)
        classes = _order_of_ties(Fields(claim, "claim"), points, order)
    model = model_of(lifted.get("kind"), claim, classes)
    if "preparation" in lifted:
        model["preparation"] = dict(lifted.pop("preparation"))
        if "query" in model["preparation"]:
            lifted["query"] = model["preparation"].pop("query")
    about = lifted["data"] | {"sha256": points.sparse_sha256, "numbers": points.numbers}
    if _HASH_NAMED_SINCE <= version < VERSION:
        del about["hash_version"]
    return lifted | {"version": VERSION, "data": about, "model": model, "claim": claim}


def follows(claim: Mapping[str, Any], order: Sequence[str]) -> bool:
    """Return whether a radius's label wins ties with just the classes after it in `order`."""
    label, beaten = claim.get("label"), claim.get("wins_ties_with", [])
    if label not in order or not isinstance(beaten, list):
        return False
    return sorted(map(str, beaten)) == sorted(wins_ties_with(label, order))


def _order_of_ties(claim: Fields, points: TrainingData, order: Sequence[str]) -> Sequence[str]:
    """Return an order of the classes that fits a radius, or none if its label wins no tie."""
    label, beaten = claim.text_or_null("label"), claim.texts("wins_ties_with")
    if follows({"label": label, "wins_ties_with": list(beaten)}, order):
        return order
    return sorted(points.codes, key=lambda c: (c in beaten, c == label, c)) if beaten else ()


def _open(certificate: object) -> tuple[Fields, int]:
    """Return a certificate's fields and its version, which must be one that can be read."""
    if not isinstance(certificate, Mapping):
        raise InvalidCertificate(f"a certificate is a JSON object, but this is {show(certificate)}")
    fields = Fields(certificate)
    fields.choice("format", [FORMAT])
    if (version := fields.whole("version")) > VERSION:
        raise UnsupportedCertificate(
            f"version is {show(version)}, but this release reads up to {VERSION}; try a newer one"
        )
    return fields, fields.integer("version", 1, VERSION)


def _only_a_digest() -> UnsupportedCertificate:
    return UnsupportedCertificate(
        "model is only a digest, and this certificate needs the description that the first of its "
        "file has. Keep the two together, or in Python read the file with `parse`"
    )


class Multipliers(NamedTuple):
    """One enemy's weights, as the generated checker takes them and as a step has them."""

    pairs: list[tuple[tuple[int, int], int]]
    bound_weights: Pairs
    conflict: dict[str, Any]


def as_proof_by_cases(claim: Mapping[Any, Any], data: TrainingData) -> dict[Any, Any]:
    """Return the claim of version 4 that states the same bracket, with a proof from its weights.

    A radius of versions 1 to 3 is about Euclidean 1-NN, and lists the multipliers of a dual bound
    for some enemies. Any other enemy is ruled out by the query's nearest row alone, or lies at the
    same point as an earlier row.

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
    rewritten = {name: value for name, value in claim.items() if name not in _OLDER_FIELDS} | newer
    record = read_record(Fields(rewritten, "claim"), data)
    listed = _read_multipliers(older, claim, data, record.bracket.bounds)
    return rewritten | {"proof": _proof(older, data, record, listed)}


def _read_multipliers(
    older: Fields, claim: Mapping[Any, Any], data: TrainingData, bounds: Bounds
) -> dict[int, Multipliers]:
    enemies = older.distinct("enemies", len(data))
    proofs, listed = older.array("proofs", len(enemies)), {}
    for place, enemy in enumerate(enemies):
        proof = proofs.object(place)
        friends = proof.distinct("friends", len(data))
        weights, bound_weights = read_weights(proof, len(friends), bounds)
        proof.refuse_unread()
        written = claim["proofs"][place]
        conflict = {"near": [enemy] * len(friends), "far": list(friends)}
        conflict |= {name: written[name] for name in ("weights", "columns", "column_weights")}
        pairs = [((enemy, friend), weight) for friend, weight in zip(friends, weights, strict=True)]
        listed[enemy] = Multipliers(pairs, bound_weights, conflict)
    return listed


def _check_roles(
    older: Fields, data: TrainingData, nearest: int, listed: Mapping[int, Multipliers]
) -> None:
    """Refuse the claim unless the nearest row and the friends have its label, and no enemy has."""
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
    """Return steps that screen by the nearest row, and then rule out each enemy that is left."""
    table, index, centre = data.dense_record, data.dense_index, record.bracket.centre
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
        if twin != row:  # an earlier row at the same point always comes first
            tie = {"near": [row], "far": [twin], "weights": [1]} | _NO_BOUNDS
            cases += [{"split": row}, {"split": twin}, "count", {"conflict": tie}]
        elif row in listed and is_conflict(listed[row].pairs, listed[row].bound_weights):
            friends |= dict.fromkeys(listed[row].conflict["far"])
            cases += [{"split": row}, {"conflict": listed[row].conflict}]
        else:
            raise older.error("lower", f"is not proved: row {row} may be the nearest sooner")
    # A friend that is inside keeps the answer, so all of them are outside in the enemies' cases.
    outside = [step for friend in friends for step in ({"split": friend}, "count")]
    return [{"screen": [nearest]}, *outside, *cases, "count"]
