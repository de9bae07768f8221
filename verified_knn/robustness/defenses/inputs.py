"""The training set of a defense."""

from typing import Any

from numpy.typing import ArrayLike

from verified_knn.engine.internal import Array, Table, read_training
from verified_knn.estimators.labels import encode_labels
from verified_knn.robustness.adapters import require_supported
from verified_knn.robustness.adapters.base import reads_decimals


def training_set(
    X: Any, y: ArrayLike, decimals: int | None = None, estimator: Any = None
) -> tuple[Table, Array]:
    """The rows, and one class label for each. `estimator` is what will be fitted on them."""
    require_supported(estimator)
    table = read_training(X, decimals, reads_decimals(estimator))
    if y is None:
        raise ValueError("A defense requires y to be passed, but the target y is None.")
    classes, codes = encode_labels(y)
    if len(codes) != len(table):
        raise ValueError(f"X has {len(table)} rows, but y has {len(codes)} labels.")
    return table, classes[codes]
