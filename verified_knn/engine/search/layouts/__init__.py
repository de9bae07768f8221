"""Which `Layout` a table gets under each metric."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from verified_knn.engine.error_bounds import (
    LONGEST,
    MAX_COLUMNS,
    PRODUCT_FLOOR,
    ROUNDOFF,
    UNIT_FLOOR,
    UNIT_MARGIN,
    filter_floor,
    filter_margin,
    sparse_margin,
)
from verified_knn.engine.exact.estimate import bind_factors, plain_factors, with_factors
from verified_knn.engine.exact.stage import Pairs, exact_levels
from verified_knn.engine.filters.candidates import UNBOUNDED, Filter
from verified_knn.engine.filters.choice import suits_a_tree
from verified_knn.engine.filters.groups import Groups, primitive_rows
from verified_knn.engine.filters.inverted import InvertedLists, InvertedQueries
from verified_knn.engine.filters.kd_tree import KDTree
from verified_knn.engine.filters.plain import PlainScan, gap_scores, overlap_scores
from verified_knn.engine.filters.scan import Scan
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.metrics.cosine import COSINE
from verified_knn.engine.metrics.gaps import EUCLIDEAN, GapMetric
from verified_knn.engine.metrics.jaccard import JACCARD
from verified_knn.engine.runtime.archive import is_mapped
from verified_knn.engine.runtime.arrays import Array, Bools, Floats, Ints, copy_into, pieces, spans
from verified_knn.engine.runtime.float_mode import flush_error, flushes_to_zero
from verified_knn.engine.runtime.jit import bind
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.search.layouts.base import SAMPLE, Layout, Placed, Placer, tie_keys
from verified_knn.engine.search.layouts.gaps import GapLayout
from verified_knn.engine.search.layouts.products import CosineLayout, ProductLayout
from verified_knn.engine.search.layouts.sets import SetLayout
from verified_knn.engine.search.nearest import Ties, count_ties
from verified_knn.engine.table.convert import Rows, arrays_of, dense, fits_double
from verified_knn.engine.table.refusals import QUERIES, TRAINING
from verified_knn.engine.table.scaling import IN_RANGE, WHOLE, Scaling, survey
from verified_knn.engine.table.sparse import SparseRows
from verified_knn.engine.table.stored import (
    EXTRA,
    SCALE,
    UNIT,
    Stored,
    as_doubles,
    directions,
    store_rows,
    unfit_exponent,
)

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
