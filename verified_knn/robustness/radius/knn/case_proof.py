"""The branch and bound's tree, written as the steps that a certificate's checker follows.

The checker reasons about which rows are among the K nearest. Leaders and excused friends are
*inside* them, and spared friends *outside*. docs/reference/certificate-format.md has the steps.
"""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from verified_knn.engine.internal import Floats, Ints
from verified_knn.robustness.bounds import margin_ranks
from verified_knn.robustness.norms import size
from verified_knn.robustness.radius.bracket import OutOfTime, QueryBracket
from verified_knn.robustness.radius.knn.branch_and_bound import Branch, VoteSearch
from verified_knn.robustness.radius.knn.constraints import HIGH_WALL
from verified_knn.robustness.radius.knn.flip_patterns import flip_patterns
from verified_knn.robustness.radius.knn.geometry import QueryGeometry
from verified_knn.robustness.radius.knn.neighbors import Neighbors
from verified_knn.robustness.radius.knn.triangle import triangle_bound
from verified_knn.spec.certificates.radius import MAX_STEPS

# As in a certificate, but with classes as codes and with column weights in the model's units.
Step: TypeAlias = dict[str, Any] | str
COUNT = "count"


def prove_votes(geometry: QueryGeometry) -> None:
    """As `search_votes`, but raise the bracket's lower end, and leave its proof as the evidence.

    Writing the proof down is outside the time limit.
    """
    bracket = geometry.bracket
    try:
        search = VoteSearch(geometry, remember=True)
        lower = search.run()
    except OutOfTime:
        return
    horizon = geometry.neighbors.horizon * geometry.scale
    with bracket.unhurried():
        while lower > 0:
            goal = min(lower, geometry.farthest_move, horizon)
            steps = list(islice(CaseProof(search, goal), MAX_STEPS + 1))
            if len(steps) <= MAX_STEPS:
                break
            lower = 0.9 * min(goal, geometry.cutoff)
    before = bracket.lower
    geometry.conclude(lower)
    if bracket.lower > before:
        bracket.evidence = steps


def prove_margin(neighbors: Neighbors, bracket: QueryBracket) -> None:
    """Raise the bracket's lower end to the margin bound, with its proof as the evidence."""
    lower = triangle_bound(neighbors, bracket)
    if lower > bracket.lower:
        bracket.lower = math.inf if lower >= bracket.farthest_move() else lower
        bracket.evidence = margin_proof(neighbors, bracket)


