"""Settle a near-tie in compiled code, by summing the exact scores as an expansion."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from verified_knn.engine.exact.pairs import AnyPoints, AnyQueries, aligned, are_copies
from verified_knn.engine.exact.scores import compare_exactly
from verified_knn.engine.filters.candidates import Candidates
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Floats
from verified_knn.engine.runtime.error_free import EXPANSION_ROOM, grow, leading
from verified_knn.engine.runtime.jit import ZERO, implements, step

_KEPT = 4  # terms of a score that are kept, so that a mass of ties expands each score only once
_UNKNOWN, _TOO_LONG = 0, -1


class GapPairs(NamedTuple):
    points: AnyPoints
    queries: AnyQueries
    terms: Floats  # room for one expansion
    kept: Floats  # (candidates, _KEPT): doubles whose sum is the score
    states: NDArray[np.int8]  # `_UNKNOWN`, `_TOO_LONG`, or 1 where `kept` is filled


def gap_pairs(points: AnyPoints, queries: AnyQueries, size: int) -> GapPairs:
    kept, states = np.empty((size, _KEPT)), np.zeros(size, np.int8)
    return GapPairs(points, queries, np.empty(EXPANSION_ROOM), kept, states)


@step
def _add_score(
    pairs: GapPairs, metric: GapMetric, size: int, sign: float, candidates: Candidates, at: int
) -> int:
    if pairs.states[at] > 0:
        for i in range(_KEPT):
            size = grow(pairs.terms, size, sign * pairs.kept[at, i])
        return size
    point, query = aligned(pairs.points, candidates.slots[at], pairs.queries, candidates.owners[at])
    return metric.fold.expand(metric, pairs.terms, size, sign, point, query)


@step
def _keep(pairs: GapPairs, metric: GapMetric, candidates: Candidates, at: int) -> None:
    """Take the expansion's rounded value out of it until nothing is left."""
    size = _add_score(pairs, metric, ZERO, 1.0, candidates, at)
    for i in range(_KEPT):
        nearly = 0.0
        for j in range(size):
            nearly += pairs.terms[j]
        pairs.kept[at, i], size = nearly, grow(pairs.terms, size, -nearly)
    pairs.states[at] = 1 if size == 0 else _TOO_LONG


@implements(compare_exactly, GapPairs)
def _compare(pairs: GapPairs, metric: GapMetric, candidates: Candidates, a: int, b: int) -> float:
    for at in (a, b):
        if pairs.states[at] == _UNKNOWN:
            if are_copies(pairs.points, candidates.slots[a], candidates.slots[b]):
                return 0.0
            _keep(pairs, metric, candidates, at)
    same = pairs.states[a] > 0 and pairs.states[b] > 0
    for i in range(_KEPT):
        same &= pairs.kept[a, i] == pairs.kept[b, i]
    if same:
        return 0.0
    size = _add_score(pairs, metric, ZERO, 1.0, candidates, a)
    return leading(pairs.terms, _add_score(pairs, metric, size, -1.0, candidates, b))


@step
def compare_with_length(
    pairs: GapPairs, metric: GapMetric, candidates: Candidates, at: int, length: float
) -> float:
    """A number with the sign of: this candidate's length, less `length`."""
    if pairs.states[at] == _UNKNOWN:
        _keep(pairs, metric, candidates, at)
    size = _add_score(pairs, metric, ZERO, 1.0, candidates, at)
    for part in metric.root.exact_score(length):
        size = grow(pairs.terms, size, -part)
    return leading(pairs.terms, size)
