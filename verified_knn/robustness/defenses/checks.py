"""The checks of arguments that the defenses share."""

import math
from numbers import Real
from typing import Any

from numpy.typing import ArrayLike, NDArray

from verified_knn.engine.arguments import brief
from verified_knn.engine.values import TRAINING, as_table
from verified_knn.estimators.labels import encode_labels


def check_number(name: str, value: Any, high: float = math.inf, *, zero: bool = True) -> float:
    """Return `value` as a float, if it is finite and lies between 0 and `high`."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not 0 <= value <= high or value == math.inf or (value == 0 and not zero):
        lower = "at least 0" if zero else "above 0"
        upper = f" and at most {high:g}" if high < math.inf else ""
        raise ValueError(f"{name} is {brief(value)}, but must be a finite number {lower}{upper}.")
    return float(value)


def training_set(
    X: ArrayLike, y: ArrayLike, as_written: bool = False
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The points, with their values exactly as given, and one class label for each."""
    points = as_table(X, TRAINING, as_written)
    if y is None:
        raise ValueError("A defense requires y to be passed, but the target y is None.")
    classes, codes = encode_labels(y)
    if len(codes) != len(points):
        raise ValueError(f"X has {len(points)} rows, but y has {len(codes)} labels.")
    if len(points) == 0:
        raise ValueError(f"The training data is empty: it has 0 rows (shape={points.shape}).")
    return points, classes[codes]
