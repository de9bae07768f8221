"""The Euclidean filter for a query far outside the rows' box, such as one with a fill value.

From there all rows score the same but for their last bits, or beyond them. So this scores a row by
its *excess* over the box's nearest point, the *edge*. On an axis where the row is `gap` from the
edge, and the query is `outside` beyond it, that is gap (gap + 2 outside), and nothing cancels.
Each query's excesses are multiplied by a power of two, its `weight`, which keeps them finite.
"""

from typing import NamedTuple

import numpy as np

from verified_knn.engine.error_bounds import FAR_TOP
from verified_knn.engine.exact.pairs import AnyPoints, aligned
from verified_knn.engine.filters.candidates import CandidateLists, offer_copies
from verified_knn.engine.runtime.arrays import Floats, Ints
from verified_knn.engine.runtime.jit import inline, kernel
from verified_knn.engine.runtime.simd import WIDTH, absolute, first_bit, load, splat


class FarQueries(NamedTuple):
    edges: Floats  # (m, d)
    pulls: Floats  # (m, d): 2 * weight * outside
    weights: Floats


def far_queries(queries: Floats, edges: Floats) -> FarQueries:
    outside = np.abs(queries - edges)
    weights = np.ldexp(1.0, np.minimum(0, FAR_TOP - np.frexp(outside.max(axis=1))[1]))
    return FarQueries(edges, outside * (2 * weights[:, None]), weights)


@inline
def _excess(queries: FarQueries, query: int, axis: int, x: float) -> float:
    gap: float = abs(x - queries.edges[query, axis])
    return gap * float(queries.weights[query] * gap + queries.pulls[query, axis])


@kernel
def collect_along(
    points: AnyPoints,
    groups: Ints,
    lead: int,
    column: Floats,
    queries: FarQueries,
    chosen: Ints,
    lists: CandidateLists,
    scratch: Floats,
) -> None:
    """Most points are ruled out by the axis `lead` alone, since no sum rounds below its terms.

    `groups` has each distinct point's first slot and size, and `column` its place on that axis,
    padded with NaN to a whole vector.
    """
    for query in chosen:
        edge, pull = splat(queries.edges[query, lead]), splat(queries.pulls[query, lead])
        bound = splat(lists.bounds[query])
        for start in range(0, len(groups), WIDTH):
            mask = absolute(load(column, start) - edge) * pull <= bound
            while mask:
                i = start + first_bit(mask)
                mask &= mask - 1
                (flat, first, stride), _ = aligned(points, groups[i, 0], queries.edges, query)
                score = 0.0
                for axis in range(queries.edges.shape[1]):
                    score += _excess(queries, query, axis, flat[first + axis * stride])
                offer_copies(lists, query, score, groups[i, 0], groups[i, 1], scratch)
                bound = splat(lists.bounds[query])
