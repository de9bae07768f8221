"""What the two classifiers share: their labels, in one output or several, and their ties."""

from fractions import Fraction
from functools import reduce
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from verified_knn.engine.internal import (
    Array,
    Ints,
    LabeledIndex,
    Leaders,
    MultiOutputIndex,
    require_choice,
    require_unmasked,
)
from verified_knn.estimators.base import NeighborsEstimator, Weights, weighting
from verified_knn.estimators.labels import encode_outputs, label_columns
from verified_knn.estimators.ties import ON_TIE, choose_labels, is_right, report_ties, share_right


class NeighborsClassifier(ClassifierMixin, NeighborsEstimator):
    """Inside, there is always a list of outputs. The user sees a list only if y had several."""

    weights: Weights
    on_tie: str
    abstain: object
    _derived: ClassVar[tuple[str, ...]] = ("_labeled",)

    def score(
        self, X: ArrayLike | None, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """The share of queries for which `predict` gives y, in every output.

        An abstention counts as wrong.
        """
        predicted, answers = self.predict(X), self._answers()
        if predicted.ndim == 1:
            return share_right([is_right(y, predicted, answers[0])], sample_weight)
        require_unmasked(y, "y")
        if np.shape(y) != predicted.shape:
            raise ValueError(f"y has shape {np.shape(y)}, but the predictions {predicted.shape}.")
        right = map(is_right, label_columns(y), predicted.T, answers)
        return share_right(list(right), sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if hasattr(self, "index_"):
            self._label_index()

    def _read_labels(self, y: ArrayLike) -> tuple[list[Array], Ints]:
        """Begin a fit: each output's classes, and the codes (n, outputs)."""
        require_choice("on_tie", self.on_tie, ON_TIE)
        weighting(self.weights)
        self._require_target(y)
        return encode_outputs(y)

    def _store_labels(self, classes: list[Array], codes: Ints) -> None:
        """End a fit."""
        self.classes_ = one_or_all(classes)
        self.label_codes_ = codes[:, 0] if len(classes) == 1 else codes
        self._label_index()

    def _label_index(self) -> None:
        classes, searcher = self._classes(), self.index_.searcher
        codes = self.label_codes_.reshape(-1, len(classes)).T
        outputs = zip(codes, map(len, classes), self._class_weights(), strict=True)
        self._labeled = MultiOutputIndex([LabeledIndex(searcher, *output) for output in outputs])

    def _classes(self) -> list[Array]:
        return self.classes_ if isinstance(self.classes_, list) else [self.classes_]

    def _class_weights(self) -> list[list[Fraction]] | list[None]:
        return [None] * len(self._classes())

    def _answers(self) -> list[Array]:
        """For each output, the labels that `predict` can give without abstaining."""
        return self._classes()

    def _settle(self, outputs: list[Leaders]) -> list[Array]:
        """Each output's labels, with one warning or error for all their ties."""
        require_choice("on_tie", self.on_tie, ON_TIE)
        report_ties(reduce(np.logical_or, [leaders.tied for leaders in outputs]), self.on_tie)
        return [
            choose_labels(leaders, classes, self.on_tie, self.abstain)
            for leaders, classes in zip(outputs, self._classes(), strict=True)
        ]


def one_or_all(outputs: list[Any]) -> Any:
    return outputs[0] if len(outputs) == 1 else outputs


def join_outputs(columns: list[Array]) -> Array:
    """(m,) for one output, and otherwise (m, outputs), in a dtype that changes no label."""
    if len(columns) == 1:
        return columns[0]
    joined = np.column_stack([column.astype(object) for column in columns])
    if len({column.dtype.kind in "biuf" for column in columns}) > 1:
        return joined
    plain = np.column_stack(columns)
    return plain if ((plain == joined) | (plain != plain)).all() else joined


def labels_of(codes: Ints, classes: Array) -> list[Any]:
    """The class of each code, and None for -1."""
    labels: list[Any] = np.array([*classes.tolist(), None], object)[codes].tolist()
    return labels
