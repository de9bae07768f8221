"""Checkers for anyone's answer, over rows that carry their own labels. Coq: Checkers.v.

These answer yes or no, as Coq's do. Those of `verified_knn.spec` also say why.
"""

from collections.abc import Sequence

from verified_knn.reference.distance import DistMetric, Label, Point
from verified_knn.reference.plurality import count

Row = tuple[Point, Label]


def remove_row(x: Row, rows: Sequence[Row]) -> tuple[Row, ...] | None:
    """What is left of `rows` without the first copy of `x`; `None` if there is no copy.

    Coq: `remove_row`. Iterates where Coq recurses.
    """
    if x not in rows:
        return None
    place = rows.index(x)
    return (*rows[:place], *rows[place + 1 :])


def remove_rows(near: Sequence[Row], rows: Sequence[Row]) -> tuple[Row, ...] | None:
    """What is left of `rows` without `near`; `None` if `near` is not part of it.

    Coq: `remove_rows`. Iterates where Coq recurses.
    """
    for x in near:
        others = remove_row(x, rows)
        if others is None:
            return None
        rows = others
    return tuple(rows)


def is_nearest_set(
    D: DistMetric, K: int, rows: Sequence[Row], query: Point, near: Sequence[Row]
) -> bool:
    """Whether `near` is `K` of the rows, or all of them, and no other row is nearer.

    Coq: `is_nearest_set`. Compares only the farthest of `near` with the other rows.
    """
    far = remove_rows(near, rows)
    if far is None or len(near) != min(K, len(rows)):
        return False
    reach = max((D(query, point) for point, _ in near), default=0)
    return all(reach <= D(query, point) for point, _ in far)


def is_plurality(m: Label, labels: Sequence[Label]) -> bool:
    """Whether `m` occurs, and more often than any other label.

    Coq: `is_plurality`. Counts each label once.
    """
    votes = count(labels, m)
    return votes > 0 and all(count(labels, x) < votes for x in set(labels) - {m})


def is_vote(outcome: Label | None, labels: Sequence[Label]) -> bool:
    """Whether `outcome` is the plurality, or is `None` and there is no plurality.

    Coq: `is_vote`. Tries each label once.
    """
    if outcome is None:
        return not any(is_plurality(m, labels) for m in set(labels))
    return is_plurality(outcome, labels)
