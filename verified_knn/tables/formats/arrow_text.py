"""The quick way through CSV: Arrow splits the rows and casts the cells, with no Python objects.

It takes only what it reads as the `csv` module and `Notation` do, and declines the rest.
Arrays cross to and from NumPy as buffers, because Arrow's own conversions import pandas.
"""

import csv
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from verified_knn.spec.certificates.preparation import MISSING
from verified_knn.tables.notation import MAX_LENGTH
from verified_knn.tables.numbers import largest, shortest_places
from verified_knn.tables.sheet import RowBlock
from verified_knn.tables.source import BYTE_ORDER_MARK

_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))  # what `str.strip` takes off
_DIGITS = b"0123456789+-."
_SURELY_FINITE = 1e308
_LONG = r"^[^eE]*[1-9](\.?\d){14,}\.?[1-9]|[eE][-+]?0*[1-9]\d\d"  # 16 digits, or near underflow
_LONG_INTEGER = r"^[-+]?\d{16,}(\.0*)?$"


def split_plain_rows(text: str, separator: str, width: int) -> "ArrowBlock | None":
    """Split whole lines into `width` columns, or return `None` if `csv` might differ."""
    if BYTE_ORDER_MARK in text or not separator.isascii() or (separator == " " and "\t" in text):
        return None
    data = text.encode()
    if '"' in text and not _has_plain_quotes(data, separator):
        return None
    # A separator may trail every row.
    columns = _split(data, separator, width) or _split(data, separator, width + 1)
    if columns is None or not all(_is_blank(surplus).all() for surplus in columns[width:]):
        return None
    del columns[width:]
    for cells in columns:
        lengths = _lengths(cells)
        if lengths.max(initial=0) >= csv.field_size_limit():
            return None
        if separator == " " and not lengths.all():  # a run of spaces is one separator
            return None
    is_empty = _is_blank(columns[0])
    for cells in columns[1:]:
        is_empty = is_empty & _is_blank(cells) if is_empty.any() else is_empty
    kept = np.flatnonzero(~is_empty)
    return ArrowBlock([take(cells, kept) for cells in columns] if is_empty.any() else columns)


class ArrowBlock(RowBlock):
    def __init__(self, columns: list[Any]) -> None:
        self._columns = columns

    def __len__(self) -> int:
        return len(self._columns[0])

    def cells(self, column: int, rows: Sequence[int] | None = None) -> list[str]:
        cells = self._columns[column]
        texts = cells.to_pylist() if rows is None else (cells[row].as_py() for row in rows)
        return list(map(str.strip, texts))

    def distinct(self, column: int) -> tuple[list[str], Any]:
        encoded = self._columns[column].dictionary_encode()
        return list(map(str.strip, encoded.dictionary.to_pylist())), view(encoded.indices)

    def numbers(self, columns: Sequence[int], mark: str | None, as_written: bool | None) -> Any:
        pa.default_memory_pool().release_unused()  # the earlier blocks' text makes room for numbers
        cells = pa.concat_arrays([self._columns[column] for column in columns])
        doubles, present = np.full(len(cells), np.nan), slice(None)
        if mark == "," and b"." in _bytes(cells):
            return None
        others, lengths = _bytes(cells).translate(None, _DIGITS), _lengths(cells)
        if others.strip(b"eE") or not lengths.all():
            cells, present = _plain_numerals(cells, mark == ",")
            others, lengths = _bytes(cells).translate(None, _DIGITS), _lengths(cells)
        if others.strip(b"eE") or lengths.max(initial=0) > MAX_LENGTH:
            return None
        try:
            doubles[present] = view(cells.cast(pa.float64()))
        except pa.ArrowInvalid:
            return None
        if (magnitude := largest(doubles)) > _SURELY_FINITE:
            return None
        if others or lengths.max(initial=0) > 15:
            # Numbers that do not fit will be read as doubles, but for whole ones.
            needs_all = as_written or (as_written is None and shortest_places(doubles) is not None)
            pattern = _LONG if needs_all else _LONG_INTEGER
            if (needs_all or magnitude >= 2**53) and matches(cells, pattern).any():
                return None
        return doubles.reshape(len(columns), len(self))


def _has_plain_quotes(data: bytes, separator: str) -> bool:
    """Return whether quotes stand only around whole cells, none of which has a line end."""
    mark = f"\\x{ord(separator):02x}"
    cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"\r\n{mark}]*)'
    return bool(matches(as_strings([data]), rf"\A{cell}(?:[\r\n{mark}]{cell})*\z")[0])


def _split(data: bytes, separator: str, width: int) -> list[Any] | None:
    """Return the `width` columns as Arrow strings, or `None` if a row has another width."""
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=len(data) + 1, use_threads=False
            ),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns] if table.num_rows else None


def _plain_numerals(cells: Any, decimal_comma: bool) -> tuple[Any, Any]:
    """Return the cells that are not missing, spelled as Arrow casts them, and their positions."""
    cells = pc.utf8_trim(cells, _SPACES)
    markers = as_strings([marker.encode() for marker in MISSING])
    present = np.flatnonzero(view(pc.is_in(cells, markers).cast(pa.int8())) == 0)
    cells = take(cells, present)
    for written, plain in [("−", "-"), *[(",", ".")] * decimal_comma]:
        if written.encode() in _bytes(cells):
            cells = pc.replace_substring(cells, written, plain)
    return cells, present


def _is_blank(cells: Any) -> Any:
    return _lengths(pc.utf8_ltrim(cells, _SPACES)) == 0


def matches(cells: Any, pattern: str) -> Any:
    return view(pc.match_substring_regex(cells, pattern).cast(pa.int8())) == 1


def _offsets(cells: Any) -> Any:
    return np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)


def _lengths(cells: Any) -> Any:
    return np.diff(_offsets(cells))


def _bytes(cells: Any) -> bytes:
    """Return the UTF-8 of all the cells, concatenated."""
    start, stop = _offsets(cells)[[0, -1]]
    return bytes(memoryview(cells.buffers()[2] or b"")[start:stop])


def as_strings(texts: Sequence[bytes]) -> Any:
    offsets = np.cumsum([0, *map(len, texts)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(texts))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def take(cells: Any, rows: Any) -> Any:
    buffer = pa.py_buffer(np.ascontiguousarray(rows, np.int64))
    return cells.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, buffer]))


def view(numbers: Any) -> Any:
    """Return an Arrow array of numbers, with no nulls, as a NumPy array."""
    return np.from_dlpack(numbers) if len(numbers) else np.zeros(0, np.int32)
