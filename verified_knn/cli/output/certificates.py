"""Certificates of the commands' answers, with the preparation that led to their points."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from verified_knn.engine.internal import PrefixSearch, PrefixVote, Table, as_written
from verified_knn.spec import SparseVectors, exact_rows
from verified_knn.spec.certificates import (
    RawRow,
    TrainingData,
    certify_predictions,
    record_preparation,
)
from verified_knn.tables.dataset import Dataset
from verified_knn.tables.options import ModelDescription

Certificate = dict[str, Any]


class Certifier:
    """`rows` is the table of `train.X`."""

    def __init__(self, train: Dataset, rows: Table) -> None:
        self._train, self._rows = train, rows

    @cached_property
    def data(self) -> TrainingData:
        return TrainingData.from_arrays(_numbers(self._rows), self._train.y)

    def of_votes(
        self,
        search: PrefixSearch,
        vote: PrefixVote,
        model: ModelDescription,
        queries: Dataset,
        rows: slice,
    ) -> Iterator[Certificate]:
        """For these `rows` of `queries`. A tie is certified as one, whatever `--on-tie` says."""
        points = _numbers(search.queries)
        outcomes = zip(vote.lowest.tolist(), vote.tied.tolist(), strict=True)
        issued = certify_predictions(
            self.data,
            points if isinstance(points, SparseVectors) else exact_rows(points),
            metric=model.metric,
            weights=model.weights,
            labels=[None if tied else self._train.classes[code] for code, tied in outcomes],
            neighbors=search.rows.tolist(),
            determined=vote.determined.tolist(),
            distances=search.distances.tolist(),
            rounding="up" if search.searcher.rounds_up else "near",
        )
        return self.with_preparation(issued, queries, range(len(queries))[rows])

    def with_preparation(
        self,
        certificates: Iterable[Certificate],
        queries: Dataset | None = None,
        positions: Sequence[int] = (),
    ) -> Iterator[Certificate]:
        """Certificate i is about the query at `positions[i]`, if it is about a query."""
        fitted = self._train.encoder.fitted
        for i, certificate in enumerate(certificates):
            if fitted.recipe.is_empty:
                yield certificate
            else:
                query = None if queries is None else _raw_row(queries, positions[i])
                yield record_preparation(certificate, self.data, fitted, query)


def _numbers(table: Table) -> Any:
    cells = table.cells()
    return table.numbers() if cells is None else SparseVectors(cells, table.shape[1])


def _raw_row(queries: Dataset, position: int) -> RawRow:
    doubles, long = queries.cells.numbers
    row, values = queries.rows[position], doubles[[position]]
    cells = enumerate((values.toarray() if queries.sheet.is_sparse else values)[0].tolist())
    numbers = [None if math.isnan(x) else long.get((row, j), as_written(x)) for j, x in cells]
    return RawRow(numbers, [it.texts[it.codes[position]] for it in queries.cells.categories])
