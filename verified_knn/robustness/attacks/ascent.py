"""Steepest ascent inside a ball and the feature bounds."""

import numpy as np

from verified_knn.engine.internal import Floats, Ints
from verified_knn.robustness.attacks.interface import Move
from verified_knn.robustness.attacks.problem import AttackProblem, unit
from verified_knn.robustness.attacks.slopes import Slope
from verified_knn.robustness.norms import EPS, Norm, size


def ascent(
    problem: AttackProblem, slope: Slope, steps: int = 1, step_size: float | None = None
) -> Move:
    """Follow `slope` for `steps` steps, projecting back into the budget after each."""

    def step(rows: Ints, budgets: Floats) -> Floats:
        start, low, high = problem.X[rows], problem.low[rows], problem.high[rows]
        # By default the steps can cross the ball and still have a little left to turn with.
        length = step_size or budgets[:, None] * min(1, 2.5 / steps)
        Z = start
        for _ in range(steps):
            gradient = slope(Z, problem.leave[rows])
            blocked = np.where(gradient > 0, high <= Z, low >= Z)
            Z = Z + length * steepest(np.where(blocked, 0, gradient), problem.norm)
            Z = np.clip(start + project(Z - start, budgets, problem.norm), low, high)
        return Z

    return step


def steepest(gradient: Floats, norm: Norm) -> Floats:
    """The move of size 1 that gains most along each gradient; none for a gradient of 0."""
    match norm:
        case "linf":
            return np.sign(gradient)
        case "l1":
            largest = np.arange(gradient.shape[1]) == np.abs(gradient).argmax(axis=1)[:, None]
            return np.asarray(np.sign(gradient) * largest)
        case "l2":
            # Far kernel points leave traces like 1e-200, which would need big integers to search.
            direction = unit(gradient, norm)
            return np.where(np.abs(direction) < EPS, 0, direction)


def project(moves: Floats, budgets: Floats, norm: Norm) -> Floats:
    """The nearest move, by Euclidean distance, whose size is within each budget."""
    limit = budgets[:, None]
    match norm:
        case "linf":
            return np.clip(moves, -limit, limit)
        case "l2":
            return np.where(size(moves, norm)[:, None] > limit, unit(moves, norm) * limit, moves)
        case "l1":
            # Every coordinate gives up the same amount. The j largest together must give up their
            # excess over the budget, and the j that asks most of each decides.
            totals = np.cumsum(-np.sort(-np.abs(moves), axis=1), axis=1)
            cut = ((totals - limit) / np.arange(1, moves.shape[1] + 1)).max(axis=1, initial=0)
            return np.asarray(np.sign(moves) * np.maximum(np.abs(moves) - cut[:, None], 0))
