"""Search under a metric that scikit-learn computes, in place of `KNNIndex`.

The distances go to the engine's `PrecomputedSearcher` a block at a time. One function computes all
that are compared or reported, so a tree changes only how many of them are needed.
"""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from threading import Lock
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.metrics import DistanceMetric, pairwise_distances
from sklearn.metrics.pairwise import PAIRWISE_BOOLEAN_FUNCTIONS
from sklearn.neighbors import VALID_METRICS, BallTree, KDTree
from sklearn.utils import check_array

from verified_knn._runtime.arguments import brief, require_format, thread_count
from verified_knn._runtime.arrays import Floats, Ints
from verified_knn._runtime.memory import require_memory
from verified_knn.engine.internal import (
    BLOCK_CELLS,
    TRAINING,
    DistanceBlock,
    PrecomputedSearcher,
    RowIds,
    require_unmasked,
)
from verified_knn.estimators.metric import EffectiveMetric

_FORMAT = 1
_SPARE = 2  # rows asked of a tree beyond the K-th, which usually show where its ties end
_MOST_CANDIDATES = 2**23  # that a tree could return at once, if every row were one
_FEWEST_QUERIES = 32  # in a block, since scikit-learn prepares the training rows anew for each
_MOST_CELLS = 2**22  # in a block, unless one query has more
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


def _distance_function(metric: EffectiveMetric, rows: Any) -> Callable[[Any, Any], Floats]:
    """Return a function from m queries and n rows like these to their (m, n) distances.

    Call it from one thread at a time: scikit-learn's Mahalanobis metric keeps a buffer.
    """
    kind, params = metric
    if isinstance(kind, DistanceMetric):
        return lambda queries, rows: np.asarray(kind.pairwise(queries, rows), np.float64)
    if callable(kind) and sparse.issparse(rows):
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


def _paired_distances(
    metric: EffectiveMetric, queries: Floats, rows: Floats, owners: Ints, chosen: Ints
) -> Floats:
    """Return each distance from `queries[owners[i]]` to `rows[chosen[i]]`. The owners must rise.

    Each is the very double that `_distance_function` gives, though that computes only matrices.
    """
    theirs = rows.take(chosen, 0)
    if callable(metric.metric):
        return np.fromiter(map(_checked(metric), queries.take(owners, 0), theirs), np.float64)
    pairwise, values = _distance_function(metric, rows), np.empty(len(chosen))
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


def _require_usable(metric: EffectiveMetric, rows: Any, algorithm: str) -> None:
    """Raise a ValueError unless scikit-learn can compute this metric on these rows in this way."""
    kind, params = metric
    if sparse.issparse(rows) and not metric.takes_sparse:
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
            _distance_function(metric, rows)(rows[:1], rows[:1])
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"scikit-learn cannot compute {metric} on rows of {rows.shape[1]} columns: {error}"
            ) from error


class SklearnTree:
    """scikit-learn's tree of the training rows. It finds candidates, and decides nothing.

    Its searches `nearest` and `within` round their bounds, so ask them for what `widen` returns.
    """

    def __init__(self, metric: EffectiveMetric, rows: Floats, leaf_size: int | None) -> None:
        kind, params = (_checked(metric), {}) if callable(metric.metric) else metric
        build = KDTree if _fits_kd_tree(metric) else BallTree
        tree = build(rows, leaf_size or _LEAF_SIZE, kind, **params)
        self.nearest, self.within = tree.query, tree.query_radius
        self._on_sphere = kind == "haversine"
        width = _distance_function(metric, rows)(rows[:1], rows).max()
        self._slack = _HAVERSINE_SLACK if self._on_sphere else _SLACK * width

    @staticmethod
    def suits(metric: EffectiveMetric, rows: Any, algorithm: str) -> bool:
        """Return whether a tree is wanted for these rows, and would lose no neighbour."""
        kind, params = metric
        is_wide = algorithm == "auto" and rows.shape[1] > _MOST_TREE_COLUMNS
        if algorithm == "brute" or is_wide or sparse.issparse(rows):
            return False
        if kind == "minkowski":
            return bool(params["p"] >= 1)
        if kind == "mahalanobis":
            return _is_well_conditioned(params["V"] if params.get("VI") is None else params["VI"])
        return callable(kind) or kind in _IN_TREES

    def widen(self, distances: Floats) -> Floats:
        """Return limits within which the tree is sure to find every row at these distances."""
        with np.errstate(over="ignore"):
            limits = distances * (1 + _SLACK) + self._slack
        # The tree compares sines of half the angle, which fall again beyond the antipode.
        return np.where(limits < (np.pi if self._on_sphere else np.inf), limits, np.inf)


