"""Columns that no one numpy dtype holds exactly, such as timestamps beside floats."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from attrs import frozen

from verified_knn._runtime.arrays import Array
from verified_knn._runtime.memory import require_memory

OBJECT_BYTES = 120  # for each cell that becomes a Python number


@frozen(eq=False)
class MixedRows:
    """Each column is an array of finite numbers, in its own dtype."""

    columns: list[Array]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.columns)

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, rows: Any) -> Self:
        return type(self)([column[rows] for column in self.columns])

    def copy(self) -> Self:
        return type(self)([column.copy() for column in self.columns])

    def toarray(self, name: str) -> Array:
        """As Python's integers and floats."""
        cells = len(self) * len(self.columns)
        require_memory(OBJECT_BYTES * cells, f"holding {name} as Python numbers")
        columns = (c.astype(np.uint8) if c.dtype == bool else c for c in self.columns)
        return np.column_stack([column.astype(object) for column in columns])


def columns_of(table: Array | MixedRows) -> Iterable[Array]:
    return table.columns if isinstance(table, MixedRows) else table.T
