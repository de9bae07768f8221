"""The mirror's search, recorded one node at a time."""

from collections.abc import Iterable
from functools import partial

from attrs import frozen

from verified_knn.reference.box import BBox, bb_split, bb_unbounded
from verified_knn.reference.distance import DistMetric, Point
from verified_knn.reference.hypotheses import require_point, require_positive
from verified_knn.reference.kd_tree import Node
from verified_knn.reference.queue import insert_bounded
from verified_knn.reference.search import ChildOrder, can_prune


@frozen
class Step:
    """What the search did on reaching a node.

    Attributes:
        point: The node's point.
        box: The region that the node's subtree covers.
        pruned: Whether the subtree was skipped. If not, `point` was offered to the queue.
        queue: The best points so far, after this step.
    """

    point: Point
    box: BBox
    pruned: bool
    queue: tuple[Point, ...]


def require_tree(tree: object) -> Node:
    if tree is None:
        raise ValueError("The tree is empty, so there is nothing to show.")
    if not isinstance(tree, Node):
        raise ValueError(f"tree is a {type(tree).__name__}, but must come from build_kdtree.")
    return tree


def trace_search(
    left_first: ChildOrder, D: DistMetric, K: int, tree: Node | None, query: Iterable[int]
) -> tuple[Step, ...]:
    """Return the steps that `knn_search_with` takes, in order, in any number of dimensions.

    >>> from verified_knn import build_kdtree, manhattan_dist
    >>> from verified_knn.reference.search import near_first
    >>> steps = trace_search(near_first, manhattan_dist, 1, build_kdtree(1, [[1], [5], [9]]), [2])
    >>> [(step.point, step.pruned) for step in steps]
    [((5,), False), ((1,), False), ((9,), True)]
    """
    root, K = require_tree(tree), require_positive(K, "K")
    query = require_point(query, "query", len(root.point))
    steps = []
    queue: tuple[Point, ...] = ()
    waiting = [(root, bb_unbounded(len(query)))]
    while waiting:
        node, box = waiting.pop()
        pruned = can_prune(D, K, query, box, queue)
        if not pruned:
            queue = insert_bounded(K, partial(D, query), node.point, queue)
            halves = bb_split(box, node.axis, node.point[node.axis])
            children = list(zip((node.left, node.right), halves, strict=True))
            if left_first(node.axis, node.point, query):
                children.reverse()  # the last one waiting is taken next
            waiting += [(child, half) for child, half in children if child]
        steps.append(Step(node.point, box, pruned, queue))
    return tuple(steps)
