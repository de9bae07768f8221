"""Cases drawn from a user's own table."""

from collections.abc import Sequence
from random import Random

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from verified_knn.conformance.cases import Case
from verified_knn.conformance.tiers import Array

DATA_TIER = "data"
_MOST_CELLS = 10_000  # in a case of more than 12 rows, since exact arithmetic is slow
_MOST_CELLS_SEARCHED = 2_000_000  # for the rows near a query


def checked_table(X: ArrayLike, y: ArrayLike, dtype: DTypeLike) -> tuple[Array, Array]:
    """Validate a user's table. Return its rows in `dtype`, and its labels numbered from 0."""
    given, labels = np.asarray(X), np.asarray(y)
    if given.ndim != 2 or not given.size or given.dtype.kind not in "biuf":
        raise ValueError(
            f"The data must be a dense table of numbers, but has shape {given.shape} "
            f"and dtype {given.dtype}."
        )
    if labels.shape != given.shape[:1]:
        raise ValueError(f"The data has {len(given)} rows, but labels of shape {labels.shape}.")
    with np.errstate(all="ignore"):
        rows = given.astype(dtype)
    fits = np.isfinite(rows) if rows.dtype.kind == "f" else rows == given
    if not fits.all():
        row, column = np.argwhere(~fits)[0]
        raise ValueError(
            f"The data holds {given[row, column]} at row {row}, column {column} (counting from 0), "
            f"which is not a finite {rows.dtype}. Change the value or the dtype."
        )
    return rows, np.unique(labels, return_inverse=True)[1]


def case_from_table(random: Random, X: Array, y: Array, metrics: Sequence[str]) -> Case:
    """Return a case of some rows of the table, with every column, and up to three as queries."""
    width = X.shape[1]
    most = min(len(X), random.choice([12, 40, 150, 3000]), max(12, _MOST_CELLS // width))
    n = random.randint(1, most)
    K = random.randint(1, min(n, random.choice([3, 7, 7, n])))
    family = random.choice(["random rows", "nearby rows"])

    rng = np.random.default_rng(random.getrandbits(32))
    drawn = rng.choice(len(X), min(len(X), max(n + 3, _MOST_CELLS_SEARCHED // width)), False)
    if family == "nearby rows":  # where a search of the whole table meets its close calls
        with np.errstate(over="ignore"):
            gaps = np.abs(X[drawn].astype(float) - X[drawn[0]].astype(float)).sum(axis=1)
        drawn = drawn[gaps.argsort(kind="stable")]
    # The queries are not among the rows, unless the table has no others.
    queries, rows = drawn[:3], np.sort(drawn[: n + 3][-n:])
    return Case(X[rows], y[rows], X[queries], K, random.choice(metrics), family)
