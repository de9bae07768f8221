"""The K-nearest search, from a batch of queries to its output."""

from typing import NamedTuple

import numpy as np

from verified_knn.engine.exact.sort import write_ranked
from verified_knn.engine.filters.candidates import Request
from verified_knn.engine.runtime.arrays import Floats, Ints
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.search.batch import Batch
from verified_knn.engine.search.boundary_ties import BoundaryTies, ClassCounts, find_boundary
from verified_knn.engine.search.segments.base import Block


class Nearest(NamedTuple):
    distances: Floats  # lengths, until the searcher reports them
    rows: Ints
    ties: BoundaryTies  # empty unless the search was given the classes


def find_nearest(
    batch: Batch, wanted: int, class_counts: ClassCounts | None, rows_only: bool
) -> Nearest:
    if (distinct := batch.distinct()) is None:
        return _find(batch, wanted, class_counts, rows_only)
    once, places = distinct
    distances, rows, ties = _find(once, wanted, class_counts, rows_only)
    require_memory(
        16 * batch.size * wanted, f"{wanted:,} neighbours for each of {batch.size:,} queries"
    )
    if class_counts:
        ties = BoundaryTies(ties.inside[places], ties.counts[places])
    return Nearest(distances[places], rows[places], ties)


def _find(batch: Batch, wanted: int, class_counts: ClassCounts | None, rows_only: bool) -> Nearest:
    segment, m = batch.segment, batch.size
    require_memory(16 * m * wanted, f"{wanted:,} neighbours for each of {m:,} queries")
    rows, distances = np.empty(m * wanted, np.int64), np.zeros(m * wanted)
    starts = np.arange(0, (m + 1) * wanted, wanted, dtype=np.int64)
    shape = (m, class_counts.n_classes) if class_counts else (0, 0)
    ties = BoundaryTies(np.zeros(shape[0], np.int64), np.zeros(shape, np.int64))

    def settle(block: Block) -> None:
        ranking = (segment.order if rows_only else segment.rank)(block, wanted)
        write_ranked(ranking, block.ids, starts, rows, distances)
        if class_counts:
            marked = find_boundary(segment.metric, ranking, block.ids, wanted, ties.inside)
            segment.count_classes(block, marked, class_counts, ties.counts)

    if far := batch.far_queries():
        batch.needs_fallback |= far[1]
    batch.run(Request(wanted, copies=wanted), settle)
    if batch.queries.longest is not None:
        batch.needs_fallback |= distances[wanted - 1 :: wanted] >= batch.queries.longest
    found = Nearest(segment.restore(distances).reshape(m, wanted), rows.reshape(m, wanted), ties)
    handed = []
    if far and far[1].any():
        batch.needs_fallback &= ~far[1]
        handed.append(batch.part(*far))
    for ids, other in (*handed, *batch.compiled_fallbacks()):
        found.distances[ids], found.rows[ids], theirs = _find(other, wanted, class_counts, False)
        if class_counts:
            ties.inside[ids], ties.counts[ids] = theirs
    for i, fallback in batch.fallbacks():
        levels = fallback.nearest(wanted)
        fallback.write(levels, found.rows[i], found.distances[i])
        if class_counts:
            ties.inside[i] = sum(level.size for level in levels[:-1])
            codes = class_counts.codes[np.concatenate(levels[-1].groups)]
            ties.counts[i] = np.bincount(codes.ravel(), minlength=class_counts.n_classes)
    return found


def leave_self_out(found: Nearest, class_counts: ClassCounts | None) -> Nearest:
    """Turn each training row's K + 1 nearest into its K nearest among the other rows."""
    n, wanted = found.rows.shape
    require_memory(18 * n * wanted, f"leaving each of {n:,} rows out of its own neighbours")
    own = found.rows == np.arange(n)[:, None]
    own[:, -1] |= ~own.any(axis=1)  # a row with many earlier twins is not among its own nearest
    if class_counts:
        # No row is nearer to a row than itself, so it is inside the boundary if any row is.
        on_it = (found.ties.inside == 0).nonzero()[0]
        found.ties.counts[on_it[:, None], class_counts.codes[on_it]] -= 1
        found.ties.inside[found.ties.inside > 0] -= 1
    shape = (n, wanted - 1)
    return Nearest(
        found.distances[~own].reshape(shape), found.rows[~own].reshape(shape), found.ties
    )
