"""The classes of a classifier's rows in one output, as rows come and go."""

from typing import NamedTuple, Self

import numpy as np

from verified_knn._runtime.arrays import Array, Bools, Ints
from verified_knn.estimators.changes import without_rows
from verified_knn.estimators.labels import join_classes


class RowLabels(NamedTuple):
    """No array is ever written to.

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
        return cls(classes, _narrow(codes, len(classes)), sizes, declared)

    def with_rows(self, classes: Array, codes: Ints) -> Self:
        """With more rows at the end, whose codes are positions in these `classes`."""
        labels, theirs = self._with_classes(classes, "y")
        added = _narrow(theirs[codes], len(labels.classes))
        sizes = labels.sizes + np.bincount(added, minlength=len(labels.classes))
        return labels._replace(codes=np.concatenate([labels.codes, added]), sizes=sizes)

    def without(self, positions: Ints) -> Self:
        sizes = self.sizes - np.bincount(self.codes[positions], minlength=len(self.classes))
        return self._replace(codes=without_rows(self.codes, positions), sizes=sizes)._tidy()

    def declaring(self, classes: Array) -> Self:
        """With these in place of the classes that were declared before."""
        labels, theirs = self._with_classes(classes, "classes")
        return labels._replace(declared=np.isin(np.arange(len(labels.classes)), theirs))._tidy()

    def _with_classes(self, more: Array, name: str) -> tuple[Self, Ints]:
        classes, ours, theirs = join_classes(self.classes, more, name)
        if len(classes) == len(self.classes):
            return self, theirs
        sizes, declared = np.zeros(len(classes), np.int64), np.zeros(len(classes), bool)
        sizes[ours], declared[ours] = self.sizes, self.declared
        codes = _narrow(ours, len(classes))[self.codes]
        return type(self)(classes, codes, sizes, declared), theirs

    def _tidy(self) -> Self:
        """Without the classes that have no row and were not declared."""
        stays = (self.sizes > 0) | self.declared
        if stays.all():
            return self
        classes = self.classes[stays]
        if classes.dtype.kind in "US":  # its width would tell the length of a forgotten label
            classes = np.array(classes.tolist())
        codes = _narrow(stays.cumsum() - stays, len(classes))[self.codes]
        return type(self)(classes, codes, self.sizes[stays], self.declared[stays])


def _narrow(codes: Array, n_classes: int) -> Array:
    return codes.astype(np.min_scalar_type(n_classes))
