"""The k-d tree. Coq: KdTree.v."""

from collections.abc import Iterable
from functools import partial

from attrs import field, frozen

from verified_knn.reference.distance import Point
from verified_knn.reference.hypotheses import require_points, require_positive
from verified_knn.reference.quick_select import quick_select

# `build_kdtree` halves the data at each level, so only a tree made by hand can come near this.
MAX_HEIGHT = 64


@frozen
class Node:
    """A split at `point` along `axis`, with the lower points in `left` and the higher in `right`.

    Points level with it may lie on either side. `height` counts the tree's levels.

    Coq: `kdtree`, whose `Leaf` is `None` here. A tree of more than 64 levels is refused, so that
    searching, comparing, printing or pickling one cannot exhaust the stack.
    """

    axis: int
    point: Point
    left: "KdTree"
    right: "KdTree"
    height: int = field(init=False, repr=False)

    @height.default
    def _measure_height(self) -> int:
        height = 1 + max((child.height for child in (self.left, self.right) if child), default=0)
        if height > MAX_HEIGHT:
            raise ValueError(
                f"The tree has {height} levels, but the limit is {MAX_HEIGHT}. "
                "build_kdtree makes a balanced tree of the same points."
            )
        return height


KdTree = Node | None


def contents(tree: KdTree) -> tuple[Point, ...]:
    """The points of a tree: the root's, then the left subtree's, then the right's.

    Coq: `contents`.
    """
    if tree is None:
        return ()
    return (tree.point, *contents(tree.left), *contents(tree.right))


def ith_leb(axis: int, p: Point, q: Point) -> bool:
    """Whether `p` is at most `q` along `axis`.

    Coq: `ith_leb`. A missing coordinate is an `IndexError`, where Coq reads 0.
    """
    return p[axis] <= q[axis]


def build_kdtree(k: int, data: Iterable[Iterable[int]]) -> KdTree:
    """A balanced tree of the points in `data`, each of which has `k` coordinates.

    Coq: `build_kdtree`. Refuses `k = 0` and a point of another length.

    >>> build_kdtree(2, [(4, 0), (1, 7)])
    Node(axis=0, point=(4, 0), left=Node(axis=1, point=(1, 7), left=None, right=None), right=None)
    """
    k = require_positive(k, "k")
    return build_kdtree_loop(k, 0, require_points(data, "data", k))


def build_kdtree_loop(k: int, axis: int, data: tuple[Point, ...]) -> KdTree:
    """Put the median along `axis` at the root, and move on to the next axis below it.

    Coq: `build_kdtree_loop`. Needs no fuel.
    """
    selected = quick_select(len(data) // 2, data, partial(ith_leb, axis))
    if selected is None:
        return None
    before, median, after = selected
    next_axis = (axis + 1) % k
    left = build_kdtree_loop(k, next_axis, before)
    right = build_kdtree_loop(k, next_axis, after)
    return Node(axis, median, left, right)
