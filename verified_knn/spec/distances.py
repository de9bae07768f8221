"""Exact distances, written apart from the mirror's so that one cannot excuse the other.

A distance may be irrational, so each metric ranks by a *score*: a fraction that grows with the
distance and is 0 where it is 0. That is the square of the Euclidean distance, 1 − cos·|cos| for
the cosine distance 1 − cos, and any other distance itself.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from operator import mul, sub
from typing import Any

from attrs import frozen

from verified_knn.spec.embedding import Exact
from verified_knn.spec.surds import (
    QuadraticSurd,
    in_full,
    readable,
    readable_difference,
    signed_square,
)


@frozen
class Distances:
    """The distance from one query to each row that may be its neighbour.

    `keys[row] / unit` is the row's score: that distance, or its square if `squared`. Keys are whole
    numbers where the metric allows, since those compare much faster than fractions.
    """

    keys: Mapping[int, Exact]
    unit: Exact = 1
    squared: bool = False

    def exact(self, row: int) -> Fraction:
        """Return the distance to `row`, or its square if `squared`, or 1 − cos·|cos| for cosine."""
        return Fraction(self.keys[row], self.unit)

    def surd(self, row: int) -> QuadraticSurd:
        """Return the true distance to `row`, with its square root kept exact."""
        score = self.exact(row)
        return QuadraticSurd(square=score) if self.squared else QuadraticSurd(score)

    def rounded_up(self, row: int) -> float:
        """Return the true distance to `row`, rounded up to a double.

        >>> Distances({0: 9, 1: 3}, squared=True).rounded_up(1)
        1.7320508075688774
        """
        return self.surd(row).rounded_up()

    def describe(self, row: int) -> str:
        """Format `row` and its distance for a message.

        >>> Distances({7: 5}, unit=4, squared=True).describe(7)
        'row 7 at squared distance 1.25'
        """
        measure = "squared distance" if self.squared else "distance"
        return f"row {row} at {measure} {readable(self.exact(row))}"

    def describe_gap(self, far: int, near: int) -> str:
        """Format the amount by which row `far` is farther than row `near`, for a message.

        Like `describe`, it compares the squares if `squared`.
        """
        return readable(self.exact(far) - self.exact(near))

    def describe_in_full(self, row: int) -> str:
        """Format the distance to `row`, or its square if `squared`, with every digit."""
        return in_full(self.exact(row))


@frozen
class CosineDistances(Distances):
    """Cosine distances, for which `keys[row] / unit` is 1 − cos·|cos|."""

    def surd(self, row: int) -> QuadraticSurd:
        return QuadraticSurd(Fraction(1), self.exact(row) - 1)

    def describe(self, row: int) -> str:
        return f"row {row} at distance {readable_difference(self.surd(row), QuadraticSurd())}"

    def describe_gap(self, far: int, near: int) -> str:
        return readable_difference(self.surd(far), self.surd(near))

    def describe_in_full(self, row: int) -> str:
        surd = self.surd(row)
        if (fraction := surd.as_fraction()) is not None:
            return in_full(fraction)
        return f"1 {'+' if surd.square > 0 else '-'} sqrt({in_full(abs(surd.square))})"


Dense = Sequence[Exact]
Sparse = Mapping[int, Exact]  # from column to value, where a column left out holds 0


class Rule(ABC):
    """How one metric scores rows against a query.

    The rows and the query have been multiplied by `scale`, to make them whole. A row's *key* is its
    score times `unit`.
    """

    ignores_scale = False
    """Whether the rows and the query may be multiplied by different numbers."""
    is_signed = False
    """Whether a distance may be negative, so that its reciprocal is no weight for a vote."""
    is_share = False
    """Whether a distance is a ratio of two counts, which is reported as the nearest double."""

    @abstractmethod
    def keys(self, rows: Iterable[Dense], query: Dense) -> Iterator[Exact]:
        """Yield the key of each dense row."""

    @abstractmethod
    def sparse_keys(self, rows: Iterable[Sparse], query: Sparse) -> Iterator[Exact]:
        """Yield the key of each sparse row, in time proportional to its stored values."""

    def unit(self, query: Iterable[Exact], scale: int, width: int) -> Exact:
        """Return the key that stands for a score of 1, for a query of `width` columns."""
        return scale

    def distances(self, keys: Mapping[int, Exact], unit: Exact) -> Distances:
        return Distances(keys, unit)


@frozen
class SumOfGaps(Rule):
    """A metric that sums a term for each column's gap, where a gap of 0 adds 0.

    `total` sums the terms of some gaps. `unit_of` gives the unit from the scale and the width.
    """

    total: Callable[[Iterable[Any]], Any]
    unit_of: Callable[[int, int], int]
    squared: bool = False
    is_share: bool = False

    def keys(self, rows: Iterable[Dense], query: Dense) -> Iterator[Exact]:
        return (self.total(map(sub, row, query)) for row in rows)

    def sparse_keys(self, rows: Iterable[Sparse], query: Sparse) -> Iterator[Exact]:
        from_origin = self.total(query.values())
        for row in rows:
            matched = _query_at_columns(row, query)
            elsewhere = from_origin - self.total(matched)
            yield self.total(map(sub, row.values(), matched)) + elsewhere

    def unit(self, query: Iterable[Exact], scale: int, width: int) -> Exact:
        return self.unit_of(scale, width)

    def distances(self, keys: Mapping[int, Exact], unit: Exact) -> Distances:
        return Distances(keys, unit, self.squared)


class LargestGap(Rule):
    """The Chebyshev distance: the largest gap in any column."""

    def keys(self, rows: Iterable[Dense], query: Dense) -> Iterator[Exact]:
        return (_largest(map(sub, row, query)) for row in rows)

    def sparse_keys(self, rows: Iterable[Sparse], query: Sparse) -> Iterator[Exact]:
        largest_first = sorted(query, key=lambda column: -(query[column] ** 2))
        for row in rows:
            elsewhere = next((query[column] for column in largest_first if column not in row), 0)
            yield _largest([elsewhere, *map(sub, row.values(), _query_at_columns(row, query))])


class CosineRule(Rule):
    """The cosine distance, with key ‖q‖² − sign(q·x)(q·x)² / ‖x‖². A zero vector has cosine 0."""

    ignores_scale = True

    def keys(self, rows: Iterable[Dense], query: Dense) -> Iterator[Exact]:
        unit = self.unit(query)
        return (self._key(sum(map(mul, row, query)), row, unit) for row in rows)

    def sparse_keys(self, rows: Iterable[Sparse], query: Sparse) -> Iterator[Exact]:
        unit = self.unit(query.values())
        for row in rows:
            yield self._key(_sparse_dot(row, query), row.values(), unit)

    def unit(self, query: Iterable[Exact], scale: int = 1, width: int = 0) -> Exact:
        return _sum_of_squares(query) or 1

    def distances(self, keys: Mapping[int, Exact], unit: Exact) -> Distances:
        return CosineDistances(keys, unit)

    @staticmethod
    def _key(dot: Exact, row: Iterable[Exact], unit: Exact) -> Exact:
        if dot == 0:
            return unit
        squared_length = _sum_of_squares(row)
        return Fraction(unit * squared_length - signed_square(dot), squared_length)


class InnerProductRule(Rule):
    """The distance is −q·x, so a row need not be the nearest to itself."""

    is_signed = True

    def keys(self, rows: Iterable[Dense], query: Dense) -> Iterator[Exact]:
        return (-sum(map(mul, row, query)) for row in rows)

    def sparse_keys(self, rows: Iterable[Sparse], query: Sparse) -> Iterator[Exact]:
        return (-_sparse_dot(row, query) for row in rows)

    def unit(self, query: Iterable[Exact], scale: int, width: int) -> Exact:
        return scale * scale


class JaccardRule(Rule):
    """1 − |A ∩ B| / |A ∪ B| for the sets of nonzero columns, and 0 if both are empty."""

    ignores_scale = True
    is_share = True

    def keys(self, rows: Iterable[Dense], query: Dense) -> Iterator[Exact]:
        return self.sparse_keys((dict(enumerate(row)) for row in rows), dict(enumerate(query)))

    def sparse_keys(self, rows: Iterable[Sparse], query: Sparse) -> Iterator[Exact]:
        asked = _nonzero_columns(query)
        for columns in map(_nonzero_columns, rows):
            union = len(asked) + len(columns - asked)
            yield 1 - Fraction(len(columns & asked), union) if union else 0

    def unit(self, query: Iterable[Exact], scale: int, width: int) -> Exact:
        return 1


def _nonzero_columns(point: Sparse) -> set[int]:
    return {column for column, x in point.items() if x}


def _sparse_dot(row: Sparse, query: Sparse) -> Exact:
    return sum([row[column] * query[column] for column in row.keys() & query.keys()])


def _query_at_columns(row: Sparse, query: Sparse) -> list[Exact]:
    """Return the query's values in the columns that the row stores."""
    return [query.get(column, 0) for column in row]


