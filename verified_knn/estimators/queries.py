"""The methods that return neighbours: the K nearest, or all within a radius."""

from abc import ABCMeta
from decimal import Decimal
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config

from verified_knn._runtime.arguments import brief, is_nonnegative, require_choice, require_whole
from verified_knn._runtime.arrays import Array, Bools, Floats, Ints
from verified_knn._runtime.memory import require_memory
from verified_knn.engine import RadiusGraph
from verified_knn.estimators.base import NeighborsEstimator
from verified_knn.estimators.metric import is_signed

MODES = ("connectivity", "distance")


class NearestQueries(NeighborsEstimator):
    n_neighbors: int

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
        *,
        groups: ArrayLike | None = None,
    ) -> tuple[Floats, Ints] | Ints:
        """Return the distances and ids of each query's neighbours, (m, K) each, nearest first.

        Args:
            X: The queries (m, d). With None each training row is a query, and is not its own
                neighbour.
            n_neighbors: K. By default the estimator's.
            return_distance: With False, return only the ids.
            groups: With `X=None`, each training row's group. Its neighbours come from the others.
        """
        K = self.n_neighbors if n_neighbors is None else n_neighbors
        queries, searcher = self._queries_for(X, K, groups), self.index_.searcher
        found = searcher.nearest(queries, K, with_distances=return_distance)
        ids = searcher.ids.at(found.rows)
        return (found.distances, ids) if return_distance else ids

    def kneighbors_graph(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        mode: str = "connectivity",
        *,
        groups: ArrayLike | None = None,
    ) -> Any:
        """Return `kneighbors` as a sparse matrix: a row for each query, a column for each id.

        `X`, `n_neighbors` and `groups` are as in `kneighbors`.

        Args:
            mode: "connectivity" stores 1 for each neighbour, and "distance" stores its distance.
        """
        require_choice("mode", mode, MODES)
        model = self._snapshot()
        distances, ids = model.kneighbors(X, n_neighbors, groups=groups)
        starts = np.arange(0, ids.size + 1, ids.shape[1])
        return _matrix(RadiusGraph(starts, ids.ravel(), distances.ravel()), model, mode)

    def _check_arguments(self) -> None:
        require_whole("n_neighbors", self.n_neighbors, 1)
        super()._check_arguments()

    def _queries_for(self, X: ArrayLike | None, K: int, groups: ArrayLike | None) -> Any:
        """Read the queries, and check that each has K training rows outside its group."""
        queries = self._queries(X, groups=groups)
        if groups is not None:
            queries.require_others(require_whole("n_neighbors", K, 1))
        return queries


class RadiusQueries(NeighborsEstimator):
    radius: float

    def radius_neighbors(
        self,
        X: ArrayLike | None = None,
        radius: ArrayLike | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
        *,
        groups: ArrayLike | None = None,
    ) -> tuple[Array, Array] | Array:
        """Return the distances and ids of the rows within the radius, each as (m,) arrays.

        Args:
            X: The queries (m, d). With None each training row is a query, and is not its own
                neighbour.
            radius: A number, or (m,) with one for each query. By default the estimator's. A row at
                exactly this distance is within it.
            return_distance: With False, return only the ids.
            sort_results: Give the nearest first. Otherwise they are in the order of the rows.
            groups: With `X=None`, each training row's group. Its neighbours come from the others.
        """
        if sort_results and not return_distance:
            raise ValueError("With sort_results=True, return_distance must be True.")
        starts, rows, distances = self._snapshot()._graph(X, radius, sort_results, groups)
        if return_distance:
            return by_query(distances, starts), by_query(rows, starts)
        return by_query(rows, starts)

    def radius_neighbors_graph(
        self,
        X: ArrayLike | None = None,
        radius: ArrayLike | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
        *,
        groups: ArrayLike | None = None,
    ) -> Any:
        """Return `radius_neighbors` as a sparse matrix: a row for each query, a column for each id.

        `X`, `radius`, `sort_results` and `groups` are as in `radius_neighbors`.

        Args:
            mode: "connectivity" stores 1 for each neighbour, and "distance" stores its distance.
        """
        require_choice("mode", mode, MODES)
        model = self._snapshot()
        return _matrix(model._graph(X, radius, sort_results, groups), model, mode)

    def _check_arguments(self) -> None:
        may_be_negative = is_signed(self.metric) and isinstance(self.radius, Real | Decimal)
        if not is_nonnegative(abs(self.radius) if may_be_negative else self.radius):
            rule = "a number" if is_signed(self.metric) else "a number, 0 or more"
            raise ValueError(
                f"radius must be {rule}, but is {brief(self.radius)}. "
                "`radius_neighbors` also takes one for each query."
            )
        super()._check_arguments()

    def _within(self, queries: Any, radius: ArrayLike | None = None) -> RadiusGraph:
        graph: RadiusGraph = self.index_.searcher.within(
            queries, self.radius if radius is None else radius, True
        )
        return graph

    def _graph(
        self,
        X: ArrayLike | None,
        radius: ArrayLike | None,
        nearest_first: bool,
        groups: ArrayLike | None,
    ) -> RadiusGraph:
        graph = self._within(self._queries(X, groups=groups), radius)
        graph = graph._replace(rows=self.index_.searcher.ids.at(graph.rows))
        if nearest_first:
            return graph
        require_memory(16 * len(graph.rows), "putting the neighbours in the order of the rows")
        matrix = _matrix(graph, self, "distance")
        matrix.sort_indices()
        return RadiusGraph(graph.starts, matrix.indices.astype(np.int64, copy=False), matrix.data)


def count_as(ours: type, theirs: type) -> None:
    """Let `isinstance` take our class for scikit-learn's, as imbalanced-learn's samplers need.

    Nothing is inherited. scikit-learn does not promise that its classes allow this.
    """
    if isinstance(theirs, ABCMeta):
        theirs.register(ours)


def by_query(entries: Array, starts: Ints) -> Array:
    """Split flat entries at `starts`, into an object array (m,) with an array for each query."""
    parts = (entries[start:stop] for start, stop in pairwise(starts.tolist()))
    return np.fromiter(parts, object, len(starts) - 1)


def describe_outliers(outliers: Bools, radius: float) -> str:
    return (
        f"No training row is within radius={brief(radius)} of {np.count_nonzero(outliers)} of "
        f"{len(outliers)} queries, first at row {outliers.argmax()}."
    )


def _matrix(graph: RadiusGraph, model: NeighborsEstimator, mode: str) -> Any:
    n = model.index_.searcher.ids.next_id
    entries = graph.distances if mode == "distance" else np.ones(len(graph.rows))
    as_array = get_config().get("sparse_interface") == "sparray"
    return (sparse.csr_array if as_array else sparse.csr_matrix)(
        (entries, graph.rows, graph.starts), shape=(len(graph.starts) - 1, n)
    )
