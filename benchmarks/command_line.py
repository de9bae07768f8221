"""`verified-knn classify` beside a script with pandas and scikit-learn, from start to finish.

    python -m benchmarks.command_line [WORKLOAD...]

It prints the figures for docs/reference/speed.md. Each side is a new process that reads
the same two CSV files and writes its answers. Figures are the best of several interleaved rounds.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

SCRIPT = """
import sys
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier
train, queries = pd.read_csv(sys.argv[1]), pd.read_csv(sys.argv[2])
features = [name for name in train.columns if name != "label"]
model = KNeighborsClassifier(5).fit(train[features], train["label"])
pd.DataFrame({"label": model.predict(queries[features])}).to_csv(sys.argv[3])
"""
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
ROUNDS = 5


class Workload(NamedTuple):
    about: str
    rows: int
    columns: int
    queries: int
    classes: int = 3
    values: str = "full"


WORKLOADS = {
    "long": Workload("500,000 × 3 at full precision", 500_000, 3, 5_000),
    "ten": Workload("5,000,000 × 3 at full precision", 5_000_000, 3, 50_000),
    "decimals": Workload("500,000 × 3 with two decimal places", 500_000, 3, 5_000, values="short"),
    "pixels": Workload("20,000 × 784 pixels", 20_000, 784, 2_000, 10, "pixels"),
    "classes": Workload("100,000 × 3 in 10,000 classes", 100_000, 3, 20_000, 10_000),
    "queries": Workload("10,000 × 3, and 1,000,000 queries", 10_000, 3, 1_000_000),
    "small": Workload("150 × 4", 150, 4, 30, values="short"),
}


def write_files(workload: Workload, folder: Path) -> None:
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(0)
    for name, size in (("train", workload.rows), ("queries", workload.queries)):
        X = random.normal(size=(size, workload.columns))
        if workload.values == "short":
            X = (10 * X).round(2)
        elif workload.values == "pixels":  # four in five are 0, as in handwritten digits
            X = (150 * (X - 0.85)).clip(0, 255).astype(np.uint8)
        frame = pd.DataFrame(X).add_prefix("x")
        labels = pd.Series(random.integers(workload.classes, size=size), name="label")
        frame.join("c" + labels.astype(str)).to_csv(folder / f"{name}.csv", index=False)


def measure(arguments: list[str], compiles: str = "auto") -> tuple[float, float, float]:
    """The seconds by the clock, the CPU seconds and the peak megabytes of a Python process."""
    with tempfile.TemporaryFile("w+") as errors:
        command, start = [sys.executable, *arguments], time.perf_counter()
        variables = os.environ | ONE_THREAD | {"VERIFIED_KNN_COMPILE": compiles}
        process = subprocess.Popen(command, stderr=errors, env=variables)
        _, status, usage = os.wait4(process.pid, 0)
        elapsed = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            raise RuntimeError(errors.read())
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return elapsed, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit


def race(workload: Workload) -> list[str]:
    with tempfile.TemporaryDirectory() as name:
        # In a process of its own, because a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(write_files, workload, Path(name)).result()
        train, queries, out = (f"{name}/{file}.csv" for file in ("train", "queries", "out"))
        ours = ["-m", "verified_knn.cli", "classify", train, queries, "-o", out]
        theirs = ["-c", SCRIPT, train, queries, out]
        measure(ours, "always")  # fills the cache of kernels
        rounds = [(measure(ours), measure(theirs)) for _ in range(ROUNDS)]
    best = (map(min, zip(*side, strict=True)) for side in zip(*rounds, strict=True))
    cells = [
        f"{own:,.{places}f} / {peer:,.{places}f} = {own / peer:.2f}"
        for own, peer, places in zip(*best, (2, 2, 0), strict=True)
    ]
    return [workload.about, *cells]


def main(names: list[str]) -> None:
    if unknown := set(names) - set(WORKLOADS):
        sys.exit(f"{', '.join(sorted(unknown))}: the workloads are {', '.join(WORKLOADS)}.")
    print("| training rows | seconds | CPU seconds | peak MB |")
    print("|---" * 4 + "|")
    for name in names or WORKLOADS:
        print(f"| {' | '.join(race(WORKLOADS[name]))} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
