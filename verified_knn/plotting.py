"""Pictures of the mirror's k-d tree and its search, in the plane. Needs the `plot` extra."""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ModuleNotFoundError(
        "verified_knn.plotting needs matplotlib, which comes with the `plot` extra. "
        "In a checkout of verified-knn, run: pip install '.[plot]'",
        name="matplotlib",
    )

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from math import ceil
from typing import Any

import matplotlib.pyplot as plt
from attrs import frozen
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from verified_knn.reference.box import BBox, bb_split, bb_unbounded, closest_edge_point
from verified_knn.reference.distance import DistMetric, Point
from verified_knn.reference.hypotheses import require_point, require_positive
from verified_knn.reference.kd_tree import Node, contents
from verified_knn.reference.queue import insert_bounded
from verified_knn.reference.search import ChildOrder, can_prune, far_first, near_first

__all__ = ["Step", "plot_child_orders", "plot_partition", "plot_search_steps", "trace_search"]

MAX_PANELS = 48
PANELS_PER_ROW = 4

# Okabe and Ito's colours, which readers with any kind of colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
PRUNED: dict[str, Any] = {"facecolor": (RED, 0.18), "edgecolor": (RED, 0.5), "hatch": "//"}
CURRENT: dict[str, Any] = {"fill": False, "edgecolor": "black", "linewidth": 2}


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


def _require_tree(tree: object) -> Node:
    if tree is None:
        raise ValueError("The tree is empty, so there is nothing to show.")
    if not isinstance(tree, Node):
        raise ValueError(f"tree is a {type(tree).__name__}, but must come from build_kdtree.")
    return tree


def trace_search(
    left_first: ChildOrder, D: DistMetric, K: int, tree: Node | None, query: Iterable[int]
) -> tuple[Step, ...]:
    """Return the steps that `knn_search_with` takes, in order, in any number of dimensions.

    Args:
        left_first: `far_first`, `near_first` or your own order of a node's children.
        D: The distance, such as `manhattan_dist`.
        K: The number of neighbours.
        tree: A tree from `build_kdtree`.
        query: A point of naturals.

    >>> from verified_knn import build_kdtree, manhattan_dist
    >>> from verified_knn.reference.search import near_first
    >>> steps = trace_search(near_first, manhattan_dist, 1, build_kdtree(1, [[1], [5], [9]]), [2])
    >>> [(step.point, step.pruned) for step in steps]
    [((5,), False), ((1,), False), ((9,), True)]
    """
    root, K = _require_tree(tree), require_positive(K, "K")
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


def plot_partition(tree: Node | None, ax: Axes | None = None) -> Axes:
    """Draw a 2-D `tree`'s points and the lines that split the plane. Higher splits are thicker.

    Draws on `ax`, or on a new figure, and returns the axes.
    """
    root = _require_plane(tree)
    if ax is None:
        _, ax = plt.subplots(figsize=(5, 5), layout="constrained")
    _draw_tree(ax, root, _frame(contents(root)), colors=(BLUE, ORANGE), dots="black")
    ax.locator_params(integer=True)
    return ax


def plot_search_steps(
    left_first: ChildOrder, D: DistMetric, K: int, tree: Node | None, query: Iterable[int]
) -> Figure:
    """Draw a 2-D search with one panel for each node that it reaches, up to 48.

    `left_first`, `D`, `K`, `tree` and `query` are as for `trace_search`.
    """
    root, query = _require_plane(tree), tuple(query)
    steps = trace_search(left_first, D, K, root, query)
    if len(steps) > MAX_PANELS:
        raise ValueError(
            f"This search takes {len(steps)} steps, but at most {MAX_PANELS} fit in a figure. "
            "Use fewer points, or plot_child_orders, which shows only the end of a search."
        )
    columns, rows = min(len(steps), PANELS_PER_ROW), ceil(len(steps) / PANELS_PER_ROW)
    figure = plt.figure(figsize=(max(2.6 * columns, 7), 2.8 * rows + 0.5), layout="constrained")
    for number, step in enumerate(steps, start=1):
        ax = figure.add_subplot(rows, columns, number)
        frame = _draw_search(ax, root, query, steps[:number])
        ax.add_patch(_rectangle(step.box, frame, clip_on=False, **CURRENT))
        action = "prune" if step.pruned else "visit"
        ax.set_title(f"{number}. {action} {step.point}", fontsize="medium")
    _add_legend(figure, Patch(label="this node's box", **CURRENT))
    return figure