def margin_proof(neighbors: Neighbors, bracket: QueryBracket) -> list[Step]:
    """The proof of `triangle_bound`: too few enemies can pass the nearest rows or friends."""
    K, friendly = neighbors.K, neighbors.codes == bracket.answer
    majority, _ = margin_ranks(K, int(np.bincount(neighbors.codes[~friendly]).max(initial=0)))
    rows = bracket.adapter.exact_vote().index_.query(bracket.x[None], K)[1][0]
    friends = np.flatnonzero(friendly)
    distances = size(neighbors.X[friends] - bracket.x, neighbors.rule.norm)
    rows = np.union1d(rows, friends[np.argsort(distances, kind="stable")[:majority]])
    unmatched = [[None, count] for count in range(majority, K // 2 + 1)]
    return [{"focus": unmatched}, COUNT, {"screen": rows.tolist()}, COUNT]


def conflict_step(geometry: QueryGeometry, pairs: Ints, weights: Floats) -> Step:
    """The step that adds up a projection's constraints, of rows and of bounds, with its weights."""
    rows, near, far, on_rows = geometry.neighbors.rows, [], [], []
    walls: dict[int, Fraction] = {}
    for (leader, rival), weight in zip(pairs.tolist(), weights.tolist(), strict=True):
        if leader >= 0:
            near.append(int(rows[leader]))
            far.append(int(rows[rival]))
            on_rows.append(weight)
        else:
            signed = Fraction(weight if leader == HIGH_WALL else -weight)
            walls[rival] = walls.get(rival, 0) + signed / Fraction(geometry.scale)
    columns = {"columns": list(walls), "column_weights": list(walls.values())}
    return {"conflict": {"near": near, "far": far, "weights": on_rows} | columns}


class CaseProof:
    """The steps that prove `goal`, which is at most what `search` returned, in the same units."""

    def __init__(self, search: VoteSearch, goal: float) -> None:
        assert search.visited is not None
        self.search, self.visited, self.goal = search, search.visited, goal
        self.geometry = search.geometry

    def __iter__(self) -> Iterator[Step]:
        geometry, search, K = self.geometry, self.search, self.geometry.neighbors.K
        # The checker tries every guard on every enemy, so begin with few. These also rule out
        # the rows that a view leaves out.
        is_partial = geometry.neighbors.horizon < math.inf
        yield self._screen(geometry.rows[:K] if is_partial else geometry.friends[: K // 2 + 1])
        yield self._screen(search.near)
        alive = search.floors < self.goal
        every = np.arange(len(alive))
        by_near = (search.gaps >= self.goal).sum(axis=1) > K // 2
        for enemy in search.enemies[~alive & ~by_near].tolist():
            yield from self._rule_out(enemy)
        for pattern in flip_patterns(geometry):
            if pattern.rival is None:
                yield {"focus": [[None, friends] for friends in range(pattern.friends + 1)]}
            else:
                yield {"focus": [[pattern.rival, pattern.friends]]}
            yield from self._next_leader(Branch(pattern), every[alive])
        yield COUNT

    def _rule_out(self, enemy: int) -> Iterator[Step]:
        """An enemy that too many of the friends around it stay ahead of."""
        guards = self.geometry.guards[enemy]
        gaps = self.geometry.single_bounds(np.array([enemy]), guards)[0]
        ahead = guards[gaps >= self.goal][: self.geometry.neighbors.K // 2 + 1].tolist()
        yield from map(self._split, [enemy, *ahead])
        yield COUNT
        for guard in reversed(ahead):
            yield conflict_step(self.geometry, np.array([[enemy, guard]]), np.ones(1))

    def _next_leader(self, node: Branch, alive: Ints) -> Iterator[Step]:
        """`alive` has the ranks of the enemies that may still be inside."""
        is_behind = self.search.screen(node, alive) >= self.goal
        if is_behind.any():
            is_needed = (self.search.gaps[alive[is_behind]] >= self.goal).any(axis=0)
            yield self._screen(self.search.near[is_needed])
        alive = alive[~is_behind]
        for rank in np.intersect1d(self.search.candidates(node), alive)[::-1].tolist():
            leader = int(self.search.enemies[rank])
            alive = alive[alive != rank]
            yield self._split(leader)
            yield from self._visit(node._replace(leaders=(*node.leaders, leader)), alive)
        yield COUNT

    def _visit(self, node: Branch, alive: Ints) -> Iterator[Step]:
        proof, blockers = self.visited[node.key]
        for friend in blockers:
            if friend in node.spared:
                continue
            yield self._split(friend)
            if len(node.excused) < node.pattern.friends:
                yield from self._visit(node._replace(excused=node.excused | {friend}), alive)
            else:
                yield COUNT
            node = node._replace(spared=node.spared | {friend})
        if proof.lower < self.goal:
            yield from self._next_leader(node, alive)
            return
        for other in sorted(set(proof.blockers) - node.spared):  # of a third class, with no seat
            yield from (self._split(other), COUNT)
        yield conflict_step(self.geometry, proof.pairs, proof.weights)

    def _split(self, row: int) -> Step:
        return {"split": int(self.geometry.neighbors.rows[row])}

    def _screen(self, guards: Iterable[int]) -> Step:
        return {"screen": self.geometry.neighbors.rows[list(guards)].tolist()}
