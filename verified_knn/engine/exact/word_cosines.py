"""The exact stage under the cosine, for doubles and 64-bit integers of any size.

Dot products are summed in long accumulators. The two sides of each comparison are products of three
of those, so they are in the same units.
"""

import math
from typing import NamedTuple

from verified_knn.engine.exact.accumulator import (
    LOWEST,
    Gathered,
    add_multiple,
    add_times,
    clear,
    length_writer,
    new_accumulators,
    normalize,
    sign_of,
    to_number,
    top_digits,
)
from verified_knn.engine.exact.scores import Scores, compare_exactly, empty_scores, write_rounded
from verified_knn.engine.filters.candidates import Candidates
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.runtime.arrays import Ints
from verified_knn.engine.runtime.jit import ONE, implements, inline, kernel, step
from verified_knn.engine.table.words import DOUBLE, SIGNED, Words

# The accumulators. `_NORMS` is the product of the row's norm and the query's.
_DOT, _SQUARE, _NORM, _OTHER_SQUARE, _OTHER_NORM, _NORMS, _UNIT, _FACTOR, _TOTAL, _COUNT = range(10)


class WordDirections(NamedTuple):
    points: Gathered
    queries: Words  # none is zero
    sums: Ints


def word_directions(points: Gathered, queries: Words) -> WordDirections:
    return WordDirections(points, queries, new_accumulators(_COUNT, factors=3))


def score_word_cosines(metric: Metric, pairs: WordDirections, candidates: Candidates) -> Scores:
    scores = empty_scores(candidates)
    _score(metric, pairs, candidates, scores)
    return scores


@step
def _write_dot(total: Ints, a: Words, row: int, b: Words, other: int) -> int:
    """Writes its size, and returns its sign."""
    clear(total)
    for axis in range(len(a.kinds)):
        x = to_number(a.bits[row, axis], a.kinds[axis])
        add_times(total, ONE, x, to_number(b.bits[other, axis], b.kinds[axis]))
    return normalize(total)


@inline
def _write_product(total: Ints, a: Ints, b: Ints) -> None:
    clear(total)
    add_multiple(total, ONE, a, b)
    normalize(total)


@step
def _measure(pairs: WordDirections, at: int, owner: int, square: Ints, norm: Ints) -> int:
    """The sign of a candidate's dot product. Unless it is 0, writes its square and the norm."""
    points, row, dot = pairs.points.values, pairs.points.places[at], pairs.sums[_DOT]
    sign = _write_dot(dot, points, row, pairs.queries, owner)
    if sign != 0:
        _write_product(square, dot, dot)
        _write_dot(norm, points, row, points, row)
    return sign


@step
def _beyond(metric: Metric, measured: tuple[Ints, int], bits: int) -> int:
    """For `length_writer`. With c = 1 - length, it compares c |c| norms with dot |dot|."""
    (sums, sign), length, one = measured, to_number(bits, DOUBLE), to_number(ONE, SIGNED)
    factor, total = sums[_FACTOR], sums[_TOTAL]
    clear(factor)
    add_times(factor, ONE, one, one)
    add_times(factor, -ONE, length, one)
    side = sign_of(factor)
    add_times(factor, -ONE, length, one)
    add_times(factor, ONE, length, length)
    normalize(factor)
    clear(total)
    add_multiple(total, side, factor, sums[_NORMS])
    add_multiple(total, -sign, sums[_UNIT], sums[_SQUARE])
    return sign_of(total)


_write_length = length_writer(_beyond)


@inline
def _near_length(sums: Ints, sign: int) -> float:
    """Within a few doubles of the length."""
    (square, above), (norms, below) = top_digits(sums[_SQUARE]), top_digits(sums[_NORMS])
    size = math.ldexp(math.sqrt(square / norms), (above - below) // 2)  # of the cosine
    if sign < 0:
        return 1 + size
    # 1 - c would cancel near 0, and (1 - c²) / (1 + c) does not.
    total = sums[_TOTAL]
    clear(total)
    add_multiple(total, ONE, sums[_UNIT], sums[_NORMS])
    add_multiple(total, -ONE, sums[_UNIT], sums[_SQUARE])
    normalize(total)
    excess, exponent = top_digits(total)
    return math.ldexp(excess / norms / (1 + size), exponent + LOWEST - below)


@kernel
def _score(metric: Metric, pairs: WordDirections, candidates: Candidates, out: Scores) -> None:
    sums, queries, one = pairs.sums, pairs.queries, to_number(ONE, SIGNED)
    clear(sums[_UNIT])
    add_times(sums[_UNIT], ONE, one, one)
    normalize(sums[_UNIT])
    for query in range(len(candidates.starts) - 1):
        _write_dot(sums[_OTHER_NORM], queries, query, queries, query)
        for at in range(candidates.starts[query], candidates.starts[query + 1]):
            sign = _measure(pairs, at, query, sums[_SQUARE], sums[_NORM])
            if sign == 0:
                write_rounded(out, at, 1.0, 1.0)
                continue
            _write_product(sums[_NORMS], sums[_NORM], sums[_OTHER_NORM])
            _write_length(metric, (sums, sign), _near_length(sums, sign), out, at)


@implements(compare_exactly, WordDirections)
def _compare(
    pairs: WordDirections, metric: Metric, candidates: Candidates, a: int, b: int
) -> float:
    """The nearer row has the larger dot |dot| / norm."""
    sums, owner = pairs.sums, candidates.owners[a]
    sign = _measure(pairs, a, owner, sums[_SQUARE], sums[_NORM])
    other_sign = _measure(pairs, b, owner, sums[_OTHER_SQUARE], sums[_OTHER_NORM])
    if sign * other_sign <= 0:
        return float(other_sign - sign)
    clear(sums[_TOTAL])
    add_multiple(sums[_TOTAL], sign, sums[_OTHER_SQUARE], sums[_NORM])
    add_multiple(sums[_TOTAL], -sign, sums[_SQUARE], sums[_OTHER_NORM])
    return float(sign_of(sums[_TOTAL]))
