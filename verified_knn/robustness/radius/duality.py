"""Weak duality, by which both k-NN searches turn a solver's multipliers into a bound.

docs/explanation/radius-methods.md derives the allowance for rounding.
"""

import math
from collections.abc import Sequence

from verified_knn._runtime.arrays import Floats
from verified_knn._runtime.jit import inline


@inline
def dual_norm(
    g: Floats | Sequence[float],
    g_sizes: Floats | Sequence[float],
    units: Floats | Sequence[float],
    order: float,
    rounding: float,
) -> float:
    """Return a positive number s with |g·v| <= s ‖v / units‖, in the norm of this `order`.

    So constraints that add up to g·v <= -gain allow no move below gain / s. Each entry of `g` may
    be off by `rounding` times that of `g_sizes`, which is the same sum over absolute values.
    """
    total = squares = largest = widest = 0.0
    for j in range(len(g)):
        steepest = (abs(g[j]) + rounding * g_sizes[j]) * units[j]
        total += steepest
        squares += steepest * steepest
        largest, widest = max(largest, steepest), max(widest, units[j])
    slope = total  # the dual of L∞, which no other dual norm exceeds
    if order == 2:
        slope = math.sqrt(squares)
    elif order == 1 and total < math.inf:  # `max` passes over a NaN
        slope = largest
    return slope * (1 + rounding) + 2.0**-500 * (1 + widest)  # the power covers underflow
