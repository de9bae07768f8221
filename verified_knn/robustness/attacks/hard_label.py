"""The hard-label black-box attack of Cheng, Le, Chen, Yi, Zhang and Hsieh (2019).

It minimises g(θ), the distance to a changed answer along the direction θ, from the model's
answers alone. All points advance together, so each query of the model is one large batch.
"""

import numpy as np
from attrs import field, frozen

from verified_knn._runtime.arrays import Bools, Floats, Ints
from verified_knn.robustness.attacks.interface import Attack, whole_number
from verified_knn.robustness.attacks.ledger import Ledger
from verified_knn.robustness.attacks.problem import AttackProblem, nearest_enemies, unit
from verified_knn.robustness.line_search import bisect, scan

# By norm: the random probes of one gradient estimate, the first step α, the first smoothing β.
SETTINGS = {"linf": (5, 0.2, 0.01), "l2": (10, 2.0, 0.05), "l1": (10, 2.0, 0.05)}
STEP_FACTORS = np.array([8, 4, 2, 1, 1 / 4, 1 / 16, 1 / 64])
SMALLEST_SMOOTHING = 5e-4
PRECISION = 0.01  # g is measured to this share of β, so that its differences are mostly signal
PATIENCE = 10  # iterations in a row without a gain, before β shrinks


@frozen
class HardLabel(Attack):
    """Cheng et al.'s attack, which needs only the answers of any classifier.

    It departs from the paper in three ways. It tries seven step lengths at once, so that all
    points share each batch of queries. It descends on the logarithm of the distance, so units do
    not matter. After ten iterations without a gain it divides its smoothing parameter by ten, and
    it stops once that is below 0.0005.

    Attributes:
        iterations: The most steps for a point. It stops earlier when it no longer gains.
        starts: It begins from the best of so many Gaussian directions. In L2 and L1 it also tries
            those of as many nearby training rows of other classes, where these are known.
    """

    black_box = True

    iterations: int = field(default=1000, validator=whole_number(0))
    starts: int = field(default=10, validator=whole_number(1))

    def _search(self, problem: AttackProblem, ledger: Ledger) -> None:
        rows = ledger.unsolved()
        probes, first_step, first_smoothing = SETTINGS[problem.norm]
        search = DirectionSearch(ledger, rows, self._start_directions(problem)[rows])
        low, high = scan(search.probe, len(rows), problem.spread, ratio=2**0.5)
        g = bisect(search.probe, low, high, PRECISION * first_smoothing)
        theta = search.directions[np.arange(len(rows)), search.best_directions()]

        alpha, beta = np.full(len(rows), first_step), np.full(len(rows), first_smoothing)
        stalls = np.zeros(len(rows), dtype=np.intp)
        for _ in range(self.iterations):
            at = np.flatnonzero(np.isfinite(g) & (beta >= SMALLEST_SMOOTHING))
            if not len(at):
                break
            gradient = _gradient(ledger, rows[at], theta[at], g[at], beta[at], probes)
            steps = alpha[at, None] * STEP_FACTORS
            search = DirectionSearch(
                ledger, rows[at], theta[at, None] - steps[..., None] * gradient[:, None]
            )
            shorter = search.improve_on(g[at], PRECISION * beta[at])

            gained = np.flatnonzero(np.isfinite(shorter))
            best = search.best_directions()[gained]
            g[at[gained]] = shorter[gained]
            theta[at[gained]] = search.directions[gained, best]
            alpha[at[gained]] = steps[gained, best]
            stalls[at] = np.where(np.isfinite(shorter), 0, stalls[at] + 1)
            stuck = stalls == PATIENCE
            alpha[stuck], beta[stuck], stalls[stuck] = first_step, beta[stuck] / 10, 0

    def _start_directions(self, problem: AttackProblem) -> Floats:
        n_points, width = problem.X.shape
        gaussian = problem.random.normal(size=(n_points, self.starts, width))
        if problem.norm == "linf" or problem.train is None:
            return gaussian
        aimed = gaussian.copy()
        for rows, enemies in nearest_enemies(
            problem.X, problem.original, *problem.train, self.starts
        ):
            aimed[rows, : enemies.shape[1]] = enemies - problem.X[rows, None]
        return np.concatenate([gaussian, aimed], axis=1)


class DirectionSearch:
    """A line search for the direction, of k for each point (m, k, d), with the nearest change.

    A direction drops out when it fails at a distance where another works, so one bisection
    serves them all.
    """

    def __init__(self, ledger: Ledger, rows: Ints, directions: Floats) -> None:
        self.ledger, self.rows = ledger, rows
        self.directions = unit(directions, ledger.problem.norm)
        self.remaining = np.ones(directions.shape[:2], dtype=bool)

    def probe(self, chosen: Ints, distances: Floats) -> Bools:
        """Return whether any remaining direction of each chosen point works at its distance."""
        which, direction = np.nonzero(self.remaining[chosen])
        moves = distances[which, None] * self.directions[chosen[which], direction]
        worked = np.zeros_like(self.remaining[chosen])
        worked[which, direction] = self.ledger.try_moves(self.rows[chosen[which]], moves)
        any_worked: Bools = worked.sum(axis=1) > 0
        self.remaining[chosen[any_worked]] = worked[any_worked]
        return any_worked

    def improve_on(self, g: Floats, tolerance: Floats) -> Floats:
        """Return the best direction's distance where it is clearly below `g`, else infinity."""
        goal = g * (1 - 2 * tolerance)
        improved = self.probe(np.arange(len(g)), goal)
        return bisect(self.probe, np.zeros(len(g)), np.where(improved, goal, np.inf), tolerance)

    def best_directions(self) -> Ints:
        return np.asarray(self.remaining.argmax(axis=1))


def _gradient(
    ledger: Ledger, rows: Ints, theta: Floats, g: Floats, beta: Floats, probes: int
) -> Floats:
    """Estimate the gradient of log g, which does not depend on the units of the features."""
    problem = ledger.problem
    each = np.repeat(np.arange(len(rows)), probes)
    rows, theta, g, beta = rows[each], theta[each], g[each], beta[each]
    u = unit(problem.random.normal(size=theta.shape), "l2")
    directions = unit(theta + beta[:, None] * u, problem.norm)

    def probe(chosen: Ints, distances: Floats) -> Bools:
        return ledger.try_moves(rows[chosen], distances[:, None] * directions[chosen])

    # A turn of β moves the boundary by a few β at most, unless the direction now misses it.
    # The ends of this bracket stand in for anything beyond them.
    nearby = bisect(probe, g * (1 - 5 * beta), g * (1 + 5 * beta), PRECISION * beta)
    estimates = ((nearby / g - 1) / beta)[:, None] * u
    return np.asarray(estimates.reshape(-1, probes, u.shape[1]).mean(axis=1))
