"""What the other layers of verified-knn may take from the engine. None of it is promised to users.

The import linter keeps them to this module and to `verified_knn.engine` itself.
"""

from verified_knn.engine.exact.surds import Surd
from verified_knn.engine.index import ALGORITHMS, index_over, reserve_for_estimator
from verified_knn.engine.metrics import METRIC_OF_NAME, METRIC_OF_P, METRICS, Metric
from verified_knn.engine.model import Model, Outcome
from verified_knn.engine.search.ids import RowIds
from verified_knn.engine.search.merge import Whole, merge_nearest, merge_within
from verified_knn.engine.search.nearest import Nearest, Ties, stack_nearest
from verified_knn.engine.search.own_rows import OwnRows, read_groups
from verified_knn.engine.search.part import warm_up
from verified_knn.engine.search.precomputed import (
    BLOCK_CELLS,
    DistanceBlock,
    DistanceMatrix,
    PrecomputedSearcher,
    read_distances,
)
from verified_knn.engine.search.radius import read_radii, stack_graphs
from verified_knn.engine.search.searcher import Searcher
from verified_knn.engine.table.convert import (
    as_array,
    column_names,
    columns_of,
    require_same_columns,
    require_unmasked,
    to_plain,
    value_names,
)
from verified_knn.engine.table.rows import QUERIES, TRAINING, Rows, SparseRows, exact, join_rows
from verified_knn.engine.table.table import Schema, Table, read_training
from verified_knn.engine.table.units import UnitMap, as_written, narrowed
from verified_knn.engine.vote.tally import Leaders, RowClasses, Tally
from verified_knn.engine.vote.voters import Weighting
