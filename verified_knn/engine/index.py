"""`KNNIndex`, which checks its arguments and hands them to a `Searcher`."""

from fractions import Fraction
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from verified_knn.engine.metrics import METRICS
from verified_knn.engine.runtime.arguments import (
    require_choice,
    require_format,
    require_whole,
    thread_count,
)
from verified_knn.engine.runtime.arrays import Array, Floats, Ints
from verified_knn.engine.search.radius import RadiusGraph
from verified_knn.engine.search.searcher import Searcher
from verified_knn.engine.table.plain import from_plain, to_plain
from verified_knn.engine.table.table import Table, read_training

ALGORITHMS = ("auto", "kd_tree", "brute")
Radius: TypeAlias = float | Fraction | ArrayLike
_FORMAT = 2  # an array of rows needs only format 1, and is marked so


class KNNIndex:
    """Exact nearest-neighbour search.

    Neighbours are the first K rows by (true distance, row number). The true distance is that of
    the values as stored, with no rounding. A reported distance is the true one rounded up.

    Args:
        X: The training points, shape (n, d), of any integer or float dtype. They are copied.
            A sparse matrix stays sparse, except under "chebyshev".
            If they are a data frame, a frame of queries must have the same columns in order.
        metric: "euclidean", "manhattan", "chebyshev", "hamming" or "cosine".
        n_jobs: Threads for each call; -1 is one for each core.
        algorithm: "kd_tree", "brute" or "auto". It never changes an answer.
        leaf_size: The most points in a leaf of the tree. It never changes an answer.
        decimals: Read values as decimals with this many places: 5.1 - 5.0 and 5.0 - 4.9 then tie.

    Examples:
        >>> index = KNNIndex([[0, 0], [3, 4], [-5, 0], [9, 9]])
        >>> distances, rows = index.query([[0, 0]], n_neighbors=3)
        >>> distances.tolist(), rows.tolist()
        ([[0.0, 5.0, 5.0]], [[0, 1, 2]])
    """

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
        self._build_options = {"algorithm": algorithm, "leaf_size": leaf_size}
        # What the estimators and the vote work with. It is not promised to users.
        self.searcher = Searcher(
            read_training(X, decimals), METRICS[metric], algorithm, leaf_size, n_jobs
        )

    @property
    def metric(self) -> str:
        return self.searcher.metric.name

    @property
    def decimals(self) -> int | None:
        return self.searcher.schema.decimals

    @property
    def n_jobs(self) -> int | None:
        return self.searcher.n_jobs

    @n_jobs.setter
    def n_jobs(self, n_jobs: int | None) -> None:
        self.searcher.n_jobs = n_jobs

    @property
    def algorithm(self) -> str:
        """The search in use: "kd_tree" or "brute"."""
        return self.searcher.segment.algorithm

    @property
    def shape(self) -> tuple[int, int]:
        """The number of training rows and of columns."""
        return len(self.searcher), self.searcher.segment.dim

    @property
    def data(self) -> Array:
        """The training points, read-only, as a dense array."""
        view = self.searcher.table.given.view()
        view.flags.writeable = False
        return view

    def query(self, Q: ArrayLike | None, n_neighbors: int = 1) -> tuple[Floats, Ints]:
        """The distances and rows of each query's neighbours, both (m, K), nearest first.

        With `Q=None` each training row is a query, and is not its own neighbour.
        """
        found = self.searcher.nearest(self._read(Q), n_neighbors)
        return found.distances, found.rows

    def query_radius(
        self, Q: ArrayLike | None, radius: Radius, inclusive: bool = True
    ) -> tuple[list[Floats], list[Ints]]:
        """For each query, the distances and rows of all rows within `radius`, nearest first.

        `radius` is one number, or one for each query. The true distance decides. A distance that
        `query` reported finds that row.
        """
        starts, rows, distances = self.radius_graph(Q, radius, inclusive)
        spans = [slice(start, stop) for start, stop in pairwise(starts.tolist())]
        return [distances[span] for span in spans], [rows[span] for span in spans]

    def radius_graph(
        self, Q: ArrayLike | None, radius: Radius, inclusive: bool = True
    ) -> RadiusGraph:
        """`query_radius` as three flat arrays: `starts`, `rows` and `distances`."""
        return self.searcher.within(self._read(Q), radius, inclusive)

    def count_within(self, Q: ArrayLike | None, radius: Radius, inclusive: bool = True) -> Ints:
        """How many rows `query_radius` would find for each query, without storing them."""
        return self.searcher.count_within(self._read(Q), radius, inclusive)

    def __repr__(self) -> str:
        return f"<KNNIndex of {self.shape[0]:,} x {self.shape[1]}, {self.metric}, {self.algorithm}>"

    def __getstate__(self) -> dict[str, Any]:
        """All but the search itself, which loading builds again."""
        parameters = {"metric": self.metric, "n_jobs": self.n_jobs, "decimals": self.decimals}
        ours = ("searcher", "_build_options")
        rows = self.searcher.table.given_rows
        return {
            "format": 1 if isinstance(rows, np.ndarray) else _FORMAT,
            "X": self.data if isinstance(rows, np.ndarray) else to_plain(rows),
            "columns": self.searcher.schema.columns,
            "parameters": parameters | self._build_options,
            "attributes": {name: value for name, value in vars(self).items() if name not in ours},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_format("KNNIndex", state, _FORMAT)
        rows: Any = Table(from_plain(state["X"]), columns=state.get("columns"))
        KNNIndex.__init__(self, rows, **state["parameters"])
        vars(self).update(state.get("attributes", {}))

    def _read(self, Q: ArrayLike | None) -> Table | None:
        return None if Q is None else self.searcher.schema.read(Q)
