"""Exact sums of products of doubles and 64-bit integers of any size, in compiled code.

A *long accumulator* (Kulisch) is a fixed-point number with a place for every bit that a product of
two such values can have. It is an array of limbs, after two items that give the span in use.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from verified_knn.engine.exact.scores import Scores, write_rounded
from verified_knn.engine.runtime.arrays import Ints
from verified_knn.engine.runtime.jit import ONE, ZERO, inline, step
from verified_knn.engine.runtime.simd import multiply_high
from verified_knn.engine.table.words import DOUBLE, SIGNED, Words

# A limb stands for 32 bits, and has room for the carries of 2**30 additions.
_BITS, _MASK = 32, 2**32 - 1
_FIRST, _STOP = range(2)
LOWEST = -2148 - 4 * _BITS  # below the square of the smallest double are the span and two limbs
_LIMBS = 140

Number: TypeAlias = tuple[int, np.uint64, int]  # sign * digits * 2**exponent


class Gathered(NamedTuple):
    rows: Ints  # the training row in each slot
    values: Words
    places: Ints  # each candidate's row of `values`


def new_accumulators(count: int, factors: int = 1) -> Ints:
    """With room for a product of so many accumulators. Each must be cleared before its use."""
    return np.zeros((count, factors * _LIMBS), np.int64)


@inline
def to_number(bits: int, kind: int) -> Number:
    sign = -1 if bits < 0 else 1
    if kind == DOUBLE:
        biased, digits = (bits >> 52) & 0x7FF, bits & (2**52 - 1)
        digits |= (biased > 0) << 52
        return sign * (digits != 0), np.uint64(digits), max(biased, 1) - 1075
    if kind == SIGNED:
        return sign * (bits != 0), np.uint64(bits * sign), ZERO
    return ONE * (bits != 0), np.uint64(bits), ZERO


@inline
def clear(total: Ints) -> None:
    for limb in range(total[_FIRST], total[_STOP]):
        total[limb] = 0
    total[_FIRST], total[_STOP] = len(total), 0


@step
def add_times(total: Ints, times: int, a: Number, b: Number) -> None:
    """`times` is at most 2 in size."""
    times *= a[0] * b[0]
    if times != 0:
        add_words(total, times, a[1] * b[1], multiply_high(a[1], b[1]), a[2] + b[2])


@inline
def add_words(total: Ints, times: int, lower: np.uint64, upper: np.uint64, exponent: int) -> None:
    """Add `times` (upper * 2**64 + lower) * 2**exponent."""
    low, high, place = int(np.int64(lower)), int(np.int64(upper)), exponent - LOWEST
    limb, shift, spilled = place >> 5, place & 31, 0
    total[_FIRST], total[_STOP] = min(total[_FIRST], limb), max(total[_STOP], limb + 5)
    for part in (low, low >> _BITS, high, high >> _BITS):
        shifted = (part & _MASK) << shift
        total[limb] += times * ((shifted & _MASK) + spilled)
        limb, spilled = limb + 1, shifted >> _BITS
    total[limb] += times * spilled


@step
def sign_of(total: Ints) -> int:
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
    """A normalized number is about the first result times 2 to the second, which is even."""
    top = total[_STOP] - 1
    if top < 0:
        return 0.0, 0
    digits = (total[top] * 2.0**_BITS + total[top - 1]) * 2.0**_BITS + total[top - 2]
    return digits, _BITS * (top - 2) + LOWEST


@step
def add_multiple(total: Ints, sign: int, a: Ints, b: Ints) -> None:
    """Add `sign` times the product of two normalized numbers, in units of 2**LOWEST."""
    first, stop = b[_FIRST], b[_STOP]
    for i in range(a[_FIRST], a[_STOP]):
        if a[i] == 0 or stop == 0:
            continue
        factor, spilled, limbs = np.uint64(a[i]), 0, total[i + first : i + stop + 1]
        for j, limb in enumerate(b[first:stop]):
            product = factor * np.uint64(limb)
            limbs[j] += sign * (np.int64(product & np.uint64(_MASK)) + spilled)
            spilled = int(np.int64(product >> np.uint64(_BITS)))
        limbs[stop - first] += sign * spilled
        total[_FIRST], total[_STOP] = min(total[_FIRST], i + first), max(total[_STOP], i + stop + 1)


def length_writer(beyond: Callable[[Any, Any, int], int]) -> Callable[..., None]:
    """A function that rounds a length both ways, from a double `near` it.

    `beyond(metric, sums, bits)` is the sign of: the length, less the double with these bits.
    """

    @inline
    def write(metric: Any, sums: Any, near: float, out: Scores, at: int) -> None:
        # The bits of adjacent doubles are adjacent integers.
        bits = last = int(np.float64(near).view(np.int64))
        toward = side = beyond(metric, sums, bits)
        while side == toward != 0:
            bits, last = bits + toward, bits
            side = beyond(metric, sums, bits)
        below, above = (bits, bits) if side == 0 else (min(bits, last), max(bits, last))
        length, floor = np.int64(above).view(np.float64), np.int64(below).view(np.float64)
        write_rounded(out, at, float(floor), float(length))

    return write
