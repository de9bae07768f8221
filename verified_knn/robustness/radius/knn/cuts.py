"""Linear inequalities on a move, and the smallest move that meets them."""

from typing import NamedTuple

import numpy as np

from verified_knn.engine.internal import Bools, Floats, Ints
from verified_knn.robustness.norms import EPS, Norm, length
from verified_knn.robustness.radius.knn.ball import Ball
from verified_knn.robustness.radius.knn.solvers import solutions

TINY_BREACH = 1e-10  # of an inequality, in the ball's units: the solvers do no better
_DUAL: dict[Norm, Norm] = {"l2": "l2", "l1": "linf", "linf": "l1"}
_UNDERFLOW = 2.0**-600  # more than underflow takes from a cut, once it is scaled to length 1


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


def walls(low: Floats, high: Floats, move: Floats) -> Affine:
    """The sides of a box that a move lies beyond."""
    columns = np.flatnonzero((move < low - TINY_BREACH) | (move > high + TINY_BREACH))
    is_above = (move > high)[columns]
    slopes = np.zeros((len(columns), len(move)))
    slopes[np.arange(len(columns)), columns] = np.where(is_above, 1, -1)
    return Affine(slopes, np.where(is_above, -high[columns], low[columns]))


def differences(left: Affine, right: Affine, move: Floats, count: int, is_first: bool) -> Affine:
    """Of the cuts left ≤ right, for all pairs of rows, the `count` that a move breaks most.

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
    """The bound is worked out here from the solver's multipliers, so no solver is trusted.

    There is no move if the bound reaches `cutoff` without one.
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
    bound = _dual_bound(slopes, values, weights, bracket.norm) if values.max() > 0 else 0.0
    found = SmallestMove(bound, None)
    if bound >= cutoff:
        return found
    for solution, weights in solutions(slopes, -values, bracket.norm, seconds_left):
        bound = max(bound, _dual_bound(slopes, values, weights, bracket.norm))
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


def _dual_bound(slopes: Floats, values: Floats, weights: Floats, norm: Norm) -> float:
    """Any weights ≥ 0 add the cuts up to g · u + β ≤ 0, so that ‖u‖ ≥ β / ‖g‖ in the dual norm."""
    used = np.flatnonzero(weights > 0)
    if not len(used):
        return 0.0
    slopes, values, weights = slopes[used], values[used], weights[used] / weights[used].max()
    error = (slopes.shape[1] + len(used) + 8) * EPS
    beta = weights @ (values - error * np.abs(values)) - _UNDERFLOW
    sums = np.abs(weights @ slopes) + error * (weights @ np.abs(slopes)) + _UNDERFLOW
    bound = float(beta / length(sums, _DUAL[norm]) * (1 - 2 * error))
    return bound if bound > 0 else 0.0  # nor is it NaN