def plot_child_orders(D: DistMetric, K: int, tree: Node | None, query: Iterable[int]) -> Figure:
    """Draw what the published order and the near-first order each visit and prune, in 2-D.

    `D`, `K`, `tree` and `query` are as for `trace_search`.
    """
    root, query = _require_plane(tree), tuple(query)
    searches = {
        "Far child first (published)": trace_search(far_first, D, K, root, query),
        "Near child first": trace_search(near_first, D, K, root, query),
    }
    figure, axes = plt.subplots(1, 2, figsize=(10, 5.6), layout="constrained")
    for ax, (name, steps) in zip(axes, searches.items(), strict=True):
        _draw_search(ax, root, query, steps)
        visits = sum(not step.pruned for step in steps)
        ax.set_title(f"{name}: visits {visits:,} of {len(contents(root)):,}")
    _add_legend(figure)
    return figure


def _require_plane(tree: Node | None) -> Node:
    root = _require_tree(tree)
    if len(root.point) != 2:
        raise ValueError(f"The tree has {len(root.point)} dimensions, but a picture needs 2.")
    return root


def _frame(points: Sequence[Point]) -> BBox:
    """Return a square around the points, with a margin, to stand in for the whole plane."""
    lows, highs = ([pick(axis) for axis in zip(*points, strict=True)] for pick in (min, max))
    side = max(high - low for low, high in zip(lows, highs, strict=True))
    spare = side // 16 + 1
    corner = [(low + high - side) // 2 - spare for low, high in zip(lows, highs, strict=True)]
    return BBox(tuple(corner), tuple(low + side + 2 * spare for low in corner))


def _corners(box: BBox, frame: BBox) -> tuple[Point, Point]:
    """Return the lowest and the highest corner of the part of `box` that lies in the frame."""
    low, high = (tuple(x or 0 for x in corner) for corner in (frame.lower, frame.upper))
    return closest_edge_point(low, box), closest_edge_point(high, box)


def _rectangle(box: BBox, frame: BBox, **style: Any) -> Rectangle:
    (left, bottom), (right, top) = _corners(box, frame)
    return Rectangle((left, bottom), right - left, top - bottom, **style)


def _splits(node: Node | None, box: BBox, depth: int = 0) -> Iterator[tuple[BBox, int, int]]:
    """Yield each node's dividing line, as a flat box, with its axis and its depth."""
    if node:
        left, right = bb_split(box, node.axis, node.point[node.axis])
        yield BBox(right.lower, left.upper), node.axis, depth
        yield from _splits(node.left, left, depth + 1)
        yield from _splits(node.right, right, depth + 1)


def _draw_tree(ax: Axes, root: Node, frame: BBox, colors: tuple[str, str], dots: str) -> None:
    splits = list(_splits(root, bb_unbounded(2)))
    lines = LineCollection(
        [_corners(line, frame) for line, _, _ in splits],
        colors=[colors[axis] for _, axis, _ in splits],
        linewidths=[2.4 * 0.75**depth for _, _, depth in splits],
        zorder=1,
    )
    ax.add_collection(lines)
    _draw_points(ax, contents(root), color=dots, s=_dot_size(root))
    (left, bottom), (right, top) = _corners(bb_unbounded(2), frame)
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")


def _draw_search(ax: Axes, root: Node, query: Point, steps: Sequence[Step]) -> BBox:
    """Draw where the search stands after `steps`, and return the frame."""
    frame = _frame([query, *contents(root)])
    _draw_tree(ax, root, frame, colors=("0.8", "0.8"), dots="0.65")
    for step in steps:
        if step.pruned:
            ax.add_patch(_rectangle(step.box, frame, **PRUNED))
    visited, size = [step.point for step in steps if not step.pruned], _dot_size(root)
    _draw_points(ax, visited, color=BLUE, s=size, label="visited")
    ring = {"facecolor": "none", "edgecolor": GREEN, "linewidth": 2}
    _draw_points(ax, steps[-1].queue, s=4 * size + 20, label="in the queue", **ring)
    _draw_points(ax, [query], color="black", marker="*", s=110, label="query")
    ax.set(xticks=[], yticks=[])
    return frame


def _draw_points(ax: Axes, points: Sequence[Point], **style: Any) -> None:
    ax.scatter([x for x, _ in points], [y for _, y in points], zorder=3, **style)


def _dot_size(root: Node) -> float:
    return min(28, 900 / root.height**2)


def _add_legend(figure: Figure, *more: Patch) -> None:
    points, _ = figure.axes[0].get_legend_handles_labels()
    handles = [*points, Patch(label="pruned", **PRUNED), *more]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)
