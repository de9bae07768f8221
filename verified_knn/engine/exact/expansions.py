"""Settle a near-tie in compiled code, by summing the exact scores as an expansion."""

from typing import NamedTuple

from verified_knn.engine.exact.pairs import AnyPoints, AnyQueries, aligned
from verified_knn.engine.exact.scores import compare_exactly
from verified_knn.engine.filters.candidates import Candidates
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Floats
from verified_knn.engine.runtime.error_free import grow, leading
from verified_knn.engine.runtime.jit import ZERO, implements, inline, step


class GapPairs(NamedTuple):
    points: AnyPoints
    queries: AnyQueries
    terms: Floats  # room for one expansion


@inline
def _add_score(
    pairs: GapPairs, metric: GapMetric, size: int, sign: float, slot: int, owner: int
) -> int:
    point, query = aligned(pairs.points, slot, pairs.queries, owner)
    return metric.fold.expand(metric, pairs.terms, size, sign, point, query)


@implements(compare_exactly, GapPairs)
def _compare(pairs: GapPairs, metric: GapMetric, candidates: Candidates, a: int, b: int) -> float:
    size = _add_score(pairs, metric, ZERO, 1.0, candidates.slots[a], candidates.owners[a])
    size = _add_score(pairs, metric, size, -1.0, candidates.slots[b], candidates.owners[b])
    return leading(pairs.terms, size)


@step
def compare_with_length(
    pairs: GapPairs, metric: GapMetric, slot: int, owner: int, length: float
) -> float:
    """A number with the sign of: the length from this query to this slot, less `length`."""
    size = _add_score(pairs, metric, ZERO, 1.0, slot, owner)
    for part in metric.root.exact_score(length):
        size = grow(pairs.terms, size, -part)
    return leading(pairs.terms, size)
