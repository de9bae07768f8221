"""On a cluster of two worker processes, which these tests share. None of them depends on timing."""

import os
from collections import Counter

import attrs
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

from verified_knn import KNNIndex, VerifiedKNNClassifier
from verified_knn.distributed import ShardedKNNClassifier, ShardedKNNIndex, searcher
from verified_knn.engine import internal

same = np.testing.assert_equal
MEMORY_LIMIT = 600 * 10**6
SETTINGS = {
    # Python and its libraries take half of so small a limit, so shards must go to disk early.
    # A worker is still killed at 95% of it.
    "distributed.worker.memory.target": 0.1,
    "distributed.worker.memory.pause": False,
    "distributed.comm.timeouts.connect": "300s",
    "distributed.comm.timeouts.tcp": "300s",
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with (
        dask.config.set(SETTINGS),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=MEMORY_LIMIT,
            local_directory=str(tmp_path_factory.mktemp("workers")),
            host="127.0.0.1",
            dashboard_address=None,
            # The scheduler answers health checks even with no dashboard. Any free port will do.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as started,
    ):
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2, timeout=300)
        yield connected


def holders(client):
    """For each shard of this client, the workers that have it."""
    shards = [key for key in client.futures if str(key).startswith("knn-shard")]
    return [workers for key, workers in client.who_has().items() if key in shards]


def test_more_data_than_a_worker_may_hold(client):
    X = da.random.default_rng(0).random((1_200_000, 64), chunks=(15_000, 64))
    assert X.nbytes > MEMORY_LIMIT
    Q = np.random.default_rng(1).random((4, 64))
    # Random rows have no near-ties, so SciPy's distances order them rightly.
    distances = X.map_blocks(cdist, Q, chunks=(X.chunks[0], 4), meta=Q).compute(scheduler="sync")
    nearest = distances.argpartition(range(10), axis=0)[:10].T
    # Compiling takes memory too, so it is done here, and the workers load the result.
    KNNIndex(X.blocks[0].compute(scheduler="sync"), algorithm="brute").query(Q, 10)
    processes = client.run(os.getpid)

    index = ShardedKNNIndex(X, algorithm="brute")
    reported, rows = index.query(Q, 10)
    same(rows, nearest)
    np.testing.assert_allclose(reported, np.take_along_axis(distances.T, rows, axis=1), 1e-14)
    held = Counter(worker for workers in holders(client) for worker in workers)
    assert len(holders(client)) == 80
    assert held.keys() == processes.keys()
    assert max(held.values()) < 80
    assert client.run(os.getpid) == processes  # none was killed for its memory


def test_a_bad_cell_is_reported_to_the_client(client):
    X = np.ones((6, 2))
    X[4, 1] = np.nan
    with pytest.raises(ValueError, match="NaN in block 1 of the training data, at row 1, column 1"):
        ShardedKNNIndex(da.from_array(X, 3))


def test_an_index_stays_with_the_client_that_built_it(cluster, client):
    with Client(cluster):
        index = ShardedKNNIndex(da.from_array(np.eye(4), 2))
        with dask.config.set(scheduler="sync"):
            assert index.query([[0, 0, 0, 1]])[1].tolist() == [[3]]
    with pytest.raises(Exception, match="closed"):  # its class depends on the version of Dask
        index.query([[0, 0, 0, 1]])


def test_a_worker_is_lost_during_a_query(client, tmp_path):
    frame = load_digits(as_frame=True).frame
    X, y, Q = frame.iloc[:1500, :-1], frame.target[:1500], frame.iloc[1500:, :-1]
    options = {"n_neighbors": 4, "metric": "manhattan", "weights": "distance"}
    whole = VerifiedKNNClassifier(**options).fit(X, y)
    expected, within = whole.decide(Q), whole.index_.radius_graph(Q, 90)
    for part in range(6):
        frame[250 * part : 250 * (part + 1)].to_parquet(tmp_path / f"{part}.parquet")
    table = dd.read_parquet(tmp_path)
    model = ShardedKNNClassifier(**options).fit(table, "target")
    index = ShardedKNNIndex(table.drop(columns="target"), "manhattan")

    class ExitInSearch(WorkerPlugin):
        def transition(self, key, start, finish, **details):
            if str(key).startswith("knn-nearest"):
                os._exit(1)

    async def install(dask_worker):
        await dask_worker.plugin_add(ExitInSearch(), name="exit")

    # The worker that has the most shards which no other has.
    [(lost, _)] = Counter(it[0] for it in holders(client) if len(it) == 1).most_common(1)
    client.run(install, workers=[lost])
    same(attrs.astuple(model.decide(Q)), attrs.astuple(expected))
    assert lost not in client.nthreads()
    same(tuple(index.radius_graph(Q, 90)), tuple(within))


def test_a_warm_up_reaches_every_worker(client):
    def count_warm_ups():
        searcher.warm_up = lambda metric, is_sparse: calls.append((metric.name, is_sparse))
        searcher.calls = calls = []

    def stop_counting():
        searcher.warm_up = internal.warm_up
        return vars(searcher).pop("calls")

    X = da.from_array([[0], [1], [5]], 3)  # one shard, which may later move to the other worker
    for model in (
        ShardedKNNIndex(X, "cosine"),
        ShardedKNNClassifier(metric="cosine").fit(X, [0] * 3),
    ):
        client.run(count_warm_ups)
        assert model.warm_up() is model
        assert list(client.run(stop_counting).values()) == 2 * [[("cosine", False)]]
