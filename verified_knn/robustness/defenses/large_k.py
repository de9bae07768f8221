"""Nearest neighbours with a k that grows with the data (Wang, Jha and Chaudhuri, 2018)."""

import math
import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from verified_knn._runtime.arguments import require_number
from verified_knn.estimators import VerifiedKNNClassifier
from verified_knn.robustness.defenses.base import Defense, training_set
from verified_knn.robustness.norms import metric_of


class CappedScheduleWarning(UserWarning):
    """There are too few rows for the k that the schedule asks for."""


class LargeKClassifier(Defense):
    """k-NN with k_n = √(d·n·ln n)/Δ, rounded up to an odd number so that two classes cannot tie.

    With a fixed k the robustness radius falls to 0 as n grows, wherever the classes overlap. With
    this k it approaches the Bayes classifier's where the class probability stays Δ away from ½.
    That holds in the limit; on small data k_n can exceed n, so it is capped, with a warning.

    Args:
        margin: Δ, above 0 and at most ½. A smaller one makes k larger.
        max_share: The cap on k, as a share of the rows. At 1 the capped model is constant.
        norm: The distance between rows: "l2", "linf" or "l1".

    Attributes:
        n_neighbors_: The k in use.
        defended_model_: k-NN on all the rows.
    """

    def __init__(self, margin: float = 0.4, *, max_share: float = 0.25, norm: str = "l2") -> None:
        self.margin = margin
        self.max_share = max_share
        self.norm = norm

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        margin = require_number("margin", self.margin, 0.5, zero=False)
        max_share = require_number("max_share", self.max_share, 1, zero=False)
        table, labels = training_set(X, y)
        n, d = table.shape

        scheduled = math.sqrt(d * n * math.log(n)) / margin
        cap = max(1, (int(max_share * n) - 1) | 1)  # the largest odd number within the share
        if scheduled > cap:
            warnings.warn(
                f"The schedule asks for k ≥ {np.ceil(scheduled):.0f} with {n} rows of {d} "
                f"features, so k is capped at {cap} (max_share={max_share:g}). The guarantee for "
                "large k does not apply; it needs more rows or fewer features.",
                CappedScheduleWarning,
                stacklevel=2,
            )
        k = math.ceil(min(scheduled, cap)) | 1
        model = VerifiedKNNClassifier(k, metric=metric_of(self.norm).name).fit(table.given, labels)
        self.n_neighbors_ = k
        return self._finish_fit(model, X, labels)
