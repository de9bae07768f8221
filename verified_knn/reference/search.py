"""The K-nearest-neighbour search. Coq: Search.v."""

from collections.abc import Callable, Iterable
from functools import cache, partial

from verified_knn.reference.box import BBox, bb_split, bb_unbounded, closest_edge_point
from verified_knn.reference.distance import DistMetric, Point
from verified_knn.reference.hypotheses import require_point, require_positive
from verified_knn.reference.kd_tree import KdTree, Node, ith_leb
from verified_knn.reference.queue import insert_bounded, peek_max, pq_to_list

# Given a node's axis, its point and the query: is the left child entered first?
ChildOrder = Callable[[int, Point, Point], bool]
Queue = tuple[Point, ...]


def far_first(axis: int, point: Point, query: Point) -> bool:
    """Whether to enter the left child first, in the published order: the side of `query` last.

    The node splits at `point` along `axis`.

    Coq: `far_first`.
    """
    return ith_leb(axis, point, query)


def near_first(axis: int, point: Point, query: Point) -> bool:
    """Whether to enter the left child first, in the order that takes the side of `query` first.

    The node splits at `point` along `axis`.

    Coq: `near_first`.
    """
    return not ith_leb(axis, point, query)


def can_prune(D: DistMetric, K: int, query: Point, bb: BBox, pq: Queue) -> bool:
    """Whether the queue is full, and all of it is nearer than any point the box could hold.

    Coq: `can_prune`. Looks for the max only when the queue is full.
    """
    top = peek_max(partial(D, query), pq) if len(pq) >= K else None
    return top is not None and D(query, top) < D(query, closest_edge_point(query, bb))


def search_tree(
    left_first: ChildOrder, D: DistMetric, K: int, query: Point, tree: KdTree, bb: BBox, pq: Queue
) -> Queue:
    """Offer the queue each point of the tree, but for the subtrees that can be pruned.

    Coq: `search_tree`.
    """
    if tree is None or can_prune(D, K, query, bb, pq):
        return pq
    left_box, right_box = bb_split(bb, tree.axis, tree.point[tree.axis])
    search_left = partial(search_tree, left_first, D, K, query, tree.left, left_box)
    search_right = partial(search_tree, left_first, D, K, query, tree.right, right_box)
    grown = insert_bounded(K, partial(D, query), tree.point, pq)
    if left_first(tree.axis, tree.point, query):
        return search_right(search_left(grown))
    return search_left(search_right(grown))


def knn_search_with(
    left_first: ChildOrder, D: DistMetric, K: int, k: int, tree: KdTree, query: Iterable[int]
) -> tuple[Point, ...]:
    """The `K` points of `tree` that are nearest to `query`, farthest first.

    `left_first(axis, point, query)` says whether to enter a node's left child first, as
    `far_first` and `near_first` do. `D` and `k` are as for `knn_search`.

    Coq: `knn_search_with`. Refuses `K = 0`, and a query or a tree of other than `k` dimensions.
    Computes each distance once.
    """
    K, k = require_positive(K, "K"), require_positive(k, "k")
    query = require_point(query, "query", k)
    if isinstance(tree, Node):
        require_point(tree.point, "the tree's root", k)
    elif tree is not None:
        raise ValueError(f"tree is a {type(tree).__name__}, but must come from build_kdtree.")
    D = cache(D)
    pq = search_tree(left_first, D, K, query, tree, bb_unbounded(k), ())
    return pq_to_list(partial(D, query), pq)


def knn_search(
    D: DistMetric, K: int, k: int, tree: KdTree, query: Iterable[int]
) -> tuple[Point, ...]:
    """The published search: the `K` points of `tree` nearest to `query`, farthest first.

    `tree` comes from `build_kdtree`, and its points have `k` coordinates. `D` is a distance, such
    as `manhattan_dist`, that never falls when a gap widens (`dist_metric_wf`). That is not checked.

    Coq: `knn_search`. Refuses what `knn_search_with` does.

    >>> from verified_knn import build_kdtree, manhattan_dist
    >>> tree = build_kdtree(2, [(1, 1), (5, 4), (9, 9), (4, 4)])
    >>> knn_search(manhattan_dist, 2, 2, tree, (3, 4))
    ((5, 4), (4, 4))
    """
    return knn_search_with(far_first, D, K, k, tree, query)


def knn_search_near_first(
    D: DistMetric, K: int, k: int, tree: KdTree, query: Iterable[int]
) -> tuple[Point, ...]:
    """The `K` nearest points, farthest first, by a search that enters the nearer child first.

    `D`, `k`, `tree` and `query` are as for `knn_search`. It prunes far more than that search, and
    may choose other tied points.

    Coq: `knn_search_near_first`. Refuses what `knn_search_with` does.
    """
    return knn_search_with(near_first, D, K, k, tree, query)
