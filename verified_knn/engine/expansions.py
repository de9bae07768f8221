"""Sums and products of doubles with nothing rounded away.

An *expansion* is a number held as a sum of doubles that share no bit positions, smallest first
(Shewchuk, 1997). All of this is exact for tame coordinates, which neither overflow nor underflow.
"""

from verified_knn.engine.arrays import Floats
from verified_knn.engine.jit import ZERO, inline, step
from verified_knn.engine.lanes import Lanes, fma
from verified_knn.engine.metrics import CHEBYSHEV, EUCLIDEAN
from verified_knn.engine.points import Points

EXPANSION_ROOM = 2100  # one term for each bit position that doubles have


@inline
def two_sum(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """a + b rounded, and what the rounding lost. Takes scalars too."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


@step
def _add(terms: Floats, size: int, value: float) -> int:
    """Add a double to the expansion `terms[:size]`, and return its new size."""
    if value == 0:
        return size
    kept = 0
    for i in range(size):
        value, lost = two_sum(value, terms[i])
        terms[kept] = lost
        kept += lost != 0
    terms[kept] = value
    return kept + (value != 0)


@step
def _add_product(terms: Floats, size: int, a: float, b: float) -> int:
    product = a * b
    return _add(terms, _add(terms, size, fma(a, b, -product)), product)


@step
def _add_score(
    terms: Floats, size: int, sign: float, metric: int, points: Points, slot: int, query: Floats
) -> int:
    """Add or subtract the exact score of one point."""
    widest = (0.0, 0.0)
    for axis in range(len(query)):
        value = points.flat[slot * points.slot_stride + axis * points.axis_stride]
        gap, rest = two_sum(value, -query[axis])
        if gap < 0:
            gap, rest = -gap, -rest
        if metric == EUCLIDEAN:
            size = _add_product(terms, size, sign * gap, gap)
            size = _add_product(terms, size, sign * 2 * gap, rest)
            size = _add_product(terms, size, sign * rest, rest)
        elif metric != CHEBYSHEV:
            size = _add(terms, _add(terms, size, sign * rest), sign * gap)
        elif (gap, rest) > widest:
            widest = (gap, rest)
    return _add(terms, _add(terms, size, sign * widest[1]), sign * widest[0])


@step
def compare_points(
    metric: int, points: Points, a: int, b: int, query: Floats, terms: Floats
) -> float:
    """A number with the sign of: the distance to slot `a`, less the distance to slot `b`."""
    size = _add_score(terms, ZERO, 1.0, metric, points, a, query)
    size = _add_score(terms, size, -1.0, metric, points, b, query)
    return terms[size - 1] if size else 0.0


@step
def compare_with_length(
    metric: int, points: Points, slot: int, length: float, query: Floats, terms: Floats
) -> float:
    """A number with the sign of: the distance to this slot, less `length`."""
    size = _add_score(terms, ZERO, 1.0, metric, points, slot, query)
    size = _add_product(terms, size, -length, length if metric == EUCLIDEAN else 1.0)
    return terms[size - 1] if size else 0.0
