"""Our classifier behind the scaling of a file's columns, which takes points in the file's units."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn.engine.internal import QUERIES, Schema, Table
from verified_knn.estimators import VerifiedKNNClassifier
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.adapters.pipeline import ScaledAdapter
from verified_knn.robustness.adapters.units import UnitView
from verified_knn.robustness.adapters.verified_knn import VerifiedAdapter
from verified_knn.spec.certificates.columns import PreparedColumn

Numbers = Sequence[int | Fraction]


def scaled_classifier(model: VerifiedKNNClassifier, factors: Numbers, shifts: Numbers) -> Adapter:
    """For a model whose first columns were scaled by x * factor - shift before it was fitted.

    The scaling is exact if the model reads numbers as written, and otherwise is done in doubles.
    """
    others = model.n_features_in_ - len(factors)
    factors, shifts = [*factors, *[1] * others], [*shifts, *[0] * others]
    if model.index_.searcher.schema.denominator is not None:
        return _ExactlyScaled(model, UnitView(model, factors, shifts))
    columns = [
        PreparedColumn(j, (("multiply", float(factor)), ("subtract", float(shift))))
        for j, (factor, shift) in enumerate(zip(factors, shifts, strict=True))
    ]
    return _ScaledInDoubles(model, columns, len(columns), VerifiedAdapter(model))


class _ExactlyScaled(VerifiedAdapter):
    def __init__(self, model: VerifiedKNNClassifier, view: UnitView) -> None:
        super().__init__(model)
        self.in_units = view

    def read(self, source: Any, name: str = QUERIES) -> Table:
        return Schema(self.model.n_features_in_, None, None).read(source, name)

    def answers(self, Z: Floats) -> Ints:
        assert self.in_units is not None
        table: Any = self.in_units.table(np.asarray(Z, float))
        return super().answers(table)


class _ScaledInDoubles(ScaledAdapter):
    @property
    def columns(self) -> None:
        return None

    def confirm(self, source: Any, Z: Floats) -> Any:
        """There is no pipeline whose own steps could differ from `transform`."""
