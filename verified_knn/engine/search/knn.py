"""The K-nearest search, from a batch of queries to its output."""

from typing import NamedTuple

import numpy as np

from verified_knn.engine.exact.sort import write_ranked
from verified_knn.engine.filters.candidates import Request
from verified_knn.engine.runtime.arrays import Floats, Ints, SmallInts
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.search.batch import Batch
from verified_knn.engine.search.boundary_ties import (
    BoundaryTies,
    ClassCounts,
    find_boundary,
    leave_out_of_ties,
)
from verified_knn.engine.search.segments.base import Block


class Nearest(NamedTuple):
    distances: Floats  # lengths, until the searcher reports them
    rows: Ints
    ties: BoundaryTies  # empty unless the search was given the classes
    levels: SmallInts | None = None  # then, for each neighbour, how many are strictly nearer


def find_nearest(
    batch: Batch, wanted: int, class_counts: ClassCounts | None, rows_only: bool
) -> Nearest:
    if (distinct := batch.distinct()) is None:
        return _find(batch, wanted, class_counts, rows_only)
    once, places = distinct
    distances, rows, ties, levels = _find(once, wanted, class_counts, rows_only)
    require_memory(
        16 * batch.size * wanted, f"{wanted:,} neighbours for each of {batch.size:,} queries"
    )
    if levels is not None:
        ties, levels = BoundaryTies(ties.inside[places], ties.counts[places]), levels[places]
    return Nearest(distances[places], rows[places], ties, levels)


def _find(batch: Batch, wanted: int, class_counts: ClassCounts | None, rows_only: bool) -> Nearest:
    segment, m = batch.segment, batch.size
    require_memory(16 * m * wanted, f"{wanted:,} neighbours for each of {m:,} queries")
    rows, distances = np.empty(m * wanted, np.int64), np.zeros(m * wanted)
    starts = np.arange(0, (m + 1) * wanted, wanted, dtype=np.int64)
    shape = (m, class_counts.n_classes) if class_counts else (0, 0)
    ties = BoundaryTies(np.zeros(shape[0], np.int64), np.zeros(shape, np.int64))
    levels = np.zeros((shape[0], wanted), np.int32)

    def settle(block: Block) -> None:
        ranking = (segment.order if rows_only else segment.rank)(block, wanted)
        write_ranked(ranking, block.ids, starts, rows, distances)
        if class_counts:
            marked = find_boundary(segment.metric, ranking, block.ids, ties.inside, levels)
            segment.count_classes(block, marked, class_counts, ties.counts)

    if far := batch.far_queries():
        batch.needs_fallback |= far[1]
    with_ties = class_counts is not None
    batch.run(Request(wanted, wanted, with_ties=with_ties, with_lengths=not rows_only), settle)
    if batch.queries.longest is not None:
        batch.needs_fallback |= distances[wanted - 1 :: wanted] >= batch.queries.longest
    found = Nearest(segment.restore(distances).reshape(m, wanted), rows.reshape(m, wanted), ties)
    handed = []
    if far and far[1].any():
        batch.needs_fallback &= ~far[1]
        handed.append(batch.part(*far))
    for ids, other in (*handed, *batch.compiled_fallbacks()):
        found.distances[ids], found.rows[ids], theirs, their_levels = find_nearest(
            other, wanted, class_counts, rows_only
        )
        if their_levels is not None:
            (ties.inside[ids], ties.counts[ids]), levels[ids] = theirs, their_levels
    for i, fallback in batch.fallbacks():
        nearest = fallback.nearest(wanted)
        fallback.write(nearest, found.rows[i], found.distances[i])
        if class_counts:
            ties.inside[i] = 0
            for level in nearest[:-1]:
                ties.inside[i] += level.size
                levels[i, ties.inside[i] :] = ties.inside[i]
            codes = class_counts.codes[np.concatenate(nearest[-1].groups)]
            ties.counts[i] = np.bincount(codes.ravel(), minlength=class_counts.n_classes)
    return found._replace(levels=levels) if class_counts else found


def leave_self_out(found: Nearest, class_counts: ClassCounts | None) -> Nearest:
    """Turn each training row's K + 1 nearest into its K nearest among the other rows."""
    n, wanted = found.rows.shape
    require_memory(18 * n * wanted, f"leaving each of {n:,} rows out of its own neighbours")
    own = found.rows == np.arange(n)[:, None]
    own[:, -1] |= ~own.any(axis=1)  # a row with many earlier twins is not among its own nearest
    if class_counts:
        leave_out_of_ties(found.ties, class_counts.codes)
    shape = (n, wanted - 1)
    levels = None if found.levels is None else (found.levels[~own].reshape(shape) - 1).clip(0)
    distances, rows = found.distances[~own].reshape(shape), found.rows[~own].reshape(shape)
    return Nearest(distances, rows, found.ties, levels)
