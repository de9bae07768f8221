"""QuickSelect.v, KdTree.v and Queue.v."""

from collections import Counter
from functools import partial
from operator import itemgetter

from hypothesis import example, given
from hypothesis import strategies as st

from specs.strategies import nats, points, problems
from verified_knn.reference.kd_tree import build_kdtree, contents, ith_leb
from verified_knn.reference.queue import delete_max, insert_bounded, peek_max, pq_to_list
from verified_knn.reference.quick_select import quick_select

# Pairs, ordered by their first part only, so that level items can be told apart.
pairs = st.lists(points(2), max_size=12)
key = itemgetter(0)


@given(st.integers(0, 8), pairs)
def test_quick_select_correct(i, items):
    """Selection puts exactly `i` items before its choice, none greater, and none less after."""
    selected = quick_select(i, items, partial(ith_leb, 0))
    assert (selected is None) == (i >= len(items))
    if selected:
        before, x, after = selected
        assert len(before) == i
        assert Counter([*before, x, *after]) == Counter(items)
        assert all(key(a) <= key(x) for a in before)
        assert all(key(x) <= key(b) for b in after)


def nodes(tree, depth=0):
    if tree:
        yield tree, depth
        yield from nodes(tree.left, depth + 1)
        yield from nodes(tree.right, depth + 1)


@given(problems())
def test_build_kdtree_correct(p):
    """The tree holds the data, and each node's point separates its subtrees on its axis."""
    tree = build_kdtree(p.k, p.data)
    assert Counter(contents(tree)) == Counter(p.data)
    for node, _ in nodes(tree):
        split = node.point[node.axis]
        assert all(point[node.axis] <= split for point in contents(node.left))
        assert all(point[node.axis] >= split for point in contents(node.right))


@given(problems())
def test_the_tree_is_balanced_and_takes_the_axes_in_turn(p):
    tree = build_kdtree(p.k, p.data)
    assert tree.height == len(p.data).bit_length()
    for node, depth in nodes(tree):
        assert node.axis == depth % p.k
        assert len(contents(node.left)) == len(contents(node)) // 2


@given(pairs)
@example([])
def test_delete_max_correct(pq):
    """Deleting removes one item with the greatest key, and fails only on the empty queue."""
    deleted = delete_max(key, pq)
    assert (deleted is None) == (not pq)
    assert peek_max(key, pq) == (deleted and deleted[0])
    if deleted:
        top, rest = deleted
        assert Counter([top, *rest]) == Counter(pq)
        assert all(key(x) <= key(top) for x in rest)


@given(pairs)
def test_pq_to_list_correct(pq):
    """Emptying the queue gives all its items, greatest key first."""
    items = pq_to_list(key, pq)
    assert Counter(items) == Counter(pq)
    assert [key(x) for x in items] == sorted(map(key, pq), reverse=True)


@given(nats, pairs)
def test_a_bounded_queue_keeps_the_K_least(K, items):
    pq = ()
    for x in items:
        pq = insert_bounded(K, key, x, pq)
    assert Counter(pq) <= Counter(items)
    assert sorted(map(key, pq)) == sorted(map(key, items))[:K]
