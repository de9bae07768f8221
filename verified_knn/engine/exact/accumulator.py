"""Exact sums of products of finite doubles, in compiled code.

A *long accumulator* (Kulisch) is a fixed-point number with a place for every bit that a product of
two doubles can have. It is an array of limbs, whose first two items give the span in use. Limb i
counts units of 2**(32 * i + LOWEST), and has room for the carries of 2**28 additions.

coq_reference/kernels/Limbs.v models this module, and a test compares the two limb for limb.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from verified_knn._runtime.arrays import Ints
from verified_knn._runtime.jit import inline, step
from verified_knn._runtime.simd import multiply_high

Context = TypeVar("Context")

_BITS, _MASK = 32, 2**32 - 1
_FIRST, _STOP = range(2)
LOWEST = -2148 - 4 * _BITS  # below the square of the smallest double are the span and two limbs
_LIMBS = 140
_INFINITY = 0x7FF << 52


def new_accumulators(count: int, factors: int = 1) -> Ints:
    """Return `count` accumulators as rows, each with room for a product of `factors` sums.

    Each must be cleared before its use.
    """
    return np.zeros((count, factors * _LIMBS), np.int64)


@inline
def clear(total: Ints) -> None:
    """Set an accumulator to 0."""
    for limb in range(total[_FIRST], total[_STOP]):
        total[limb] = 0
    total[_FIRST], total[_STOP] = len(total), 0


@inline
def _decode(x: float) -> tuple[int, np.uint64, int]:
    """Return the sign, the digits and the exponent of x = sign * digits * 2**exponent."""
    bits = int(np.float64(x).view(np.int64))
    biased, digits = (bits >> 52) & 0x7FF, bits & (2**52 - 1)
    digits |= (biased > 0) << 52
    return -1 if bits < 0 else 1, np.uint64(digits), max(biased, 1) - 1075


@inline
def _add_row(total: Ints, at: int, times: int, factor: np.uint64, digits: Any) -> None:
    """Add `times * factor * digits` from limb `at` up. The factor and each digit have 32 bits."""
    stop, spilled = at + len(digits) + 1, 0
    total[_FIRST], total[_STOP] = min(total[_FIRST], at), max(total[_STOP], stop)
    for j, digit in enumerate(digits):
        product = factor * np.uint64(digit)
        total[np.uint64(at + j)] += times * (np.int64(product & np.uint64(_MASK)) + spilled)
        spilled = int(np.int64(product >> np.uint64(_BITS)))
    total[np.uint64(stop - 1)] += times * spilled


@step
def add_product(total: Ints, times: int, a: float, b: float) -> None:
    """Add `times * a * b` exactly, as one addition. `times` is at most 2 in size."""
    (sign, x, exponent), (other_sign, y, other_exponent) = _decode(a), _decode(b)
    if times == 0 or x == 0 or y == 0:
        return
    low, high = np.int64(x * y), np.int64(multiply_high(x, y))
    digits = (low & _MASK, (low >> _BITS) & _MASK, high & _MASK, high >> _BITS)
    place = exponent + other_exponent - LOWEST
    _add_row(total, place >> 5, times * sign * other_sign, np.uint64(1 << (place & 31)), digits)


@step
def sign_of(total: Ints) -> int:
    """Return the sign of an accumulator's number: -1, 0 or 1."""
    carry = left = 0
    for limb in range(total[_FIRST], total[_STOP]):
        carry += total[limb]
        left, carry = left | (carry & _MASK), carry >> _BITS
    return -1 if carry < 0 else int((carry | left) != 0)


@step
def normalize(total: Ints) -> int:
    """Replace the number by its size, with 32 bits in each limb, and return its sign."""
    sign, carry, first, stop = sign_of(total), 0, len(total), 0
    for limb in range(total[_FIRST], total[_STOP] + 1):
        carry += sign * total[limb]
        total[limb], carry = carry & _MASK, carry >> _BITS
        if total[limb]:
            first, stop = min(first, limb), limb + 1
    total[_FIRST], total[_STOP] = first, stop
    return sign


@inline
def top_digits(total: Ints) -> tuple[float, int]:
    """Return x and an even e such that a normalized number is about x * 2**e."""
    top = total[_STOP] - 1
    if top < 0:
        return 0.0, 0
    digits = (total[top] * 2.0**_BITS + total[top - 1]) * 2.0**_BITS + total[top - 2]
    return digits, _BITS * (top - 2) + LOWEST


@step
def add_multiple(total: Ints, sign: int, a: Ints, b: Ints) -> None:
    """Add `sign` times the product of two normalized numbers, neither of which is `total`.

    The limbs are multiplied as integers, so the product is too large by a factor of 2**-LOWEST.
    It counts as one addition for each limb of `a`.
    """
    first, stop = b[_FIRST], b[_STOP]
    for i in range(a[_FIRST], a[_STOP]):
        if a[i] != 0 and stop != 0:
            _add_row(total, i + first, sign, np.uint64(a[i]), b[first:stop])


def rounding(
    beyond: Callable[[Context, float], int],
) -> Callable[[Context, float], tuple[float, float]]:
    """Return a compiled function that rounds a true length down and up to doubles.

    `beyond(context, length)` is the sign (-1, 0 or 1) of the true length less `length`, which is
    finite and not negative. The function takes the context and any double `near` the true length,
    and asks about each double between the two. Past the largest double, it rounds up to infinity.
    """

    @inline
    def side_of(context: Context, bits: int) -> int:
        return -1 if bits == _INFINITY else beyond(context, _from_bits(bits))

    @inline
    def round_both_ways(context: Context, near: float) -> tuple[float, float]:
        # The bits of adjacent doubles are adjacent integers.
        bits = last = int(np.float64(abs(near)).view(np.int64))
        toward = side = side_of(context, bits)
        while side == toward != 0:
            bits, last = bits + toward, bits
            side = side_of(context, bits)
        below, above = (bits, bits) if side == 0 else (min(bits, last), max(bits, last))
        return _from_bits(below), _from_bits(above)

    return round_both_ways


@inline
def _from_bits(bits: int) -> float:
    return float(np.int64(bits).view(np.float64))
