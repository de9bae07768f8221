"""Scores in Python's unbounded integers: slow, and exact for any values at all."""

import math
import sys
from fractions import Fraction

from verified_knn.engine.arrays import Array
from verified_knn.engine.metrics import EUCLIDEAN, MANHATTAN, power

_LARGEST = Fraction(sys.float_info.max)


def exact_scores(metric: int, points: Array, query: Array) -> tuple[list[int], int]:
    """The score of each point, as numerators over one denominator."""
    ratios = [[x.as_integer_ratio() for x in row] for row in (query.tolist(), *points.tolist())]
    unit = math.lcm(*{bottom for row in ratios for _, bottom in row})
    centre, *rows = ([top * (unit // bottom) for top, bottom in row] for row in ratios)
    gaps = ([abs(x - c) for x, c in zip(row, centre, strict=True)] for row in rows)
    if metric == EUCLIDEAN:
        return [sum(gap * gap for gap in row) for row in gaps], unit * unit
    return [sum(row) if metric == MANHATTAN else max(row) for row in gaps], unit


def round_up(metric: int, score: Fraction) -> float:
    """The smallest double at or above the distance that has this score."""
    exponent = power(metric)
    if score > _LARGEST**exponent:
        return math.inf
    below = score
    if metric == EUCLIDEAN:
        root = math.isqrt(score.numerator * score.denominator << 128)
        below = Fraction(root, score.denominator << 64)
    distance = float(below)
    while Fraction(distance) ** exponent < score:
        distance = math.nextafter(distance, math.inf)
    return distance
