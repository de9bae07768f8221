"""Prepared data sets: CSV files with a header, numeric features and a whole-number label last."""

from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]
Labels = NDArray[np.int64]


class Split(NamedTuple):
    X_train: Points
    y_train: Labels
    X_test: Points
    y_test: Labels

    @property
    def train(self) -> tuple[Points, Labels]:
        return self.X_train, self.y_train


def load(folder: Path, name: str) -> Split:
    """Read NAME_train.csv and NAME_test.csv."""
    return Split(*read(folder / f"{name}_train.csv"), *read(folder / f"{name}_test.csv"))


def read(path: Path) -> tuple[Points, Labels]:
    if not path.is_file():
        raise click.ClickException(
            f"{path} is missing. `python -m experiments.prepare` writes it; "
            "docs/experiments/data.md says from what."
        )
    try:
        table = np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2, encoding="utf-8-sig")
        labels = table[:, -1].astype(np.int64)
    except ValueError as error:
        raise click.ClickException(f"{path} is not a prepared data set: {error}") from error
    if table.shape[1] < 2 or not np.isfinite(table).all() or (labels != table[:, -1]).any():
        raise click.ClickException(
            f"{path} is not a prepared data set: each row needs finite features, "
            "then a whole-number label."
        )
    return table[:, :-1], labels


def write(path: Path, X: Points, y: Labels) -> None:
    """Write every value with the digits that read back as the same double."""
    header = [f"x{column}" for column in range(X.shape[1])] + ["label"]
    rows = [[*point, label] for point, label in zip(X.tolist(), y.tolist(), strict=True)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [header, *rows]))
