"""Euclidean scores of wide rows to about 90 bits, in a quarter of the double-doubles' operations.

Each running sum starts at an *anchor*, a double of about twice the score. It then never doubles, so
the change that one addition made to it is a double, and a fused multiply-add tells what that
addition lost. The idea is ExtractScalar, from Rump, Ogita and Oishi, "Accurate floating-point
summation", 2008.
"""

import math

from verified_knn.engine.error_bounds import anchored_error
from verified_knn.engine.exact.scores import Scores
from verified_knn.engine.filters.candidates import UNBOUNDED, Candidates
from verified_knn.engine.filters.stored import StoredPoints
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Array, Floats, Ints
from verified_knn.engine.runtime.error_free import two_sum
from verified_knn.engine.runtime.jit import inline, kernel
from verified_knn.engine.runtime.simd import WIDTH, Lanes, fma, load, load_first, prefetch_to_read, splat, sum_of, to_double

_FEWEST_COLUMNS = 32  # from here on, the error bound is no larger than a double-double's may be


def suits_anchors(metric: GapMetric, dim: int, candidates: Candidates) -> bool:
    sums_squares = metric.gap_power == 2 and metric.fold.is_sum
    return sums_squares and dim >= _FEWEST_COLUMNS and candidates.highest_score < UNBOUNDED


def anchored_scores(
    points: StoredPoints, queries: Floats, candidates: Candidates, out: Scores
) -> None:
    """Fill `high`, `low` and `error_bound`. Twice the filter's score is the anchor."""
    for part in out.high, out.low, out.error_bound:
        part[-WIDTH:] = 0
    error = anchored_error(points.stored.dim)
    _score(points.stored.table, points.rows, queries, candidates, error, out)


@inline
def _add(high: Lanes, low: Lanes, x: Lanes, q: Lanes, minus_one: Lanes) -> tuple[Lanes, Lanes]:
    # This is `two_sum(x, -q)`. The square of `rest` is within the error bound.
    gap = fma(q, minus_one, x)
    from_q = x - gap
    rest = (x - (gap + from_q)) + fma(q, minus_one, from_q)
    raised = fma(gap, gap, high)
    lost = fma(gap, gap, high - raised)
    return raised, low + fma(gap + gap, rest, lost)


@kernel
def _score(
    table: Array, rows: Ints, queries: Floats, candidates: Candidates, error: float, out: Scores
) -> None:
    whole, left = queries.shape[1] & -WIDTH, queries.shape[1] & (WIDTH - 1)
    # A subtraction that is written with this factor rounds alike, but gives the multipliers a
    # share of the adders' work. The compiler would undo that if it knew the value.
    minus_one = splat(math.copysign(1.0, -error))
    for at in range(candidates.starts[-1]):
        x, soon = table[rows[candidates.slots[at]]], table[rows[candidates.slots[at + 2]]]
        q, anchor = queries[candidates.owners[at]], 2 * candidates.scores[at]
        highs, lows = splat(anchor), splat(0.0)
        for axis in range(0, whole, WIDTH):
            prefetch_to_read(soon, axis)
            highs, lows = _add(highs, lows, to_double(load(x, axis)), load(q, axis), minus_one)
        if left:
            last = to_double(load_first(x, whole, left))
            highs, lows = _add(highs, lows, last, load_first(q, whole, left), minus_one)
        high = sum_of(highs - splat(anchor))
        out.high[at], out.low[at] = two_sum(high, sum_of(lows))
        out.error_bound[at] = anchor * error
