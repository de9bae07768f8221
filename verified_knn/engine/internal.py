"""What the other layers of verified-knn may take from the engine. None of it is promised to users.

The import linter keeps them to this module and to `verified_knn.engine` itself.
"""

from verified_knn.engine.index import (
    ALGORITHMS,
    index_by_position,
    index_with,
    index_without,
    reserve_for_estimator,
)
from verified_knn.engine.metrics import METRIC_OF_NAME, METRIC_OF_P, METRICS
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.runtime.arguments import (
    brief,
    is_nonnegative,
    require_choice,
    require_format,
    require_neighbor_count,
    require_number,
    require_whole,
    thread_count,
)
from verified_knn.engine.runtime.arrays import Array, Bools, Floats, Ints
from verified_knn.engine.runtime.jit import inline, kernel, step
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.search.balls import read_radii
from verified_knn.engine.search.boundary_ties import BoundaryTies
from verified_knn.engine.search.ids import ids_at, next_id_of
from verified_knn.engine.search.knn import Nearest
from verified_knn.engine.search.merge import PartNearest, merge_nearest, merge_within
from verified_knn.engine.search.precomputed import PrecomputedSearcher
from verified_knn.engine.search.searcher import Searcher
from verified_knn.engine.table.columns import (
    column_names,
    columns_of,
    require_same_columns,
    value_names,
)
from verified_knn.engine.table.convert import Rows, as_array, exact, require_unmasked
from verified_knn.engine.table.decimals import as_written
from verified_knn.engine.table.distances import DistanceMatrix
from verified_knn.engine.table.join import join_rows
from verified_knn.engine.table.plain import to_plain
from verified_knn.engine.table.refusals import QUERIES, TRAINING
from verified_knn.engine.table.sparse import SparseRows
from verified_knn.engine.table.table import Schema, Table, read_training
from verified_knn.engine.table.units import UnitMap, narrowed
from verified_knn.engine.voting.count import LabeledIndex, Outcome, VoteCount
from verified_knn.engine.voting.outputs import MultiOutputIndex
from verified_knn.engine.voting.prefixes import PrefixSearch, PrefixVote, PrefixVoter
from verified_knn.engine.voting.tally import Leaders, Tally
from verified_knn.engine.voting.voters import Voters, Weighting

__all__ = [
    "ALGORITHMS",
    "METRICS",
    "METRIC_OF_NAME",
    "METRIC_OF_P",
    "QUERIES",
    "TRAINING",
    "Array",
    "Bools",
    "BoundaryTies",
    "DistanceMatrix",
    "Floats",
    "Ints",
    "LabeledIndex",
    "Leaders",
    "Metric",
    "MultiOutputIndex",
    "Nearest",
    "Outcome",
    "PartNearest",
    "PrecomputedSearcher",
    "PrefixSearch",
    "PrefixVote",
    "PrefixVoter",
    "Rows",
    "Schema",
    "Searcher",
    "SparseRows",
    "Table",
    "Tally",
    "UnitMap",
    "VoteCount",
    "Voters",
    "Weighting",
    "as_array",
    "as_written",
    "brief",
    "column_names",
    "columns_of",
    "exact",
    "ids_at",
    "index_by_position",
    "index_with",
    "index_without",
    "inline",
    "is_nonnegative",
    "join_rows",
    "kernel",
    "merge_nearest",
    "merge_within",
    "narrowed",
    "next_id_of",
    "read_radii",
    "read_training",
    "require_choice",
    "require_format",
    "require_memory",
    "require_neighbor_count",
    "require_number",
    "require_same_columns",
    "require_unmasked",
    "require_whole",
    "reserve_for_estimator",
    "step",
    "thread_count",
    "to_plain",
    "value_names",
]
