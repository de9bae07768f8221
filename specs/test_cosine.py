"""KeyOrder.v and Cosine.v.

The mirror never takes a square root. It is judged by `distance`, which follows the definition
to 300 digits and knows nothing of the key.
"""

from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import combinations

from hypothesis import example, given
from hypothesis import strategies as st

from specs.strategies import dimensions, labels, points, winner
from verified_knn.reference.cosine import (
    cosine_is_determined,
    cosine_key,
    cosine_nearest_rows,
    cosine_within,
)
from verified_knn.reference.key_order import is_determined_by_key, nearest_by_key

OUTCOMES = [None, 0, 1, 2, 3, 4]
LARGE = 2**30
STEP = Fraction(1, 10**200)

small = st.integers(-2, 2)
coordinates = st.sampled_from(
    [
        st.integers(-1, 1),
        small,
        st.fractions(-3, 3, max_denominator=4),
        st.builds(lambda a, b: a * LARGE + b, st.integers(-1, 1), small),  # too close for doubles
    ]
)
factors = st.fractions(Fraction(1, 1000), 1000, max_denominator=1000)
neighbors = st.integers(1, 8)  # may exceed the number of rows
keyed_rows = st.lists(st.tuples(st.fractions(-1, 1, max_denominator=3), labels), max_size=7)


@st.composite
def vectors(draw, n):
    vector = points(draw(dimensions), draw(coordinates))
    return draw(st.tuples(*[vector] * n))


@st.composite
def rows_and_query(draw):
    query, *data = draw(vectors(draw(st.integers(1, 8))))
    return [(vector, draw(labels)) for vector in data], query


def distance(q, x):
    """1 - q.x / (|q| |x|), rounded to a multiple of STEP, so that equal distances come out equal.

    Unequal distances between these vectors differ by more than 10^-60.
    """
    if not any(q) or not any(x):
        return Fraction(1)
    with localcontext() as context:
        context.prec = 300
        q, x = ([Decimal(a.numerator) / a.denominator for a in v] for v in (q, x))
        norm_q, norm_x = (sum(a * a for a in v).sqrt() for v in (q, x))
        cosine = sum(a * b for a, b in zip(q, x, strict=True)) / (norm_q * norm_x)
    return round((1 - Fraction(cosine)) / STEP) * STEP


def is_distance(q, x, d):
    """Whether the mirror puts the distance within one STEP of `d`."""
    return cosine_within(q, x, d + STEP) and not cosine_within(q, x, d - STEP)


def first_rows(distances, K, rows):
    ranked = sorted(zip(distances, range(len(rows)), strict=True))
    return tuple(rows[i] for _, i in ranked[:K])


def outcomes(distances, K, rows):
    """The votes of all the valid nearest sets, straight from the definition."""
    everything = range(len(rows))
    return {
        winner([rows[i][1] for i in near])
        for near in combinations(everything, min(K, len(rows)))
        if all(distances[i] <= distances[j] for i in near for j in everything if j not in near)
    }


@given(keyed_rows, neighbors)
def test_nearest_by_key_correct(rows, K):
    """Ranking by the cube, a key in the same order, gives the first K rows by distance."""
    distances = [d for d, _ in rows]
    assert nearest_by_key(lambda d: d**3, K, rows) == first_rows(distances, K, rows)


@given(keyed_rows, neighbors)
def test_is_determined_by_key_spec(rows, K):
    """By the cube too, an outcome is determined exactly when every valid nearest set gives it."""
    possible = outcomes([d for d, _ in rows], K, rows)
    for outcome in OUTCOMES:
        assert is_determined_by_key(lambda d: d**3, K, rows, outcome) == (possible == {outcome})


@given(vectors(2))
def test_cosine_distance_exists(pair):
    """The mirror's comparisons with rationals single out one number, which is the definition's."""
    assert is_distance(*pair, distance(*pair))


@given(vectors(3))
@example(((1, 0), (-1, 1), (-1, 2)))  # obtuse angles, where a plain square reverses the order
@example(((1, 0), (1, 1), (3, 3)))  # multiples tie
@example(((1, 0), (LARGE, 1), (LARGE + 1, 1)))  # in doubles, both cosines are 1
def test_cosine_key_orders(triple):
    """The nearer row has the greater key, and rows tie exactly when their keys do."""
    q, x, y = triple
    assert (distance(q, x) <= distance(q, y)) == (cosine_key(q, y) <= cosine_key(q, x))
    assert (distance(q, x) == distance(q, y)) == (cosine_key(q, y) == cosine_key(q, x))


@given(vectors(2), st.integers(-10, 30))
@example(((1, 0), (3, 4)), 4)  # exactly at the bound
@example(((1, 0), (-3, 4)), 16)
def test_cosine_within_spec(pair, tenths):
    """`cosine_within` says whether the distance is at most r."""
    r = Fraction(tenths, 10)
    assert cosine_within(*pair, r) == (distance(*pair) <= r)


@given(vectors(2))
@example(((1, 2), (2, 4)))
@example(((1, 2), (-2, -4)))
def test_cosine_distance_range(pair):
    """The distance is at most 2, and not below 0."""
    assert cosine_within(*pair, 2)
    assert not cosine_within(*pair, -STEP)


@given(vectors(2))
def test_cosine_distance_self(pair):
    """A vector other than zero is at distance 0 from itself, so that no row is nearer."""
    x, other = pair
    assert cosine_within(x, x, 0) == any(x)
    assert cosine_key(x, other) <= cosine_key(x, x)


@given(vectors(2))
@example(((0, 0), (0, 0)))
@example(((0, 0), (1, 2)))
@example(((1, 2), (0, 0)))
@example(((1, 2), (-2, 1)))
def test_cosine_distance_one(pair):
    """The distance is 1 exactly when a vector is zero or the two are orthogonal."""
    q, x = pair
    orthogonal = sum(a * b for a, b in zip(q, x, strict=True)) == 0
    assert is_distance(q, x, 1) == orthogonal


@given(vectors(2), factors, factors)
def test_cosine_ignores_scale(pair, a, b):
    """Positive multiples of the query and a row are as far apart as they are."""
    q, x = pair
    assert is_distance([a * c for c in q], [b * c for c in x], distance(q, x))
    assert cosine_key(q, [b * c for c in x]) == cosine_key(q, x)


@given(rows_and_query(), neighbors)
def test_cosine_nearest_rows_correct(problem, K):
    """The rows that the key picks are the first K by (cosine distance, row)."""
    rows, query = problem
    distances = [distance(query, x) for x, _ in rows]
    assert cosine_nearest_rows(K, rows, query) == first_rows(distances, K, rows)


@given(rows_and_query(), neighbors)
@example(([((1, 1), 0), ((3, 3), 1)], (1, 0)), 1)  # multiples tie, and their labels differ
def test_cosine_is_determined_spec(problem, K):
    """An outcome is determined exactly when every valid nearest set votes for it."""
    rows, query = problem
    possible = outcomes([distance(query, x) for x, _ in rows], K, rows)
    for outcome in OUTCOMES:
        assert cosine_is_determined(K, rows, query, outcome) == (possible == {outcome})
