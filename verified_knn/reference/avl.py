"""The persistent AVL tree of Coq's standard library. Coq: FSets/FMapAVL.v.

Python orders tuples as `compare_points` does, so keys are compared with `<`.
"""

from collections.abc import Iterator

from attrs import frozen

from verified_knn.reference.distance import Label, Point


@frozen
class AVLNode:
    """A binding, with the smaller points on its left and the greater on its right.

    Coq: `FMapAVL.Raw.tree`, whose `Leaf` is `None` here.
    """

    left: "AVLTree"
    point: Point
    label: Label
    right: "AVLTree"
    height: int


AVLTree = AVLNode | None


def height(tree: AVLTree) -> int:
    """The number of levels.

    Coq: `FMapAVL.Raw.height`.
    """
    return tree.height if tree else 0


def create(left: AVLTree, point: Point, label: Label, right: AVLTree) -> AVLNode:
    """A node over two subtrees, with no rebalancing.

    Coq: `FMapAVL.Raw.create`.
    """
    return AVLNode(left, point, label, right, max(height(left), height(right)) + 1)


def bal(left: AVLTree, point: Point, label: Label, right: AVLTree) -> AVLNode:
    """A node over two subtrees, rotated if one is more than 2 levels taller than the other.

    Coq: `FMapAVL.Raw.bal`. Leaves out the branches that Coq marks as unreachable.
    """
    if left and left.height > height(right) + 2:
        outer, inner = left.left, left.right
        if inner and inner.height > height(outer):
            new_left = create(outer, left.point, left.label, inner.left)
            new_right = create(inner.right, point, label, right)
            return create(new_left, inner.point, inner.label, new_right)
        return create(outer, left.point, left.label, create(inner, point, label, right))
    if right and right.height > height(left) + 2:
        inner, outer = right.left, right.right
        if inner and inner.height > height(outer):
            new_left = create(left, point, label, inner.left)
            new_right = create(inner.right, right.point, right.label, outer)
            return create(new_left, inner.point, inner.label, new_right)
        return create(create(left, point, label, inner), right.point, right.label, outer)
    return create(left, point, label, right)


def add(point: Point, label: Label, tree: AVLTree) -> AVLNode:
    """A tree in which `point` has `label`. It shares all but one path with the old tree.

    Coq: `FMapAVL.Raw.add`.
    """
    if tree is None:
        return create(None, point, label, None)
    if point < tree.point:
        return bal(add(point, label, tree.left), tree.point, tree.label, tree.right)
    if point > tree.point:
        return bal(tree.left, tree.point, tree.label, add(point, label, tree.right))
    return create(tree.left, point, label, tree.right)


def find(point: Point, tree: AVLTree) -> Label | None:
    """The label of `point`, if it has one.

    Coq: `FMapAVL.Raw.find`.
    """
    if tree is None:
        return None
    if point < tree.point:
        return find(point, tree.left)
    if point > tree.point:
        return find(point, tree.right)
    return tree.label


def elements(tree: AVLTree) -> Iterator[tuple[Point, Label]]:
    """The bindings, in the order of their points.

    Coq: `FMapAVL.Raw.elements`. Yields them one by one.
    """
    if tree:
        yield from elements(tree.left)
        yield tree.point, tree.label
        yield from elements(tree.right)
