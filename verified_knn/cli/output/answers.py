"""The rows that `classify` writes, a batch at a time."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from verified_knn._text.spreadsheet import csv_lines, csv_of_columns
from verified_knn._text.words import first_few
from verified_knn.cli.output.files import Outputs
from verified_knn.cli.terminal import print_records, print_table

Columns = dict[str, Sequence[str]]
_to_json = json.JSONEncoder(ensure_ascii=False).encode


class AnswerWriter:
    """CSV for a file or a pipe, as it comes. `for_people`, one table at the end.

    A table that `is_wide` would not fit a terminal, so people get a line for each of its cells.
    """

    def __init__(
        self, outputs: Outputs, path: Path | None, for_people: bool, is_wide: bool
    ) -> None:
        self._print = print_records if is_wide else print_table
        self._outputs, self._path, self._for_people = outputs, path, for_people
        self._header: list[str] = []
        self._table: list[Sequence[str]] = []

    def write(self, columns: Columns) -> None:
        if self._for_people:
            self._table += zip(*columns.values(), strict=True)
        else:
            header = [] if self._header else csv_lines([columns])
            self._outputs.write(self._path, [*header, csv_of_columns(columns.values())])
        self._header = list(columns)

    def close(self) -> None:
        if self._for_people:
            self._print(self._header, self._table)


class VoteTexts:
    """The `votes` cells. Neighbours fall into few patterns of classes, so each is spelled once."""

    def __init__(self, classes: Sequence[str], for_people: bool) -> None:
        self._names = classes if for_people else list(map(_to_json, classes))
        self._for_people = for_people
        self._cached = lru_cache(2**14)(self._text)

    def cells(self, codes: Any) -> list[str]:
        rows = np.ascontiguousarray(codes, np.int32).view(f"V{4 * codes.shape[1]}")
        return list(map(self._cached, rows.ravel().tolist()))

    def _text(self, row: bytes) -> str:
        counts = Counter(memoryview(row).cast("i")).most_common()
        votes = ", ".join([f"{self._names[code]}: {count}" for code, count in counts])
        return votes if self._for_people else f"{{{votes}}}"


def flags(values: Any) -> list[str]:
    return ["true" if value else "false" for value in values.tolist()]


def json_lists(rows: Any) -> list[str]:
    return list(map(_to_json, rows.tolist()))


def row_sets(sets: Sequence[Any], names: Any, for_people: bool) -> tuple[list[str], list[str]]:
    """The size of each set of rows, and their names. Both are empty where the set is None."""
    spell = first_few if for_people else _to_json
    sizes = ["" if rows is None else str(len(rows)) for rows in sets]
    return sizes, ["" if rows is None else spell(names[rows].tolist()) for rows in sets]
