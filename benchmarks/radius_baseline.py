"""The exact 1-NN radius, done plainly: what `robustness_radius` is timed against."""

import daqp
import numpy as np
from scipy.optimize import linprog


def plain_radius(X, y, x, norm):
    """Solve one full program for each enemy that its best single constraint does not rule out.

    Enemies are visited nearest first, so that a good radius is known early.
    """
    squares = ((X - x) ** 2).sum(axis=1)
    order = np.argsort(squares, kind="stable")
    friends, enemies = order[y[order] == y[order[0]]], order[y[order] != y[order[0]]]
    friend_points, friend_squares = X[friends], squares[friends]
    best = np.inf
    for enemy in enemies:
        A, b = friend_points - X[enemy], (friend_squares - squares[enemy]) / 2
        slopes = np.linalg.norm(A, 2 if norm == "l2" else 1, axis=1)
        if (-b / slopes).max() < best:
            best = min(best, _smallest_l2(A, b) if norm == "l2" else _smallest_linf(A, b))
    return best


def _smallest_l2(A, b):
    width = A.shape[1]
    move, _, status, _ = daqp.solve(np.eye(width), np.zeros(width), A, b, primal_tol=1e-10)
    assert status == 1
    return np.linalg.norm(move)


def _smallest_linf(A, b):
    """Minimise t, where A v <= b and -t <= v <= t."""
    width = A.shape[1]
    eye, ones = np.eye(width), np.ones((width, 1))
    rows = np.block([[A, np.zeros((len(A), 1))], [eye, -ones], [-eye, -ones]])
    cost = np.append(np.zeros(width), 1)
    return linprog(cost, rows, np.append(b, np.zeros(2 * width)), bounds=(None, None)).fun
