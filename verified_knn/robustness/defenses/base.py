"""What the defenses share: each fits a plain model on a changed training set, and defers to it."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from verified_knn._runtime.arrays import Array, Floats
from verified_knn.engine.internal import Schema, Table, column_names, read_training
from verified_knn.estimators import VerifiedKNNClassifier
from verified_knn.estimators.labels import encode_labels
from verified_knn.estimators.storage import VersionedPickle
from verified_knn.estimators.ties import accuracy
from verified_knn.robustness.adapters import require_supported
from verified_knn.robustness.adapters.base import reads_decimals


def gives_probabilities(defense: "Defense") -> bool:
    estimator = getattr(defense, "estimator", None)
    return estimator is None or hasattr(estimator, "predict_proba")


class Defense(VersionedPickle, ClassifierMixin, BaseEstimator):
    """A classifier whose answers are those of `defended_model_`.

    That model is fitted on a plain array, and may have seen fewer classes than `classes_` lists.
    """

    classes_: NDArray[Any]
    defended_model_: Any
    _columns: list[Any] | None = None  # scikit-learn records only some frames' names

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the class of each row of `X`."""
        queries = self._queries(X)
        return np.asarray(self.defended_model_.predict(queries))

    @available_if(gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the probability of each class at each row of `X`, or 0 if it was removed."""
        queries = self._queries(X)
        probabilities = np.zeros((len(queries), len(self.classes_)))
        columns = np.searchsorted(self.classes_, self.defended_model_.classes_)
        probabilities[:, columns] = self.defended_model_.predict_proba(queries)
        return probabilities

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the share of the rows of `X` for which `predict` gives the label in `y`.

        An abstention counts as wrong. `sample_weight` gives each row's weight in that share.
        """
        return accuracy(y, self.predict(X), self.classes_, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True  # by making it dense
        return tags

    def _finish_fit(self, model: Any, X: ArrayLike, labels: NDArray[Any]) -> Self:
        """Store `model`, and the training set's columns and classes, as the last step of `fit`.

        Nothing is stored earlier, so a fit that fails leaves the previous one whole.
        """
        validate_data(self, X, skip_check_array=True)  # records the columns and their names
        self.classes_, self.defended_model_ = np.unique(labels), model
        self._columns = column_names(X)
        return self

    def _queries(self, X: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self, "defended_model_")
        validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=False)
        schema = Schema(self.n_features_in_, None, self._columns, reads_decimals(self))
        return schema.read(X, estimator=self).values


def fit_copy(estimator: Any, X: NDArray[Any], y: NDArray[Any], **options: Any) -> Any:
    """Fit a copy of `estimator`, or Euclidean 1-NN in place of None."""
    # Many classifiers refuse a single class, and on one class they could only answer as 1-NN does.
    if estimator is None or len(np.unique(y)) == 1:
        return VerifiedKNNClassifier(1).fit(X, y)
    return clone(estimator).fit(X, y, **options)


def training_set(
    X: Any, y: ArrayLike, decimals: int | None = None, estimator: Any = None
) -> tuple[Table, Array]:
    """Check X and y, and return the rows as a table and a label for each.

    `estimator` is the model that will be fitted on them, which decides how decimals are read.
    """
    require_supported(estimator)
    table = read_training(X, decimals, reads_decimals(estimator))
    if y is None:
        raise ValueError("A defense requires y to be passed, but the target y is None.")
    classes, codes = encode_labels(y)
    if len(codes) != len(table):
        raise ValueError(f"X has {len(table)} rows, but y has {len(codes)} labels.")
    return table, classes[codes]
