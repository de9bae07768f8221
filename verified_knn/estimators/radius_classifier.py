"""`VerifiedRadiusNeighborsClassifier`."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from verified_knn._runtime.arguments import brief
from verified_knn._runtime.arrays import Array, Bools, Ints
from verified_knn.engine import RadiusGraph
from verified_knn.engine.internal import Outcome, Tally
from verified_knn.estimators.base import Weights
from verified_knn.estimators.classifier import decisions_of
from verified_knn.estimators.labels import RowLabels
from verified_knn.estimators.metric import MetricArgument
from verified_knn.estimators.queries import RadiusQueries, by_query, describe_outliers
from verified_knn.estimators.ties import settle_ties, with_label
from verified_knn.estimators.voting import NeighborsClassifier, join_outputs, one_or_all


class VerifiedRadiusNeighborsClassifier(NeighborsClassifier, RadiusQueries):
    """`RadiusNeighborsClassifier` with exact neighbours and no silent ties.

    `algorithm`, `leaf_size`, `p`, `metric`, `metric_params`, `n_jobs`, `decimals`, `on_tie` and
    `abstain` are as for `VerifiedKNNClassifier`. So are the attributes, without `class_weight_`.

    Args:
        radius: Every row within it votes, and a row at exactly this distance is within it.
        weights: As for `VerifiedKNNClassifier`, but a function is called for each query, on (1, k).
        outlier_label: What `predict` gives where no row is within the radius. None raises a
            ValueError. Otherwise it is a label, or a list with one for each output, or
            "most_frequent" for the class with the most training rows. If several have as many,
            that is a tied vote, in which "nearest" means "lowest".

    Attributes:
        outlier_label_: For each output, the label of an outlier, or None if it has none. Under
            "most_frequent" it is the lowest such class.

    Examples:
        >>> clf = VerifiedRadiusNeighborsClassifier(2, outlier_label="far")
        >>> clf.fit([[0], [1], [5]], ["a", "a", "b"]).decide([[0], [3], [9]]).labels
        ['a', None, None]
    """

    outlier_label_: Any
    _fallbacks: list[list[Any]] | None

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int | None = None,
        p: float | None = 2,
        metric: MetricArgument = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        decimals: int | None = None,
        outlier_label: Any = None,
        on_tie: str = "warn",
        abstain: object = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, p, metric, metric_params, n_jobs, decimals)
        self.radius = radius
        self.weights = weights
        self.outlier_label = outlier_label
        self.on_tie = on_tie
        self.abstain = abstain

    def predict(self, X: ArrayLike | None, *, groups: ArrayLike | None = None) -> Array:
        """Return a class for each query, (m,) or (m, outputs); see `on_tie` and `outlier_label`.

        Args:
            X: The queries (m, d). With None each training row is a query, and is not its own
                neighbour: that is leave-one-out.
            groups: With `X=None`, each training row's group. Its whole group is then left out.
        """
        model = self._snapshot()
        graph, tallies = model._tallies(X, groups)
        outliers, fallback_codes = model._outliers(graph)
        for tally, codes in zip(tallies, fallback_codes, strict=False):
            lowest, nearest, tied = tally.leaders
            lowest[outliers] = nearest[outliers] = min(codes, default=0)
            tied[outliers] = len(codes) > 1
        columns = settle_ties(tallies, model._classes(), self.on_tie, self.abstain)
        for output, codes in enumerate(fallback_codes):
            if not codes:
                labels = with_label(columns[output], model.outlier_label_[output])
                columns[output] = np.where(outliers, labels[-1:], labels[:-1])
        return join_outputs(columns)

    def predict_proba(self, X: ArrayLike | None, *, groups: ArrayLike | None = None) -> Any:
        """Return each class's share of the vote (m, n_classes), or a list with that of each output.

        An outlier's vote goes to its `outlier_label`. If that is not a class, its shares are 0.
        `X` and `groups` are as in `predict`.
        """
        model = self._snapshot()
        graph, tallies = model._tallies(X, groups)
        outliers, fallback_codes = model._outliers(graph)
        outputs = [tally.shares() for tally in tallies]
        for shares, codes in zip(outputs, fallback_codes, strict=False):
            if codes:
                shares[outliers.nonzero()[0][:, None], codes] = 1 / len(codes)
        return one_or_all(outputs)

    def decide(self, X: ArrayLike | None, *, groups: ArrayLike | None = None) -> Any:
        """Return the `Decisions` on the queries, with no tie settled, or a list with each output's.

        An outlier has the label None and no votes, whatever `outlier_label` is. A radius leaves no
        choice of rows, so all is `determined`, unless a function gives one distance two weights.
        `X` and `groups` are as in `predict`.
        """
        model = self._snapshot()
        (starts, rows, distances), tallies = model._tallies(X, groups)
        found = by_query(model.index_.searcher.ids.at(rows), starts), by_query(distances, starts)
        determined, outputs = ~tallies[0].voters.depends_on_order(), []
        for tally, classes in zip(tallies, model._classes(), strict=True):
            outcome = Outcome(tally.winners(), determined, *found, tally)
            outputs.append(decisions_of(outcome, classes))
        return one_or_all(outputs)

    def _label_attributes(self, outputs: list[RowLabels], is_first: bool) -> dict[str, Any]:
        classes, sizes = [it.classes for it in outputs], [it.sizes for it in outputs]
        fallbacks = _outlier_labels(self.outlier_label, classes, sizes)
        lowest = fallbacks and [labels[0] for labels in fallbacks]
        return {"_fallbacks": fallbacks, "outlier_label_": lowest}

    def _tallies(
        self, X: ArrayLike | None, groups: ArrayLike | None
    ) -> tuple[RadiusGraph, list[Tally]]:
        queries = self._queries(X, groups=groups)
        graph = self._within(queries)
        return graph, self._model.tally(queries, graph, self._weighting())

    def _outliers(self, graph: RadiusGraph) -> tuple[Bools, list[list[int]]]:
        """Return a mask of the outliers and, if there are any, their class codes in each output."""
        outliers = np.diff(graph.starts) == 0
        if not outliers.any():
            return outliers, []
        found = describe_outliers(outliers, self.radius)
        if self._fallbacks is None:
            raise ValueError(f"{found} Widen the radius, set outlier_label, or use `decide`.")
        codes = [
            [code for code, label in enumerate(classes.tolist()) if label in labels]
            for classes, labels in zip(self._classes(), self._fallbacks, strict=True)
        ]
        if [] in codes:
            warnings.warn(
                f"{found} Outlier label {self.outlier_label_[codes.index([])]} is not in training "
                "classes, so `predict_proba` gives them 0 for every class.",
                stacklevel=3,
            )
        return outliers, codes

    def _answers(self) -> list[Array]:
        if self.outlier_label_ is None:
            return self._classes()
        return [
            classes
            if self.on_tie == "abstain" and label == self.abstain
            else with_label(classes, label)
            for classes, label in zip(self._classes(), self.outlier_label_, strict=True)
        ]


def _outlier_labels(given: Any, classes: list[Array], sizes: list[Ints]) -> list[list[Any]] | None:
    """Return for each output a list of an outlier's label, or of the classes that tie for it."""
    if given is None:
        return None
    if isinstance(given, str) and given == "most_frequent":
        return [it[n == n.max(initial=0)].tolist() for it, n in zip(classes, sizes, strict=True)]
    several = isinstance(given, list | tuple) or np.ndim(given) > 0
    labels = list(given) if several else [given] * len(classes)
    if len(labels) != len(classes):
        raise ValueError(
            f"outlier_label has {len(labels)} labels, but y has {len(classes)} columns. Give one "
            "label, or one for each column."
        )
    for label, known in zip(labels, classes, strict=True):
        mixed = any(isinstance(label, str) != isinstance(it, str) for it in known[:1].tolist())
        if mixed or not np.isscalar(label):
            raise TypeError(
                f"outlier_label has {brief(label)}, but the classes are labels like "
                f"{brief(known[:1].tolist())[1:-1]}. Give a single label of that type."
            )
    return [[label] for label in labels]
