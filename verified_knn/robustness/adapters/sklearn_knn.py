"""scikit-learn's `KNeighborsClassifier`, and the ways in which it rounds.

It has no public names for its training rows or for the search that it chose. So before the private
ones are read, small models show whether they still hold what they are taken to hold.
"""

from functools import cache
from typing import Any

import numpy as np
import sklearn
from scipy.sparse import issparse
from sklearn.neighbors import KNeighborsClassifier

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn.engine.internal import TRAINING, Table
from verified_knn.estimators import VerifiedKNNClassifier
from verified_knn.estimators.voting import join_outputs
from verified_knn.robustness.adapters.base import NeighborRule
from verified_knn.robustness.adapters.knn import KNNAdapter
from verified_knn.robustness.norms import EPS, size

_SEARCHES = ("brute", "kd_tree", "ball_tree")  # those whose rounding `neighbor_rule` allows for


class SklearnKNNAdapter(KNNAdapter):
    kind = KNeighborsClassifier

    def training_set(self) -> tuple[Floats, Ints]:
        rows, codes, _ = self._fit()
        return Table.read(rows, TRAINING).doubles(TRAINING), codes

    def neighbor_rule(self) -> NeighborRule:
        rule, (rows, _, search) = super().neighbor_rule(), self._fit()
        (count, width), sizes = rule.X.shape, np.abs(rule.X).max(axis=0)
        if sizes.max() >= 2.0**500:
            raise ValueError(
                f"This {self.name} has a training value of {sizes.max():.3g}, at which its "
                "distances may overflow. Scale the data, or use VerifiedKNNClassifier."
            )
        # Given singles, its brute force stays in single precision, but under one metric's name.
        singles = rows.dtype == np.float32 and search == "brute"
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

    def exact_counterpart(self) -> VerifiedKNNClassifier:
        """Fit our classifier on the same rows. It too gives a tied vote to the lowest class."""
        model, (rows, codes, _) = self.model, self._fit()
        classes = model.classes_ if model.outputs_2d_ else [model.classes_]
        columns = zip(classes, codes.reshape(len(codes), -1).T, strict=True)
        exact = VerifiedKNNClassifier(
            model.n_neighbors,
            weights=model.weights,
            algorithm=model.algorithm,
            p=None,
            metric=model.effective_metric_,
            metric_params=model.effective_metric_params_,
            n_jobs=model.n_jobs,
            on_tie="lowest",
        )
        labels = join_outputs([labels[theirs] for labels, theirs in columns])
        return exact.fit(rows if issparse(rows) else self._with_column_names(rows), labels)

    def _fit(self) -> tuple[Any, Ints, str]:
        """The model's training rows as it stores them, their codes, and the name of its search."""
        rows, codes, search = _private_fit(self.model)
        if search not in _SEARCHES or not _are_private_names_as_known():
            raise ValueError(
                f"This {self.name} of scikit-learn {sklearn.__version__} does not keep its rows, "
                "labels or search in a way that verified-knn knows. Fit a VerifiedKNNClassifier "
                "on the same data, or install an earlier scikit-learn."
            )
        return rows, codes, search


def _private_fit(model: Any) -> list[Any]:
    return [getattr(model, name, None) for name in ("_fit_X", "_y", "_fit_method")]


@cache
def _are_private_names_as_known() -> bool:
    """Whether each search keeps a small table's rows as given, their codes, and its own name."""
    X = np.array([[5.1, 0], [-1, 2], [-1, 2], [3, 7]])
    for search in _SEARCHES:
        model = KNeighborsClassifier(1, algorithm=search, leaf_size=1).fit(X, [9, 4, 9, 6])
        rows, codes, name = _private_fit(model)
        if not (np.array_equal(rows, X) and np.array_equal(codes, [2, 0, 2, 1]) and name == search):
            return False
    return True
