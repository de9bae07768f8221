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
    queries: FarQueries,
    chosen: Ints,
    lists: CandidateLists,
    scratch: Floats,
) -> None:
    """`groups` has the first slot and the size of each distinct point, by rising gap on `lead`."""
    for query in chosen:
        for i in range(len(groups)):
            (flat, first, stride), _ = aligned(points, groups[i, 0], queries.edges, query)
            if _excess(queries, query, lead, flat[first + lead * stride]) > lists.bounds[query]:
                break  # rounding is monotone, so no later point scores less than this one term
            score = 0.0
            for axis in range(queries.edges.shape[1]):
                score += _excess(queries, query, axis, flat[first + axis * stride])
            offer_copies(lists, query, score, groups[i, 0], groups[i, 1], scratch)
