"""Separated sets and the matching bound. Coq: Separation.v.

For an r-separated set `gap` is 2r, or (2r)² if `D` is squared. Exactly `gap` is allowed.
"""

from collections.abc import Sequence

from verified_knn.reference.checkers import Row
from verified_knn.reference.distance import DistMetric


def conflict(D: DistMetric, gap: int, a: Row, b: Row) -> bool:
    """Whether two rows have different labels and are closer than `gap`.

    Coq: `conflict`.
    """
    (p, p_label), (q, q_label) = a, b
    return p_label != q_label and D(p, q) < gap


def is_separated(D: DistMetric, gap: int, rows: Sequence[Row]) -> bool:
    """Whether no two rows conflict.

    Coq: `is_separated`.
    """
    return not any(conflict(D, gap, a, b) for a in rows for b in rows)


def is_matching(
    D: DistMetric, gap: int, rows: Sequence[Row], pairs: Sequence[tuple[int, int]]
) -> bool:
    """Whether each pair of row numbers is a conflict, and no row is in two pairs.

    Coq: `is_matching`. Finds repeated rows with a set.
    """
    ends = [end for pair in pairs for end in pair]
    if len(set(ends)) != len(ends) or any(end not in range(len(rows)) for end in ends):
        return False
    return all(conflict(D, gap, rows[i], rows[j]) for i, j in pairs)
