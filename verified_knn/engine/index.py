"""`KNNIndex`, which checks its arguments and hands them to a `Searcher`."""

import os
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from threading import Lock
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from verified_knn._runtime.arguments import (
    require_choice,
    require_format,
    require_whole,
    thread_count,
)
from verified_knn._runtime.arrays import Array, Floats, Ints
from verified_knn.engine.metrics import METRICS
from verified_knn.engine.search.own_rows import read_groups
from verified_knn.engine.search.radius import RadiusGraph
from verified_knn.engine.search.saved import open_index, save_index
from verified_knn.engine.search.searcher import Queries, Searcher
from verified_knn.engine.table.convert import from_plain, to_plain
from verified_knn.engine.table.table import Table, join_tables, read_training

ALGORITHMS = ("auto", "kd_tree", "brute")
Radius: TypeAlias = float | Fraction | ArrayLike
_FORMAT = 4  # 2 added sparse and mixed rows, 3 ids, and 4 the denominator of an `ExactArray`
_NO_ID = 2**63 - 1
_NOT_PICKLED = ("searcher", "_changing", "_in_estimator")


class KNNIndex:
    """Exact nearest-neighbour search.

    Neighbours are the first K rows by (true distance, id). The true distance is that of the
    values as stored, with no rounding. A reported distance is the true one rounded up, but a
    Hamming or Jaccard distance is its nearest double, which as a radius stands for that share.

    The rows of X have their row numbers as ids. `add` and `remove` change the rows, and each keeps
    its id. A call on another thread sees the index before a change or after it.

    Args:
        X: The training points, shape (n, d), of any integer or float dtype. They are copied.
            A sparse matrix is searched in a dense copy under "chebyshev", or if it is fairly full.
            An `ExactArray` is read as written, and so are the queries then.
            If X is a data frame, a frame of queries must have the same columns in order.
        metric: "euclidean", "manhattan", "chebyshev", "hamming", "cosine", "jaccard" (of the sets
            of nonzero columns) or "inner_product", whose distance is -q·x and may be negative.
        n_jobs: Threads for each call; -1 is one for each core.
        algorithm: "kd_tree", "brute" or "auto". It never changes an answer.
        leaf_size: The most points in a leaf of the tree. It never changes an answer.
        decimals: Read values as decimals with this many places: 5.1 - 5.0 and 5.0 - 4.9 then tie.

    Examples:
        >>> index = KNNIndex([[0, 0], [3, 4], [-5, 0], [9, 9]])
        >>> distances, rows = index.query([[0, 0]], n_neighbors=3)
        >>> distances.tolist(), rows.tolist()
        ([[0.0, 5.0, 5.0]], [[0, 1, 2]])
        >>> index.remove(1)
        >>> index.add([[1, 0]]).tolist()
        [4]
        >>> index.query([[0, 0]], n_neighbors=3)[1].tolist()
        [[0, 4, 2]]
    """

    _in_estimator = False

    def __init__(
        self,
        X: ArrayLike,
        metric: str = "euclidean",
        n_jobs: int | None = 1,
        *,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        decimals: int | None = None,
    ) -> None:
        require_choice("metric", metric, tuple(METRICS))
        require_choice("algorithm", algorithm, ALGORITHMS)
        if leaf_size is not None:
            leaf_size = require_whole("leaf_size", leaf_size, 1)
        thread_count(n_jobs)
        self._changing, table = Lock(), read_training(X, decimals)
        # What the estimators and the vote work with. It is not promised to users. A change
        # replaces it, so each call reads it only once.
        self.searcher = Searcher(table, METRICS[metric], algorithm, leaf_size, n_jobs)

    @property
    def metric(self) -> str:
        """The name of the metric."""
        return self.searcher.metric.name

    @property
    def decimals(self) -> int | None:
        """The number of places to which values are read as decimals, or None."""
        return self.searcher.schema.decimals

    @property
    def n_jobs(self) -> int | None:
        """The threads for each call. It can be set."""
        return self.searcher.n_jobs

    @n_jobs.setter
    def n_jobs(self, n_jobs: int | None) -> None:
        self.searcher.n_jobs = n_jobs

    @property
    def algorithm(self) -> str:
        """The search in use: "kd_tree" or "brute"."""
        return self.searcher.algorithm

    @property
    def shape(self) -> tuple[int, int]:
        """The number of living rows and of columns."""
        width = self.searcher.schema.width
        assert width is not None
        return len(self), width

    @property
    def data(self) -> Array:
        """The living (not removed) rows in the order of their ids, as a read-only dense array."""
        return _read_only(self.searcher.table.given)

    @property
    def ids(self) -> Ints:
        """The ids of the living rows, rising and read-only."""
        return _read_only(self.searcher.ids.all)

    @property
    def next_id(self) -> int:
        """The id that the next added row will get."""
        return self.searcher.ids.next_id

    def __len__(self) -> int:
        return len(self.searcher)

    def add(self, X: ArrayLike) -> Ints:
        """Add a copy of some rows, and return their new ids. No id is ever given out twice.

        Args:
            X: The rows (m, d), in any dtype or storage. If any is refused, none is added.
        """
        self._require_own("partial_fit")
        table = self.searcher.schema.read(X, "the added rows")
        with self._changing:
            first = self.next_id
            self.searcher = self.searcher.add(table)
        return np.arange(first, first + len(table))

    def remove(self, ids: ArrayLike) -> None:
        """Remove some rows.

        Args:
            ids: One id or several. If any is not a living row's, no row is removed.
        """
        self._require_own("forget")
        with self._changing:
            self.searcher, _ = self.searcher.remove(ids)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the living rows, their ids, the parameters and the built search to a file.

        Args:
            path: The file, which is replaced in one step, so a reader finds the old index or the
                new one. It may be the file that this index was opened from.
        """
        save_index(self.searcher, Path(path))

    @classmethod
    def open(cls, path: str | os.PathLike[str], *, check: bool = False) -> Self:
        """Open an index that `save` wrote.

        If another release or kind of processor built the search, it is built again from the rows.
        A file that is cut short or holds no index raises a ValueError.

        Args:
            path: The file. It is mapped into memory, and changes to the index never reach it.
            check: Read the whole file, and verify its checksums, rows and ids. Without it, damage
                inside an array goes unnoticed, and can give wrong answers or end the process.
        """
        index = object.__new__(cls)
        index._changing, index.searcher = Lock(), open_index(Path(path), check)
        return index

    def warm_up(self) -> Self:
        """Compile all that this index can ever need, so that no later query or change waits."""
        self.searcher.warm_up()
        return self

    def query(
        self,
        Q: ArrayLike | None,
        n_neighbors: int = 1,
        *,
        allowed: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        max_distance: Radius | None = None,
    ) -> tuple[Floats, Ints]:
        """Return the distances and ids of each query's neighbours, both (m, K), nearest first.

        Where fewer than K rows remain, a list is padded with the distance inf and the id
        2**63 - 1, which fails as an index.

        Args:
            Q: The queries (m, d). With None they are `data`, and none is its own neighbour.
            n_neighbors: K, the number of rows to find, at most the number of living rows.
            allowed: The only rows to find: their ids, or a Boolean mask of length `next_id`.
            groups: With `Q=None`, a group name for each row of `data`, or for each id given out. A
                row's neighbours then come from the other groups.
            max_distance: No farther row is found. One number, or one for each query.
        """
        searcher, queries = self._prepare(Q, allowed, groups)
        distances, rows, *_ = searcher.nearest(queries, n_neighbors, max_distance=max_distance)
        ids = searcher.ids.at(rows)
        if allowed is not None or groups is not None or max_distance is not None:
            is_padding = np.isnan(distances)
            distances[is_padding], ids[is_padding] = np.inf, _NO_ID
        return distances, ids

    def query_radius(
        self,
        Q: ArrayLike | None,
        radius: Radius,
        inclusive: bool = True,
        *,
        allowed: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> tuple[list[Floats], list[Ints]]:
        """Return each query's distances and ids of all rows within a radius, nearest first.

        The true distance decides. A distance that `query` reported finds that row.

        Args:
            Q: The queries (m, d), or None, as in `query`.
            radius: One number, or one for each query.
            inclusive: Whether a row at exactly the radius is within it.
            allowed: The only rows to find, as in `query`.
            groups: With `Q=None`, the rows' groups, as in `query`.
        """
        graph = self.radius_graph(Q, radius, inclusive, allowed=allowed, groups=groups)
        spans = [slice(start, stop) for start, stop in pairwise(graph.starts.tolist())]
        return [graph.distances[span] for span in spans], [graph.rows[span] for span in spans]

    def radius_graph(
        self,
        Q: ArrayLike | None,
        radius: Radius,
        inclusive: bool = True,
        *,
        allowed: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> RadiusGraph:
        """Return what `query_radius` finds as three flat arrays: `starts`, `rows` and `distances`.

        Args:
            Q: The queries (m, d), or None, as in `query`.
            radius: One number, or one for each query.
            inclusive: Whether a row at exactly the radius is within it.
            allowed: The only rows to find, as in `query`.
            groups: With `Q=None`, the rows' groups, as in `query`.
        """
        searcher, queries = self._prepare(Q, allowed, groups)
        starts, rows, distances = searcher.within(queries, radius, inclusive)
        return RadiusGraph(starts, searcher.ids.at(rows), distances)

    def count_within(
        self,
        Q: ArrayLike | None,
        radius: Radius,
        inclusive: bool = True,
        *,
        allowed: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Ints:
        """Count the rows that `query_radius` would find for each query.

        Args:
            Q: The queries (m, d), or None, as in `query`.
            radius: One number, or one for each query.
            inclusive: Whether a row at exactly the radius is within it.
            allowed: The only rows to find, as in `query`.
            groups: With `Q=None`, the rows' groups, as in `query`.
        """
        searcher, queries = self._prepare(Q, allowed, groups)
        return searcher.count_within(queries, radius, inclusive)

    def pairs(
        self,
        radius: float | Fraction,
        inclusive: bool = True,
        *,
        allowed: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Ints:
        """Return the ids (pairs, 2) of each two rows at most `radius` apart, once and sorted.

        Args:
            radius: The greatest distance, as one number.
            inclusive: Whether two rows at exactly the radius are within it.
            allowed: Ids or a mask, as in `query`. Both rows of a pair must be allowed.
            groups: The rows' groups, as in `query`. A pair must be from two groups.
        """
        searcher, own = self._prepare(None, allowed, groups)
        return searcher.ids.at(searcher.pairs(own, radius, inclusive))

    def __repr__(self) -> str:
        (n, width), algorithm = self.shape, self.searcher.known_algorithm
        return f"<KNNIndex of {n:,} x {width}, {self.metric}, {algorithm}>"

    def __getstate__(self) -> dict[str, Any]:
        """Return the living rows, their ids and the parameters. Loading rebuilds the search."""
        parameters = {"metric": self.metric, "n_jobs": self.n_jobs, "decimals": self.decimals}
        searcher = self.searcher
        table = searcher.table
        denominator = table.denominator if table.decimals is None else None
        rows = table.given_rows if denominator is None else table.rows
        state = {
            "format": _FORMAT,
            "denominator": denominator,
            "X": _read_only(rows) if isinstance(rows, np.ndarray) else to_plain(rows),
            "columns": searcher.schema.columns,
            "parameters": parameters | searcher.options._asdict(),
            "attributes": {name: it for name, it in vars(self).items() if name not in _NOT_PICKLED},
        }
        if searcher.ids.next_id > len(searcher):
            state |= {"ids": searcher.ids.all, "next_id": searcher.ids.next_id}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_format("KNNIndex", state, _FORMAT)
        columns, denominator = state.get("columns"), state.get("denominator")
        rows: Any = Table(from_plain(state["X"]), None, columns, denominator=denominator)
        if len(rows):
            KNNIndex.__init__(self, rows, **state["parameters"])
        else:  # a build needs a row
            zeros: Any = join_tables([rows, Table(np.zeros((1, rows.shape[1]), bool))])
            KNNIndex.__init__(self, zeros, **state["parameters"])
            self.remove(0)
        if "ids" in state:
            self.searcher = self.searcher.with_ids(np.array(state["ids"]), state["next_id"])
        vars(self).update(state.get("attributes", {}))

    def _require_own(self, method: str) -> None:
        if self._in_estimator:
            raise ValueError(
                "This index belongs to an estimator, whose labels and counts would not follow the "
                f"change. Call the estimator's `{method}`."
            )

    def _prepare(
        self, Q: ArrayLike | None, allowed: ArrayLike | None, groups: ArrayLike | None
    ) -> tuple[Searcher, Any]:
        """Return the searcher for one call, and the queries as it takes them."""
        searcher = self.searcher
        queries: Queries = None if Q is None else searcher.schema.read(Q)
        if groups is not None:
            queries = read_groups(groups, searcher.ids, Q is not None)
        return searcher if allowed is None else searcher.among(allowed, queries), queries


def index_over(searcher: Searcher, like: KNNIndex) -> KNNIndex:
    """Copy `like` with another searcher. An estimator changes its index only in this way."""
    twin = object.__new__(type(like))
    vars(twin).update(vars(like), searcher=searcher, _changing=Lock(), _in_estimator=False)
    return twin


def reserve_for_estimator(index: object) -> None:
    """Make `add` and `remove` refuse to change this index, if it is a `KNNIndex`."""
    if isinstance(index, KNNIndex):
        index._in_estimator = True


def _read_only(values: Array) -> Array:
    view = values.view()
    view.flags.writeable = False
    return view
