"""What stands in for `KNNIndex` in an estimator with `metric="precomputed"`."""

from typing import Any

from verified_knn.engine.internal import DistanceMatrix, PrecomputedSearcher, require_format
from verified_knn.estimators.metric import PRECOMPUTED

_FORMAT = 1


class PrecomputedIndex:
    """A copy of the distances between the training rows."""

    metric = PRECOMPUTED

    def __init__(self, X: Any) -> None:
        self.searcher = PrecomputedSearcher(X)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.searcher), len(self.searcher)

    def __repr__(self) -> str:
        return f"<precomputed distances between {len(self.searcher):,} rows>"

    def __getstate__(self) -> dict[str, Any]:
        matrix = self.searcher.matrix
        parts = {"values": matrix.values, "starts": matrix.starts, "rows": matrix.rows}
        return {"format": _FORMAT, "size": len(matrix), **parts}

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_format(type(self).__name__, state, _FORMAT)
        shape = state["size"], state["size"]
        matrix = DistanceMatrix(state["values"], shape, state["starts"], state["rows"])
        self.searcher = PrecomputedSearcher(matrix)
