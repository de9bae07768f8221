"""The long accumulator's steps, callable from Python, and doubles that are hard on them."""

import math
import sys

import numpy as np

from tests.support.steps import njit
from verified_knn.engine.exact import accumulator

LARGEST = sys.float_info.max
INFINITY_BITS = 0x7FF << 52
MOST_ADDITIONS = 2**28
EDGES = [0.0, 5e-324, 2.0**-1022 - 5e-324, 2.0**-1022, 1.0, 1 - 2.0**-53, 2.0**1023, LARGEST]

clear = njit(lambda total: accumulator.clear(total))
add_product = njit(lambda total, times, a, b: accumulator.add_product(total, times, a, b))
sign_of = njit(lambda total: accumulator.sign_of(total))
normalize = njit(lambda total: accumulator.normalize(total))
top_digits = njit(lambda total: accumulator.top_digits(total))
add_multiple = njit(lambda total, sign, a, b: accumulator.add_multiple(total, sign, a, b))


@njit
def _beyond(context, length):
    floor, is_between, questions = context
    questions[0] += 1
    if not 0 <= length < math.inf or questions[0] > 1000:
        raise ValueError("the search has lost its way")
    return -1 if length > floor else int(length < floor or is_between)


_round_both_ways = accumulator.rounding(_beyond)
_search = njit(lambda context, near: _round_both_ways(context, near))


def round_both_ways(floor, is_between, near):
    """Round a length that is the double `floor`, or else lies between that and the next."""
    return _search((floor, is_between, np.zeros(1, np.int64)), near)


def bits_of(double):
    return int(np.float64(double).view(np.int64))


def double_of(bits):
    return float(np.int64(bits).view(np.float64))


def number(total):
    """The integer that the limbs stand for, whether they are in the span or not."""
    return sum(limb << (32 * i) for i, limb in enumerate(total.tolist()) if i >= 2)


def summed(terms, factors=1):
    """A new accumulator with each (times, a, b) added."""
    [total] = accumulator.new_accumulators(1, factors)
    clear(total)
    for term in terms:
        add_product(total, *term)
    return total


def hard_double(random):
    """Of any size and sign. Many are at an end of the range, or have all their digits set."""
    exponent = random.choice([0, 1, 2046, random.randint(990, 1060), random.randint(0, 2046)])
    digits = random.choice([0, 1, 2**52 - 1, random.getrandbits(52)])
    size = random.choice(EDGES) if random.random() < 0.2 else double_of(exponent << 52 | digits)
    return random.choice([size, -size])


def hard_terms(random):
    """Terms (times, a, b), of which some or all cancel, exactly or but for their last digit."""
    terms = [
        (random.randint(-2, 2), hard_double(random), hard_double(random))
        for _ in range(random.randint(0, 6))
    ]
    share = random.choice([0, 0.7, 1])
    terms += [
        (-times, b, random.choice([a, a, math.nextafter(a, 0)]))
        for times, a, b in terms
        if random.random() < share
    ]
    random.shuffle(terms)
    return terms


def hard_search(random):
    """The arguments of `round_both_ways`, with a start that is a few doubles from the length."""
    floor = abs(hard_double(random))
    near = double_of(min(max(bits_of(floor) + random.randint(-5, 5), 0), INFINITY_BITS))
    return floor, random.random() < 0.5, random.choice([near, near, -near])
