"""Which sets of rows are the K nearest."""

import heapq
from collections.abc import Iterable
from numbers import Integral

from verified_knn.spec.distances import Distances
from verified_knn.spec.violation import Violation


def first_rows(distances: Distances, K: int) -> list[int]:
    """Return the first `K` rows of `distances` by (distance, row), or all if there are fewer.

    >>> first_rows(Distances({0: 5, 1: 2, 2: 5}), 2)
    [1, 0]
    """
    _require_neighbors(K)
    keys = distances.keys
    return [row for _, row in heapq.nsmallest(K, zip(keys.values(), keys, strict=True))]


def check_nearest_set(distances: Distances, K: int, rows: Iterable[int]) -> None:
    """Accept any `K` nearest `rows` of `distances`, in any order and with any choice among ties.

    These are the three clauses of `knn_search_build_kdtree_correct`.

    >>> check_nearest_set(Distances({0: 5, 1: 2, 2: 5}), 2, [2, 1])
    """
    _require_neighbors(K)
    keys = distances.keys
    rows = list(rows)
    expected = min(K, len(keys))
    if len(rows) != expected:
        raise Violation("length", f"{len(rows)} rows were returned, not {expected}")

    near: set[int] = set()
    for row in rows:
        if not isinstance(row, Integral) or row not in keys:
            raise Violation("permutation", f"{row!r} is not one of the rows to choose from")
        if row in near:
            raise Violation("permutation", f"row {row} was returned twice", [row])
        near.add(row)

    far = keys.keys() - near
    if far:
        worst = max(rows, key=keys.__getitem__)
        best = min(far, key=keys.__getitem__)
        if keys[best] < keys[worst]:
            gap = distances.describe_gap(worst, best)
            raise Violation(
                "all_in_leb",
                f"{distances.describe(worst)} was returned, "
                f"but {distances.describe(best)} was left out, which is less by {gap}",
                [worst, best],
            )


def check_first_rows(distances: Distances, K: int, rows: Iterable[int]) -> None:
    """Accept `rows` only if they are the first `K` of `distances` by (distance, row), in order.

    This is the engine's promise, which is stronger than the theorem.
    """
    rows = list(rows)
    check_nearest_set(distances, K, rows)
    for place, expected in enumerate(first_rows(distances, K)):
        if rows[place] != expected:
            raise Violation(
                "order",
                f"place {place} holds {distances.describe(rows[place])}, "
                f"but by (distance, row) it belongs to {distances.describe(expected)}",
                [rows[place], expected],
            )


def _require_neighbors(K: int) -> None:
    if K < 1:
        raise ValueError(f"K is {K}, but the theorems need at least one neighbour")
