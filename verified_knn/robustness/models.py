"""One way to ask any fitted classifier for its answer. A tied vote is no answer."""

from importlib.util import find_spec
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from verified_knn.engine.columns import column_names, require_same_columns
from verified_knn.engine.decimals import to_units
from verified_knn.engine.values import QUERIES, TRAINING, as_table, exact, fits_double
from verified_knn.robustness.norms import Floats

Codes: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]

TIED = -1
_VOTERS = (KNeighborsClassifier, DecisionTreeClassifier, RandomForestClassifier)


def unwrap(model: Any) -> Any:
    """The plain model that answers for a fitted defense; any other model as it is."""
    while hasattr(model, "defended_model_"):
        model = model.defended_model_
    return model


def reads_decimals(model: Any) -> bool:
    """Whether this model, or one that it wraps, reads its input as decimals."""
    if getattr(model, "decimals", None) is not None:
        return True
    return getattr(model, "estimator", None) is not None and reads_decimals(model.estimator)


def fitted_columns(model: Any) -> list[Any] | None:
    """The column names of the data frame that `model` was fitted on, if it was one."""
    if hasattr(model, "feature_names_in_"):
        return list(model.feature_names_in_)
    return getattr(getattr(model, "index_", model), "_columns", None)


def checked_queries(model: Any, Q: Any, name: str = QUERIES) -> NDArray[Any]:
    """`Q` as a table of finite numbers, with the columns that `model` was fitted on."""
    if hasattr(model, "__sklearn_tags__"):
        check_is_fitted(model)
    table = as_table(Q, name, reads_decimals(model))
    width = getattr(model, "n_features_in_", table.shape[1])
    if table.shape[1] != width:
        raise ValueError(
            f"Found {table.shape[1]} columns in {name}, but the model was fitted on {width}."
        )
    require_same_columns(fitted_columns(model), column_names(Q), name)
    return table


def as_queries(model: Any, Q: Any, name: str = QUERIES) -> Floats:
    """`checked_queries` as doubles."""
    table = checked_queries(model, Q, name)
    return _as_doubles(table, getattr(unwrap(model), "decimals", None), name)


def answers(model: Any, Z: Floats) -> Codes:
    """The model's answer at each row of `Z`: an index into `classes_`, or `TIED`."""
    if len(Z) == 0:
        return np.empty(0, np.intp)
    inner = unwrap(model)
    if inner is not model:  # which may have lost a class
        codes = answers(inner, Z)
        return np.where(codes == TIED, TIED, _codes_of(model, inner.classes_)[codes])
    table = _with_column_names(model, Z)
    if hasattr(model, "decide"):
        return np.asarray(model.decide(table).codes, np.intp)
    if not hasattr(model, "predict_proba"):
        return _codes_of(model, model.predict(table))
    votes = np.asarray(model.predict_proba(table))
    tied = (votes == votes.max(axis=1, keepdims=True)).sum(axis=1) > 1
    codes = np.where(tied, TIED, votes.argmax(axis=1))
    # Other models may calibrate their probabilities away from what they predict. They are not
    # asked about a tie, at which one of ours in a pipeline would warn, abstain or raise.
    if not isinstance(model, _VOTERS) and not tied.all():
        codes[~tied] = _codes_of(model, model.predict(table[~tied]))
    return codes


def changed(model: Any, Z: Floats, original: Codes | int) -> Flags:
    """Whether the vote at each row of `Z` is tied, or goes to another class than `original`."""
    codes = answers(model, Z)
    return np.asarray((codes != original) | (codes == TIED))


def labels_of(model: Any, codes: Codes) -> list[Any]:
    """The class that each code stands for, and None for a tied vote."""
    classes = np.asarray(model.classes_).tolist()
    return [None if code == TIED else classes[code] for code in codes]


def training_set(model: Any) -> tuple[Floats, Codes]:
    """The rows of a k-NN classifier as doubles, and each one's index into `classes_`."""
    if isinstance(model, KNeighborsClassifier):  # which has no public name for them
        return _as_doubles(as_table(model._fit_X, TRAINING), None, TRAINING), model._y
    index = model.index_
    return _as_doubles(index.data, index.decimals, TRAINING), model.label_codes_


def _as_doubles(table: NDArray[Any], decimals: int | None, name: str) -> Floats:
    if decimals is not None:
        table = to_units(table, decimals, name)
    if not fits_double(table):
        for (row, column), value in np.ndenumerate(table):
            if not -(2**1023) < exact(value) < 2**1023 or exact(value) != float(value):
                places = "" if decimals is None else f" in units of decimals={decimals}"
                raise ValueError(
                    f"Found {value}{places} in {name}, at row {row}, column {column}, which "
                    "float64 cannot hold, and perturbed points are float64. Subtract an offset "
                    "from that column, or round it."
                )
    doubles = np.ascontiguousarray(table, np.float64)
    return doubles if decimals is None else doubles / 10.0**decimals


def _codes_of(model: Any, labels: Any) -> Codes:
    code_of = {label: code for code, label in enumerate(np.asarray(model.classes_).tolist())}
    return np.array([code_of[label] for label in np.asarray(labels).tolist()], np.intp)


def _with_column_names(model: Any, Z: Floats) -> Any:
    """A model fitted on a data frame warns of a bare array, and a pipeline may refuse one."""
    if not hasattr(model, "feature_names_in_") or find_spec("pandas") is None:
        return Z
    import pandas as pd

    return pd.DataFrame(Z, columns=model.feature_names_in_, copy=False)
