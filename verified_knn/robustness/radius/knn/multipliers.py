"""Dual multipliers for every enemy of a 1-NN query, and the certificate that carries them."""

import math
from fractions import Fraction
from typing import Any

from verified_knn.engine.internal import Floats, as_written
from verified_knn.estimators.classifier import certifier_of
from verified_knn.robustness.radius.bracket import QueryBracket
from verified_knn.robustness.radius.knn.constraints import HIGH_WALL
from verified_knn.robustness.radius.knn.emptiness import shadowed
from verified_knn.robustness.radius.knn.geometry import QueryGeometry, Region
from verified_knn.spec.certificates.radius import EnemyProof
from verified_knn.spec.certificates.writing import Certificate, Number, certify_radius


def collect_multipliers(geometry: QueryGeometry) -> None:
    """Prove the bracket's lower bound of each enemy, and lower it to what was proved.

    The checker needs no help with an enemy that the nearest row alone rules out. This work is
    outside the time limit, since every other enemy needs its proof.
    """
    bracket, rows = geometry.bracket, geometry.neighbors.rows
    bracket.allow(math.inf)
    goal = min(bracket.lower * geometry.scale, geometry.farthest_move)
    proved, bracket.evidence = math.inf, {}
    nearest = rows.searchsorted(bracket.adapter.exact_vote().index_.query(bracket.x[None], 1)[1][0])
    alone = geometry.single_bounds(geometry.enemies, nearest)[:, 0]
    for enemy in geometry.enemies[alone < goal].tolist():
        region = Region((enemy,), geometry.friends)
        if shadowed(geometry, region):
            continue
        found = geometry.project(region, goal)
        if found.lower < goal:
            proved = min(proved, found.lower)
        friends: dict[int, float] = {}
        walls: dict[int, Fraction] = {}
        for (leader, rival), weight in zip(
            found.pairs.tolist(), found.weights.tolist(), strict=True
        ):
            if leader >= 0:
                friends[int(rows[rival])] = weight
            else:
                sign = 1 if leader == HIGH_WALL else -1
                walls[rival] = walls.get(rival, 0) + sign * Fraction(weight) / Fraction(
                    geometry.scale
                )
        bracket.evidence[int(rows[enemy])] = EnemyProof(friends, walls)
    bracket.lower = min(bracket.lower, geometry.neighbors.unscale(proved))


def write_certificate(bracket: QueryBracket, model: Any) -> Certificate:
    """The certificate of a bracket whose multipliers have been collected."""
    data, decimals = certifier_of(model).data, model.index_.decimals
    unit = 10 ** (decimals or 0)
    proofs = {
        enemy: proof._replace(walls={j: w / unit for j, w in proof.walls.items()})
        for enemy, proof in (bracket.evidence or {}).items()
    }

    def written(point: Floats) -> list[Number]:
        """With `decimals`, a double stands for the shortest decimal that gives it back."""
        values: list[Number] = point.tolist()
        if decimals is None:
            return values
        return [as_written(x) if math.isfinite(x) else x for x in values]

    return certify_radius(
        data,
        query=written(bracket.x),
        example=None if bracket.example is None else written(bracket.example),
        norm=bracket.norm,
        box=(written(bracket.low), written(bracket.high)),
        bracket=(bracket.lower, bracket.upper),
        proofs=proofs,
    )
