"""The quick way through CSV: Arrow splits the rows and casts the cells, with no Python objects.

It takes only what it reads as the `csv` module and `parse_number` do, and declines the rest.
Arrays cross to and from NumPy as buffers, because Arrow's own conversions import pandas.
"""

import csv
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from verified_knn.cli.input.formats.records import BYTE_ORDER_MARK
from verified_knn.cli.input.numbers import Ints, Numbers, maybe_long_integers, numbers_of
from verified_knn.cli.input.numerals import MAX_LENGTH, is_long_integer
from verified_knn.cli.input.sheet import RowBlock
from verified_knn.spec.certificates.preparation import MISSING

_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))  # what `str.strip` takes off
_NUMERALS = b"0123456789+-.eE"
_SURELY_FINITE = 1e308


def split_plain_rows(text: str, separator: str, width: int) -> "ArrowBlock | None":
    """`text` ends at the end of a line."""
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
    return ArrowBlock(_without_empty_rows(columns))


class ArrowBlock(RowBlock):
    def __init__(self, columns: list[Any]) -> None:
        self._columns = columns

    def __len__(self) -> int:
        return len(self._columns[0])

    def cells(self, column: int, rows: Sequence[int] | None = None) -> list[str]:
        cells = self._columns[column] if rows is None else _take(self._columns[column], rows)
        return list(map(str.strip, cells.to_pylist()))

    def distinct(self, column: int) -> tuple[list[str], Any]:
        encoded = self._columns[column].dictionary_encode()
        return list(map(str.strip, encoded.dictionary.to_pylist())), _view(encoded.indices)

    def numbers(self, columns: Sequence[int], decimal_comma: bool) -> Numbers | None:
        cells = pa.concat_arrays([self._columns[column] for column in columns])
        shape, present = (len(columns), len(self)), slice(None)
        if decimal_comma or not _has_only_numerals(cells) or not _lengths(cells).all():
            if decimal_comma and b"." in _bytes(cells):
                return None
            cells, present = _plain_numerals(cells, decimal_comma)
            if not _has_only_numerals(cells):
                return None
        try:
            values = _view(cells.cast(pa.float64()))
        except pa.ArrowInvalid:
            return None
        counts = _places(cells)
        if counts is None or np.abs(values).max(initial=0) > _SURELY_FINITE:
            return None
        doubles, places = np.full(shape, np.nan), np.zeros(shape, np.int32)
        doubles.reshape(-1)[present], places.reshape(-1)[present] = values, counts
        long = (
            (row, j)
            for row, j in maybe_long_integers(doubles.T)
            if is_long_integer(self._columns[columns[j]][row].as_py().strip())
        )
        return numbers_of(doubles.T, places.max(axis=1), next(long, None))


def _has_plain_quotes(data: bytes, separator: str) -> bool:
    """Whether quotes stand only around whole cells, and none of those has a line end."""
    mark = f"\\x{ord(separator):02x}"
    cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"\r\n{mark}]*)'
    return _matches(data, rf"\A{cell}(?:[\r\n{mark}]{cell})*\z")


def _split(data: bytes, separator: str, width: int) -> list[Any] | None:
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


def _without_empty_rows(columns: list[Any]) -> list[Any]:
    empty = np.flatnonzero(_is_blank(columns[0]))
    for cells in columns[1:]:
        if not len(empty):
            break
        empty = empty[_is_blank(_take(cells, empty))]
    if not len(empty):
        return columns
    kept = np.delete(np.arange(len(columns[0])), empty)
    return [_take(cells, kept) for cells in columns]


def _plain_numerals(cells: Any, decimal_comma: bool) -> tuple[Any, Any]:
    """The cells that are not missing, spelled as Arrow casts them, and their positions."""
    cells = pc.utf8_trim(cells, _SPACES)
    markers = _strings([marker.encode() for marker in MISSING])
    present = np.flatnonzero(_view(pc.is_in(cells, markers).cast(pa.int8())) == 0)
    cells = _take(cells, present)
    for written, plain in [("−", "-"), *[(",", ".")] * decimal_comma]:
        if written.encode() in _bytes(cells):
            cells = pc.replace_substring(cells, written, plain)
    return cells, present


def _places(cells: Any) -> Any:
    """The decimal places that each numeral needs, or `None` if one is past a limit."""
    data = _bytes(cells)
    if _lengths(cells).max(initial=0) > MAX_LENGTH:
        return None
    places = _places_before_exponents(cells) if b"." in data else np.zeros(len(cells), np.int32)
    if b"e" not in data and b"E" not in data:
        return places
    cells = pc.ascii_lower(cells)
    at = np.flatnonzero(_view(pc.find_substring(cells, "e")) >= 0)
    halves = pc.split_pattern(_take(cells, at), "e").flatten()
    mantissas, exponents = (_take(halves, np.arange(i, len(halves), 2)) for i in (0, 1))
    if _lengths(pc.ascii_ltrim(exponents, "+-")).max() > 3:
        return None
    places[at] = _places_with_exponents(mantissas, _view(exponents.cast(pa.float64())))
    return places


def _places_before_exponents(cells: Any) -> Any:
    point = _view(pc.find_substring(cells, "."))
    return np.where(point < 0, 0, _lengths(pc.ascii_rtrim(cells, "0")) - point - 1)


def _places_with_exponents(mantissas: Any, exponents: Any) -> Any:
    """How far the last digit that is not 0 lies after the point, once the exponent has moved it."""
    point = _view(pc.find_substring(mantissas, "."))
    point = np.where(point < 0, _lengths(mantissas), point)
    end = _lengths(pc.ascii_rtrim(mantissas, "0.+-"))
    after = np.where(end > point, end - point - 1, end - point)
    return np.where(end == 0, 0, np.maximum(0, after - exponents))


def _has_only_numerals(cells: Any) -> bool:
    return not _bytes(cells).translate(None, _NUMERALS)


def _is_blank(cells: Any) -> Any:
    return _lengths(pc.utf8_ltrim(cells, _SPACES)) == 0


def _matches(data: bytes, pattern: str) -> bool:
    return bool(pc.match_substring_regex(_strings([data]), pattern)[0].as_py())


def _offsets(cells: Any) -> Any:
    return np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)


def _lengths(cells: Any) -> Any:
    """In bytes."""
    return np.diff(_offsets(cells)) if len(cells) else np.zeros(0, np.int32)


def _bytes(cells: Any) -> bytes:
    """All the cells, run together."""
    if not len(cells) or cells.buffers()[2] is None:
        return b""
    offsets = _offsets(cells)
    return bytes(memoryview(cells.buffers()[2])[offsets[0] : offsets[-1]])


def _strings(texts: Sequence[bytes]) -> Any:
    offsets = np.cumsum([0, *map(len, texts)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(texts))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def _take(cells: Any, rows: Sequence[int] | Ints) -> Any:
    buffer = pa.py_buffer(np.ascontiguousarray(rows, np.int64))
    return cells.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, buffer]))


def _view(numbers: Any) -> Any:
    """An Arrow array of signed numbers, with no nulls, as a NumPy array."""
    kind = "f" if pa.types.is_floating(numbers.type) else "i"
    dtype = np.dtype(f"{kind}{numbers.type.bit_width // 8}")
    if not len(numbers):
        return np.zeros(0, dtype)
    return np.frombuffer(numbers.buffers()[1], dtype, len(numbers), dtype.itemsize * numbers.offset)
