"""What both k-NN searches start from: the training rows, and the triangle inequality's bound."""

import copy
import math
from collections.abc import Iterator

import numpy as np

from verified_knn._runtime.arrays import Bools, Floats, Ints
from verified_knn.engine import KNNIndex
from verified_knn.robustness.adapters.base import NeighborRule
from verified_knn.robustness.bounds import margin_ranks
from verified_knn.robustness.norms import EPS, size, size_error
from verified_knn.robustness.radius.bracket import COUNT, QueryBracket, Step

_VIEW_DEPTH = 2.0**100  # a view leaves out the rows this many times farther than those it needs
_OVERFLOW = 2.0**1022  # stands for any distance from here on


class Neighbors:
    """A k-NN classifier's rows, or a view of those around a query, ready for the kernels.

    Attributes:
        points: `X` times `factor`, a power of two at which their gaps can be squared.
        rows: The training row of each point. A view has only some.
        horizon: No smaller move makes a neighbour of a row that is left out.
    """

    def __init__(self, rule: NeighborRule) -> None:
        self.rule, self.X, self.codes, self.K = rule, rule.X, rule.codes, rule.K
        magnitudes = np.abs(self.X)
        self._rescale(math.frexp(magnitudes.max())[1])
        self.rows, self.horizon = np.arange(len(self.X)), math.inf
        is_tiny = (magnitudes > 0) & (magnitudes < magnitudes.max() / _VIEW_DEPTH)
        self._fits_one_factor = not is_tiny.any()

    def _rescale(self, exponent: int) -> None:
        self.factor = math.ldexp(1, -min(max(exponent, -1000), 1000))
        self.points = self.X * self.factor
        self._indexes: dict[int, KNNIndex] = {}

    def views(self, bracket: QueryBracket) -> Iterator["Neighbors"]:
        """Yield ever more of the rows around the query. Ordinary data has one view, with all.

        No one factor suits both the squares of gaps near 1 and that of a gap to a value of 1e200.
        """
        x = bracket.x
        if self._fits_one_factor and np.abs(x).max() * self.factor < _VIEW_DEPTH:
            yield self
            return
        gaps = np.abs(self.X / 2 - x / 2).max(axis=1)  # halves cannot overflow
        friendly = self.codes == bracket.answer
        needed = max(
            np.partition(gaps, self.K - 1)[self.K - 1],
            gaps[friendly].min(),
            gaps[~friendly & (gaps > 0)].min(initial=gaps.max()),
            2.0**-1000,
        )
        while needed < math.inf:
            near = gaps <= needed * _VIEW_DEPTH
            needed = gaps[~near].min(initial=math.inf)
            view = self._view(x, near, gaps[near].max())
            # Until a quarter of the way to a row left out, K rows of the view are nearer than it.
            error = math.sqrt(self.rule.model_error) * self.error_offset(x) + self.rule.drift
            view.horizon = max(needed / 2 - error, 0) / (bracket.stretch("l2") or 1.0)
            yield view

    def _view(self, x: Floats, near: Bools, farthest: float) -> "Neighbors":
        view = copy.copy(self)
        view.X, view.codes, view.rows = self.X[near], self.codes[near], self.rows[near]
        # From a far query the gaps to the rows dwarf those between them, and both get squared.
        between = np.ptp(view.X / 2, axis=0).max() or farthest
        middle = (math.frexp(farthest)[1] + math.frexp(between)[1]) // 2
        largest = max(np.abs(view.X).max(), np.abs(x).max())
        view._rescale(max(middle, math.frexp(largest)[1] - 1000))
        return view

    def errors_around(self, x: Floats) -> Floats:
        """Return the model's rounding as `dual_bound` takes it, in the units of `points`."""
        return np.array(
            [
                self.rule.model_error,
                self.error_offset(x) * self.factor,
                self.rule.drift * self.factor,
            ]
        )

    def error_offset(self, x: Floats) -> float:
        """Return what to add to a distance from `x` before `model_error` applies."""
        return self.rule.underflow + (
            2 * math.hypot(*x.tolist()) if self.rule.expands_squares else 0.0
        )

    def nearest_of_class(self, code: int, rows: Ints, count: int) -> Ints:
        """Return, for each of `rows`, the nearest `count` rows of one class, or all it has."""
        members = np.flatnonzero(self.codes == code)
        if code not in self._indexes:
            self._indexes[code] = KNNIndex(self.points[members])
        return members[self._indexes[code].query(self.points[rows], min(count, len(members)))[1]]

    def unscale(self, lower: float) -> float:
        """Convert a lower bound into the model's units, allowing for underflow and overflow."""
        return lower if lower == math.inf else math.nextafter(lower / self.factor, 0)


