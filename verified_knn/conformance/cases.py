"""The cases that an implementation is asked: small, large, or drawn from a user's table."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import count, cycle, islice
from random import Random
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike, DTypeLike

from verified_knn.conformance.tiers import OWN_TIERS, TIERS, Array, saturate
from verified_knn.spec import METRICS, Distances, Oracle

DATA_TIER = "data"
_MOST_CELLS = 10_000  # in a case of more than 12 rows, since exact arithmetic is slow
_MOST_CELLS_SEARCHED = 2_000_000  # for the rows near a query
SMALL_CASES_FIRST = 40  # in each tier. After these, every other case is large.
# Each side of every size of vector register, and of three registers.
WIDTHS = [size + step for size in (4, 8, 16, 24, 32, 48, 64, 96, 128) for step in (-1, 0, 1)]
WIDTHS.append(130)


@frozen(eq=False)
class Case:
    """A question that meets the theorems' hypotheses.

    Attributes:
        X: The training rows.
        y: Their labels, which are whole numbers.
        Q: The queries.
        K: The number of neighbours.
        metric: The name of the metric.
        family: The kind of case, for a report.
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


def _case_from_table(random: Random, X: Array, y: Array, metrics: Sequence[str]) -> Case:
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


class CaseSize(NamedTuple):
    rows: int
    width: int
    K: int
    classes: int


def _wide(random: Random, turn: int) -> CaseSize:
    return CaseSize(random.randint(10, 24), WIDTHS[turn % len(WIDTHS)], random.randint(1, 5), 3)


def _many_rows(random: Random, turn: int) -> CaseSize:
    rows = (300, 600, 1200, 4200)[turn % 4] + random.randint(0, 64)
    return CaseSize(rows, random.randint(1, 3), random.randint(1, 9), 3)


def _many_classes(random: Random, turn: int) -> CaseSize:
    classes = (12, 40, 100, 300, 700)[turn % 5]
    return CaseSize(max(100, classes), 2, random.choice([1, 1, 5, 20, 80]), classes)


def _large_k(random: Random, turn: int) -> CaseSize:
    K = (40, 140, 280, 560, 1100)[turn % 5] + random.randint(0, 32)
    return CaseSize(K + random.randint(0, K // 2), 2, K, random.choice([2, 2, 3]))


LARGE: dict[str, Callable[[Random, int], CaseSize]] = {
    "wide": _wide,
    "many rows": _many_rows,
    "many classes": _many_classes,
    "large K": _large_k,
}
_TURNS = ("wide", "many rows", "wide", "many classes", "wide", "large K")


@frozen
class Suite:
    """The cases of a run, `size` in each tier. A larger suite begins with a smaller one's cases."""

    tiers: Sequence[str]
    metrics: Sequence[str]
    dtype: DTypeLike
    size: int
    seed: int
    data: tuple[Array, Array] | None = None

    def cases(self, tier: str) -> Iterator[Case]:
        return islice(self._endless(tier), self.size)

    def _endless(self, tier: str) -> Iterator[Case]:
        random = Random(f"{self.seed} {tier}")
        while self.data:
            yield _case_from_table(random, *self.data, self.metrics)
        for _ in range(SMALL_CASES_FIRST):
            yield random_case(random, tier, self.metrics, self.dtype)
        turns = {family: count() for family in LARGE}
        for family in cycle(_TURNS):
            yield self._large_case(random, tier, family, next(turns[family]))
            yield random_case(random, tier, self.metrics, self.dtype)

    def _large_case(self, random: Random, tier: str, family: str, turn: int) -> Case:
        n, width, K, classes = LARGE[family](random, turn)
        # In turn, so that the three tiers try each size under each of three metrics.
        metric = self.metrics[(turn + list(TIERS).index(tier)) % len(self.metrics)]
        values = random.choice(OWN_TIERS.get(metric, TIERS)[tier])
        queries = 4 if family == "wide" else 2
        rng = np.random.default_rng(random.getrandbits(32))
        points = values(rng, (queries + n, width), np.dtype(self.dtype))
        if family == "wide" and turn < len(WIDTHS):
            # One column among a hundred seldom decides. Here the first, the last and one more do.
            constant = np.delete(np.arange(width), [0, int(rng.integers(width)), width - 1])
            points[:, constant] = points[0, constant]
        # Unequal classes, so that a count of votes grows large and the highest label often wins.
        shares = rng.random(classes)
        shares[-1] += classes / 8
        y = rng.choice(classes, size=n, p=shares / shares.sum())
        return Case(points[queries:], y, points[:queries], K, metric, family)
