"""Runs the tree towards ever larger goals, and settles the nodes that it hands back.

docs/explanation/radius-methods.md describes the search.
"""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress

import numpy as np

from verified_knn._runtime.arrays import Bools, Ints
from verified_knn._runtime.jit import Budget, compiling
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.adapters.knn import KNN_REGIONS
from verified_knn.robustness.radius.bracket import COUNT, LowerBound, OutOfTime, QueryBracket, Step
from verified_knn.robustness.radius.descent import nearest_flips
from verified_knn.robustness.radius.euclidean import one_neighbor
from verified_knn.robustness.radius.euclidean.active_set import (
    ACTIVE,
    FIXED,
    INSIDE,
    MET,
    LinearSystem,
)
from verified_knn.robustness.radius.euclidean.attacks import attack, attack_cells, flip_region
from verified_knn.robustness.radius.euclidean.constraints import HIGH, LOW, UPPER_BOUND
from verified_knn.robustness.radius.euclidean.emptiness import proof_of_emptiness, shadowed
from verified_knn.robustness.radius.euclidean.geometry import (
    Projection,
    QueryGeometry,
    Region,
    load_loops,
)
from verified_knn.robustness.radius.euclidean.proof import Logged, Screening, replay
from verified_knn.robustness.radius.euclidean.tree import (
    LEAF,
    PAUSED,
    WHOLE,
    Goal,
    Log,
    Vote,
    explore,
    start,
)
from verified_knn.robustness.radius.method import Method
from verified_knn.robustness.radius.neighbors import Neighbors, raise_to_margin
from verified_knn.spec.certificates.radius import MAX_STEPS

# A larger job compiles the loops at its start, since interpreting them would use up time limits.
_BUDGET = Budget(0.5)
_SECONDS_A_CELL = 1e-3  # interpreted, for each query and neighbour: a high guess

_SMALL_K = 3  # up to this, one projection usually gives the best example
_MOST_ACTIVE = 128  # constraints with a weight in one of the solver's bounds
_MOST_BOUNDS = 1024  # the solver is not told of the feature bounds beyond these
_MOST_IN_GRAM = 2048  # rows, which take 32 MiB
_MOST_PRODUCTS = 2**30  # in making the Gram matrix, during which nothing looks at the clock
_MOST_CELLS = 2**25  # rows of a tree times K and the active constraints, which bounds its memory
_SLICE = 2**19  # of the kernel's work between two looks at the clock: a few milliseconds
_PROJECTION_WORK = 3_000  # what a node that is handed back counts for
# The goal grows by a share from one tree to the next, and by less once a tree has taken some work.
_FASTEST_GROWTH, _SLOWEST_GROWTH, _LITTLE_WORK = 0.3, 0.05, 10_000


class EuclideanSearch(Method):
    default_regions = KNN_REGIONS

    def __init__(self, adapter: Adapter, neighbors: Neighbors) -> None:
        super().__init__(adapter)
        self.neighbors, self.rows = neighbors, neighbors.X
        self.name = "exact 1-NN regions" if neighbors.K == 1 else "K-NN branch and bound"
        self.can_certify = neighbors.rule.ties_by_row

    def begin(self, brackets: list[QueryBracket]) -> None:
        neighbors = self.neighbors
        plain = [each for each in brackets if each.norm == "l2" and (each.units == 1).all()]
        queries = len(brackets) or math.inf  # a method that wraps this one does not tell
        _BUDGET.spend(_SECONDS_A_CELL * neighbors.points.size * neighbors.K * queries)
        with _compiling_if_due():
            load_loops()
            has_guesses = plain and one_neighbor.suits(neighbors)
            guesses = one_neighbor.nearest_cells(neighbors, plain) if has_guesses else None
        if guesses is not None:
            QueryBracket.offer_one_each(plain, guesses)

    def narrow(self, bracket: QueryBracket, certify: bool) -> None:
        if certify:
            bracket.bound = LowerBound()  # that of `begin` has no proof
        for view in () if bracket.is_closed else self.neighbors.views(bracket):
            _search(QueryGeometry(view, bracket), certify)
            if bracket.is_closed or bracket.lower < view.horizon:
                break
        if not bracket.is_closed:  # the time may have run out before any bound or example
            raise_to_margin(self.neighbors, bracket, certify)
            if bracket.example is None and bracket.lower < math.inf:
                nearest_flips(bracket, self.neighbors.X[self.neighbors.codes != bracket.answer], 1)

    def attack_regions(self, bracket: QueryBracket, count: int) -> None:
        attack_cells(QueryGeometry(next(self.neighbors.views(bracket)), bracket), count)


