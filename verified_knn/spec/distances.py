"""Exact distances, written apart from the mirror's so that one cannot excuse the other."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Context, Decimal
from fractions import Fraction
from operator import sub
from typing import Any

from attrs import frozen

from verified_knn.spec.embedding import Exact

# Each takes the differences of the coordinates. Euclidean distance stays squared, and so exact.
_NORMS: dict[str, Callable[[Iterable[Any]], Any]] = {
    "euclidean": lambda gaps: sum([gap * gap for gap in gaps]),
    "manhattan": lambda gaps: sum(map(abs, gaps)),
    "chebyshev": lambda gaps: max(map(abs, gaps), default=0),
}
METRICS = tuple(_NORMS)
"""The names of the metrics that the checkers know."""


def distance(metric: str, p: Sequence[Exact], q: Sequence[Exact]) -> Exact:
    """The distance between two exact points; for `"euclidean"`, its square.

    Coq: `exact_sq_euclidean`, `exact_manhattan`, `exact_chebyshev`. Refuses unequal lengths.

    >>> [distance(metric, (0, 0), (3, -4)) for metric in METRICS]
    [25, 7, 4]
    """
    if metric not in _NORMS:
        raise ValueError(f"metric is {metric!r}, but must be one of {', '.join(METRICS)}")
    if len(p) != len(q):
        raise ValueError(f"a point has {len(q)} coordinates, but the other has {len(p)}")
    result: Exact = _NORMS[metric](map(sub, p, q))
    return result


@frozen
class Distances:
    """The distance from one query to each row that may be its neighbour.

    `keys[row] / unit` is that distance, or its square if `squared`. Whole-number keys compare
    much faster than fractions would.
    """

    keys: Mapping[int, int]
    unit: int = 1
    squared: bool = False

    def exact(self, row: int) -> Fraction:
        """The distance to `row`, or its square if `squared`."""
        return Fraction(self.keys[row], self.unit)

    def describe(self, row: int) -> str:
        """The row and its distance, for a message.

        >>> Distances({7: 5}, unit=4, squared=True).describe(7)
        'row 7 at squared distance 1.25'
        """
        measure = "squared distance" if self.squared else "distance"
        return f"row {row} at {measure} {readable(self.exact(row))}"


def readable(number: Fraction) -> str:
    """A number for a message: a decimal of up to 20 digits, marked if that had to round it.

    >>> readable(Fraction(5, 4)), readable(Fraction(1, 3))
    ('1.25', '≈0.33333333333333333333')
    """
    rounded = Context(prec=20).divide(Decimal(number.numerator), Decimal(number.denominator))
    return str(rounded) if rounded == number else f"≈{rounded}"
