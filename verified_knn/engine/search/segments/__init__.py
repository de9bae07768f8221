"""A segment is the training rows behind a filter. Their storage and the metric choose its kind."""

from verified_knn.engine.error_bounds import MAX_COLUMNS
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.search.segments.base import Segment
from verified_knn.engine.search.segments.dense import DenseGapSegment
from verified_knn.engine.search.segments.dense_cosine import DenseCosineSegment
from verified_knn.engine.search.segments.sparse import SparseCosineSegment, SparseGapSegment
from verified_knn.engine.table.convert import Rows
from verified_knn.engine.table.refusals import TRAINING
from verified_knn.engine.table.sparse import SparseRows

_CELLS_A_VALUE = 8  # with no more cells than this for each stored value, a dense search is quicker


def build_segment(rows: Rows, metric: Metric, algorithm: str, leaf_size: int | None) -> Segment:
    if isinstance(rows, SparseRows):
        if metric.overlap and not _is_nearly_dense(rows):
            if isinstance(metric, GapMetric):
                return SparseGapSegment(rows, metric)
            return SparseCosineSegment(rows, metric)
        rows = rows.toarray(TRAINING)
    if isinstance(metric, GapMetric):
        return DenseGapSegment(rows, metric, algorithm, leaf_size)
    return DenseCosineSegment(rows, metric, algorithm, leaf_size)


def _is_nearly_dense(rows: SparseRows) -> bool:
    n, width = rows.shape
    return width <= MAX_COLUMNS and n * width <= _CELLS_A_VALUE * (len(rows.values) + n)