def _compiling_if_due() -> AbstractContextManager[None]:
    return compiling(True) if _BUDGET.is_exceeded() else nullcontext()


def _search(geometry: QueryGeometry, certify: bool) -> None:
    """Narrow the bracket to what the last finished tree shows. An unfinished one shows nothing."""
    bracket, last = geometry.bracket, None
    with suppress(OutOfTime):
        for tree in _finished_trees(geometry, certify):
            last = tree if last is None or tree.lower > last.lower else last
    if last is not None:
        with bracket.unhurried():
            bracket.raise_lower(geometry.as_radius(last.lower), last.proof() if certify else None)


def _finished_trees(geometry: QueryGeometry, certify: bool) -> Iterator["SearchTree"]:
    """Yield trees with rising goals, until the bracket closes or one cannot be finished."""
    bracket, is_small = geometry.bracket, geometry.neighbors.K <= _SMALL_K
    # A guess for a small K, or a target, is often near enough for one small tree to end the search.
    attacks_first = not is_small and bracket.target.safe == math.inf
    if attacks_first:
        attack(geometry)
    screening = Screening(geometry)
    yield (tree := SearchTree(screening, 0.0, certify))
    if is_small and bracket.example is None and tree.lower < geometry.cutoff:
        _guess(screening)
    screening.tighten()
    yield (tree := SearchTree(screening, 0.0, certify))
    proved, tree = tree.lower, SearchTree(screening, geometry.cutoff, certify)
    if tree.goal < math.inf and tree.explore(most_work=4 * _LITTLE_WORK):
        yield tree
        return

    if not (attacks_first or bracket.is_closed) and proved < geometry.cutoff:
        attack(geometry)
    # A tree whose goal is far past the radius is huge.
    typical = float(geometry.distances.mean()) / bracket.stretch("l2")
    goal, growth = max(proved, min(geometry.cutoff, typical) / 16), _FASTEST_GROWTH / 2
    while proved < geometry.cutoff and bracket.seconds_left > 0 and not bracket.is_closed:
        goal *= 1 + growth
        if not 0 < goal * (1 + growth / 3) < min(geometry.cutoff, _far(geometry)):
            goal = geometry.cutoff
        tree = SearchTree(screening, goal, certify)
        if not tree.explore():
            return
        yield tree
        proved = goal
        growth = max(_SLOWEST_GROWTH, _FASTEST_GROWTH / math.log2(max(2, tree.work / _LITTLE_WORK)))


