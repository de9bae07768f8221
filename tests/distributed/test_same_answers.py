"""Whatever the chunks, the answers are those of one index. These tests need no cluster."""

import pickle
from fractions import Fraction

import attrs
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris

from specs.engine_inputs import KINDS
from verified_knn import KNNIndex, TiedVoteWarning, VerifiedKNNClassifier, reference
from verified_knn.distributed import ShardedKNNClassifier, ShardedKNNIndex, searcher
from verified_knn.distributed.shard import build_shard
from verified_knn.engine.internal import METRICS
from verified_knn.reference import merge

same = np.testing.assert_equal
IRIS, SPECIES = load_iris(return_X_y=True)


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def uneven(random, n, pieces):
    """Chunk sizes that add up to n. One is 0, and one is 1."""
    cuts = np.sort([0, 1, 1, n, *random.integers(1, n + 1, pieces - 1)])
    return tuple(random.permutation(np.diff(cuts)).tolist())


def chunked(random, X):
    return da.from_array(X, (uneven(random, len(X), 3), int(random.integers(1, X.shape[1] + 1))))


def assert_same_searches(sharded, whole, Q, sizes=(1, 7)):
    assert (sharded.shape, sharded.metric) == (whole.shape, whole.metric)
    for K in sizes:
        distances, _ = expected = whole.query(Q, K)
        same(sharded.query(Q, K), expected)
    radius = distances[:, min(6, K - 1)]
    same(tuple(sharded.radius_graph(Q, radius)), tuple(whole.radius_graph(Q, radius)))
    same(sharded.count_within(Q, radius, False), whole.count_within(Q, radius, False))


def assert_same_votes(X, y, sharded_X, sharded_y, Q, **options):
    sharded = ShardedKNNClassifier(on_tie="nearest", **options).fit(sharded_X, sharded_y)
    whole = VerifiedKNNClassifier(on_tie="nearest", **options).fit(X, y)
    decisions = whole.decide(Q)
    same(attrs.astuple(sharded.decide(Q)), attrs.astuple(decisions))
    same(sharded.classes_, whole.classes_)
    same(sharded.predict(Q), whole.predict(Q))
    same(sharded.predict_proba(Q), whole.predict_proba(Q))
    return decisions


@pytest.mark.parametrize("metric", METRICS)
def test_hard_tables_in_uneven_chunks(metric):
    random = np.random.default_rng(list(METRICS).index(metric))
    for kind in KINDS:
        table = kind(random, 28, int(random.choice([1, 2, 5])))
        if table.dtype == np.longdouble and metric == "cosine":
            continue  # the exact cosines have 40,000 digits
        X, Q, y = table[:24], table[22:], random.integers(0, 3, 24)
        sharded = ShardedKNNIndex(chunked(random, X), metric)
        assert_same_searches(sharded, KNNIndex(X, metric), Q, (3, 24))
        labels = da.from_array(y, (uneven(random, 24, 2),))
        weights = ["uniform"] if METRICS[metric].is_signed else ["uniform", "distance"]
        options = {"metric": metric, "weights": str(random.choice(weights))}
        assert_same_votes(X, y, chunked(random, X), labels, Q, n_neighbors=4, **options)


@pytest.mark.parametrize("metric", ["manhattan", "chebyshev", "hamming", "sq_euclidean"])
def test_the_answers_are_those_of_the_proved_merge(metric):
    """On a small grid, where most queries have ties across shards."""
    random, D = np.random.default_rng(1), getattr(reference, f"{metric}_dist")
    X, y, Q = random.integers(0, 4, (30, 3)), random.integers(0, 3, 30), np.ndindex(4, 4, 2)
    Q, rows = list(Q), list(enumerate(zip(X.tolist(), y.tolist(), strict=True)))
    model = ShardedKNNClassifier(metric=metric.removeprefix("sq_"))
    model.fit(da.from_array(X, (7, 3)), y)
    for K in (1, 4, 9):
        found = model.set_params(n_neighbors=K).decide(Q)
        for i, query in enumerate(Q):
            parts = [merge.entries_of(D, query, rows[at : at + 7]) for at in range(0, 30, 7)]
            summary = merge.merge_summaries(K, [merge.summarize(K, part) for part in parts])
            assert found.neighbors[i].tolist() == [row for _, row, _ in summary[0]]
            assert found.determined[i] == merge.summary_is_determined(K, summary, found.labels[i])
        assert 0 < found.determined.sum() < len(Q)


