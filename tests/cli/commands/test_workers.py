"""An audit on a Dask cluster that starts its workers only when it has work for them."""

from pathlib import Path

from distributed import LocalCluster


def test_an_adaptive_cluster_with_no_worker_yet_does_the_work(run):
    def audit(options):
        files = {"train": "x,label\n0,a\n4,b\n", "test": "x,label\n1,a\n3.5,b\n0,a\n"}
        result = run(f"audit train.csv test.csv -k 1 -o radii.csv {options}", **files)
        return Path("radii.csv").read_text(), result.stderr

    with LocalCluster(
        n_workers=0,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=Path.cwd(),
    ) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=10**6)
        radii, messages = audit(f"--dask {cluster.scheduler_address}")
        [worker] = cluster.workers.values()
        assert worker.state.executed_count == 3
    assert "has no workers yet" in messages
    assert radii == audit("")[0]
