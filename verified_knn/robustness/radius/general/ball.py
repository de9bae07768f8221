"""The rows that can be neighbours within some radius of a query, and linear cuts on a move."""

import math
from typing import NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Bools, Floats, Ints
from verified_knn.robustness.norms import EPS, ORDER, Norm, dual_norm, length, size
from verified_knn.robustness.radius.bracket import QueryBracket
from verified_knn.robustness.radius.neighbors import Neighbors
from verified_knn.robustness.radius.solvers import solutions

TINY_BREACH = 1e-10  # of an inequality, in the ball's units: the solvers do no better
_UNDERFLOW = 2.0**-600  # more than underflow takes from a cut, once it is scaled to length 1
_RANGE = 2.0**900  # no length in the model's units is beyond this or below its inverse
_DEPTH = 2.0**40  # a ball this much smaller than the distances is lost in their rounding


class Unresolvable(Exception):
    """Doubles, or the model's own arithmetic, cannot tell the distances within this ball apart."""


class Ball:
    """The moves up to a size of `radius`, and the rows that can be neighbours after one.

    The query is the origin, and no such move is longer than 1 in the metric. Sizes of moves are
    shares of `radius`.

    Attributes:
        friends, enemies: The rows, nearest first.
        friend_distances, enemy_distances: How far they are from the query.
        friend_rows, enemy_rows: Their places among the training rows.
        units: The move of size 1 along each feature, or 0 if the bounds hold it still.
        low, high: The bounds, rounded outwards.
        reach: No move within the ball is longer in the metric.
        longest: Nor is any distance from a point of the ball to one of its rows.
        error: How far such a distance can be from the one that the model works with. It also
            covers the rounding of the vote's weights, and of sums over the features here.
    """

    def __init__(self, neighbors: Neighbors, bracket: QueryBracket, radius: float) -> None:
        rule, x, K = neighbors.rule, bracket.x, neighbors.K
        self.bracket, self.radius, self.rule = bracket, radius, rule
        reach = radius * bracket.stretch(rule.metric) * (1 + 4 * EPS)
        distances = size(neighbors.X - x, rule.metric)
        # A row that is farther than this stays behind the K nearest.
        limit = np.partition(distances, K - 1)[K - 1] + 2 * reach
        relative = 4 * (len(x) + 16) * (K + 4) * EPS + 3 * rule.model_error
        error = rule.drift + (2 * limit + reach) * relative
        if rule.model_error:
            span = neighbors.error_offset(x) + (2 * limit + reach) * rule.expands_squares
            error += math.sqrt(rule.model_error) * span
        if not (1 / _RANGE < reach < _RANGE and 3 * error < limit < reach * _DEPTH):
            raise Unresolvable

        self._factor = factor = math.ldexp(1, -math.frexp(reach)[1])
        rows = np.flatnonzero(distances <= limit + 3 * error)
        rows = rows[np.argsort(distances[rows], kind="stable")]
        friendly = neighbors.codes[rows] == bracket.answer
        friends, enemies = rows[friendly], rows[~friendly]
        self.friends, self.enemies = ((neighbors.X[r] - x) * factor for r in (friends, enemies))
        self.friend_distances = distances[friends] * factor
        self.enemy_distances = distances[enemies] * factor
        self.friend_rows, self.enemy_rows = friends, enemies
        self.enemy_codes = neighbors.codes[enemies]
        self.reach, self.error = reach * factor, error * factor
        self.longest = (limit + 3 * error + reach) * factor

        self.units = bracket.units * (radius * factor)
        self.free = self.units > 0
        self.low = np.where(bracket.low < x, np.nextafter((bracket.low - x) * factor, -np.inf), 0)
        self.high = np.where(bracket.high > x, np.nextafter((bracket.high - x) * factor, np.inf), 0)

    @property
    def cutoff(self) -> float:
        """Moves of this size or more are of no interest."""
        return min(1.0, self.bracket.cutoff / self.radius)

    def sizes(self, moves: Floats) -> Floats:
        return size(moves[..., self.free] / self.units[self.free], self.bracket.norm)

    def distances(self, rows: Floats, move: Floats) -> Floats:
        gaps = rows - move
        if self.rule.metric == "l2":  # `size` guards against overflow, at thrice the cost
            return np.asarray(np.sqrt(np.einsum("ij,ij->i", gaps, gaps)))
        return size(gaps, self.rule.metric)

    def move_to(self, point: Floats) -> Floats:
        return (point - self.bracket.x) * self._factor

    def offer(self, moves: Floats) -> Bools:
        """Return which of these moves change the answer. Those that gain nothing are not tried."""
        points = self.bracket.clip(self.bracket.x + moves / self._factor)
        flips = self.bracket.sizes(points) < self.bracket.upper
        if flips.any():
            flips[flips] = self.bracket.offer(points[flips])
        return flips

    def conclude(self, bound: float) -> None:
        """Raise the bracket's lower end, given that no move below `bound` changes the answer."""
        bracket = self.bracket
        lower = min(bound, 1.0) * self.radius * (1 - 4 * EPS)
        if lower >= bracket.farthest_move():
            lower = math.inf
        bracket.raise_lower(lower)


