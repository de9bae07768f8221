"""Distance.v, Box.v and Embedding.v."""

from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st

from specs.strategies import DISTANCES, dimensions, nats, points
from verified_knn import spec
from verified_knn.reference import chebyshev_dist, hamming_dist, manhattan_dist, sq_euclidean_dist
from verified_knn.reference.box import BBox, bb_split, bb_unbounded, closest_edge_point
from verified_knn.reference.distance import abs_diff

pairs_of_points = st.tuples(st.lists(nats, max_size=4), st.lists(nats, max_size=4))
two_pairs_of_points = st.tuples(pairs_of_points, pairs_of_points)
two_pairs_of_heads = st.tuples(points(2), points(2))


def dist_metric_wf(D, heads, tails):
    """The three clauses. Sorting the pairs makes the third one's premises true."""
    (a, b), (c, d) = sorted(heads, key=lambda pair: abs_diff(*pair))
    (v, w), (x, y) = sorted(tails, key=lambda pair: D(*pair))
    return D([], w) == 0 and D(v, []) == 0 and D([a, *v], [b, *w]) <= D([c, *x], [d, *y])


@given(two_pairs_of_heads, two_pairs_of_points)
def test_manhattan_dist_wf(heads, tails):
    """Widening a gap never lowers the Manhattan distance."""
    assert dist_metric_wf(manhattan_dist, heads, tails)


@given(two_pairs_of_heads, two_pairs_of_points)
def test_sq_euclidean_dist_wf(heads, tails):
    """Widening a gap never lowers the squared Euclidean distance."""
    assert dist_metric_wf(sq_euclidean_dist, heads, tails)


@given(two_pairs_of_heads, two_pairs_of_points)
def test_chebyshev_dist_wf(heads, tails):
    """Widening a gap never lowers the Chebyshev distance."""
    assert dist_metric_wf(chebyshev_dist, heads, tails)


@given(two_pairs_of_heads, two_pairs_of_points)
def test_hamming_dist_wf(heads, tails):
    """Widening a gap never lowers the Hamming distance."""
    assert dist_metric_wf(hamming_dist, heads, tails)


@given(pairs_of_points)
def test_the_mirror_and_the_checkers_measure_alike(pair):
    v, w = pair
    shared = min(len(v), len(w))
    for metric, D in DISTANCES.items():
        columns = shared if metric == "hamming" else 1  # the checkers give a share, Coq a count
        assert D(v, w) == columns * spec.distance(metric, v[:shared], w[:shared])


def in_box(p, bb):
    return all(
        (lo is None or lo <= x) and (hi is None or x <= hi)
        for x, lo, hi in zip(p, bb.lower, bb.upper, strict=True)
    )


@st.composite
def point_in_a_box(draw):
    """A point, a box around it, and a query anywhere."""
    k = draw(dimensions)
    p = draw(points(k))
    lower = tuple(draw(st.none() | st.integers(0, x)) for x in p)
    upper = tuple(draw(st.none() | st.integers(x, 6)) for x in p)
    return p, BBox(lower, upper), draw(points(k))


@given(st.sampled_from(list(DISTANCES.values())), point_in_a_box())
def test_closest_edge_point_closest(D, scene):
    """No point of a box is nearer to the query than the closest edge point."""
    p, bb, q = scene
    closest = closest_edge_point(q, bb)
    assert in_box(closest, bb)
    assert D(q, closest) <= D(q, p)


@given(points(3), st.integers(0, 2), nats)
def test_a_split_box_holds_its_own_side_and_the_plane(p, axis, v):
    left, right = bb_split(bb_unbounded(3), axis, v)
    assert in_box(p, left) == (p[axis] <= v)
    assert in_box(p, right) == (p[axis] >= v)


rationals = st.one_of(
    st.integers(-3, 3),
    st.fractions(-3, 3, max_denominator=6),
    st.decimals(-3, 3, places=2),
    st.floats(allow_nan=False, allow_infinity=False),
)
three_points = dimensions.flatmap(lambda k: st.tuples(*[points(k, rationals)] * 3))


def embedding_keeps_order(metric, scene):
    """Comparing two distances from a query gives the same verdict before and after `embed`."""
    embedding = spec.embed(scene)
    q, a, b = ([Fraction(x) for x in point] for point in scene)
    assert embedding.scale > 0
    for before, after in zip((q, a, b), embedding.points, strict=True):
        assert list(after) == [embedding.scale * x + embedding.shift for x in before]
        assert all(type(x) is int and x >= 0 for x in after)

    Q, A, B = embedding.points
    D = DISTANCES[metric]
    return (D(Q, A) <= D(Q, B)) == (spec.distance(metric, q, a) <= spec.distance(metric, q, b))


@given(three_points)
def test_embedding_keeps_manhattan_order(scene):
    """Scaling and shifting into the naturals keeps the order of Manhattan distances."""
    assert embedding_keeps_order("manhattan", scene)


@given(three_points)
def test_embedding_keeps_sq_euclidean_order(scene):
    """Scaling and shifting into the naturals keeps the order of Euclidean distances."""
    assert embedding_keeps_order("euclidean", scene)


@given(three_points)
def test_embedding_keeps_chebyshev_order(scene):
    """Scaling and shifting into the naturals keeps the order of Chebyshev distances."""
    assert embedding_keeps_order("chebyshev", scene)


@given(three_points)
def test_embedding_keeps_hamming_order(scene):
    """Scaling and shifting into the naturals keeps the order of Hamming distances."""
    assert embedding_keeps_order("hamming", scene)
