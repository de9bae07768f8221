"""Sums and products of doubles with nothing rounded away.

An *expansion* is a number held as a sum of doubles that share no bit positions, smallest first
(Shewchuk, 1997). All of this is exact for coordinates in range.
"""

from verified_knn.engine.runtime.arrays import Floats
from verified_knn.engine.runtime.jit import inline, step
from verified_knn.engine.runtime.simd import Lanes, absolute, fma

EXPANSION_ROOM = 2100  # one term for each bit position that doubles have


@inline
def two_sum(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """a + b rounded, and what the rounding lost. Takes scalars too."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


@inline
def two_product(a: float, b: float) -> tuple[float, float]:
    """a * b rounded, and what the rounding lost."""
    product = a * b
    return product, fma(a, b, -product)


@inline
def add_double_double(
    high: Lanes, low: Lanes, term: Lanes, term_low: Lanes, error: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """The sum's two parts, and `error` plus what they leave out. Takes scalars too."""
    high, carry = two_sum(high, term)
    rest, lost = two_sum(term_low, carry)
    low, also_lost = two_sum(low, rest)
    return high, low, error + (absolute(lost) + absolute(also_lost))


@step
def grow(terms: Floats, size: int, value: float) -> int:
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
def add_product(terms: Floats, size: int, sign: float, a: Floats, b: Floats) -> int:
    """Add `sign` times the product of two expansions to `terms[:size]`, and return its new size."""
    for x in a:
        for y in b:
            product, lost = two_product(sign * x, y)
            size = grow(terms, grow(terms, size, lost), product)
    return size


@inline
def leading(terms: Floats, size: int) -> float:
    """The largest term of the expansion `terms[:size]`, which has the sign of the whole."""
    return terms[size - 1] if size else 0.0
