"""The (distance, row) order. Coq: Ranking.v."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from verified_knn.reference.checkers import Row
from verified_knn.reference.distance import DistMetric, Point
from verified_knn.reference.hypotheses import require_point, require_points, require_positive

A = TypeVar("A")


def sort_by(key: Callable[[A], int], items: Iterable[A]) -> tuple[A, ...]:
    """The items by rising key. Those with equal keys keep their order.

    Coq: `sort_by`. Python's own stable sort stands in for insertion sort.
    """
    return tuple(sorted(items, key=key))


def nearest_rows(D: DistMetric, K: int, rows: Sequence[Row], query: Point) -> tuple[Row, ...]:
    """The first `K` rows by distance, and among equally distant rows by position.

    Coq: `nearest_rows`. Refuses `K = 0` and points of unequal length.
    """
    K, query = require_positive(K, "K"), require_point(query, "query")
    require_points((point for point, _ in rows), "rows", len(query))
    return sort_by(lambda row: D(query, row[0]), rows)[:K]


def kth_distance(D: DistMetric, K: int, rows: Sequence[Row], query: Point) -> int | None:
    """The distance to the `K`-th nearest row, counting from 1, if there are that many.

    Coq: `kth_distance`. Refuses what `nearest_rows` does.
    """
    near = nearest_rows(D, K, rows, query)
    if len(near) < K:
        return None
    point, _ = near[-1]
    return D(query, point)
