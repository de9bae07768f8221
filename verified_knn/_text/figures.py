"""Numbers for people to read. A bound is rounded outwards, so that it stays true."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction

from verified_knn._text.words import quoted

DIGITS = 4
NORM_NAMES = {"l2": "L2", "linf": "L∞", "l1": "L1"}


def plain(value: float, digits: int = DIGITS, rounding: str = ROUND_HALF_EVEN) -> str:
    """Format a number to so many significant digits, with no exponent unless it is huge or tiny.

    >>> plain(0.0000123456), plain(7654321.0), plain(2.5), plain(1e-30)
    ('0.00001235', '7654000', '2.5', '1e-30')
    """
    if math.isinf(value):
        return "∞"
    number = Context(digits, rounding).normalize(Decimal(repr(float(value))))
    return f"{number:f}" if -10 < number.adjusted() < 16 else f"{number:g}"


def bracket(lower: float, upper: float) -> str:
    """Format a pair of bounds, as one figure if they agree to `DIGITS` digits.

    >>> bracket(0.123456, 0.123457), bracket(0.123456, 0.2), bracket(0.5, math.inf)
    ('0.1235', '0.1234 to 0.2', 'at least 0.5')
    """
    if lower == math.inf:
        return "∞"
    if plain(lower) == plain(upper):
        return plain(upper)
    least = plain(lower, rounding=ROUND_FLOOR)
    if upper == math.inf:
        return f"at least {least}"
    return f"{least} to {plain(upper, rounding=ROUND_CEILING)}"


def share(lower: float, upper: float) -> str:
    """Format bounds on a proportion as one percentage if they are equal, or else as a range."""
    return f"{lower:.1%}" if lower == upper else f"{lower:.1%} to {upper:.1%}"


def baseline(commonest: str, accuracy: float) -> str:
    """Return the sentence that gives the accuracy of always answering the commonest class.

    A model that does no better may have the wrong column as its label.
    """
    return f"Always answering {quoted(commonest)}, the commonest class, gives {accuracy:.1%}"


def short(value: float | Fraction) -> str:
    """Format a number to nine digits, even if it is too large for a double.

    >>> short(0.1 + 0.2), short(Fraction(1, 3)), short(Fraction(10**400))
    ('0.3', '0.333333333', '1e+400')
    """
    nine = Context(9).divide(*value.as_integer_ratio()).normalize()
    return f"{float(nine):.9g}" if abs(nine.adjusted()) < 300 else f"{nine:g}"


def interval(low: float | Fraction | None, high: float | Fraction | None) -> str:
    """Format a feature's bounds, where `None` is no bound. With neither, return ""."""
    if high is None:
        return "" if low is None else f"at least {short(low)}"
    return f"at most {short(high)}" if low is None else f"{short(low)} to {short(high)}"
