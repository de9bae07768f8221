"""What all the estimators share: the arguments of the search, its index, and reading queries."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.neighbors import BallTree, KDTree
from sklearn.utils.validation import check_is_fitted, validate_data

from verified_knn._runtime.arguments import brief, require_choice, require_whole, thread_count
from verified_knn._runtime.arrays import Array, Floats
from verified_knn.engine import KNNIndex
from verified_knn.engine.internal import QUERIES, Model, Table, Weighting, read_groups
from verified_knn.estimators.changes import ChangingRows, require_one_for_each
from verified_knn.estimators.computed import ComputedIndex
from verified_knn.estimators.metric import (
    PRECOMPUTED,
    EffectiveMetric,
    MetricArgument,
    effective_metric,
    is_signed,
    name_of_object,
    warn_about_p,
)
from verified_knn.estimators.precomputed import PrecomputedIndex
from verified_knn.estimators.storage import VersionedPickle

Weights: TypeAlias = str | Callable[[Floats], Any] | None

# Every algorithm gives the same answer, so a ball tree can stand for the engine's own choice.
_ALGORITHMS = {"auto": "auto", "ball_tree": "auto", "kd_tree": "kd_tree", "brute": "brute"}
_NAMELESS = (np.ndarray, list)


class NeighborsEstimator(ChangingRows, VersionedPickle, BaseEstimator):
    index_: Any  # a KNNIndex, a ComputedIndex or a PrecomputedIndex
    _derived: ClassVar[tuple[str, ...]] = ("_changing",)

    def __init__(
        self,
        algorithm: str,
        leaf_size: int | None,
        p: float | None,
        metric: MetricArgument,
        metric_params: dict[str, Any] | None,
        n_jobs: int | None,
        decimals: int | None,
    ) -> None:
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.decimals = decimals

    def warm_up(self) -> Self:
        """Compile all that its searches, votes and changes can need, so that none of them waits."""
        check_is_fitted(self)
        Model(self.index_.searcher).warm_up()
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        with suppress(ValueError):  # a bad argument is for `fit` to refuse
            metric = effective_metric(self.metric, self.p, self.metric_params)
            tags.input_tags.sparse = metric.takes_sparse
        # Cross-validation then takes the columns of the training rows alone.
        tags.input_tags.pairwise = isinstance(self.metric, str) and self.metric == PRECOMPUTED
        tags.input_tags.positive_only = tags.input_tags.pairwise
        tags.input_tags.allow_nan = isinstance(self.metric, str) and self.metric == "nan_euclidean"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "index_")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if hasattr(self, "index_"):
            self._set_index(self.index_)
            # Older pickles lack it.
            self.effective_metric_params_ = getattr(self, "effective_metric_params_", {})

    def _check_arguments(self) -> None:
        """Each subclass adds the checks of its own arguments."""
        require_choice("algorithm", self.algorithm, tuple(_ALGORITHMS))
        if self.leaf_size is not None:
            require_whole("leaf_size", self.leaf_size, 1)
        thread_count(self.n_jobs)

    def _fit_index(self, X: Any, targets: Array | None = None) -> None:
        """Nothing is stored until all is checked, so a failed fit leaves the old one whole."""
        self._check_arguments()
        metric = effective_metric(self.metric, self.p, self.metric_params)
        if isinstance(X, NeighborsEstimator | BallTree | KDTree):
            X = _rows_of(X, metric)
        index = self._index(X, metric)
        require_one_for_each(index.shape[0], targets)
        warn_about_p(metric, self.p, self.metric_params)
        validate_data(self, X, skip_check_array=True)  # records the column names
        self._set_index(index)
        self.effective_metric_, self.effective_metric_params_ = metric
        self.n_features_in_ = index.shape[1]

    def _index(
        self, X: ArrayLike, metric: EffectiveMetric
    ) -> KNNIndex | ComputedIndex | PrecomputedIndex:
        if metric.is_engines:
            return KNNIndex(
                X,
                metric.metric,
                self.n_jobs,
                algorithm=_ALGORITHMS[self.algorithm],
                leaf_size=self.leaf_size,
                decimals=self.decimals,
            )
        if self.decimals is not None:
            raise ValueError(
                f"decimals={brief(self.decimals)} is not offered with {metric}, whose distances "
                "the engine does not compute. They are compared as given: to make them exact, pass "
                "whole numbers of the last place with metric='precomputed'."
            )
        if metric.metric == PRECOMPUTED:
            return PrecomputedIndex(X)
        return ComputedIndex(X, metric, self.algorithm, self.leaf_size)

    def _require_target(self, y: object) -> None:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if issparse(y):
            raise ValueError("A sparse y is not offered. Pass y.toarray().")

    def _queries(
        self, X: ArrayLike | None, name: str = QUERIES, *, groups: ArrayLike | None = None
    ) -> Any:
        """The queries as the searcher takes them. `X=None` is leave-one-out."""
        if not hasattr(self, "index_"):
            check_is_fitted(self)
        searcher = self.index_.searcher
        searcher.n_jobs = self.n_jobs  # as in scikit-learn, it may be set after the fit
        if groups is not None:
            return read_groups(groups, searcher.ids, X is not None)
        if X is None:
            return None
        # scikit-learn's check takes longer than a search, so it runs only if names are in play.
        named = hasattr(self, "feature_names_in_") or not isinstance(X, _NAMELESS)
        if named and not isinstance(X, Table):
            validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=False)
        if isinstance(self.index_, PrecomputedIndex):
            return self.index_.read(X, self)
        if isinstance(self.index_, ComputedIndex):
            return searcher.read(X, name, self)
        return searcher.schema.read(X, name, self)


def weighting(weights: Weights, metric: object = None) -> Weighting:
    """The argument `weights`, as the engine takes it. It must suit the `metric` of this name."""
    if weights is None or (isinstance(weights, str) and weights in ("uniform", "distance")):
        if weights == "distance" and is_signed(metric):
            raise ValueError(
                f"metric={metric!r} gives distances that may be negative, so weights='distance' "
                "cannot weigh by their reciprocals. Use 'uniform' or a function."
            )
        return weights == "distance"
    if not callable(weights):
        raise ValueError(
            f"weights={brief(weights)} is not offered. Use 'uniform', 'distance' or a function."
        )
    return weights


def _rows_of(search: Any, metric: EffectiveMetric) -> Any:
    """The rows of a fitted search, which scikit-learn's `fit` takes in place of X."""
    if isinstance(search, NeighborsEstimator):
        check_is_fitted(search)
        if search.effective_metric_ == metric.metric != PRECOMPUTED:
            searcher = search.index_.searcher
            return searcher.table if isinstance(search.index_, KNNIndex) else searcher.rows
    elif not metric.is_engines or metric.metric in map(name_of_object, search.__getstate__()):
        return np.asarray(search.data)
    raise ValueError(
        f"X is a {type(search).__name__}, which can stand for its rows only if it has points "
        f"under this estimator's metric, {metric.metric!r}. Pass the rows themselves."
    )
