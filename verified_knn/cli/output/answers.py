"""The table that `classify` writes, a batch of queries at a time."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from verified_knn._fewest import Fewest
from verified_knn._text.spreadsheet import (
    EXPLANATION_HEADINGS,
    LONGEST_CELL,
    csv_lines,
    csv_of_columns,
    id_headings,
)
from verified_knn._text.words import first_few
from verified_knn.cli.output.files import Outputs
from verified_knn.cli.terminal import print_records, print_table
from verified_knn.engine.internal import Nearest, Outcome
from verified_knn.tables.dataset import Dataset

Columns = dict[str, Sequence[str]]
_to_json = json.JSONEncoder(ensure_ascii=False).encode
_OPTIONAL_HEADINGS = ("actual", "tied", "neighbors", "distances")
_TOO_LONG = "The removals do not fit a cell. They are the n_removals nearest rows with this label."


class AnswerWriter:
    """Writes CSV to a file or a pipe as it comes or, `for_people`, one table at the end.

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


class AnswerColumns:
    """Spells out a batch's results, in the classes and row names of `train`."""

    def __init__(self, train: Dataset, for_people: bool) -> None:
        self._train, self._for_people = train, for_people
        self._row_names = next(iter(train.cells.ids), train.rows)
        # The code -1 takes the last entry.
        self._labels = np.array([*train.classes, ""], object)
        self._answers = np.array([*train.classes, "(tied)" if for_people else ""], object)
        self._voted = train.classes if for_people else list(map(_to_json, train.classes))
        # Neighbours fall into few patterns of classes, so each is spelled once.
        self._cached_votes = lru_cache(2**14)(self._votes)

    def of_vote(self, outcome: Outcome, answers: Any) -> Columns:
        codes = self._train.cells.labels.codes[outcome.neighbors]
        patterns = np.ascontiguousarray(codes, np.int32).view(f"V{4 * codes.shape[1]}")
        return {
            "label": self._answers[answers].tolist(),
            "votes": list(map(self._cached_votes, patterns.ravel().tolist())),
            "determined": flags(outcome.determined),
        }

    def of_neighbors(self, found: Nearest) -> Columns:
        names = self._row_names[found.rows]
        return {"neighbors": _json_lists(names), "distances": _json_lists(found.distances)}

    def of_explanation(self, outcome: Outcome, fewest: Fewest) -> Columns:
        n_removals, removals = self._row_sets(fewest.removals)
        for i, cell in enumerate(removals):
            if len(cell) > LONGEST_CELL:
                removals[i], fewest.notes[i] = "", _TOO_LONG
        columns = [
            _json_lists(self._labels[outcome.tally.codes.reshape(outcome.neighbors.shape)]),
            list(map(repr, fewest.leads.tolist())),
            self._labels[fewest.runners_up].tolist(),
            n_removals,
            removals,
            *self._row_sets(fewest.relabelings),
            fewest.notes,
        ]
        return dict(zip(EXPLANATION_HEADINGS, columns, strict=True))

    def _votes(self, pattern: bytes) -> str:
        counts = Counter(memoryview(pattern).cast("i")).most_common()
        votes = ", ".join([f"{self._voted[code]}: {count}" for code, count in counts])
        return votes if self._for_people else f"{{{votes}}}"

    def _row_sets(self, sets: Sequence[Any]) -> tuple[list[str], list[str]]:
        """Return how many rows each set has, and their names. Both are "" where it is None."""
        spell, names = first_few if self._for_people else _to_json, self._row_names
        counts = ["" if rows is None else str(len(rows)) for rows in sets]
        return counts, ["" if rows is None else spell(names[rows].tolist()) for rows in sets]


def with_row_and_ids(columns: Columns, queries: Dataset, rows: slice) -> Columns:
    """Return the columns after the queries' row numbers, and before their identifiers.

    Those come last, so that a program which counts columns finds the others in their places.
    """
    columns = {"row": list(map(str, queries.rows[rows].tolist())), **columns}
    headings = id_headings(queries.id_names, [*columns, *_OPTIONAL_HEADINGS])
    return columns | dict(zip(headings, (it[rows] for it in queries.cells.ids), strict=True))


def flags(values: Any) -> list[str]:
    return ["true" if value else "false" for value in values.tolist()]


def _json_lists(rows: Any) -> list[str]:
    return list(map(_to_json, rows.tolist()))
