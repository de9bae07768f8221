"""Margin.v and Poisoning.v.

Each property asks about every point near the query, so the edge of a bound is always tried.
"""

from collections import Counter
from decimal import Decimal, localcontext
from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from specs.strategies import DISTANCES, points, winner
from verified_knn import spec
from verified_knn.reference import manhattan_dist
from verified_knn.reference.checkers import is_nearest_set, is_plurality
from verified_knn.reference.margin import margin_certifies, within_margin, within_sq_margin
from verified_knn.reference.poisoning import vote_lead
from verified_knn.reference.ranking import nearest_rows


@st.composite
def clustered(draw):
    """Rows of class 0 near the query, others mostly farther off, and a K: often a wide margin."""
    k = draw(st.integers(1, 2))
    friends = draw(st.lists(st.tuples(points(k, st.integers(0, 3)), st.just(0)), max_size=5))
    enemy = st.tuples(points(k, st.integers(2, 12)), st.integers(1, 2))
    enemies = draw(st.lists(enemy, min_size=not friends, max_size=5))
    rows = draw(st.permutations(friends + enemies))
    return draw(st.integers(1, len(rows))), rows, draw(points(k, st.integers(0, 3)))


def covered_points(within, D, K, rows, x):
    return [
        z for z in product(range(7), repeat=len(x)) if margin_certifies(within, D, K, rows, 0, x, z)
    ]


def outcomes_at(z, D, K, rows):
    distances = spec.Distances({i: D(z, point) for i, (point, _) in enumerate(rows)})
    return spec.possible_outcomes(distances, [label for _, label in rows], K)


@given(clustered(), points(2, st.integers(0, 3)), st.integers(1, 30))
def test_margin_bound(scene, weights, cap):
    """Within half the margin, every valid nearest set votes as at `x`, for any metric."""

    def D(v, w):  # weighting and capping keep symmetry and the triangle inequality
        return min(cap, sum(s * abs(a - b) for s, a, b in zip(weights, v, w, strict=False)))

    K, rows, x = scene
    for z in covered_points(within_margin, D, K, rows, x):
        assert outcomes_at(z, D, K, rows) == {0}


@given(clustered())
def test_margin_bound_manhattan(scene):
    """The margin bound holds for the Manhattan distance."""
    (K, rows, x), D = scene, DISTANCES["manhattan"]
    for z in covered_points(within_margin, D, K, rows, x):
        assert outcomes_at(z, D, K, rows) == {0}


@given(clustered())
def test_margin_bound_chebyshev(scene):
    """The margin bound holds for the Chebyshev distance."""
    (K, rows, x), D = scene, DISTANCES["chebyshev"]
    for z in covered_points(within_margin, D, K, rows, x):
        assert outcomes_at(z, D, K, rows) == {0}


@given(clustered())
def test_margin_bound_euclidean(scene):
    """The margin bound holds for the Euclidean distance, computed from its squares."""
    (K, rows, x), D = scene, DISTANCES["euclidean"]
    for z in covered_points(within_sq_margin, D, K, rows, x):
        assert outcomes_at(z, D, K, rows) == {0}


@given(clustered(), points(2))
def test_the_margin_is_as_wide_as_stated(scene, z):
    """A bound that certified nothing would be sound too."""
    K, rows, x = scene
    z, m, D = z[: len(x)], K // 2 + 1, manhattan_dist
    friends = sorted(D(x, point) for point, label in rows if label == 0)
    enemies = sorted(D(x, point) for point, label in rows if label != 0) + [10**9] * K
    expected = len(friends) >= m and 2 * D(x, z) < enemies[K - m] - friends[m - 1]
    assert margin_certifies(within_margin, D, K, rows, 0, x, z) == expected


def test_the_squared_margin_is_the_margin_of_the_roots():
    with localcontext(prec=50):
        root = [Decimal(n).sqrt() for n in range(60)]
        for a, b, t in product(range(10), range(60), range(10)):
            clearly_within = root[b] - root[a] - 2 * root[t] > Decimal("1e-40")
            assert within_sq_margin(a, b, t) == clearly_within


def test_the_scenes_reach_margins_that_end_among_the_points_tried():
    reached = Counter()

    @given(clustered())
    def count_margins(scene):
        K, rows, x = scene
        certified = covered_points(within_margin, manhattan_dist, K, rows, x)
        reached["scenes"] += 1
        reached["edges"] += 1 < len(certified) < 7 ** len(x)

    count_margins()
    assert reached["edges"] >= reached["scenes"] / 20


@st.composite
def led_by_class_0(draw):
    """Rows, mostly of class 0, and a K."""
    row = st.tuples(points(2, st.integers(0, 3)), st.sampled_from([0, 0, 0, 0, 0, 1, 2]))
    rows = draw(st.lists(row, min_size=5, max_size=14))
    return draw(st.integers(3, len(rows))), rows


@given(led_by_class_0(), st.sampled_from(list(DISTANCES.values())), st.data())
def test_poisoning_bound(scene, D, data):
    """A lead above 2t survives t added or removed rows, under the (distance, row) order."""
    (K, rows), query = scene, (0, 0)
    lead = vote_lead([label for _, label in nearest_rows(D, K, rows, query)], 0)
    for _ in range((lead - 1) // 2):  # the greatest t with 2t < lead
        place = data.draw(st.integers(0, len(rows) - 1))
        if len(rows) > K and data.draw(st.booleans()):
            rows = [*rows[:place], *rows[place + 1 :]]
        else:
            rows = [*rows[:place], (data.draw(points(2, st.integers(0, 1))), 1), *rows[place:]]
        assert is_plurality(0, [label for _, label in nearest_rows(D, K, rows, query)])


@given(st.lists(st.integers(0, 2)))
def test_the_lead_is_how_many_votes_the_best_rival_needs_to_draw_level(votes):
    def beaten_by(extra):
        return any(winner(votes + [rival] * extra) != 0 for rival in (1, 2))

    assert vote_lead(votes, 0) == next(extra for extra in range(len(votes) + 1) if beaten_by(extra))


def test_poisoning_needs_row_order():
    """With a free choice among tied rows, one added row overturns a lead of 3."""
    D, K, here = manhattan_dist, 3, (0,)
    rows = [(here, label) for label in (0, 0, 0, 1, 1, 1)]
    assert vote_lead([label for _, label in nearest_rows(D, K, rows, here)], 0) == 3

    poisoned, near = [(here, 1), *rows], [(here, 1)] * 3
    assert is_nearest_set(D, K, poisoned, here, near)
    assert is_plurality(1, [label for _, label in near])
