"""Ranking by a rational key. Coq: KeyOrder.v."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from operator import itemgetter
from typing import TypeVar

from verified_knn.reference.determined import is_determined
from verified_knn.reference.distance import Label, manhattan_dist
from verified_knn.reference.hypotheses import require_positive, require_vector
from verified_knn.reference.ranking import sort_by

P = TypeVar("P")
Vector = Sequence[int | Fraction]
VectorRow = tuple[Vector, Label]
RationalDistance = Callable[[Vector, Vector], Fraction]


def rank(keys: Sequence[Fraction], x: Fraction) -> int:
    """How many of `keys` are less than `x`.

    Coq: `rank`.
    """
    return sum(y < x for y in keys)


def with_ranks(
    key: Callable[[P], Fraction], rows: Sequence[tuple[P, Label]]
) -> tuple[tuple[int, tuple[P, Label]], ...]:
    """A pair (rank of its key, row) for each row.

    Coq: `with_ranks`.
    """
    keys = [key(point) for point, _ in rows]
    return tuple((rank(keys, key(row[0])), row) for row in rows)


def nearest_by_key(
    key: Callable[[P], Fraction], K: int, rows: Sequence[tuple[P, Label]]
) -> tuple[tuple[P, Label], ...]:
    """The first `K` rows by key, and among equal keys by position.

    Coq: `nearest_by_key`. Refuses `K = 0`.
    """
    K = require_positive(K, "K")
    return tuple(row for _, row in sort_by(itemgetter(0), with_ranks(key, rows))[:K])


def is_determined_by_key(
    key: Callable[[P], Fraction], K: int, rows: Sequence[tuple[P, Label]], outcome: Label | None
) -> bool:
    """Whether every choice of `K` rows with the least keys votes for `outcome`.

    Coq: `is_determined_by_key`. Refuses `K = 0`.
    """
    on_a_line = [((place,), label) for place, (_, label) in with_ranks(key, rows)]
    return is_determined(manhattan_dist, K, on_a_line, (0,), outcome)


def nearest_by_distance(
    D: RationalDistance, K: int, rows: Sequence[VectorRow], query: Vector
) -> tuple[VectorRow, ...]:
    """The first `K` rows by the distance `D`, and among equally distant rows by position.

    Coq: `nearest_by_distance`. Refuses `K = 0` and vectors of unequal length.
    """
    return nearest_by_key(_distance_from(D, rows, query), K, rows)


def is_determined_by_distance(
    D: RationalDistance, K: int, rows: Sequence[VectorRow], query: Vector, outcome: Label | None
) -> bool:
    """Whether every valid nearest set by the distance `D` votes for `outcome`.

    Coq: `is_determined_by_distance`. Refuses `K = 0` and vectors of unequal length.
    """
    return is_determined_by_key(_distance_from(D, rows, query), K, rows, outcome)


def _distance_from(
    D: RationalDistance, rows: Sequence[VectorRow], query: Vector
) -> Callable[[Vector], Fraction]:
    """The distance from `query`, as a key. Checks the rows first, so that an error names one."""
    query = require_vector(query, "query")
    for i, (vector, _) in enumerate(rows):
        require_vector(vector, f"rows[{i}]", len(query))
    return partial(D, query)
