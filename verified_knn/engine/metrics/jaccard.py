"""Of the columns that are nonzero in either row, the share that are so in only one.

Two such shares are equal or at least 2**-42 apart, so their nearest doubles are in the same order
and have the same ties. That double is the score, and one division of exact counts gives it.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from verified_knn._runtime.arrays import Bools, Floats
from verified_knn._runtime.jit import inline
from verified_knn._runtime.simd import Lanes
from verified_knn.engine.error_bounds import MAX_COLUMNS
from verified_knn.engine.metrics.base import Metric, Rational


class Jaccard(Metric):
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
    """A number that lies among the scores as the radius does among the shares.

    The double that is nearest to a share stands for that share.
    """
    if radius >= 1 or radius == (near := float(radius)):
        return radius
    share = _nearest_share(radius)
    return Fraction(near) + (radius - share) if float(share) == near else radius


@inline
def _distance(sizes: Lanes, shared: Lanes) -> Lanes:
    """From the sum of the sizes of two sets, which is not 0, and the size of their intersection."""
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
