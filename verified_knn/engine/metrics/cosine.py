"""1 - c, for the cosine c of the angle between two rows. With a zero row, c is 0.

The score is 1 - c|c|, which is rational and grows with the distance.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from operator import mul

from verified_knn._runtime.jit import inline
from verified_knn.engine.metrics.base import Metric, Rational

_STEPS = 2**64


class Cosine(Metric):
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
