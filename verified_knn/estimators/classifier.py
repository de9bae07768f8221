"""`VerifiedKNNClassifier`."""

from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from verified_knn.engine.internal import (
    Array,
    Bools,
    Floats,
    Ints,
    LabeledIndex,
    VoteCount,
    require_choice,
)
from verified_knn.estimators.base import NeighborsEstimator
from verified_knn.estimators.certificates import certify_answers
from verified_knn.estimators.labels import encode_labels
from verified_knn.estimators.ties import ON_TIE, accuracy, settle_ties


@attrs.frozen(eq=False)
class Decisions:
    """The outcome for each of m queries, with no tie settled.

    Attributes:
        labels: The winning class, or None where the vote is tied.
        codes: (m,) The winner's position in `classes_`, or -1.
        determined: (m,) Every valid choice among rows tied at the K-th distance gives this outcome.
        neighbors: (m, K) Training rows, nearest first.
        distances: (m, K) Their distances, rounded up.
        votes: (m, n_classes) Counts or, under distance weights, shares of the weight.
    """

    labels: list[Any]
    codes: Ints
    determined: Bools
    neighbors: Ints
    distances: Floats
    votes: Array


class VerifiedKNNClassifier(ClassifierMixin, NeighborsEstimator):
    """`KNeighborsClassifier` with exact neighbours and no silent ties.

    Args:
        n_neighbors: K.
        weights: "uniform", or "distance" for 1 / distance. Rows at distance 0 then vote alone.
        algorithm: "auto", "kd_tree", "ball_tree" or "brute". It never changes an answer.
        leaf_size: The most points in a leaf of the tree. It never changes an answer.
        p: 1, 2 or inf, for `metric="minkowski"`.
        metric: "minkowski", or a metric of `KNNIndex`.
        metric_params: Must be None.
        n_jobs: Threads for each call; -1 is one for each core.
        decimals: Read values as decimals with this many places.
        on_tie: What `predict` gives for a tied vote. "warn": the lowest tied class, with one
            warning. "lowest": the same, quietly. "nearest": the tied class with the earliest
            neighbour. "abstain": the value of `abstain`. "raise": a `TiedVoteError`.
        abstain: See `on_tie`. It must not be a class.

    Attributes:
        classes_: The labels, sorted.
        label_codes_: (n,) Each training row's position in `classes_`.
        index_: The `KNNIndex` of the training rows.
        effective_metric_: The metric's name in `KNNIndex`.

    Examples:
        >>> clf = VerifiedKNNClassifier(n_neighbors=2).fit([[0], [1], [5]], ["a", "a", "b"])
        >>> clf.decide([[0.4], [4.0]]).labels
        ['a', None]
    """

    _derived = ("_labeled",)

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float | None = 2,
        metric: str = "minkowski",
        metric_params: None = None,
        n_jobs: int | None = None,
        decimals: int | None = None,
        on_tie: str = "warn",
        abstain: object = None,
    ) -> None:
        super().__init__(
            n_neighbors,
            weights=weights,
            algorithm=algorithm,
            leaf_size=leaf_size,
            p=p,
            metric=metric,
            metric_params=metric_params,
            n_jobs=n_jobs,
            decimals=decimals,
        )
        self.on_tie = on_tie
        self.abstain = abstain

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Index a copy of X (n, d). Each row keeps its own label in y (n,), twins included."""
        require_choice("on_tie", self.on_tie, ON_TIE)
        self._require_target(y)
        classes, codes = encode_labels(y)
        self._fit_index(X, codes)
        self.classes_, self.label_codes_ = classes, codes
        self._label_index()
        return self

    def predict(self, X: ArrayLike | None) -> Array:
        """(m,) A class for each query; see `on_tie`. `X=None` is leave-one-out."""
        require_choice("on_tie", self.on_tie, ON_TIE)
        return settle_ties(self._count_votes(X).leaders, self.classes_, self.on_tie, self.abstain)

    def predict_proba(self, X: ArrayLike | None) -> Floats:
        """(m, n_classes) Shares of the vote. The highest are equal only on a tied vote."""
        votes = self._count_votes(X).votes()
        return votes if self._is_weighted() else votes / self.n_neighbors

    def score(
        self, X: ArrayLike | None, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """The share of queries for which `predict` gives y. An abstention counts as wrong."""
        return accuracy(y, self.predict(X), self.classes_, sample_weight)

    def decide(self, X: ArrayLike | None) -> Decisions:
        """Each query's outcome and what it rests on. `X=None` is leave-one-out."""
        queries = self._queries(X)
        outcome = self._labeled.decide(queries, self.n_neighbors, self._is_weighted())
        labels = np.array([*self.classes_.tolist(), None], object)[outcome.codes]
        return Decisions(labels.tolist(), *outcome)

    def certify(self, X: ArrayLike | None) -> list[dict[str, Any]]:
        """For each query, a JSON-ready record of its decision, for `verified-knn check`."""
        queries, weighted = self._queries(X), self._is_weighted()
        found = self._labeled.decide(queries, self.n_neighbors, weighted)
        labels = [None if code < 0 else self.classes_[code] for code in found.codes]
        return certify_answers(
            self.index_.searcher,
            self.classes_[self.label_codes_],
            queries,
            "distance" if weighted else "uniform",
            list(zip(labels, found.neighbors.tolist(), found.determined.tolist(), strict=True)),
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if hasattr(self, "index_"):
            self._label_index()

    def _label_index(self) -> None:
        self._labeled = LabeledIndex(self.index_.searcher, self.label_codes_, len(self.classes_))

    def _count_votes(self, X: ArrayLike | None) -> VoteCount:
        queries = self._queries(X)
        return self._labeled.count_votes(queries, self.n_neighbors, self._is_weighted())
