"""What the classifier and the regressor share: their arguments, and the neighbour search."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from verified_knn.engine import KNNIndex
from verified_knn.engine.internal import (
    METRIC_OF_NAME,
    METRIC_OF_P,
    Array,
    Floats,
    Ints,
    Table,
    brief,
    require_choice,
    require_whole,
)
from verified_knn.estimators.storage import VersionedPickle

# Every algorithm gives the same answer, so a ball tree can stand for the engine's own choice.
_ALGORITHMS = {"auto": "auto", "ball_tree": "auto", "kd_tree": "kd_tree", "brute": "brute"}


class NeighborsEstimator(VersionedPickle, BaseEstimator):
    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float | None = 2,
        metric: str = "minkowski",
        metric_params: None = None,
        n_jobs: int | None = None,
        decimals: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.decimals = decimals

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> tuple[Floats, Ints] | Ints:
        """The distances and training rows of each query's neighbours, (m, K) each, nearest first.

        With `X=None` each training row is a query, and is not its own neighbour.
        """
        queries = self._queries(X)
        K = self.n_neighbors if n_neighbors is None else n_neighbors
        found = self.index_.searcher.nearest(queries, K)
        return (found.distances, found.rows) if return_distance else found.rows

    def kneighbors_graph(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """A sparse (m, n) matrix: 1 for each neighbour or, for `mode="distance"`, its distance."""
        require_choice("mode", mode, ("connectivity", "distance"))
        distances, rows = self.kneighbors(X, n_neighbors)
        entries = distances.ravel() if mode == "distance" else np.ones(rows.size)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        as_array = get_config().get("sparse_interface") == "sparray"
        return (sparse.csr_array if as_array else sparse.csr_matrix)(
            (entries, rows.ravel(), starts), shape=(len(rows), self.n_samples_fit_)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True  # by making it dense
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "index_")

    def _fit_index(self, X: ArrayLike, targets: Array) -> None:
        """Nothing is stored until all is checked, so a failed fit leaves the old one whole."""
        require_whole("n_neighbors", self.n_neighbors, 1)
        require_choice("algorithm", self.algorithm, tuple(_ALGORITHMS))
        self._is_weighted()
        index = KNNIndex(
            X,
            self._metric(),
            self.n_jobs,
            algorithm=_ALGORITHMS[self.algorithm],
            leaf_size=self.leaf_size,
            decimals=self.decimals,
        )
        if len(targets) != index.shape[0]:
            raise ValueError(
                f"X has {index.shape[0]} rows but y has {len(targets)}: inconsistent numbers of "
                "samples. Each row needs its own label."
            )
        validate_data(self, X, skip_check_array=True)  # records the column names
        self.index_, self.effective_metric_ = index, index.metric
        self.n_samples_fit_, self.n_features_in_ = index.shape

    def _require_target(self, y: object) -> None:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )

    def _metric(self) -> str:
        if self.metric_params:
            raise ValueError(
                f"metric_params={brief(self.metric_params)} is not offered: the exact metrics take "
                "no parameters. To weight the columns, scale them first."
            )
        require_choice("metric", self.metric, ("minkowski", *METRIC_OF_NAME))
        if self.metric != "minkowski":
            return METRIC_OF_NAME[self.metric].name
        if self.p not in tuple(METRIC_OF_P):
            offered = ", ".join(map(str, sorted(METRIC_OF_P)))
            raise ValueError(f"p={brief(self.p)} is not offered. Use {offered}.")
        return METRIC_OF_P[self.p].name

    def _is_weighted(self) -> bool:
        if self.weights is not None:
            require_choice("weights", self.weights, ("uniform", "distance"))
        return self.weights == "distance"

    def _queries(self, X: ArrayLike | None) -> Table | None:
        """The queries, read as the training data was."""
        if not hasattr(self, "index_"):
            check_is_fitted(self)
        self.index_.n_jobs = self.n_jobs  # as in scikit-learn, it may be set after the fit
        if X is None:
            return None
        # scikit-learn's check takes longer than a search, so it runs only if names are in play.
        named = hasattr(self, "feature_names_in_") or not isinstance(X, np.ndarray | list)
        if named and not isinstance(X, Table):
            validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=False)
        return self.index_.searcher.schema.read(X, estimator=self)
