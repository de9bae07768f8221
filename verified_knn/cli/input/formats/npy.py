"""NumPy's .npy files: a matrix, or a record array with named fields."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from verified_knn.cli.errors import InputError
from verified_knn.cli.input.formats.arrays import ArrayBlock
from verified_knn.cli.input.sheet import RowBlock, Sheet, numbers_as_names, rows_in_a_block
from verified_knn.cli.input.source import Source


class NpySheet(Sheet):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        array = self._load()
        self.has_names = array.dtype.names is not None
        if array.ndim != (1 if self.has_names else 2) or 0 in array.shape[1:]:
            raise InputError(
                f"{self.path} holds an array of shape {array.shape}, and a table has two axes. "
                "Save it with one row a point, as in X.reshape(len(X), -1)."
            )
        self.names = list(array.dtype.names or numbers_as_names(array.shape[1]))
        for column in self._columns(array[:0]):
            kind, size = column.dtype.kind, column.dtype.itemsize
            if column.ndim != 1 or not (kind in "iuUS" or (kind == "f" and size <= 8)):
                raise InputError(
                    f"{self.path} holds values of type {array.dtype}, which is not read. "
                    "Save them as integers, as text, or as floats of up to 64 bits."
                )

    def blocks(self) -> Iterator[RowBlock]:
        step = rows_in_a_block(len(self.names))
        for first in range(0, len(self._load()), step):
            # Mapped anew for each block, so that the pages already read are given back.
            columns = self._columns(np.array(self._load()[first : first + step]))
            yield ArrayBlock([_decoded(column) for column in columns])

    def _load(self) -> Any:
        try:
            return np.load(self.source.plain_file(), mmap_mode="r", allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise InputError(
                f"{self.path} cannot be read as a .npy file of numbers or text: {error}"
            ) from None

    def _columns(self, rows: Any) -> list[Any]:
        columns = [rows[name] for name in self.names] if self.has_names else rows.T
        return [c.view(np.uint8) if c.dtype == bool else c for c in columns]


def _decoded(column: Any) -> Any:
    return np.char.decode(column, "utf-8", "replace") if column.dtype.kind == "S" else column
