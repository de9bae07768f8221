"""The two ways to make one score of the axes' terms: their sum, and their maximum."""

from collections.abc import Callable, Iterable
from typing import Any

from attrs import frozen

from verified_knn.engine.runtime.arrays import Floats
from verified_knn.engine.runtime.error_free import add_double_double, grow, two_sum
from verified_knn.engine.runtime.jit import inline, step
from verified_knn.engine.runtime.simd import (
    WIDTH,
    Lanes,
    first_bit,
    largest,
    load,
    maximum,
    sum_of,
    where,
)
from verified_knn.engine.runtime.specialize import CompileTime

Strided = tuple[Floats, int, int]  # a point as a flat array, its first place there, and a stride


@frozen(kw_only=True, eq=False, slots=False)
class Fold(CompileTime):
    """A fold in the arithmetic of each stage.

    Attributes:
        add: From scores and terms, lane by lane, to scores.
        of_lanes: From partial scores in the lanes of one vector, to the score.
        add_double_double: From a score's high and low parts, a term's, and the error so far, to
            the new high part, low part and error.
        expand: From (metric, terms, size, sign, point, query): add `sign` times the exact score
            to the expansion `terms[:size]`, and return its new size.
        of_integers: From whole terms to the score.
    """

    name: str
    is_sum: bool
    add: Callable[[Lanes, Lanes], Lanes]
    of_lanes: Callable[[Lanes], float]
    add_double_double: Callable[[Lanes, Lanes, Lanes, Lanes, Lanes], tuple[Lanes, Lanes, Lanes]]
    expand: Callable[[Any, Floats, int, float, Strided, Floats], int]
    of_integers: Callable[[Iterable[int]], int]


@inline
def _exact_gap(point: Strided, query: Floats, axis: int) -> tuple[float, float]:
    flat, first, stride = point
    gap, rest = two_sum(flat[first + axis * stride], -query[axis])
    return (-gap, -rest) if gap < 0 else (gap, rest)


@step
def _expand_sum(
    metric: Any, terms: Floats, size: int, sign: float, point: Strided, query: Floats
) -> int:
    flat, first, stride = point
    for start in range(0, len(query), WIDTH):
        # Rows that tie often agree on most axes.
        differ = (1 << min(WIDTH, len(query) - start)) - 1
        if stride == 1 and start + WIDTH <= len(query):
            differ &= ~(load(flat, first + start) == load(query, start))
        while differ:
            gap, rest = _exact_gap(point, query, start + first_bit(differ))
            differ &= differ - 1
            for part in metric.exact_term(gap, rest):
                size = grow(terms, size, sign * part)
    return size


@inline
def _larger_pair(
    high: Lanes, low: Lanes, term: Lanes, term_low: Lanes, error: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    larger = (high < term) | ((high == term) & (low < term_low))
    return where(larger, term, high), where(larger, term_low, low), error


@step
def _expand_maximum(
    metric: Any, terms: Floats, size: int, sign: float, point: Strided, query: Floats
) -> int:
    widest = (0.0, 0.0)  # the widest gap has the largest term
    for axis in range(len(query)):
        gap = _exact_gap(point, query, axis)
        if gap > widest:
            widest = gap
    for part in metric.exact_term(widest[0], widest[1]):
        size = grow(terms, size, sign * part)
    return size


SUM = Fold(
    name="sum",
    is_sum=True,
    add=inline(lambda score, term: score + term),
    of_lanes=inline(lambda scores: sum_of(scores)),
    add_double_double=add_double_double,
    expand=_expand_sum,
    of_integers=sum,
)
MAXIMUM = Fold(
    name="maximum",
    is_sum=False,
    add=inline(lambda score, term: maximum(score, term)),
    of_lanes=inline(lambda scores: largest(scores)),
    add_double_double=_larger_pair,
    expand=_expand_maximum,
    of_integers=max,
)
