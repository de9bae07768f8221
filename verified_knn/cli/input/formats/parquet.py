"""Parquet files, through Arrow. A column of lists, such as embeddings, counts as many columns."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from verified_knn.cli.errors import InputError, quoted
from verified_knn.cli.input.formats.arrays import ArrayBlock
from verified_knn.cli.input.sheet import RowBlock, Sheet, rows_in_a_block
from verified_knn.cli.input.source import Source

_BUFFER_SIZE = 2**16  # for each column; without it a whole row group is read at once


class ParquetSheet(Sheet):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        with self._open() as file:
            first = next(file.iter_batches(1), None)
        if first is None:
            raise self.no_rows_error()
        self.names, self._list_lengths = [], {}
        for position, (name, column) in enumerate(zip(first.schema.names, first, strict=True)):
            if _holds_lists_of_numbers(column.type):
                length = self._list_lengths[position] = len(column.flatten())
                self.names += [f"{name}[{i}]" for i in range(length)]
            else:
                self.names.append(name.strip())
        index = _pandas_index(first.schema)
        self.index = frozenset(j for j, name in enumerate(self.names) if name in index)

    def blocks(self) -> Iterator[RowBlock]:
        with self._open() as file:
            for batch in file.iter_batches(rows_in_a_block(len(self.names)), use_threads=False):
                if batch.num_rows:
                    yield ArrayBlock(list(self._columns(batch)))

    def _columns(self, batch: Any) -> Iterator[Any]:
        for position, column in enumerate(batch.columns):
            if (length := self._list_lengths.get(position)) is None:
                yield _as_array(column)
                continue
            if pc.list_value_length(column).unique().to_pylist() != [length]:
                raise InputError(
                    f"{self.path}, column {quoted(batch.schema.names[position])}: not every row "
                    f"has a list of {length} numbers, as the first has. Make them equally long."
                )
            yield from _as_array(column.flatten()).reshape(len(column), length).T

    @contextmanager
    def _open(self) -> Iterator[Any]:
        path = self.source.plain_file()
        try:
            with path.open("rb") as data, pq.ParquetFile(data, buffer_size=_BUFFER_SIZE) as file:
                yield file
        except MemoryError:
            raise
        except (pa.ArrowException, OSError) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"{self.path} cannot be read as Parquet: {cause}") from None


def _pandas_index(schema: Any) -> list[Any]:
    """pandas stores its index as the last columns, where a label would be."""
    try:
        return list(schema.pandas_metadata["index_columns"])
    except (KeyError, TypeError, ValueError):
        return []


def _holds_lists_of_numbers(kind: Any) -> bool:
    lists = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list
    return any(is_list(kind) for is_list in lists) and _is_numeric(kind.value_type)


def _is_numeric(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def _as_array(column: Any) -> Any:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if _is_numeric(column.type):
        values = column.to_numpy(zero_copy_only=False)
        # Integers beside a null arrive as doubles, which would round the long ones.
        rounded = pa.types.is_integer(column.type) and values.dtype.kind == "f"
        if not (rounded and (np.abs(values) >= 2.0**53).any()):
            return values
    return np.array(["" if cell is None else str(cell) for cell in column.to_pylist()], object)
