"""LIBSVM's sparse rows, `label index:value ...`, through scikit-learn's reader.

Column 0 of the sheet is the label, and each other column is named by its index.
"""

import io
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from verified_knn.cli.errors import InputError
from verified_knn.cli.input.formats.records import BYTE_ORDER_MARK
from verified_knn.cli.input.numerals import float_as_text
from verified_knn.cli.input.sheet import RowBlock, Sheet
from verified_knn.cli.input.source import Source

if TYPE_CHECKING:
    from verified_knn.cli.input.numbers import Numbers

BLOCK_SIZE = 2**22  # characters
MAX_INDEX = 2**22  # each index has a name and a few numbers in memory, whether it occurs or not


class LibsvmSheet(Sheet):
    """A file says neither how wide it is nor whether it counts from 0, until it has been read.

    Attributes:
        indices: Those that are columns. A file of queries is given the training file's.
        has_other_indices: Whether a value outside `indices` has been passed over.
    """

    def __init__(self, source: Source, encoding: str) -> None:
        super().__init__(source)
        self._encoding, self.has_other_indices = encoding, False
        self._parsed: list[tuple[Any, Any]] = []

    @cached_property
    def indices(self) -> range:
        self._parsed = list(self._parts())  # kept for the first call of `blocks`
        used = [rows.indices for rows, _ in self._parsed if rows.nnz]
        low = min((int(each.min()) for each in used), default=1)
        high = max((int(each.max()) for each in used), default=1)
        if high > MAX_INDEX:
            raise InputError(
                f"{self.path} has the index {high:,}, and the limit is {MAX_INDEX:,}. "
                "Number the features that occur without gaps."
            )
        return range(min(1, low), high + 1)

    @cached_property
    def names(self) -> list[str]:  # type: ignore[override]
        return ["label", *map(str, self.indices)]

    def blocks(self) -> Iterator[RowBlock]:
        indices, parts, self._parsed = self.indices, self._parsed or self._parts(), []
        for rows, labels in parts:
            stored = rows.nnz
            rows.resize(len(labels), indices.stop)
            inside = rows[:, indices.start :]
            self.has_other_indices |= inside.nnz < stored
            yield SparseBlock(inside, labels)

    def _parts(self) -> Iterator[tuple[Any, Any]]:
        first_line = 1
        with self.source.text(self._encoding) as file:
            while lines := file.readlines(BLOCK_SIZE):
                try:
                    rows, labels = _parse(lines)
                except (ValueError, OverflowError) as error:
                    raise InputError(
                        f"{self.path}, line {first_line + _first_fault(lines)}: this is not a row "
                        f"of LIBSVM, such as '1 3:0.5 7:2', with one label and finite values "
                        f"({str(error)[:80]})."
                    ) from None
                first_line += len(lines)
                if len(labels):
                    yield rows, labels


class SparseBlock(RowBlock):
    def __init__(self, rows: Any, labels: Any) -> None:
        self.rows, self._labels = rows, labels

    def __len__(self) -> int:
        return len(self._labels)

    def cells(self, column: int, rows: Sequence[int] | None = None) -> list[str]:
        values = self.rows[:, [column - 1]].toarray()[:, 0] if column else self._labels
        return list(map(float_as_text, (values if rows is None else values[list(rows)]).tolist()))

    def stored_cells(self) -> Iterator[list[tuple[int, str]]]:
        """For each row, the column and the text of each feature that the file lists."""
        columns, values = (self.rows.indices + 1).tolist(), self.rows.data.tolist()
        for start, stop in pairwise(self.rows.indptr.tolist()):
            yield [(columns[i], float_as_text(values[i])) for i in range(start, stop)]

    def numbers(self, columns: Sequence[int], decimal_comma: bool) -> "Numbers | None":
        from verified_knn.cli.input.numbers import sparse_numbers

        if columns[0] == 0:
            return None
        is_all = len(columns) == self.rows.shape[1]
        return sparse_numbers(self.rows if is_all else self.rows[:, [j - 1 for j in columns]])


def _parse(lines: Sequence[str]) -> tuple[Any, Any]:
    import numpy as np
    from scipy.sparse import csr_array
    from sklearn.datasets import load_svmlight_file

    text = "\n".join(line.removeprefix(BYTE_ORDER_MARK).rstrip() for line in lines)
    rows, labels = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    if not (np.isfinite(rows.data).all() and np.isfinite(labels).all()):
        raise ValueError("it has NaN or infinity")
    return csr_array(rows), labels


def _first_fault(lines: Sequence[str]) -> int:
    """The position of the first line that the reader refuses, which it does not tell."""
    if len(lines) == 1:
        return 0
    half = len(lines) // 2
    try:
        _parse(lines[:half])
    except (ValueError, OverflowError):
        return _first_fault(lines[:half])
    return half + _first_fault(lines[half:])
