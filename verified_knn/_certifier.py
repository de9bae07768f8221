"""From the engine's tables and votes to certificates, for the classifier and for the commands."""

from collections.abc import Iterable
from typing import Any

from verified_knn.engine.internal import Outcome, Searcher, Table
from verified_knn.spec import SparseVectors, exact_rows
from verified_knn.spec.certificates import TrainingData, certify_predictions
from verified_knn.spec.certificates.writing import Certificate


def training_data(rows: Table, labels: Any) -> TrainingData:
    """Return the rows and their labels in the form that certificates hash, which takes a while."""
    return TrainingData.from_arrays(_numbers(rows), labels)


def certify_votes(
    data: TrainingData,
    searcher: Searcher,
    classes: Any,
    queries: Table | None,
    weighted: bool,
    outcome: Outcome,
) -> Iterable[Certificate]:
    """Return a certificate of each outcome, with no tie settled. `queries=None` is leave-one-out.

    `data` has the rows of the searcher that found it, and `classes` has the label of each code.
    """
    points = None if queries is None else _numbers(queries)
    return certify_predictions(
        data,
        points if points is None or isinstance(points, SparseVectors) else exact_rows(points),
        metric=searcher.metric.name,
        weights="distance" if weighted else "uniform",
        labels=[None if code < 0 else classes[code] for code in outcome.codes.tolist()],
        neighbors=outcome.neighbors.tolist(),
        determined=outcome.determined.tolist(),
        distances=outcome.distances.tolist(),
        rounding="up" if searcher.rounds_up else "near",
    )


def _numbers(table: Table) -> Any:
    cells = table.cells()
    return table.numbers() if cells is None else SparseVectors(cells, table.shape[1])
