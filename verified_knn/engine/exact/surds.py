"""Numbers of the form a + b√c, which is the form of every exact distance, and sums of them."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cmp_to_key
from itertools import pairwise
from math import isqrt
from operator import mul, sub
from typing import NamedTuple


class Surd(NamedTuple):
    """`rational + factor * sqrt(radicand)`. The radicand is 0 or more, and may be a square."""

    rational: int | Fraction
    factor: int | Fraction = 0
    radicand: int | Fraction = 0


def reciprocal(surd: Surd) -> Surd:
    """Return 1 / surd, which must not be 0."""
    a, b, c = surd
    norm = a * a - b * b * c
    if not norm:  # then b√c is a, since it is not -a
        return Surd(Fraction(1, 2 * a))
    return Surd(a and Fraction(a, norm), b and Fraction(-b, norm), c)


def approximate(surd: Surd) -> Fraction:
    """Return a surd that is not 0 as a fraction that is right to 64 significant bits."""
    bits = 128
    while abs(scaled := _scaled(surd, bits)) < 2**66:
        bits *= 2
    return Fraction(scaled, 1 << bits)


def rank_sums(sums: Sequence[Sequence[int]], surds: Sequence[Surd]) -> list[int]:
    """Rank exactly the sums that take each surd so many times, 0 or more. Equals rank equally."""
    bits = 64 + max((it.rational.denominator * it.factor.denominator).bit_length() for it in surds)
    scaled = [_scaled(surd, bits) for surd in surds]
    estimates = [sum(map(mul, times, scaled)) for times in sums]
    slack = 4 * max(map(sum, sums))

    def compare(a: int, b: int) -> int:
        if abs(estimates[a] - estimates[b]) > slack:
            return estimates[a] - estimates[b]
        difference = zip(map(sub, sums[a], sums[b]), surds, strict=True)
        return _sign([(times, surd) for times, surd in difference if times], bits)

    order = sorted(range(len(sums)), key=cmp_to_key(compare))
    ranks = [0] * len(sums)
    for before, after in pairwise(order):
        ranks[after] = ranks[before] + (compare(after, before) > 0)
    return ranks


def _scaled(surd: Surd, bits: int) -> int:
    """Return the surd times 2**bits as an integer. Each of its two parts is off by less than 1."""
    a, b, c = surd
    root = isqrt((b.numerator**2 * c.numerator << 2 * bits) // (b.denominator**2 * c.denominator))
    return (a.numerator << bits) // a.denominator + (root if b.numerator > 0 else -root)


def _sign(terms: list[tuple[int, Surd]], bits: int) -> int:
    """Return the sign of a sum of multiples of surds, which `bits` were too few to tell from 0."""
    if not terms or _cancels(terms):
        return 0
    slack = 2 * sum(abs(times) for times, _ in terms)
    while True:
        bits *= 2
        total = sum(times * _scaled(surd, bits) for times, surd in terms)
        if abs(total) >= slack:
            return 1 if total > 0 else -1


def _cancels(terms: list[tuple[int, Surd]]) -> bool:
    """Return whether a sum of multiples of surds is exactly 0.

    Roots with no rational ratio between them are linearly independent over the rationals
    (Besicovitch, 1940), so the terms must cancel within each family of rational multiples.
    """
    families: dict[int, int | Fraction] = {1: 0}  # for each base, the multiple of its root
    for times, (a, b, c) in terms:
        families[1] += times * a
        if b and c:
            whole = c.numerator * c.denominator  # √c is √whole / c.denominator
            base = next((it for it in families if isqrt(it * whole) ** 2 == it * whole), whole)
            multiple = Fraction(
                times * b.numerator * isqrt(base * whole), b.denominator * c.denominator * base
            )
            families[base] = families.get(base, 0) + multiple
    return not any(families.values())
