"""What stands in for `KNNIndex` in an estimator whose metric scikit-learn computes.

The distances go to the engine's `PrecomputedSearcher` a block at a time. One function computes all
that are compared or reported, so a tree changes only how many of them are needed.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from threading import Lock
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from verified_knn._runtime.arguments import require_format, thread_count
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
from verified_knn.estimators.sklearn_metric import (
    SklearnTree,
    distance_function,
    dtype_of,
    paired_distances,
    require_usable,
)

_FORMAT = 1
_SPARE = 2  # rows asked of a tree beyond the K-th, which usually show where its ties end
_MOST_CANDIDATES = 2**23  # that a tree could return at once, if every row were one
_FEWEST_QUERIES = 32  # in a block, since scikit-learn prepares the training rows anew for each
_MOST_CELLS = 2**22  # in a block, unless one query has more


class ComputedIndex:
    """A copy of the training rows, in doubles. It is pickled without its tree."""

    def __init__(
        self, X: Any, metric: EffectiveMetric, algorithm: str, leaf_size: int | None
    ) -> None:
        rows = _read_rows(X, TRAINING, metric, fewest=1)
        require_usable(metric, rows, algorithm)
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
        self._lock = Lock() if has_buffer else None
        super().__init__(ComputedDistances(rows, self), ids)

    def read(self, X: Any, name: str, estimator: object) -> "ComputedDistances":
        """The queries X, as the searches take them. Errors call them `name`."""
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
        """With these rows, which `read` has read, under the next ids."""
        stack = sparse.vstack if sparse.issparse(self.rows) else np.vstack
        rows, ids = stack([self.rows, added.queries]), self.ids.with_more(len(added))
        return type(self)(rows, self.metric, *self.options, ids)

    def remove(self, given: Any) -> tuple[Self, Ints]:
        """Without the rows that have the `given` ids. Also returns their positions, rising."""
        positions = self.ids.read(given)
        rows = self.rows[np.delete(np.arange(len(self)), positions)]
        ids = self.ids.without(positions).renumbered()
        return type(self)(rows, self.metric, *self.options, ids), positions

    def in_threads(self, work: Callable[[slice], Any], count: int) -> list[Any]:
        """The results of `work` on consecutive parts of `count` queries, one for each thread."""
        threads = 1 if self._lock else min(thread_count(self.n_jobs), count)
        if threads <= 1:
            with self._lock or nullcontext():
                return [work(slice(0, count))]
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(work, _runs(count, -(-count // threads))))


class ComputedDistances:
    """The `DistanceSource` for some queries, computed on demand. A NaN counts as missing."""

    def __init__(self, queries: Any, searcher: ComputedSearcher) -> None:
        self.queries, self._searcher, self._rows = queries, searcher, searcher.rows
        self._pairwise = distance_function(searcher.metric, searcher.rows)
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
            query, theirs = self.queries[i : i + 1], self._rows[rows]
            (distances,) = self._searcher.in_threads(lambda _: self._pairwise(query, theirs), 1)
            return np.asarray(distances[0])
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
        parts = self._searcher.in_threads(
            lambda part: self._pairwise(queries[part], self._rows), queries.shape[0]
        )
        return np.asarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)

    def _nearest_candidates(self, tree: SklearnTree, count: int) -> Iterator[Ints]:
        """Yield for each query rows that include its `count` nearest, and all that tie."""
        for run in _runs(len(self), max(1, BLOCK_CELLS // (count + _SPARE))):
            queries = self.queries[run]
            distances, rows = self._ask_for_nearest(tree, queries, count + _SPARE)
            limits = tree.widen(distances[:, count - 1])
            is_open = ~(distances[:, -1] > limits)  # further rows may be within the limit
            longer = self._candidates_within(tree, queries[is_open], limits[is_open])
            for found, needs_more in zip(rows, is_open.tolist(), strict=True):
                yield next(longer) if needs_more else found

    def _ask_for_nearest(
        self, tree: SklearnTree, queries: Floats, count: int
    ) -> tuple[Floats, Ints]:
        parts = self._searcher.in_threads(lambda it: tree.nearest(queries[it], count), len(queries))
        distances, rows = map(np.concatenate, zip(*parts, strict=True))
        return distances, rows

    def _candidates_within(
        self, tree: SklearnTree, queries: Floats, limits: Floats
    ) -> Iterator[Ints]:
        """Yield the rows that the tree finds within each query's limit."""
        for run in _runs(len(queries), max(1, _MOST_CANDIDATES // len(self._searcher))):

            def search(part: slice, run: slice = run) -> Any:
                return tree.within(queries[run][part], limits[run][part])

            for lists in self._searcher.in_threads(search, run.stop - run.start):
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
        (values,) = self._searcher.in_threads(
            lambda _: paired_distances(metric, queries, self._rows, owners, rows), 1
        )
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
    """A copy of X, as an array or a CSR matrix, with at least `fewest` rows."""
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
    return rows.astype(dtype_of(metric), copy=False)
