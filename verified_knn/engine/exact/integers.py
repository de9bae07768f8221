"""Scores in Python's unbounded integers: slow, and exact for any values at all."""

import math
import sys
from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from itertools import pairwise
from typing import Any

from verified_knn.engine.metrics import Metric, Rational
from verified_knn.engine.table.rows import QUERIES, TRAINING, Rows, SparseRows, dense


def exact_scores(metric: Metric, points: Rows, query: Rows) -> tuple[list[Rational], Rational]:
    """Return the score from one query to each point, as numerators and one denominator."""
    if isinstance(points, SparseRows):
        if not isinstance(query, SparseRows):
            query = SparseRows.from_dense(dense(query, QUERIES))
        (centre, values), unit = _in_whole_units([query.values.tolist(), points.values.tolist()])
        pairs = _align(points, values, dict(zip(query.columns.tolist(), centre, strict=True)))
    else:
        numbers = dense(query, QUERIES).tolist() + dense(points, TRAINING).tolist()
        (centre, *rows), unit = _in_whole_units(numbers)
        pairs = ((row, centre) for row in rows)
    return [metric.score(*pair) for pair in pairs], metric.score_of(unit**metric.degree)


def _in_whole_units(lists: list[list[Any]]) -> tuple[list[list[int]], int]:
    ratios = [[x.as_integer_ratio() for x in numbers] for numbers in lists]
    unit = math.lcm(*{bottom for row in ratios for _, bottom in row})
    return [[top * (unit // bottom) for top, bottom in row] for row in ratios], unit


def _align(
    points: SparseRows, values: list[int], query: dict[int, int]
) -> Iterable[tuple[list[int], list[int]]]:
    """Yield each point and the query as lists, over the columns that either one has."""
    for start, stop in pairwise(points.starts.tolist()):
        point = dict(zip(points.columns[start:stop].tolist(), values[start:stop], strict=True))
        columns = point | query
        yield [point.get(c, 0) for c in columns], [query.get(c, 0) for c in columns]


def round_both_ways(metric: Metric, score: Fraction) -> tuple[float, float]:
    """Round down and up to doubles the length that has this score."""
    if score > _highest_score(metric):
        return sys.float_info.max, math.inf
    if metric.is_signed and score < -_highest_score(metric):
        return -math.inf, -sys.float_info.max
    length = float(metric.length_below(score))
    while (above := metric.score_of(Fraction(length))) < score:
        length = math.nextafter(length, math.inf)
    length += 0.0  # which is never -0.0
    return length if above == score else math.nextafter(length, -math.inf), length


@cache
def _highest_score(metric: Metric) -> Rational:
    return metric.score_of(Fraction(sys.float_info.max))
