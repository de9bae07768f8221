"""A metric that scikit-learn computes: its distances, and the tree that can rule rows out."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.metrics import DistanceMetric, pairwise_distances
from sklearn.metrics.pairwise import PAIRWISE_BOOLEAN_FUNCTIONS
from sklearn.neighbors import VALID_METRICS, BallTree, KDTree

from verified_knn._runtime.arguments import brief
from verified_knn._runtime.arrays import Floats, Ints
from verified_knn.estimators.metric import EffectiveMetric

# These obey the triangle inequality, without which a tree loses neighbours.
_IN_TREES = ("minkowski", "seuclidean", "mahalanobis", "haversine", "canberra")
# scikit-learn's estimators take these from `DistanceMetric`, the rest from `pairwise_distances`.
_AS_OBJECTS = (*_IN_TREES, "braycurtis", "sokalmichener")
_OF_GAPS = ("minkowski", "seuclidean", "mahalanobis")  # they read only the differences of two rows
_CALL_COST = 2000  # a call to scikit-learn takes about as long as this many distances
_MOST_TREE_COLUMNS = 15  # for algorithm="auto", as in scikit-learn
_LEAF_SIZE = 30
# A tree's bounds are rounded, so it is asked for a little more than is wanted.
_SLACK = 1e-9  # of the distance and the width of the data; a double rounds by 1e-16
_HAVERSINE_SLACK = 2e-7  # in radians, since arcsin loses half its digits near the antipode
_LEAST_EIGENVALUE = 1e-5  # of VI with a unit diagonal; below it, rounding could pass the slack


def distance_function(metric: EffectiveMetric, rows: Any) -> Callable[[Any, Any], Floats]:
    """A function from m queries and n rows like these to their (m, n) distances.

    Call it from one thread at a time: scikit-learn's Mahalanobis metric keeps a buffer.
    """
    kind, params = metric
    if isinstance(kind, DistanceMetric):
        return lambda queries, rows: np.asarray(kind.pairwise(queries, rows), np.float64)
    if callable(kind) and issparse(rows):
        return partial(pairwise_distances, metric=_checked(metric))
    pairwise: Callable[[Any, Any], Floats]
    if callable(kind):
        pairwise = DistanceMetric.get_metric(_checked(metric)).pairwise
    elif kind in _AS_OBJECTS:
        pairwise = DistanceMetric.get_metric(kind, **params).pairwise
    else:
        # The rows were checked when they were read.
        pairwise = partial(pairwise_distances, metric=kind, ensure_all_finite=False, **params)
    return pairwise


def paired_distances(
    metric: EffectiveMetric, queries: Floats, rows: Floats, owners: Ints, chosen: Ints
) -> Floats:
    """The distance from `queries[owners[i]]` to `rows[chosen[i]]` for each i. The owners rise.

    Each is the very double that `distance_function` gives, though that computes only matrices.
    """
    theirs = rows.take(chosen, 0)
    if callable(metric.metric):
        return np.fromiter(map(_checked(metric), queries.take(owners, 0), theirs), np.float64)
    pairwise, values = distance_function(metric, rows), np.empty(len(chosen))
    if len(chosen) == 0:
        return values
    if metric.metric in _OF_GAPS:
        return pairwise(queries.take(owners, 0) - theirs, np.zeros((1, rows.shape[1])))[:, 0]
    # A few queries share a call, and each keeps its own part of their matrix.
    step = max(1, int((_CALL_COST * len(queries) / len(chosen)) ** 0.5))
    starts = owners.searchsorted(np.arange(0, len(queries) + step, step)).tolist()
    for first, (start, stop) in zip(
        range(0, len(queries), step), itertools.pairwise(starts), strict=True
    ):
        if start < stop:
            matrix = pairwise(queries[first : first + step], theirs[start:stop])
            values[start:stop] = matrix[owners[start:stop] - first, np.arange(stop - start)]
    return values


def dtype_of(metric: EffectiveMetric) -> type:
    """How the rows are held. To a metric of sets, any value but 0 is true."""
    return np.bool_ if metric.metric in PAIRWISE_BOOLEAN_FUNCTIONS else np.float64


def require_usable(metric: EffectiveMetric, rows: Any, algorithm: str) -> None:
    """Raise a ValueError unless scikit-learn can compute this metric on these rows in this way."""
    kind, params = metric
    if issparse(rows) and not metric.takes_sparse:
        raise ValueError(
            f"Metric {kind!r} not valid for sparse input. scikit-learn computes {metric} only on "
            "dense rows, so pass X.toarray()."
        )
    if algorithm in ("kd_tree", "ball_tree") and not isinstance(kind, DistanceMetric):
        if kind == "minkowski" and params["p"] < 1:
            raise ValueError(
                f'algorithm="{algorithm}" does not support 0 < p < 1 for the Minkowski metric. To '
                'resolve this problem either set p >= 1 or algorithm="brute".'
            )
        in_ball_tree = callable(kind) or kind in VALID_METRICS["ball_tree"]
        if not (in_ball_tree if algorithm == "ball_tree" else _fits_kd_tree(metric)):
            raise ValueError(f"algorithm={algorithm!r} does not take {metric}. Use 'auto'.")
    if kind == "seuclidean" and not np.all(np.asarray(params.get("V", 0), float) > 0):
        raise ValueError(
            "metric='seuclidean' needs a variance above 0 for each column, such as "
            f"metric_params={{'V': X.var(axis=0, ddof=1)}}, but V is {brief(params.get('V'))}."
        )
    if kind == "mahalanobis" and not {"V", "VI"} & params.keys():
        raise ValueError(
            "metric='mahalanobis' needs the covariance V or its inverse VI, such as "
            "metric_params={'V': np.cov(X.T)}."
        )
    if isinstance(kind, str):
        try:
            distance_function(metric, rows)(rows[:1], rows[:1])
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"scikit-learn cannot compute {metric} on rows of {rows.shape[1]} columns: {error}"
            ) from error


class SklearnTree:
    """scikit-learn's tree of the training rows. It finds candidates, and decides nothing."""

    def __init__(self, metric: EffectiveMetric, rows: Floats, leaf_size: int | None) -> None:
        kind, params = (_checked(metric), {}) if callable(metric.metric) else metric
        build = KDTree if _fits_kd_tree(metric) else BallTree
        self._tree = build(rows, leaf_size or _LEAF_SIZE, kind, **params)
        self._on_sphere = kind == "haversine"
        width = distance_function(metric, rows)(rows[:1], rows).max()
        self._slack = _HAVERSINE_SLACK if self._on_sphere else _SLACK * width

    @staticmethod
    def suits(metric: EffectiveMetric, rows: Any, algorithm: str) -> bool:
        """Whether a tree is wanted for these rows, and would lose no neighbour."""
        kind, params = metric
        is_wide = algorithm == "auto" and rows.shape[1] > _MOST_TREE_COLUMNS
        if algorithm == "brute" or is_wide or issparse(rows):
            return False
        if kind == "minkowski":
            return bool(params["p"] >= 1)
        if kind == "mahalanobis":
            return _is_well_conditioned(params["V"] if params.get("VI") is None else params["VI"])
        return callable(kind) or kind in _IN_TREES

    def nearest(self, queries: Floats, count: int) -> Any:
        """Roughly the distances and rows of each query's nearest, as two (m, count) arrays."""
        return self._tree.query(queries, count)

    def within(self, queries: Floats, limits: Floats) -> Any:
        """For each query, an array of roughly the rows within its limit."""
        return self._tree.query_radius(queries, limits)

    def widen(self, distances: Floats) -> Floats:
        """Limits within which the tree is sure to find every row at up to these distances."""
        with np.errstate(over="ignore"):
            limits = distances * (1 + _SLACK) + self._slack
        # The tree compares sines of half the angle, which fall again beyond the antipode.
        return np.where(limits < (np.pi if self._on_sphere else np.inf), limits, np.inf)


def _fits_kd_tree(metric: EffectiveMetric) -> bool:
    return metric.metric == "minkowski" and metric.params["w"] is None


def _is_well_conditioned(given: Any) -> bool:
    """Whether a matrix is positive definite by a clear margin, whatever the columns' units."""
    matrix = np.asarray(given, np.float64)
    if not (np.isfinite(matrix).all() and (matrix.diagonal() > 0).all()):
        return False
    scales = np.sqrt(matrix.diagonal())
    scaled = (matrix + matrix.T) / 2 / scales / scales[:, None]
    return bool(np.linalg.eigvalsh(scaled)[0] > _LEAST_EIGENVALUE)


def _checked(metric: EffectiveMetric) -> Callable[[Any, Any], float]:
    """The user's function with its parameters. A tree would swallow a bad result, so it raises."""
    function = partial(metric.metric, **metric.params)

    def distance(a: Any, b: Any) -> float:
        result = function(a, b)
        try:
            if 0 <= (value := float(result)) < np.inf:
                return value
        except (TypeError, ValueError):
            pass
        raise ValueError(
            f"{metric} returned {brief(result)} for the points {brief(a)} and {brief(b)}. A "
            "distance must be a finite number, 0 or more."
        )

    return distance
