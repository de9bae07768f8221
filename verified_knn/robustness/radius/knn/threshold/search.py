"""Runs the compiled search towards ever larger goals, and settles the nodes that it hands back."""

import math
from contextlib import suppress
from functools import cache

import numpy as np

from verified_knn.engine.internal import Floats, Ints
from verified_knn.robustness.norms import EPS
from verified_knn.robustness.radius.bracket import OutOfTime, QueryBracket
from verified_knn.robustness.radius.knn.branch_and_bound import bound_region
from verified_knn.robustness.radius.knn.flip_patterns import flip_patterns
from verified_knn.robustness.radius.knn.geometry import QueryGeometry, Region, after_excusing
from verified_knn.robustness.radius.knn.neighbors import Neighbors
from verified_knn.robustness.radius.knn.threshold.branching import Vote, empty_scratch, explore
from verified_knn.robustness.radius.knn.threshold.heights import MOST_ACTIVE, Heights, heights_of
from verified_knn.robustness.radius.knn.threshold.nodes import (
    ACTIVE,
    FIXED,
    INSIDE,
    MET,
    empty_path,
    start_path,
)

_LEAST_K = 4  # below this the other search is as quick, and needs less compiling
_MOST_ROWS = 2048  # their Gram matrix takes 32 MiB
_MOST_PRODUCTS = 2**30  # in making it, during which nothing looks at the clock
_SLICE = 2**19  # of the kernel's work between two looks at the clock: a few milliseconds
# The goal grows by a share from one tree to the next, and by less once a tree has taken some work.
_FASTEST_GROWTH, _SLOWEST_GROWTH, _LITTLE_WORK = 0.3, 0.05, 10_000


def suits(neighbors: Neighbors, bracket: QueryBracket) -> bool:
    if not _LEAST_K <= neighbors.K <= _MOST_ROWS // 8:
        return False
    if bracket.norm == "linf":  # nearly every feature then needs a multiplier of its own
        return int(np.count_nonzero(bracket.units)) < MOST_ACTIVE - 1
    return bracket.norm == "l2"


def search_thresholds(geometry: QueryGeometry) -> float:
    """Find the best example, and return a lower bound on the radius in the geometry's units.

    It may stop short with time left, if the rows are too many or rounding is in the way.
    """
    bracket, proved = geometry.bracket, 0.0
    with suppress(OutOfTime):
        floors = _floors(geometry)
        fewest = (geometry.neighbors.K + 1) // 2  # enemies among the K nearest of a flip
        proved = float(np.sort(floors[geometry.enemies])[fewest - 1 :].min(initial=math.inf))
        highest = _highest_goal(geometry, floors)
        # An unfinished tree proves nothing, and one whose goal is far past the radius is huge.
        typical = min(highest, float(geometry.distances.mean() / bracket.stretch("l2")))
        goal, growth = max(proved, typical / 16), _FASTEST_GROWTH / 2
        while proved < highest and bracket.seconds_left > 0:
            goal *= 1 + growth
            goal = highest if goal * (1 + growth / 3) > highest else goal
            tree = Tree.towards(goal, geometry, floors)
            if tree is None or not tree.explore():
                break
            proved = max(proved, tree.goal)
            if tree.goal < goal:  # it has met the radius, or a node that stops every tree
                break
            doublings = math.log2(max(2, tree.work / _LITTLE_WORK))
            growth = max(_SLOWEST_GROWTH, _FASTEST_GROWTH / doublings)
    return proved


