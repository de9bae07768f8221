"""What stands in for `KNNIndex` in an estimator with `metric="precomputed"`."""

from typing import Any

from verified_knn._runtime.arguments import require_format
from verified_knn.engine.internal import (
    QUERIES,
    TRAINING,
    DistanceMatrix,
    PrecomputedSearcher,
    read_distances,
)
from verified_knn.estimators.metric import PRECOMPUTED

_FORMAT = 1


class PrecomputedIndex:
    """A copy of the distances between the training rows."""

    metric = PRECOMPUTED

    def __init__(self, X: Any) -> None:
        self._matrix = read_distances(X, TRAINING, copy=True)
        if self._matrix.shape[0] != self._matrix.shape[1]:
            raise ValueError(
                "With metric='precomputed' the training data must be the square matrix of "
                f"distances between the training rows, but it has shape {self._matrix.shape}."
            )
        self.searcher = PrecomputedSearcher(self._matrix)

    def read(self, X: Any, estimator: object) -> DistanceMatrix:
        """Check the distances X from queries to training rows, and return them for the searcher."""
        queries, n = read_distances(X, QUERIES), len(self.searcher)
        if queries.shape[1] != n:
            raise ValueError(
                f"X has {queries.shape[1]} features, but {type(estimator).__name__} is expecting "
                f"{n} features as input: with metric='precomputed', one distance for each "
                "training row."
            )
        return queries

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.searcher), len(self.searcher)

    def __repr__(self) -> str:
        return f"<precomputed distances between {len(self.searcher):,} rows>"

    def __getstate__(self) -> dict[str, Any]:
        matrix = self._matrix
        parts = {"values": matrix.values, "starts": matrix.starts, "rows": matrix.rows}
        return {"format": _FORMAT, "size": len(matrix), **parts}

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_format(type(self).__name__, state, _FORMAT)
        shape = state["size"], state["size"]
        self._matrix = DistanceMatrix(state["values"], shape, state["starts"], state["rows"])
        self.searcher = PrecomputedSearcher(self._matrix)
