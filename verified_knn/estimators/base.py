"""What all the estimators share: their arguments, their index, reading queries, and changing rows.

`partial_fit` and `forget` change a shallow copy, whose attributes then replace the estimator's in
one step. A method that reads several attributes works on a shallow copy too. So a refused change
leaves no trace, and another thread sees the estimator before a change or after it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Lock
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.neighbors import BallTree, KDTree
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from verified_knn._runtime.arguments import brief, require_choice, require_whole, thread_count
from verified_knn._runtime.arrays import Array, Floats, Ints
from verified_knn.engine import KNNIndex
from verified_knn.engine.internal import (
    QUERIES,
    Model,
    Table,
    Weighting,
    index_over,
    read_groups,
    reserve_for_estimator,
)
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
_NAMELESS = (np.ndarray, list)  # types of X that have no column names
_FEW_GAPS = 256  # up to one gap in this many rows, copying the runs between them is quickest


def has_points(estimator: Any) -> bool:
    """Return True, or raise the `AttributeError` that hides `partial_fit` and `forget`."""
    if PRECOMPUTED in (estimator.metric, getattr(estimator, "effective_metric_", None)):
        raise AttributeError("With metric='precomputed' the rows cannot change. Call `fit` again.")
    return True


class NeighborsEstimator(VersionedPickle, BaseEstimator):
    """The base of every estimator. It builds `index_` from the arguments, and keeps it current."""

    fit: Callable[..., Any]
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

    @available_if(has_points)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Add training rows under the next ids. The first call is `fit`.

        Args:
            X: The rows to add (m, d), which are copied.
            y: Their targets, for a regressor. A search or a transformer does not use it.
        """
        with self._change() as draft:
            if hasattr(draft, "index_"):
                draft._add_examples(X, y)
            else:
                draft.fit(X, y)
        return self

    @available_if(has_points)  # type: ignore[untyped-decorator]
    def forget(self, ids: ArrayLike) -> Self:
        """Remove training rows, with their labels or targets. The others keep their ids.

        Args:
            ids: One id or several. If any is not in `index_.ids`, or no row would be left, nothing
                is removed.
        """
        check_is_fitted(self)
        with self._change() as draft:
            searcher, positions = draft.index_.searcher.remove(ids)
            if len(searcher) == 0:
                raise ValueError(
                    f"Forgetting these {len(positions):,} rows would leave none, and a fitted "
                    "estimator needs one. Add the new rows first, or call `fit`."
                )
            draft._set_index(index_over(searcher, draft.index_))
            draft._drop_targets(positions)
        return self

    def warm_up(self) -> Self:
        """Compile all that a search, a vote or a change can need, so that no later call waits."""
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
        """Raise a `ValueError` for a bad argument. A subclass adds the checks of its own."""
        require_choice("algorithm", self.algorithm, tuple(_ALGORITHMS))
        if self.leaf_size is not None:
            require_whole("leaf_size", self.leaf_size, 1)
        thread_count(self.n_jobs)

    def _fit_index(self, X: Any, targets: Array | None = None) -> None:
        """Index the rows X. All is checked before anything is stored, so an error keeps the fit."""
        self._check_arguments()
        metric = effective_metric(self.metric, self.p, self.metric_params)
        if isinstance(X, NeighborsEstimator | BallTree | KDTree):
            X = _rows_of(X, metric)
        index = self._index(X, metric)
        _require_one_for_each(index.shape[0], targets)
        warn_about_p(metric, self.p, self.metric_params)
        validate_data(self, X, skip_check_array=True)  # records the column names
        self._set_index(index)
        self.effective_metric_, self.effective_metric_params_ = metric
        self.n_features_in_ = index.shape[1]

    def _index(
        self, X: ArrayLike, metric: EffectiveMetric
    ) -> KNNIndex | ComputedIndex | PrecomputedIndex:
        if metric.is_exact:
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

    def _queries(
        self, X: ArrayLike | None, name: str = QUERIES, *, groups: ArrayLike | None = None
    ) -> Any:
        """Check X, and return it as the searcher takes queries. `X=None` is leave-one-out."""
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

    def _snapshot(self) -> Self:
        """Return a shallow copy of the estimator, which no later change will touch."""
        twin = object.__new__(type(self))
        twin.__dict__ = vars(self).copy()
        return twin

    @contextmanager
    def _change(self) -> Iterator[Self]:
        """Yield a copy to change. If the block succeeds, its attributes become the estimator's."""
        with self.__dict__.setdefault("_changing", Lock()):
            # `before` keeps the old values alive, since freeing one could let another thread in.
            before, draft = vars(self).copy(), self._snapshot()
            yield draft
            changed = {n: it for n, it in vars(draft).items() if before.get(n, before) is not it}
            self.__dict__.update(changed)

    def _set_index(self, index: Any) -> None:
        reserve_for_estimator(index)
        self.index_, self.n_samples_fit_ = index, index.shape[0]

    def _add_examples(self, X: ArrayLike, y: Any) -> None:
        """Add the rows X to this draft. An estimator with labels or targets adds those too."""
        self._add_rows(X)

    def _add_rows(self, X: ArrayLike, targets: Array | None = None) -> None:
        if X is None:
            raise ValueError("partial_fit needs the rows to add, but X is None.")
        table = self._queries(X, "the added rows")
        _require_one_for_each(len(table), targets)
        self._set_index(index_over(self.index_.searcher.add(table), self.index_))

    def _drop_targets(self, positions: Ints) -> None:
        """Remove the labels or targets at these rising positions, if the estimator has any."""


class SupervisedEstimator(NeighborsEstimator):
    """The base of the classifiers and the regressors, which take a y and have `weights`."""

    weights: Weights

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _weighting(self) -> Weighting:
        return weighting(self.weights, self.effective_metric_)

    def _check_weights_and_target(self, y: object) -> None:
        weighting(self.weights, self.metric)
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if issparse(y):
            raise ValueError("A sparse y is not offered. Pass y.toarray().")


def weighting(weights: Weights, metric: object = None) -> Weighting:
    """Check the argument `weights` against a metric's name, and return the engine's form of it."""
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


def without_rows(values: Array, positions: Ints) -> Array:
    """Return `np.delete(values, positions, axis=0)`, for positions that rise."""
    if len(positions) * _FEW_GAPS > len(values):
        return np.delete(values, positions, axis=0)
    gaps = positions.tolist()
    runs = zip([-1, *gaps], [*gaps, len(values)], strict=True)
    return np.concatenate([values[gap + 1 : stop] for gap, stop in runs])


def _require_one_for_each(rows: int, targets: Array | None) -> None:
    if targets is not None and len(targets) != rows:
        raise ValueError(
            f"X has {rows} rows but y has {len(targets)}: inconsistent numbers of "
            "samples. Each row needs its own label."
        )


def _rows_of(search: Any, metric: EffectiveMetric) -> Any:
    """Return the rows of a fitted search, which scikit-learn's `fit` takes in place of X."""
    if isinstance(search, NeighborsEstimator):
        check_is_fitted(search)
        if search.effective_metric_ == metric.metric != PRECOMPUTED:
            searcher = search.index_.searcher
            return searcher.table if isinstance(search.index_, KNNIndex) else searcher.rows
    elif not metric.is_exact or metric.metric in map(name_of_object, search.__getstate__()):
        return np.asarray(search.data)
    raise ValueError(
        f"X is a {type(search).__name__}, which can stand for its rows only if it has points "
        f"under this estimator's metric, {metric.metric!r}. Pass the rows themselves."
    )
