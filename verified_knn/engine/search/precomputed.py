"""The searches over distances that were computed outside the engine. They are compared as given."""

import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from verified_knn._runtime.arguments import require_neighbor_count
from verified_knn._runtime.arrays import Array, Floats, Ints
from verified_knn._runtime.memory import require_memory
from verified_knn.engine.exact.surds import Surd
from verified_knn.engine.search.ids import RowIds
from verified_knn.engine.search.nearest import NO_TIES, Nearest, add_ties, count_ties, levels_from
from verified_knn.engine.search.own_rows import OwnRows
from verified_knn.engine.search.radius import RadiusGraph, read_radii
from verified_knn.engine.table.convert import exact
from verified_knn.engine.table.distances import DistanceBlock, DistanceSource

Queries: TypeAlias = DistanceSource | OwnRows | None


class PrecomputedSearcher:
    """`Searcher` for given distances. A row whose distance is missing is never a neighbour.

    Queries are their `DistanceSource` to the training rows. None, or `OwnRows` of all the rows, is
    leave-one-out, which takes the distances `between` the training rows.
    """

    def __init__(self, between: DistanceSource, ids: RowIds | None = None) -> None:
        self.between, self.ids = between, ids or RowIds(len(between), len(between))

    def __len__(self) -> int:
        return len(self.between)

    def nearest(
        self,
        queries: Queries,
        K: int,
        labels: Array | None = None,
        with_distances: bool = True,
        with_levels: bool = False,
    ) -> Nearest:
        source, own = self._source(queries)
        m, K = len(source), require_neighbor_count(K, len(self), own is not None)
        require_memory(16 * m * K, f"{K:,} neighbours for each of {m:,} queries")
        distances, rows = np.empty((m, K)), np.empty((m, K), np.int64)
        is_farther, ties = np.empty((m, K - 1), bool), [NO_TIES]
        spare = 0 if own is None else min(int(own.sizes.max()), len(self) - K)
        for unsorted in _apart(source.nearest(K + spare), own):
            _require_enough(source, unsorted, K, own is not None)
            block, sizes = unsorted.nearest_first(), unsorted.sizes()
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

    def within(self, queries: Queries, radius: Any, inclusive: bool) -> RadiusGraph:
        source, own = self._source(queries)
        given = read_radii(radius, m := len(source))
        radii, above = (np.broadcast_to(it, m) for it in (given.astype(object), _round_up(given)))
        starts = np.zeros(m + 1, np.int64)
        rows, distances, total = [np.empty(0, np.int64)], [np.empty(0)], 0
        for block in _apart(source.within(above), own):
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
        self, queries: Queries, chosen: Sequence[int], lists: Sequence[Ints]
    ) -> Iterator[list[Surd]]:
        source, _ = self._source(queries)
        for i, rows in zip(chosen, lists, strict=True):
            yield [Surd(exact(value)) for value in source.at(i, rows).tolist()]

    def warm_up(self) -> None:
        """Nothing here is compiled."""

    def _source(self, queries: Queries) -> tuple[DistanceSource, OwnRows | None]:
        queries = OwnRows(np.arange(len(self))) if queries is None else queries
        return (self.between, queries) if isinstance(queries, OwnRows) else (queries, None)


def _apart(blocks: Iterator[DistanceBlock], own: OwnRows | None) -> Iterator[DistanceBlock]:
    """Yield the blocks, for leave-one-out without the distances within each row's group."""
    for it in blocks:
        yield it if own is None else it.only(own.are_apart(it.owners + it.queries.start, it.rows))


def _require_enough(
    source: DistanceSource, block: DistanceBlock, wanted: int, left_out: bool
) -> None:
    if (sizes := block.sizes()).min() < wanted:
        short = int((sizes < wanted).argmax())
        count = f"{sizes[short]} distances{' to other rows' if left_out else ''}"
        raise ValueError(
            f"n_neighbors = {wanted}, but {source.why_missing(block.queries.start + short, count)}"
        )


def _round_up(values: Array) -> Floats:
    if values.dtype != object:
        return values.astype(np.float64)
    return np.array([_next_double(value) for value in values.flat], float).reshape(values.shape)


def _next_double(value: Any) -> float:
    if value > sys.float_info.max:
        return math.inf
    return near if (near := float(value)) >= value else math.nextafter(near, math.inf)
