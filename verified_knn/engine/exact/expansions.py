"""Settle a near-tie in compiled code, by summing the exact scores as an expansion."""

from verified_knn.engine.filters.base import Points
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.runtime.arrays import Floats
from verified_knn.engine.runtime.error_free import grow
from verified_knn.engine.runtime.jit import ZERO, inline, step


@inline
def _add_score(
    metric: Metric, terms: Floats, size: int, sign: float, points: Points, slot: int, query: Floats
) -> int:
    point = points.flat, slot * points.slot_stride, points.axis_stride
    return metric.fold.expand(metric, terms, size, sign, point, query)


@step
def compare_points(
    metric: Metric, points: Points, a: int, b: int, query: Floats, terms: Floats
) -> float:
    """A number with the sign of: the length to slot `a`, less the length to slot `b`."""
    size = _add_score(metric, terms, ZERO, 1.0, points, a, query)
    size = _add_score(metric, terms, size, -1.0, points, b, query)
    return terms[size - 1] if size else 0.0


@step
def compare_with_length(
    metric: Metric, points: Points, slot: int, length: float, query: Floats, terms: Floats
) -> float:
    """A number with the sign of: the length to this slot, less `length`."""
    size = _add_score(metric, terms, ZERO, 1.0, points, slot, query)
    for part in metric.root.exact_score(length):
        size = grow(terms, size, -part)
    return terms[size - 1] if size else 0.0
