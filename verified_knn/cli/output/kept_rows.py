"""The training rows that `harden` keeps, as a file."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from verified_knn._text.spreadsheet import csv_lines
from verified_knn.cli.input.dataset import Dataset
from verified_knn.cli.input.formats.delimited import DelimitedSheet
from verified_knn.cli.input.sheet import Sheet, numbered
from verified_knn.cli.output.files import Outputs
from verified_knn.cli.terminal import note


def write_kept_rows(outputs: Outputs, path: Path, train: Dataset, kept: Any) -> None:
    """CSV is copied as it was. Rows that `--missing` dropped are not kept either."""
    sheet, rows = train.sheet, np.sort(train.row_numbers[kept])
    if isinstance(sheet, DelimitedSheet):
        removed = np.setdiff1d(np.arange(len(train) + train.dropped), rows)
        outputs.write(path, sheet.without(removed.tolist()), sheet.encoding)
    else:
        note(f"{sheet.path} is not CSV, but the kept rows are written as CSV.")
        outputs.write(path, csv_lines(_cells(sheet, rows)))


def _cells(sheet: Sheet, rows: Any) -> Iterator[Sequence[str]]:
    yield sheet.names
    for block, first in numbered(sheet.blocks()):
        chosen = (rows[(rows >= first) & (rows < first + len(block))] - first).tolist()
        yield from zip(*(block.cells(j, chosen) for j in range(len(sheet.names))), strict=True)
