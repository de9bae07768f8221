"""Separation.v."""

from itertools import combinations, product

from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from specs.strategies import Problem, labels, points, problems
from verified_knn.reference.separation import is_matching, is_separated


@st.composite
def separated(draw, metrics):
    """An r, and a 1-NN problem whose rows are r-separated."""
    r, k = draw(st.integers(1, 3)), draw(st.integers(1, 2))
    p = Problem(draw(st.sampled_from(metrics)), 1, k, (), (0,) * k)
    gap = (2 * r) ** 2 if p.metric == "euclidean" else 2 * r
    for point, label in draw(st.lists(st.tuples(points(k), labels), min_size=3, max_size=8)):
        if all(c == label or p.exact(q, point) >= gap for q, c in p.rows):
            p = evolve(p, rows=(*p.rows, (point, label)))
    assert is_separated(p.D, gap, p.rows)
    return r, p


def around(point, D, below):
    """The points of the grid whose distance from `point` is less than `below`."""
    return [z for z in product(range(8), repeat=len(point)) if D(point, z) < below]


@given(separated(["manhattan", "chebyshev"]))
def test_separated_nearest_label(scene):
    """On an r-separated set, 1-NN gives a row's label everywhere closer than r to it."""
    r, p = scene
    point, label = p.rows[0]
    for z in around(point, p.D, r):
        assert evolve(p, query=z).outcomes() == {label}


@given(separated(["euclidean"]))
def test_separated_nearest_label_euclidean(scene):
    """The same for the Euclidean distance, in squares."""
    r, p = scene
    point, label = p.rows[0]
    for z in around(point, p.D, r * r):
        assert evolve(p, query=z).outcomes() == {label}


@given(separated(["manhattan", "chebyshev"]), st.data())
def test_separated_radius(scene, data):
    """So a query within t of that row keeps its label everywhere closer than r − t to it."""
    r, p = scene
    point, label = p.rows[0]
    t = data.draw(st.integers(0, r - 1))
    x = data.draw(st.sampled_from(around(point, p.D, t + 1)))
    for z in around(x, p.D, r - t):
        assert evolve(p, query=z).outcomes() == {label}


@given(separated(["euclidean"]), st.data())
def test_separated_radius_euclidean(scene, data):
    """The same for the Euclidean distance, in squares."""
    r, p = scene
    point, label = p.rows[0]
    t = data.draw(st.integers(0, r - 1))
    x = data.draw(st.sampled_from(around(point, p.D, t * t + 1)))
    for z in around(x, p.D, (r - t) ** 2):
        assert evolve(p, query=z).outcomes() == {label}


def conflicts(p, gap):
    return [
        (i, j)
        for i, j in product(range(len(p.rows)), repeat=2)
        if p.y[i] != p.y[j] and p.exact(p.data[i], p.data[j]) < gap
    ]


@given(problems(max_rows=7), st.integers(1, 6), st.randoms(use_true_random=True))
def test_matching_bound(p, gap, random):
    """A matching of m conflicts means that no separated subset has more than n − m rows."""
    edges, pairs = conflicts(p, gap), []
    for edge in random.sample(edges, len(edges)):
        if not set(edge) & {end for pair in pairs for end in pair}:
            pairs.append(edge)
    assert is_matching(p.D, gap, p.rows, pairs)
    for too_many in combinations(p.rows, len(p.rows) - len(pairs) + 1):
        assert not is_separated(p.D, gap, too_many)


@given(problems(max_rows=5), st.integers(0, 4))
def test_only_disjoint_conflicts_make_a_matching(p, gap):
    edges = conflicts(p, gap)
    assert is_separated(p.D, gap, p.rows) == (not edges)
    for pair in product(range(-1, len(p.rows) + 1), repeat=2):
        assert is_matching(p.D, gap, p.rows, [pair]) == (pair in edges)
        for edge in edges[:2]:
            disjoint = pair in edges and not set(pair) & set(edge)
            assert is_matching(p.D, gap, p.rows, [edge, pair]) == disjoint
