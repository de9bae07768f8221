"""Exact arithmetic on quadratic surds, and how exact numbers are shown in messages.

Every distance is such a surd, a rational plus one square root, and so is its reciprocal.
"""

import math
import struct
from collections.abc import Sequence
from decimal import Context, Decimal
from fractions import Fraction

from attrs import frozen

from verified_knn.spec.embedding import Exact

ESTIMATE_ERROR = 2
"""`QuadraticSurd.estimate` is off by less than this."""

_LAST_PLACE = 1074  # the smallest double is 2**-1074
_INFINITY = 0x7FF << 52  # as the bits of a double
_SIGN = 1 << 63


@frozen
class QuadraticSurd:
    """The quadratic surd `rational + √square`, or `rational − √−square` if `square` is negative."""

    rational: Fraction = Fraction(0)
    square: Fraction = Fraction(0)

    def as_fraction(self) -> Fraction | None:
        """Return the number as a fraction, or None if it is irrational."""
        root = _rational_root(self.square)
        return None if root is None else self.rational + root

    def reciprocal(self) -> "QuadraticSurd":
        """Return 1 / (a + √r), which is (a − √r) / (a² − r). The number must not be 0."""
        divisor = self.rational**2 - abs(self.square)
        if divisor == 0:  # the two terms are equal
            return QuadraticSurd(1 / (2 * self.rational))
        return QuadraticSurd(self.rational / divisor, -self.square / signed_square(divisor))

    def estimate(self, bits: int) -> int:
        """Return the number times `2**bits`, with each of its two terms cut to a whole number."""
        whole = (self.rational.numerator << bits) // self.rational.denominator
        root = math.isqrt((abs(self.square.numerator) << 2 * bits) // self.square.denominator)
        return whole + root if self.square > 0 else whole - root

    def rounded_up(self) -> float:
        """Return the least double that is no less than the number.

        >>> QuadraticSurd(square=Fraction(3)).rounded_up(), math.sqrt(3)
        (1.7320508075688774, 1.7320508075688772)
        """
        units = self.estimate(_LAST_PLACE)
        while signed_square(Fraction(units, 2**_LAST_PLACE) - self.rational) < self.square:
            units += 1
        # The double is put together from its bits, so that no mode of the processor affects it.
        # The leading bit of the significand, and any carry out of it, add to the exponent.
        exponent = max(units.bit_length() - 53, 0)
        significand = -(-units >> exponent)
        size = (exponent << 52) + abs(significand)
        # Rounding up never gives minus infinity, but stops at the lowest finite double.
        bits = min(size, _INFINITY) if units >= 0 else _SIGN | min(size, _INFINITY - 1)
        return float(struct.unpack("<d", struct.pack("<Q", bits))[0])


Terms = Sequence[tuple[int, QuadraticSurd]]
"""A sum of surds, each with a whole multiplier."""


def sign_of_sum(terms: Terms) -> int:
    """Return the exact sign of a sum of surds: -1, 0 or 1.

    >>> root_2, root_8 = QuadraticSurd(square=Fraction(2)), QuadraticSurd(square=Fraction(8))
    >>> sign_of_sum([(2, root_2), (-1, root_8)])
    0
    """
    error = ESTIMATE_ERROR * sum(abs(count) for count, _ in terms)
    parts = (part for _, surd in terms for part in (surd.rational, surd.square))
    length = max((part.denominator.bit_length() for part in parts), default=0)
    bits = 64
    while True:
        estimate = sum(count * surd.estimate(bits) for count, surd in terms)
        if abs(estimate) > error:
            return 1 if estimate > 0 else -1
        # Until they are as long as the terms, estimates cost less than the exact test.
        if bits > length and _is_zero(terms):
            return 0
        bits *= 2


def _is_zero(terms: Terms) -> bool:
    """Return whether the sum is exactly 0.

    √a and √b are rational multiples of each other when a / b is a square. Roots of different such
    families are linearly independent over the rationals, so each family must cancel by itself.
    """
    roots = [(count, surd.square) for count, surd in terms if surd.as_fraction() is None]
    while roots:
        base, total, others = abs(roots[0][1]), Fraction(0), []
        for count, square in roots:
            multiple = _rational_root(square / base)
            if multiple is None:
                others.append((count, square))
            else:
                total += count * multiple
        if total != 0:
            return False
        roots = others
    rationals = (count * (s.rational + (_rational_root(s.square) or 0)) for count, s in terms)
    return sum(rationals) == 0


def signed_square(number: Exact) -> Exact:
    """Return x·|x|, which unlike the square keeps the order of all numbers."""
    return number**2 if number > 0 else -(number**2)


def _rational_root(square: Fraction) -> Fraction | None:
    """Return the fraction x with x·|x| equal to `square`, or None if there is none."""
    top, bottom = math.isqrt(abs(square.numerator)), math.isqrt(square.denominator)
    if (top * top, bottom * bottom) != (abs(square.numerator), square.denominator):
        return None
    return Fraction(top if square > 0 else -top, bottom)


def readable(number: Fraction) -> str:
    """Format a number as a decimal of up to 20 digits, marked if that had to round it.

    >>> readable(Fraction(5, 4)), readable(Fraction(1, 3))
    ('1.25', '≈0.33333333333333333333')
    """
    rounded = _to_20_digits(number)
    return str(rounded) if rounded == number else f"≈{rounded}"


def readable_difference(larger: QuadraticSurd, smaller: QuadraticSurd) -> str:
    """Format `larger − smaller` as `readable` does. If they are irrational, they must differ.

    >>> readable_difference(QuadraticSurd(square=Fraction(2)), QuadraticSurd(Fraction(1)))
    '≈0.41421356237309504880'
    """
    high, low = larger.as_fraction(), smaller.as_fraction()
    if high is not None and low is not None:
        return readable(high - low)
    bits = 128
    while (difference := larger.estimate(bits) - smaller.estimate(bits)).bit_length() < 100:
        bits *= 2
    return f"≈{_to_20_digits(Fraction(difference, 2**bits))}"


def in_full(number: Fraction) -> str:
    """Format a whole number or a fraction with every digit."""
    # Through Decimal, because str() refuses an integer of more than 4,300 digits.
    return f"{Decimal(number.numerator)}/{Decimal(number.denominator)}".removesuffix("/1")


def _to_20_digits(number: Fraction) -> Decimal:
    return Context(prec=20).divide(Decimal(number.numerator), Decimal(number.denominator))
