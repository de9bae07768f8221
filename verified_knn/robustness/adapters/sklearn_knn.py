"""scikit-learn's `KNeighborsClassifier`, and the ways in which it rounds.

It has no public names for its training rows or for the search that it chose.
"""

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from verified_knn.engine.internal import TRAINING, Floats, Ints, Table
from verified_knn.robustness.adapters.base import NeighborRule
from verified_knn.robustness.adapters.knn import KNNAdapter
from verified_knn.robustness.norms import EPS, size


class SklearnKNNAdapter(KNNAdapter):
    kind = KNeighborsClassifier

    def training_set(self) -> tuple[Floats, Ints]:
        return Table.read(self.model._fit_X, TRAINING).doubles(TRAINING), self.model._y

    def neighbor_rule(self) -> NeighborRule:
        rule, search = super().neighbor_rule(), self.model._fit_method
        (count, width), sizes = rule.X.shape, np.abs(rule.X).max(axis=0)
        if sizes.max() >= 2.0**500:
            raise ValueError(
                f"This {self.name} has a training value of {sizes.max():.3g}, at which its "
                "distances may overflow. Scale the data, or use VerifiedKNNClassifier."
            )
        # Given singles, its brute force stays in single precision, but under one metric's name.
        singles = self.model._fit_X.dtype == np.float32 and search == "brute"
        singles &= self.model.effective_metric_ != "euclidean"
        precision, underflow = (2.0**-23, 2.0**-50) if singles else (EPS, rule.underflow)
        error = 2 * (width + 4) * precision
        # It skips a ball by the distance to its centre less its radius, and both are rounded.
        # A centre is a mean of rows, but for the rounding of their sum.
        extent = float(size(np.ptp(rule.X, axis=0) + count * EPS * sizes, rule.norm))
        return rule._replace(
            ties_by_row=False,
            model_error=error,
            underflow=underflow,
            expands_squares=search == "brute" and rule.norm == "l2",
            drift=error * extent if search == "ball_tree" else 0.0,
        )
