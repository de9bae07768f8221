"""Parquet and .npy files, whose numbers are stored in binary."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from verified_knn._text.words import quoted
from verified_knn.tables.notation import float_as_text
from verified_knn.tables.numbers import largest
from verified_knn.tables.options import TableError
from verified_knn.tables.sheet import RowBlock, Sheet, numbers_as_names, rows_in_a_block
from verified_knn.tables.source import Source

_BUFFER_SIZE = 2**16  # for each column; without it a whole row group is read at once


class ArrayBlock(RowBlock):
    """Rows held as one array for each column: integers, floats with NaN for missing, or text.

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

    def numbers(self, columns: Sequence[int], mark: str | None, as_written: bool | None) -> Any:
        arrays = [self._columns[column] for column in columns]
        if any(array.dtype.kind not in "iuf" for array in arrays):
            return None
        doubles = np.array(arrays, np.float64)
        limits = [np.inf if array.dtype.kind == "f" else 2**53 for array in arrays]
        return doubles if (largest(doubles, axis=1) < limits).all() else None


class NpySheet(Sheet):
    """A .npy file that holds a matrix, or a record array with named fields."""

    format = "npy"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        array = self.load()
        self.has_names = array.dtype.names is not None
        if array.ndim != (1 if self.has_names else 2) or 0 in array.shape[1:]:
            raise TableError(
                f"{self.path} holds an array of shape {array.shape}, and a table has two axes. "
                "Save it with one row a point, as in X.reshape(len(X), -1)."
            )
        self.names = list(array.dtype.names or numbers_as_names(array.shape[1]))
        columns = self._columns(array[:0])
        for column in columns:
            kind, size = column.dtype.kind, column.dtype.itemsize
            if column.ndim != 1 or not (kind in "iuUS" or (kind == "f" and size <= 8)):
                raise TableError(
                    f"{self.path} holds values of type {array.dtype}, which is not read. "
                    "Save them as integers, as text, or as floats of up to 64 bits."
                )
        self.stored = frozenset(j for j, it in enumerate(columns) if it.dtype.kind in "iuf")

    def blocks(self) -> Iterator[RowBlock]:
        step = rows_in_a_block(len(self.names))
        for first in range(0, len(self.load()), step):
            # Mapped anew for each block, so that the pages already read are given back.
            yield ArrayBlock(self._columns(np.array(self.load()[first : first + step])))

    def load(self) -> Any:
        try:
            return np.load(self.source.plain_file(), mmap_mode="r", allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise TableError(
                f"{self.path} cannot be read as a .npy file of numbers or text: {error}"
            ) from None

    def _columns(self, rows: Any) -> list[Any]:
        columns = [rows[name] for name in self.names] if self.has_names else rows.T
        return [c.view(np.uint8) if c.dtype == bool else c for c in columns]


class ParquetSheet(Sheet):
    """A Parquet file. A column of lists of numbers, such as embeddings, counts as many columns."""

    format = "parquet"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        with self.open() as file:
            first = next(file.iter_batches(1), None)
        if first is None:
            raise self.no_rows_error()
        self.names, self._list_lengths = [], {}
        stored: list[int] = []
        for position, (name, column) in enumerate(zip(first.schema.names, first, strict=True)):
            kind, start = str(column.type), len(self.names)
            if "list<" in kind and _is_numeric(column.type.value_type):
                length = self._list_lengths[position] = len(column.flatten())
                self.names += [f"{name}[{i}]" for i in range(length)]
            else:
                self.names.append(name.strip())
            if "string" not in kind and "binary" not in kind:
                stored += range(start, len(self.names))
        # pandas stores its index as the last columns, where a label would be.
        index = _pandas_index(first.schema)
        self.index = frozenset(j for j, name in enumerate(self.names) if name in index)
        self.stored = frozenset(stored)

    def blocks(self) -> Iterator[RowBlock]:
        with self.open() as file:
            for batch in file.iter_batches(rows_in_a_block(len(self.names)), use_threads=False):
                if batch.num_rows:
                    yield ArrayBlock(list(self._columns(batch)))

    @contextmanager
    def open(self) -> Iterator[Any]:
        import pyarrow.parquet as pq
        from pyarrow import ArrowException

        path = self.source.plain_file()
        try:
            with path.open("rb") as data, pq.ParquetFile(data, buffer_size=_BUFFER_SIZE) as file:
                yield file
        except MemoryError:
            raise
        except (ArrowException, OSError) as error:
            cause = " ".join(str(error).split())
            raise TableError(f"{self.path} cannot be read as Parquet: {cause}") from None

    def _columns(self, batch: Any) -> Iterator[Any]:
        for position, column in enumerate(batch.columns):
            if (length := self._list_lengths.get(position)) is None:
                yield _as_array(column)
                continue
            if column.value_lengths().unique().to_pylist() != [length]:
                raise TableError(
                    f"{self.path}, column {quoted(batch.schema.names[position])}: not every row "
                    f"has a list of {length} numbers, as the first has. Make them equally long."
                )
            yield from _as_array(column.flatten()).reshape(len(column), length).T


def _pandas_index(schema: Any) -> list[Any]:
    try:
        return list(schema.pandas_metadata["index_columns"])
    except (KeyError, TypeError, ValueError):
        return []


def _is_numeric(kind: Any) -> bool:
    from pyarrow import types

    return bool(types.is_integer(kind) or types.is_floating(kind))


def _as_array(column: Any) -> Any:
    if hasattr(column, "dictionary_decode"):
        column = column.dictionary_decode()
    if _is_numeric(column.type):
        values = column.to_numpy(zero_copy_only=False)
        # Integers beside a null arrive as doubles, which would round the long ones.
        rounded = "int" in str(column.type) and values.dtype.kind == "f"
        if not (rounded and (np.abs(values) >= 2.0**53).any()):
            return values
    return np.fromiter(column.to_pylist(), object, len(column))


def _texts(values: Any) -> list[str]:
    if values.dtype.kind == "f":
        return list(map(float_as_text, values.tolist()))
    # Escapes keep apart the bytes that are not UTF-8.
    cells = (
        x.decode(errors="backslashreplace") if isinstance(x, bytes) else x for x in values.tolist()
    )
    return ["" if cell is None else str(cell).strip() for cell in cells]
