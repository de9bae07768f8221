"""The cells and labels of whatever an estimator's `fit` takes, without importing its library."""

from collections.abc import Iterable, Mapping
from typing import Any


def rows_of(X: Any) -> list[Any]:
    """A frame is read by columns: its own conversion would round long integers beside floats."""
    if hasattr(type(X), "column_names"):  # Arrow
        columns = X.columns
    elif hasattr(X, "columns"):
        columns = [c for _, c in X.items()] if hasattr(X, "iloc") else [X[c] for c in X.columns]
    else:
        return [_as_list(row) for row in _as_array(X)]
    return list(zip(*map(_as_array, columns), strict=True))


def labels_of(y: Any) -> list[Any]:
    """The labels of a sequence, or of a table with one column."""
    labels = []
    for row, label in enumerate(_as_array(y)):
        is_row = isinstance(label, list | tuple) or getattr(label, "ndim", None) == 1
        if is_row and len(label) == 1:
            [label] = label
        if hasattr(label, "filled"):
            raise ValueError(f"The label of row {row} is masked.")
        labels.append(label)
    return labels


def _as_list(row: Any) -> Any:
    """What is no sequence of cells stays as it is, to be refused."""
    return list(row) if isinstance(row, Iterable) and not isinstance(row, Mapping) else row


def _as_array(values: Any) -> Any:
    if hasattr(values, "toarray"):
        return values.toarray()
    is_masked_array = hasattr(type(values), "filled")  # which must keep its mask, to be refused
    return values.__array__() if hasattr(values, "__array__") and not is_masked_array else values
