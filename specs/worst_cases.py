"""Rows on which the engine's roundings all go the same way. The last row of each is the query."""

import math

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from specs.engine_inputs import decimal_grid, multiples, nudged, signed_permutations
from verified_knn.engine.error_bounds import CLAMP, HUGE, INT16_LENGTH, TINY

U = 2.0**-53  # half the distance from 1 to the next double

generators = st.integers(0, 2**32).map(np.random.default_rng)
a_few = settings(max_examples=settings().max_examples // 20)  # each one is already hard


def some_dim(random):
    return int(random.choice([1, 2, 3, 8, 9, 17, 40]))


def with_signs(random, table):
    return table * random.choice([-1, 1], table.shape[1])


def half_ulp_terms(random, power):
    """A term of 1, then terms that each round the sum up, or each vanish from it.

    The first row is the nearer, yet summed from the left it scores higher by about 2 (d - 2) U.
    """
    dim = int(random.choice([4, 17, 40, 200]))
    table = np.zeros((3, dim))
    table[:2, 0] = 1
    table[0, 1:-1], table[1, 1:] = (1.001 * U) ** (1 / power), (0.999 * U) ** (1 / power)
    return with_signs(random, table) * 2.0 ** random.integers(-200, 200)


def near_ties(random, power):
    return signed_permutations(random, 12, some_dim(random))[[*range(9), random.integers(9, 12)]]


def true_ties(random, power):
    return decimal_grid(random, 20, int(random.integers(1, 4)))


def nearly_parallel(random, power):
    return multiples(random, 10, int(random.integers(2, 6)))


def nearly_orthogonal(random, power):
    """The dot products are so small that every cosine distance is within a double of 1."""
    table = np.zeros((9, 3))
    table[:-1, 1], table[-1, 0] = random.choice([1, 1.25, 1.75], 8), 1
    table[:, 2] = random.choice([-1, 0, 1, 1.125, 1.25], 9) * 2.0**-180
    return table


def equal_double_doubles(random, power):
    """Dot products and norms that differ in the low part alone, or only in what it leaves out."""
    rows = [[1, low, sign * 2.0**-149] for low in (2.0**-40, 2.0**-41) for sign in (1, 0, -1)]
    return np.vstack([random.permutation(rows), rows[0]])


def wide_gaps(random, power):
    """No difference of two coordinates is a double."""
    shape = 10, some_dim(random)
    return random.normal(size=shape) * 2.0 ** random.integers(-60, 1, shape)


def nearly_whole(random, power):
    """Distances that are doubles, or that differ from one by less than a double-double holds."""
    table = np.zeros((13, 5))
    table[:-1, :2] = np.array([[3, 4], [4, 3], [5, 0], [-5, 0]])[random.integers(0, 4, 12)]
    table[:-1, 2:] = random.choice([0, 0, 1], (12, 3)) * 2.0 ** np.array([-28, -60, -120])
    table[-1, :2] = random.choice([0, 2.0**-57, -(2.0**-120), 2.0**-180], 2)
    return table * random.choice([1, 1 + 2.0**-26, 1 - 2.0**-49])


def ends_of_the_range(random, power):
    """The narrowest and the widest gaps between rows in range."""
    sizes = [0, TINY, math.nextafter(TINY, 1), math.nextafter(HUGE, 1), HUGE]
    table = random.choice(sizes, (10, some_dim(random)))
    table[:-1] *= random.choice([-1, 1, 1], table[:-1].shape)
    return table


def set_to_zero(random, power):
    """The first row is the nearest, but too small, so the filter sees it at the origin."""
    sizes = [math.nextafter(TINY, 0), TINY * (1 + 2.0**-10), TINY]
    return with_signs(random, np.outer(sizes, np.ones(some_dim(random))))


def made_equal(random, power):
    """The first row differs from the query on every axis, until it is set to 0."""
    return np.outer([TINY / 2, 0, 0], np.ones(some_dim(random)))


def clamped(random, power):
    sizes = [0, 1, HUGE, CLAMP / 2, 2 * CLAMP, 1.7e308]
    table = random.choice(sizes, (10, some_dim(random)))
    table[0], table[-1] = 1, random.choice([0, 1, -HUGE], table.shape[1])
    return with_signs(random, table)


def swapped_by_the_clamp(random, power):
    """The first row is the farther, but the nearer once it is clamped."""
    return with_signs(random, np.array([[1.7e308, 0], [0.9 * CLAMP, 0.9 * CLAMP], [0, 0]]))


def rounded_apart(random, power):
    """The first row nearly meets the query, but is rounded away from it. The second is not."""
    halfway = np.full(some_dim(random), 2**60 + 2**7, object)
    zeros = 3 * [0 * halfway]  # which keep the origin at 0
    return np.array([halfway + 1, halfway - 9, *zeros, halfway - 1])


def far_query(random, power):
    """From a query with fill values, the scores agree in up to a thousand bits."""
    table = random.normal(size=(9, 6)) * 10.0 ** random.integers(-9, 2, (9, 6))
    table[-1, :3] = random.choice([1e3, 1e30, 2.0**499, 1.7e308]) * random.uniform(-1, 1, 3)
    return table


def zero_query(random, power):
    table = near_ties(random, power)
    table[[0, -1]] = 0
    return table


def tiny_beside_ordinary(random, power):
    """Gaps, and rests of gaps, on either side of the size at which they are set to 0."""
    sizes = [0, 5e-324, math.nextafter(TINY, 0), TINY, 1.5 * TINY, 2.0**-350, 2.0**-330, 2.0**-290]
    table = random.choice(sizes, (10, some_dim(random)))
    table[:3, 0], table[3] = random.normal(size=3), math.nextafter(TINY, 0)
    return table * random.choice([-1, 1], table.shape)


def every_size(random, power):
    """Squares that underflow or overflow, and differences that overflow."""
    table = near_ties(random, power)
    table /= np.abs(table).max()
    return table * random.choice([2.0**-1060, 2.0**-1000, 2.0**-530, 2.0**511, 1.79e308])


def with_rests(random, power):
    """Integers that no double holds, around the points where their nearest double changes."""
    shape = 10, some_dim(random)
    ends = random.choice([0, 2**53, 2**62 + 2**9, -(2**62) - 2**9, 2**63 - 2**11], shape[1])
    table = ends + random.choice([0, 1, -1, 511, -513, 1025], shape)
    table[:2] = random.integers(-(2**63), 2**63, (2, shape[1]))
    table[-1] *= random.choice([0, 1, -1])
    return table


def cancelling_gaps(random, power):
    """Rows on opposite sides of the query, at distances that differ by a few doubles."""
    query, gap = wide_gaps(random, power)[:2]
    rows = nudged(random, query + gap * random.choice([-1, 1], (9, len(gap))))
    return np.vstack([rows, query])


def equal_gaps(random, power):
    """On every axis the gap rounds to about 1, so only its rest tells which is the widest."""
    query = random.normal(size=some_dim(random)) * 2.0 ** random.integers(-60, -50)
    signs = random.choice([-1.0, 1.0], (9, len(query)))
    return np.vstack([nudged(random, signs), query])


def gaps_rounded_twice(random, power):
    """Gaps between values with rests, so alike that the narrower may be computed as the wider."""
    query = random.integers(-(2**61), 2**61, 17)
    gaps = 2**62 + 2**20 + random.integers(0, 600, (9, 17))
    return np.vstack([query + with_signs(random, gaps), query])


def few_shared(random, power):
    """As sparse rows, two together store far more columns than either alone."""
    return random.normal(size=(10, 60)) * (random.random((10, 60)) < 0.3)


def one_lead(random, power):
    """The second row loses on the widest axis, and wins a little more than that on the others."""
    table = np.zeros((4, 40))
    table[0], table[0, 0] = 2.0**-11, 1
    table[1:3, 0] = np.sqrt(1 + 39 * 2.0**-22 * np.array([0.999, 2.1]))
    return with_signs(random, table) * 2.0 ** random.choice([-900, -500, 0, 500, 900])


IN_RANGE = [half_ulp_terms, near_ties, true_ties, wide_gaps, nearly_whole, ends_of_the_range]
FOR_COSINE = [
    half_ulp_terms,
    near_ties,
    true_ties,
    nearly_parallel,
    nearly_orthogonal,
    equal_double_doubles,
    nearly_whole,
    zero_query,
]
OUT_OF_RANGE = [set_to_zero, made_equal, clamped, swapped_by_the_clamp, far_query]
FOR_COMPARING = [
    *IN_RANGE,
    *OUT_OF_RANGE,
    tiny_beside_ordinary,
    every_size,
    with_rests,
    cancelling_gaps,
    equal_gaps,
    gaps_rounded_twice,
    one_lead,
]


def rounded_products(random):
    """Two rows whose products are each nearly half a spacing of an anchor of 4, or else cancel."""
    dim = int(random.choice([1, 9, 64, 1000]))
    small = np.sqrt(4 * U * random.uniform(0.99, 1, dim))
    small[0] = 1
    x = random.normal(size=dim) * 2.0 ** random.choice([0, 0, -30, -600], dim)
    x[0] = 1
    return [(small, small), (small, -small), (x, with_signs(random, x[None])[0])]


def between_steps(random):
    """A point on which every 16-bit coordinate but one is nearly half a step too small."""
    dim = int(random.choice([2, 9, 64, 300]))
    point = np.full(dim, INT16_LENGTH // math.sqrt(dim) - 0.501)
    point[0] = math.sqrt(INT16_LENGTH**2 - point[1:] @ point[1:])
    return with_signs(random, np.array([point, point]))


def between_bytes(random):
    """A point on which every 8-bit coordinate but one is nearly half a step too small."""
    point = np.full(int(random.choice([9, 64, 300])), 20.499)
    point[:2] = 127, 0
    return with_signs(random, np.array([point, point]))


def between_singles(random):
    """Two points that nearly meet, and that single precision rounds apart on every axis."""
    halfway = np.full(some_dim(random), 1 + 2.0**-24)
    return with_signs(random, np.array([halfway + 2 * U, halfway - 2 * U]))


def at_the_centre(random):
    """Points so near the centre that their 16-bit coordinates are 0, or their singles subnormal."""
    size = random.choice([0, 2.0**-62, 2.0**-70, 2.0**-150])
    return nudged(random, np.full((2, some_dim(random)), size)) * (size > 0)


def far_from_the_centre(random):
    size = 2.0 ** random.choice([49, 51, 64, 130, 399])
    return nudged(random, np.tile(random.uniform(-1, 1, some_dim(random)) * size, (2, 1)))


def below_singles(random):
    """A point that single precision nearly doubles on every axis, and the centre."""
    return with_signs(random, np.array([np.full(9, 0.51 * 2.0**-149), np.zeros(9)]))


FOR_QUANTIZING = [
    between_steps,
    between_bytes,
    between_singles,
    below_singles,
    at_the_centre,
    far_from_the_centre,
]


def full_bytes(random, dim):
    """Points that fill their pairs or their runs of 8-bit steps, and then their opposites."""
    axes = np.arange(dim)
    rounded_up = np.select([axes % 64 == 0, axes % 64 == 1], [127, 0], 22.501) * (axes % 4 < 2)
    pairs = np.select([axes < 2, axes == 2], [63.5, 100])
    spikes = [np.isin(axes % 64, it) for it in ([0], [0, 1], [1, 2], [2, 3], [7, 8], [0, 5, 60])]
    halves = [axes >= 0, axes % 4 < 2, axes % 4 >= 2, axes // 64 == (dim - 1) // 64]
    noise = random.normal(size=(2, dim)) ** [[1], [5]]
    table = np.vstack([rounded_up, np.roll(rounded_up, 2), pairs, *spikes, *halves, noise])
    table = np.vstack([table, with_signs(random, table[:2])])
    return np.vstack([table, -table])
