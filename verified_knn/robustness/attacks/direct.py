"""The direct attack."""

import numpy as np
from attrs import field, frozen

from verified_knn.robustness.attacks.interface import Step, StepAttack, count
from verified_knn.robustness.attacks.target import Rows, Target, nearest_enemies, unit
from verified_knn.robustness.norms import Floats, size


@frozen
class Direct(StepAttack):
    """Step straight towards the nearest training row of another class, and never past it.

    With `n_enemies` above 1, aim at the mean of that many, as Yang et al. (2020) do for K-NN.
    "Nearest" is Euclidean in every norm.
    """

    n_enemies: int = field(default=1, validator=count(1))

    def _plan(self, target: Target) -> Step:
        points, codes = target.training_set()
        goals = target.X.copy()
        for rows, enemies in nearest_enemies(target.X, target.leave, points, codes, self.n_enemies):
            goals[rows] = enemies.mean(axis=1)
        directions = unit(goals - target.X, target.norm)
        distances = size(goals - target.X, target.norm)

        def step(rows: Rows, budgets: Floats) -> Floats:
            short_of_goal = target.X[rows] + budgets[:, None] * directions[rows]
            return np.where((budgets < distances[rows])[:, None], short_of_goal, goals[rows])

        return step
