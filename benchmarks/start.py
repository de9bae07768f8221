"""The first answer in a new process, beside scikit-learn's, and the time that `warm_up` takes.

    python -m benchmarks.start

Times are by the clock, and include the imports. The engine decides for itself when to compile.
"""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.command_line import ONE_THREAD, SCRIPT
from benchmarks.speed_timing import race, table
from verified_knn.engine.metrics import METRICS

OURS = "from verified_knn import VerifiedKNNClassifier as Model"
THEIRS = "from sklearn.neighbors import KNeighborsClassifier as Model"
FIT_AND_PREDICT = """
import numpy as np
X = np.random.default_rng(0).random(({rows} + {queries}, {columns}))
Model(5).fit(X[:{rows}], X[:{rows}, 0] > 0.5).predict(X[{rows}:])
"""
README = """
model = Model(2).fit([[0], [1], [5], [6]], ["a", "a", "b", "b"])
model.predict([[0], [3.5]])
"""
RADIUS = "from verified_knn.robustness import robustness_radius; robustness_radius(model, [[0]])"
WARM_UP = "from verified_knn import KNNIndex; KNNIndex([[1.0, 2.0]], {!r}).warm_up()"
IRIS = ["examples/iris_train.csv", "examples/iris_test.csv"]


def run(arguments: list[str], cache: str | None = None) -> None:
    """Run Python with this cache of kernels, or with an empty one."""
    with tempfile.TemporaryDirectory() as empty:
        settings = {"NUMBA_CACHE_DIR": cache or empty, "VERIFIED_KNN_COMPILE": "auto"}
        command, variables = [sys.executable, *arguments], os.environ | ONE_THREAD | settings
        subprocess.run(command, env=variables, check=True, capture_output=True)


def jobs() -> dict[str, tuple[list[str], list[str]]]:
    """Python's arguments for our side of each job, and for scikit-learn's."""
    found = {
        "the README's example": (["-c", OURS + README + RADIUS], ["-c", THEIRS + README]),
        "`classify` on iris": (
            ["-m", "verified_knn.cli", "classify", *IRIS],
            ["-c", SCRIPT.replace('"label"', '"species"'), *IRIS, os.devnull],
        ),
    }
    for rows, columns, queries in (1000, 10, 200), (1_000_000, 3, 200_000), (50_000, 64, 5000):
        job = FIT_AND_PREDICT.format(rows=rows, columns=columns, queries=queries)
        title = f"fit on {rows:,} × {columns}, and predict {queries:,}"
        found[title] = ["-c", OURS + job], ["-c", THEIRS + job]
    return found


def warm_up_row(metric: str, cache: str) -> list[str]:
    start = time.perf_counter()
    run(["-c", WARM_UP.format(metric)], cache)
    seconds, kernels = time.perf_counter() - start, list(Path(cache).rglob("*.nbc"))
    return [metric, f"{seconds:.1f}", str(len(kernels))]


def job_row(title: str, ours: list[str], theirs: list[str], cache: str) -> list[str]:
    calls = {
        "empty": partial(run, ours),
        "warm": partial(run, ours, cache),
        "peer": partial(run, theirs),
    }
    empty, warm, peer = race(calls, time.perf_counter).values()
    return [title, f"{peer:.2f}", f"{empty / peer:.2f}×", f"{warm / peer:.2f}×"]


if __name__ == "__main__":
    compileall.compile_dir("verified_knn", quiet=1)  # as pip does when it installs the package
    with tempfile.TemporaryDirectory() as folder:
        rows = (warm_up_row(metric, folder) for metric in METRICS)
        table("`warm_up`, one after another | s | kernels in the cache", rows)
        rows = (job_row(title, *sides, folder) for title, sides in jobs().items())
        table("job | scikit-learn, s | ours, empty cache | ours, after `warm_up`", rows)
