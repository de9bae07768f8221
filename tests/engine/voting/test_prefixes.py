"""The votes for every K from one search are those of a search for each K."""

import numpy as np
import pytest

from verified_knn.engine.internal import (
    METRICS,
    LabeledIndex,
    PrefixSearch,
    PrefixVoter,
    Searcher,
    Table,
)
from verified_knn.engine.voting import prefixes

TABLES = {
    "tenths": lambda grid: Table(grid, 1),
    "doubles": lambda grid: Table(grid / 10),
    # Squared distances that differ by 1 in 2**60, and so are reported alike.
    "near ties": lambda grid: Table(grid * [2.0**30, 1], 0),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_every_prefix_matches_decide(monkeypatch, make, metric, weighted):
    monkeypatch.setattr(prefixes, "_TABLE_CELLS", 30)
    random = np.random.default_rng(0)
    rows, others = (make(random.integers(0, 4, (n, 2)).astype(float)) for n in (24, 8))
    labeled = LabeledIndex(Searcher(rows, METRICS[metric]), random.integers(0, 3, 24), 3)
    for queries, own, Ks in [(rows, np.arange(24), [1, 2, 3, 6]), (others, None, [2, 5, 24])]:
        search = PrefixSearch(labeled.searcher, queries, Ks[-1], own)
        for K, vote in PrefixVoter(labeled, weighted).votes(search, Ks).items():
            expected = labeled.decide(queries if own is None else None, K, weighted)
            assert search.rows[:, :K].tolist() == expected.neighbors.tolist()
            assert np.where(vote.tied, -1, vote.lowest).tolist() == expected.codes.tolist()
            assert vote.determined.tolist() == expected.determined.tolist()


def test_more_neighbours_than_rows_are_refused():
    rows = Table(np.eye(3))
    with pytest.raises(ValueError, match="3 neighbours are more"):
        PrefixSearch(Searcher(rows, METRICS["euclidean"]), rows, 3, np.arange(3))


def test_a_mean_does_not_overflow():
    rows = Table(np.eye(2))
    search = PrefixSearch(Searcher(rows, METRICS["euclidean"]), rows, 2)
    assert search.means(np.array([1e308, 1e308]), 2, weighted=False).tolist() == [1e308] * 2
