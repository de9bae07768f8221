"""`VerifiedKNNClassifier`, its `Decisions`, and what its certificates share."""

from fractions import Fraction
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from numpy.typing import ArrayLike
from sklearn.neighbors import KNeighborsClassifier

from verified_knn._certifier import certify_votes, training_data
from verified_knn._runtime.arrays import Array, Bools, Ints
from verified_knn.engine.internal import Outcome, Searcher, Tally, index_over
from verified_knn.estimators.base import Weights
from verified_knn.estimators.labels import RowLabels, class_weights
from verified_knn.estimators.metric import EffectiveMetric, MetricArgument, effective_metric
from verified_knn.estimators.queries import NearestQueries, count_as
from verified_knn.estimators.ties import settle_ties
from verified_knn.estimators.voting import NeighborsClassifier, join_outputs, labels_of, one_or_all
from verified_knn.spec.certificates.writing import Certificate, named_table, with_model


class _LateVotes:
    """Fills the attribute `votes` when it is first read."""

    __slots__ = ("_tally",)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Array:
            if name != "votes":
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            object.__setattr__(self, "votes", self._tally.votes())
            return self.votes


@attrs.frozen(eq=False)
class Decisions(_LateVotes):
    """The outcome for each of m queries, with no tie settled.

    Attributes:
        labels: The winning class, or None where the vote is tied or no row is within the radius.
        codes: (m,) The winner's position in `classes_`, or -1.
        determined: (m,) Every valid choice among rows tied at the K-th distance gives this outcome.
        neighbors: (m, K) The ids of training rows, nearest first. For a radius, (m,) arrays.
        distances: Their distances, as `kneighbors` reports them, in the same shape.
        votes: (m, n_classes) Counts or, if votes differ in weight, shares of the weight.
            This table is made when it is first read.
    """

    labels: list[Any]
    codes: Ints
    determined: Bools
    neighbors: Array
    distances: Array
    votes: Array


class VerifiedKNNClassifier(NeighborsClassifier, NearestQueries):
    """`KNeighborsClassifier` with exact neighbours and no silent ties.

    Args:
        n_neighbors: K, the number of nearest rows that vote.
        weights: "uniform", or "distance" for 1 / distance. Rows at distance 0 then vote alone.
            Or a function from reported distances (m, K) to weights, which are summed exactly.
        algorithm: "auto", "kd_tree", "ball_tree" or "brute". It never changes an answer, unless
            `metric` is a function that breaks the triangle inequality, which needs "brute".
        leaf_size: The most points in a leaf of the tree. It never changes an answer.
        p: The power for `metric="minkowski"`, above 0.
        metric: A metric of `KNNIndex`, or "minkowski" with p of 1, 2 or inf, is computed exactly.
            scikit-learn computes any other of its metrics, or a function of two rows, and the
            answers are exact for the distances as computed. With "precomputed", X is the
            distances to the training rows, as a dense matrix or a sparse graph.
        metric_params: Further arguments of a metric that scikit-learn computes.
        n_jobs: Threads for each call; -1 is one for each core.
        decimals: Read values as decimals with this many places, as `KNNIndex` does.
        on_tie: What `predict` gives for a tied vote. "warn": the lowest tied class, with one
            warning. "lowest": the same, quietly. "nearest": the tied class with the earliest
            neighbour. "abstain": the value of `abstain`. "raise": a `TiedVoteError`.
        abstain: The answer to a tied vote under `on_tie="abstain"`. It must not be a class.
        class_weight: What each class's votes are multiplied by. A dict from class to a positive
            number, which is 1 by default, or a list of such dicts for several outputs. "balanced"
            is n / (n_classes × the class's rows).

    Attributes:
        classes_: The labels, sorted. For several outputs, a list with an array for each.
        label_codes_: (n,) or (n, outputs) The position in `classes_` of each row of `index_.data`.
        class_weight_: Each class's weight as a `Fraction`, laid out as `classes_` is, or None.
        index_: The `KNNIndex` of the training rows, if the engine computes the metric.
        effective_metric_: The metric's name in `KNNIndex` if it has one, or else `metric`.
        effective_metric_params_: Its arguments, with `p` and `w` for "minkowski".

    Examples:
        >>> clf = VerifiedKNNClassifier(n_neighbors=2).fit([[0], [1], [5]], ["a", "a", "b"])
        >>> clf.decide([[0.4], [4.0]]).labels
        ['a', None]
    """

    _format = 2  # added class_weight and several outputs
    class_weight_: Any

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float | None = 2,
        metric: MetricArgument = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        decimals: int | None = None,
        on_tie: str = "warn",
        abstain: object = None,
        class_weight: Any = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, p, metric, metric_params, n_jobs, decimals)
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.on_tie = on_tie
        self.abstain = abstain
        self.class_weight = class_weight

    def predict(self, X: ArrayLike | None, *, groups: ArrayLike | None = None) -> Array:
        """Return a class for each query, (m,) or (m, outputs). `on_tie` settles a tied vote.

        Args:
            X: The queries (m, d). With None each training row is a query, and is not its own
                neighbour: that is leave-one-out.
            groups: With `X=None`, each training row's group. Its whole group is then left out.
        """
        model = self._snapshot()
        tallies = model._tallies(X, groups)
        return join_outputs(settle_ties(tallies, model._classes(), self.on_tie, self.abstain))

    def predict_proba(self, X: ArrayLike | None, *, groups: ArrayLike | None = None) -> Any:
        """Return each class's share of the vote (m, n_classes), or a list with that of each output.

        The highest shares are equal only on a tied vote. `X` and `groups` are as in `predict`.
        """
        return one_or_all([tally.shares() for tally in self._snapshot()._tallies(X, groups)])

    def decide(self, X: ArrayLike | None, *, groups: ArrayLike | None = None) -> Any:
        """Return the `Decisions` on the queries, with no tie settled, or a list with each output's.

        `X` and `groups` are as in `predict`.
        """
        model = self._snapshot()
        queries, outputs = model._queries_for(X, self.n_neighbors, groups), []
        outcomes = model._model.decide(queries, self.n_neighbors, model._weighting())
        for found, classes in zip(outcomes, model._classes(), strict=True):
            found = found._replace(neighbors=model.index_.searcher.ids.at(found.neighbors))
            outputs.append(decisions_of(found, classes))
        return one_or_all(outputs)

    def certify(self, X: ArrayLike | None) -> list[dict[str, Any]]:
        """Return a JSON-ready certificate of each query's decision, for `verified-knn check`.

        It is about the rows `index_.data`, and its row r is the one with the id `index_.ids[r]`.
        It needs a metric of `KNNIndex`, one output, "uniform" or "distance" weights, and no
        `class_weight`.

        Args:
            X: The queries (m, d), or None for leave-one-out.
        """
        model = self._snapshot()
        queries, weighted = model._queries(X), model._weighting()
        require_plain_vote(self)
        (found,) = model._model.decide(queries, self.n_neighbors, weighted)
        certifier, searcher = certifier_of(model), model.index_.searcher
        issued = certify_votes(
            certifier.data, searcher, model.classes_, queries, bool(weighted), found
        )
        return list(map(certifier.named, issued))

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.get("format") == 1 and "index_" in state["fitted"]:
            self.class_weight_ = None
        super().__setstate__(state)

    def _label_attributes(self, outputs: list[RowLabels], is_first: bool) -> dict[str, Any]:
        if self.class_weight is None:
            return {"class_weight_": None}
        classes, sizes = [it.classes for it in outputs], [it.sizes for it in outputs]
        # After a change, a key with no class is no misspelling: its rows may have been forgotten.
        weights = class_weights(self.class_weight, classes, sizes, check_keys=is_first)
        return {"class_weight_": one_or_all(weights)}

    def _class_weights(self) -> list[list[Fraction]] | list[None]:
        if self.class_weight_ is None:
            return super()._class_weights()
        return self.class_weight_ if isinstance(self.classes_, list) else [self.class_weight_]

    def _tallies(self, X: ArrayLike | None, groups: ArrayLike | None) -> list[Tally]:
        queries = self._queries_for(X, self.n_neighbors, groups)
        return self._model.vote(queries, self.n_neighbors, self._weighting())


