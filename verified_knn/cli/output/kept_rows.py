"""The training rows that `harden` keeps, in the format that the output's name gives."""

from collections.abc import Iterator, Sequence
from itertools import chain, compress
from pathlib import Path
from typing import Any

import numpy as np

from verified_knn._text.spreadsheet import as_text, csv_lines
from verified_knn._text.words import quoted
from verified_knn.cli.output.files import Outputs
from verified_knn.tables.columns import ID, is_named
from verified_knn.tables.dataset import Dataset
from verified_knn.tables.formats import open_sheet
from verified_knn.tables.notation import float_as_text, looks_numeric
from verified_knn.tables.options import Fault, TableError, TableOptions
from verified_knn.tables.sheet import Sheet
from verified_knn.tables.source import Source

_FORMATS = {
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".libsvm", ".svm", ".svmlight"], "libsvm"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "workbook"),
    **{f".{name}": name for name in ("csv", "arff", "npy")},
}


class KeptRows:
    """Writes some rows of `train` to `path`, unchanged.

    The constructor refuses a format that would change their meaning, so that no work is wasted.
    """

    def __init__(self, train: Dataset, path: Path) -> None:
        self._train, self._sheet, self._path = train, train.sheet, path
        suffix, own = _suffix(path), self._sheet.format
        is_alike = suffix == _suffix(self._sheet.path) and suffix != ""
        self._format = _FORMATS.get(suffix, own if is_alike else "csv")
        if loss := self._loss():
            other = path.with_name(
                f"{path.name.partition('.')[0]}.{own.replace('workbook', 'parquet')}"
            )
            message = f"{path} cannot hold the rows of {self._sheet.path}: {loss}."
            raise TableError(Fault(message, [{}]), suggestions=[{"output": str(other)}])

    def is_earlier_output(self, path: Path) -> bool:
        """Return whether the file at `path` holds nothing but some of the training rows."""
        asked = self._train.asked
        plain = TableOptions(header=True, encoding=asked.encoding)
        try:
            sheet = open_sheet(Source(path), asked if self._sheet.format == "csv" else plain)
            sheet.share_indices(self._sheet)
            ours = _rows(self._sheet)
            return sheet.names == self._sheet.names and all(row in ours for row in _rows(sheet))
        except TableError:
            return False

    def write(self, outputs: Outputs, kept: Any) -> None:
        """Write the training rows numbered `kept`. Those that `--missing` dropped are left out."""
        sheet: Any = self._sheet
        is_kept = np.zeros(len(self._train) + self._train.dropped, bool)
        is_kept[self._train.rows[kept]] = True
        if self._format == "parquet":
            import pyarrow as pa
            import pyarrow.parquet as pq

            if sheet.format == "parquet":
                table = pq.read_table(sheet.source.plain_file())
            else:
                table = pa.table(list(map(_typed, zip(*_rows(sheet), strict=True))), sheet.names)
            outputs.write_binary(
                self._path, lambda file: pq.write_table(table.filter(is_kept), file)
            )
        elif self._format == "npy":
            outputs.write_binary(self._path, lambda file: np.save(file, sheet.load()[is_kept]))
        elif self._format != sheet.format:
            outputs.write(
                self._path, csv_lines(chain([sheet.names], compress(_rows(sheet), is_kept)))
            )
        else:  # the text exactly as it was, but for the other rows' lines
            gone = set(chain.from_iterable(compress(sheet.spans(), ~is_kept)))
            with sheet.source.text(encoding := self._train.asked.encoding) as file:
                outputs.write(
                    self._path, (x for i, x in enumerate(file) if i not in gone), encoding
                )

    def _loss(self) -> str | None:
        """Return why the output's format cannot hold the rows faithfully, or None if it can."""
        sheet, roles = self._sheet, self._train.roles
        if self._format == sheet.format != "workbook":
            return None
        if self._format not in ("csv", "parquet"):
            return (
                "only CSV, Parquet and the training file's own format are written, and no workbook"
            )
        last = len(sheet.names) - 1
        if sheet.unused or not (sheet.is_sparse or sheet.label in (None, last)):
            return "it would not say which columns are the inputs and the output"
        for j in (j for j in sheet.index if not is_named(sheet.names[j], ID)):
            return f"it would not say that {quoted(sheet.names[j])} is the index"
        for j, coded in zip(roles.categorical, self._train.cells.categories, strict=True):
            if j in sheet.nominal and any(map(looks_numeric, coded.texts)):
                return f"the categories of {quoted(sheet.names[j])} would become numbers"
        texts = [j for j in range(last + 1) if j not in sheet.stored and not sheet.is_sparse]
        blocks = sheet.blocks() if texts else ()
        cells = (x for block in blocks for j in texts for x in block.distinct(j)[0])
        for cell in chain(sheet.names, cells) if self._format == "csv" else ():
            if as_text(cell) != cell:
                return f"a spreadsheet would run {quoted(cell)} as a formula"
        return None


def _rows(sheet: Sheet) -> Iterator[tuple[str, ...]]:
    for block in sheet.blocks():
        yield from zip(*map(block.cells, range(len(sheet.names))), strict=True)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _typed(cells: Sequence[str]) -> list[Any]:
    """Return a column as numbers if they print as exactly these cells, and otherwise as text."""
    try:
        numbers = [float(cell) if cell else None for cell in cells]
    except ValueError:
        return list(cells)
    is_same = all(
        x is None or float_as_text(x) == cell for x, cell in zip(numbers, cells, strict=True)
    )
    return numbers if is_same else list(cells)
