"""A fitted defense, which lets a plain model answer for it."""

from typing import Any

import numpy as np

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn.robustness.adapters.base import TIED, Adapter


class DefenseAdapter(Adapter):
    def __init__(self, model: Any, inner: Adapter) -> None:
        super().__init__(model)
        self._inner = inner

    @property
    def plain(self) -> Adapter:
        return self._inner.plain

    @property
    def columns(self) -> list[Any] | None:
        return super().columns or getattr(self.model, "_columns", None)

    def answers(self, Z: Floats) -> Ints:
        codes = self._inner.answers(Z)  # among fewer classes, if the defense has lost one
        return np.where(codes == TIED, TIED, self.codes_of(self._inner.model.classes_)[codes])
