"""The table from points to labels. Coq: LabelTable.v."""

from collections.abc import Iterable

from attrs import frozen

from verified_knn.reference import avl
from verified_knn.reference.distance import Label, Point
from verified_knn.reference.hypotheses import require_label, require_point


def compare_points(v: Point, w: Point) -> int:
    """The lexicographic order, in which a proper prefix comes first.

    Coq: `compare_points`, whose `Lt`, `Eq` and `Gt` are -1, 0 and 1 here.
    """
    return (v > w) - (v < w)


@frozen
class LabelTable:
    """A persistent map from points to labels. Equal points share one label.

    Coq: `LabelTable`. The table comes first in each method, and a label may be any hashable
    value but `None`.

    >>> table = LabelTable.from_items([((1, 2), "a"), ((3, 4), "b")])
    >>> table.add((1, 2), "c").find((1, 2)), table.find((1, 2)), table.find((9, 9))
    ('c', 'a', None)
    """

    root: avl.AVLTree = None

    @classmethod
    def from_items(cls, pairs: Iterable[tuple[Iterable[int], Label]]) -> "LabelTable":
        """A table of the (point, label) `pairs`. Equal points keep the last label given.

        Coq: `from_items`.
        """
        table = cls()
        for i, (point, label) in enumerate(pairs):
            table = table.add(require_point(point, f"pairs[{i}][0]"), label)
        return table

    def add(self, point: Iterable[int], label: Label) -> "LabelTable":
        """A table in which `point` has `label`. This one stays as it is.

        Coq: `LabelTable.add`.
        """
        require_label(label)
        return LabelTable(avl.add(require_point(point, "point"), label, self.root))

    def find(self, point: Iterable[int]) -> Label | None:
        """The label of `point`, or `None`.

        Coq: `LabelTable.find`.
        """
        return avl.find(require_point(point, "point"), self.root)

    def elements(self) -> tuple[tuple[Point, Label], ...]:
        """The pairs, in the order of their points.

        Coq: `LabelTable.elements`.
        """
        return tuple(avl.elements(self.root))


def lookup_labels(table: LabelTable, points: Iterable[Point]) -> tuple[Label, ...]:
    """The label that `table` gives each of `points`.

    Coq: `lookup_labels`. Refuses a point without a label, which Coq reads as 0.
    """
    if not isinstance(table, LabelTable):
        raise ValueError(
            f"The label table is a {type(table).__name__}, but must be a LabelTable. "
            "LabelTable.from_items makes one from (point, label) pairs."
        )
    labels = []
    for i, point in enumerate(points):
        label = table.find(point)
        if label is None:
            raise ValueError(
                f"Point {i}, {point}, has no label, but the theorems need one for every point "
                "(classify_correct). Add it to the label table."
            )
        labels.append(label)
    return tuple(labels)
