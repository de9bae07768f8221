"""The exact stage under a metric of gaps, for doubles and 64-bit integers of any size.

Each length is rounded up to a double, which serves as its score, and rows that round alike are
compared exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from verified_knn.engine.exact.accumulator import (
    Gathered,
    Number,
    add_times,
    add_words,
    clear,
    length_writer,
    new_accumulators,
    normalize,
    sign_of,
    to_number,
    top_digits,
)
from verified_knn.engine.exact.scores import Scores, compare_exactly, empty_scores
from verified_knn.engine.filters.candidates import Candidates
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Ints
from verified_knn.engine.runtime.jit import ONE, ZERO, implements, inline, kernel, step
from verified_knn.engine.runtime.simd import leading_zeros, multiply_high
from verified_knn.engine.table.words import DOUBLE, SIGNED, Words

_INFINITY = 0x7FF << 52


class WordPairs(NamedTuple):
    points: Gathered
    queries: Words
    sums: Ints  # two accumulators
    are_signed: bool  # whether all the columns of both are signed integers


def word_pairs(points: Gathered, queries: Words) -> WordPairs:
    are_signed = bool(((points.values.kinds == SIGNED) & (queries.kinds == SIGNED)).all())
    return WordPairs(points, queries, new_accumulators(2), are_signed)


def score_words(metric: GapMetric, pairs: WordPairs, candidates: Candidates) -> Scores:
    """The lengths are those between the values themselves, whatever the filter's scale."""
    scores = empty_scores(candidates)
    _score(metric, pairs, candidates, scores)
    return scores


@inline
def _side(a: Number, b: Number) -> int:
    """The sign of a - b."""
    if a[0] != b[0] or a[0] == 0:
        return (a[0] > b[0]) - (a[0] < b[0])
    shift, other_shift = leading_zeros(a[1]), leading_zeros(b[1])
    if a[2] - shift != b[2] - other_shift:
        return a[0] if a[2] - shift > b[2] - other_shift else -a[0]
    digits, others = a[1] << np.uint64(shift), b[1] << np.uint64(other_shift)
    return a[0] * (int(digits > others) - int(digits < others))


@step
def _add_term(metric: GapMetric, total: Ints, sign: int, x: Number, q: Number) -> None:
    side, one = _side(x, q), to_number(ONE, SIGNED)
    if side == 0:
        return
    if metric.gap_power == 2:
        add_times(total, sign, x, x)
        add_times(total, -2 * sign, x, q)
        add_times(total, sign, q, q)
    elif metric.gap_power == 1:
        add_times(total, sign * side, x, one)
        add_times(total, -sign * side, q, one)
    else:
        add_times(total, sign, one, one)


@inline
def _add_axis(
    metric: GapMetric, pairs: WordPairs, total: Ints, sign: int, at: int, owner: int, axis: int
) -> None:
    points, queries = pairs.points.values, pairs.queries
    x = to_number(points.bits[pairs.points.places[at], axis], points.kinds[axis])
    _add_term(metric, total, sign, x, to_number(queries.bits[owner, axis], queries.kinds[axis]))


@inline
def _add_integer_terms(metric: GapMetric, total: Ints, sign: int, x: Ints, q: Ints) -> None:
    """Between signed integers a gap fits one word, and a sum of terms three."""
    zero = low = middle = high = np.uint64(0)
    for axis in range(len(x)):
        a, b = np.uint64(x[axis]), np.uint64(q[axis])
        gap = a - b if x[axis] > q[axis] else b - a
        term, upper = gap if metric.gap_power else np.uint64(gap > zero), zero
        if metric.gap_power == 2:
            term, upper = gap * gap, multiply_high(gap, gap)
        low += term
        upper += np.uint64(low < term)  # a square's upper word has room for that
        middle += upper
        high += np.uint64(middle < upper)
    add_words(total, sign, low, middle, ZERO)
    add_words(total, sign, high, zero, ZERO + 128)


@step
def _add_score(metric: GapMetric, pairs: WordPairs, sign: int, at: int, owner: int) -> None:
    total, trial, widest = pairs.sums[0], pairs.sums[1], ZERO
    if metric.fold.is_sum and pairs.are_signed:
        point = pairs.points.values.bits[pairs.points.places[at]]
        _add_integer_terms(metric, total, sign, point, pairs.queries.bits[owner])
        return
    for axis in range(len(pairs.queries.kinds)):
        if metric.fold.is_sum:
            _add_axis(metric, pairs, total, sign, at, owner, axis)
        else:
            clear(trial)
            _add_axis(metric, pairs, trial, ONE, at, owner, axis)
            _add_axis(metric, pairs, trial, -ONE, at, owner, widest)
            widest = axis if sign_of(trial) > 0 else widest
    if not metric.fold.is_sum:
        _add_axis(metric, pairs, total, sign, at, owner, widest)


@inline
def _near_length(metric: GapMetric, total: Ints) -> float:
    """Within a few doubles of the length."""
    normalize(total)
    digits, exponent = top_digits(total)
    if metric.root.power == 2:
        return math.ldexp(math.sqrt(digits), exponent // 2)
    return math.ldexp(digits, exponent)


@step
def _beyond(metric: GapMetric, total: Ints, bits: int) -> int:
    """For `length_writer`, of the length whose score is `total`."""
    if bits == _INFINITY:
        return -1
    length = to_number(bits, DOUBLE)
    factor = length if metric.root.power == 2 else to_number(ONE, SIGNED)
    add_times(total, -ONE, length, factor)
    side = sign_of(total)
    add_times(total, ONE, length, factor)
    return side


_write_length = length_writer(_beyond)


@kernel
def _score(metric: GapMetric, pairs: WordPairs, candidates: Candidates, out: Scores) -> None:
    total = pairs.sums[0]
    for at in range(candidates.starts[-1]):
        clear(total)
        _add_score(metric, pairs, ONE, at, candidates.owners[at])
        _write_length(metric, total, _near_length(metric, total), out, at)


@implements(compare_exactly, WordPairs)
def _compare(pairs: WordPairs, metric: GapMetric, candidates: Candidates, a: int, b: int) -> float:
    clear(pairs.sums[0])
    _add_score(metric, pairs, ONE, a, candidates.owners[a])
    _add_score(metric, pairs, -ONE, b, candidates.owners[b])
    return float(sign_of(pairs.sums[0]))
