"""The regressors: of the K nearest rows, and of all rows within a radius."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import RegressorMixin

from verified_knn.engine.internal import Array, Voters, as_array, require_unmasked
from verified_knn.estimators.base import NeighborsEstimator, Weights, weighting
from verified_knn.estimators.queries import NearestQueries, RadiusQueries, describe_outliers


class NeighborsRegressor(RegressorMixin, NeighborsEstimator):
    weights: Weights

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Index a copy of X (n, d), with targets y (n,) or (n, outputs)."""
        weighting(self.weights)
        self._require_target(y)
        require_unmasked(y, "the targets y")
        given = np.asarray(y)
        table = as_array(given[:, None] if given.ndim == 1 else given, "the targets y")
        dtype = np.float32 if given.dtype == np.float32 else np.float64
        targets: Array = table.astype(dtype).reshape(given.shape)
        self._fit_index(X, targets)
        self.targets_ = targets
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class VerifiedKNNRegressor(NeighborsRegressor, NearestQueries):
    """`KNeighborsRegressor` with exact neighbours. The mean of their targets is taken in doubles.

    The arguments are those of `VerifiedKNNClassifier`, without `on_tie`, `abstain` and
    `class_weight`.

    Attributes:
        targets_: The training targets, (n,) or (n, outputs). They and the predictions are float32
            if y was, and otherwise float64.
        index_: The `KNNIndex` of the training rows.

    Examples:
        >>> VerifiedKNNRegressor(n_neighbors=2).fit([[0], [1], [5]], [1, 2, 9]).predict([[0.4]])
        array([1.5])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float | None = 2,
        metric: str = "minkowski",
        metric_params: None = None,
        n_jobs: int | None = None,
        decimals: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, p, metric, metric_params, n_jobs, decimals)
        self.n_neighbors = n_neighbors
        self.weights = weights

    def predict(self, X: ArrayLike | None) -> Array:
        """(m,) or (m, outputs). `X=None` is leave-one-out."""
        queries, searcher = self._queries(X), self.index_.searcher
        found = searcher.nearest(queries, self.n_neighbors)
        targets = self.targets_[found.rows].astype(np.float64, copy=False)
        weights = Voters(searcher, queries, found, weighting(self.weights)).weights
        if weights is not None:
            shape = found.rows.shape + (1,) * (targets.ndim - 2)
            weights = np.broadcast_to(weights.reshape(shape), targets.shape)
        return np.asarray(np.average(targets, 1, weights), self.targets_.dtype)


class VerifiedRadiusNeighborsRegressor(NeighborsRegressor, RadiusQueries):
    """`RadiusNeighborsRegressor` with exact neighbours. Their mean target is taken in doubles.

    Args:
        radius: A row at exactly this distance is within it. The other arguments, and the
            attributes, are those of `VerifiedKNNRegressor`.

    Examples:
        >>> VerifiedRadiusNeighborsRegressor(3).fit([[0], [1], [5]], [1, 2, 9]).predict([[4]])
        array([5.5])
    """

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float | None = 2,
        metric: str = "minkowski",
        metric_params: None = None,
        n_jobs: int | None = None,
        decimals: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, p, metric, metric_params, n_jobs, decimals)
        self.radius = radius
        self.weights = weights

    def predict(self, X: ArrayLike | None) -> Array:
        """(m,) or (m, outputs). NaN, with a warning, where no row is within the radius."""
        queries = self._queries(X)
        graph = self._within(queries)
        weights = Voters(self.index_.searcher, queries, graph, weighting(self.weights)).weights
        matrix = sparse.csr_array(
            (np.ones(len(graph.rows)) if weights is None else weights, graph.rows, graph.starts),
            shape=(len(graph.starts) - 1, self.n_samples_fit_),
        )
        totals = matrix.sum(axis=1)
        if (alone := totals == 0).any():
            warnings.warn(f"{describe_outliers(alone, self.radius)} Each got NaN.", stacklevel=2)
        means = (matrix @ self.targets_).T / np.where(alone, np.nan, totals)
        return np.ascontiguousarray(means.T, self.targets_.dtype)
