"""Rows as plain arrays under fixed names, so that a pickle holds none of the engine's classes."""

from typing import Any

import numpy as np

from verified_knn.engine.float_mode import require_exact_mode
from verified_knn.engine.table.convert import Rows, arrays_of, as_array
from verified_knn.engine.table.mixed import MixedRows
from verified_knn.engine.table.refusals import TRAINING
from verified_knn.engine.table.sparse import SparseRows


def to_plain(rows: SparseRows | MixedRows) -> dict[str, Any]:
    if isinstance(rows, MixedRows):
        return {"arrays": rows.columns}
    return {
        "indptr": rows.starts,
        "indices": rows.columns,
        "data": rows.values,
        "width": rows.width,
    }


def from_plain(plain: Any) -> Rows:
    """From what `to_plain` gave, or from an array."""
    if not isinstance(plain, dict):
        return as_array(plain, TRAINING)
    rows: Rows
    if "arrays" in plain:
        rows = MixedRows(plain["arrays"])
    else:
        # Copied, since joblib may map them read-only, and a kernel is compiled for that anew.
        starts, columns, values = (np.array(plain[name]) for name in ("indptr", "indices", "data"))
        rows = SparseRows(starts, columns, values, plain["width"])
    for values in arrays_of(rows):
        require_exact_mode(values, TRAINING)
    return rows
