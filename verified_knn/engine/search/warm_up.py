"""Compile every kernel that a search can reach, by running each on a few made-up rows."""

import numpy as np

from verified_knn._runtime.jit import compiling
from verified_knn.engine.filters.choice import precisions_for, projecting, scanning_in
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.search.part import Part
from verified_knn.engine.table.convert import Rows
from verified_knn.engine.table.sparse import SparseRows


def warm_up(metric: Metric, is_sparse: bool) -> None:
    """Compile the searches under this metric, for rows of any dtype and width.

    A change can turn sparse rows into dense ones, or bring a new part that suits another filter.
    """
    narrow = np.array([[0.1, 0.3], [0.3, 0.1], [1e300, 0.1]])
    wide = np.eye(70, dtype=np.uint8)
    with compiling(True):
        _search(narrow, metric, "kd_tree")
        for precision in precisions_for(metric):
            with scanning_in(precision), projecting():
                _search(wide, metric, "brute")
        if is_sparse:
            _search(SparseRows.from_dense(wide), metric, "brute")


def _search(rows: Rows, metric: Metric, algorithm: str) -> None:
    """Search from queries that are in order, that tie, and that no estimate can hold."""
    part = Part(rows, metric, algorithm, None)
    for value in 0.2, 1.7e308:
        queries = np.full((64, rows.shape[1]), value)
        part.nearest(queries, len(part))
    part.nearest(rows, len(part))
    part.only(np.arange(1)).nearest(rows[:1], 1)
    part.project()
