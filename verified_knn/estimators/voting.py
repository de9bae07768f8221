"""What the two classifiers share: their labels, in one output or several, and their ties."""

from fractions import Fraction
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from verified_knn._runtime.arguments import brief, require_choice
from verified_knn._runtime.arrays import Array, Ints
from verified_knn.engine.internal import Model, RowClasses
from verified_knn.estimators.base import (
    SupervisedEstimator,
    has_points,
)
from verified_knn.estimators.labels import RowLabels, encode_declared, encode_outputs
from verified_knn.estimators.ties import (
    ON_TIE,
    accuracy,
)


class NeighborsClassifier(ClassifierMixin, SupervisedEstimator):
    """The base of the classifiers. It keeps a list of outputs, even if y had only one."""

    on_tie: str
    abstain: object
    _derived: ClassVar[tuple[str, ...]] = ("_changing", "_row_labels", "_cache")

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Index the training rows. Each keeps its own label, even if another row is equal to it.

        Args:
            X: The rows (n, d), which are copied.
            y: Their labels (n,), or (n, outputs) for several outputs, such as a 0 or 1 for each of
                many labels.
        """
        self._fit_examples(X, y)
        return self

    @available_if(has_points)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: Any = None) -> Self:
        """Add training rows under the next ids. The first call is `fit`.

        A new label joins `classes_`, and a class leaves it with its last row.

        Args:
            X: The rows to add (m, d), which are copied.
            y: Their labels, as for `fit`.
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
        """Return the share of queries that `predict` gets right, in every output.

        Args:
            X: The queries (m, d), or None for leave-one-out.
            y: Their true labels. An abstention counts as wrong.
            sample_weight: (m,) How much each query counts.
        """
        model = self._snapshot()
        return accuracy(y, model.predict(X), one_or_all(model._answers()), sample_weight)

    @property
    def label_codes_(self) -> Any:
        # Made when first read, since writing them out would slow every change.
        model = self._snapshot()
        if not hasattr(model, "index_"):
            raise AttributeError(f"This {type(model).__name__} has no label_codes_ before a fit.")
        if "codes" not in model._cache:
            codes = np.column_stack([it.codes for it in model._row_labels]).astype(np.int64)
            model._cache["codes"] = codes[:, 0] if codes.shape[1] == 1 else codes
        return model._cache["codes"]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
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
            codes = self.__dict__.pop("label_codes_").reshape(-1, len(classes)).T
            declared = self.__dict__.pop("_declared", [None] * len(classes))
            self._store_labels(list(map(RowLabels.of, classes, codes, declared)), {})

    def _fit_examples(self, X: ArrayLike, y: ArrayLike, declared: Any = None) -> None:
        classes, codes = self._read_labels(y)
        outputs = _declare(list(map(RowLabels.of, classes, codes.T)), classes, declared)
        attributes = self._label_attributes(outputs, is_first=True)
        self._fit_index(X, codes)
        self._store_labels(outputs, attributes)

    def _add_examples(self, X: ArrayLike, y: ArrayLike, declared: Any = None) -> None:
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
        """Return each output's labels under `classes_` as it is now, which a caller may rename."""
        pairs = zip(self._row_labels, self._classes(), strict=True)
        return [labels._replace(classes=classes) for labels, classes in pairs]

    def _read_labels(self, y: ArrayLike) -> tuple[list[Array], Ints]:
        """Check y, and return each output's classes and the rows' codes (n, outputs)."""
        require_choice("on_tie", self.on_tie, ON_TIE)
        self._check_weights_and_target(y)
        return encode_outputs(y)

    def _label_attributes(self, outputs: list[RowLabels], is_first: bool) -> dict[str, Any]:
        """Return the subclass's fitted attributes for these labels. `is_first` is True in a fit."""
        raise NotImplementedError

    def _store_labels(self, outputs: list[RowLabels], attributes: dict[str, Any]) -> None:
        """Store the labels and the attributes that follow from them, to end a fit or a change."""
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
        """Return, for each output, the labels that `predict` can give without abstaining."""
        return self._classes()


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
    """Return the only output by itself, or the list if there are several."""
    return outputs[0] if len(outputs) == 1 else outputs


def join_outputs(columns: list[Array]) -> Array:
    """Return one column as it is, or several as (m, outputs) in a dtype that changes no label."""
    if len(columns) == 1:
        return columns[0]
    joined = np.column_stack([column.astype(object) for column in columns])
    if len({column.dtype.kind in "biuf" for column in columns}) > 1:
        return joined
    plain = np.column_stack(columns)
    return plain if ((plain == joined) | (plain != plain)).all() else joined


def labels_of(codes: Ints, classes: Array) -> list[Any]:
    """Return the class of each code, and None for -1."""
    labels: list[Any] = np.array([*classes.tolist(), None], object)[codes].tolist()
    return labels
