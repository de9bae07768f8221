"""Euclidean K-NN: a best-first branch and bound, whose bracket is sound whenever it stops.

The vote changes where enough enemies, the *leaders*, are ahead of all friends but a few *excused*
ones. A node has chosen some of each. Its projection bounds every node below it that excuses none
of the friends on which the proof rests, so those are the only ones worth branching on.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from verified_knn.engine.internal import Floats, Ints
from verified_knn.robustness.radius.bracket import OutOfTime
from verified_knn.robustness.radius.knn.emptiness import proof_of_emptiness, shadowed
from verified_knn.robustness.radius.knn.flip_patterns import FlipPattern, flip_patterns
from verified_knn.robustness.radius.knn.geometry import (
    NO_PAIRS,
    Projection,
    QueryGeometry,
    Region,
    after_excusing,
)

BranchKey = tuple[FlipPattern, tuple[int, ...], frozenset[int], frozenset[int]]


class Branch(NamedTuple):
    """Every way to complete `pattern` that has these leaders and excuses these friends."""

    pattern: FlipPattern
    leaders: tuple[int, ...] = ()
    excused: frozenset[int] = frozenset()
    spared: frozenset[int] = frozenset()  # never excused below here: another branch does that
    start: Ints = NO_PAIRS  # constraints that mattered to the parent

    @property
    def key(self) -> BranchKey:
        return self.pattern, self.leaders, self.excused, self.spared


class BlockedBound(NamedTuple):
    """A lower bound that holds until one of the blockers is excused."""

    proof: Projection
    blockers: list[int]


def search_votes(geometry: QueryGeometry) -> float:
    """Find the best example, and return a lower bound on the radius in the geometry's units."""
    try:
        return VoteSearch(geometry).run()
    except OutOfTime:  # before the search could begin
        return 0.0


