"""Dual multipliers for every enemy of a 1-NN query, and the certificate that carries them."""

import math
from fractions import Fraction

from verified_knn.engine.decimals import as_written
from verified_knn.robustness.norms import Floats
from verified_knn.robustness.radius.bracket import Bracket
from verified_knn.robustness.radius.emptiness import shadowed
from verified_knn.robustness.radius.kernels import HIGH_WALL
from verified_knn.robustness.radius.scene import Region, Scene
from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.envelope import Certificate
from verified_knn.spec.certificates.fields import Number
from verified_knn.spec.certificates.radius import EnemyProof, certify_radius


def collect_multipliers(scene: Scene) -> None:
    """Prove the bracket's lower bound of each enemy, and lower it to what was proved.

    The checker needs no help with an enemy that the nearest row alone rules out. This work is
    outside the time limit, since every other enemy needs its proof.
    """
    bracket, rows = scene.bracket, scene.neighbors.rows
    bracket.allow(math.inf)
    goal = min(bracket.lower * scene.scale, scene.farthest_move)
    proved = math.inf
    nearest = rows.searchsorted(bracket.model.index_.query(bracket.x[None], 1)[1][0])
    alone = scene.single_bounds(scene.enemies, nearest)[:, 0]
    for enemy in scene.enemies[alone < goal].tolist():
        region = Region((enemy,), scene.friends)
        if shadowed(scene, region):
            continue
        found = scene.project(region, goal)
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
                walls[rival] = walls.get(rival, 0) + sign * Fraction(weight) / Fraction(scene.scale)
        bracket.proofs[int(rows[enemy])] = EnemyProof(friends, walls)
    bracket.lower = min(bracket.lower, scene.neighbors.unscale(proved))


def write_certificate(bracket: Bracket, data: TrainingData, decimals: int | None) -> Certificate:
    """The certificate of a bracket whose multipliers have been collected."""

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
        proofs=bracket.proofs,
    )
