"""From the engine's tables and answers to certificates, for the classifier and its radii."""

from collections.abc import Sequence
from typing import Any

from verified_knn.engine.internal import Array, Ints, Outcome, Searcher, Table
from verified_knn.spec import SparseVectors, exact_rows
from verified_knn.spec.certificates import TrainingData, certify_predictions
from verified_knn.spec.certificates.writing import Certificate, named_table, with_model


class ModelCertifier:
    """Writes down one fitted classifier's answers. The data is read and hashed only once."""

    def __init__(self, searcher: Searcher, classes: Array, codes: Ints) -> None:
        self._metric, self.classes = searcher.metric.name, classes.tolist()
        self._rounding = "up" if searcher.rounds_up else "near"
        self.data = TrainingData.from_arrays(_numbers(searcher.table), classes[codes])
        columns = searcher.schema.columns
        self._table = None if columns is None else named_table(columns)

    def named(self, certificate: Certificate) -> Certificate:
        """The same certificate with the names of the features, if the classifier knows them."""
        return with_model(certificate, table=self._table)

    def certify(
        self, queries: Table | None, weights: str, labels: Sequence[object], found: Outcome
    ) -> list[Certificate]:
        """`queries` is None for leave-one-out."""
        issued = certify_predictions(
            self.data,
            None if queries is None else _exact_queries(queries),
            metric=self._metric,
            weights=weights,
            labels=labels,
            neighbors=found.neighbors.tolist(),
            determined=found.determined.tolist(),
            distances=found.distances.tolist(),
            rounding=self._rounding,
        )
        return list(map(self.named, issued))


def _numbers(table: Table) -> Any:
    cells = table.cells()
    return table.numbers() if cells is None else SparseVectors(cells, table.shape[1])


def _exact_queries(queries: Table) -> Any:
    numbers = _numbers(queries)
    return numbers if isinstance(numbers, SparseVectors) else exact_rows(numbers)
