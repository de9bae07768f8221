"""`ShardedKNNClassifier`. The shards keep the labels, and the client counts the votes."""

from collections.abc import Callable
from typing import Any, Self, TypeVar

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from verified_knn._runtime.arguments import require_choice, require_whole
from verified_knn._runtime.arrays import Array
from verified_knn.distributed.blocks import in_memory, labelled_blocks, require_stable_labels
from verified_knn.distributed.searcher import ShardedSearcher
from verified_knn.engine.internal import Model, RowClasses, Table
from verified_knn.estimators.base import Weights, weighting
from verified_knn.estimators.class_weights import class_weights
from verified_knn.estimators.classifier import Decisions, decisions_of
from verified_knn.estimators.ties import ON_TIE, accuracy, settle_ties

Result = TypeVar("Result")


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
        weighting(self.weights, self.metric)
        options = self.metric, self.algorithm, self.leaf_size, self.decimals
        blocks = labelled_blocks(X, y)
        with require_stable_labels(y):
            searcher = ShardedSearcher(blocks, *options, labelled=True)
        weights = None
        if self.class_weight is not None:
            sizes = [searcher.class_sizes()]
            (weights,) = class_weights(
                self.class_weight, [searcher.classes], sizes, check_keys=True
            )
        self._searcher, self.classes_, self.class_weight_ = searcher, searcher.classes, weights
        self._model = Model(searcher, [RowClasses((), len(searcher.classes), weights)])
        self.n_samples_fit_, self.n_features_in_ = len(searcher), searcher.width
        return self

    def predict(self, X: ArrayLike) -> Array:
        """(m,) A class for each query; see `on_tie`."""
        require_choice("on_tie", self.on_tie, ON_TIE)
        [tally] = self._vote(Model.vote, X)
        return settle_ties(tally.leaders, self.classes_, self.on_tie, self.abstain)

    def predict_proba(self, X: ArrayLike) -> Array:
        """(m, n_classes) Shares of the vote. The highest are equal only on a tied vote."""
        [tally] = self._vote(Model.vote, X)
        return tally.shares()

    def decide(self, X: ArrayLike) -> Decisions:
        """Each query's outcome and what it rests on, with no tie settled."""
        [outcome] = self._vote(Model.decide, X)
        return decisions_of(outcome, self.classes_)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of queries for which `predict` gives y. An abstention counts as wrong."""
        with require_stable_labels(y):
            labels, weights = in_memory(y, "y"), in_memory(sample_weight, "sample_weight")
            return accuracy(labels, self.predict(X), self.classes_, weights)

    def warm_up(self) -> Self:
        """Compile all that a vote can need, here and on the workers that there are now."""
        check_is_fitted(self)
        self._model.warm_up()
        return self

    def _vote(self, method: Callable[..., Result], X: ArrayLike) -> Result:
        queries, weights = self._queries(X), weighting(self.weights, self._searcher.metric.name)
        return method(self._model, queries, self.n_neighbors, weights)

    def _queries(self, X: ArrayLike) -> Table:
        check_is_fitted(self)
        return self._searcher.read(X, self)