class Affine(NamedTuple):
    """Functions of a move v, one in each row: slopes · v + values. A cut says that it is ≤ 0."""

    slopes: Floats
    values: Floats

    def at(self, move: Floats) -> Floats:
        return self.slopes @ move + self.values

    def take(self, rows: Ints | Bools) -> "Affine":
        return Affine(self.slopes[rows], self.values[rows])

    def join(self, other: "Affine") -> "Affine":
        return Affine(*map(np.concatenate, zip(self, other, strict=True)))


def no_cuts(width: int) -> Affine:
    return Affine(np.empty((0, width)), np.empty(0))


def broken_bounds(low: Floats, high: Floats, move: Floats) -> Affine:
    """Return a cut for each side of a box that a move lies beyond."""
    columns = np.flatnonzero((move < low - TINY_BREACH) | (move > high + TINY_BREACH))
    is_above = (move > high)[columns]
    slopes = np.zeros((len(columns), len(move)))
    slopes[np.arange(len(columns)), columns] = np.where(is_above, 1, -1)
    return Affine(slopes, np.where(is_above, -high[columns], low[columns]))


def differences(left: Affine, right: Affine, move: Floats, count: int, is_first: bool) -> Affine:
    """Return the `count` cuts left ≤ right, over all pairs of rows, that a move breaks most.

    A first round is filled up with those that it nearly breaks, if it breaks any.
    """
    breaches = (left.at(move)[:, None] - right.at(move)).ravel()
    pairs = np.argsort(-breaches)[:count]
    is_broken = breaches[pairs] > TINY_BREACH
    if not (is_first and is_broken.any()):
        pairs = pairs[is_broken]
    i, j = np.divmod(pairs, max(len(right.values), 1))
    return Affine(left.slopes[i] - right.slopes[j], left.values[i] - right.values[j])


class SmallestMove(NamedTuple):
    """No move below `bound` meets the cuts. `move` is the solver's, if it found one."""

    bound: float
    move: Floats | None


def project(ball: Ball, cuts: Affine, cutoff: float) -> SmallestMove:
    """Find the smallest move that meets the cuts, or stop once the bound reaches `cutoff`.

    The bound is worked out here from the solver's multipliers, so no solver is trusted.
    """
    bracket, free = ball.bracket, ball.free
    slopes = cuts.slopes[:, free] * ball.units[free]
    lengths = np.maximum(np.sqrt(np.einsum("ij,ij->i", slopes, slopes)), 2.0**-400)
    slopes, values = slopes / lengths[:, None], cuts.values / lengths

    def seconds_left() -> float:
        bracket.check_clock()
        return max(bracket.seconds_left, 0.01)

    weights = np.zeros(len(values))
    weights[values.argmax()] = 1
    bound = _bound_of_sum(slopes, values, weights, bracket.norm) if values.max() > 0 else 0.0
    found = SmallestMove(bound, None)
    if bound >= cutoff:
        return found
    for solution, weights in solutions(slopes, -values, bracket.norm, seconds_left):
        bound = max(bound, _bound_of_sum(slopes, values, weights, bracket.norm))
        found = found._replace(bound=bound)
        if solution is not None and np.isfinite(solution).all():
            move = np.zeros(len(free))
            move[free] = solution * ball.units[free]
            found = SmallestMove(bound, move)
            if length(solution, bracket.norm) <= bound * (1 + 1e-7) + TINY_BREACH:
                break
        if bound >= cutoff:
            break
    return found


def _bound_of_sum(slopes: Floats, values: Floats, weights: Floats, norm: Norm) -> float:
    """Add the cuts up to g · u + β ≤ 0, and return β / ‖g‖ in the dual norm, a bound on ‖u‖."""
    used = np.flatnonzero(weights > 0)
    if not len(used):
        return 0.0
    slopes, values, weights = slopes[used], values[used], weights[used] / weights[used].max()
    error = (slopes.shape[1] + len(used) + 8) * EPS
    beta = weights @ (values - error * np.abs(values)) - _UNDERFLOW
    g, g_sizes = (weights @ slopes).tolist(), (weights @ np.abs(slopes)).tolist()
    bound = float(beta / dual_norm(g, g_sizes, [1.0] * len(g), ORDER[norm], error) * (1 - error))
    return bound if bound > 0 else 0.0  # nor is it NaN
