"""The pictures show what the mirror really does."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from specs.strategies import problems
from verified_knn import build_kdtree, manhattan_dist
from verified_knn.plotting import plot_child_orders, plot_partition, plot_search_steps, trace_search
from verified_knn.reference.box import bb_unbounded
from verified_knn.reference.search import far_first, near_first, search_tree

TREE = build_kdtree(2, [(1, 2), (5, 5), (9, 7)])


@given(problems(), st.sampled_from([far_first, near_first]))
def test_the_trace_is_the_mirrors_own_search(p, order):
    visited = []

    def watched(axis, point, query):
        visited.append(point)
        return order(axis, point, query)

    tree = build_kdtree(p.k, p.data)
    queue = search_tree(watched, p.D, p.K, p.query, tree, bb_unbounded(p.k), ())
    steps = trace_search(order, p.D, p.K, tree, p.query)
    assert [step.point for step in steps if not step.pruned] == visited
    assert steps[-1].queue == queue


def test_each_split_runs_through_its_point_and_stops_at_its_parents():
    ax = Figure().add_subplot()
    assert plot_partition(TREE, ax) is ax
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    lines, points = ax.collections
    assert [line.tolist() for line in lines.get_segments()] == [
        [[5, bottom], [5, top]],
        [[left, 2], [5, 2]],
        [[5, 7], [right, 7]],
    ]
    assert points.get_offsets().tolist() == [[5, 5], [1, 2], [9, 7]]


def test_a_pruned_box_appears_at_its_step():
    panels = plot_search_steps(near_first, manhattan_dist, 1, TREE, (1, 1)).axes
    titles = [ax.get_title() for ax in panels]
    assert titles == ["1. visit (5, 5)", "2. visit (1, 2)", "3. prune (9, 7)"]
    pruned = [[box.get_x() for box in ax.patches if box.get_hatch()] for ax in panels]
    assert pruned == [[], [], [5]]


def test_the_two_orders_are_counted_apart():
    far, near = plot_child_orders(manhattan_dist, 1, TREE, (1, 1)).axes
    assert far.get_title().endswith("visits 3 of 3")
    assert near.get_title().endswith("visits 2 of 3")


@pytest.mark.parametrize("query", [(3, 3), (90, 0)])
def test_equal_points_and_a_distant_query_are_in_the_frame(query):
    ax = plot_child_orders(manhattan_dist, 5, build_kdtree(2, [(3, 3)] * 4), query).axes[0]
    for x, y in [(3, 3), query]:
        assert ax.get_xlim()[0] < x < ax.get_xlim()[1]
        assert ax.get_ylim()[0] < y < ax.get_ylim()[1]


@pytest.mark.parametrize(
    ("K", "tree", "query", "message"),
    [
        (1, None, (0, 0), "The tree is empty"),
        (1, [(1, 2)], (0, 0), "must come from build_kdtree"),
        (1, build_kdtree(3, [(1, 2, 3)]), (0, 0, 0), "has 3 dimensions"),
        (0, TREE, (0, 0), "K is 0"),
        (1, TREE, (0, 0, 0), "query has 3 coordinates"),
        (1, TREE, (0.5, 0), "natural numbers"),
        (49, build_kdtree(2, [(0, 0)] * 49), (0, 0), "49 steps, but at most 48"),
    ],
)
def test_what_cannot_be_drawn_is_refused_with_its_cause(K, tree, query, message):
    with pytest.raises(ValueError, match=message):
        plot_search_steps(near_first, manhattan_dist, K, tree, query)


def test_without_matplotlib_the_error_names_the_extra():
    code = "import sys; sys.modules['matplotlib'] = None; import verified_knn.plotting"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "comes with the `plot` extra" in result.stderr
