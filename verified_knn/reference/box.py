"""Bounding boxes. Coq: Box.v."""

from attrs import frozen

from verified_knn.reference.distance import Point

Bounds = tuple[int | None, ...]


@frozen
class BBox:
    """One inclusive bound of each kind for every axis. `None` is unbounded.

    Coq: `bbox`.
    """

    lower: Bounds
    upper: Bounds


def bb_unbounded(k: int) -> BBox:
    """The box that holds every point of `k` dimensions.

    Coq: `bb_unbounded`.
    """
    return BBox((None,) * k, (None,) * k)


def set_bound(bounds: Bounds, axis: int, v: int) -> Bounds:
    """A copy of `bounds` in which the bound on `axis` is `v`.

    Coq: `set_bound`. Iterates where Coq recurses.
    """
    return tuple(v if i == axis else bound for i, bound in enumerate(bounds))


def bb_split(bb: BBox, axis: int, v: int) -> tuple[BBox, BBox]:
    """The left and right parts of the box `bb`, cut where coordinate `axis` is `v`.

    Coq: `bb_split`.

    >>> bb_split(bb_unbounded(1), 0, 5)
    (BBox(lower=(None,), upper=(5,)), BBox(lower=(5,), upper=(None,)))
    """
    left = BBox(bb.lower, set_bound(bb.upper, axis, v))
    right = BBox(set_bound(bb.lower, axis, v), bb.upper)
    return left, right


def clamp(lo: int | None, hi: int | None, x: int) -> int:
    """The value between the bounds that is nearest to `x`.

    Coq: `clamp`.
    """
    raised = x if lo is None else max(lo, x)
    return raised if hi is None else min(hi, raised)


def closest_edge_point(q: Point, bb: BBox) -> Point:
    """The point of the box `bb` that is nearest to `q`.

    Coq: `closest_edge_point`.

    >>> closest_edge_point((9, 3), BBox(lower=(None, 1), upper=(5, None)))
    (5, 3)
    """
    return tuple(map(clamp, bb.lower, bb.upper, q))
