"""Rational.v.

A robustness property asks about every point of a grid, so the edge of a bound is often tried.
"""

from decimal import Decimal, localcontext
from fractions import Fraction
from functools import partial
from itertools import combinations, product

from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from specs.strategies import Problem, dimensions, labels, points, problems
from specs.test_distances import rationals, three_points
from verified_knn import spec
from verified_knn.reference import build_kdtree, knn_search_with
from verified_knn.reference.determined import is_determined

OUTCOMES = [None, 0, 1, 2, 3, 4]
NORMS = ["manhattan", "chebyshev"]
THIRDS = [Fraction(n, 3) for n in range(-4, 5)]

halves = st.integers(-6, 6).map(lambda n: Fraction(n, 2))
radii = st.integers(1, 6).map(lambda n: Fraction(n, 4))


@st.composite
def rational_problems(draw):
    """A problem of naturals, with each natural replaced by one of a few rationals."""
    p = draw(problems(max_rows=7))
    values = [Fraction(x) for x in draw(st.lists(rationals, min_size=2, max_size=5))]

    def replaced(point):
        return tuple(values[n % len(values)] for n in point)

    return evolve(p, rows=[(replaced(x), y) for x, y in p.rows], query=replaced(p.query))


@given(dimensions.flatmap(lambda k: st.lists(points(k, rationals), max_size=6)))
def test_embedding_exists(table):
    """One positive scale and one shift take any table of rationals into the naturals."""
    embedding = spec.embed(table)
    assert embedding.scale > 0
    for before, after in zip(table, embedding.points, strict=True):
        assert list(after) == [embedding.scale * Fraction(x) + embedding.shift for x in before]
        assert all(type(n) is int and n >= 0 for n in after)


@given(rational_problems(), st.randoms(use_true_random=True))
def test_rational_search_correct(p, random):
    """The search on embedded points finds rows that are nearest by their exact distances."""
    query, *data = spec.embed([p.query, *p.data]).points
    tree = build_kdtree(p.k, data)
    found = knn_search_with(lambda *_: random.random() < 0.5, p.D, p.K, p.k, tree, query)
    assert sorted(found) in [sorted(data[i] for i in near) for near in p.nearest_sets()]


@given(rational_problems())
def test_rational_is_determined_spec(p):
    """On embedded rows, `is_determined` says whether all exact nearest sets give an outcome."""
    query, *data = spec.embed([p.query, *p.data]).points
    rows, outcomes = list(zip(data, p.y, strict=True)), p.outcomes()
    for outcome in OUTCOMES:
        assert is_determined(p.D, p.K, rows, query, outcome) == (outcomes == {outcome})


def is_metric_on(metric, scene):
    D, (u, v, w) = partial(spec.distance, metric), (tuple(map(Fraction, x)) for x in scene)
    return D(u, v) == D(v, u) and D(u, w) <= D(u, v) + D(v, w)


@given(three_points)
def test_exact_manhattan_is_metric(scene):
    """The exact Manhattan distance is symmetric and has the triangle inequality."""
    assert is_metric_on("manhattan", scene)


@given(three_points)
def test_exact_chebyshev_is_metric(scene):
    """The exact Chebyshev distance is symmetric and has the triangle inequality."""
    assert is_metric_on("chebyshev", scene)


def RootsSumBelow(a, t, b):
    slack = b - a - t
    return slack > 0 and 4 * a * t < slack * slack


def test_roots_sum_below_is_the_inequality_of_the_roots():
    with localcontext(prec=50):
        root = {Fraction(n, 3): (Decimal(n) / 3).sqrt() for n in range(17)}
        for a, t, b in product(root, repeat=3):
            assert RootsSumBelow(a, t, b) == (root[b] - root[a] - root[t] > Decimal("1e-40"))


def grid(p):
    return product(THIRDS, repeat=p.k)


