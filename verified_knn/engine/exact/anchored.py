"""Euclidean scores of wide rows to about 90 bits, in a quarter of the double-doubles' operations.

Each running sum starts at an *anchor*, a double of about twice the score. It then never doubles, so
the change that one addition made to it is a double, and a fused multiply-add tells what that
addition lost. The idea is ExtractScalar, from Rump, Ogita and Oishi, "Accurate floating-point
summation", 2008.
"""

from verified_knn.engine.error_bounds import anchored_error
from verified_knn.engine.exact.scores import Scores
from verified_knn.engine.filters.candidates import UNBOUNDED, Candidates
from verified_knn.engine.filters.stored import StoredPoints, fetch, read
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Floats
from verified_knn.engine.runtime.error_free import two_sum
from verified_knn.engine.runtime.jit import inline, kernel
from verified_knn.engine.runtime.simd import WIDTH, Lanes, fma, load, splat, store, sum_of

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
    _score(points, queries, candidates, anchored_error(points.stored.dim), out)


@inline
def _add(high: Lanes, low: Lanes, x: Lanes, q: Lanes) -> tuple[Lanes, Lanes]:
    # This is `two_sum(x, -q)`. The square of `rest` is within the error bound.
    gap = x - q
    from_q = x - gap
    rest = (x - (gap + from_q)) + (from_q - q)
    raised = fma(gap, gap, high)
    lost = fma(gap, gap, high - raised)
    return raised, low + fma(gap + gap, rest, lost)


@kernel
def _score(
    points: StoredPoints, queries: Floats, candidates: Candidates, error: float, out: Scores
) -> None:
    (stored, rows, scratch), size, dim = points, candidates.starts[-1], queries.shape[1]
    whole, xs, qs = dim - dim % WIDTH, scratch[1], scratch[2]
    store(xs, 0, splat(0.0))
    store(qs, 0, splat(0.0))
    for at in range(size):
        fetch(stored, rows[candidates.slots[at + 1]])
        (x,) = read(stored, rows[candidates.slots[at]], scratch[0])
        q, anchor = queries[candidates.owners[at]], 2 * candidates.scores[at]
        highs, lows = splat(anchor), splat(0.0)
        for axis in range(0, whole, WIDTH):
            highs, lows = _add(highs, lows, load(x, axis), load(q, axis))
        if whole < dim:
            for axis in range(whole, dim):
                xs[axis - whole], qs[axis - whole] = x[axis], q[axis]
            highs, lows = _add(highs, lows, load(xs, 0), load(qs, 0))
        high = sum_of(highs - splat(anchor))
        out.high[at], out.low[at] = two_sum(high, sum_of(lows))
        out.error_bound[at] = anchor * error
