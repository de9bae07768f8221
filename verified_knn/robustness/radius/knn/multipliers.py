"""Dual multipliers for every enemy of a 1-NN query."""

import math

from verified_knn.robustness.radius.knn.case_proof import split_weights
from verified_knn.robustness.radius.knn.emptiness import shadowed
from verified_knn.robustness.radius.knn.geometry import QueryGeometry, Region
from verified_knn.spec.certificates.radius import EnemyProof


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
        of_rows, walls = split_weights(geometry, found.pairs, found.weights)
        friends = {friend: weight for _, friend, weight in of_rows}
        bracket.evidence[int(rows[enemy])] = EnemyProof(friends, walls)
    bracket.lower = min(bracket.lower, geometry.neighbors.unscale(proved))
