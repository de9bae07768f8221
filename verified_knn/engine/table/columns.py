"""The columns of a data frame from pandas, Polars or Arrow, and their names."""

from typing import Any

import numpy as np

from verified_knn._runtime.arguments import brief
from verified_knn._runtime.arrays import Array


def column_names(values: Any) -> list[Any] | None:
    """None for anything that is not a data frame."""
    if hasattr(type(values), "column_names"):  # Arrow, whose `columns` are the values
        return list(values.column_names)
    names = getattr(values, "columns", None)
    return None if names is None else list(names)


def value_names(values: Any) -> list[Any] | None:
    """The columns that a value for each is meant for: a series like `frame.min()` names them."""
    is_series = hasattr(values, "iloc") and values.ndim == 1
    return list(values.index) if is_series else column_names(values)


def columns_of(frame: Any) -> list[Array]:
    """Each column in its own dtype. Names may repeat, except in Polars."""
    if hasattr(type(frame), "column_names"):
        return [np.asarray(column) for column in frame.columns]
    if hasattr(frame, "iloc"):
        return [np.asarray(column) for _, column in frame.items()]
    return [np.asarray(frame[name]) for name in frame.columns]


def require_same_columns(expected: list[Any] | None, given: list[Any] | None, name: str) -> None:
    """Refuse columns that are named otherwise than the training data's, or in another order."""
    if expected is None or given is None or given == expected or len(given) != len(expected):
        return
    # Other names than text are mostly pandas' own 0, 1, 2, which say nothing unless reordered.
    if all(isinstance(each, str) for each in given + expected) or set(given) == set(expected):
        column = next(j for j in range(len(given)) if given[j] != expected[j])
        raise ValueError(
            f"Column {column} of {name} is {brief(given[column])}, but the training data has "
            f"{brief(expected[column])} there. Give the same columns in the same order."
        )
