"""Exact numbers as text for a person."""

from decimal import Context, Decimal
from fractions import Fraction

from verified_knn.spec.surds import QuadraticSurd


def readable(number: Fraction) -> str:
    """A number for a message: a decimal of up to 20 digits, marked if that had to round it.

    >>> readable(Fraction(5, 4)), readable(Fraction(1, 3))
    ('1.25', '≈0.33333333333333333333')
    """
    rounded = _to_20_digits(number)
    return str(rounded) if rounded == number else f"≈{rounded}"


def readable_difference(larger: QuadraticSurd, smaller: QuadraticSurd) -> str:
    """`readable` of the difference between two surds, which must differ if they are irrational.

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
    """A whole number or a fraction, with every digit."""
    # Through Decimal, because str() refuses an integer of more than 4,300 digits.
    return f"{Decimal(number.numerator)}/{Decimal(number.denominator)}".removesuffix("/1")


def _to_20_digits(number: Fraction) -> Decimal:
    return Context(prec=20).divide(Decimal(number.numerator), Decimal(number.denominator))
