"""A classifier's labels: checking and numbering them, keeping them by row, and weighing classes."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from verified_knn._runtime.arguments import brief, is_nonnegative
from verified_knn._runtime.arrays import Array, Bools, Ints
from verified_knn.engine.internal import column_names, columns_of, exact, require_unmasked
from verified_knn.estimators.base import without_rows

# Beyond this the shares of a vote, which are doubles, could lose a whole class to underflow.
_WIDEST_RATIO = 10**100


def encode_outputs(y: Any) -> tuple[list[Array], Ints]:
    """Return the sorted classes of each column of y, and the rows' codes (n, outputs)."""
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
    """Return the columns of 2-D labels in their own dtypes, since a common one may change some."""
    if column_names(y):
        return columns_of(y)
    table = np.asarray(y, object if isinstance(y, list | tuple) else None)
    return table.T.tolist() if table.dtype == object else list(table.T)


def encode_labels(y: ArrayLike) -> tuple[Array, Ints]:
    """Check one output's labels. Return its sorted classes, and each row's position among them."""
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
    """Check the argument `classes` of `partial_fit`, and return its labels sorted."""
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
    """Return the sorted union of two sets of classes, and the positions there of each set.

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


class RowLabels(NamedTuple):
    """The class of each training row in one output, as rows come and go. No array is written to.

    Attributes:
        classes: The sorted labels of the rows, and the declared ones.
        codes: Each row's position in `classes`. A change copies them, so their dtype is narrow.
        sizes: How many rows each class has.
        declared: The classes that `partial_fit` was told of, which stay without a row.
    """

    classes: Array
    codes: Array
    sizes: Ints
    declared: Bools

    @classmethod
    def of(cls, classes: Array, codes: Array, declared: Bools | None = None) -> Self:
        sizes = np.bincount(codes, minlength=len(classes))
        declared = np.zeros(len(classes), bool) if declared is None else declared
        return cls(classes, _narrow_codes(codes, len(classes)), sizes, declared)

    def with_rows(self, classes: Array, codes: Ints) -> Self:
        """Return the labels with more rows at the end, whose `codes` index these `classes`."""
        labels, theirs = self._with_classes(classes, "y")
        added = _narrow_codes(theirs[codes], len(labels.classes))
        sizes = labels.sizes + np.bincount(added, minlength=len(labels.classes))
        return labels._replace(codes=np.concatenate([labels.codes, added]), sizes=sizes)

    def without(self, positions: Ints) -> Self:
        """Return the labels without the rows at these rising positions."""
        sizes = self.sizes - np.bincount(self.codes[positions], minlength=len(self.classes))
        return self._replace(codes=without_rows(self.codes, positions), sizes=sizes)._tidy()

    def declaring(self, classes: Array) -> Self:
        """Return the labels with `classes` in place of those that were declared before."""
        labels, theirs = self._with_classes(classes, "classes")
        return labels._replace(declared=np.isin(np.arange(len(labels.classes)), theirs))._tidy()

    def _with_classes(self, more: Array, name: str) -> tuple[Self, Ints]:
        """Return the labels with the classes `more` joined in, and the code of each of those."""
        classes, ours, theirs = join_classes(self.classes, more, name)
        if len(classes) == len(self.classes):
            return self, theirs
        sizes, declared = np.zeros(len(classes), np.int64), np.zeros(len(classes), bool)
        sizes[ours], declared[ours] = self.sizes, self.declared
        codes = _narrow_codes(ours, len(classes))[self.codes]
        return type(self)(classes, codes, sizes, declared), theirs

    def _tidy(self) -> Self:
        """Return the labels without the classes that have no row and were not declared."""
        stays = (self.sizes > 0) | self.declared
        if stays.all():
            return self
        classes = self.classes[stays]
        if classes.dtype.kind in "US":  # its width would tell the length of a forgotten label
            classes = np.array(classes.tolist())
        codes = _narrow_codes(stays.cumsum() - stays, len(classes))[self.codes]
        return type(self)(classes, codes, self.sizes[stays], self.declared[stays])


def _narrow_codes(codes: Array, n_classes: int) -> Array:
    return codes.astype(np.min_scalar_type(n_classes))


def class_weights(
    class_weight: Any, classes: list[Array], sizes: list[Ints], check_keys: bool
) -> list[list[Fraction]]:
    """Return the exact weight of each class of each output, from the argument `class_weight`.

    `sizes` counts each class's rows. With `check_keys`, a key that may be misspelt is refused.
    """
    if isinstance(class_weight, str) and class_weight == "balanced":
        return list(map(_balanced_weights, sizes))
    given = [class_weight] if isinstance(class_weight, Mapping) else class_weight
    if not isinstance(given, list | tuple) or not all(isinstance(it, Mapping) for it in given):
        raise ValueError(
            f"class_weight={brief(class_weight)} is not offered. Use None, 'balanced' or a dict "
            "from class to weight."
        )
    if len(given) != len(classes):
        raise ValueError(
            f"class_weight needs a dict for each of the {len(classes)} columns of y, in a list, "
            f"but has {len(given)}."
        )
    return [_listed_weights(*pair, check_keys) for pair in zip(given, classes, strict=True)]


def _balanced_weights(sizes: Ints) -> list[Fraction]:
    """Return weights under which the classes weigh alike. A class with no rows gets 1."""
    total, present = int(sizes.sum()), int(np.count_nonzero(sizes))
    return [Fraction(total, present * size) if size else Fraction(1) for size in sizes.tolist()]


def _listed_weights(given: Mapping[Any, Any], classes: Array, check_keys: bool) -> list[Fraction]:
    labels = classes.tolist()
    for label, weight in given.items():
        if not is_nonnegative(weight) or weight in (0, math.inf):
            raise ValueError(
                f"class_weight gives {brief(weight)} to class {label!r}, but a weight must be a "
                "finite number above 0. To leave a class out, drop its rows."
            )
    # A fold may lack a class, so a spare key is an error only where it could be a misspelling.
    spare, unlisted = given.keys() - set(labels), [it for it in labels if it not in given]
    if check_keys and spare and unlisted:
        raise ValueError(
            f"class_weight has {min(map(repr, spare))}, which is not a class of y, and lacks the "
            f"class {unlisted[0]!r}. Correct the key, or list every class."
        )
    weights = [Fraction(exact(given.get(label, 1))) for label in labels]
    if max(weights) > _WIDEST_RATIO * min(weights):
        raise ValueError(
            f"class_weight makes class {labels[weights.index(max(weights))]!r} over 1e100 times as "
            f"heavy as class {labels[weights.index(min(weights))]!r}. Use a smaller ratio."
        )
    return weights
