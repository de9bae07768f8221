"""Time and memory of adversarial pruning at scale: `python -m benchmarks.pruning`.

Each workload runs in a fresh process, so that its peak memory is its own. The peer is scipy's k-d
tree doing the first step alone: listing the close pairs of different classes, in floating point.
"""

import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import combinations
from typing import Any, NamedTuple

import click
import numpy as np
from scipy.spatial import KDTree
from sklearn.datasets import make_moons
from threadpoolctl import threadpool_limits

from verified_knn.robustness.defenses import TooManyConflictsError, prune
from verified_knn.robustness.norms import ORDER
from verified_knn.spec.certificates import TrainingData, check


class Workload(NamedTuple):
    make: Callable[[int], tuple[Any, Any]]
    norm: str
    r: float


def moons(n: int) -> tuple[Any, Any]:
    return make_moons(n, noise=0.25, random_state=0)


def mixed(width: int, n_classes: int) -> Callable[[int], tuple[Any, Any]]:
    """Uniform points with random labels, so that the conflicts form one tangled component."""

    def make(n: int) -> tuple[Any, Any]:
        rng = np.random.default_rng(0)
        return rng.random((n, width)), rng.integers(n_classes, size=n)

    return make


def clusters(n: int) -> tuple[Any, Any]:
    """Two tight clusters with billions of close pairs inside, and ten wrong labels."""
    y = np.arange(n) % 2
    X = np.random.default_rng(0).normal(y[:, None], 0.001, (n, 3))
    y[:10] = 1 - y[:10]
    return X, y


WORKLOADS = {
    "moons": Workload(moons, "linf", 0.005),
    "moons, near the limit": Workload(moons, "linf", 0.035),
    "moons, past the limit": Workload(moons, "linf", 0.5),
    "3-D, random labels": Workload(mixed(3, 2), "l1", 0.015),
    "8-D, random labels": Workload(mixed(8, 2), "l2", 0.11),
    "two dense clusters": Workload(clusters, "l2", 0.1),
    "2-D, 3 random classes": Workload(mixed(2, 3), "l2", 0.001),
    "3-D, 10 random classes": Workload(mixed(3, 10), "l2", 0.01),
}


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def peer_conflicts(X: Any, y: Any, workload: Workload) -> None:
    trees = [KDTree(X[y == label]) for label in np.unique(y)]
    for one, other in combinations(trees, 2):
        one.sparse_distance_matrix(
            other, 2 * workload.r, ORDER[workload.norm], output_type="ndarray"
        )


def peak_memory() -> str:
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB"  # kB on Linux


def measure(name: str, n_rows: int, with_check: bool) -> list[str]:
    threadpool_limits(1)
    workload = WORKLOADS[name]
    X, y = workload.make(n_rows)
    prune(X[:2000], y[:2000], workload.r / 2, workload.norm)  # loads the compiled kernels
    start = time.process_time()
    try:
        pruning, seconds = timed(lambda: prune(X, y, workload.r, workload.norm))
    except TooManyConflictsError:
        return ["refused", "", "", f"{time.process_time() - start:.1f} s", "", peak_memory(), ""]
    memory = peak_memory()
    _, peer_seconds = timed(lambda: peer_conflicts(X, y, workload))
    checking = ""
    if with_check:
        data = TrainingData.from_arrays(X, y)
        certificate = pruning.certificate(data)
        checking = f"{timed(lambda: check(certificate, data))[1]:.0f} s"
    counts = [f"{count:,}" for count in (pruning.n_conflicts, len(pruning.kept), pruning.gap)]
    return [*counts, f"{seconds:.1f} s", f"{seconds / peer_seconds:.1f}×", memory, checking]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(WORKLOADS)))
@click.option("--rows", default=200_000, type=click.IntRange(100), show_default=True)
@click.option("--check", "with_check", is_flag=True, help="Also time checking the certificate.")
def main(names: tuple[str, ...], rows: int, with_check: bool) -> None:
    """Print a Markdown table of CPU times and peak memory."""
    click.echo("| workload | norm, r | conflicts | kept | gap | time | ÷ peer | memory | check |")
    click.echo("|---" * 9 + "|")
    for name in names or WORKLOADS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            cells = pool.submit(measure, name, rows, with_check).result()
        setting = f"{WORKLOADS[name].norm}, {WORKLOADS[name].r}"
        click.echo("| " + " | ".join([name, setting, *cells]) + " |")


if __name__ == "__main__":
    main()
