"""The rows that can be neighbours within some radius of a query, as seen from the query."""

import math

import numpy as np

from verified_knn.engine.internal import Bools, Floats
from verified_knn.robustness.norms import EPS, size
from verified_knn.robustness.radius.bracket import WORTHWHILE, QueryBracket
from verified_knn.robustness.radius.knn.neighbors import Neighbors

_RANGE = 2.0**900  # no length in the model's units is beyond this or below its inverse
_DEPTH = 2.0**40  # a ball this much smaller than the distances is lost in their rounding


class Unresolvable(Exception):
    """Doubles, or the model's own arithmetic, cannot tell the distances within this ball apart."""


class Ball:
    """The query is the origin, and no move of size `radius` is longer than 1 in the metric.

    Sizes of moves are shares of `radius`.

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
        reach = radius * bracket.stretch(rule.norm) * (1 + 4 * EPS)
        distances = size(neighbors.X - x, rule.norm)
        # A row that is farther than this stays behind the K nearest.
        limit = np.partition(distances, K - 1)[K - 1] + 2 * reach
        relative = 4 * (len(x) + 16) * (K + 4) * EPS + 3 * rule.model_error
        error = rule.drift + (2 * limit + reach) * relative
        if rule.model_error:
            span = neighbors.error_offset(x) + (2 * limit + reach) * rule.expands_squares
            error += math.sqrt(rule.model_error) * span
        if not (1 / _RANGE < reach < _RANGE and 3 * error < limit < reach * _DEPTH):
            raise Unresolvable

        self._scale = scale = math.ldexp(1, -math.frexp(reach)[1])
        rows = np.flatnonzero(distances <= limit + 3 * error)
        rows = rows[np.argsort(distances[rows], kind="stable")]
        friendly = neighbors.codes[rows] == bracket.answer
        friends, enemies = rows[friendly], rows[~friendly]
        self.friends, self.enemies = ((neighbors.X[r] - x) * scale for r in (friends, enemies))
        self.friend_distances = distances[friends] * scale
        self.enemy_distances = distances[enemies] * scale
        self.friend_rows, self.enemy_rows = friends, enemies
        self.enemy_codes = neighbors.codes[enemies]
        self.reach, self.error = reach * scale, error * scale
        self.longest = (limit + 3 * error + reach) * scale

        self.units = bracket.units * (radius * scale)
        self.free = self.units > 0
        self.low = np.where(bracket.low < x, np.nextafter((bracket.low - x) * scale, -np.inf), 0)
        self.high = np.where(bracket.high > x, np.nextafter((bracket.high - x) * scale, np.inf), 0)

    @property
    def cutoff(self) -> float:
        """Moves of this size or more are of no interest."""
        return min(1.0, self.bracket.upper * WORTHWHILE / self.radius)

    def sizes(self, moves: Floats) -> Floats:
        return size(moves[..., self.free] / self.units[self.free], self.bracket.norm)

    def distances(self, rows: Floats, move: Floats) -> Floats:
        gaps = rows - move
        if self.rule.norm == "l2":  # `size` guards against overflow, at thrice the cost
            return np.asarray(np.sqrt(np.einsum("ij,ij->i", gaps, gaps)))
        return size(gaps, self.rule.norm)

    def move_to(self, point: Floats) -> Floats:
        return (point - self.bracket.x) * self._scale

    def offer(self, moves: Floats) -> Bools:
        """Which of these moves change the answer. Those that would gain nothing are not tried."""
        points = self.bracket.clip(self.bracket.x + moves / self._scale)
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
        bracket.lower = max(bracket.lower, lower)
