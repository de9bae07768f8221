"""Classifiers trained on what adversarial pruning keeps."""

from typing import Any, Self

from numpy.typing import ArrayLike

from verified_knn.estimators import VerifiedKNNClassifier
from verified_knn.robustness.defenses.base import Defense, fit_copy, training_set
from verified_knn.robustness.defenses.conflicts import MAX_CONFLICTS
from verified_knn.robustness.defenses.pruning import prune
from verified_knn.robustness.norms import metric_of


class PrunedClassifier(Defense):
    """Any classifier, trained on a large r-separated subset of the rows.

    Args:
        estimator: The classifier to train. By default Euclidean 1-NN.
        r: Half the gap between classes. It, `norm`, `decimals`, `favor` and `max_conflicts` are as
            for `prune`.

    Attributes:
        kept_: The training rows that stayed.
        gap_: At most this many more could have stayed. Always 0 for two classes.
        defended_model_: The fitted copy of `estimator`; a constant model if one class is left.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        r: float = 0.05,
        norm: str = "linf",
        decimals: int | None = None,
        favor: Any = None,
        max_conflicts: int = MAX_CONFLICTS,
    ) -> None:
        self.estimator = estimator
        self.r = r
        self.norm = norm
        self.decimals = decimals
        self.favor = favor
        self.max_conflicts = max_conflicts

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, labels = training_set(X, y, self.decimals, self.estimator)
        pruning = prune(
            table,
            labels,
            self.r,
            self.norm,
            decimals=self.decimals,
            favor=self.favor,
            max_conflicts=self.max_conflicts,
        )
        model = fit_copy(self.estimator, table[pruning.kept].for_fit, labels[pruning.kept])
        self.kept_, self.gap_ = pruning.kept, pruning.gap
        return self._finish_fit(model, X, labels)


class ROptimalClassifier(Defense):
    """The r-optimal classifier of Yang et al. on a sample: class j within r of its pruned rows.

    The rule is silent farther than r from every class, and ambiguous midway between classes
    exactly 2r apart. `predict_or_abstain` shows those places. `predict` completes the rule with
    the nearest kept row in the same norm, the first of them if several are equally near.

    Args:
        r: Half the gap between classes. It, `norm`, `favor` and `max_conflicts` are as for `prune`.

    Attributes:
        kept_: The training rows that stayed.
        gap_: At most this many more could have stayed. Always 0 for two classes.
        defended_model_: 1-NN on the kept rows, in the metric of `norm`.
    """

    def __init__(
        self,
        r: float = 0.05,
        *,
        norm: str = "linf",
        favor: Any = None,
        max_conflicts: int = MAX_CONFLICTS,
    ) -> None:
        self.r = r
        self.norm = norm
        self.favor = favor
        self.max_conflicts = max_conflicts

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, labels = training_set(X, y)
        pruning = prune(
            table, labels, self.r, self.norm, favor=self.favor, max_conflicts=self.max_conflicts
        )
        model = VerifiedKNNClassifier(1, metric=metric_of(pruning.norm).name)
        model.fit(table[pruning.kept].for_fit, labels[pruning.kept])
        self.kept_, self.gap_, self.r_ = pruning.kept, pruning.gap, float(pruning.r)
        return self._finish_fit(model, X, labels)

    def predict_or_abstain(self, X: ArrayLike) -> list[Any]:
        """Return the one class that has a kept row within r of each row of `X`, or else None."""
        queries = self._queries(X)
        decisions = self.defended_model_.decide(queries)
        # The engine rounds a distance up to the next double, which keeps `<= r` exact. Two
        # classes within r are both exactly r away, and then the nearest row is not determined.
        ruled = (decisions.distances[:, 0] <= self.r_) & decisions.determined
        return [
            label if sure else None for label, sure in zip(decisions.labels, ruled, strict=True)
        ]
