"""Searching many points at once for the distance at which the model's answer changes."""

import sys
from collections.abc import Callable

import numpy as np

from verified_knn.robustness.attacks.target import Rows
from verified_knn.robustness.models import Flags
from verified_knn.robustness.norms import Floats

# Whether each of the chosen searches finds a changed answer at its distance: one batch of queries.
Probe = Callable[[Rows, Floats], Flags]

# A scan starts and ends this factor from the data's spread.
SCAN_RANGE = 2.0**10


def scan(probe: Probe, count: int, spread: float, ratio: float) -> tuple[Floats, Floats]:
    """Try distances that grow by `ratio`. Return the last that failed and the first that worked.

    The second is infinite where none did.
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
        middle = (low[searching] + high[searching]) / 2
        worked = probe(searching, middle)
        high[searching[worked]] = middle[worked]
        low[searching[~worked]] = middle[~worked]
    return high
