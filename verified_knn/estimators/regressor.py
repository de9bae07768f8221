"""The regressors: of the K nearest rows, and of all rows within a radius."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from verified_knn._runtime.arrays import Array, Ints
from verified_knn.engine import RadiusGraph
from verified_knn.engine.internal import Model, Nearest, as_array, require_unmasked
from verified_knn.estimators.base import (
    SupervisedEstimator,
    Weights,
    without_rows,
)
from verified_knn.estimators.metric import MetricArgument
from verified_knn.estimators.queries import NearestQueries, RadiusQueries, describe_outliers


class NeighborsRegressor(RegressorMixin, SupervisedEstimator):
    """The base of the regressors, which keeps a target for each row."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Index the training rows.

        Args:
            X: The rows (n, d), which are copied.
            y: Their targets, (n,) or (n, outputs).
        """
        targets = self._read_targets(y)
        self._fit_index(X, targets)
        self.targets_ = targets
        return self

    def _read_targets(self, y: ArrayLike) -> Array:
        self._check_weights_and_target(y)
        require_unmasked(y, "the targets y")
        given = np.asarray(y)
        table = as_array(given[:, None] if given.ndim == 1 else given, "the targets y")
        dtype = np.float32 if given.dtype == np.float32 else np.float64
        if (is_beyond := abs(table) > np.finfo(np.float64).max).any():
            raise ValueError(
                f"Row {is_beyond.any(axis=1).argmax()} of the targets y is beyond the largest "
                "double, and means are taken in doubles. Scale y."
            )
        return table.astype(dtype).reshape(given.shape)

    def _add_examples(self, X: ArrayLike, y: ArrayLike) -> None:
        targets = self._read_targets(y)
        self._add_rows(X, targets)
        if targets.shape[1:] != self.targets_.shape[1:]:
            raise ValueError(
                f"y has shape {targets.shape}, but the targets so far have shape "
                f"{self.targets_.shape}. Only the number of rows may differ."
            )
        if len(targets):
            self.targets_ = np.concatenate([self.targets_, targets])

    def _drop_targets(self, positions: Ints) -> None:
        self.targets_ = without_rows(self.targets_, positions)

    def _means(self, queries: Any, found: Nearest | RadiusGraph) -> Array:
        means = Model(self.index_.searcher).means(queries, found, self._weighting(), self.targets_)
        return means.astype(self.targets_.dtype, copy=False)


class VerifiedKNNRegressor(NeighborsRegressor, NearestQueries):
    """`KNeighborsRegressor` with exact neighbours. The mean of their targets is taken in doubles.

    `n_neighbors`, `weights`, `algorithm`, `leaf_size`, `p`, `metric`, `metric_params`, `n_jobs` and
    `decimals` are as for `VerifiedKNNClassifier`.

    Attributes:
        targets_: The target of each row of `index_.data`, (n,) or (n, outputs). They and the
            predictions are float32 if y was, and otherwise float64.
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
        metric: MetricArgument = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        decimals: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, p, metric, metric_params, n_jobs, decimals)
        self.n_neighbors = n_neighbors
        self.weights = weights

    def predict(self, X: ArrayLike | None, *, groups: ArrayLike | None = None) -> Array:
        """Return the mean target of each query's neighbours, (m,) or (m, outputs).

        Args:
            X: The queries (m, d). With None each training row is a query, and is not its own
                neighbour: that is leave-one-out.
            groups: With `X=None`, each training row's group. Its whole group is then left out.
        """
        model = self._snapshot()
        queries = model._queries_for(X, self.n_neighbors, groups)
        return model._means(queries, model.index_.searcher.nearest(queries, self.n_neighbors))


class VerifiedRadiusNeighborsRegressor(NeighborsRegressor, RadiusQueries):
    """`RadiusNeighborsRegressor` with exact neighbours. Their mean target is taken in doubles.

    `weights`, `algorithm`, `leaf_size`, `p`, `metric`, `metric_params`, `n_jobs` and `decimals` are
    as for `VerifiedRadiusNeighborsClassifier`. The attributes are those of `VerifiedKNNRegressor`.

    Args:
        radius: Every row within it counts, and a row at exactly this distance is within it.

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
        metric: MetricArgument = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        decimals: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, p, metric, metric_params, n_jobs, decimals)
        self.radius = radius
        self.weights = weights

    def predict(self, X: ArrayLike | None, *, groups: ArrayLike | None = None) -> Array:
        """Return the mean target of each query's neighbours, or with a warning NaN if it has none.

        Args:
            X: The queries (m, d). With None each training row is a query, and is not its own
                neighbour: that is leave-one-out.
            groups: With `X=None`, each training row's group. Its whole group is then left out.
        """
        model = self._snapshot()
        queries = model._queries(X, groups=groups)
        graph = model._within(queries)
        means = model._means(queries, graph)
        if (alone := np.diff(graph.starts) == 0).any():
            warnings.warn(f"{describe_outliers(alone, self.radius)} Each got NaN.", stacklevel=2)
        return means
