"""The K-th lowest of a list, in vectors."""

import numpy as np

from verified_knn.engine.runtime.arrays import Floats
from verified_knn.engine.runtime.jit import step
from verified_knn.engine.runtime.simd import (
    WIDTH,
    count_bits,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    splat,
    store,
    where,
)


@step
def kth_lowest(values: Floats, count: int, wanted: int, spare: int) -> float:
    """The value of a rank from `wanted` to `wanted + spare`, among the first `count` values.

    It bisects their range. They are finite, and the vector after them is overwritten.
    """
    store(values, count, splat(np.nan))
    lows, highs = splat(np.inf), splat(-np.inf)
    for at in range(0, count, WIDTH):
        lows, highs = minimum(load(values, at), lows), maximum(load(values, at), highs)
    low, high, rank = smallest(lows), largest(highs), count
    while low < high and rank > wanted + spare:
        half = (low + high) / 2
        middle, below = splat(half if half < high else low), 0
        lows, highs = splat(np.inf), splat(-np.inf)
        for at in range(0, count, WIDTH):
            lanes = load(values, at)
            is_below = lanes <= middle
            below += count_bits(is_below)
            highs = maximum(where(is_below, lanes, splat(-np.inf)), highs)
            lows = minimum(where(is_below, splat(np.inf), lanes), lows)
        if below < wanted:
            low = smallest(lows)
        else:
            high, rank = largest(highs), below
    return float(high)
