"""Scores in Python's unbounded integers: slow, and exact for any values at all."""

import math
import sys
from fractions import Fraction

from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.metrics.roots import Root
from verified_knn.engine.runtime.arrays import Array

_LARGEST = Fraction(sys.float_info.max)


def exact_scores(metric: Metric, points: Array, query: Array) -> tuple[list[int], int]:
    """The score of each point, as numerators over one denominator."""
    ratios = [[x.as_integer_ratio() for x in row] for row in (query.tolist(), *points.tolist())]
    unit = math.lcm(*{bottom for row in ratios for _, bottom in row})
    centre, *rows = ([top * (unit // bottom) for top, bottom in row] for row in ratios)
    gaps = ([abs(x - c) for x, c in zip(row, centre, strict=True)] for row in rows)
    scores = [metric.fold.of_integers(map(metric.integer_term, row)) for row in gaps]
    return scores, unit ** (metric.degree * metric.root.power)


def length_between(root: Root, score: Fraction) -> tuple[Fraction, Fraction]:
    """Bounds on the length that has this score, which agree to 64 bits."""
    top, bottom = score.numerator, score.denominator << 64
    below = root.of_integer(top * bottom ** (root.power - 1) << 64)
    return Fraction(below, bottom), Fraction(below + bool(top), bottom)


def round_up(root: Root, score: Fraction) -> float:
    """The smallest double at or above the length that has this score."""
    if score > _LARGEST**root.power:
        return math.inf
    length = float(length_between(root, score)[0])
    while Fraction(length) ** root.power < score:
        length = math.nextafter(length, math.inf)
    return length
