"""The K-nearest search, from a batch of queries to its output."""

from typing import NamedTuple

import numpy as np

from verified_knn.engine.arrays import Floats, Ints
from verified_knn.engine.batch import Batch
from verified_knn.engine.edge import Census, Edge, write_edge
from verified_knn.engine.extremes import Extremes
from verified_knn.engine.memory import require_memory
from verified_knn.engine.rank import rank, write_ranked
from verified_knn.engine.shortlist import Request
from verified_knn.engine.space import Block


class Nearest(NamedTuple):
    distances: Floats
    rows: Ints
    edge: Edge  # empty unless the search was given a census


def find_nearest(batch: Batch, extremes: Extremes, wanted: int, census: Census | None) -> Nearest:
    space, m = batch.space, batch.size
    require_memory(16 * m * wanted, f"{wanted:,} neighbours for each of {m:,} queries")
    rows, distances = np.empty(m * wanted, np.int64), np.zeros(m * wanted)
    starts = np.arange(0, (m + 1) * wanted, wanted, dtype=np.int64)
    shape = (m, census.n_classes) if census else (0, 0)
    edge = Edge(np.zeros(shape[0], np.int64), np.zeros(shape, np.int64))

    def settle(block: Block) -> None:
        points, measures = space.filter.points, space.measure(block)
        ranking = rank(space.metric, points, block.queries, block.candidates, measures, wanted)
        write_ranked(ranking, block.ids, starts, rows, distances)
        if census:
            write_edge(ranking, block.ids, wanted, census, edge)

    batch.run(Request(wanted, copies=wanted), settle)
    found = Nearest(
        space.frame.restore(distances).reshape(m, wanted), rows.reshape(m, wanted), edge
    )
    for i, query in batch.extreme_queries():
        levels = extremes.nearest(query, wanted)
        extremes.write(levels, found.rows[i], found.distances[i])
        if census:
            edge.inside[i] = sum(level.size for level in levels[:-1])
            codes = census.codes[np.concatenate(levels[-1].groups)]
            edge.counts[i] = np.bincount(codes, minlength=census.n_classes)
    return found


def leave_self_out(found: Nearest, census: Census | None) -> Nearest:
    """Turn each training row's K + 1 nearest into its K nearest among the other rows."""
    n, wanted = found.rows.shape
    require_memory(18 * n * wanted, f"leaving each of {n:,} rows out of its own neighbours")
    own = found.rows == np.arange(n)[:, None]
    own[:, -1] |= ~own.any(axis=1)  # a row with many earlier twins is not among its own nearest
    if census:
        # A row is at distance 0 from itself: inside the edge, unless the edge is at 0 too.
        at_zero = (found.edge.inside == 0).nonzero()[0]
        found.edge.counts[at_zero, census.codes[at_zero]] -= 1
        found.edge.inside[found.edge.inside > 0] -= 1
    shape = (n, wanted - 1)
    return Nearest(
        found.distances[~own].reshape(shape), found.rows[~own].reshape(shape), found.edge
    )