@st.composite
def margins(draw, metrics):
    """A problem, and the best `a` and `b` with which class 0 has a margin at its query."""
    k, K = draw(st.integers(1, 2)), draw(st.integers(1, 4))
    m, near = K // 2 + 1, points(k, st.sampled_from(THIRDS[3:6]))
    friends = draw(st.lists(near, min_size=m, max_size=m + 1))
    enemies = draw(st.lists(points(k, halves), min_size=K - m + 1, max_size=3))
    rows = [(x, 0) for x in friends] + [(x, draw(st.integers(1, 2))) for x in enemies]
    p = Problem(draw(st.sampled_from(metrics)), K, k, rows, draw(near))
    a = sorted(p.exact(p.query, x) for x in friends)[m - 1]
    b = sorted(p.exact(p.query, x) for x in enemies)[K - m]
    return p, a, b


@given(margins(NORMS))
def test_rational_margin_bound(scene):
    """Within half the margin, every valid nearest set votes for the class that has it."""
    p, a, b = scene
    for z in grid(p):
        if 2 * p.exact(p.query, z) < b - a:
            assert evolve(p, query=z).outcomes() == {0}


@given(margins(["euclidean"]))
def test_rational_margin_bound_euclidean(scene):
    """The same for the Euclidean distance, in squares."""
    p, a, b = scene
    for z in grid(p):
        if RootsSumBelow(a, 4 * p.exact(p.query, z), b):
            assert evolve(p, query=z).outcomes() == {0}


@st.composite
def separated(draw, metrics):
    """An r, or for the Euclidean distance its square, and a 1-NN problem with r-separated rows.

    The first row has the label 0, and the query is close to it. The second is exactly 2r away.
    """
    k, metric = draw(st.integers(1, 2)), draw(st.sampled_from(metrics))
    near = points(k, st.sampled_from(THIRDS[3:6]))
    first, middle = draw(near), draw(points(k, st.sampled_from(THIRDS[:3] + THIRDS[6:])))
    second = tuple(2 * b - a for a, b in zip(first, middle, strict=True))
    p = Problem(metric, 1, k, [(first, 0), (second, 1)], draw(near))
    r, gap = p.exact(first, middle), p.exact(first, second)
    for point, label in draw(st.lists(st.tuples(points(k, halves), labels), max_size=6)):
        if all(c == label or p.exact(x, point) >= gap for x, c in p.rows):
            p = evolve(p, rows=[*p.rows, (point, label)])
    return r, p


@given(separated(NORMS))
def test_rational_separated_nearest_label(scene):
    """On r-separated rational rows, 1-NN gives a row's label everywhere closer than r to it."""
    r, p = scene
    for z in grid(p):
        if p.exact(p.data[0], z) < r:
            assert evolve(p, query=z).outcomes() == {0}


@given(separated(["euclidean"]))
def test_rational_separated_nearest_label_euclidean(scene):
    """The same for the Euclidean distance, in squares."""
    r2, p = scene
    for z in grid(p):
        if p.exact(p.data[0], z) < r2:
            assert evolve(p, query=z).outcomes() == {0}


@given(separated(NORMS))
def test_rational_separated_radius(scene):
    """So a query at t from that row keeps its label everywhere closer than r − t to it."""
    r, p = scene
    for z in grid(p):
        if p.exact(p.query, z) < r - p.exact(p.data[0], p.query):
            assert evolve(p, query=z).outcomes() == {0}


@given(separated(["euclidean"]))
def test_rational_separated_radius_euclidean(scene):
    """The same for the Euclidean distance, where r and t are mostly irrational."""
    r2, p = scene
    for z in grid(p):
        if RootsSumBelow(p.exact(p.data[0], p.query), p.exact(p.query, z), r2):
            assert evolve(p, query=z).outcomes() == {0}


@given(rational_problems(), radii, st.randoms(use_true_random=True))
def test_rational_matching_bound(p, gap, random):
    """A matching of m conflicts means that every subset of more than n − m rows has a conflict."""
    rows = range(len(p.rows))
    conflicts = [
        {i, j}
        for i, j in combinations(rows, 2)
        if p.y[i] != p.y[j] and p.exact(p.data[i], p.data[j]) < gap
    ]
    matching = []
    for pair in random.sample(conflicts, len(conflicts)):
        if not any(pair & other for other in matching):
            matching.append(pair)
    for too_many in combinations(rows, len(rows) - len(matching) + 1):
        assert any(pair <= set(too_many) for pair in conflicts)