def _floors(geometry: QueryGeometry) -> Floats:
    """For each row, a move below which it is not among the K nearest of a point that flips."""
    K, friends, enemies = geometry.neighbors.K, geometry.friends, geometry.enemies
    floors = np.empty(len(geometry.points))
    floors[friends] = geometry.single_bounds(friends, geometry.rows[:K]).min(axis=1)
    floors[enemies] = after_excusing(geometry.single_bounds(enemies, friends[: K + 2]), K // 2)
    alive = enemies[floors[enemies] < geometry.cutoff]
    floors[alive] = np.maximum(floors[alive], geometry.guarded_bounds(alive, K // 2))
    return floors


def _highest_goal(geometry: QueryGeometry, floors: Floats) -> float:
    """The cutoff, unless it is infinite or too many rows are within its reach."""
    goal = geometry.cutoff
    if goal == math.inf:
        goal = 16 * float(geometry.distances.max() / geometry.units.max())
    most = min(_MOST_ROWS, math.isqrt(_MOST_PRODUCTS // len(geometry.x)))
    return min(goal, float(np.partition(floors, most)[most])) if most < len(floors) else goal


class Tree:
    """One depth-first search. Once it is finished, no move smaller than `goal` flips the answer.

    The goal falls with each better example, and to the bound of a node that cannot be discarded.
    """

    def __init__(self, geometry: QueryGeometry, rows: Ints, heights: Heights, goal: float) -> None:
        self.geometry, self.rows, self.heights, self.goal = geometry, rows, heights, goal
        bracket, K = geometry.bracket, geometry.neighbors.K
        codes = geometry.neighbors.codes[rows]
        is_enemy = codes != bracket.answer
        rivals = np.unique(codes[is_enemy])
        classes = is_enemy * (1 + rivals.searchsorted(codes))
        leads = [0, *(rival in bracket.wins_ties_with for rival in rivals.tolist())]
        self.vote = Vote(K, classes.astype(np.uint32), np.array(leads, np.int64))

        most_active = min(MOST_ACTIVE, int(np.count_nonzero(geometry.units)) + 2)
        self.path = empty_path(K + 1, len(heights.base), len(leads), most_active)
        self.scratch = empty_scratch(len(rows), most_active)
        start_path(self.path, self.vote.classes)
        self.work = 0

    @classmethod
    def towards(cls, goal: float, geometry: QueryGeometry, floors: Floats) -> "Tree | None":
        rows = geometry.rows[floors[geometry.rows] < goal]
        heights = heights_of(geometry, rows, goal) if len(rows) else None
        return None if heights is None else cls(geometry, rows, heights, goal)

    def explore(self) -> bool:
        """Return whether the search was finished in time."""
        depth, arrays = 0, (self.heights, self.vote, self.path, self.scratch)
        while depth >= 0 and self.geometry.bracket.seconds_left > 0:
            depth, is_stuck, left = explore(*arrays, depth, self._cutoff(), _SLICE)
            self.work += _SLICE - left
            if is_stuck:
                self._lower_goal(min(self._settle(depth), self.geometry.cutoff))
                depth -= 1
        return depth < 0

    def _cutoff(self) -> float:
        """A squared Euclidean length that every move smaller than the goal is below."""
        square = (self.goal / self.heights.unit) ** 2
        if self.geometry.bracket.norm == "linf":
            square = float((self._rooms.reshape(2, -1).max(axis=0) ** 2).sum())
        return square * (1 + (MOST_ACTIVE + 8) * EPS) + 2.0**-900  # the power covers underflow

    @property
    def _rooms(self) -> Floats:
        return self.heights.base[len(self.rows) :]

    def _lower_goal(self, goal: float) -> None:
        if goal < self.goal and self.geometry.bracket.norm == "linf":
            np.minimum(self._rooms, goal / self.heights.unit, out=self._rooms)
            self.path.sizes[:, [MET, ACTIVE]] = 0  # the solver must start again at every node
        self.goal = min(self.goal, goal)

    def _settle(self, depth: int) -> float:
        """Bound the node at this depth with the sturdier solvers, and try it as an example."""
        geometry, path = self.geometry, self.path
        fixed = path.fixed[: path.sizes[depth, FIXED]]
        fixed = np.sort(fixed[fixed < len(self.rows)])
        is_inside = path.sides[fixed] == INSIDE
        inside, outside = self.rows[fixed[is_inside]], self.rows[fixed[~is_inside]]
        is_flip = len(inside) == self.vote.K
        region = _flip_region(geometry, inside) if is_flip else Region((*inside.tolist(),), outside)
        return bound_region(geometry, region, is_flip)[0].proof.lower


def _flip_region(geometry: QueryGeometry, nearest: Ints) -> Region:
    """A region in which the answer changes, and which holds the cell of these K rows."""
    codes = geometry.neighbors.codes[nearest]
    is_friend = codes == geometry.bracket.answer
    leaders, excused = tuple(nearest[~is_friend].tolist()), frozenset(nearest[is_friend].tolist())
    pattern = next(
        each
        for each in flip_patterns(geometry)
        if each.rival is None
        or (each.friends == len(excused) and (codes == each.rival).sum() >= each.of_rival)
    )
    return Region(leaders, pattern.rivals(geometry, leaders), excused)


@cache
def compile_search() -> None:
    """Load the compiled code now, so that no query's clock pays for it."""
    reals, path = np.zeros(1), empty_path(1, 1, 1, 1)
    heights = Heights(reals, np.zeros((1, 1)), reals, reals, 0.0, 0.0, 1.0)
    vote = Vote(1, np.zeros(1, np.uint32), np.zeros(1, np.int64))
    explore(heights, vote, path, empty_scratch(1, 1), -1, 0.0, 0)
