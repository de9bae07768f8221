"""The filter in plain NumPy, which needs no compiler. It scores every point in doubles.

It rounds as the tree or the inverted lists do, in another order of summing, so the same margin
covers it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from verified_knn._runtime.arrays import Floats, Ints, pieces
from verified_knn.engine.filters.candidates import BOUND, FLOOR, OVERFLOWED, Candidates, Request
from verified_knn.engine.filters.inverted import InvertedQueries
from verified_knn.engine.metrics import GapMetric, Metric
from verified_knn.engine.table.rows import SparseRows


class PlainScan:
    """A `Filter` whose point i is row i of the coordinates. It counts none as `SURE`.

    `scores` gives the score of every point, from the queries and the id of one.
    """

    block_size, spare_room = 256, 256

    def __init__(self, scores: Callable[[Any, int], Floats]) -> None:
        self.scores = scores

    def collect(self, queries: Any, ids: Ints, request: Request, out: Candidates) -> None:
        for i, query in enumerate(ids.tolist()):
            scores = self.scores(queries, query)
            limits = request.limits[query % len(request.limits)]
            if len(request.sizes):
                scores[request.sizes == 0] = np.inf
            bound, wanted, start = limits[BOUND], request.wanted, out.starts[i]
            if wanted:
                kth = np.partition(scores, wanted - 1)[wanted - 1]
                bound = min(bound, request.margin * kth + limits[FLOOR])
            points = (scores <= bound).nonzero()[0]
            if len(points) > request.room:
                bound, points = OVERFLOWED, points[:0]
            stop = out.starts[i + 1] = start + len(points)
            out.points[start:stop], out.scores[start:stop] = points, scores[points]
            out.bounds[i], out.passed[i] = bound, 0


def gap_scores(metric: GapMetric, points: Floats | SparseRows, queries: Any, query: int) -> Floats:
    """Return every point's score from one of the queries, which are stored as the points are."""
    if isinstance(points, SparseRows):
        return _sparse_scores(metric, points, queries[query : query + 1])
    runs = pieces(points, 2**14)
    return np.concatenate([dense_scores(metric, points[run], queries[query]) for run in runs])


def overlap_scores(
    metric: Metric, points: SparseRows, sizes: Floats, queries: InvertedQueries, query: int
) -> Floats:
    """Score every point as the inverted lists would. `Metric.overlap` must take arrays."""
    assert metric.overlap is not None
    own = slice(*queries.starts[query : query + 2])
    shared = np.isin(points.columns, queries.columns[own])
    theirs = queries.values[own][queries.columns[own].searchsorted(points.columns[shared])]
    terms = metric.overlap(points.values[shared], theirs)
    overlaps = np.bincount(points.owners()[shared], terms, len(points))
    return np.asarray(metric.combine(queries.bases[query] + sizes, overlaps))


def dense_scores(metric: GapMetric, points: Floats, query: Floats) -> Floats:
    terms = metric.terms(points - query)
    return np.asarray(terms.sum(axis=-1) if metric.is_sum else terms.max(axis=-1))


def _sparse_scores(metric: GapMetric, points: SparseRows, query: SparseRows) -> Floats:
    """Score every point from one query: first the columns that it lacks, and then its own."""
    owners, n = points.owners(), len(points)
    shared = np.isin(points.columns, query.columns).nonzero()[0]
    terms = metric.terms(points.values)
    terms[shared] = 0
    scores = np.bincount(owners, terms, n).astype(np.float64)
    for column, value in zip(query.columns.tolist(), query.values.tolist(), strict=True):
        theirs, values = shared[points.columns[shared] == column], np.zeros(n)
        values[owners[theirs]] = points.values[theirs]
        scores += metric.terms(values - value)
    return scores