def test_distances_that_round_alike_are_ordered_exactly():
    X = np.array([[1, 3e-10], [1, 2e-10], [1, 1e-10], [1, -1e-10]])
    model = ShardedKNNClassifier(1).fit(da.from_array(X, 1), ["a", "b", "c", "c"])
    found = model.decide([[0, 0]])
    assert (found.labels, found.neighbors.tolist(), found.determined[0]) == (["c"], [[2]], True)
    distances, rows = ShardedKNNIndex(da.from_array(X, 1)).query([[0, 0]], 4)
    assert (len(set(distances[0])), rows.tolist()) == (1, [[2, 3, 1, 0]])


@pytest.mark.parametrize(
    "options",
    [
        {"decimals": 1},
        {"decimals": 1, "weights": "distance", "metric": "manhattan"},
        {"decimals": 1, "weights": "distance", "metric": "chebyshev", "class_weight": "balanced"},
        {"class_weight": {"virginica": Fraction(3, 2)}, "algorithm": "kd_tree", "leaf_size": 2},
        {"weights": lambda distances: 1 / (1 + distances), "decimals": 1},
    ],
)
def test_iris_whose_shards_each_lack_a_class(options):
    X, y = IRIS[:140].astype(np.float32), load_iris().target_names[SPECIES[:140]]
    Q = (IRIS[50:] + np.array([0.1, -0.2, 0.3, 0])).round(1)
    assert_same_votes(X, y, da.from_array(X, (40, 3)), y, Q, n_neighbors=4, **options)


def test_decimals_tie_as_written():
    whole, Q = KNNIndex(IRIS, decimals=1), IRIS[::3]
    sharded = ShardedKNNIndex(da.from_array(IRIS, 35), decimals=1)
    assert_same_searches(sharded, whole, Q)
    for radius in (0.3, np.float32(0.3), Fraction(3, 10), [0.3] * 50, np.full(50, 0.3, "f")):
        same(sharded.query_radius(Q, radius), whole.query_radius(Q, radius))
    assert (whole.query(Q, 7)[1] != KNNIndex(IRIS).query(Q, 7)[1]).any()


def test_the_nearest_double_of_a_share_stands_for_it():
    index = ShardedKNNIndex(da.from_array(np.tri(11, 10, -1), 3), "hamming")
    assert index.query_radius([[0] * 10], 0.3)[0][0].tolist() == [0, 0.1, 0.2, 0.3]
    assert index.count_within([[0] * 10], 0.1, inclusive=False).tolist() == [1]


def test_chunks_of_unknown_size():
    X, y = load_digits(return_X_y=True)
    lazy_X, lazy_y = da.from_array(X, (500, 40)), da.from_array(y, 300)
    keep = (np.arange(len(X)) > 600) & (y != 3)
    lazy_X, lazy_y = lazy_X[da.from_array(keep, 500)], lazy_y[da.from_array(keep, 300)]
    assert np.isnan([lazy_X.shape[0], lazy_y.shape[0]]).all()
    assert_same_searches(ShardedKNNIndex(lazy_X), KNNIndex(X[keep]), X[:60])
    assert_same_votes(X[keep], y[keep], lazy_X, lazy_y, X[:60], metric="hamming")


