"""The metrics, and what the engine has to know of each.

A metric gives a row a *score*, which is rational and orders the rows. Each score stands for a
*length*, which is reported as a distance. Searches compare scores, so most of the engine never
takes a root.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from fractions import Fraction
from operator import mul, sub
from typing import Any, Literal, TypeAlias

import numpy as np
from attrs import frozen

from verified_knn._runtime.arrays import Bools, Floats
from verified_knn._runtime.jit import inline
from verified_knn._runtime.simd import Lanes, absolute, maximum, splat_like, where
from verified_knn._runtime.specialize import CompileTime
from verified_knn.engine.error_bounds import MAX_COLUMNS

Rational: TypeAlias = int | Fraction
_LESS_OVERLAPS = inline(lambda sizes, overlaps: sizes - overlaps)
_STEPS = 2**64  # a cosine is bracketed between multiples of 1 / _STEPS


@frozen(kw_only=True, eq=False, slots=False)
class Metric(CompileTime, ABC):
    """A metric's methods work in Python's unbounded numbers. By default a length is its own score.

    Attributes:
        aliases: scikit-learn's other names for it.
        p: Minkowski's p, if the metric is a norm.
        layout: How its rows are put to a filter; see search/metric_layouts.py.
        degree: Scaling the data by s scales a length by s ** degree.
        power: What the exact stage estimates is the length to this power.
        is_signed: Whether a length may be negative. If not, no row is nearer to a row than itself.
        overlap: For sparse data, compiled: by how much a score falls when two coordinates are in
            one column, rather than in two. It may round once. Over a range of the row's
            coordinate it is highest, and if ever negative lowest, at an end or at the query's.
            Without it, the data is made dense.
        combine: For sparse data, compiled: the score of two rows, from the sum of their sizes and
            that of their overlaps. It rises with the first and falls with the second, and takes
            numbers, arrays or vectors.
        rounds_up: Whether `to_distance` rounds up, or else to the nearest double.
        to_distance: From lengths and the number of columns, to the distances that are reported.
        to_length: From a radius and the number of columns, to its exact length. None where a
            distance is its own length.
    """

    name: str
    aliases: tuple[str, ...] = ()
    p: float | None = None
    layout: Literal["gaps", "cosine", "product", "sets"] = "gaps"
    degree: Literal[0, 1, 2] = 1
    power: Literal[1, 2] = 1
    is_signed: bool = False
    overlap: Callable[[Any, Any], Any] | None
    combine: Callable[[Any, Any], Any] = _LESS_OVERLAPS
    rounds_up: bool = True
    to_distance: Callable[[Floats, int], Floats] = lambda lengths, dim: lengths
    to_length: Callable[[Fraction, int], Fraction] | None = None

    @abstractmethod
    def score(self, point: Sequence[int], query: Sequence[int]) -> Rational:
        """Return the score between two points of whole numbers."""

    def score_of(self, length: Rational) -> Rational:
        """Return the score that stands for this length."""
        return length

    def length_of(self, score: Rational) -> tuple[Rational, int, Rational]:
        """Return the length that a score stands for, as the a, b and c of a + b√c."""
        return score, 0, 0

    def length_below(self, score: Fraction) -> Fraction:
        """Return a lower bound on a score's length, which agrees with it to 60 bits."""
        return score

    def may_differ(self, distances: Floats) -> Bools:
        """Flag each reported distance that can stand for more than one true distance."""
        return distances > 0


@frozen(kw_only=True, eq=False, slots=False)
class GapMetric(Metric):
    """Euclidean, Manhattan, Chebyshev or Hamming: the score is the sum or the maximum of terms.

    The *gap* of an axis is the difference of two coordinates. Its *term* is the gap's size to
    `gap_power`. For the power 0, that is 1 for any gap but 0.
    """

    gap_power: Literal[0, 1, 2]
    is_sum: bool = True

    def score(self, point: Sequence[int], query: Sequence[int]) -> int:
        gaps = filter(None, map(sub, point, query))
        terms: list[int] = [abs(gap) ** self.gap_power for gap in gaps]
        return sum(terms) if self.is_sum else max(terms, default=0)

    def terms(self, gaps: Floats) -> Floats:
        """Return the terms of these gaps in doubles, each rounded once."""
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
    """Return the terms of a vector of gaps, in singles or doubles, as `GapMetric.terms` does."""
    if metric.gap_power == 2:
        return gap * gap
    if metric.gap_power == 1:
        return absolute(gap)
    zero = splat_like(gap, 0.0)
    return where(gap == zero, zero, splat_like(gap, 1.0))


