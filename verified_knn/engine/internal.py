"""What the other layers of verified-knn may take from the engine. None of it is promised to users.

The import linter keeps them to this module and to `verified_knn.engine` itself.
"""

from verified_knn.engine.exact.surds import Surd
from verified_knn.engine.index import ALGORITHMS, index_over, reserve_for_estimator
from verified_knn.engine.metrics import METRIC_OF_NAME, METRIC_OF_P, METRICS
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.model import Model, Outcome
from verified_knn.engine.search.ids import RowIds
from verified_knn.engine.search.merge import Whole, merge_nearest, merge_within, stack_graphs
from verified_knn.engine.search.nearest import Nearest, Ties, stack_nearest
from verified_knn.engine.search.own_rows import OwnRows, read_groups
from verified_knn.engine.search.precomputed import PrecomputedSearcher
from verified_knn.engine.search.radius import read_radii
from verified_knn.engine.search.searcher import Searcher
from verified_knn.engine.search.warm_up import warm_up
from verified_knn.engine.table.columns import (
    column_names,
    columns_of,
    require_same_columns,
    value_names,
)
from verified_knn.engine.table.convert import Rows, as_array, exact, require_unmasked
from verified_knn.engine.table.decimals import as_written
from verified_knn.engine.table.distances import (
    BLOCK_CELLS,
    DistanceBlock,
    DistanceMatrix,
    read_distances,
)
from verified_knn.engine.table.join import join_rows
from verified_knn.engine.table.plain import to_plain
from verified_knn.engine.table.refusals import QUERIES, TRAINING
from verified_knn.engine.table.sparse import SparseRows
from verified_knn.engine.table.table import Schema, Table, read_training
from verified_knn.engine.table.units import UnitMap, narrowed
from verified_knn.engine.vote.tally import Leaders, RowClasses, Tally
from verified_knn.engine.vote.voters import Weighting

__all__ = [
    "ALGORITHMS",
    "BLOCK_CELLS",
    "METRICS",
    "METRIC_OF_NAME",
    "METRIC_OF_P",
    "QUERIES",
    "TRAINING",
    "DistanceBlock",
    "DistanceMatrix",
    "Leaders",
    "Metric",
    "Model",
    "Nearest",
    "Outcome",
    "OwnRows",
    "PrecomputedSearcher",
    "RowClasses",
    "RowIds",
    "Rows",
    "Schema",
    "Searcher",
    "SparseRows",
    "Surd",
    "Table",
    "Tally",
    "Ties",
    "UnitMap",
    "Weighting",
    "Whole",
    "as_array",
    "as_written",
    "column_names",
    "columns_of",
    "exact",
    "index_over",
    "join_rows",
    "merge_nearest",
    "merge_within",
    "narrowed",
    "read_distances",
    "read_groups",
    "read_radii",
    "read_training",
    "require_same_columns",
    "require_unmasked",
    "reserve_for_estimator",
    "stack_graphs",
    "stack_nearest",
    "to_plain",
    "value_names",
    "warm_up",
]
