"""Euclidean scores of wide rows to about 90 bits, in a quarter of the double-doubles' operations.

Each running sum starts at an *anchor*, a double of about twice the score. It then never doubles, so
the change that one addition made to it is a double, and a fused multiply-add tells what that
addition lost. The idea is ExtractScalar, from Rump, Ogita and Oishi, "Accurate floating-point
summation", 2008.
"""

import numpy as np

from verified_knn.engine.error_bounds import anchored_error
from verified_knn.engine.filters.candidates import UNBOUNDED, Candidates
from verified_knn.engine.filters.stored import AHEAD, StoredPoints
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Array, Bools, Floats, Ints, pieces
from verified_knn.engine.runtime.error_free import two_sum
from verified_knn.engine.runtime.jit import inline, kernel
from verified_knn.engine.runtime.simd import (
    WIDTH,
    Lanes,
    fma,
    load,
    load_first,
    prefetch_to_read,
    splat,
    sum_of,
    to_double,
)

_FEWEST_COLUMNS = 32  # from here on, the error bound is no larger than a double-double's may be


def suits_anchors(metric: GapMetric, dim: int, candidates: Candidates) -> bool:
    sums_squares = metric.gap_power == 2 and metric.fold.is_sum
    return sums_squares and dim >= _FEWEST_COLUMNS and candidates.highest_score < UNBOUNDED


def column_sizes(table: Array) -> Floats:
    """The least size other than 0, and the greatest, in each column."""
    lowest, highest = np.full(table.shape[1], np.inf), np.zeros(table.shape[1])
    for part in pieces(table):
        sizes = np.abs(table[part])
        highest = np.maximum(highest, sizes.max(axis=0))
        lowest = np.minimum(lowest, np.where(sizes > 0, sizes, np.inf).min(axis=0))
    return np.array([lowest, highest])


def _exact_gaps(queries: Floats, sizes: Floats | None) -> Bools:
    """For each query and each whole vector of axes, whether its gap to every row is a double.

    Two singles have such a gap if neither is 2**28 times the other, or if one is 0.
    """
    m, vectors = len(queries), queries.shape[1] // WIDTH
    if sizes is None:
        return np.zeros((m, vectors), bool)
    own = np.abs(queries)
    with np.errstate(all="ignore"):
        exact = (
            (own < 2**28 * sizes[0]) & (sizes[1] < 2**28 * own) & (own.astype(np.float32) == own)
        )
    return np.asarray((exact | (own == 0))[:, : WIDTH * vectors].reshape(m, vectors, WIDTH).all(2))


def anchored_sums(
    points: StoredPoints, queries: Floats, candidates: Candidates, sizes: Floats | None
) -> Floats:
    """Each candidate's `high`, `low` and `error_bound`. Twice the filter's score is the anchor.

    If the table holds singles, its `column_sizes` save half the work.
    """
    (stored, rows, _), slots = points, candidates.slots[: candidates.starts[-1] + WIDTH]
    exact, error = _exact_gaps(queries, sizes), anchored_error(stored.dim)
    sums = np.zeros((len(slots), 3))
    for turn in points.turns(slots):
        _sum(stored.table, rows, queries, exact, candidates, turn, error, sums)
    return sums


@inline
def _add(high: Lanes, low: Lanes, x: Lanes, q: Lanes, is_exact: bool) -> tuple[Lanes, Lanes]:
    gap = x - q
    raised = fma(gap, gap, high)
    lost = fma(gap, gap, high - raised)
    if is_exact:
        return raised, low + lost
    # This completes `two_sum(x, -q)`. The square of `rest` is within the error bound.
    from_q = x - gap
    rest = (x - (gap + from_q)) + (from_q - q)
    return raised, low + fma(gap + gap, rest, lost)


@kernel
def _sum(
    table: Array,
    rows: Ints,
    queries: Floats,
    exact: Bools,
    candidates: Candidates,
    turn: Ints,
    error: float,
    out: Floats,
) -> None:
    whole, left = queries.shape[1] & -WIDTH, queries.shape[1] & (WIDTH - 1)
    for i in range(len(turn) - AHEAD):
        at, soon = turn[i], table[rows[candidates.slots[turn[i + AHEAD]]]]
        x = table[rows[candidates.slots[at]]]
        q, flags = queries[candidates.owners[at]], exact[candidates.owners[at]]
        anchor = 2 * candidates.scores[at]
        highs, lows = splat(anchor), splat(0.0)
        for vector in range(len(flags)):
            axis = vector * WIDTH
            prefetch_to_read(soon, axis)
            highs, lows = _add(highs, lows, to_double(load(x, axis)), load(q, axis), flags[vector])
        if left:
            last = to_double(load_first(x, whole, left))
            highs, lows = _add(highs, lows, last, load_first(q, whole, left), left == 0)
        high = sum_of(highs - splat(anchor))
        out[at, 0], out[at, 1] = two_sum(high, sum_of(lows))
        out[at, 2] = anchor * error
