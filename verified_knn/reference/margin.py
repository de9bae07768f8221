"""The margin bound. Coq: Margin.v."""

from collections.abc import Callable, Sequence

from verified_knn.reference.checkers import Row
from verified_knn.reference.distance import DistMetric, Label, Point, monus
from verified_knn.reference.hypotheses import require_point, require_positive
from verified_knn.reference.ranking import kth_distance


def within_margin(a: int, b: int, t: int) -> bool:
    """Whether 2t < b − a.

    Coq: `within_margin`.
    """
    return 2 * t + a < b


def within_sq_margin(a: int, b: int, t: int) -> bool:
    """Whether 2√t < √b − √a, with the roots squared away.

    Coq: `within_sq_margin`.
    """
    slack = monus(b, a + 4 * t)
    return 16 * a * t < slack * slack


def margin_certifies(
    within: Callable[[int, int, int], bool],
    D: DistMetric,
    K: int,
    rows: Sequence[Row],
    c: Label,
    x: Point,
    z: Point,
) -> bool:
    """Whether the distances seen from `x` prove that the vote at `z` goes to `c`.

    `a` reaches a majority's worth of rows of class `c`. `b` reaches enough rows of the other
    classes to deny that majority; if there are too few, nothing can deny it.

    Coq: `margin_certifies`. Refuses `K = 0` and points of unequal length.
    """
    z = require_point(z, "z", len(x))
    m = require_positive(K, "K") // 2 + 1
    a = kth_distance(D, m, [(p, label) for p, label in rows if label == c], x)
    b = kth_distance(D, K - m + 1, [(p, label) for p, label in rows if label != c], x)
    return a is not None and (b is None or within(a, b, D(x, z)))
