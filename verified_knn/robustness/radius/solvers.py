"""The smallest v with A v <= b. Nothing here is trusted: bounds and examples are both checked."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import daqp
import numpy as np
from scipy import sparse
from scipy.optimize import linprog, lsq_linear, nnls

from verified_knn._runtime.arrays import Floats
from verified_knn.robustness.norms import Norm

# A move, or None if the constraints seem to have no solution, and a multiplier for each of them.
Solution = tuple[Floats | None, Floats]

_WIDEST_DENSE_PROGRAM = 64  # above this many features HiGHS is faster than daqp at an LP
_WIDEST_QUADRATIC_PROGRAM = 1024  # and above this many, daqp's d × d matrix costs more than NNLS


def solutions(
    A: Floats, b: Floats, norm: Norm, seconds_left: Callable[[], float]
) -> Iterator[Solution]:
    """Yield the answers of ever slower and sturdier solvers, until the caller accepts one.

    The rows of `A` have length 1. `seconds_left` is asked before each solver, and may raise.
    """
    unit = -float(b.min())
    if not 0 < unit < np.inf or not np.isfinite(A).all():
        yield np.zeros(A.shape[1]), np.zeros(len(b))
        return
    b = np.minimum(b, unit * 1e12) / unit  # tolerances are absolute, so make the answer about 1
    for solve in (_active_set, _least_distance, _simplex):
        solution = solve(A, b, norm, seconds_left())
        if solution is not None:
            move, weights = solution
            yield (None if move is None else move * unit), weights


def _active_set(A: Floats, b: Floats, norm: Norm, seconds: float) -> Solution | None:
    count, width = A.shape
    if width > (_WIDEST_QUADRATIC_PROGRAM if norm == "l2" else _WIDEST_DENSE_PROGRAM):
        return None
    if norm == "l2":
        move, _, status, info = daqp.solve(*_squared_length(width), A, b, primal_tol=1e-13)
        return (move, info["lam"]) if status == 1 else None
    cost, size_rows = _dense_linear_size(width, norm)
    rows = np.zeros((count + len(size_rows), len(cost)))
    rows[:count, :width], rows[count:] = A, size_rows
    limits = np.zeros(len(rows))
    limits[:count] = b
    point, _, status, info = daqp.solve(None, cost, rows, limits, primal_tol=1e-12)
    return (point[:width], info["lam"][:count]) if status == 1 else None


def _least_distance(A: Floats, b: Floats, norm: Norm, seconds: float) -> Solution | None:
    """Solve by Lawson and Hanson's reduction, whose multipliers also show infeasibility."""
    goal = np.zeros(A.shape[1] + 1)
    goal[-1] = -1
    system = np.vstack([A.T, b])
    try:
        weights, reported = nnls(system, goal, maxiter=10 * len(b) + 50)
        residual = float(np.linalg.norm(system @ weights - goal))
        # SciPy 1.15 can return a wrong answer, and report no residual for it.
        if residual > reported + 1e-9 + 1e-13 * weights.sum():
            weights = lsq_linear(system, goal, (0, np.inf), "bvls", tol=1e-14).x
            residual = float(np.linalg.norm(system @ weights - goal))
    except (RuntimeError, ValueError):
        return None
    if residual < 1e-9 + 1e-13 * weights.sum():  # zero, but for rounding
        return None, weights
    return (-(weights @ A) / residual**2, weights) if norm == "l2" else None


def _simplex(A: Floats, b: Floats, norm: Norm, seconds: float) -> Solution | None:
    if norm == "l2":
        return None
    count, width = A.shape
    cost, size_rows = _linear_size(width, norm)
    rows = sparse.vstack([np.pad(A, ((0, 0), (0, len(cost) - width))), size_rows])
    limits = np.pad(b, (0, 2 * width))
    precise = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    result = linprog(
        cost, rows, limits, bounds=(None, None), options=precise | {"time_limit": seconds}
    )
    return (result.x[:width], -result.ineqlin.marginals[:count]) if result.status == 0 else None


@cache
def _squared_length(width: int) -> tuple[Floats, Floats]:
    return np.eye(width), np.zeros(width)


@cache
def _linear_size(width: int, norm: Norm) -> tuple[Floats, Any]:
    """Return the cost and rows that minimise the sum of t, where |v| <= t. L∞ has a single t."""
    each = sparse.eye_array(width)
    caps = sparse.csr_array(np.ones((width, 1))) if norm == "linf" else each
    cost = np.concatenate([np.zeros(width), np.ones(caps.shape[1])])
    return cost, sparse.block_array([[each, -caps], [-each, -caps]], format="csr")


@cache
def _dense_linear_size(width: int, norm: Norm) -> tuple[Floats, Floats]:
    cost, rows = _linear_size(width, norm)
    return cost, rows.toarray()
