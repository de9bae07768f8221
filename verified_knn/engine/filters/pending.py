"""The points that wait in a scan to be scored in doubles, and the guesses that thin them out.

Nothing rests on a guess: if the limit that the theorem allows ends up above it, the query is
scanned again without guessing.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from verified_knn.engine.error_bounds import QUANTIZED_UNDERFLOW
from verified_knn.engine.filters.candidates import OVERFLOWED
from verified_knn.engine.filters.quantize import ERROR, LENGTH, OFFSET, RESIDUAL
from verified_knn.engine.filters.select import kth_lowest
from verified_knn.engine.runtime.arrays import Floats, Ints, Singles
from verified_knn.engine.runtime.jit import inline, step
from verified_knn.engine.runtime.simd import WIDTH

MOST_AT_ONCE = 512  # points that a query meets between two guesses

# The rows of `Pending.counts`.
WAITING, NEXT_GUESS, PAIRED = range(3)
# The rows of `Pending.limits`. The first is the lower of the limit and the guess.
LIMIT, GUESS = range(2)


class Pending(NamedTuple):
    """Entry i is for query `ids[i]`. Its points wait in rising order."""

    ids: Ints
    facts: Singles  # of the queries, as packed
    unit: float  # turns a bound into the scale of the lowered scores, with room for rounding
    room: int  # a query with more points waiting must have them scored
    limits: Singles  # (2, queries). Padding is NaN, and passes no test
    counts: Ints  # (3, queries)
    points: NDArray[np.uint32]
    lowered: Singles


def new_pending(ids: Ints, facts: Singles, unit: float, wanted: int, size: int) -> Pending:
    """For a search of `size` points."""
    room, padded = 4 * wanted + 256, facts.shape[1]
    shape = len(ids), min(room + MOST_AT_ONCE, size) + WIDTH
    limits = np.empty((2, padded), np.float32)
    limits[LIMIT], limits[GUESS] = np.nan, np.inf
    waiting = np.empty(shape, np.uint32), np.empty(shape, np.float32)
    return Pending(ids, facts, unit, room, limits, np.zeros((3, padded), np.int64), *waiting)


@inline
def limit(pending: Pending, i: int, bound: float) -> float:
    """A query's bound, as a lowered score."""
    lowered = bound * pending.unit - pending.facts[OFFSET, i] + QUANTIZED_UNDERFLOW
    return np.float32(-np.inf if bound == OVERFLOWED else lowered)  # type: ignore[return-value]


@step
def guess(
    pending: Pending,
    i: int,
    facts: Singles,
    wanted: int,
    share: float,
    floor: float,
    seen: float,
    likely: Floats,
) -> None:
    """Lower the guess, and drop the points beyond it.

    `facts` are of the points, a share `seen` of which has been scanned. A limit exceeds the K-th
    score by up to a `share` of it, plus `floor`.
    """
    lowered, points, count = pending.lowered[i], pending.points[i], pending.counts[WAITING, i]
    # The points come in random order, so it is most unlikely that this many of the K have come.
    rank = int(wanted * seen + 4 * math.sqrt(wanted * seen * (1 - seen)) + 4)
    rank = rank if rank < wanted else wanted
    if not 0 < rank < count:
        return
    # Rounding to steps lowers a score by up to twice its error. It nearly always does by about
    # once, and all the more so for the K-th of many.
    times, own = 2 * (1.15 + 0.8 / math.sqrt(wanted)), pending.facts
    length, residual = times * own[LENGTH, i], times * own[RESIDUAL, i]
    for j in range(count):
        of_steps = facts[RESIDUAL, points[j]] * length + facts[LENGTH, points[j]] * residual
        likely[j] = lowered[j] + of_steps + 2 * facts[ERROR, points[j]]
    kth = kth_lowest(likely, count, rank, rank >> (6 if seen == 1 else 3)) + 2 * own[ERROR, i]
    slack = share * abs(kth + own[OFFSET, i]) + floor + 2 * QUANTIZED_UNDERFLOW
    guessed, kept = np.float32(kth + 2 * slack + abs(kth) * 2.0**-22), 0
    for row in range(2):
        if guessed < pending.limits[row, i]:
            pending.limits[row, i] = guessed
    highest = pending.limits[LIMIT, i]
    for j in range(count):
        value, at = lowered[j], np.uint64(kept)
        lowered[at], points[at] = value, points[j]
        kept += value <= highest
    pending.counts[WAITING, i], pending.counts[NEXT_GUESS, i] = kept, 2 * kept + 16
