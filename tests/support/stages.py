"""Run one stage of the engine by itself, and find in fractions what it should have computed."""

from fractions import Fraction
from unittest import mock

import numpy as np

from verified_knn.engine.filters import brute
from verified_knn.engine.filters.candidates import UNBOUNDED, Candidates, Request, new_lists
from verified_knn.engine.metrics import METRICS
from verified_knn.engine.runtime.simd import WIDTH
from verified_knn.engine.search.segments import build_segment
from verified_knn.engine.search.segments.base import Block
from verified_knn.engine.table.sparse import SparseRows
from verified_knn.spec import Oracle

GAP_METRICS = ["euclidean", "manhattan", "chebyshev", "hamming"]
_FIRST = np.zeros(1, np.int64)


def power_of(metric):
    return 2 if metric in ("euclidean", "cosine") else 1


def scanning_in(precision):
    """A context in which a new scan takes this precision, whatever its rows."""
    return mock.patch.object(brute, "choose_precision", return_value=precision)


def precisions(segment):
    return {region.precision.name for region in segment.filter._regions.values()}


class Search:
    """One query and its training rows, behind a "kd_tree", "brute" or "sparse" filter."""

    def __init__(self, rows, query, metric, algorithm, leaf_size=None):
        if not _is_ordinary(rows):  # a majority of ordinary rows keeps the engine from scaling
            rows = np.vstack([rows, np.full((len(rows) + 1, len(query)), -3.0)])
        self.rows, self.query, self.metric, self.dim = rows, query, metric, len(query)
        stored, asked = rows, query[None]
        if algorithm == "sparse":
            stored, asked = _among_zeros(stored), _among_zeros(asked)
        self.segment = build_segment(stored, METRICS[metric], algorithm, leaf_size)
        self.placed = self.segment.place(asked)
        assert self.segment.exponent == 0

    def true_scores(self):
        """By row. They are counts for Hamming, as in the engine."""
        distances = Oracle(self.rows, self.metric).distances(self.query)
        unit = self.dim if self.metric == "hamming" else 1
        return [unit * distances.exact(row) for row in range(len(self.rows))]

    def lists(self, request):
        segment = self.segment
        lists = new_lists(request, _FIRST, segment.margin, segment.floor, 2 * segment.size + 256)
        segment.filter.collect(self.placed.for_filter, lists)
        return lists

    def kept(self, K):
        """The rows that the filter keeps in a search for the K nearest."""
        return set(np.concatenate(self.segment.groups(self.placed, Request(K, 1))).tolist())

    def listed(self, bound=UNBOUNDED):
        """The rows that the filter finds within a bound, each with its computed score."""
        lists = self.lists(Request(0, self.segment.size, float(bound)))
        rows = self.segment.filter.rows[lists.slots[0, : lists.counts[0]]]
        return dict(zip(rows.tolist(), map(Fraction, lists.scores[0]), strict=False))

    def computed_scores(self):
        listed = self.listed()
        return [listed[row] for row in range(len(self.rows))]

    def reach(self, length):
        return self.segment.reach(np.array([length]), self.placed)[0]

    def sure(self, length):
        return np.max(self.segment.sure(np.array([length]), self.placed))

    def block(self, rows):
        """These dense rows as the query's candidates. Another query, with none, comes before it."""
        placed, padding = (
            self.segment.place(np.array([self.rows[0], self.query])),
            np.zeros(WIDTH, np.int64),
        )
        slots = self.segment.filter.rows.argsort()[rows]
        starts, owners = np.array([0, 0, len(rows)]), np.ones_like(slots)
        scores = np.array(self.computed_scores(), float)[rows]
        candidates = Candidates(starts, *(np.append(it, padding) for it in (slots, owners, scores)))
        return Block(placed, np.arange(2), placed.for_filter, candidates, padding[:2])


def searches(random, kinds, metric, algorithm):
    """One for each kind of table in specs/worst_cases.py."""
    for kind in kinds:
        table = kind(random, power_of(metric))
        if metric == "cosine" and not table[-1].any():
            table[-1, 0] = 1  # a query needs a direction
        yield Search(table[:-1], table[-1], metric, algorithm)


def _is_ordinary(rows):
    sizes = np.abs(rows[rows != 0])
    return ((sizes > 2.0**-190) & (sizes < 2.0**190)).all()


def _among_zeros(table):
    rows = SparseRows.from_dense(table)
    return SparseRows(rows.starts, rows.columns, rows.values, 9 * rows.width + 9)
