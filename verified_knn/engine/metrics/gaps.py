"""The metrics that go by gaps: Euclidean, Manhattan, Chebyshev and Hamming.

The *gap* of an axis is the difference of two coordinates. Its *term* is the gap's size to a power,
and the score is the sum or the maximum of the terms.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from operator import sub
from typing import Literal

import numpy as np
from attrs import frozen

from verified_knn._runtime.arrays import Floats
from verified_knn._runtime.jit import inline
from verified_knn._runtime.simd import Lanes, absolute, maximum, splat_like, where
from verified_knn.engine.metrics.base import Metric, Rational


@frozen(kw_only=True, eq=False, slots=False)
class GapMetric(Metric):
    """A metric whose terms are the gaps' sizes to `gap_power`. For 0, a term is 1 for any gap."""

    gap_power: Literal[0, 1, 2]
    is_sum: bool = True

    def score(self, point: Sequence[int], query: Sequence[int]) -> int:
        gaps = filter(None, map(sub, point, query))
        terms: list[int] = [abs(gap) ** self.gap_power for gap in gaps]
        return sum(terms) if self.is_sum else max(terms, default=0)

    def terms(self, gaps: Floats) -> Floats:
        """The terms in doubles, each rounded once."""
        if self.gap_power == 2:
            return gaps * gaps
        return np.abs(gaps) if self.gap_power else (gaps != 0).astype(np.float64)

    def score_of(self, length: Rational) -> Rational:
        score: Rational = length**self.power
        return score

    def length_of(self, score: Rational) -> tuple[Rational, int, Rational]:
        return (0, 1, score) if self.power == 2 else (score, 0, 0)

    def length_below(self, score: Fraction) -> Fraction:
        if self.power == 1:
            return score
        bottom = score.denominator << 64
        return Fraction(math.isqrt(score.numerator * bottom << 64), bottom)


@inline
def term(metric: GapMetric, gap: Lanes) -> Lanes:
    """`GapMetric.terms` on a vector of singles or doubles."""
    if metric.gap_power == 2:
        return gap * gap
    if metric.gap_power == 1:
        return absolute(gap)
    zero = splat_like(gap, 0.0)
    return where(gap == zero, zero, splat_like(gap, 1.0))


@inline
def add_term(metric: GapMetric, scores: Lanes, gap: Lanes) -> Lanes:
    """The scores, lane by lane, with one more axis."""
    terms = term(metric, gap)
    return scores + terms if metric.is_sum else maximum(scores, terms)


def _columns_within(radius: Fraction, dim: int) -> Fraction:
    """A Hamming radius in columns. The double that is nearest to a share stands for that share."""
    count = min(round(radius * dim), dim)
    return Fraction(count) if radius == count / dim else radius * dim


EUCLIDEAN = GapMetric(
    name="euclidean",
    aliases=("l2",),
    p=2,
    gap_power=2,
    power=2,
    overlap=inline(lambda x, q: 2 * x * q),
)
MANHATTAN = GapMetric(
    name="manhattan",
    aliases=("cityblock", "l1"),
    p=1,
    gap_power=1,
    overlap=inline(lambda x, q: 2 * min(abs(x), abs(q)) * ((x < 0) == (q < 0))),
)
CHEBYSHEV = GapMetric(
    name="chebyshev", aliases=("infinity",), p=math.inf, gap_power=1, is_sum=False, overlap=None
)
# Its length is a count of columns, and its distance their share, as in scikit-learn.
HAMMING = GapMetric(
    name="hamming",
    gap_power=0,
    degree=0,
    overlap=inline(lambda x, q: (1.0 + (x == q)) * (x != 0) * (q != 0)),
    rounds_up=False,
    to_distance=lambda counts, dim: counts / dim,
    to_length=_columns_within,
)
