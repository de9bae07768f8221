"""Exact distances, written apart from the mirror's so that one cannot excuse the other."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Context, Decimal
from fractions import Fraction
from operator import sub
from typing import Any

from attrs import frozen

from verified_knn.spec.embedding import Exact


@frozen
class Rule:
    """A distance is `key(gaps) / unit(scale, width)`, for the gaps between points times `scale`.

    If `squared`, that is its square, which unlike the distance itself is exact.
    """

    key: Callable[[Iterable[Any]], Any]
    unit: Callable[[int, int], int]
    squared: bool = False


_RULES = {
    "euclidean": Rule(
        lambda gaps: sum([gap * gap for gap in gaps]), lambda scale, _: scale * scale, squared=True
    ),
    "manhattan": Rule(lambda gaps: sum(map(abs, gaps)), lambda scale, _: scale),
    "chebyshev": Rule(lambda gaps: max(map(abs, gaps), default=0), lambda scale, _: scale),
    "hamming": Rule(lambda gaps: sum(map(bool, gaps)), lambda _, width: width),
}
ALL_METRICS = tuple(_RULES)
METRIC_OF_NORM = {"l2": "euclidean", "linf": "chebyshev", "l1": "manhattan"}
METRICS = ("euclidean", "manhattan", "chebyshev")
"""The metrics that come from a norm, which the conformance kit tries unless told otherwise."""


def rule_of(metric: str) -> Rule:
    if metric not in _RULES:
        raise ValueError(f"metric is {metric!r}, but must be one of {', '.join(ALL_METRICS)}")
    return _RULES[metric]


def distance(metric: str, p: Sequence[Exact], q: Sequence[Exact]) -> Exact:
    """The distance between two exact points; for `"euclidean"`, its square.

    Coq: `exact_sq_euclidean`, `exact_manhattan`, `exact_chebyshev`, `exact_hamming`. Refuses
    unequal lengths, and divides the Hamming count by the number of coordinates.

    >>> [distance(metric, (0, 0, 1), (3, -4, 1)) for metric in ALL_METRICS]
    [25, 7, 4, Fraction(2, 3)]
    """
    rule = rule_of(metric)
    if len(p) != len(q):
        raise ValueError(f"a point has {len(q)} coordinates, but the other has {len(p)}")
    key: Exact = rule.key(map(sub, p, q))
    unit = rule.unit(1, len(p))
    return Fraction(key, unit) if unit > 1 else key


def as_score(metric: str, length: Fraction) -> Fraction:
    """A length in the terms of `distance`."""
    return length * length if rule_of(metric).squared else length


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