def raise_to_margin(neighbors: Neighbors, bracket: QueryBracket, certify: bool) -> None:
    """Raise the bracket's lower end by the triangle inequality, with its proof if `certify`."""
    lower = _triangle_bound(neighbors, bracket)
    if lower > bracket.lower:
        proof = _margin_proof(neighbors, bracket) if certify else None
        bracket.raise_lower(math.inf if lower >= bracket.farthest_move() else lower, proof)


def _margin_proof(neighbors: Neighbors, bracket: QueryBracket) -> list[Step]:
    """Return the steps which show that too few enemies can pass the nearest rows or friends."""
    K, friendly = neighbors.K, neighbors.codes == bracket.answer
    majority, _ = margin_ranks(K, int(np.bincount(neighbors.codes[~friendly]).max(initial=0)))
    rows = bracket.adapter.exact_vote().index_.query(bracket.x[None], K)[1][0]
    friends = np.flatnonzero(friendly)
    distances = size(neighbors.X[friends] - bracket.x, neighbors.rule.metric)
    rows = np.union1d(rows, friends[np.argsort(distances, kind="stable")[:majority]])
    unmatched = [[None, count] for count in range(majority, K // 2 + 1)]
    return [{"focus": unmatched}, COUNT, {"screen": rows.tolist()}, COUNT]


def _triangle_bound(neighbors: Neighbors, bracket: QueryBracket) -> float:
    """Return a lower bound for any k-NN vote, which for a uniform one is at least the margin bound.

    A move of length r changes no distance by more than r. So the worst that it can do is to take
    every friend r farther away and bring every enemy r nearer.
    """
    x, K, codes = bracket.x, neighbors.K, neighbors.codes
    distances = np.minimum(size(neighbors.X - x, neighbors.rule.metric), _OVERFLOW)
    friendly = codes == bracket.answer
    if friendly.all():
        return math.inf
    error = (size_error(len(x)) + 3 * neighbors.rule.model_error) * distances + 2.0**-1020
    if neighbors.rule.model_error:
        span = np.full(len(distances), neighbors.error_offset(x))
        if neighbors.rule.expands_squares:  # no bound below is more than the K-th enemy's distance
            span += distances + _smallest(distances[~friendly], K)[-1]
        error += math.sqrt(neighbors.rule.model_error) * span + neighbors.rule.drift
    farthest = np.where(distances < _OVERFLOW, distances + error, math.inf)
    nearest = np.maximum(distances - error, 0)
    friends, enemies = _smallest(farthest[friendly], K), _smallest(nearest[~friendly], K)

    if neighbors.rule.weighted:
        length = _weighted_margin(friends, enemies, K)
    else:
        length = _margin(friends, enemies, K, int(np.bincount(codes[~friendly]).max()))
    if not neighbors.rule.weighted and len(codes) > K:
        # While the K nearest stay the same rows, so does their vote.
        inside = np.argpartition(distances, K)
        gap = nearest[inside[K:]].min() - farthest[inside[:K]].max()
        length = max(length, gap / 2)
    return max(length, 0) / bracket.stretch(neighbors.rule.metric) * (1 - 4 * EPS)


def _smallest(values: Floats, count: int) -> Floats:
    return np.sort(np.partition(values, min(count, len(values)) - 1)[:count])


def _margin(friends: Floats, enemies: Floats, K: int, largest_rival: int) -> float:
    """Return the margin bound, from the sorted distances to the nearest friends and enemies."""
    majority, to_deny = margin_ranks(K, largest_rival)
    if len(enemies) < to_deny:
        return math.inf
    if len(friends) < majority:
        return 0.0
    return float(enemies[to_deny - 1] - friends[majority - 1]) / 2


def _weighted_margin(friends: Floats, enemies: Floats, K: int) -> float:
    """Return the longest move after which the friends must outweigh all enemies together."""
    is_friend = np.concatenate([np.zeros(len(enemies), bool), np.ones(len(friends), bool)])
    safe, unsafe = 0.0, float(enemies[0])
    for _ in range(60 if unsafe else 0):
        length = safe + (unsafe - safe) / 2
        moved = np.concatenate([(enemies - length) * (1 - EPS), (friends + length) * (1 + EPS)])
        voters = np.argsort(moved, kind="stable")[:K]  # an enemy wins a tie
        if moved[voters[0]] <= 0:
            break
        weights = moved[voters[0]] / moved[voters]
        ours, theirs = weights[is_friend[voters]].sum(), weights[~is_friend[voters]].sum()
        if ours > theirs * (1 + 8 * (K + 4) * EPS):
            safe = length
        else:
            unsafe = length
    return safe
