"""Coq's helpers are total, so their twins must agree where no search or vote ever calls them."""

from verified_knn.reference import manhattan_dist
from verified_knn.reference.avl import bal, create
from verified_knn.reference.box import BBox
from verified_knn.reference.checkers import is_nearest_set
from verified_knn.reference.contest import can_win, must_win
from verified_knn.reference.search import can_prune


def node(x, left=None, right=None):
    return create(left, (x,), 0, right)


def test_a_subtree_with_level_children_takes_a_single_rotation():
    low, high = node(2, node(1), node(3)), node(6, node(5), node(7))
    tall = node(4, low, high)
    assert bal(tall, (8,), 0, None) == node(4, low, node(8, high, None))
    assert bal(None, (0,), 0, tall) == node(4, node(0, None, low), high)


def test_only_a_queue_of_at_least_k_points_prunes():
    far_box, queue = BBox((9,), (None,)), ((1,), (2,))
    verdicts = [can_prune(manhattan_dist, K, (0,), far_box, queue) for K in (1, 2, 3)]
    assert verdicts == [True, True, False]


def test_no_rows_are_the_nearest_set_for_k_0():
    assert is_nearest_set(manhattan_dist, 0, [((0,), "a")], (0,), [])


def test_nobody_wins_without_a_vote():
    assert not must_win([], [], 0, "a")
    assert not can_win([], [], 0, "a")


def test_room_among_other_rivals_does_not_make_up_for_one_that_is_ahead():
    assert not can_win("bbb", "aacd", 2, "a")
