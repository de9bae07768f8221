"""Certificates of the commands' answers, with the model's description and how to check them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from verified_knn._certifier import training_data
from verified_knn._text.words import as_argument, command_line
from verified_knn.engine.internal import Table, as_written
from verified_knn.spec.certificates import RawRow, TrainingData, record_preparation
from verified_knn.spec.certificates.checker import Certificate
from verified_knn.spec.certificates.writing import record_query, with_model, write_table
from verified_knn.tables.dataset import Dataset
from verified_knn.tables.options import as_arguments
from verified_knn.tables.roles import describe_table


class Certifier:
    """Adds to certificates how `train` was read and prepared.

    `rows` is the table of `train.X`. `on_tie` is the rule for ties, if there is a vote.
    """

    def __init__(self, train: Dataset, rows: Table, on_tie: str | None = None) -> None:
        self._train, self._rows, self._on_tie = train, rows, on_tie
        self._first: Certificate | None = None

    @cached_property
    def data(self) -> TrainingData:
        return training_data(self._rows, self._train.y)

    def described(
        self,
        certificates: Iterable[Certificate],
        queries: Dataset | None = None,
        positions: Sequence[int] = (),
    ) -> Iterator[Certificate]:
        """Yield the certificates with the model's description, and with any raw query.

        Certificate i is about the query at `positions[i]`, if it is about a query.
        """
        is_prepared = not self._train.encoder.fitted.recipe.is_empty
        for i, certificate in enumerate(certificates):
            first = self._first = self._first or self._describe(certificate)
            query = _raw_row(queries, positions[i]) if queries and is_prepared else None
            yield record_query(
                certificate | {"data": first["data"], "model": first["model"]}, query
            )

    def how_to_check(
        self, train: Path, certificates: Path, queries: Path | None, answers: Path | None
    ) -> dict[str, str]:
        """Return the command that checks what was described, and the data's hash, by heading."""
        assert self._first is not None
        model = self._first["model"]
        files = {"queries": queries, "answers": answers}
        options = {name: as_argument(path) for name, path in files.items() if path}
        options |= {
            name: model[name] for name in ("k", "metric", "weights", "on_tie") if model[name]
        }
        arguments = as_arguments(options | self._train.asked.given())
        return {
            "SHA-256 of the data": self._first["data"]["sha256"],
            "To check": command_line(
                ["check", as_argument(train), as_argument(certificates), *arguments]
            ),
        }

    def _describe(self, certificate: Certificate) -> Certificate:
        train, fitted = self._train, self._train.encoder.fitted
        if not fitted.recipe.is_empty:
            certificate = record_preparation(certificate, self.data, fitted, None)
        table = write_table(describe_table(train.sheet, train.roles, train.asked, train.spellings))
        classes = train.classes * (self._on_tie == "lowest")
        return with_model(certificate, on_tie=self._on_tie, classes=classes, table=table)


def _raw_row(queries: Dataset, position: int) -> RawRow:
    doubles, long = queries.cells.numbers
    row, values = queries.rows[position], doubles[[position]]
    cells = enumerate((values.toarray() if queries.sheet.is_sparse else values)[0].tolist())
    numbers = [None if math.isnan(x) else long.get((row, j), as_written(x)) for j, x in cells]
    return RawRow(numbers, [it.texts[it.codes[position]] for it in queries.cells.categories])
