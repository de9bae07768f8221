"""The layout for Jaccard distance, which goes through the inverted lists for dense rows too."""

import math

import numpy as np

from verified_knn._runtime.arrays import Floats
from verified_knn._runtime.memory import require_memory
from verified_knn.engine.exact.stage import Pairs
from verified_knn.engine.filters.inverted import InvertedQueries
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.search.layouts.base import Layout, Placed
from verified_knn.engine.table.convert import Rows, dense
from verified_knn.engine.table.refusals import QUERIES, TRAINING
from verified_knn.engine.table.sparse import SparseRows
from verified_knn.engine.table.stored import (
    Stored,
)


class SetLayout(Layout):
    """Each row, dense or sparse, is the set of its nonzero columns. The filter is then exact."""

    margin, floor = 1.0, 0.0

    def __init__(self, rows: Rows, metric: Metric, is_compiled: bool) -> None:
        super().__init__(rows, metric, is_compiled)
        self._keep(rows)
        self._sets = sets = _sets(rows, TRAINING)
        self._build_lists(sets, np.diff(sets.starts).astype(np.float64))

    def place(self, queries: Rows) -> Placed:
        sets = _sets(queries, QUERIES)
        stored = (Stored.of(self._sets), Stored.of(sets)) if self.is_compiled else None
        pairs = Pairs(self.metric, self.groups, lambda: self._sets, sets, stored, are_whole=True)
        return Placed(InvertedQueries.of(sets, np.diff(sets.starts).astype(np.float64)), pairs)

    def score_at(self, lengths: Floats, placed: Placed, toward: float) -> Floats:
        return np.minimum(lengths, 2)

    def bind_place(self) -> None:
        return None


def _sets(rows: Rows, name: str) -> SparseRows:
    """1 for each nonzero cell. A row of zeros gets the column -1, which only such rows share."""
    if not isinstance(rows, SparseRows):
        require_memory(math.prod(rows.shape), f"the nonzero cells of {name}")
        is_set = dense(rows, name) != 0
        require_memory(40 * int(np.count_nonzero(is_set)), f"the nonzero cells of {name}")
        rows = SparseRows.from_dense(is_set)
    is_kept = rows.values != 0  # reading a tiny value as a decimal leaves a stored 0
    starts = np.append(0, is_kept.cumsum())[rows.starts]
    is_empty = np.diff(starts) == 0
    columns = np.insert(rows.columns[is_kept], starts[:-1][is_empty], -1)
    starts += np.append(0, is_empty.cumsum())
    return SparseRows(starts, columns, np.ones(len(columns)), rows.width)
