"""A classifier that reads its points as written, seen in the whole units of its index."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from verified_knn._runtime.arrays import Floats
from verified_knn.engine.internal import Table, UnitMap, exact
from verified_knn.estimators import VerifiedKNNClassifier

_DIGITS = 13  # of a column's largest value, which leaves a double room for examples farther out


class UnitView:
    """Each number x of a point reaches the classifier as x * factor - shift, with no rounding.

    Without `factors` and `shifts`, it reaches the classifier as it is.

    Attributes:
        denominator: How many units make 1 in the classifier's input.
        steps: (d,) A grid for examples, on which a double stands for the decimal that it prints as.
    """

    def __init__(
        self,
        model: VerifiedKNNClassifier,
        factors: Sequence[int | Fraction] = (),
        shifts: Sequence[int | Fraction] = (),
    ) -> None:
        self._model = model
        self._table: Table = model.index_.searcher.table
        width, unit = self._table.shape[1], self._table.denominator or 1
        self.denominator: int = unit
        self.factors = factors or [1] * width
        slopes, offsets = [x * unit for x in self.factors], [x * unit for x in shifts or [0]]
        self.slopes, self._offsets = np.array(slopes, float), np.array(offsets, float)
        self._map, self.steps = UnitMap([unit], [0], [unit]), np.full(width, 1 / unit)
        if factors:
            self._map = UnitMap.affine(slopes, offsets)
            largest = np.abs(self.rows).max(axis=0)
            places = [_DIGITS - 1 - math.floor(math.log10(x or 1)) for x in largest.tolist()]
            self.steps = np.array([float(f"1e{-n}") for n in places])

    @cached_property
    def twin(self) -> VerifiedKNNClassifier:
        """A classifier of the same rows in whole units, which takes any point in doubles."""
        model = self._model
        twin = VerifiedKNNClassifier(
            model.n_neighbors, weights=model.weights, metric=model.effective_metric_
        )
        return twin.fit(self._table.values, model.label_codes_)

    @property
    def rows(self) -> Floats:
        """The training rows as points, but for rounding."""
        return np.asarray((self._table.values + self._offsets) / self.slopes, float)

    def rounded(self, points: Floats) -> Floats:
        """The points for the `twin`, but for rounding."""
        return np.asarray(points * self.slopes - self._offsets)

    def table(self, points: Floats) -> Table:
        """The points as the classifier gets them."""
        return self._table.schema.table(self._map(points))

    def exactly(self, point: Floats) -> list[Any]:
        """One point as the classifier gets it, in fractions. Infinite bounds stay infinite."""
        units = self._map(np.where(np.isfinite(point), point, 0)[None])[0].tolist()
        pairs = zip(point.tolist(), units, strict=True)
        return [Fraction(exact(n), self.denominator) if math.isfinite(x) else x for x, n in pairs]
