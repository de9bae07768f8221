"""Numbers of the form a + b√c, which is the form of every exact distance."""

from fractions import Fraction
from typing import NamedTuple


class Surd(NamedTuple):
    """`rational + factor * sqrt(radicand)`. The radicand is 0 or more, and may be a square."""

    rational: int | Fraction
    factor: int | Fraction = 0
    radicand: int | Fraction = 0
