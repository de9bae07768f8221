"""The theorems about the long accumulator, on the engine's own code."""

import math
from fractions import Fraction
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.accumulators import (
    LARGEST,
    MOST_ADDITIONS,
    add_multiple,
    add_product,
    clear,
    hard_double,
    hard_search,
    hard_terms,
    normalize,
    number,
    round_both_ways,
    sign_of,
    summed,
    top_digits,
)
from tests.support.stages import in_two_doubles
from tests.support.steps import njit
from verified_knn.engine.exact import accumulator

UNIT = Fraction(2) ** accumulator.LOWEST
WIDEST = [(-2, LARGEST, LARGEST), (1, 5e-324, 5e-324)]

randoms = st.randoms(use_true_random=True)
doubles = st.floats(allow_nan=False, allow_infinity=False) | randoms.map(hard_double)
sums = randoms.map(hard_terms) | st.lists(st.tuples(st.integers(-2, 2), doubles, doubles))
repeats = st.sampled_from([1, 2**10 + 1, MOST_ADDITIONS])

# Only compiled code can call it.
decode = njit(lambda x: accumulator._decode(x))


def sign(value):
    return (value > 0) - (value < 0)


def exact_sum(terms):
    return sum(times * Fraction(a) * Fraction(b) for times, a, b in terms)


def repeated(terms, additions):
    """The accumulator after adding the terms over and over, for about so many additions."""
    total = summed(terms)
    total[2:] *= max(additions // max(len(terms), 1), 1)
    return total


def normalized(terms):
    total = summed(terms)
    normalize(total)
    return total


def is_zero_outside_its_span(total):
    return not total[2 : total[0]].any() and not total[max(total[1], 2) :].any()


@given(terms=sums)
def test_accumulator_clear_correct(terms):
    total = summed(terms)
    clear(total)
    assert total.tolist() == [len(total)] + [0] * (len(total) - 1)


@given(terms=sums)
@example(terms=WIDEST)
def test_accumulator_sum_exact(terms):
    total = summed(terms)
    assert number(total) * UNIT == exact_sum(terms)
    assert is_zero_outside_its_span(total)
    assert np.abs(total[2:]).max() <= len(terms) * 2**34


def test_accumulator_adds_exactly_to_limbs_that_no_double_holds():
    term = 1, 1 - 2.0**-53, 1 - 2.0**-53
    total = repeated([term], MOST_ADDITIONS - 2)
    add_product(total, *term)
    assert number(total) * UNIT == (MOST_ADDITIONS - 1) * exact_sum([term])


@pytest.mark.parametrize("shift", range(32))
def test_accumulator_normalize_carries_past_its_span(shift):
    term = 2, 1 - 2.0**-53, (1 - 2.0**-53) * 2**shift
    total = repeated([term], MOST_ADDITIONS)
    normalize(total)
    assert number(total) * UNIT == MOST_ADDITIONS * exact_sum([term])


@given(terms=sums, additions=repeats)
@example(terms=[(2, LARGEST, LARGEST)], additions=MOST_ADDITIONS)
def test_accumulator_sign_correct(terms, additions):
    assert sign_of(repeated(terms, additions)) == sign(exact_sum(terms))


@given(terms=sums, additions=repeats)
@example(terms=WIDEST, additions=MOST_ADDITIONS)
def test_accumulator_normalize_correct(terms, additions):
    total = repeated(terms, additions)
    before = number(total)
    assert normalize(total) == sign(before)
    assert number(total) == abs(before)
    assert not (total[2:] >> 32).any()
    assert is_zero_outside_its_span(total)


@given(terms=sums)
@example(terms=[(1, 5e-324, 5e-324)])
def test_top_digits_within_array(terms):
    digits, exponent = top_digits(normalized(terms))
    assert exponent % 2 == 0
    assert digits == pytest.approx(float(abs(exact_sum(terms)) / Fraction(2) ** exponent), 1e-15)


@given(terms=sums, times=st.integers(-2, 2), first=sums, second=sums)
def test_accumulator_multiple_exact(terms, times, first, second):
    total, a, b = summed(terms, factors=2), normalized(first), normalized(second)
    expected = number(total) + times * number(a) * number(b)
    add_multiple(total, times, a, b)
    assert number(total) == expected
    assert is_zero_outside_its_span(total)


@given(factors=st.tuples(sums, sums, sums))
@example(factors=(WIDEST, WIDEST, WIDEST))
def test_accumulator_product_of_three(factors):
    a, b, c = map(normalized, factors)
    pair = summed([], factors=3)
    add_multiple(pair, 1, a, b)
    normalize(pair)
    for order in [(pair, c), (c, pair)]:
        total = summed([], factors=3)
        add_multiple(total, 1, *order)
        normalize(total)
        assert number(total) * UNIT**3 == abs(math.prod(map(exact_sum, factors)))


@given(x=doubles)
def test_decode_double_exact(x):
    side, digits, exponent = decode(x)
    assert side * digits * Fraction(2) ** exponent == x


@given(terms=sums)
@example(terms=[(1, LARGEST, LARGEST), (-1, 5e-324, 5e-324), (-1, LARGEST, LARGEST)])
def test_sum_of_products_sign_correct(terms):
    assert sign_of(summed(terms)) == sign(exact_sum(terms))


@given(factors=st.lists(st.lists(doubles, max_size=3), min_size=2, max_size=4))
@example(factors=[[1.0], [1.0], [3.0]])
def test_a_sum_has_its_sign_at_each_step_while_it_cancels(factors):
    """Each product of two sums is added and then taken away."""
    terms = []
    for side, (first, second) in product([1, -1], pairwise(factors)):
        terms += [(side, a, b) for a, b in product(first, second)]
        total = summed(terms)
        assert number(total) * UNIT == exact_sum(terms)
        assert sign_of(total) == sign(exact_sum(terms))


@given(n=st.integers(-(2**63), 2**64 - 1))
@example(n=2**64 - 1)
@example(n=-(2**63) + 1)
@example(n=2**53 + 1)
@example(n=-1)
def test_split_integer_exact(n):
    for dtype in (np.int64, np.uint64):
        if (limits := np.iinfo(dtype)).min <= n <= limits.max:
            # The second cell is no double, so even a small first one is split.
            [(high, rest), _] = in_two_doubles(np.array([n, limits.max], dtype))
            assert high == float(n)
            assert Fraction(high) + Fraction(rest) == n


@given(search=randoms.map(hard_search))
@example(search=(LARGEST, True, LARGEST))
@example(search=(LARGEST, False, math.inf))
@example(search=(0.0, False, -0.0))
@example(search=(0.0, True, 1e-322))
def test_round_both_ways_correct(search):
    floor, is_between, _ = search
    ceiling = math.nextafter(floor, math.inf) if is_between else floor
    assert round_both_ways(*search) == (floor, ceiling)
