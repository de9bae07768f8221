"""The whole `check` command on a large file: python -m benchmarks.check [RADII] [FOLDER]

It prints the figures for docs/reference/speed.md. The peer is a scan of every row in exact
arithmetic, by `spec.Oracle`, once for each query. Making a radius takes about two seconds, so the
files are kept in FOLDER, if one is given, for the next run.
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from verified_knn.spec import Oracle, first_rows
from verified_knn.tables import read_table

ROWS, NUMBERS, CATEGORIES, PREDICTIONS = 100_000, 15, (2, 3, 5, 8, 12), 1_000


def write_files(folder: Path, name: str, places: int | None, radii: int) -> None:
    """Independent features of unlike sizes, which no tree can help with, and three classes."""
    random = np.random.default_rng(0)
    X = random.normal(size=(ROWS + PREDICTIONS, NUMBERS))
    table = pd.DataFrame(X * np.geomspace(1, 500, NUMBERS)).add_prefix("x")
    table = table if places is None else table.round(places)
    for j, count in enumerate(CATEGORIES):
        table[f"c{j}"] = np.char.add("kind", random.integers(count, size=len(X)).astype(str))
    score = X[:, 0] + X[:, 1] * X[:, 2] / 2 + random.normal(scale=0.3, size=len(X))
    table["label"] = pd.cut(score, [-np.inf, -0.5, 0.5, np.inf], labels=["low", "mid", "high"])
    for part, rows in (("train", table[:ROWS]), ("classify", table[ROWS:])):
        rows.to_csv(folder / f"{name}.{part}.csv", index=False)
    table[ROWS:][:radii].to_csv(folder / f"{name}.audit.csv", index=False)


def run(folder: Path, line: str) -> tuple[float, float]:
    """Return a command's seconds on the clock, and the gigabytes of its largest process."""
    start, words = time.perf_counter(), [sys.executable, "-m", "verified_knn.cli", *line.split()]
    with open(folder / "log.txt", "w") as log:
        process = subprocess.Popen(words, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit((folder / "log.txt").read_text())
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def scan_seconds(train: Path) -> float:
    points = np.asarray(read_table(train, categorical=True, scale="standard").X)
    oracle, times = Oracle(points.tolist()), []
    for query in points[:5].tolist():
        start = time.perf_counter()
        first_rows(oracle.distances(query), 5)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(folder: Path, name: str, command: str, count: int) -> str:
    train, stem = f"{name}.train.csv", f"{name}.{command}"
    if not (folder / f"{stem}.json").exists():
        made = f"--categorical --scale standard -o {stem}.out.csv --certificates {stem}.json"
        run(folder, f"{command} {train} {stem}.csv {made}")
    line = f"check {train} {stem}.json --queries {stem}.csv --answers {stem}.out.csv"
    (one, memory), (two, _) = (run(folder, f"{line} -j {jobs}") for jobs in (1, 2))
    ratio = one / (count * scan_seconds(folder / train))
    kind = "radii" if command == "audit" else "predictions"
    figures = f"{one:.0f} s | {ratio:.2g}× | {memory:.1f} GB | {two:.0f} s"
    return f"| {count:,} {kind} | {name} | {figures} |"


def main(radii: int, folder: Path) -> None:
    print(
        "| certificates | numbers | one process | ÷ scan | memory | `-j 2` |\n" + "|---" * 6 + "|"
    )
    for name, places in (("decimals", 3), ("doubles", None)):
        write_files(folder, name, places, radii)
        print(measure(folder, name, "classify", PREDICTIONS), flush=True)
    print(measure(folder, "decimals", "audit", radii))


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        radii, folder = [*sys.argv[1:], *["1000", temporary][len(sys.argv) - 1 :]]
        main(int(radii), Path(folder))
