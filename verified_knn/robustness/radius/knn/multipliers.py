"""The proof of a 1-NN query's bracket, from dual multipliers for every enemy."""

import math

from verified_knn.robustness.radius.knn.case_proof import COUNT, Step, conflict_step
from verified_knn.robustness.radius.knn.emptiness import shadowed
from verified_knn.robustness.radius.knn.geometry import QueryGeometry, Region
from verified_knn.spec.certificates.radius import MAX_STEPS


def prove_by_enemy(geometry: QueryGeometry) -> None:
    """Lower the bracket's lower end to what each enemy's multipliers show, with that as evidence.

    The nearest row screens out most enemies, and each of the others gets a case of its own. This
    work is outside the time limit, since every such case must be closed.
    """
    bracket, rows = geometry.bracket, geometry.neighbors.rows
    bracket.allow(math.inf)
    goal = min(bracket.lower * geometry.scale, geometry.farthest_move)
    nearest = bracket.adapter.exact_vote().index_.query(bracket.x[None], 1)[1][0]
    alone = geometry.single_bounds(geometry.enemies, rows.searchsorted(nearest))[:, 0]
    proved, friends, cases = math.inf, set[int](), list[Step]()
    for enemy in geometry.enemies[alone < goal].tolist():
        region = Region((enemy,), geometry.friends)
        found = shadowed(geometry, region) or geometry.project(region, goal)
        if found.lower < goal:
            proved = min(proved, found.lower)
        friends.update(rows[found.blockers].tolist())
        cases += [{"split": int(rows[enemy])}, conflict_step(geometry, found.pairs, found.weights)]
    # A friend that is inside keeps the answer, so all of them are outside in the enemies' cases.
    outside = [step for friend in sorted(friends) for step in ({"split": friend}, COUNT)]
    steps = [{"screen": nearest.tolist()}, *outside, *cases, COUNT]
    bracket.lower = min(bracket.lower, geometry.neighbors.unscale(proved))
    if len(steps) > MAX_STEPS:
        bracket.lower = 0.0
    bracket.evidence = steps if bracket.lower > 0 else []
