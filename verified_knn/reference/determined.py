"""Outcomes that no choice among tied rows can change. Coq: Determined.v."""

from collections.abc import Sequence

from verified_knn.reference.checkers import Row, is_vote
from verified_knn.reference.contest import is_forced
from verified_knn.reference.distance import DistMetric, Label, Point
from verified_knn.reference.ranking import kth_distance


def is_determined(
    D: DistMetric, K: int, rows: Sequence[Row], query: Point, outcome: Label | None
) -> bool:
    """Whether every valid nearest set votes for `outcome`.

    Coq: `is_determined`. Refuses `K = 0` and points of unequal length.
    """
    radius = kth_distance(D, K, rows, query)
    if radius is None:
        return is_vote(outcome, [label for _, label in rows])
    inside = [label for point, label in rows if D(query, point) < radius]
    tied = [label for point, label in rows if D(query, point) == radius]
    return is_forced(inside, tied, K - len(inside), outcome)
