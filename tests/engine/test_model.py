"""`Model`, and the answers that it derives from one search."""

from collections import Counter

import numpy as np
import pytest
from numba.core import event
from numpy.testing import assert_equal

import verified_knn
from verified_knn._runtime.jit import compiling
from verified_knn.engine.internal import METRICS, Model, OwnRows, RowClasses, Searcher, Table
from verified_knn.engine.search.nearest import count_ties

TABLES = {
    "tenths": lambda grid: Table(grid, 1),
    "doubles": lambda grid: Table(grid / 10),
    # Squared distances that differ by 1 in 2**60, and so are reported alike.
    "near ties": lambda grid: Table(grid * [2.0**30, 1], 0),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_every_prefix_matches_decide(make, metric, weighted):
    random = np.random.default_rng(0)
    rows, others = (make(random.integers(0, 4, (n, 2)).astype(float)) for n in (24, 8))
    model = Model(Searcher(rows, METRICS[metric]), [RowClasses(random.integers(0, 3, 24), 3)])
    own = OwnRows(np.arange(24))
    for queries, asked, Ks in [(own, None, [1, 2, 3, 6]), (others, others, [2, 5, 24])]:
        found = model.search(queries, Ks[-1])
        for K in Ks:
            assert_equal(found.first(K), model.search(asked, K))
            [outcome] = model.outcomes(queries, found.first(K), weighted)
            assert_equal(outcome[:4], model.decide(asked, K, weighted)[0][:4])


def test_ties_are_the_unlisted_rows_at_the_last_distance():
    random = np.random.default_rng(0)
    X, labels = random.integers(0, 6, (40, 1)), random.integers(0, 3, 40)
    gaps, searcher = abs(X - X.T) + 99 * np.eye(40), Searcher(Table(X), METRICS["manhattan"])
    for K in (1, 5, 12, 39):
        found, order = searcher.nearest(None, K, labels), gaps.argsort(axis=1, kind="stable")
        tied = Counter(
            (i, labels[row])
            for i, rows in enumerate(order)
            for row in rows[K:]
            if gaps[i, row] == gaps[i, rows[K - 1]]
        )
        assert list(zip(*found.ties, strict=True)) == sorted((*it, tied[it]) for it in tied)
        assert_equal(found.levels, (gaps[:, None] < found.distances[:, :, None]).sum(axis=2))


@pytest.mark.parametrize("far", [1, 10**9])
def test_entries_of_ties_add_up(far):
    entries = np.array([[1, far, 2], [0, 0, 1], [1, 0, 4], [1, far, 3], [0, 0, -1]])
    assert_equal(tuple(count_ties(*entries.T)), ([1, 1], [0, far], [4, 5]))


def test_many_outputs_are_decided_as_each_is_alone():
    random = np.random.default_rng(0)
    searcher = Searcher(Table(random.integers(0, 5, (60, 2))), METRICS["euclidean"])
    outputs = [RowClasses(random.integers(0, 3, 60), 3) for _ in range(50)]
    for output, outcome in zip(outputs, Model(searcher, outputs).decide(None, 4), strict=True):
        assert_equal(outcome[:4], Model(searcher, [output]).decide(None, 4)[0][:4])


@pytest.mark.parametrize("weighted", [False, True])
def test_interpreted_votes_are_the_compiled_ones(weighted):
    random, results = np.random.default_rng(0), []
    searcher = Searcher(Table(random.integers(0, 9, (150, 2))), METRICS["manhattan"])
    model = Model(searcher, [RowClasses(random.integers(0, 4, 150), 4)])
    found, targets = model.search(None, 6), random.uniform(-1, 1, 150) * 1e308
    for choice in (False, True):
        with compiling(choice):
            [outcome] = model.outcomes(None, found, weighted)
            means = model.means(None, found, weighted, targets)
            results.append([outcome[:2], outcome.tally.leaders, outcome.tally.shares(), means])
    assert_equal(*results)


@pytest.mark.filterwarnings("ignore::verified_knn.TiedVoteWarning")
@pytest.mark.parametrize("weights", ["uniform", "distance", lambda distances: 1 / (1 + distances)])
@pytest.mark.parametrize("name", ["KNNClassifier", "KNNRegressor", "RadiusNeighborsClassifier"])
def test_nothing_compiles_after_a_warm_up(name, weights):
    random = np.random.default_rng(0)
    X, y = random.integers(0, 9, (300, 2)) / 2, random.integers(0, 3, (300, 2))
    model = getattr(verified_knn, f"Verified{name}")(weights=weights).fit(X, y.astype(np.float32))
    assert model.warm_up() is model
    assert model.index_.warm_up() is model.index_
    with compiling(True), event.install_recorder("numba:compile") as recorder:
        for _ in range(2):
            for Q in (None, X[:1], X[:0], X + 0.25):
                model.predict(Q)
                getattr(model, "decide", model.predict)(Q)
            model.partial_fit(X[:3], y[:3]).forget(model.index_.ids[0])
    assert [it.data["dispatcher"] for _, it in recorder.buffer] == []


def test_more_neighbours_than_rows_are_refused():
    rows = Table(np.eye(3))
    with pytest.raises(ValueError, match="more than the training rows"):
        Model(Searcher(rows, METRICS["euclidean"])).search(OwnRows(np.arange(3)), 3)


def test_a_mean_does_not_overflow():
    rows = Table(np.eye(2))
    model = Model(Searcher(rows, METRICS["euclidean"]))
    assert (
        model.means(rows, model.search(rows, 2), False, np.full(2, 1e308)).tolist() == [1e308] * 2
    )