def _fits_kd_tree(metric: EffectiveMetric) -> bool:
    return metric.metric == "minkowski" and metric.params["w"] is None


def _is_well_conditioned(given: Any) -> bool:
    """Return whether a matrix is clearly positive definite, whatever the columns' units."""
    matrix = np.asarray(given, np.float64)
    if not (np.isfinite(matrix).all() and (matrix.diagonal() > 0).all()):
        return False
    scales = np.sqrt(matrix.diagonal())
    scaled = (matrix + matrix.T) / 2 / scales / scales[:, None]
    return bool(np.linalg.eigvalsh(scaled)[0] > _LEAST_EIGENVALUE)


def _checked(metric: EffectiveMetric) -> Callable[[Any, Any], float]:
    """Bind the user's function to its parameters, and raise on a bad result, as no tree does."""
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


class ComputedIndex:
    """An estimator's `index_`: a copy of the training rows. It is pickled without its tree."""

    def __init__(
        self, X: Any, metric: EffectiveMetric, algorithm: str, leaf_size: int | None
    ) -> None:
        rows = _read_rows(X, TRAINING, metric, fewest=1)
        _require_usable(metric, rows, algorithm)
        self.searcher = ComputedSearcher(rows, metric, algorithm, leaf_size)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.searcher), self.searcher.rows.shape[1]

    @property
    def ids(self) -> Ints:
        """The id of each row, rising."""
        return self.searcher.ids.all.copy()

    def __repr__(self) -> str:
        return f"<{len(self.searcher):,} rows under {self.searcher.metric}>"

    def __getstate__(self) -> dict[str, Any]:
        searcher = self.searcher
        return {
            "format": _FORMAT,
            "rows": searcher.rows,
            "metric": tuple(searcher.metric),
            "options": searcher.options,
            "ids": self.ids,
            "next_id": searcher.ids.next_id,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_format(type(self).__name__, state, _FORMAT)
        ids = RowIds(len(state["ids"]), state["next_id"], state["ids"])
        metric, (algorithm, leaf_size) = EffectiveMetric(*state["metric"]), state["options"]
        self.searcher = ComputedSearcher(state["rows"], metric, algorithm, leaf_size, ids)


class ComputedSearcher(PrecomputedSearcher):
    """The training rows and their metric. `add` and `remove` build another, with a new tree."""

    n_jobs: int | None = None

    def __init__(
        self,
        rows: Any,
        metric: EffectiveMetric,
        algorithm: str,
        leaf_size: int | None,
        ids: RowIds | None = None,
    ) -> None:
        self.rows, self.metric, self.options = rows, metric, (algorithm, leaf_size)
        has_tree = rows.shape[0] > 0 and SklearnTree.suits(metric, rows, algorithm)
        self.tree = SklearnTree(metric, rows, leaf_size) if has_tree else None
        # scikit-learn's Mahalanobis metric keeps a buffer, which threads must not share.
        has_buffer = metric.metric == "mahalanobis" or hasattr(metric.metric, "pairwise")
        self.lock = Lock() if has_buffer else None
        super().__init__(ComputedDistances(rows, self), ids)

    def read(self, X: Any, name: str, estimator: object) -> "ComputedDistances":
        """Check the queries X, which errors call `name`, and return them for a search."""
        queries = _read_rows(X, name, self.metric, fewest=0)
        if queries.shape[1] != self.rows.shape[1]:
            raise ValueError(
                f"X has {queries.shape[1]} features, but {type(estimator).__name__} is expecting "
                f"{self.rows.shape[1]} features as input."
            )
        # The metric gets two rows of one kind.
        if sparse.issparse(self.rows):
            queries = type(self.rows)(queries)
        elif sparse.issparse(queries):
            require_memory(8 * queries.shape[0] * queries.shape[1], f"making {name} dense")
            queries = queries.toarray()
        return ComputedDistances(queries, self)

    def add(self, added: "ComputedDistances") -> Self:
        """Return a searcher that also has these rows, which `read` has read, under the next ids."""
        stack = sparse.vstack if sparse.issparse(self.rows) else np.vstack
        rows, ids = stack([self.rows, added.queries]), self.ids.with_more(len(added))
        return type(self)(rows, self.metric, *self.options, ids)

    def remove(self, given: Any) -> tuple[Self, Ints]:
        """Return a searcher without the rows of the `given` ids, and their positions, rising."""
        positions = self.ids.read(given)
        rows = self.rows[np.delete(np.arange(len(self)), positions)]
        ids = self.ids.without(positions).renumbered()
        return type(self)(rows, self.metric, *self.options, ids), positions

    def in_threads(self, work: Callable[..., Any], *arrays: Any, **options: Any) -> list[Any]:
        """Split the rows of `arrays` among the threads, and return `work` of each part in order."""
        count = arrays[0].shape[0]
        threads = 1 if self.lock else min(thread_count(self.n_jobs), count)
        if threads <= 1:
            with self.lock or nullcontext():
                return [work(*arrays, **options)]
        parts = ([it[run] for it in arrays] for run in _runs(count, -(-count // threads)))
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(lambda part: work(*part, **options), parts))


class ComputedDistances:
    """The `DistanceSource` for some queries, computed on demand. A NaN counts as missing."""

    def __init__(self, queries: Any, searcher: ComputedSearcher) -> None:
        self.queries, self._searcher, self._rows = queries, searcher, searcher.rows
        self._pairwise = _distance_function(searcher.metric, searcher.rows)
        n = max(self._rows.shape[0], 1)
        self._step = max(BLOCK_CELLS // n, min(_FEWEST_QUERIES, _MOST_CELLS // n), 1)
        self._last_run: tuple[int, Floats] | None = None

    def __len__(self) -> int:
        return int(self.queries.shape[0])

    def nearest(self, count: int) -> Iterator[DistanceBlock]:
        tree = self._searcher.tree
        if tree is not None and count + _SPARE <= len(self._searcher) // 2:
            yield from self._blocks(self._nearest_candidates(tree, count))
            return
        for run in _runs(len(self), self._step):
            dense = self._all_distances(run)
            # NaN sorts last. A query with too few distances keeps them all, to be counted.
            limits = np.fmin(np.partition(dense, count - 1)[:, count - 1], np.inf)
            yield self._checked(DistanceBlock.up_to(run, dense, limits))

    def within(self, radii: Floats) -> Iterator[DistanceBlock]:
        if (tree := self._searcher.tree) is not None:
            yield from self._blocks(self._candidates_within(tree, self.queries, tree.widen(radii)))
            return
        for run in _runs(len(self), self._step):
            yield self._checked(DistanceBlock.up_to(run, self._all_distances(run), radii[run]))

    def at(self, i: int, rows: Ints) -> Floats:
        if self._searcher.metric.metric != "nan_euclidean":
            with self._searcher.lock or nullcontext():
                return np.asarray(self._pairwise(self.queries[i : i + 1], self._rows[rows])[0])
        # Its matrix products round by their shape, so only the same run gives the same distances.
        start, last = i - i % self._step, self._last_run
        if last is None or last[0] != start:
            last = self._last_run = start, self._all_distances(slice(start, start + self._step))
        return np.asarray(last[1][i - start, rows])

    def why_missing(self, i: int, count: str) -> str:
        return (
            f"query {i} has only {count}: for the rest, {self._searcher.metric} gives NaN. A row "
            "at no distance is not a neighbour, so mend that query, or ask for fewer neighbours."
        )

    def _all_distances(self, run: slice) -> Floats:
        queries = self.queries[run]
        if self._searcher.metric.metric == "nan_euclidean":  # threads would change its rounding
            return self._pairwise(queries, self._rows)
        parts = self._searcher.in_threads(lambda some: self._pairwise(some, self._rows), queries)
        return np.asarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)

    def _nearest_candidates(self, tree: SklearnTree, count: int) -> Iterator[Ints]:
        """Yield for each query rows that include its `count` nearest, and all that tie."""
        for run in _runs(len(self), max(1, BLOCK_CELLS // (count + _SPARE))):
            queries = self.queries[run]
            parts = self._searcher.in_threads(tree.nearest, queries, k=count + _SPARE)
            distances, rows = map(np.concatenate, zip(*parts, strict=True))
            limits = tree.widen(distances[:, count - 1])
            is_open = ~(distances[:, -1] > limits)  # further rows may be within the limit
            longer = self._candidates_within(tree, queries[is_open], limits[is_open])
            for found, needs_more in zip(rows, is_open.tolist(), strict=True):
                yield next(longer) if needs_more else found

    def _candidates_within(
        self, tree: SklearnTree, queries: Floats, limits: Floats
    ) -> Iterator[Ints]:
        """Yield the rows that the tree finds within each query's limit."""
        for run in _runs(len(queries), max(1, _MOST_CANDIDATES // len(self._searcher))):
            for lists in self._searcher.in_threads(tree.within, queries[run], limits[run]):
                yield from lists

    def _blocks(self, candidates: Iterator[Ints]) -> Iterator[DistanceBlock]:
        """Yield the distances to each query's candidates, gathered into blocks."""
        start, cells, lists, width = 0, 0, [], self._rows.shape[1]
        for stop, rows in enumerate(candidates, 1):
            rows.sort()
            lists.append(rows)
            cells += (len(rows) + 1) * width  # the candidates are copied
            if cells >= BLOCK_CELLS or stop == len(self):
                yield self._block(slice(start, stop), lists)
                start, cells, lists = stop, 0, []

    def _block(self, run: slice, lists: list[Ints]) -> DistanceBlock:
        owners, rows = np.arange(len(lists)).repeat(list(map(len, lists))), np.concatenate(lists)
        metric, queries = self._searcher.metric, self.queries[run]
        with self._searcher.lock or nullcontext():
            values = _paired_distances(metric, queries, self._rows, owners, rows)
        block = DistanceBlock(run, owners, rows, values)
        return self._checked(block.only(~np.isnan(values)) if np.isnan(values).any() else block)

    def _checked(self, block: DistanceBlock) -> DistanceBlock:
        if (is_bad := (block.values < 0) | (block.values == np.inf)).any():
            _, owner, row, value = block.only(is_bad)
            raise ValueError(
                f"{self._searcher.metric} gives {value[0]} from query "
                f"{block.queries.start + owner[0]} to training row {row[0]}. A distance must be "
                "finite, and 0 or more. Check the metric's parameters, or scale the data down."
            )
        return block


def _runs(count: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def _read_rows(X: Any, name: str, metric: EffectiveMetric, fewest: int) -> Any:
    """Check X, which needs `fewest` rows or more, and return a copy as an array or CSR matrix."""
    require_unmasked(X, name)
    rows = check_array(
        X,
        accept_sparse="csr",
        dtype=np.float64,
        order="C",
        copy=True,
        ensure_all_finite=False,
        ensure_min_samples=fewest,
    )
    is_bad = np.isinf if metric.metric == "nan_euclidean" else lambda it: ~np.isfinite(it)
    if is_bad(rows.data if sparse.issparse(rows) else rows).any():
        cells = sparse.coo_array(rows)
        place = is_bad(cells.data).argmax()
        found = "NaN" if np.isnan(cells.data[place]) else "infinity"
        raise ValueError(
            f"Found {found} in {name}, at row {cells.row[place]}, column {cells.col[place]}. "
            "Each value must be finite, except that metric='nan_euclidean' takes NaN as missing."
        )
    # To a metric of sets, any value but 0 is true.
    return rows.astype(bool) if metric.metric in PAIRWISE_BOOLEAN_FUNCTIONS else rows
