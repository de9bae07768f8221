"""`ShardedKNNClassifier`. The shards keep the labels, and the client counts the votes."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from verified_knn.distributed.blocks import in_memory, labelled_blocks, steady_labels
from verified_knn.distributed.searcher import ShardedSearcher
from verified_knn.distributed.shard import Ties
from verified_knn.engine import KNNIndex
from verified_knn.engine.internal import (
    Array,
    Ints,
    LabeledIndex,
    Nearest,
    Table,
    VoteCount,
    join_rows,
    require_choice,
    require_whole,
)
from verified_knn.estimators.base import Weights, weighting
from verified_knn.estimators.class_weights import class_weights
from verified_knn.estimators.classifier import Decisions
from verified_knn.estimators.ties import ON_TIE, accuracy, settle_ties
from verified_knn.estimators.voting import labels_of

_VOTERS_AT_A_TIME = 2**12


class ShardedKNNClassifier(ClassifierMixin, BaseEstimator):
    """`VerifiedKNNClassifier` for rows on a Dask cluster, with exactly its answers.

    Args:
        n_neighbors: K.
        metric: A metric of `KNNIndex`.
        weights: As for `VerifiedKNNClassifier`, and likewise the other arguments.

    Attributes:
        classes_: The labels, sorted.
        class_weight_: Each class's weight as a `Fraction`, or None.

    Examples:
        >>> import dask.array as da
        >>> X = da.from_array([[0], [1], [5]], chunks=2)
        >>> ShardedKNNClassifier(2).fit(X, ["a", "a", "b"]).decide([[0.4], [4.0]]).labels
        ['a', None]
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int | None = None,
        metric: str = "euclidean",
        decimals: int | None = None,
        on_tie: str = "warn",
        abstain: object = None,
        class_weight: Any = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.decimals = decimals
        self.on_tie = on_tie
        self.abstain = abstain
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any) -> Self:
        """Index X, a Dask array or data frame, on the workers.

        y is the name of X's column of labels. Or it is a label for each row, by position: in
        memory, or as a Dask array or series in any chunks. Only the name will do after a shuffle,
        a join or a sort, unless the frame has been persisted.
        """
        require_whole("n_neighbors", self.n_neighbors, 1)
        require_choice("on_tie", self.on_tie, ON_TIE)
        weighting(self.weights)
        options = self.metric, self.algorithm, self.leaf_size, self.decimals
        blocks = labelled_blocks(X, y)
        with steady_labels(y):
            searcher = ShardedSearcher(blocks, *options, labelled=True)
        weights = None
        if self.class_weight is not None:
            sizes = [searcher.class_sizes()]
            (weights,) = class_weights(
                self.class_weight, [searcher.classes], sizes, check_keys=True
            )
        self._searcher, self.classes_, self.class_weight_ = searcher, searcher.classes, weights
        self.n_samples_fit_, self.n_features_in_ = len(searcher), searcher.width
        return self

    def predict(self, X: ArrayLike) -> Array:
        """(m,) A class for each query; see `on_tie`."""
        require_choice("on_tie", self.on_tie, ON_TIE)
        _, count = self._vote(X)
        return settle_ties(count.leaders, self.classes_, self.on_tie, self.abstain)

    def predict_proba(self, X: ArrayLike) -> Array:
        """(m, n_classes) Shares of the vote. The highest are equal only on a tied vote."""
        _, count = self._vote(X)
        return count.shares()

    def decide(self, X: ArrayLike) -> Decisions:
        """Each query's outcome and what it rests on, with no tie settled."""
        found, count = self._vote(X, "by class")
        winners = count.winners()
        labels, determined = labels_of(winners, self.classes_), count.determined(winners)
        return Decisions(labels, winners, determined, found.rows, found.distances, count.votes())

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of queries for which `predict` gives y. An abstention counts as wrong."""
        with steady_labels(y):
            labels, weights = in_memory(y, "y"), in_memory(sample_weight, "sample_weight")
            return accuracy(labels, self.predict(X), self.classes_, weights)

    def _vote(self, X: ArrayLike, ties: Ties = None) -> tuple[Nearest, VoteCount]:
        check_is_fitted(self)
        queries, weighted = self._searcher.read(X, self), weighting(self.weights)
        # Under weights, the boundary shows where all K are at one distance and need no weighing.
        ties = ties or ("total" if weighted else None)
        found, codes = self._searcher.nearest(queries, self.n_neighbors, ties)
        voters: Any = _Neighbors(self._searcher, found.rows)
        labeled = LabeledIndex(voters, np.append(codes, 0), len(self.classes_), self.class_weight_)
        in_order = found._replace(rows=np.arange(codes.size).reshape(codes.shape))
        return found, VoteCount(labeled, queries, in_order, weighted)


class _Neighbors:
    """The neighbours of all the queries, end to end, which a vote takes for the training rows."""

    def __init__(self, searcher: ShardedSearcher, ids: Ints) -> None:
        self._searcher, self._ids = searcher, ids
        self._fetched_for = range(0)

    def __len__(self) -> int:
        return self._ids.size + 1  # a vote needs a row, even if there is no query

    def exact_distances(self, queries: Table, i: int, places: Ints) -> Any:
        """For a close call. One fetch also serves those among the next queries."""
        if i not in self._fetched_for:
            self._fetched_for = range(i, i + 1 + _VOTERS_AT_A_TIME // self._ids.shape[1])
            self._fetched = np.unique(self._ids[i : self._fetched_for.stop])
            rows: Any = Table(join_rows(self._searcher.rows_of(self._fetched)))
            self._index = KNNIndex(rows, self._searcher.metric.name, algorithm="brute")
        rows = self._fetched.searchsorted(self._ids.take(places))
        return self._index.searcher.exact_distances(queries, i, rows)
