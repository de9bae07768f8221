"""Sums of numbers a + b√c are ranked exactly."""

from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest

from verified_knn.engine.exact.surds import Surd, approximate, rank_sums, reciprocal


def value(surd):
    a, b, c = (Decimal(part.numerator) / part.denominator for part in surd)
    return a + b * c.sqrt()


@pytest.mark.parametrize("seed", range(3))
def test_sums_rank_as_in_long_decimals(seed):
    """Radicands in few families, with squares and 0 among them, make equal sums common."""
    random, ties = np.random.default_rng(seed), 0
    radicands = [0, 1, 2, 8, Fraction(1, 2), Fraction(9, 4), 3, Fraction(4, 3)]
    for _ in range(100):
        parts = random.integers([-1, -2, 0], [3, 3, 8], (4, 3)).tolist()
        surds = [Surd(Fraction(a, 2), b, radicands[c]) for a, b, c in parts]
        sums = random.integers(0, 3, (12, 4)).tolist()
        with localcontext(prec=80):
            totals = [round(sum(np.multiply(it, list(map(value, surds)))), 60) for it in sums]
        assert rank_sums(sums, surds) == [sorted(set(totals)).index(it) for it in totals]
        ties += len(set(map(tuple, sums))) - len(set(totals))
    assert ties > 50


def test_sums_that_agree_to_hundreds_of_digits_are_told_apart():
    n = 10**200
    surds = [Surd(0, 1, n - 1), Surd(0, 1, n), Surd(0, 1, n + 1)]
    assert rank_sums([[0, 2, 0], [1, 0, 1]], surds) == [1, 0]


@pytest.mark.parametrize(
    "surd",
    [
        Surd(3),
        Surd(0, 1, 2),
        Surd(1, 1, 1),
        Surd(1, -1, 0),
        Surd(1, -1, Fraction(1, 4)),
        Surd(1, 1, Fraction(2, 3)),
        Surd(1, -1, 1 - Fraction(1, 10**400)),
    ],
)
def test_reciprocals_and_approximations(surd):
    with localcontext(prec=1000):
        assert abs(value(surd) * value(reciprocal(surd)) - 1) < Decimal("1e-500")
        assert abs(value(Surd(approximate(surd))) / value(surd) - 1) < 2.0**-64
