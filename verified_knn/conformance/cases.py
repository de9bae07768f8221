"""The cases that an implementation is asked: small, large, or drawn from a user's table."""

from collections.abc import Sequence
from functools import cached_property
from random import Random
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import DTypeLike

from verified_knn.conformance.tiers import OWN_TIERS, TIERS, Array, saturate
from verified_knn.spec import METRICS, Distances, Oracle


@frozen(eq=False)
class Case:
    """Training rows `X` with labels `y`, and queries `Q`. It meets the theorems' hypotheses.

    `family` names the kind of case, for a report.
    """

    X: Array
    y: Array
    Q: Array
    K: int
    metric: str
    family: str = ""

    @cached_property
    def distances(self) -> list[Distances]:
        """The exact distances from each query to the rows."""
        oracle = Oracle(self.X.tolist(), self.metric)
        return [oracle.distances(query) for query in self.Q.tolist()]


def random_case(
    random: Random,
    tier: str,
    metrics: Sequence[str] = METRICS,
    dtype: DTypeLike = "float64",
    query_dtype: DTypeLike | None = None,
) -> Case:
    """Return a small case of one tier. `random` chooses its shape, and seeds its values."""
    if tier not in TIERS:
        raise ValueError(f"tier is {tier!r}, but must be one of {', '.join(TIERS)}")
    # Most cases are tiny. The others reach what libraries keep for larger inputs: a tree has
    # several leaves only past some 40 rows, and wide data or a long batch may take another path.
    n = random.randint(1, random.choice([6, 12, 12, 40, 150]))
    width = random.choice([1, 2, 2, 3, 3, 4, 6, 20])
    queries = random.choice([1, 2, 2, 3, 3, 3, 4, 24])
    K = random.randint(1, min(n, random.choice([3, 7, 7, n])))
    classes = random.choice([2, 2, 3, 3, 5])

    rng = np.random.default_rng(random.getrandbits(32))
    family = random.choice(TIERS[tier])
    repeats_rows, shares_labels = random.choice([False, False, True]), random.choice([False, True])
    metric = random.choice(metrics)
    if metric in OWN_TIERS:  # drawn last, so that a seed gives the other metrics the same cases
        family = random.choice(OWN_TIERS[metric][tier])
    points = family(rng, (queries + n, width), np.dtype(dtype))
    if repeats_rows:  # equal rows, and queries that lie on a row
        points[rng.integers(len(points), size=n // 2)] = points[rng.integers(len(points))]
    X, Q = points[queries:], points[:queries]
    if query_dtype is not None:
        Q = saturate(Q, np.dtype(query_dtype))

    y = rng.integers(classes, size=n)
    if shares_labels:  # equal points share one label, as in Coq's table
        labels: dict[tuple[object, ...], int] = {}
        y = np.array([labels.setdefault(tuple(x), c) for x, c in zip(X, y, strict=True)])
    return Case(X, y, Q, K, metric, family.__name__.replace("_", " "))


def cells(table: Array) -> list[list[Any]]:
    """Return lists from which NumPy rebuilds the table exactly, with long doubles as text."""
    if table.dtype.itemsize > 8:
        return [[str(x) for x in row] for row in table]
    rows: list[list[Any]] = table.tolist()
    return rows


def as_json(case: Case) -> dict[str, Any]:
    return {
        "X": cells(case.X),
        "y": case.y.tolist(),
        "Q": cells(case.Q),
        "K": case.K,
        "metric": case.metric,
        "dtype": str(case.X.dtype),
    }
