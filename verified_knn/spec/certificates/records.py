"""The training data as the generated checkers take it, with what they prepare once for it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from verified_knn.spec.proved import generated
from verified_knn.spec.proved.layout import UNCUT, suggest_layout
from verified_knn.spec.proved.values import TrainingRecord

if TYPE_CHECKING:
    from verified_knn.spec.certificates.data import TrainingData

# In more columns than this, boxes rule out too few rows to pay for a tree.
MAX_TREE_WIDTH = 16
LEAF_SIZE = 16


class Records:
    """Each attribute is built when it is first used, and then serves every certificate."""

    def __init__(self, data: "TrainingData") -> None:
        self._data = data

    @cached_property
    def dense(self) -> TrainingRecord:
        """The rows with every zero written out."""
        return self._record("Dense", self._data.scaled)

    @cached_property
    def index(self) -> Any:
        """What the generated checker of predictions searches."""
        data = self._data
        if data.is_sparse:
            return generated.make_index(self._record("Sparse", data.scaled_nonzeros()), UNCUT)
        is_narrow = data.width <= MAX_TREE_WIDTH
        layout = suggest_layout(data.scaled, LEAF_SIZE) if is_narrow else UNCUT
        return generated.make_index(self.dense, layout)

    def _record(self, layout: str, rows: object) -> TrainingRecord:
        data = self._data
        return TrainingRecord(
            data.width, data.scale, (layout, rows), [*map(data.code, data.labels)]
        )