class VoteSearch:
    """One query's search. With `remember`, `visited` keeps the bound found at each node."""

    def __init__(self, geometry: QueryGeometry, remember: bool = False) -> None:
        self.geometry = geometry
        self.visited: dict[BranchKey, BlockedBound] | None = {} if remember else None
        self.queue: list[tuple[float, int, Callable[[float], None]]] = []
        self.ticket = count(0, -1)  # among equal bounds the newest comes first, which dives
        self.settled = math.inf  # the least bound of the nodes that have left the search
        self.proofs: dict[tuple[int, frozenset[int]], BlockedBound] = {}

        most_excused = geometry.neighbors.K // 2
        self.near = near = _screening_friends(geometry, 4 + 4 * most_excused)
        self.column_of = {friend: column for column, friend in enumerate(near.tolist())}
        gaps = geometry.single_bounds(geometry.enemies, near)
        floors = np.empty(len(gaps))  # what an enemy needs whoever is excused
        for part in geometry.steps(*gaps.shape):
            floors[part] = after_excusing(gaps[part], most_excused)
        alive = np.flatnonzero(floors < geometry.cutoff)
        guarded = geometry.guarded_bounds(geometry.enemies[alive], most_excused)
        floors[alive] = np.maximum(floors[alive], guarded)
        # Leaders are chosen from hardest to easiest, so that each set of them comes up once.
        order = np.argsort(floors, kind="stable")
        self.enemies, self.gaps, self.floors = geometry.enemies[order], gaps[order], floors[order]
        self.rank = np.empty(len(geometry.points), np.int64)
        self.rank[self.enemies] = np.arange(len(order))

    def run(self) -> float:
        for pattern in flip_patterns(self.geometry):
            self.geometry.bracket.check_clock()
            self.add_leader(Branch(pattern), 0.0)
        bracket = self.geometry.bracket
        while self.queue and self.queue[0][0] < self.geometry.cutoff and bracket.seconds_left > 0:
            bound, _, task = heapq.heappop(self.queue)
            try:
                task(bound)
            except OutOfTime:
                self.settled = min(self.settled, bound)
        return min(self.settled, self.queue[0][0] if self.queue else math.inf)

    def push(self, bound: float, task: Callable[[float], None]) -> None:
        if bound < self.geometry.cutoff:
            heapq.heappush(self.queue, (bound, next(self.ticket), task))
        else:
            self.settled = min(self.settled, bound)

    def add_leader(self, node: Branch, bound: float) -> None:
        """Branch on the next leader. The children are made one at a time, best first."""
        ranks = self.candidates(node)
        hopeless = np.searchsorted(self.floors[ranks], self.geometry.cutoff)
        ranks = ranks[: hopeless + 1]  # the first that is too far stands for the rest
        bounds = np.maximum(self.screen(node, ranks), np.maximum(self.floors[ranks], bound))
        bounds[hopeless:] = self.floors[ranks[hopeless:]]
        order = np.argsort(bounds, kind="stable")
        self.push_next(node, zip(bounds[order], self.enemies[ranks[order]], strict=True))

    def screen(self, node: Branch, ranks: Ints) -> Floats:
        """What each of these enemies needs to pass the `near` friends that are not excused."""
        gaps = self.gaps[ranks]
        gaps[:, self.columns(node.excused)] = 0
        of_spared: Floats = gaps[:, self.columns(node.spared)].max(axis=1, initial=0)
        of_others = after_excusing(gaps, node.pattern.friends - len(node.excused))
        return np.asarray(np.maximum(of_spared, of_others))

    def candidates(self, node: Branch) -> Ints:
        """The ranks of the enemies that may be the next leader."""
        pattern, chosen, of_rival = node.pattern, len(node.leaders), node.pattern.of_rival
        starts_group = chosen in (0, of_rival)
        ranks = np.arange(len(self.enemies) if starts_group else self.rank[node.leaders[-1]])
        if chosen < of_rival:
            ranks = ranks[self.geometry.neighbors.codes[self.enemies[ranks]] == pattern.rival]
        elif of_rival:
            ranks = np.setdiff1d(ranks, self.rank[list(node.leaders)])
        still_to_come = (of_rival if chosen < of_rival else pattern.enemies) - chosen - 1
        return ranks[still_to_come:]

    def columns(self, friends: frozenset[int]) -> list[int]:
        return [self.column_of[friend] for friend in friends if friend in self.column_of]

    def push_next(self, parent: Branch, children: Iterator[tuple[float, int]]) -> None:
        child = next(children, None)
        if child is not None:
            self.push(float(child[0]), partial(self.visit_child, parent, children, int(child[1])))

    def visit_child(
        self, parent: Branch, siblings: Iterator[tuple[float, int]], leader: int, bound: float
    ) -> None:
        self.push_next(parent, siblings)
        self.visit(parent._replace(leaders=(*parent.leaders, leader)), bound)

    def visit(self, node: Branch, bound: float) -> None:
        """Bound the node, and branch on excusing each blocker or none of them."""
        alone = (self.alone(leader, node.excused) for leader in node.leaders)
        found = max(alone, key=lambda each: each.proof.lower)
        is_complete = len(node.leaders) == node.pattern.enemies
        start = node.start
        if found.proof.lower < self.geometry.cutoff and (is_complete or len(node.leaders) > 1):
            found, start = self.solve(node, is_complete)
        if self.visited is not None:
            self.visited[node.key] = found

        spared = node.spared
        for friend in found.blockers:
            if friend not in spared and len(node.excused) < node.pattern.friends:
                kept = start[(start[:, 1] != friend) | (start[:, 0] < 0)]
                child = node._replace(excused=node.excused | {friend}, spared=spared, start=kept)
                self.push(bound, partial(self.visit, child))
            spared |= {friend}
        bound = max(bound, found.proof.lower)
        if is_complete:
            self.settled = min(self.settled, bound)
        else:
            self.push(bound, partial(self.add_leader, node._replace(spared=spared, start=start)))

    def alone(self, leader: int, excused: frozenset[int]) -> BlockedBound:
        """The bound for one leader by itself. Most excuses do not touch it, so it is shared."""
        relevant: frozenset[int] = frozenset()
        while True:
            known = self.proofs.get((leader, relevant))
            if known is None:
                region = Region((leader,), self.geometry.friends, relevant)
                found = shadowed(self.geometry, region) or self.geometry.project(
                    region, self.geometry.cutoff
                )
                known = self.proofs[leader, relevant] = BlockedBound(found, found.blockers)
            if excused.isdisjoint(known.blockers):
                return known
            relevant |= excused.intersection(known.blockers)

    def solve(self, node: Branch, is_complete: bool) -> tuple[BlockedBound, Ints]:
        """Project onto the node's region, and try it as an example if it has all its leaders."""
        geometry = self.geometry
        rivals = node.pattern.rivals(geometry, node.leaders) if is_complete else geometry.friends
        region = Region(node.leaders, rivals, node.excused)
        (proof, blockers), pairs = bound_region(geometry, region, is_complete, node.start)
        codes, answer = geometry.neighbors.codes, geometry.bracket.answer
        return BlockedBound(proof, [row for row in blockers if codes[row] == answer]), pairs


def bound_region(
    geometry: QueryGeometry, region: Region, is_flip: bool, start: Ints = NO_PAIRS
) -> tuple[BlockedBound, Ints]:
    """Bound the distance to a region, and seek an example in it if the answer changes there.

    Also returns the constraints that mattered to the projection.
    """
    found = geometry.project(region, geometry.cutoff, start)
    obstacle: Projection | None = None
    if found.move is None:
        obstacle = found if found.lower < geometry.cutoff else None
    elif is_flip:
        obstacle = shadowed(geometry, region) or geometry.enter(region, found)

    proof, blockers = found, found.blockers
    if obstacle is not None:
        if empty := proof_of_emptiness(geometry, obstacle):
            proof, blockers = empty, obstacle.blockers
        else:  # the bound cannot rise, but a real example may lie behind these friends
            blockers = list(dict.fromkeys(blockers + obstacle.blockers))
    return BlockedBound(proof, blockers), found.pairs


def _screening_friends(geometry: QueryGeometry, count: int) -> Ints:
    """The friends nearest to the query, and those that guard the edge at the best example."""
    near, example = geometry.friends[:count], geometry.bracket.example
    if example is None:
        return near
    distances = geometry.distances_from(example * geometry.scale)[geometry.friends]
    return np.union1d(near, geometry.friends[np.argsort(distances)[:count]])
