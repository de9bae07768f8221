"""`KNNIndex`: the engine's public face, which checks arguments and owns the data."""

import math
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from verified_knn.engine.arguments import (
    brief,
    require_choice,
    require_format,
    require_whole,
    thread_count,
)
from verified_knn.engine.arrays import Array, Floats, Ints
from verified_knn.engine.batch import Batch
from verified_knn.engine.columns import column_names, require_same_columns
from verified_knn.engine.decimals import MAX_DECIMALS, as_written, from_units, to_units
from verified_knn.engine.edge import Census, take_census
from verified_knn.engine.extremes import Extremes
from verified_knn.engine.float_mode import flushes_to_zero, has_tiny, require_exact_mode
from verified_knn.engine.integers import exact_scores
from verified_knn.engine.metrics import METRICS
from verified_knn.engine.nearest import Nearest, find_nearest, leave_self_out
from verified_knn.engine.radius import Ball, RadiusGraph, count_within, drop_own_rows, find_within
from verified_knn.engine.space import Space
from verified_knn.engine.values import QUERIES, TRAINING, as_table, exact

ALGORITHMS = ("auto", "kd_tree", "brute")
_FORMAT = 1
_REBUILT = {
    *("n_jobs", "_metric", "_decimals", "_columns", "_build_options", "_as_given"),
    *("_space", "_extremes", "_has_tiny"),
}
_INFINITE_RADIUS = Fraction(2**20_000)  # above any distance between long doubles


