"""Check class labels and number them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from verified_knn._runtime.arrays import Array, Ints
from verified_knn.engine.internal import column_names, columns_of, require_unmasked


def encode_outputs(y: Any) -> tuple[list[Array], Ints]:
    """`encode_labels` for each column of y. The codes are (n, outputs)."""
    require_unmasked(y, "y")
    given = np.asarray(y)
    if given.ndim != 2 or given.shape[1] < 2:
        classes, codes = encode_labels(y)
        return [classes], codes[:, None]
    encoded = []
    for output, column in enumerate(label_columns(y)):
        try:
            encoded.append(encode_labels(column))
        except ValueError as error:
            raise ValueError(f"In column {output} of y: {error}") from None
    return [classes for classes, _ in encoded], np.column_stack([codes for _, codes in encoded])


def label_columns(y: Any) -> list[Any]:
    """The columns of 2-D labels, each in its own dtype. One dtype for all could change some."""
    if column_names(y):
        return columns_of(y)
    table = np.asarray(y, object if isinstance(y, list | tuple) else None)
    return table.T.tolist() if table.dtype == object else list(table.T)


def encode_labels(y: ArrayLike) -> tuple[Array, Ints]:
    """The sorted classes of one output, and each row's position among them."""
    require_unmasked(y, "y")
    given = np.asarray(y)
    if given.dtype.kind == "U" and isinstance(y, list | tuple):
        _require_present(np.array(y, object).ravel())  # numpy has turned any NaN into "nan"
    if given.ndim == 2 and given.shape[1] > 1:
        raise ValueError(
            f"y has {given.shape[1]} columns, and multi-output labels are not offered here. "
            "Fit on one column at a time."
        )
    # scikit-learn's check takes as long as adding a few rows, and leaves such labels as they are.
    is_plain = given.ndim == 1 and given.dtype.kind in "biuf"
    labels = given if is_plain else column_or_1d(given, warn=True)
    _require_present(labels)
    if labels.dtype.kind in "iu" and len(labels) and 0 <= labels.min() <= labels.max() < 2**16:
        # Small whole numbers, the usual labels, need no sort.
        present = np.bincount(labels.astype(np.intp)) > 0
        return present.nonzero()[0].astype(labels.dtype), (present.cumsum() - 1)[labels]
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    return classes, codes.astype(np.int64)


def encode_declared(classes: ArrayLike) -> Array:
    """The argument `classes`, sorted."""
    # Twice over, or scikit-learn would warn that so many distinct labels may be no classes.
    labels = [*classes, *classes] if isinstance(classes, list | tuple) else np.tile(classes, 2)
    try:
        return encode_labels(labels)[0]
    except ValueError as error:
        raise ValueError(f"In `classes`, read as a y: {error}") from None


def _require_present(labels: Array) -> None:
    if labels.dtype.kind == "f":
        missing = ~np.isfinite(labels)
    else:
        # pandas' NA compares as neither equal nor unequal.
        cells = labels if labels.dtype == object else ()
        missing = np.array([cell is None or str(cell == cell) != "True" for cell in cells], bool)
    if missing.any():
        row = missing.argmax()
        raise ValueError(
            f"y has no label at row {row}: {labels[row]} is None, NaN or infinity. "
            "Label that row or drop it."
        )


def join_classes(known: Array, more: Array, name: str) -> tuple[Array, Ints, Ints]:
    """The sorted classes of both, and the position there of each of `known` and of `more`.

    If `more` has no new class, `known` is returned as it is. Errors call `more` by `name`.
    """
    joined = known
    if len(more) and _family(known) != _family(more):
        raise ValueError(
            f"{name} has labels like {more[:1].tolist()[0]!r}, but the other classes are like "
            f"{known[:1].tolist()[0]!r}. Give labels of one type."
        )
    if known.dtype.kind in "mM":  # their `tolist` depends on the unit
        joined = np.union1d(known, more)
        return joined, joined.searchsorted(known), joined.searchsorted(more)
    wanted = {*known.tolist(), *more.tolist()}
    if len(wanted) > len(known):
        joined = np.union1d(known, more)
        if lost := wanted - set(joined.tolist()):
            raise ValueError(
                f"{name} has dtype {more.dtype} and the other classes {known.dtype}, and no dtype "
                f"holds {min(lost)!r} beside the rest. Give labels of one dtype."
            )
    code_of = {label: code for code, label in enumerate(joined.tolist())}
    old, new = (np.array([code_of[it] for it in side.tolist()], np.int64) for side in (known, more))
    return joined, old, new


def _family(labels: Array) -> str:
    kind = labels.dtype.kind
    return "number" if kind in "biuf" else "text" if kind in "UOT" else kind
