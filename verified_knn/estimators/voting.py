"""What the two classifiers share: their labels, in one output or several, and their ties."""

from fractions import Fraction
from functools import reduce
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from verified_knn._runtime.arguments import brief, require_choice
from verified_knn._runtime.arrays import Array, Ints
from verified_knn.engine.internal import Leaders, Model, RowClasses, require_unmasked
from verified_knn.estimators.base import NeighborsEstimator, Weights, weighting
from verified_knn.estimators.changes import has_points
from verified_knn.estimators.labels import encode_declared, encode_outputs, label_columns
from verified_knn.estimators.row_labels import RowLabels
from verified_knn.estimators.ties import ON_TIE, choose_labels, is_right, report_ties, share_right


class _LabelCodes:
    """`label_codes_` after a change, which is quicker for not writing them out. A fit sets them."""

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is None:
            return self
        model = model._snapshot()
        if not hasattr(model, "index_"):
            raise AttributeError(f"This {type(model).__name__} has no label_codes_ before a fit.")
        if "codes" not in model._cache:
            codes = np.column_stack([it.codes for it in model._row_labels]).astype(np.int64)
            model._cache["codes"] = codes[:, 0] if codes.shape[1] == 1 else codes
        return model._cache["codes"]


class NeighborsClassifier(ClassifierMixin, NeighborsEstimator):
    """Inside, there is always a list of outputs. The user sees a list only if y had several."""

    weights: Weights
    on_tie: str
    abstain: object
    _derived: ClassVar[tuple[str, ...]] = ("_changing", "_row_labels", "_cache")
    label_codes_ = _LabelCodes()

    @available_if(has_points)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: Any = None) -> Self:
        """Add a copy of the rows X and their labels, under the next ids. The first call fits.

        A new label joins `classes_`, and a class leaves it with its last row.

        Args:
            classes: Labels that stay in `classes_` even with no row, so that the columns of
                `predict_proba` stay put; for several outputs, a list of such lists. They must
                include those of y, and they replace the `classes` of any earlier call.
        """
        with self._change() as draft:
            if hasattr(draft, "index_"):
                draft._add_examples(X, y, classes)
            else:
                draft._fit_examples(X, y, classes)
        return self

    def score(
        self, X: ArrayLike | None, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """The share of queries for which `predict` gives y, in every output.

        An abstention counts as wrong.
        """
        model = self._snapshot()
        predicted, answers = model.predict(X), model._answers()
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

    def __getstate__(self) -> dict[str, Any]:
        model = self._snapshot()
        state = super(NeighborsClassifier, model).__getstate__()
        if hasattr(model, "index_"):
            state["fitted"]["label_codes_"] = model.label_codes_
            if any(labels.declared.any() for labels in model._row_labels):
                state["fitted"]["_declared"] = [labels.declared for labels in model._row_labels]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if hasattr(self, "index_"):
            classes = self._classes()
            codes = self.label_codes_.reshape(-1, len(classes)).T
            declared = self.__dict__.pop("_declared", [None] * len(classes))
            outputs = list(map(RowLabels.of, classes, codes, declared))
            self._store_labels(outputs, {"label_codes_": self.label_codes_})

    def _fit_examples(self, X: ArrayLike, y: ArrayLike, declared: Any = None) -> None:
        classes, codes = self._read_labels(y)
        outputs = _declare(list(map(RowLabels.of, classes, codes.T)), classes, declared)
        attributes = self._label_attributes(outputs, is_first=True)
        self._fit_index(X, codes)
        self._store_labels(outputs, attributes)
        if declared is None:
            self.label_codes_ = codes[:, 0] if len(classes) == 1 else codes

    def _add_examples(self, X: ArrayLike, y: ArrayLike, declared: Any) -> None:
        classes, codes = self._read_labels(y)
        self._add_rows(X, codes)
        if len(classes) != len(self._row_labels):
            raise ValueError(
                f"y has {len(classes)} columns, but the labels so far have {len(self._row_labels)}."
            )
        outputs = list(map(RowLabels.with_rows, self._named_labels(), classes, codes.T))
        outputs = _declare(outputs, classes, declared)
        self._store_labels(outputs, self._label_attributes(outputs, is_first=False))

    def _drop_targets(self, positions: Ints) -> None:
        outputs = [labels.without(positions) for labels in self._named_labels()]
        self._store_labels(outputs, self._label_attributes(outputs, is_first=False))

    def _named_labels(self) -> list[RowLabels]:
        """Someone may have renamed the classes."""
        pairs = zip(self._row_labels, self._classes(), strict=True)
        return [labels._replace(classes=classes) for labels, classes in pairs]

    def _read_labels(self, y: ArrayLike) -> tuple[list[Array], Ints]:
        """Each output's classes, and the codes (n, outputs)."""
        require_choice("on_tie", self.on_tie, ON_TIE)
        weighting(self.weights, self.metric)
        self._require_target(y)
        return encode_outputs(y)

    def _label_attributes(self, outputs: list[RowLabels], is_first: bool) -> dict[str, Any]:
        """The subclass's own fitted attributes, for these labels."""
        raise NotImplementedError

    def _store_labels(self, outputs: list[RowLabels], attributes: dict[str, Any]) -> None:
        """End a fit or a change."""
        self.__dict__.pop("label_codes_", None)
        self.__dict__.update(attributes)
        self._row_labels, self.classes_ = outputs, one_or_all([it.classes for it in outputs])
        # What is derived from this state when first needed. Its snapshots share it.
        self._cache: dict[str, Any] = {}

    @property
    def _model(self) -> Model:
        model: Model | None = self._cache.get("model")
        if model is None:
            pairs = zip(self._row_labels, self._class_weights(), strict=True)
            outputs = [RowClasses(it.codes, len(it.classes), weights) for it, weights in pairs]
            model = self._cache["model"] = Model(self.index_.searcher, outputs)
        return model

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


def _declare(outputs: list[RowLabels], of_y: list[Array], declared: Any) -> list[RowLabels]:
    """Apply the argument `classes` of `partial_fit`, for a y that has the classes `of_y`."""
    if declared is None:
        return outputs
    lists = list(declared) if len(outputs) > 1 and np.iterable(declared) else [declared]
    if len(lists) != len(outputs) or any(np.ndim(labels) != 1 for labels in lists):
        each = f" for each of the {len(outputs)} columns of y" * (len(outputs) > 1)
        raise ValueError(f"classes must be a list of labels{each}, but is {brief(declared)}.")
    result = []
    for labels, used, given in zip(outputs, of_y, lists, strict=True):
        classes = encode_declared(given)
        result.append(labels.declaring(classes))
        if len(unlisted := used[~np.isin(used, classes)]):
            raise ValueError(
                f"y has the label {unlisted.tolist()[0]!r}, which is not in `classes`."
            )
    return result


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
