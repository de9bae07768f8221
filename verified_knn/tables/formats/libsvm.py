"""LIBSVM's sparse rows, `label index:value ...`, in which an absent index has the value 0.

Column 0 of the sheet is the label, and each other column is named by its index.
"""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verified_knn._text.words import quoted
from verified_knn.tables.formats.arrow_text import ArrowBlock, as_strings, matches, take, view
from verified_knn.tables.notation import float_as_text
from verified_knn.tables.options import TableError
from verified_knn.tables.sheet import RowBlock, Sheet
from verified_knn.tables.source import BYTE_ORDER_MARK, Source

BLOCK_SIZE = 2**22  # characters
MAX_INDEX = 2**22  # each index has a name and a few numbers in memory, whether it occurs or not
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?"
_ROW = rf"^{_NUMBER}(?:\s+\d{{1,18}}:{_NUMBER})*$"


class LibsvmSheet(Sheet):
    """A LIBSVM file. Opening it reads it through, to find its lowest and highest index.

    Attributes:
        used: The indices that occur in the file, rising.
        indices: The index of each column after the label: every one up to the highest that occurs,
            followed by any that only a file of queries has.
    """

    format = "libsvm"
    label = 0

    def __init__(self, source: Source, encoding: str) -> None:
        super().__init__(source)
        self._encoding, self.used = encoding, np.zeros(0, np.int64)
        self._first: list[SparseBlock] = []  # a file of one block is not read again
        for position, block in enumerate(self._read()):
            self.used = np.union1d(self.used, np.flatnonzero(np.bincount(block.indices)))
            self._first = [] if position else [block]
        self.indices = np.arange(self.used.min(initial=1), self.used.max(initial=1) + 1)

    @cached_property
    def names(self) -> list[str]:  # type: ignore[override]
        return ["label", *map(str, self.indices.tolist())]

    def share_indices(self, other: Sheet) -> None:
        """Take the columns of another LIBSVM file, followed by any indices that only this has."""
        if isinstance(other, LibsvmSheet):
            self.indices = np.concatenate([other.indices, np.setdiff1d(self.used, other.indices)])
            vars(self).pop("names", None)

    def blocks(self) -> Iterator[RowBlock]:
        column_of = np.zeros(self.indices.max() + 1, np.int64)
        column_of[self.indices] = np.arange(1, len(self.indices) + 1)
        for block in self._first or self._read():
            block.columns = column_of[block.indices]
            yield block

    def spans(self) -> Iterator[range]:
        return (range(line, line + 1) for lines in self._lines() for line, _ in lines)

    def select(self, typed: Iterable[str], option: str) -> list[int]:
        asked = [part.strip() for text in typed for part in text.split(",")]
        column_of = {name: column for column, name in enumerate(self.names) if asked}
        for name in set(asked) - column_of.keys():
            raise TableError(f"{self.path} has no index {quoted(name)}, which {option} names.")
        return sorted({column_of[name] for name in asked})

    def _lines(self) -> Iterator[list[tuple[int, str]]]:
        """Yield runs of the lines that hold rows, without comments, and each with its number."""
        first = 0
        with self.source.text(self._encoding) as file:
            while lines := file.readlines(BLOCK_SIZE):
                texts = (x.removeprefix(BYTE_ORDER_MARK).partition("#")[0].strip() for x in lines)
                yield [(line, text) for line, text in enumerate(texts, first) if text]
                first += len(lines)

    def _read(self) -> Iterator["SparseBlock"]:
        for lines in filter(None, self._lines()):
            rows = as_strings([text.encode() for _, text in lines])
            if "qid:" in lines[0][1]:  # the group of a row, in ranking problems
                rows = pc.replace_substring_regex(rows, r"\s+qid:\d+", "")
            is_bad = ~matches(rows, _ROW)
            if not is_bad.any():
                block = SparseBlock(rows)
                is_out_of_order = (np.diff(block.indices) <= 0) & (np.diff(block.rows) == 0)
                is_bad[block.rows[1:][is_out_of_order]] = True
            if is_bad.any():
                raise TableError(
                    f"{self.path}, line {lines[is_bad.argmax()][0] + 1}: this is not a row of "
                    "LIBSVM, such as '1 3:0.5 7:2', with one label and rising indices."
                )
            if (highest := block.indices.max(initial=0)) > MAX_INDEX:
                raise TableError(
                    f"{self.path} has the index {highest:,}, and the limit is {MAX_INDEX:,}. "
                    "Number the features that occur without gaps."
                )
            yield block


class SparseBlock(RowBlock):
    """Rows of LIBSVM in coordinate form.

    `rows`, `indices`, `columns` and the one column of `values` have an entry for each value.
    """

    columns: Any

    def __init__(self, lines: Any) -> None:
        words = pc.ascii_split_whitespace(pc.replace_substring(lines, ":", " "))
        starts, words = view(words.offsets), words.flatten()
        pairs = np.delete(np.arange(len(words)), starts[:-1])
        self._labels = ArrowBlock([take(words, starts[:-1])])
        self.rows = np.repeat(np.arange(len(lines)), np.diff(starts) // 2)
        self.indices = view(take(words, pairs[::2]).cast(pa.int64()))
        self.values = ArrowBlock([take(words, pairs[1::2])])

    def __len__(self) -> int:
        return len(self._labels)

    def cells(self, column: int, rows: Sequence[int] | None = None) -> list[str]:
        if column == 0:
            labels, codes = self._labels.distinct(0)
            cells = np.array(list(map(_shortest, labels)), object)[codes]
        else:
            cells, stored = np.full(len(self), "0", object), np.flatnonzero(self.columns == column)
            cells[self.rows[stored]] = self.values.cells(0, stored.tolist())
        return list(cells if rows is None else cells[list(rows)])


def _shortest(label: str) -> str:
    """Spell +1 and 1.0 as 1, but keep every digit of a long label."""
    short = float_as_text(float(label))
    return short if Decimal(short) == Decimal(label) else label.removeprefix("+")