class KNNIndex:
    """Exact nearest-neighbour search.

    Neighbours are the first K rows by (true distance, row number). The true distance is that of
    the values as stored, with no rounding. A reported distance is the true one rounded up.

    Args:
        X: The training points, shape (n, d), of any integer or float dtype. They are copied.
            If they are a data frame, a frame of queries must have the same columns in order.
        metric: "euclidean", "manhattan" or "chebyshev".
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
        if decimals is not None:
            decimals = require_whole("decimals", decimals, 0, MAX_DECIMALS)
        thread_count(n_jobs)
        table = as_table(X, TRAINING, as_written=decimals is not None)
        if len(table) == 0:
            raise ValueError(f"The training data is empty: it has 0 rows (shape={table.shape}).")
        self.n_jobs = n_jobs
        self._metric, self._decimals, self._columns = metric, decimals, column_names(X)
        self._build_options = {"algorithm": algorithm, "leaf_size": leaf_size}
        self._as_given = None if decimals is None else table.copy()
        self._space = Space(self._read(table, TRAINING), METRICS[metric], algorithm, leaf_size)

    @property
    def metric(self) -> str:
        return self._metric

    @property
    def decimals(self) -> int | None:
        return self._decimals

    @property
    def algorithm(self) -> str:
        """The search in use: "kd_tree" or "brute"."""
        return self._space.algorithm

    @property
    def shape(self) -> tuple[int, int]:
        """The number of training rows and of columns."""
        return self._space.size, self._space.dim

    @property
    def data(self) -> Array:
        """The training points, read-only."""
        view = (self._space.values if self._as_given is None else self._as_given).view()
        view.flags.writeable = False
        return view

    def query(self, Q: ArrayLike | None, n_neighbors: int = 1) -> tuple[Floats, Ints]:
        """The distances and rows of each query's neighbours, both (m, K), nearest first.

        With `Q=None` each training row is a query, and is not its own neighbour.
        """
        found = self._nearest(self._queries(Q), n_neighbors)
        return found.distances, found.rows

    def query_radius(
        self, Q: ArrayLike | None, radius: float | Fraction, inclusive: bool = True
    ) -> tuple[list[Floats], list[Ints]]:
        """For each query, the distances and rows of all rows within `radius`, nearest first.

        The true distance decides. A distance that `query` reported finds that row.
        """
        starts, rows, distances = self.radius_graph(Q, radius, inclusive)
        spans = [slice(start, stop) for start, stop in pairwise(starts.tolist())]
        return [distances[span] for span in spans], [rows[span] for span in spans]

    def radius_graph(
        self, Q: ArrayLike | None, radius: float | Fraction, inclusive: bool = True
    ) -> RadiusGraph:
        """`query_radius` as three flat arrays: `starts`, `rows` and `distances`."""
        batch = self._batch(self._queries(Q))
        graph = find_within(batch, self._extremes, self._ball(radius, inclusive))
        graph = graph._replace(distances=self._report(graph.distances))
        return drop_own_rows(graph) if Q is None else graph

    def count_within(
        self, Q: ArrayLike | None, radius: float | Fraction, inclusive: bool = True
    ) -> Ints:
        """How many rows `query_radius` would find for each query, without storing them."""
        batch = self._batch(self._queries(Q))
        counts = count_within(batch, self._extremes, self._ball(radius, inclusive))
        return np.maximum(counts - 1, 0) if Q is None else counts

    def __repr__(self) -> str:
        return f"<KNNIndex of {self.shape[0]:,} x {self.shape[1]}, {self.metric}, {self.algorithm}>"

    def __getstate__(self) -> dict[str, Any]:
        """All but the search itself, which loading builds again."""
        parameters = {"metric": self.metric, "n_jobs": self.n_jobs, "decimals": self.decimals}
        return {
            "format": _FORMAT,
            "X": self.data,
            "columns": self._columns,
            "parameters": parameters | self._build_options,
            "attributes": {name: it for name, it in vars(self).items() if name not in _REBUILT},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_format("KNNIndex", state, _FORMAT)
        KNNIndex.__init__(self, state["X"], **state["parameters"])
        self._columns = state.get("columns")
        vars(self).update(state.get("attributes", {}))

    # The vote and the estimators are built on what follows. It is not promised to users.

    def _queries(self, Q: ArrayLike | None) -> Array | None:
        """Checked queries, in the units of the search."""
        if Q is None:
            return None
        require_same_columns(self._columns, column_names(Q), QUERIES)
        table = as_table(Q, QUERIES, as_written=self.decimals is not None)
        if table.shape[1] != self._space.dim:
            raise ValueError(
                f"The queries have the wrong number of columns: {self._space.dim} expected, as in "
                f"the training data, but {table.shape[1]} given."
            )
        return self._read(table, QUERIES)

    def _nearest(self, queries: Array | None, wanted: int, census: Census | None = None) -> Nearest:
        wanted, size = require_whole("n_neighbors", wanted, 1), self._space.size
        if wanted > size - (queries is None):
            left_out = ", of which one is left out as the query" if queries is None else ""
            raise ValueError(
                f"n_neighbors = {brief(wanted)} is more than the training rows: "
                f"n_samples = {size}{left_out}. Ask for fewer neighbours."
            )
        batch = self._batch(queries)
        found = find_nearest(batch, self._extremes, wanted + (queries is None), census)
        if queries is None:
            found = leave_self_out(found, census)
        return found._replace(distances=self._report(found.distances))

    def _exact_values(self, table: Array, name: str) -> Any:
        """The numbers that the search takes this table to hold."""
        if self.decimals is None:
            return table
        units = self._read(table, name).tolist()
        return [[Fraction(int(unit), 10**self.decimals) for unit in row] for row in units]

    def _census(self, codes: Ints, n_classes: int) -> Census:
        return take_census(self._space.filter, codes, n_classes)

    def _exact_scores(self, queries: Array | None, i: int, rows: Ints) -> list[int]:
        """The scores of these rows for query i, up to a common factor."""
        values = self._space.values
        query = values[i] if queries is None else queries[i]
        return exact_scores(self._space.metric, values[rows], query)[0]

    @cached_property
    def _extremes(self) -> Extremes:
        return Extremes(self._space)

    @cached_property
    def _has_tiny(self) -> bool:
        return has_tiny(self.data)

    def _batch(self, queries: Array | None) -> Batch:
        # The mode may have changed since the build.
        suspect = flushes_to_zero() and self._has_tiny
        require_exact_mode(self.data if suspect else np.empty(0), TRAINING)
        table = self._space.values if queries is None else queries
        return Batch(self._space, table, thread_count(self.n_jobs) if len(table) > 1 else 1)

    def _read(self, table: Array, name: str) -> Array:
        return table if self.decimals is None else to_units(table, self.decimals, name)

    def _report(self, distances: Floats) -> Floats:
        return distances if self.decimals is None else from_units(distances, self.decimals)

    def _ball(self, radius: Any, inclusive: bool) -> Ball:
        if not isinstance(radius, Real | Decimal) or radius != radius or radius < 0:
            raise ValueError(f"radius must be a number, 0 or more, but is {brief(radius)}.")
        require_exact_mode(np.array([radius], object), "the radius")
        if radius == math.inf:
            return Ball(_INFINITE_RADIUS, inclusive)
        length = exact(radius) if self.decimals is None else as_written(radius) * 10**self.decimals
        return Ball(Fraction(length), inclusive)
