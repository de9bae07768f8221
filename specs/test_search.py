"""Search.v."""

from hypothesis import given
from hypothesis import strategies as st

from specs.strategies import problems
from verified_knn import conformance, spec
from verified_knn.cli.commands.conform import DTYPES
from verified_knn.conformance.strategies import cases
from verified_knn.reference import (
    Node,
    build_kdtree,
    knn_search,
    knn_search_near_first,
    knn_search_with,
)


@given(case=cases(dtypes=DTYPES))
def test_knn_search_build_kdtree_correct(knn, case):
    """The search returns K of the rows, and no row that it leaves out is nearer.

    The check has the theorem's three clauses: length, permutation and `all_in_leb`.
    """
    conformance.check(knn, case, ["neighbors"])


@given(problems(), st.integers(1, 24))
def test_knn_search_gives_at_most_the_data_farthest_first(p, K):
    """The same theorem on points, where K may also exceed their number."""
    result = knn_search(p.D, K, p.k, build_kdtree(p.k, p.data), p.query)
    spec.check_search(p.exact, K, p.data, p.query, result)
    distances = [p.exact(p.query, point) for point in result]
    assert distances == sorted(distances, reverse=True)


@given(problems(), st.integers(1, 24))
def test_knn_search_near_first_correct(p, K):
    """Entering the nearer child first finds K nearest points too."""
    result = knn_search_near_first(p.D, K, p.k, build_kdtree(p.k, p.data), p.query)
    spec.check_search(p.exact, K, p.data, p.query, result)


def any_tree(k, data, random):
    """A tree with the invariant, of any shape, with any axes, and level points on either side."""
    if not data:
        return None
    axis, middle = random.randrange(k), random.randrange(len(data))
    ordered = sorted(data, key=lambda point: point[axis])
    left, right = any_tree(k, ordered[:middle], random), any_tree(k, ordered[middle + 1 :], random)
    return Node(axis, ordered[middle], left, right)


@given(problems(), st.randoms(use_true_random=True))
def test_knn_search_with_correct(p, random):
    """Any order of the children, in any tree with the invariant, finds K nearest points."""
    tree = any_tree(p.k, p.data, random)
    result = knn_search_with(lambda *_: random.random() < 0.5, p.D, p.K, p.k, tree, p.query)
    spec.check_search(p.exact, p.K, p.data, p.query, result)
