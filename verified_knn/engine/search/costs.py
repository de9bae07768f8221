"""When a changed index rebuilds its segments. No answer depends on anything here.

A rebuild is due once the work that it would have saved has cost as much as the rebuild, so the
total is at most about twice the least possible. Costs are rough nanoseconds; nothing is timed.
"""

from verified_knn.engine.table.convert import Rows
from verified_knn.engine.table.sparse import SparseRows

_CALL = 150_000
_QUERY = 250
_LISTED_ROW = 100
_BUILT_ROW, _BUILT_CELL, _BUILT_SPARSE_VALUE = 60, 10, 100
_SCANS_A_BUILD = 256
_COUNTED_ROW, _COUNTED_CLASS = 1, 60


def rows_per_change(is_tree: bool) -> int:
    """A change rebuilds a segment that has lost, or is followed by, one row in this many.

    A tree's queries are so quick that they feel each row which they have to drop or merge.
    """
    return 64 if is_tree else 8


def to_build(rows: Rows) -> float:
    if isinstance(rows, SparseRows):
        return _CALL + _BUILT_ROW * len(rows) + _BUILT_SPARSE_VALUE * len(rows.values)
    return _CALL + len(rows) * (_BUILT_ROW + _BUILT_CELL * int(rows.shape[1]))


def to_search(queries: int, listed: int, scanned: float = 0) -> float:
    """`scanned` is the cost of building the segment, if each query scans all of it."""
    return _CALL + queries * (_QUERY + _LISTED_ROW * listed + scanned / _SCANS_A_BUILD)


def to_list(rows: int) -> float:
    return _LISTED_ROW * rows


def to_merge(rows: int) -> float:
    return 2 * (_CALL + _LISTED_ROW * rows)


def to_count(rows: int) -> float:
    return _COUNTED_ROW * rows


def to_count_classes(rows: int) -> float:
    return _COUNTED_CLASS * rows
