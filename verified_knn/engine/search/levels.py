"""Compare the exact distances from queries to rows that the caller names, with no search."""

import numpy as np

from verified_knn.engine.exact.bigint import exact_scores
from verified_knn.engine.exact.sort import Ranking, compare
from verified_knn.engine.filters.candidates import UNBOUNDED, Request, final_candidates, new_lists
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.runtime.arrays import Ints
from verified_knn.engine.runtime.jit import kernel
from verified_knn.engine.search.segments import build_segment
from verified_knn.engine.search.segments.base import Block, Queries, Segment
from verified_knn.engine.table.convert import Rows

_PAIRS_AT_A_TIME = 2**16


def exact_levels(metric: Metric, points: Rows, queries: Rows, starts: Ints, chosen: Ints) -> Ints:
    """For each chosen point, how many distinct distances among its query's points are smaller.

    Query i has the points `chosen[starts[i]:starts[i + 1]]`, and at least one.
    """
    segment = build_segment(points, metric, "brute", None)
    placed, sizes = segment.place(queries), np.diff(starts)
    slots = segment.filter.rows.argsort()[chosen]
    needs_fallback, levels = placed.needs_fallback.copy(), np.empty(len(chosen), np.int64)
    if segment.out_of_range_slots is not None:
        needs_fallback |= np.logical_or.reduceat(segment.out_of_range_slots[slots], starts[:-1])
    # A block has the same room for each of its lists, so it takes lists of similar lengths.
    bits = np.where(needs_fallback, 0, np.frexp(sizes)[1])
    for size_class in np.unique(bits[bits > 0]).tolist():
        alike, step = (bits == size_class).nonzero()[0], max(1, _PAIRS_AT_A_TIME >> size_class)
        for ids in np.split(alike, range(step, len(alike), step)):
            places = starts[ids, None] + np.arange(2**size_class)
            listed = places < starts[ids + 1, None]
            block = _block(segment, placed, ids, slots.take(places, mode="clip"), sizes[ids])
            found = np.empty(block.candidates.starts[-1], np.int64)
            _number_levels(metric, segment.rank(block, 0), found)
            levels[places[listed]] = found
    for i in needs_fallback.nonzero()[0].tolist():
        span = slice(starts[i], starts[i + 1])
        scores, _ = exact_scores(metric, points[chosen[span]], queries[i : i + 1])
        levels[span] = np.unique(np.array(scores, object), return_inverse=True)[1]
    return levels


def _block(segment: Segment, queries: Queries, ids: Ints, slots: Ints, sizes: Ints) -> Block:
    """As if the filter had listed these slots, and could tell nothing of their scores."""
    lists = new_lists(Request(0, 1), ids, segment.margin, segment.floor, slots.shape[1])
    lists.slots[:], lists.scores[:], lists.counts[:] = slots, UNBOUNDED, sizes
    for_filter = queries.for_filter.take(ids, axis=0)
    return Block(queries, ids, for_filter, final_candidates(lists)[0], lists.passed)


@kernel
def _number_levels(metric: Metric, ranking: Ranking, levels: Ints) -> None:
    starts, order = ranking.candidates.starts, ranking.order
    for query in range(len(starts) - 1):
        levels[order[starts[query]]] = 0
        for i in range(starts[query] + 1, starts[query + 1]):
            is_farther = compare(metric, ranking, order[i - 1], order[i]) != 0
            levels[order[i]] = levels[order[i - 1]] + is_farther
