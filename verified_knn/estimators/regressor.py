"""`VerifiedKNNRegressor`."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from verified_knn.engine.internal import Floats, as_array, distance_weights, require_unmasked
from verified_knn.estimators.base import NeighborsEstimator


class VerifiedKNNRegressor(RegressorMixin, NeighborsEstimator):
    """`KNeighborsRegressor` with exact neighbours. The mean of their targets is taken in doubles.

    The arguments are those of `VerifiedKNNClassifier`, without `on_tie` and `abstain`.

    Attributes:
        targets_: The training targets, (n,) or (n, outputs).
        index_: The `KNNIndex` of the training rows.

    Examples:
        >>> VerifiedKNNRegressor(n_neighbors=2).fit([[0], [1], [5]], [1, 2, 9]).predict([[0.4]])
        array([1.5])
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Index a copy of X (n, d), with targets y (n,) or (n, outputs)."""
        self._require_target(y)
        require_unmasked(y, "the targets y")
        given = np.asarray(y)
        table = as_array(given[:, None] if given.ndim == 1 else given, "the targets y")
        targets = table.astype(np.float64).reshape(given.shape)
        self._fit_index(X, targets)
        self.targets_ = targets
        return self

    def predict(self, X: ArrayLike | None) -> Floats:
        """(m,) or (m, outputs). `X=None` is leave-one-out."""
        queries, searcher = self._queries(X), self.index_.searcher
        found = searcher.nearest(queries, self.n_neighbors)
        weights = distance_weights(searcher, queries, found) if self._is_weighted() else None
        return np.asarray(np.average(self.targets_[found.rows], 1, _along(weights, self.targets_)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _along(weights: Floats | None, targets: Floats) -> Floats | None:
    """The weights (m, K), repeated for each output."""
    if weights is None or targets.ndim == 1:
        return weights
    return np.broadcast_to(weights[..., None], (*weights.shape, targets.shape[1]))
