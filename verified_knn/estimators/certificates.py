"""From the engine's tables and answers to certificates, for the classifier and the commands."""

from collections.abc import Iterable, Sequence
from typing import Any

from verified_knn.engine.internal import Searcher, Table
from verified_knn.spec import SparseVectors, exact_rows
from verified_knn.spec.certificates import TrainingData, certify_predictions
from verified_knn.spec.certificates.writing import Certificate


def training_data(table: Table, labels: Iterable[object]) -> TrainingData:
    """The rows as the checkers see them."""
    return TrainingData.from_arrays(_numbers(table), labels)


def certify_answers(
    searcher: Searcher,
    training_labels: Iterable[object],
    queries: Table | None,
    weights: str,
    answers: Sequence[tuple[object, list[int], bool]],
) -> list[Certificate]:
    """A certificate of each query's label, neighbours and `determined`. None is leave-one-out."""
    return certify_predictions(
        training_data(searcher.table, training_labels),
        None if queries is None else _exact_queries(queries),
        metric=searcher.metric.name,
        weights=weights,
        labels=[label for label, _, _ in answers],
        neighbors=[neighbors for _, neighbors, _ in answers],
        determined=[determined for _, _, determined in answers],
    )


def _numbers(table: Table) -> Any:
    cells = table.cells()
    return table.numbers() if cells is None else SparseVectors(cells, table.shape[1])


def _exact_queries(queries: Table) -> Any:
    numbers = _numbers(queries)
    return numbers if isinstance(numbers, SparseVectors) else exact_rows(numbers)
