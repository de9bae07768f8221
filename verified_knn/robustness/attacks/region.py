"""The region-based attack of Yang, Rashtchian, Wang and Chaudhuri (2020)."""

import numpy as np
from attrs import field, frozen
from attrs.validators import optional

from verified_knn.robustness.attacks.interface import Attack, positive_number, whole_number
from verified_knn.robustness.attacks.ledger import Ledger
from verified_knn.robustness.attacks.problem import AttackProblem
from verified_knn.robustness.radius import approximate_region_examples, robustness_radius

TIME_LIMIT: float | None = 2.0


@frozen
class RegionBased(Attack):
    """Project each point onto the regions in which the model answers otherwise.

    By default these are the examples of `robustness_radius`: the smallest there are for Euclidean
    1-NN and trees, and for K-NN and forests the best found in the time.

    Attributes:
        n_regions: Run the approximate attack on Euclidean K-NN (published: 50) and forests (100),
            which tries only the regions of so many nearby training rows with another answer.
        time_limit: CPU seconds for each point without `n_regions`, or None for no limit. Only a
            run that reaches the limit depends on the machine.
    """

    n_regions: int | None = field(default=None, validator=optional(whole_number(1)))
    time_limit: float | None = field(default=TIME_LIMIT, validator=optional(positive_number))

    def _search(self, problem: AttackProblem, ledger: Ledger) -> None:
        model, X, norm = problem.adapter.model, problem.X, problem.norm
        bounds = problem.low, problem.high
        if self.n_regions is None:
            X_train = None if problem.train is None else problem.train[0]
            examples = robustness_radius(
                model, X, norm, self.time_limit, bounds=bounds, X_train=X_train
            ).examples
        else:
            X_train, _ = problem.training_set()
            examples = approximate_region_examples(
                model, X, norm, X_train=X_train, n_regions=self.n_regions, bounds=bounds
            )
        found = np.flatnonzero(~np.isnan(examples).any(axis=1))
        ledger.try_points(found, examples[found])
