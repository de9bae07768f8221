"""Which `Layout` a table gets under each metric."""

from verified_knn.engine.error_bounds import (
    MAX_COLUMNS,
)
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.search.layouts.base import Layout
from verified_knn.engine.search.layouts.gaps import GapLayout
from verified_knn.engine.search.layouts.products import CosineLayout, ProductLayout
from verified_knn.engine.search.layouts.sets import SetLayout
from verified_knn.engine.table.convert import Rows
from verified_knn.engine.table.refusals import TRAINING
from verified_knn.engine.table.sparse import SparseRows

_CELLS_A_VALUE = 8  # with no more cells than this for each stored value, a dense search is quicker


def build_layout(
    rows: Rows, metric: Metric, is_compiled: bool, algorithm: str, leaf_size: int | None
) -> Layout:
    """Sparse rows stay sparse if the metric allows it, unless a dense search is quicker."""
    if metric.layout == "sets":
        return SetLayout(rows, metric, is_compiled)
    if isinstance(rows, SparseRows) and not is_searched_sparse(rows, metric):
        rows = rows.toarray(TRAINING)
    if isinstance(metric, GapMetric):
        return GapLayout(rows, metric, is_compiled, algorithm, leaf_size)
    kind = CosineLayout if metric.layout == "cosine" else ProductLayout
    return kind(rows, metric, is_compiled, algorithm, leaf_size)


def is_searched_sparse(rows: Rows, metric: Metric) -> bool:
    if metric.layout == "sets" or not isinstance(rows, SparseRows):
        return metric.layout == "sets"
    n, width = rows.shape
    is_nearly_dense = width <= MAX_COLUMNS and n * width <= _CELLS_A_VALUE * (len(rows.values) + n)
    return metric.overlap is not None and not is_nearly_dense
