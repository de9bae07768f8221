"""The training rows as seen from one query, and its projection onto a region among them."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn.robustness.norms import ORDER, length
from verified_knn.robustness.radius.bracket import GRACE, QueryBracket
from verified_knn.robustness.radius.euclidean import constraints
from verified_knn.robustness.radius.euclidean.constraints import Frame, Margins
from verified_knn.robustness.radius.neighbors import Neighbors
from verified_knn.robustness.radius.solvers import solutions

NO_PAIRS: Ints = np.empty((0, 2), np.int64)
_FLUSH: Margins = (0.0, 0.0)
_MANY_ENEMIES, _FEW_FEATURES = 500, 8
_STEP_WORK = 2**21  # coordinates to go through between two looks at the clock
_MOST_NEW_CONSTRAINTS = 160  # in one round of a projection
_ONLY_UNDERFLOW = 2.0**300  # a bound this large may be finite only by its allowance for underflow
_SOLVED = 1 - 1e-9  # a bound this near to the solver's own move shows that the solver is right


class Region(NamedTuple):
    """The points at which every insider is at least as near as every rival that is not excused."""

    insiders: tuple[int, ...]
    rivals: Ints  # nearest to the query first
    excused: frozenset[int] = frozenset()


class Projection(NamedTuple):
    """A bound on the distance to a region, with the constraints and multipliers that prove it."""

    lower: float
    move: Floats | None  # the smallest move into the region, if the work got that far
    pairs: Ints
    weights: Floats

    @property
    def blockers(self) -> list[int]:
        """The rivals that the proof rests on, heaviest first. Excusing any other gains nothing."""
        pairs = self.pairs[np.argsort(-self.weights, kind="stable")].tolist()
        return list(dict.fromkeys(rival for insider, rival in pairs if insider >= 0))


class QueryGeometry:
    """One query and the rows around it, in the model's units times `factor`, a power of two.

    Any method that can take long raises `OutOfTime`.
    """

    def __init__(self, neighbors: Neighbors, bracket: QueryBracket) -> None:
        self.neighbors, self.bracket = neighbors, bracket
        self.points, self.factor = neighbors.points, neighbors.factor
        self.box = np.empty((constraints.BOX_ROWS, len(bracket.x)))
        self.box[:3] = bracket.x, bracket.low, bracket.high
        self.box[:3] *= self.factor
        self.box[constraints.UNIT] = bracket.units
        self.x, self.units = self.box[constraints.QUERY], self.box[constraints.UNIT]
        errors = neighbors.errors_around(bracket.x)
        self.frame = Frame(self.points, self.box, errors, float(ORDER[bracket.norm]))
        self.farthest_move = bracket.farthest_move() * self.factor + 2.0**-1000

        self.distances = self.distances_from(self.x)
        self.rows = np.argsort(self.distances)
        friendly = neighbors.codes[self.rows] == bracket.answer
        self.friends: Ints = self.rows[friendly]
        self.enemies: Ints = self.rows[~friendly]
        self.guards: dict[int, Ints] = {}  # for some enemies, the friends nearest to them
        self._depths = np.empty(min(len(self.x) + 2, 32))

    @property
    def cutoff(self) -> float:
        """The size from which a move is of no interest."""
        return min(self.farthest_move, self.bracket.cutoff * self.factor)

    def distances_from(self, point: Floats) -> Floats:
        distances = np.empty(len(self.points))
        constraints.measure_distances(self.points, point, distances)
        return distances

    def as_radius(self, lower: float) -> float:
        """Return a lower bound in the model's units. Nothing flips past the bounds' corners."""
        lower = math.inf if lower >= self.farthest_move else self.neighbors.unscale(lower)
        if self.neighbors.horizon * self.factor < self.farthest_move:
            lower = min(lower, self.neighbors.horizon)
        return lower

    def steps(self, count: int, rows_each: int) -> Iterator[slice]:
        """Split work on `count` items, so as to look at the clock between the parts."""
        size = max(1, _STEP_WORK // max(1, rows_each * len(self.x)))
        for start in range(0, count, size):
            if start:
                self.bracket.check_clock()
            yield slice(start, start + size)

    def single_bounds(self, insiders: Ints, rivals: Ints) -> Floats:
        """Bound the move by which each insider draws level with each rival, or each of its own."""
        rivals = np.atleast_2d(rivals)
        bounds = np.empty((len(insiders), rivals.shape[1]))
        scratch = np.empty((1, 2), np.int64), np.ones(1)
        for part in self.steps(*bounds.shape):
            own = rivals if len(rivals) == 1 else rivals[part]
            constraints.single_bounds(self.frame, insiders[part], own, *scratch, bounds[part])
            if self.farthest_move == math.inf and not self.neighbors.rule.model_error:
                self._mark_unreachable(insiders[part], own, bounds[part])
        return bounds

    def _mark_unreachable(self, insiders: Ints, rivals: Ints, bounds: Floats) -> None:
        """Make a bound infinite where the two rows are equal in every feature that can move."""
        i, j = np.nonzero(bounds > _ONLY_UNDERFLOW)
        if len(i):
            X, behind = self.neighbors.X, np.broadcast_to(rivals, bounds.shape)[i, j]
            is_same = (X[insiders[i]] == X[behind])[:, self.units > 0].all(axis=1)
            bounds[i[is_same], j[is_same]] = math.inf

    def guarded_bounds(self, enemies: Ints, excuses: int) -> Floats:
        """Bound the move by which each enemy passes all but `excuses` of its nearest friends.

        In dense data only those friends show how far the enemy's cell is. The search for them
        pays only for many enemies in few dimensions, so otherwise the bounds are 0.
        """
        if len(enemies) < _MANY_ENEMIES or len(self.x) > _FEW_FEATURES:
            return np.zeros(len(enemies))
        bounds, count = np.empty(len(enemies)), 8 + 4 * excuses
        for part in self.steps(len(enemies), 16 * count):  # a search costs about so many rows
            guards = self.neighbors.nearest_of_class(self.bracket.answer, enemies[part], count)
            self.guards.update(zip(enemies[part].tolist(), guards, strict=True))
            bounds[part] = after_excusing(self.single_bounds(enemies[part], guards), excuses)
        return bounds

    def project(
        self, region: Region, cutoff: float, start: Ints = NO_PAIRS, margins: Margins = _FLUSH
    ) -> Projection:
        """Find the smallest move into `region`, or stop on proving that it is `cutoff` or more.

        Constraints are added only as a solution breaks them, after those of the region in
        `start`. With `margins`, the move ends that far inside.
        """
        insiders, excused = np.array(region.insiders, np.int64), np.zeros(len(self.points), bool)
        excused[list(region.excused)] = True
        room = min(len(insiders) * len(self._depths), _MOST_NEW_CONSTRAINTS) + len(self.x)
        pairs = start if len(start) or not self.guards else self._guard_pairs(region)[:room]
        around = self.points, self.box, self.distances
        found = self._solve(pairs, margins, cutoff)
        while found.move is not None and found.lower < cutoff:
            grown, count = np.empty((len(pairs) + room, 2), np.int64), len(pairs)
            grown[:count] = pairs
            for part in self.steps(len(insiders), len(region.rivals)):
                rows = insiders[part], region.rivals, excused
                count = constraints.add_violated(
                    *around, *rows, found.move, margins, grown, count, self._depths
                )
            if count == len(pairs):
                break
            pairs = grown[:count]
            found = self._solve(pairs, margins, cutoff)
        used = found.weights > 0
        move = found.move if found.lower < cutoff else None
        return Projection(found.lower, move, pairs[used], found.weights[used])

    def enter(self, region: Region, edge: Projection) -> Projection | None:
        """Offer the model points just inside `region`, until it confirms one.

        The projection lies on a tie, where the answer need not change. Returns None on success,
        and otherwise the last try, whose pairs show why if the region has no inside.
        """
        assert edge.move is not None
        reach, size = length(edge.move, self.bracket.norm), self.bracket.size(edge.move)
        unit = reach / size if size else float(self.units.max()) or 1.0
        span = float(self.distances[list(region.insiders)].max())
        # The gap to the bound is what the model's own rounding may take.
        margin = max(1e-10 * reach, 1e-14 * span, 2 * (size - edge.lower) * unit, 2.0**-1000)
        self.bracket.resolution = 1e-12 * span / unit / self.factor
        for _ in range(12):
            inside = self.project(region, math.inf, edge.pairs, (margin, margin))
            if inside.move is None:
                break
            if self._offer([inside.move]):
                return None
            margin *= 10

        # The region is flat. On it the order of the rows decides, so only an earlier rival need
        # be beaten. Where the data are round numbers, rounding the move lands exactly on it.
        step = math.ldexp(1, math.frexp(span)[1] - 36)
        inside = self.project(region, math.inf, edge.pairs, (256 * step, 0.0))
        moves = np.array([edge.move] if inside.move is None else [edge.move, inside.move])
        return None if self._offer([*moves, *np.rint(moves / step) * step]) else inside

    def _guard_pairs(self, region: Region) -> Ints:
        """Return constraints that often end a projection before it has to scan the rows."""
        is_rival = np.zeros(len(self.points), bool)
        is_rival[region.rivals] = True
        is_rival[list(region.excused)] = False
        pairs = [
            (insider, guard)
            for insider in region.insiders
            for guard in self.guards.get(insider, ())
            if is_rival[guard] and self.distances[guard] != self.distances[insider]
        ]
        return np.array(pairs, np.int64).reshape(-1, 2)

    def _offer(self, moves: Iterable[Floats]) -> bool:
        bracket = self.bracket
        points = bracket.clip(bracket.x + np.array(moves) / self.factor)
        return bool(np.isfinite(points).all() and bracket.offer(points).any())

    def _solve(self, pairs: Ints, margins: Margins, cutoff: float) -> Projection:
        """Project onto these constraints alone. The result has a weight for each of them."""
        count, width = len(pairs), len(self.x)
        if count == 0:
            return Projection(0.0, np.zeros(width), pairs, np.empty(0))
        A, b, lengths = np.empty((count, width)), np.empty(count), np.empty(count)
        constraints.write_rows(self.points, self.box, pairs, margins, A, b, lengths)
        best = None
        for in_units, weights in solutions(A, b, self.bracket.norm, self._seconds_for_a_solver):
            move = None if in_units is None else in_units * self.units
            weights = weights / lengths
            weights /= weights.max() or 1.0
            lower = constraints.dual_bound_from_python(self.frame, pairs, weights)
            if best is None or lower > best.lower:
                best = Projection(lower, move, pairs, weights)
            if margins != _FLUSH or move is None or lower >= cutoff:
                break
            if lower >= _SOLVED * self.bracket.size(move):
                break
        return best or Projection(0.0, None, pairs, np.zeros(count))

    def _seconds_for_a_solver(self) -> float:
        self.bracket.check_clock()
        return max(self.bracket.seconds_left + GRACE, 0)


def after_excusing(gaps: Floats, excuses: int) -> Floats:
    """Return the largest gap of each row that is left when so many are excused."""
    if excuses >= gaps.shape[1]:
        return np.zeros(len(gaps))
    return np.partition(gaps, -1 - excuses, axis=1)[:, -1 - excuses]


def load_loops() -> None:
    """Call each loop on empty input, which loads its compiled code or, if due, compiles it."""
    points, box, reals = np.zeros((1, 1)), np.zeros((constraints.BOX_ROWS, 1)), np.zeros(3)
    frame, rows, flags = Frame(points, box, reals, 2.0), np.empty(0, np.int64), np.empty(0, bool)
    constraints.measure_distances(points, reals[:1], reals)
    constraints.dual_bound_from_python(frame, NO_PAIRS, reals)
    constraints.single_bounds(frame, rows, NO_PAIRS, NO_PAIRS, reals, points)
    constraints.write_rows(points, box, NO_PAIRS, _FLUSH, points, reals, reals)
    constraints.add_violated(
        points, box, reals, rows, rows, flags, reals[:1], _FLUSH, NO_PAIRS, 0, reals
    )