def test_a_filtered_frame_with_timestamps_beside_floats():
    random = np.random.default_rng(2)
    frame = pd.DataFrame(
        {
            "time": 1_700_000_000_000_000_000 + random.integers(0, 4, 60),
            "level": random.integers(0, 4, 60) / 10,
            "kind": random.choice(["low", "high"], 60),
        }
    )
    frame.loc[:11, "time"] = random.integers(0, 4, 12)  # this partition fits doubles
    frame.loc[24:35, "level"] = 9  # and this one is left empty
    lazy = dd.from_pandas(frame, chunksize=12)
    lazy, frame = lazy[lazy.level < 9], frame[frame.level < 9]
    X, lazy_X = frame[["time", "level"]], lazy[["time", "level"]]
    assert_same_searches(ShardedKNNIndex(lazy_X), KNNIndex(X), X[::4], (1, 20))
    for given in (
        (lazy, "kind"),
        (lazy_X, lazy.kind.repartition(npartitions=2)),
        (lazy_X, lazy.kind.astype("category")),
        (lazy_X, frame.kind),
        (lazy_X, frame.kind.tolist()),
    ):
        assert_same_votes(X, frame.kind, *given, X[::4], n_neighbors=2, weights="distance")
    same(ShardedKNNIndex(lazy_X).query(lazy_X), KNNIndex(X).query(X))


@pytest.mark.parametrize("metric", ["cosine", "manhattan"])
def test_sparse_chunks(metric):
    random = np.random.default_rng(3)
    X = sparse.csr_array(random.integers(1, 3, (60, 200)) * (random.random((60, 200)) < 0.02))
    lazy = da.from_array(X.toarray(), (25, 120)).map_blocks(sparse.csr_matrix)
    assert_same_searches(ShardedKNNIndex(lazy, metric), KNNIndex(X, metric), X[:9])
    y = np.arange(60) % 3
    assert_same_votes(X, y, lazy, y, X[:9] * 3, metric=metric, weights="distance")


def test_many_batches_and_no_queries(monkeypatch):
    monkeypatch.setattr(searcher, "_QUERY_BYTES", 7 * 32)
    monkeypatch.setattr(searcher, "_ANSWER_BYTES", 6000)  # a batch is merged in two or more goes
    monkeypatch.setattr("verified_knn.engine.search.merge._FETCHED_AT_A_TIME", 8)
    X, lazy = IRIS * 10 // 3, da.from_array(IRIS * 10 // 3, 60)
    for Q in (X[50::5] + 1, X[:0]):
        assert_same_searches(ShardedKNNIndex(lazy), KNNIndex(X), Q)
        assert_same_votes(X, SPECIES, lazy, SPECIES, Q, n_neighbors=4, weights="distance")


def test_more_rows_and_classes_than_a_byte_counts():
    X, y = np.arange(900)[:, None] // 300, np.arange(900) % 290
    decisions = assert_same_votes(X, y, da.from_array(X, 200), y, [[0], [2]], n_neighbors=310)
    assert decisions.neighbors.max() == 899
    assert ShardedKNNIndex(da.from_array(X, 200)).count_within([[1]], 1).tolist() == [900]


def test_a_tied_vote_is_reported_as_by_one_classifier():
    model = clone(ShardedKNNClassifier(2)).fit(da.from_array([[0], [1], [5]], 1), [7, 7, 8])
    with pytest.warns(TiedVoteWarning, match="1 of 2 queries") as caught:
        assert model.predict([[0], [4]]).tolist() == [7, 7]
    assert caught[0].filename == __file__
    model.set_params(on_tie="abstain", abstain=-1)
    assert model.score([[0], [4]], da.from_array([7, 7])) == 0.5


def test_a_shard_that_was_written_to_disk_answers_as_before():
    options = {"metric": "euclidean", "decimals": 1}
    shard = build_shard((IRIS, SPECIES), 0, options, labelled=True)
    queries = shard.facts.schema.read(IRIS[::9])
    expected = shard.nearest(queries, 5, True, True)
    for _ in range(2):  # the second time, before its index has been built again
        shard = pickle.loads(pickle.dumps(shard))
    same(tuple(shard.nearest(queries, 5, True, True)), tuple(expected))
    assert dask.sizeof.sizeof(shard) > IRIS.nbytes
