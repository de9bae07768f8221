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
from verified_knn.estimators.classifier import Decisions, decisions_of
from verified_knn.estimators.labels import class_weights
from verified_knn.estimators.ties import ON_TIE, accuracy, settle_ties

Result = TypeVar("Result")


class ShardedKNNClassifier(ClassifierMixin, BaseEstimator):
    """`VerifiedKNNClassifier` for rows on a Dask cluster, with exactly its answers.

    `n_neighbors`, `weights`, `leaf_size`, `decimals`, `on_tie`, `abstain` and `class_weight` are as
    for that class. `metric` and `algorithm` are as for `KNNIndex`.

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
        """Index the training rows on the workers.

        Args:
            X: The rows, as a Dask array or data frame.
            y: The name of X's column of labels. Or a label for each row, by position: in memory, or
                as a Dask array or series in any chunks. Only the name will do after a shuffle, a
                join or a sort, unless the frame has been persisted.
        """
        require_whole("n_neighbors", self.n_neighbors, 1)
        require_choice("on_tie", self.on_tie, ON_TIE)
        weighting(self.weights, self.metric)
        options = {it: getattr(self, it) for it in ("metric", "algorithm", "leaf_size", "decimals")}
        blocks = labelled_blocks(X, y)
        with require_stable_labels(y):
            searcher = ShardedSearcher(blocks, labelled=True, **options)
        weights = None
        if self.class_weight is not None:
            classes, counts = [searcher.classes], [searcher.class_sizes()]
            [weights] = class_weights(self.class_weight, classes, counts, check_keys=True)
        self._searcher, self.classes_, self.class_weight_ = searcher, searcher.classes, weights
        self._model = Model(searcher, [RowClasses((), len(searcher.classes), weights)])
        self.n_samples_fit_, self.n_features_in_ = len(searcher), searcher.width
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return a class for each query, (m,). `on_tie` settles a tied vote.

        Args:
            X: The queries (m, d), in memory or as a Dask collection, which is then computed.
        """
        require_choice("on_tie", self.on_tie, ON_TIE)  # before any work on the cluster
        tallies = self._vote(Model.vote, X)
        return settle_ties(tallies, [self.classes_], self.on_tie, self.abstain)[0]

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return each class's share of the vote (m, n_classes), for queries X as in `predict`.

        The highest shares are equal only on a tied vote.
        """
        [tally] = self._vote(Model.vote, X)
        return tally.shares()

    def decide(self, X: ArrayLike) -> Decisions:
        """Return the `Decisions` on queries X as in `predict`, with no tie settled."""
        [outcome] = self._vote(Model.decide, X)
        return decisions_of(outcome, self.classes_)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the share of queries that `predict` gets right.

        Args:
            X: The queries, as in `predict`.
            y: Their true labels. An abstention counts as wrong.
            sample_weight: (m,) How much each query counts.
        """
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