count_as(VerifiedKNNClassifier, KNeighborsClassifier)


def decisions_of(outcome: Outcome, classes: Array) -> Decisions:
    """Return an outcome as `Decisions` on `classes`. Its `votes` are made when first read."""
    decisions = Decisions(labels_of(outcome.codes, classes), *outcome[:4], np.empty(0))
    object.__delattr__(decisions, "votes")
    object.__setattr__(decisions, "_tally", outcome.tally)
    return decisions


class ModelCertifier:
    """What all the certificates of one fitted classifier share: its `data`, and its columns."""

    def __init__(self, searcher: Searcher, classes: Array, codes: Ints) -> None:
        self.classes, self.data = classes.tolist(), training_data(searcher.table, classes[codes])
        columns = searcher.schema.columns
        self._table = None if columns is None else named_table(columns)

    def named(self, certificate: Certificate) -> Certificate:
        """Return the certificate with the names of the features, if the classifier knows them."""
        return with_model(certificate, table=self._table)


def certifier_of(model: VerifiedKNNClassifier) -> ModelCertifier:
    """Return the model's certifier, which lasts until a fit, a change or a renaming of classes."""
    certifier: ModelCertifier | None = model._cache.get("certifier")
    if certifier is None or certifier.classes != model.classes_.tolist():
        certifier = ModelCertifier(model.index_.searcher, model.classes_, model.label_codes_)
        model._cache["certifier"] = certifier
    return certifier


def by_position(model: VerifiedKNNClassifier) -> VerifiedKNNClassifier:
    """Return the model as if it had been fitted on its present rows, so that ids are positions."""
    if not hasattr(model, "index_") or model.index_.searcher.ids.next_id == model.n_samples_fit_:
        return model
    twin = model._snapshot()
    twin._cache = twin._cache.setdefault("by_position", {})
    if "index" not in twin._cache:
        n = twin.n_samples_fit_
        twin._cache["index"] = index_over(
            twin.index_.searcher.with_ids(np.arange(n), n), twin.index_
        )
    twin._set_index(twin._cache["index"])
    return twin


def require_plain_vote(model: VerifiedKNNClassifier) -> None:
    """Raise a `ValueError` that names the cause, if the model's answers have no certificates."""
    if argument := beyond_plain_vote(model):
        raise ValueError(
            f"certify does not take {argument}. A certificate is of one output, under uniform "
            "or distance weights, and its checker computes the distances from the rows."
        )


def beyond_plain_vote(model: VerifiedKNNClassifier) -> str | None:
    """Name what this model has, as fitted or as set, that no certificate covers, or return None."""
    if model.class_weight is not None or getattr(model, "class_weight_", None) is not None:
        return "class_weight"
    if callable(model.weights):
        return "a function for weights"
    metrics = [effective_metric(model.metric, model.p, model.metric_params)]
    if hasattr(model, "index_"):
        metrics.append(EffectiveMetric(model.effective_metric_, model.effective_metric_params_))
    for metric in metrics:
        if not metric.is_exact:
            return str(metric)
    if isinstance(getattr(model, "classes_", None), list):
        return "several outputs"
    return None