def _sum_of_squares(values: Iterable[Exact]) -> Exact:
    return sum([x * x for x in values])


def _largest(gaps: Iterable[Any]) -> Any:
    return max(map(abs, gaps), default=0)


_RULES: dict[str, Rule] = {
    "euclidean": SumOfGaps(_sum_of_squares, lambda scale, _: scale * scale, squared=True),
    "manhattan": SumOfGaps(lambda gaps: sum(map(abs, gaps)), lambda scale, _: scale),
    "chebyshev": LargestGap(),
    "hamming": SumOfGaps(
        lambda gaps: sum(map(bool, gaps)), lambda _, width: width or 1, is_share=True
    ),
    "cosine": CosineRule(),
    "inner_product": InnerProductRule(),
    "jaccard": JaccardRule(),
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
    """Return the distance under `metric` between exact points `p` and `q`, squared if Euclidean.

    For `"cosine"` it is 1 − cos·|cos|, which is rational and grows with the distance 1 − cos.

    Coq: `exact_sq_euclidean`, `exact_manhattan`, `exact_chebyshev`, `exact_hamming`. Refuses
    unequal lengths, and divides the Hamming count by the number of coordinates.

    >>> [distance(metric, (0, 0, 1), (3, -4, 1)) for metric in ALL_METRICS]
    [25, 7, 4, Fraction(2, 3), Fraction(25, 26), -1, Fraction(2, 3)]
    """
    rule = rule_of(metric)
    if len(p) != len(q):
        raise ValueError(f"a point has {len(q)} coordinates, but the other has {len(p)}")
    [key], unit = rule.keys([p], q), rule.unit(q, 1, len(q))
    return key if unit == 1 else Fraction(key, unit)
