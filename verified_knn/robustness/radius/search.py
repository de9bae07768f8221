"""Euclidean K-NN: a best-first branch and bound, whose bracket is sound whenever it stops.

The vote changes where enough enemies, the *leaders*, are ahead of all friends but a few *excused*
ones. A node has chosen some of each. Its projection bounds every node below it that excuses none
of the friends on which the proof rests, so those are the only ones worth branching on.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from verified_knn.engine.arrays import Ints
from verified_knn.robustness.radius.bracket import OutOfTime
from verified_knn.robustness.radius.emptiness import proves_empty, shadowed
from verified_knn.robustness.radius.scene import NO_PAIRS, Projection, Region, Scene, after_excusing
from verified_knn.robustness.radius.upsets import Upset, attack, upsets


class Node(NamedTuple):
    """Every way to complete `upset` that has these leaders and excuses these friends."""

    upset: Upset
    leaders: tuple[int, ...] = ()
    excused: frozenset[int] = frozenset()
    spared: frozenset[int] = frozenset()  # never excused below here: another branch does that
    start: Ints = NO_PAIRS  # constraints that mattered to the parent


class Proof(NamedTuple):
    """A lower bound that holds until one of the blockers is excused."""

    lower: float
    blockers: list[int]


def search_votes(scene: Scene) -> float:
    """Find the best example, and return a lower bound on the radius in the scene's units."""
    with scene.bracket.spending(0.5), suppress(OutOfTime):
        attack(scene)
    try:
        return _Search(scene).run()
    except OutOfTime:  # before the search could begin
        return 0.0