def _guess(screening: Screening) -> None:
    """Try the region in which the enemies with the lowest floors outvote the nearest friends."""
    geometry, K = screening.geometry, screening.geometry.neighbors.K
    enemies, excused = geometry.enemies, geometry.friends[: (K - 1) // 2]
    insiders = enemies[np.argsort(screening.floors[enemies])[: K - len(excused)]]
    if region := flip_region(geometry, insiders, excused):
        _bound_region(geometry, region, True, geometry.cutoff)


def _far(geometry: QueryGeometry) -> float:
    """Return a size of move that goes well past every row."""
    return 16 * float(geometry.distances.max() / geometry.units.max())


def _bound_region(
    geometry: QueryGeometry, region: Region, is_flip: bool, cutoff: float
) -> Projection:
    """Bound the distance to a region, and seek an example in it if the answer changes there."""
    if hidden := shadowed(geometry, region):
        return hidden
    found, obstacle = geometry.project(region, cutoff), None
    if found.move is None:
        obstacle = found if found.lower < cutoff else None
    elif is_flip:
        obstacle = geometry.enter(region, found)
    return (obstacle and proof_of_emptiness(geometry, obstacle)) or found


class SearchTree:
    """One depth-first search through the moves below `goal`, which falls with each better example.

    Attributes:
        lower: Once the search is finished, no smaller move flips the answer. A tree whose goal
            leaves too few enemies for a flip is finished from the start.
    """

    def __init__(self, screening: Screening, goal: float, certify: bool) -> None:
        self.screening, self.geometry, self.work = screening, screening.geometry, 0
        floors, fewest = screening.floors, (self.geometry.neighbors.K + 1) // 2
        first = float(np.sort(floors[self.geometry.enemies])[fewest - 1 :].min(initial=math.inf))
        self.goal, self._is_finished = max(goal, first), goal <= first
        self._is_dropped = floors >= self.goal
        self.lower = float(floors[self._is_dropped].min(initial=math.inf))
        self._history: list[Logged | list[Step]] | None = [] if certify else None
        self._steps = 0

    def explore(self, most_work: float = math.inf) -> bool:
        """Return whether the search was finished within the time, the work and a proof's length."""
        if self._is_finished:
            return True
        geometry, bracket = self.geometry, self.geometry.bracket
        rows = geometry.rows[~self._is_dropped[geometry.rows]]
        most_active = min(_MOST_ACTIVE, int(np.count_nonzero(geometry.units)) + 2)
        if len(rows) * (geometry.neighbors.K + most_active) > min(_MOST_CELLS, 2 * most_work):
            return False
        space = _Space(geometry, rows, self.goal)
        vote = _vote(geometry, space.system)
        path, log, scratch = start(space.system, vote, most_active)
        arrays, depth = (geometry.frame, space.system, vote, path, log, scratch), 0
        with _compiling_if_due():
            explore(*arrays, space.goal, -1, 0)  # does no work, but compiles it if that is due
        if self._history is not None:
            self._steps = sum(1 for _ in self.screening.steps(self._is_dropped, self.goal))
        cost = 1 if len(space.system.gram) else space.system.normals.shape[1]  # of a product
        work = int(min(_SLICE // cost + 1, most_work))
        while depth >= 0:
            if bracket.seconds_left <= 0 or self.work > most_work or self._steps > MAX_STEPS:
                return False
            depth, stop, left = explore(*arrays, space.goal, int(depth), work)
            self.work += work - left
            self._keep(log, space.system.sources[:, 1])
            if stop != PAUSED:
                fixed = path.problem.fixed[: path.problem.counts[depth, FIXED]]
                fixed = np.sort(fixed[space.system.is_row[fixed] > 0])
                is_inside = path.problem.sides[fixed] == INSIDE
                depth -= self._settle(space.system.sources[fixed, 1], is_inside, stop == LEAF)
                if stop == LEAF and bracket.is_closed:  # as at a radius of 0
                    return False
            if geometry.cutoff < space.goal.size and space.shrink(geometry.cutoff):
                path.problem.counts[:, [MET, ACTIVE]], path.problem.reals[:] = 0, 0
        self.lower = min(self.lower, float(log.least[0]))
        return self._steps <= MAX_STEPS

    def proof(self) -> list[Step]:
        """Return the steps that show `lower`, for a finished tree that was made to `certify`."""
        geometry = self.geometry
        lower = min(
            self.lower, geometry.farthest_move, geometry.neighbors.horizon * geometry.factor
        )
        steps = self.screening.steps(self._is_dropped, lower)
        return [*steps, *replay(geometry, self._history or [[COUNT]])]

    def _keep(self, log: Log, rows: Ints) -> None:
        """Empty the log, into the history if there is one."""
        if self._history is not None:
            events, pairs = log.events[: log.counts[0]].copy(), slice(log.counts[1])
            is_row = events[:, 0] != WHOLE
            events[is_row, 0] = self.geometry.neighbors.rows[rows[events[is_row, 0]]]
            self._history.append(Logged(events, log.pairs[pairs].copy(), log.weights[pairs].copy()))
            self._steps += len(events) + int(np.count_nonzero(events[:, 1]))
        log.counts[:] = 0

    def _settle(self, fixed: Ints, is_inside: Bools, is_leaf: bool) -> bool:
        """Bound a node with the sturdier solvers, and return whether that is the end of it."""
        geometry, inside = self.geometry, fixed[is_inside]
        region: Region | None = Region(tuple(inside.tolist()), fixed[~is_inside])
        if is_leaf:
            is_friend = geometry.neighbors.codes[inside] == geometry.bracket.answer
            region = flip_region(geometry, inside[~is_friend], inside[is_friend])
        assert region is not None
        self.work += _PROJECTION_WORK
        found = _bound_region(geometry, region, is_leaf, min(self.goal, geometry.cutoff))
        if not is_leaf and found.lower < min(self.goal, geometry.cutoff):
            return False
        self.lower = min(self.lower, found.lower)
        if self._history is not None:
            self._history.append(steps := [*self.screening.closing_steps(found, self._is_dropped)])
            self._steps += len(steps)
        return True


class _Space:
    """The solver's view of some rows and of the bounds in reach, in units of about the goal.

    In L∞ the goal is itself a bound on every feature, unless the solver has no room for so many.
    """

    def __init__(self, geometry: QueryGeometry, rows: Ints, goal: float) -> None:
        free, norm = np.flatnonzero(geometry.units), geometry.bracket.norm
        units, self._unit = geometry.units[free], min(goal, _far(geometry))
        self._is_box = norm == "linf" and len(free) < _MOST_ACTIVE - 1
        self._is_relaxed = norm != "l2" and not self._is_box
        self._stretch = len(free) if norm == "linf" else 1

        # Scores are taken from that of the nearest row, which the threshold absorbs.
        points = geometry.points[rows]
        gaps, offsets = points - points[0], points - geometry.x
        normals = gaps[:, free] * units
        longest = np.abs(normals).max() * math.sqrt(len(free)) or 1.0
        base = np.einsum("ij,ij->i", gaps, offsets + offsets[0]) / (2 * longest)

        rooms = np.abs(geometry.box[[HIGH, LOW]] - geometry.x)[:, free] / units
        sides, columns = (each[:_MOST_BOUNDS] for each in np.nonzero((rooms < goal) | self._is_box))
        self._rooms, bounds = rooms[sides, columns], np.zeros((len(columns), len(free)))
        bounds[np.arange(len(columns)), columns] = 1 - 2 * sides
        normals = np.ascontiguousarray(np.vstack([bounds, normals / longest]))  # to compile once
        has_gram = len(normals) <= min(_MOST_IN_GRAM, math.isqrt(_MOST_PRODUCTS // len(free)))
        sources = np.zeros((len(normals), 2), np.int64)
        sources[: len(bounds), 0] = UPPER_BOUND - sides
        sources[:, 1] = np.concatenate([free[columns], rows])
        self.system = LinearSystem(
            base=np.concatenate([self._rooms, base]) / self._unit,
            normals=normals,
            gram=normals @ normals.T if has_gram else np.empty((0, 0)),
            squares=np.einsum("ij,ij->i", normals, normals),
            is_row=np.repeat([0.0, 1.0], [len(bounds), len(rows)]),
            sources=sources,
            factors=np.concatenate([longest / units[columns], np.zeros(len(rows))]),
        )
        self.shrink(goal)

    def shrink(self, goal: float) -> bool:
        """Lower the goal. Return whether the bounds moved, so that the solver must start again."""
        # The solver goes a little further, for what `dual_bound` takes off.
        reach = float(np.fmin(np.divide(goal, self._unit), 1)) * (1 + 1e-8)
        self.goal = Goal(goal, reach * reach * self._stretch, self._is_relaxed)
        if self._is_box:
            beyond = np.flatnonzero(self._rooms >= goal)
            self.system.base[beyond], self.system.factors[beyond] = reach, 0
        return self._is_box


def _vote(geometry: QueryGeometry, system: LinearSystem) -> Vote:
    """Return the vote among these rows. A feature bound has the class of the friends."""
    bracket, is_row = geometry.bracket, system.is_row > 0
    codes = np.full(len(is_row), bracket.answer)
    codes[is_row] = geometry.neighbors.codes[system.sources[is_row, 1]]
    is_enemy = codes != bracket.answer
    rivals = np.unique(codes[is_enemy])
    classes = is_enemy * (1 + rivals.searchsorted(codes))
    leads = [0, *(rival in bracket.wins_ties_with for rival in rivals.tolist())]
    return Vote(geometry.neighbors.K, classes.astype(np.uint32), np.array(leads, np.int64))
