"""The exact stage for doubles and 64-bit integers of any size, in compiled code.

A score is summed in a *long accumulator* (Kulisch): a fixed-point number with a place for every bit
that a product of two such values can have. As under the cosine, each length is rounded up to a
double, which serves as its score, and rows that round alike are compared exactly.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from verified_knn.engine.exact.scores import Scores, compare_exactly, empty_scores
from verified_knn.engine.filters.candidates import Candidates
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Ints
from verified_knn.engine.runtime.jit import ONE, ZERO, implements, inline, kernel, step
from verified_knn.engine.runtime.simd import leading_zeros, multiply_high
from verified_knn.engine.table.words import DOUBLE, SIGNED, Words

# A limb stands for 32 bits, and has room for the carries of 2**30 additions.
_BITS, _MASK = 32, 2**32 - 1
_LOWEST = -2148 - 2 * _BITS  # two limbs below the square of the smallest double
_LIMBS = 138
_FIRST, _STOP = _LIMBS, _LIMBS + 1  # after the limbs: the span of those that are in use
_INFINITY = 0x7FF << 52

Number: TypeAlias = tuple[int, np.uint64, int]  # sign * digits * 2**exponent


class Gathered(NamedTuple):
    rows: Ints  # the training row in each slot
    values: Words
    places: Ints  # each candidate's row of `values`


class WordPairs(NamedTuple):
    points: Gathered
    queries: Words
    sums: Ints  # two accumulators
    are_signed: bool  # whether all the columns of both are signed integers


def word_pairs(points: Gathered, queries: Words) -> WordPairs:
    are_signed = bool(((points.values.kinds == SIGNED) & (queries.kinds == SIGNED)).all())
    return WordPairs(points, queries, np.zeros((2, _LIMBS + 2), np.int64), are_signed)


def score_words(metric: GapMetric, pairs: WordPairs, candidates: Candidates) -> Scores:
    """The lengths are those between the values themselves, whatever the filter's scale."""
    scores = empty_scores(candidates)
    _score(metric, pairs, candidates, scores)
    return scores


@inline
def _number(bits: int, kind: int) -> Number:
    sign = -1 if bits < 0 else 1
    if kind == DOUBLE:
        biased, digits = (bits >> 52) & 0x7FF, bits & (2**52 - 1)
        digits |= (biased > 0) << 52
        return sign * (digits != 0), np.uint64(digits), max(biased, 1) - 1075
    if kind == SIGNED:
        return sign * (bits != 0), np.uint64(bits * sign), ZERO
    return ONE * (bits != 0), np.uint64(bits), ZERO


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


@inline
def _clear(total: Ints) -> None:
    for limb in range(total[_FIRST], total[_STOP]):
        total[limb] = 0
    total[_FIRST], total[_STOP] = _LIMBS, 0


@step
def _add_product(total: Ints, times: int, a: Number, b: Number) -> None:
    """`times` is at most 2 in size."""
    times *= a[0] * b[0]
    if times != 0:
        _add_words(total, times, a[1] * b[1], multiply_high(a[1], b[1]), a[2] + b[2])


@inline
def _add_words(total: Ints, times: int, lower: np.uint64, upper: np.uint64, exponent: int) -> None:
    """Add `times` (upper * 2**64 + lower) * 2**exponent."""
    low, high, place = int(np.int64(lower)), int(np.int64(upper)), exponent - _LOWEST
    limb, shift, spilled = place >> 5, place & 31, 0
    total[_FIRST], total[_STOP] = min(total[_FIRST], limb), max(total[_STOP], limb + 5)
    for part in (low, low >> _BITS, high, high >> _BITS):
        shifted = (part & _MASK) << shift
        total[limb] += times * ((shifted & _MASK) + spilled)
        limb, spilled = limb + 1, shifted >> _BITS
    total[limb] += times * spilled


@step
def _sign(total: Ints) -> int:
    carry = left = 0
    for limb in range(total[_FIRST], total[_STOP]):
        carry += total[limb]
        left, carry = left | (carry & _MASK), carry >> _BITS
    return -1 if carry < 0 else int((carry | left) != 0)


