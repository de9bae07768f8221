"""The training data as the generated checkers take it, with what they prepare once for it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from verified_knn.spec.proved import generated
from verified_knn.spec.proved.layout import UNCUT, suggest_layout
from verified_knn.spec.proved.values import TrainingRecord

if TYPE_CHECKING:
    from verified_knn.spec.certificates.data import TrainingData

# A leaf has this many rows times 2 for each column, since in more columns boxes rule out less.
LEAF_ROWS = 64


class Records:
    """Each attribute is built when it is first used, and then serves every certificate."""

    def __init__(self, data: "TrainingData") -> None:
        self._data = data

    @cached_property
    def dense(self) -> TrainingRecord:
        """The rows with every zero written out."""
        return self._record("Dense", self._data.scaled)

    @cached_property
    def dense_index(self) -> Any:
        """The index of the rows with every zero written out."""
        layout = suggest_layout(self._data.scaled, LEAF_ROWS * 2**self._data.width)
        return generated.make_index(self.dense, layout)

    @cached_property
    def index(self) -> Any:
        """The index that the checker of predictions searches. Sparse data stays sparse in it."""
        if not self._data.is_sparse:
            return self.dense_index
        return generated.make_index(self._record("Sparse", self._data.scaled_nonzeros()), UNCUT)

    def _record(self, layout: str, rows: object) -> TrainingRecord:
        data = self._data
        return TrainingRecord(
            data.width, data.scale, (layout, rows), [*map(data.code, data.labels)]
        )
