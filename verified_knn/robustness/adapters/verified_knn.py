"""`VerifiedKNNClassifier`."""

from functools import cached_property
from typing import Any, Self

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn.engine.internal import TRAINING, Schema
from verified_knn.estimators import VerifiedKNNClassifier
from verified_knn.estimators.classifier import by_position
from verified_knn.robustness.adapters.knn import KNNAdapter
from verified_knn.robustness.adapters.units import UnitView


class VerifiedAdapter(KNNAdapter):
    kind = VerifiedKNNClassifier

    @property
    def decimals(self) -> int | None:
        return self._schema.decimals

    @cached_property
    def in_units(self) -> UnitView | None:
        return None if self._schema.denominator is None else UnitView(self.exact_vote())

    @property
    def columns(self) -> list[Any] | None:
        return super().columns or self._schema.columns

    def training_set(self) -> tuple[Floats, Ints]:
        return self.model.index_.searcher.table.doubles(TRAINING), self.model.label_codes_

    def exact_vote(self) -> Any:
        return by_position(self.model)

    def by_predict(self) -> Self:
        if self.model.on_tie not in ("warn", "lowest"):
            raise ValueError(
                f"count_ties=False does not take on_tie={self.model.on_tie!r}. It follows a "
                "model that gives a tied vote to its lowest class: on_tie='warn' or 'lowest'."
            )
        return super().by_predict()

    def _predictions(self, table: Any) -> Ints:
        """Without the warning that `predict` gives at a tie."""
        codes: Ints = self.model.predict_proba(table).argmax(axis=1)
        return codes

    @property
    def _schema(self) -> Schema:
        schema: Schema = self.model.index_.searcher.schema
        return schema

    def _quiet(self) -> Self:
        return self
