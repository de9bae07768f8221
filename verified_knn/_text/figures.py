"""Numbers for people to read. A bound is rounded outwards, so that it stays true."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

DIGITS = 4
NORM_NAMES = {"l2": "L2", "linf": "L∞", "l1": "L1"}


def rounded(value: float, rounding: str) -> str:
    if math.isinf(value):
        return "∞"
    return f"{float(Context(DIGITS, rounding).create_decimal(Decimal(repr(float(value))))):g}"


def bracket(lower: float, upper: float) -> str:
    """A value known to lie between two bounds: one figure if they agree to its digits.

    >>> bracket(0.123456, 0.123457), bracket(0.123456, 0.2), bracket(0.5, math.inf)
    ('0.1235', '0.1234 to 0.2', 'at least 0.5')
    """
    if lower == math.inf:
        return "∞"
    if f"{lower:.{DIGITS}g}" == f"{upper:.{DIGITS}g}":
        return f"{float(f'{upper:.{DIGITS}g}'):g}"
    if upper == math.inf:
        return f"at least {rounded(lower, ROUND_FLOOR)}"
    return f"{rounded(lower, ROUND_FLOOR)} to {rounded(upper, ROUND_CEILING)}"


def share(lower: float, upper: float) -> str:
    """A share of the rows, or the range in which it lies."""
    return f"{lower:.1%}" if lower == upper else f"{lower:.1%} to {upper:.1%}"
