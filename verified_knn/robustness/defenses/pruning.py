"""Adversarial pruning (Yang, Rashtchian, Wang and Chaudhuri, 2020).

A set of rows is r-separated when rows of different classes are at least 2r apart. Pruning keeps
as large an r-separated subset as it can, and any classifier is then trained on that.
"""

import sys
import warnings
from fractions import Fraction
from numbers import Rational
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike, NDArray

from verified_knn._runtime.arguments import require_number
from verified_knn._runtime.arrays import Ints
from verified_knn._text.words import first_few
from verified_knn.engine.internal import Table
from verified_knn.robustness.defenses.base import training_set
from verified_knn.robustness.defenses.conflicts import MAX_CONFLICTS, conflict_graph
from verified_knn.robustness.defenses.independent_set import independent_set
from verified_knn.robustness.norms import Norm, check_norm, metric_of
from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.writing import Certificate, pruning_certificate

MAX_R = sys.float_info.max / 2  # so that the gap, 2r, is a finite double


class LostClassWarning(UserWarning):
    """A defense removed every row of a class, which the model can then never predict."""


@frozen(eq=False)
class Pruning:
    """An r-separated subset, and how near it is to the largest.

    Attributes:
        r: Half the gap, exactly as it was applied.
        norm: How the gap was measured.
        kept: The rows that stay, in rising order.
        removed: The other rows, in rising order.
        matching: (m, 2) disjoint pairs of conflicting rows. An r-separated subset must drop a row
            of each, so none has more than n - m rows. With two classes `kept` has just that many.
        upper_bound: No r-separated subset has more rows. With more than two classes this can be
            below n - m, on the solver's word.
        n_conflicts: The number of pairs of rows from different classes closer than 2r.
        lost_classes: The classes of which no row stays.
    """

    r: float | Fraction
    norm: Norm
    kept: Ints
    removed: Ints
    matching: Ints
    upper_bound: int
    n_conflicts: int
    lost_classes: tuple[Any, ...]

    @property
    def gap(self) -> int:
        """At most this many more rows could have been kept. Always 0 for two classes."""
        return self.upper_bound - len(self.kept)

    def certificate(self, data: TrainingData) -> Certificate:
        """Return a certificate of the separation and the matching, for `verified-knn check`.

        `data` holds the rows that were pruned: `TrainingData.from_arrays(X, y, decimals)`.
        """
        n_rows = len(self.kept) + len(self.removed)
        if len(data) != n_rows:
            raise ValueError(f"data has {len(data)} rows, but {n_rows} were pruned.")
        kept, matching = self.kept.tolist(), self.matching.tolist()
        return pruning_certificate(data, self.norm, self.r, kept, matching)


def adversarial_pruning(
    X: ArrayLike, y: ArrayLike, r: float | Fraction, norm: str = "linf", **options: Any
) -> Ints:
    """Return the sorted rows of a large subset whose classes are at least 2r apart.

    With two classes no such subset is larger. `X`, `y`, `r`, `norm` and the keyword `options` are
    passed to `prune`, which also returns the evidence.

    >>> adversarial_pruning([[0], [1], [2], [3], [5]], ["a", "a", "b", "a", "b"], r=1).tolist()
    [0, 1, 3, 4]
    """
    return prune(X, y, r, norm, **options).kept


def prune(
    X: ArrayLike | Table,
    y: ArrayLike,
    r: float | Fraction,
    norm: str = "linf",
    *,
    decimals: int | None = None,
    favor: Any = None,
    max_conflicts: int = MAX_CONFLICTS,
) -> Pruning:
    """Find a large r-separated subset, with a bound on the largest.

    Args:
        X: (n, d) features.
        y: (n,) labels.
        r: Half the gap between classes. Rows exactly 2r apart may both stay.
        norm: How the gap is measured: "linf", "l2" or "l1".
        decimals: Read the features as decimals of this many places, and `r` as it is written.
        favor: The class that stays where several subsets are equally large. By default the
            lowest. With more than two classes it is only a preference.
        max_conflicts: Raise `TooManyConflictsError` if more pairs than this, by default ten
            million, are of different classes and closer than 2r.
    """
    norm = check_norm(norm)
    table, labels = training_set(X, y, decimals)
    r = exact_r(r, as_written=table.denominator is not None)
    classes, codes = np.unique(labels, return_inverse=True)
    ranks = favored_first(classes, codes, favor)

    graph = conflict_graph(table, metric_of(norm), codes, 2 * r, max_conflicts)
    kept, matching, upper_bound = independent_set(graph, ranks)
    return Pruning(
        r=r,
        norm=norm,
        kept=kept,
        removed=np.setdiff1d(np.arange(len(codes)), kept, assume_unique=True),
        matching=matching,
        upper_bound=upper_bound,
        n_conflicts=graph.nnz // 2,
        lost_classes=warn_of_lost_classes(classes, codes[kept], r),
    )


def exact_r(r: Any, as_written: bool = False) -> float | Fraction:
    """Check `r`, and return it as a float or a fraction for which 2r is exact.

    With `as_written`, a float is read as the decimal that it prints as.
    """
    as_float = require_number("r", r, MAX_R)
    if isinstance(r, Rational):
        return Fraction(int(r.numerator), int(r.denominator))
    return Fraction(str(r)) if as_written else as_float


def favored_first(classes: NDArray[Any], codes: Ints, favor: Any) -> Ints:
    """Return the class codes, with that of the class `favor` lowered to -1."""
    if favor is None:
        return codes
    labels = classes.tolist()
    if favor not in labels:
        known = first_few(labels, 10, repr)
        raise ValueError(f"favor is {favor!r}, but must be one of the classes: {known}.")
    return np.where(codes == labels.index(favor), -1, codes)


def warn_of_lost_classes(
    classes: NDArray[Any], kept_codes: Ints, r: float | Fraction
) -> tuple[Any, ...]:
    """Return the classes that have no kept row, with a warning if there are any."""
    lost = np.delete(classes, kept_codes).tolist()
    if lost:
        warnings.warn(
            f"Pruning at r = {float(r):g} removed every row of class {first_few(lost, 10, repr)}, "
            "so a model trained on the rest can never predict it. Try a smaller r.",
            LostClassWarning,
            stacklevel=3,
        )
    return tuple(lost)
