"""The direct attack."""

import numpy as np
from attrs import field, frozen

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn.robustness.attacks.interface import Step, StepAttack, whole_number
from verified_knn.robustness.attacks.problem import AttackProblem, nearest_enemies, unit
from verified_knn.robustness.norms import size


@frozen
class Direct(StepAttack):
    """Step straight towards the nearest training row of another class, and never past it.

    "Nearest" is Euclidean in every norm. It can fail where the model outvotes that row.

    Attributes:
        n_enemies: Aim at the mean of so many such rows, as Yang et al. (2020) do for K-NN.
    """

    n_enemies: int = field(default=1, validator=whole_number(1))

    def _make_step(self, problem: AttackProblem) -> Step:
        points, codes = problem.training_set()
        goals = problem.X.copy()
        for rows, enemies in nearest_enemies(
            problem.X, problem.source, points, codes, self.n_enemies
        ):
            goals[rows] = enemies.mean(axis=1)
        directions = unit(goals - problem.X, problem.norm)
        distances = size(goals - problem.X, problem.norm)

        def step(rows: Ints, budgets: Floats) -> Floats:
            short_of_goal = problem.X[rows] + budgets[:, None] * directions[rows]
            return np.where((budgets < distances[rows])[:, None], short_of_goal, goals[rows])

        return step
