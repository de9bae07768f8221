"""Rows whose numbers are stored in binary, as in Parquet and .npy files."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from verified_knn.cli.input.numbers import Numbers, maybe_long_integers, numbers_of, shortest_places
from verified_knn.cli.input.numerals import float_as_text
from verified_knn.cli.input.sheet import RowBlock


class ArrayBlock(RowBlock):
    """A column is an array of integers, of floats with NaN for a missing value, or of text.

    A float counts as the shortest decimal that gives its double back, as if it had been printed.
    """

    def __init__(self, columns: Sequence[Any]) -> None:
        self._columns = columns

    def __len__(self) -> int:
        return len(self._columns[0])

    def cells(self, column: int, rows: Sequence[int] | None = None) -> list[str]:
        return _texts(self._columns[column][slice(None) if rows is None else list(rows)])

    def distinct(self, column: int) -> tuple[list[str], Any]:
        if self._columns[column].dtype.kind not in "iuf":
            return super().distinct(column)
        values, codes = np.unique(self._columns[column], return_inverse=True)
        return _texts(values), codes

    def numbers(self, columns: Sequence[int], decimal_comma: bool) -> Numbers | None:
        arrays = [self._columns[column] for column in columns]
        if any(array.dtype.kind not in "iuf" for array in arrays):
            return None
        doubles = np.array(arrays, np.float64)
        if np.isinf(doubles).any():
            return None
        places = [
            shortest_places(values) if array.dtype.kind == "f" else 0
            for array, values in zip(arrays, doubles, strict=True)
        ]
        rounded = (
            (row, j)
            for row, j in maybe_long_integers(doubles.T)
            if arrays[j][row].item() != doubles[j, row].item()
        )
        return numbers_of(doubles.T, places, next(rounded, None))


def _texts(values: Any) -> list[str]:
    if values.dtype.kind == "f":
        return list(map(float_as_text, values.tolist()))
    return [str(value).strip() for value in values.tolist()]
