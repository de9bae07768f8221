"""Cosine distance, by its rational key. Coq: Cosine.v.

Coordinates are integers or fractions of either sign. `Fraction(x)` is a float's exact value.
"""

from collections.abc import Sequence
from fractions import Fraction

from verified_knn.reference.distance import Label
from verified_knn.reference.hypotheses import require_rational, require_vector
from verified_knn.reference.key_order import (
    Vector,
    VectorRow,
    is_determined_by_distance,
    nearest_by_distance,
)


def dot(v: Vector, w: Vector) -> Fraction:
    """The inner product, over the length of the shorter vector.

    Coq: `dot`. Iterates where Coq recurses.
    """
    pairs = zip(require_vector(v, "v"), require_vector(w, "w"), strict=False)
    return sum((a * b for a, b in pairs), Fraction(0))


def signed_square(a: Fraction) -> Fraction:
    """a·|a|, which unlike the square keeps the order of all numbers.

    Coq: `signed_square`.
    """
    return a * abs(a)


def cosine_key(q: Vector, x: Vector) -> Fraction:
    """(q·x)|q·x| / (x·x), which is greater for a nearer `x`, and 0 if either vector is zero.

    Coq: `cosine_key`. Refuses vectors of unequal length.

    >>> cosine_key((1, 0), (-3, 4))
    Fraction(-9, 25)
    """
    q = require_vector(q, "q")
    x = require_vector(x, "x", len(q))
    return _divide(signed_square(dot(q, x)), dot(x, x))


def cosine_within(q: Vector, x: Vector, r: int | Fraction) -> bool:
    """Whether the cosine distance is at most `r`.

    Coq: `cosine_within`. Refuses vectors of unequal length.
    """
    r = require_rational(r, "r")
    return signed_square(1 - r) <= _divide(cosine_key(q, x), dot(q, q))


def cosine_nearest_rows(K: int, rows: Sequence[VectorRow], query: Vector) -> tuple[VectorRow, ...]:
    """The first `K` rows by cosine distance, and among equally distant rows by position.

    Coq: `cosine_nearest_rows`. Refuses `K = 0` and vectors of unequal length.
    """
    return nearest_by_distance(_negated_key, K, rows, query)


def cosine_is_determined(
    K: int, rows: Sequence[VectorRow], query: Vector, outcome: Label | None
) -> bool:
    """Whether every valid nearest set by cosine distance votes for `outcome`.

    Coq: `cosine_is_determined`. Refuses `K = 0` and vectors of unequal length.
    """
    return is_determined_by_distance(_negated_key, K, rows, query, outcome)


def _negated_key(q: Vector, x: Vector) -> Fraction:
    """The key that rises with the distance."""
    return -cosine_key(q, x)


def _divide(a: Fraction, b: Fraction) -> Fraction:
    """a / b, or 0 if b is 0, as on Coq's rationals."""
    return a / b if b else Fraction(0)
