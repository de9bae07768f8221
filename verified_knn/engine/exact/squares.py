"""Exact Euclidean scores of stored rows, in vectors, for where many of them tie.

A score is summed in four *bins* of falling size. Each is a sum that starts at an anchor, as in
anchored.py, so that it takes the bits of a term that lie on its grid and passes the rest down
(Demmel and Nguyen, "Parallel reproducible summation", 2015). A query's candidates share their
anchors, so equal scores get equal bins. A score with bits below the last bin is left to the
expansions.
"""

import math
from typing import Any

from verified_knn.engine.exact.expansions import GapPairs
from verified_knn.engine.exact.scores import Scores
from verified_knn.engine.filters.candidates import Candidates
from verified_knn.engine.filters.stored import Stored, StoredPoints, fetch, read
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Bools, Floats
from verified_knn.engine.runtime.error_free import two_sum
from verified_knn.engine.runtime.jit import inline, kernel
from verified_knn.engine.runtime.simd import (
    WIDTH,
    Lanes,
    absolute,
    fma,
    load,
    load_first,
    splat,
    store,
    sum_of,
)

_LOWEST_ANCHOR = 1.5 * 2.0**-890  # its grid holds every term, and is not subnormal
_ALL_LANES = 2**WIDTH - 1

Bins = tuple[Lanes, Lanes, Lanes, Lanes, Lanes]  # and the size of what none of them took


def suits_bins(metric: Metric, pairs: Any) -> bool:
    is_stored = isinstance(pairs, GapPairs) and isinstance(pairs.points, StoredPoints)
    sums_squares = isinstance(metric, GapMetric) and metric.gap_power == 2 and metric.fold.is_sum
    return is_stored and sums_squares


def sharpen(pairs: GapPairs, candidates: Candidates, marked: Bools, scores: Scores) -> Scores:
    """Score the marked candidates exactly. That also spares them the expansions."""
    assert isinstance(pairs.points, StoredPoints)
    sharp = Scores(scores.high.copy(), scores.low.copy(), scores.error_bound.copy(), *scores[3:])
    # Each term leaves at most half a step of a bin's grid, and all of that must fit the next bin.
    terms = 6 * (pairs.points.stored.dim + WIDTH)
    _sharpen(pairs, candidates, marked, 2.0 ** (terms.bit_length() - 51), sharp)
    return sharp


@inline
def _take(total: Lanes, term: Lanes) -> tuple[Lanes, Lanes]:
    """The raised bin, and what it did not take. Takes scalars too."""
    raised = total + term
    return raised, term - (raised - total)


@inline
def _add(bins: Bins, term: Lanes) -> Bins:
    a, term = _take(bins[0], term)
    b, term = _take(bins[1], term)
    c, term = _take(bins[2], term)
    d, term = _take(bins[3], term)
    return a, b, c, d, bins[4] + absolute(term)


@inline
def _differing(x: Floats, q: Floats, xs: Floats, qs: Floats, stored: Stored, soon: int) -> int:
    """Copy out the vectors in which the two differ. Rows that tie often agree on most axes."""
    size = 0
    for axis in range(0, len(q), WIDTH):
        fetch(stored, soon, axis)
        a, b = load_first(x, axis, len(q) - axis), load_first(q, axis, len(q) - axis)
        store(xs, size, a)
        store(qs, size, b)
        size += WIDTH * ((a == b) != _ALL_LANES)
    return size


@inline
def _sum_squares(xs: Floats, qs: Floats, size: int, bins: Bins) -> Bins:
    zero = splat(0.0)
    for axis in range(0, size, WIDTH):
        gap, rest = two_sum(load(xs, axis), zero - load(qs, axis))
        for a, b in (gap, gap), (gap + gap, rest), (rest, rest):
            product = a * b
            bins = _add(_add(bins, product), fma(a, b, zero - product))
            if (rest == zero) == _ALL_LANES:
                break
    return bins


@kernel
def _sharpen(pairs: Any, candidates: Candidates, marked: Bools, fall: float, out: Scores) -> None:
    (stored, rows, scratch), starts = pairs.points, candidates.starts
    for query in range(len(starts) - 1):
        top = 0.0
        for at in range(starts[query], starts[query + 1]):
            top = max(top, out.high[at])
        first = max(math.ldexp(6.0, math.frexp(top)[1]), _LOWEST_ANCHOR)
        second = max(first * fall, _LOWEST_ANCHOR)
        third = max(second * fall, _LOWEST_ANCHOR)
        fourth = max(third * fall, _LOWEST_ANCHOR)
        empty = splat(first), splat(second), splat(third), splat(fourth), splat(0.0)
        for at in range(starts[query], starts[query + 1]):
            if not marked[at]:
                continue
            (x,) = read(stored, rows[candidates.slots[at]], scratch[0])
            soon = rows[candidates.slots[at + marked[at + 1]]]
            size = _differing(x, pairs.queries[query], scratch[1], scratch[2], stored, soon)
            bins = _sum_squares(scratch[1], scratch[2], size, empty)
            if sum_of(bins[4]) > 0:
                continue
            # Carry upward, so that the bins depend on the sum alone.
            c, d = _take(sum_of(bins[2] - empty[2]) + third, sum_of(bins[3] - empty[3]))
            b, c = _take(sum_of(bins[1] - empty[1]) + second, c - third)
            a, b = _take(sum_of(bins[0] - empty[0]) + first, b - second)
            kept, pairs.states[at] = pairs.kept[at], 1
            kept[0], kept[1], kept[2], kept[3] = a - first, b, c, d
            high, low = two_sum(a - first, b)
            low, lost = two_sum(low, c)
            out.high[at], out.low[at] = two_sum(high, low)
            out.error_bound[at] = 2 * (abs(lost) + abs(d))
