"""Arithmetic on surds, against decimals of a hundred digits."""

import math
import sys
from decimal import Decimal, localcontext
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.float_mode import mode, needs_glibc
from verified_knn.spec.surds import ESTIMATE_ERROR, QuadraticSurd, sign_of_sum

small = st.builds(Fraction, st.integers(-9, 9), st.integers(1, 4))
surds = st.builds(QuadraticSurd, small, small)
NOISE = Decimal("1e-80")


def value(surd):
    a, r = (Decimal(x.numerator) / x.denominator for x in (surd.rational, surd.square))
    return a + abs(r).sqrt().copy_sign(r)


@given(surds, st.integers(0, 100))
def test_estimates_and_reciprocals(surd, bits):
    with localcontext(prec=100):
        assert abs(surd.estimate(bits) - value(surd) * 2**bits) < ESTIMATE_ERROR
        assert value(surd) == 0 or abs(value(surd.reciprocal()) * value(surd) - 1) < NOISE


@given(st.lists(st.tuples(st.integers(-3, 3), surds), max_size=5))
def test_the_sign_of_a_sum(terms):
    with localcontext(prec=100):
        total = sum(count * value(surd) for count, surd in terms)
    assert sign_of_sum(terms) == (total > NOISE) - (total < -NOISE)


@given(st.lists(st.tuples(st.integers(-3, 3), surds), max_size=5))
def test_a_sum_that_cancels_in_another_form(terms):
    doubled = [(-count, QuadraticSurd(2 * s.rational, 4 * s.square)) for count, s in terms]
    assert sign_of_sum(terms + doubled + terms) == 0


@pytest.mark.parametrize("sign", [1, -1])
def test_a_sum_that_is_far_smaller_than_its_terms_are_long(sign):
    """The eighth difference of √n is about -n**-7.5, and that of n + √n the same."""
    n = 10**30
    terms = [
        (sign * (-1) ** i * math.comb(8, i), QuadraticSurd(Fraction(i), Fraction(n + i)))
        for i in range(9)
    ]
    assert sign_of_sum(terms) == -sign


@given(st.floats(0, allow_infinity=False))
def test_a_double_stays_and_anything_above_it_goes_to_the_next(double):
    exact, tiny = Fraction(double), Fraction(1, 2**5000)
    for extra, rounded in ((0, double), (tiny, math.nextafter(double, math.inf))):
        assert QuadraticSurd(exact + extra).rounded_up() == rounded
        assert QuadraticSurd(square=exact**2 + extra).rounded_up() == rounded
        assert QuadraticSurd(exact + 1, extra - 1).rounded_up() == rounded


def test_beyond_the_largest_double_is_infinity():
    for number in (Fraction(sys.float_info.max) + 1, Fraction(10**1000)):
        assert QuadraticSurd(number).rounded_up() == math.inf


@needs_glibc
@pytest.mark.parametrize("name", ["flush", "down"])
def test_the_mode_of_the_processor_does_not_matter(name):
    with mode(name):
        rounded = [QuadraticSurd(Fraction(1, n)).rounded_up() for n in (3, 2**1074)]
    assert rounded == [0.33333333333333337, 5e-324]
