"""What rounding can do to a search, by the bound proved in `coq_reference/floats/Scores.v`.

`computes_close` says that if each gap is rounded to a format with unit roundoff u, and the terms
are summed in that format in any order, then over d columns the computed score s and the true one t
have (1 − e)·t ≤ s ≤ t / (1 − e), where e = (d + 2)·u. So a row can come before a nearer one only if
(1 − e)² times its score is at most that row's.
"""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from attrs import evolve, frozen

from verified_knn import spec
from verified_knn.conformance.cases import Case
from verified_knn.spec import Distances

FORMATS = ("float64", "float32")
UNBOUNDED = ("cosine", "inner_product", "jaccard")
"""The metrics that the bound does not cover."""


@frozen
class Rounding:
    """Arithmetic in one of `FORMATS`, on one case that the bound covers.

    Attributes:
        readings: The case as given and, if the format does not hold its values, as converted.
        shrinkage: (1 − e)².
    """

    readings: list[Case]
    shrinkage: Fraction


def rounding_of(case: Case, format: str) -> Rounding | None:
    """Return what rounding in `format` can do to a case, or `None` if the bound does not apply.

    It does not under the `UNBOUNDED` metrics, or where a score may overflow or underflow.
    """
    if case.metric in UNBOUNDED:
        return None
    with np.errstate(over="ignore", under="ignore"):
        X, Q = case.X.astype(format), case.Q.astype(format)
    if not (np.isfinite(X).all() and np.isfinite(Q).all()):
        return None
    is_held = X.tolist() == case.X.tolist() and Q.tolist() == case.Q.tolist()
    readings = [case] if is_held else [case, evolve(case, X=X, Q=Q)]

    info = np.finfo(format)
    one_less_e = 1 - _roundings(case) * Fraction(1, 2 ** (info.nmant + 1))
    finest, largest = 2 ** (info.nmant - info.minexp), int(info.max) * one_less_e
    for distances in (d for reading in readings for d in reading.distances):
        # Every term is a multiple of 1 / unit, and must be one of the smallest subnormal number.
        if distances.unit > finest or max(distances.keys.values()) >= largest * distances.unit:
            return None
    return Rounding(readings, one_less_e**2)


def _roundings(case: Case) -> int:
    """Return e / u, the number of roundings that a score can suffer.

    A count is exact (`hamming_exact`), and a rounded root counts twice in its square.
    """
    if case.metric == "hamming":
        return 0
    return int(case.X.shape[1]) + (4 if case.metric == "euclidean" else 2)


def rankings(case: Case, query: int, rounding: Rounding | None) -> Iterator[Distances]:
    """Yield a query's exact distances, and then the rankings that `rounding` allows.

    In each of those, some rows that rounding may confuse are tied at the K-th place. Their nearest
    sets are just the sets that the bound allows.
    """
    yield case.distances[query]
    if rounding is None:
        return
    for reading in rounding.readings:
        distances = reading.distances[query]
        keys = distances.keys
        kth = keys[spec.first_rows(distances, case.K)[-1]]
        limit = kth // rounding.shrinkage
        # `worst` is the score of the farthest row in the set.
        for worst in sorted({key for key in keys.values() if kth <= key <= limit}):
            low = math.ceil(worst * rounding.shrinkage)  # the keys are whole numbers
            tied = {row: worst for row, key in keys.items() if low <= key <= worst}
            yield evolve(distances, keys={**keys, **tied})