@inline
def add_term(metric: GapMetric, scores: Lanes, gap: Lanes) -> Lanes:
    """Return a vector of scores with the gaps of one more axis taken in."""
    terms = term(metric, gap)
    return scores + terms if metric.is_sum else maximum(scores, terms)


def _columns_within(radius: Fraction, dim: int) -> Fraction:
    """Convert a Hamming radius to columns. The double nearest to a share stands for that share."""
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


class Cosine(Metric):
    """The distance is 1 - c, for the cosine c of the angle between two rows.

    With a zero row, c is 0. The score is 1 - c|c|, which is rational and grows with the distance.
    """

    def score(self, point: Sequence[int], query: Sequence[int]) -> Rational:
        dot: int = sum(map(mul, point, query))
        if dot == 0:
            return 1
        norms: int = sum(map(mul, point, point)) * sum(map(mul, query, query))
        return Fraction(norms - dot * abs(dot), norms)

    def score_of(self, length: Rational) -> Rational:
        cosine = Fraction(1 - length)
        return 1 - cosine * abs(cosine)

    def length_of(self, score: Rational) -> tuple[Rational, int, Rational]:
        return (1, 1, score - 1) if score > 1 else (1, -1, 1 - score)

    def length_below(self, score: Fraction) -> Fraction:
        steps = math.isqrt(math.floor(abs(1 - score) * _STEPS**2))
        low, high = 1 + Fraction(steps, _STEPS), 1 + Fraction(steps + 1, _STEPS)  # 1 + |c|
        # 1 - c would cancel near 0, and (1 - c²) / (1 + c) does not.
        return low if score > 1 else score / high


# The inverted lists hold rows of length 1, whose products add up to the cosine.
COSINE = Cosine(name="cosine", layout="cosine", degree=0, overlap=inline(lambda x, q: x * q))


class InnerProduct(Metric):
    """The distance is -q·x, so that the row with the greatest inner product is the nearest.

    It is its own score. It may be negative, and a row need not be the nearest to itself.
    """

    def score(self, point: Sequence[int], query: Sequence[int]) -> int:
        dot: int = sum(map(mul, point, query))
        return -dot

    def may_differ(self, distances: Floats) -> Bools:
        return np.ones(distances.shape, bool)  # a tiny negative distance is rounded up to 0


INNER_PRODUCT = InnerProduct(
    name="inner_product", layout="product", degree=2, is_signed=True, overlap=COSINE.overlap
)


class Jaccard(Metric):
    """The distance is the share of the columns nonzero in either row that are so in only one.

    Two such shares are equal or at least 2**-42 apart, so their nearest doubles are in the same
    order and have the same ties. That double is the score, and one division of exact counts gives
    it.
    """

    def score(self, point: Sequence[int], query: Sequence[int]) -> Rational:
        counts = [(x != 0) + (q != 0) for x, q in zip(point, query, strict=True)]
        apart = counts.count(1)
        return Fraction(apart / (apart + counts.count(2) or 1))

    def length_of(self, score: Rational) -> tuple[Rational, int, Rational]:
        return _nearest_share(score), 0, 0

    def may_differ(self, distances: Floats) -> Bools:
        return np.zeros(distances.shape, bool)


def _nearest_share(number: Rational) -> Fraction:
    return Fraction(number).limit_denominator(2 * MAX_COLUMNS)


def _among_scores(radius: Fraction, dim: int) -> Fraction:
    """Return a number that lies among the Jaccard scores as the radius does among the shares.

    The double that is nearest to a share stands for that share.
    """
    if radius >= 1 or radius == (near := float(radius)):
        return radius
    share = _nearest_share(radius)
    return Fraction(near) + (radius - share) if float(share) == near else radius


@inline
def _distance(sizes: Lanes, shared: Lanes) -> Lanes:
    """Return the Jaccard distance of two sets, from their total size (not 0) and their overlap."""
    either = sizes - shared
    return (either - shared) / either


JACCARD = Jaccard(
    name="jaccard",
    layout="sets",
    degree=0,
    overlap=inline(lambda x, q: q),  # the inverted lists hold rows of 0s and 1s
    combine=_distance,
    rounds_up=False,
    to_length=_among_scores,
)


METRICS: dict[str, Metric] = {
    it.name: it for it in (EUCLIDEAN, MANHATTAN, CHEBYSHEV, HAMMING, COSINE, INNER_PRODUCT, JACCARD)
}
# By scikit-learn's other names too, and by Minkowski's p.
METRIC_OF_NAME = {name: it for it in METRICS.values() for name in (it.name, *it.aliases)}
METRIC_OF_P = {it.p: it for it in METRICS.values() if it.p is not None}
