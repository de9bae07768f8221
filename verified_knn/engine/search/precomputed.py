"""The searches over distances that the caller has computed. They are compared as stored."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from verified_knn.engine.exact.surds import Surd
from verified_knn.engine.runtime.arguments import require_neighbor_count
from verified_knn.engine.runtime.arrays import Array, Bools, Floats, Ints
from verified_knn.engine.runtime.float_mode import require_exact_mode
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.search.ids import RowIds
from verified_knn.engine.search.nearest import NO_TIES, Nearest, add_ties, count_ties, levels_from
from verified_knn.engine.search.radius import RadiusGraph, read_radii
from verified_knn.engine.table.convert import exact
from verified_knn.engine.table.distances import DistanceMatrix, read_distances
from verified_knn.engine.table.refusals import QUERIES, TRAINING

_BLOCK = 2**18  # cells that are worked on at once


class _Block(NamedTuple):
    """The distances of a run of queries, in order of query and then of training row."""

    queries: slice
    owners: Ints  # counted from the first of these queries
    rows: Ints
    values: Array

    def only(self, chosen: Bools | Ints) -> "_Block":
        return _Block(self.queries, self.owners[chosen], self.rows[chosen], self.values[chosen])

    def nearest_first(self) -> "_Block":
        order = np.argsort(self.values, kind="stable")
        return self.only(order[np.argsort(self.owners[order], kind="stable")])

    def sizes(self) -> Ints:
        return np.bincount(self.owners, minlength=self.queries.stop - self.queries.start)


class PrecomputedSearcher:
    """`Searcher` for a square matrix, whose row i has the distances from training row i.

    It takes queries from `read`, or None for leave-one-out, which passes over the diagonal. Where
    a sparse matrix stores nothing, that row is not a neighbour at any distance.
    """

    def __init__(self, X: Any) -> None:
        self.matrix = read_distances(X, TRAINING, copy=True)
        if self.matrix.shape[0] != self.matrix.shape[1]:
            raise ValueError(
                "With metric='precomputed' the training data must be the square matrix of "
                f"distances between the training rows, but it has shape {self.matrix.shape}."
            )
        self.ids = RowIds(len(self), len(self))

    def __len__(self) -> int:
        return len(self.matrix)

    def read(self, source: Any, estimator: object) -> DistanceMatrix:
        queries = read_distances(source, QUERIES)
        if queries.shape[1] != len(self):
            raise ValueError(
                f"X has {queries.shape[1]} features, but {type(estimator).__name__} is expecting "
                f"{len(self)} features as input: with metric='precomputed', one distance for each "
                "training row."
            )
        return queries

    def nearest(
        self,
        queries: DistanceMatrix | None,
        K: int,
        labels: Array | None = None,
        with_distances: bool = True,
        with_levels: bool = False,
    ) -> Nearest:
        m = len(self._matrix(queries))
        K = require_neighbor_count(K, len(self), queries is None)
        require_memory(16 * m * K, f"{K:,} neighbours for each of {m:,} queries")
        distances, rows = np.empty((m, K)), np.empty((m, K), np.int64)
        is_farther, ties, last = np.empty((m, K - 1), bool), [NO_TIES], K - 1 + (queries is None)
        for unsorted in self._blocks(queries, lambda _, dense: np.partition(dense, last)[:, last]):
            block, sizes = unsorted.nearest_first(), unsorted.sizes()
            _require_enough(sizes, block.queries.start, K, queries is None)
            chosen = (sizes.cumsum() - sizes)[:, None] + np.arange(K)
            values = block.values[chosen]
            rows[block.queries], distances[block.queries] = block.rows[chosen], _round_up(values)
            is_farther[block.queries] = values[:, 1:] != values[:, :-1]
            if labels is not None:
                is_tied = block.values == values[block.owners, -1]
                is_tied[chosen] = False
                run, owners, beyond, _ = block.only(is_tied)
                ties.append(count_ties(owners + run.start, labels[beyond], np.ones_like(owners)))
        if labels is None:
            return Nearest(distances, rows, levels_from(is_farther) if with_levels else None)
        return Nearest(distances, rows, levels_from(is_farther), labels[rows], add_ties(*ties))

    def within(self, queries: DistanceMatrix | None, radius: Any, inclusive: bool) -> RadiusGraph:
        m = len(self._matrix(queries))
        given = read_radii(radius, m)
        radii, above = (np.broadcast_to(it, m) for it in (given.astype(object), _round_up(given)))
        starts = np.zeros(m + 1, np.int64)
        rows, distances, total = [np.empty(0, np.int64)], [np.empty(0)], 0
        for block in self._blocks(queries, lambda run, _: above[run]):
            # Rounding up keeps the order, so only a distance that rounds as the radius does can
            # lie on either side of it.
            rounded, limits = _round_up(block.values), above[block.queries][block.owners]
            inside, close = rounded < limits, (rounded == limits).nonzero()[0]
            values = block.values[close].astype(object)
            edges = radii[block.queries][block.owners[close]]
            inside[close] = values <= edges if inclusive else values < edges
            found = block.only(inside).nearest_first()
            total += len(found.rows)
            require_memory(32 * total, f"the first {total:,} rows within the radius")
            starts[1:][block.queries] = found.sizes()
            rows.append(found.rows)
            distances.append(_round_up(found.values))
        return RadiusGraph(starts.cumsum(), np.concatenate(rows), np.concatenate(distances))

    def exact_distances(
        self, queries: DistanceMatrix | None, chosen: Sequence[int], lists: Sequence[Ints]
    ) -> Iterator[list[Surd]]:
        for i, rows in zip(chosen, lists, strict=True):
            yield [Surd(exact(value)) for value in self._matrix(queries).at(i, rows).tolist()]

    def warm_up(self) -> None:
        """Nothing here is compiled."""

    def _matrix(self, queries: DistanceMatrix | None) -> DistanceMatrix:
        return self.matrix if queries is None else queries

    def _blocks(
        self, queries: DistanceMatrix | None, limits: Callable[[slice, Array], Array]
    ) -> Iterator[_Block]:
        """They may leave out what is beyond the `limits` of a run of queries and its dense rows."""
        matrix = self._matrix(queries)
        require_exact_mode(matrix.values, "the distances")  # the mode may have changed since
        step = max(1, _BLOCK * len(matrix) // max(matrix.values.size, 1))
        for start in range(0, len(matrix), step):
            run = slice(start, min(start + step, len(matrix)))
            block = _Block(run, *matrix.entries(run, partial(limits, run)))
            yield block.only(block.rows != block.owners + start) if queries is None else block


def _require_enough(sizes: Ints, first: int, wanted: int, left_out: bool) -> None:
    if sizes.min() < wanted:
        short = int((sizes < wanted).argmax())
        raise ValueError(
            f"n_neighbors = {wanted}, but row {first + short} of the sparse graph stores only "
            f"{sizes[short]} distances{' to other rows' if left_out else ''}. What is not stored "
            "is not a neighbour, so store more, zeros included, or ask for fewer neighbours."
        )


def _round_up(values: Array) -> Floats:
    if values.dtype != object:
        return values.astype(np.float64)
    return np.array([_next_double(value) for value in values.flat], float).reshape(values.shape)


def _next_double(value: Any) -> float:
    if value > sys.float_info.max:
        return math.inf
    return near if (near := float(value)) >= value else math.nextafter(near, math.inf)
