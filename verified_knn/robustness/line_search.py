"""Searching many points at once for the distance at which the model's answer changes."""

import sys
from collections.abc import Callable

import numpy as np

from verified_knn._runtime.arrays import Bools, Floats, Ints

# Takes the numbers of some searches and a distance for each. Returns whether the model's answer
# has changed at each, from one batch of queries.
Probe = Callable[[Ints, Floats], Bools]

# A scan starts and ends this factor from the data's spread.
SCAN_RANGE = 2.0**10


def scan(probe: Probe, count: int, spread: float, ratio: float) -> tuple[Floats, Floats]:
    """Bracket a change for each of `count` searches, by distances that grow by `ratio`.

    Returns the last distance that kept the answer and the first that changed it, which is infinite
    if none did. `spread` is the rough extent of the data.
    """
    low, high = np.zeros(count), np.full(count, np.inf)
    searching = np.arange(count)
    distance = max(spread / SCAN_RANGE, sys.float_info.min)  # 0 would never grow
    while len(searching) and distance < min(spread * SCAN_RANGE, sys.float_info.max / 4):
        worked = probe(searching, np.full(len(searching), distance))
        high[searching[worked]] = distance
        searching = searching[~worked]
        low[searching] = distance
        distance *= ratio
    return low, high


def bisect(probe: Probe, low: Floats, high: Floats, tolerance: Floats | float) -> Floats:
    """Narrow each finite bracket to `tolerance` times its upper end, and return that end."""
    low, high = low.copy(), high.copy()
    for _ in range(64):  # a bracket that closes on 0 never meets a relative tolerance
        searching = np.flatnonzero(high - low > tolerance * high)
        if not len(searching):
            break
        low[searching], high[searching] = subdivide(probe, searching, low, high, parts=2)
    return high


def subdivide(
    probe: Probe, searching: Ints, low: Floats, high: Floats, parts: int
) -> tuple[Floats, Floats]:
    """Cut each bracket in `searching` into equal parts. Return the first that ends in a change."""
    shares = np.linspace(0, 1, parts + 1)[:, None]
    ends = (1 - shares) * low[searching] + shares * high[searching]
    worked = np.ones((parts, len(searching)), bool)
    worked[:-1] = probe(np.tile(searching, parts - 1), ends[1:-1].ravel()).reshape(parts - 1, -1)
    first, each = worked.argmax(axis=0), np.arange(len(searching))
    return ends[first, each], ends[first + 1, each]
