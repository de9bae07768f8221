"""The metrics that go by gaps.

The *gap* of an axis is the difference of two coordinates. Such a metric turns each gap into a
*term*, folds the terms into a score, and takes the score's root to get a length.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from operator import sub
from typing import Literal

from attrs import frozen

from verified_knn.engine.metrics.base import Metric, Rational
from verified_knn.engine.metrics.folds import Fold
from verified_knn.engine.metrics.roots import Root
from verified_knn.engine.runtime.simd import Lanes


@frozen(kw_only=True, eq=False, slots=False)
class GapMetric(Metric):
    """A metric whose term is 0 for no gap, and never falls as the gap widens.

    The term is given in the arithmetic of each stage. The first three are compiled, and the exact
    ones get the size of the gap as `gap + rest`, where `gap` is that size rounded.

    Attributes:
        term: For the filters, on vectors of singles or doubles. It may round once.
        double_double_term: From `gap`, `rest` and the error so far, to the term's high part, its
            low part, and that error plus whatever the two parts leave out.
        exact_term: From `gap` and `rest`, to a tuple of doubles whose sum is the term.
        integer_term: For gaps that are whole numbers, 0 or more.
        precision: How the brute-force filter bounds scores from below: by dot products in
            "int16", which suits sums of squares alone, or by `term` in "float32".
        precision_error: From the number of columns, to that bound's error: see `error_bounds`.
        gap_power: If the term is the gap's size to the power 0, 1 or 2, that power. Rows out of
            range are then scored in compiled code, and not in Python.
        extra_tree_columns: How many more columns than usual a k-d tree is quicker for.
    """

    fold: Fold
    root: Root
    term: Callable[[Lanes], Lanes]
    double_double_term: Callable[[Lanes, Lanes, Lanes], tuple[Lanes, Lanes, Lanes]]
    exact_term: Callable[[float, float], tuple[float, ...]]
    integer_term: Callable[[int], int]
    precision: Literal["int16", "float32"]
    precision_error: Callable[[int], float]
    gap_power: int = -1
    extra_tree_columns: int = 0

    def score(self, point: Sequence[int], query: Sequence[int]) -> int:
        return self.fold.of_integers(map(self.integer_term, map(abs, map(sub, point, query))))

    def score_of(self, length: Rational) -> Rational:
        score: Rational = length**self.root.power
        return score

    def length_of(self, score: Rational) -> tuple[Rational, int, Rational]:
        return (0, 1, score) if self.root.power == 2 else (score, 0, 0)

    def length_between(self, score: Fraction) -> tuple[Fraction, Fraction]:
        top, bottom = score.numerator, score.denominator << 64
        below = self.root.of_integer(top * bottom ** (self.root.power - 1) << 64)
        return Fraction(below, bottom), Fraction(below + bool(top), bottom)