@step
def _add_term(metric: GapMetric, total: Ints, sign: int, x: Number, q: Number) -> None:
    side, one = _side(x, q), _number(ONE, SIGNED)
    if side == 0:
        return
    if metric.gap_power == 2:
        _add_product(total, sign, x, x)
        _add_product(total, -2 * sign, x, q)
        _add_product(total, sign, q, q)
    elif metric.gap_power == 1:
        _add_product(total, sign * side, x, one)
        _add_product(total, -sign * side, q, one)
    else:
        _add_product(total, sign, one, one)


@inline
def _add_axis(
    metric: GapMetric, pairs: WordPairs, total: Ints, sign: int, at: int, owner: int, axis: int
) -> None:
    points, queries = pairs.points.values, pairs.queries
    x = _number(points.bits[pairs.points.places[at], axis], points.kinds[axis])
    _add_term(metric, total, sign, x, _number(queries.bits[owner, axis], queries.kinds[axis]))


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
    _add_words(total, sign, low, middle, ZERO)
    _add_words(total, sign, high, zero, ZERO + 128)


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
            _clear(trial)
            _add_axis(metric, pairs, trial, ONE, at, owner, axis)
            _add_axis(metric, pairs, trial, -ONE, at, owner, widest)
            widest = axis if _sign(trial) > 0 else widest
    if not metric.fold.is_sum:
        _add_axis(metric, pairs, total, sign, at, owner, widest)


@inline
def _near_length(metric: GapMetric, total: Ints) -> float:
    """Within a few doubles of the length. Carries through `total`, which is not negative."""
    carry, top = 0, 0
    total[_STOP] += 1
    for limb in range(total[_FIRST], total[_STOP]):
        carry += total[limb]
        total[limb], carry = carry & _MASK, carry >> _BITS
        top = limb if total[limb] else top
    if top == 0:
        return 0.0
    leading = (total[top] * 2.0**_BITS + total[top - 1]) * 2.0**_BITS + total[top - 2]
    exponent = _BITS * (top - 2) + _LOWEST
    if metric.root.power == 2:
        return math.ldexp(math.sqrt(leading), exponent // 2)
    return math.ldexp(leading, exponent)


@step
def _beyond(metric: GapMetric, total: Ints, bits: int) -> int:
    """The sign of: the length whose score is `total`, less the double with these bits."""
    if bits == _INFINITY:
        return -1
    length = _number(bits, DOUBLE)
    factor = length if metric.root.power == 2 else _number(ONE, SIGNED)
    _add_product(total, -ONE, length, factor)
    side = _sign(total)
    _add_product(total, ONE, length, factor)
    return side


@kernel
def _score(metric: GapMetric, pairs: WordPairs, candidates: Candidates, out: Scores) -> None:
    total = pairs.sums[0]
    for at in range(candidates.starts[-1]):
        _clear(total)
        _add_score(metric, pairs, ONE, at, candidates.owners[at])
        # The bits of adjacent doubles are adjacent integers.
        bits = last = int(np.float64(_near_length(metric, total)).view(np.int64))
        toward = side = _beyond(metric, total, bits)
        while side == toward != 0:
            bits, last = bits + toward, bits
            side = _beyond(metric, total, bits)
        below, above = (bits, bits) if side == 0 else (min(bits, last), max(bits, last))
        length, floor = np.int64(above).view(np.float64), np.int64(below).view(np.float64)
        out.high[at], out.low[at], out.error_bound[at] = length, 0.0, length - floor
        out.lengths[at], out.floors[at] = length, floor


@implements(compare_exactly, WordPairs)
def _compare(pairs: WordPairs, metric: GapMetric, candidates: Candidates, a: int, b: int) -> float:
    _clear(pairs.sums[0])
    _add_score(metric, pairs, ONE, a, candidates.owners[a])
    _add_score(metric, pairs, -ONE, b, candidates.owners[b])
    return float(_sign(pairs.sums[0]))
