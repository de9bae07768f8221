"""The merge of a table's parts is the search of the whole."""

import numpy as np
import pytest
from scipy import sparse

from specs.engine_inputs import KINDS
from verified_knn.engine.internal import (
    METRICS,
    Searcher,
    Table,
    Whole,
    merge_nearest,
    merge_within,
)

CLASSES = 3


class Parts:
    """A table dealt out by `homes`, which records the ids that are fetched."""

    def __init__(self, X, metric, homes, codes):
        self.table, self.metric, self.codes = Table.read(X, "X"), METRICS[metric], codes
        self.ids = [np.flatnonzero(homes == home) for home in np.unique(homes)]
        self.searchers = [Searcher(self.table[ids], self.metric) for ids in self.ids]
        self.fetched = []
        self.whole = Whole(self.metric, self.fetch)

    def fetch(self, ids):
        assert (np.diff(ids) > 0).all()
        self.fetched += ids.tolist()
        return self.table.rows[ids]

    def nearest(self, queries, K, with_ties=True):
        parts = []
        for ids, searcher in zip(self.ids, self.searchers, strict=True):
            found = searcher.nearest(
                queries, min(K, len(ids)), self.codes[ids] if with_ties else None
            )
            parts.append(found._replace(rows=ids[found.rows]))
        return merge_nearest(parts, K, self.whole, queries.rows)

    def within(self, queries, radius):
        graphs = [searcher.within(queries, radius, True) for searcher in self.searchers]
        parts = [it._replace(rows=ids[it.rows]) for it, ids in zip(graphs, self.ids, strict=True)]
        return merge_within(parts, self.whole, queries.rows)


@pytest.mark.parametrize("metric", METRICS)
def test_the_merge_is_the_search_of_the_whole(metric):
    random = np.random.default_rng(0)
    for kind in KINDS:
        table = kind(random, 34, int(random.choice([1, 2, 5])))
        if table.dtype == np.longdouble:
            table = table.clip(-1e30, 1e30).round(30)  # the extreme ones have 40,000 digits
        X, queries = table[:30], Table.read(table[28:], "Q")
        if table.dtype == np.float64 and random.random() < 0.3:
            X = sparse.hstack([X, sparse.csr_array((30, 90))])
            queries = Table.read(X.tocsr()[25:], "Q")
        codes = random.integers(0, CLASSES, 30)
        parts = Parts(X, metric, random.choice(4, 30, p=[0.6, 0.2, 0.15, 0.05]), codes)
        whole = Searcher(parts.table, parts.metric)
        for K in (1, 4, 30):
            expected = whole.nearest(queries, K, codes)
            np.testing.assert_equal(parts.nearest(queries, K), expected)
            np.testing.assert_equal(parts.nearest(queries, K, False)[:2], expected[:2])
        radius = expected.distances[:, 12]
        np.testing.assert_equal(
            tuple(parts.within(queries, radius)), tuple(whole.within(queries, radius, True))
        )


def test_rows_that_round_alike_are_fetched_and_no_others():
    X = np.array([[1, 2e-10], [1, 1e-10], [0, 0], [0, 0], [0.5, 0], [3, 0], [3, 0]])
    parts = Parts(X, "euclidean", np.array([0, 1, 1, 0, 0, 0, 1]), np.array([0, 1, 2, 2, 2, 2, 2]))
    found = parts.nearest(Table.read([[0, 0]], "Q"), 4)
    assert found.rows.tolist() == [[2, 3, 4, 1]]
    assert (found.levels.tolist(), found.labels.tolist()) == ([[0, 0, 2, 3]], [[2, 2, 2, 1]])
    assert len(found.ties.queries) == 0
    assert parts.fetched == [0, 1]


def test_no_queries_and_too_few_rows():
    parts = Parts(np.eye(3), "euclidean", np.array([0, 1, 1]), np.arange(3))
    none = Table.read(np.empty((0, 3)), "Q")
    assert parts.nearest(none, 2).rows.shape == (0, 2)
    assert parts.within(none, 1).starts.tolist() == [0]
    with pytest.raises(ValueError, match="fewer than the 4 rows"):
        parts.nearest(parts.table, 4)