class _Search:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.queue: list[tuple[float, int, Callable[[float], None]]] = []
        self.ticket = count(0, -1)  # among equal bounds the newest comes first, which dives
        self.settled = math.inf  # the least bound of the nodes that have left the search
        self.proofs: dict[tuple[int, frozenset[int]], Proof] = {}

        most_excused = scene.neighbors.K // 2
        near = _screening_friends(scene, 4 + 4 * most_excused)
        self.column_of = {friend: column for column, friend in enumerate(near.tolist())}
        gaps = scene.single_bounds(scene.enemies, near)
        floors = np.empty(len(gaps))  # what an enemy needs whoever is excused
        for part in scene.steps(*gaps.shape):
            floors[part] = after_excusing(gaps[part], most_excused)
        alive = np.flatnonzero(floors < scene.cutoff)
        guarded = scene.guarded_bounds(scene.enemies[alive], most_excused)
        floors[alive] = np.maximum(floors[alive], guarded)
        # Leaders are chosen from hardest to easiest, so that each set of them comes up once.
        order = np.argsort(floors, kind="stable")
        self.enemies, self.gaps, self.floors = scene.enemies[order], gaps[order], floors[order]
        self.rank = np.empty(len(scene.points), np.int64)
        self.rank[self.enemies] = np.arange(len(order))

    def run(self) -> float:
        for upset in upsets(self.scene):
            self.scene.bracket.check_clock()
            self.add_leader(Node(upset), 0.0)
        bracket = self.scene.bracket
        while self.queue and self.queue[0][0] < self.scene.cutoff and bracket.seconds_left > 0:
            bound, _, task = heapq.heappop(self.queue)
            try:
                task(bound)
            except OutOfTime:
                self.settled = min(self.settled, bound)
        return min(self.settled, self.queue[0][0] if self.queue else math.inf)

    def push(self, bound: float, task: Callable[[float], None]) -> None:
        if bound < self.scene.cutoff:
            heapq.heappush(self.queue, (bound, next(self.ticket), task))
        else:
            self.settled = min(self.settled, bound)

    def add_leader(self, node: Node, bound: float) -> None:
        """Branch on the next leader. The children are made one at a time, best first."""
        ranks = self.candidates(node)
        hopeless = np.searchsorted(self.floors[ranks], self.scene.cutoff)
        ranks = ranks[: hopeless + 1]  # the first that is too far stands for the rest
        gaps = self.gaps[ranks]
        gaps[:, self.columns(node.excused)] = 0
        bounds = np.maximum(
            gaps[:, self.columns(node.spared)].max(axis=1, initial=bound),
            after_excusing(gaps, node.upset.friends - len(node.excused)),
        )
        bounds = np.maximum(bounds, self.floors[ranks])
        bounds[hopeless:] = self.floors[ranks[hopeless:]]
        order = np.argsort(bounds, kind="stable")
        self.push_next(node, zip(bounds[order], self.enemies[ranks[order]], strict=True))

    def candidates(self, node: Node) -> Ints:
        """The ranks of the enemies that may be the next leader."""
        upset, chosen = node.upset, len(node.leaders)
        of_rival = 0 if upset.rival is None else upset.friends
        starts_group = chosen in (0, of_rival)
        ranks = np.arange(len(self.enemies) if starts_group else self.rank[node.leaders[-1]])
        if chosen < of_rival:
            ranks = ranks[self.scene.neighbors.codes[self.enemies[ranks]] == upset.rival]
        elif of_rival:
            ranks = np.setdiff1d(ranks, self.rank[list(node.leaders)])
        still_to_come = (of_rival if chosen < of_rival else upset.enemies) - chosen - 1
        return ranks[still_to_come:]

    def columns(self, friends: frozenset[int]) -> list[int]:
        return [self.column_of[friend] for friend in friends if friend in self.column_of]

    def push_next(self, parent: Node, children: Iterator[tuple[float, int]]) -> None:
        child = next(children, None)
        if child is not None:
            self.push(float(child[0]), partial(self.visit_child, parent, children, int(child[1])))

    def visit_child(
        self, parent: Node, siblings: Iterator[tuple[float, int]], leader: int, bound: float
    ) -> None:
        self.push_next(parent, siblings)
        self.visit(parent._replace(leaders=(*parent.leaders, leader)), bound)

    def visit(self, node: Node, bound: float) -> None:
        """Bound the node, and branch on excusing each blocker or none of them."""
        proof = max(self.alone(leader, node.excused) for leader in node.leaders)
        is_complete = len(node.leaders) == node.upset.enemies
        start = node.start
        if proof.lower < self.scene.cutoff and (is_complete or len(node.leaders) > 1):
            proof, start = self.solve(node, is_complete)

        spared = node.spared
        for friend in proof.blockers:
            if friend not in spared and len(node.excused) < node.upset.friends:
                kept = start[(start[:, 1] != friend) | (start[:, 0] < 0)]
                child = node._replace(excused=node.excused | {friend}, spared=spared, start=kept)
                self.push(bound, partial(self.visit, child))
            spared |= {friend}
        bound = max(bound, proof.lower)
        if is_complete:
            self.settled = min(self.settled, bound)
        else:
            self.push(bound, partial(self.add_leader, node._replace(spared=spared, start=start)))

    def alone(self, leader: int, excused: frozenset[int]) -> Proof:
        """The bound for one leader by itself. Most excuses do not touch it, so it is shared."""
        relevant: frozenset[int] = frozenset()
        while True:
            proof = self.proofs.get((leader, relevant))
            if proof is None:
                region = Region((leader,), self.scene.friends, relevant)
                found = shadowed(self.scene, region) or self.scene.project(
                    region, self.scene.cutoff
                )
                proof = self.proofs[leader, relevant] = Proof(found.lower, found.blockers)
            if excused.isdisjoint(proof.blockers):
                return proof
            relevant |= excused.intersection(proof.blockers)

    def solve(self, node: Node, is_complete: bool) -> tuple[Proof, Ints]:
        """Project onto the node's region, and try it as an example if it has all its leaders."""
        scene = self.scene
        rivals = node.upset.rivals(scene, node.leaders) if is_complete else scene.friends
        region = Region(node.leaders, rivals, node.excused)
        found = scene.project(region, self.scene.cutoff, node.start)
        obstacle: Projection | None = None
        if found.move is None:
            obstacle = found if found.lower < self.scene.cutoff else None
        elif is_complete:
            obstacle = shadowed(scene, region) or scene.enter(region, found)

        lower, blockers = found.lower, found.blockers
        if obstacle is not None:
            if proves_empty(scene, obstacle):
                lower, blockers = math.inf, obstacle.blockers
            else:  # the bound cannot rise, but a real example may lie behind these friends
                blockers = list(dict.fromkeys(blockers + obstacle.blockers))
        codes, answer = scene.neighbors.codes, scene.bracket.answer
        return Proof(lower, [row for row in blockers if codes[row] == answer]), found.pairs


def _screening_friends(scene: Scene, count: int) -> Ints:
    """The friends nearest to the query, and those that guard the edge at the best example."""
    near, example = scene.friends[:count], scene.bracket.example
    if example is None:
        return near
    distances = scene.distances_from(example * scene.scale)[scene.friends]
    return np.union1d(near, scene.friends[np.argsort(distances)[:count]])
