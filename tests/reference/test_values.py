"""The mirror's values are immutable, comparable and picklable, and its search really prunes."""

import copy
import pickle
import subprocess
import sys

import attrs
import pytest

from verified_knn.reference import (
    LabelTable,
    Node,
    build_kdtree,
    knn_search,
    knn_search_with,
    manhattan_dist,
)
from verified_knn.reference.box import bb_unbounded
from verified_knn.reference.search import far_first, near_first

POINTS = [(3, 1), (0, 4), (2, 2)]
TABLE = LabelTable.from_items(zip(POINTS, "aba", strict=True))


def chain(levels):
    tree = None
    for x in range(levels):
        tree = Node(0, (x,), tree, None)
    return tree


@pytest.mark.parametrize("value", [build_kdtree(2, POINTS), TABLE, TABLE.root, bb_unbounded(2)])
def test_values_are_frozen(value):
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        setattr(value, attrs.fields(type(value))[0].name, None)


def test_a_tree_does_not_share_the_callers_lists():
    data = [[1, 2]]
    tree = build_kdtree(2, data)
    data[0][0] = 9
    assert tree.point == (1, 2)


def test_adding_to_a_table_shares_the_untouched_subtree():
    table = LabelTable.from_items(((x,), x) for x in range(20))
    assert table.add((99,), 0).root.left is table.root.left


def test_the_deepest_tree_allowed_works_as_a_value():
    tree = chain(64)
    assert pickle.loads(pickle.dumps(tree)) == copy.deepcopy(tree) == chain(64)
    assert hash(tree) == hash(chain(64))
    assert repr(tree).count("Node") == 64
    assert knn_search(manhattan_dist, 1, 1, tree, (0,)) == ((0,),)


def test_a_deeper_tree_is_refused():
    with pytest.raises(ValueError, match="65 levels, but the limit is 64"):
        chain(65)
    with pytest.raises(ValueError, match="65 levels, but the limit is 64"):
        Node(0, (0,), None, chain(64))


def test_a_tree_prints_as_the_call_that_makes_it():
    assert repr(chain(1)) == "Node(axis=0, point=(0,), left=None, right=None)"


def test_a_trees_height_cannot_be_claimed():
    with pytest.raises(TypeError):
        Node(0, (0,), None, None, 1)


def test_near_first_visits_a_fraction_of_what_the_published_order_does():
    tree = build_kdtree(1, [(x,) for x in range(127)])

    def visits(order):
        seen = []
        knn_search_with(lambda *node: seen.append(node) or order(*node), *question)
        return len(seen)

    question = manhattan_dist, 1, 1, tree, (0,)
    assert visits(near_first) == 7  # one node on each level
    assert visits(far_first) == sum(range(1, 8))  # and from each, a walk down its far subtree


def test_the_mirror_and_the_checkers_load_no_numerical_library():
    code = (
        "import sys, verified_knn.spec; assert 'verified_knn.reference' not in sys.modules;"
        "from verified_knn import classify; assert not {'numpy', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
