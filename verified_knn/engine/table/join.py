"""Put rows of any dtypes and storage end to end, without changing a number."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from verified_knn._runtime.arrays import Array
from verified_knn._runtime.memory import require_memory
from verified_knn.engine.table.convert import Rows, arrays_of, dense, exact, fits_double
from verified_knn.engine.table.mixed import OBJECT_BYTES, MixedRows
from verified_knn.engine.table.refusals import TRAINING
from verified_knn.engine.table.sparse import SparseRows
from verified_knn.engine.table.table import Table

_WIDEST = np.dtype(np.float64), np.dtype(np.int64), np.dtype(np.uint64)


def join_tables(tables: Sequence[Table]) -> Table:
    """Tables that one schema has read. The names of the columns are those of the first."""
    first, originals = tables[0], [it.original for it in tables if it.original is not None]
    # Widening a single changes how it is written, so unlike originals are left to the units.
    kinds = {(type(it), _dtype_of(it)) for it in originals}
    alike = len(originals) == len(tables) and len(kinds) == 1 and _dtype_of(originals[0])
    original = join_rows(originals) if alike else None
    return first.schema.table(join_rows([it.rows for it in tables]), original)


def join_rows(parts: Sequence[Rows]) -> Rows:
    """Sparse if the first part is, and in its dtype if that holds every value.

    A single part is returned as it is.
    """
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], SparseRows):
        return _join_sparse([as_sparse(part) for part in parts])
    tables = [it if isinstance(it, MixedRows) else dense(it, TRAINING) for it in parts]
    arrays = [it for it in tables if isinstance(it, np.ndarray)]
    if len(arrays) == len(tables) and (dtype := _common_dtype(arrays)) is not None:
        return _concatenate(arrays, dtype)
    by_axis = zip(
        *(it.columns if isinstance(it, MixedRows) else it.T for it in tables), strict=True
    )
    columns = []
    for pieces in by_axis:
        if (dtype := _common_dtype(pieces)) is None or dtype.itemsize > 8:
            return _join_as_objects([dense(it, TRAINING) for it in tables])
        columns.append(_concatenate(pieces, dtype))
    return MixedRows(columns)


def kind_of(rows: Rows) -> tuple[np.dtype[Any], ...]:
    """Rows of one kind can be joined without making Python objects of their numbers.

    Rows of two kinds may not be: no dtype holds both 0.5 and 2**60 + 1.
    """
    arrays = arrays_of(rows)
    return () if all(map(fits_double, arrays)) else tuple(values.dtype for values in arrays)


def as_sparse(rows: Rows) -> SparseRows:
    return rows if isinstance(rows, SparseRows) else SparseRows.from_dense(dense(rows, TRAINING))


def _join_sparse(parts: list[SparseRows]) -> SparseRows:
    pieces = [part.values for part in parts]
    dtype = _common_dtype(pieces)
    values = _join_as_objects(pieces) if dtype is None else _concatenate(pieces, dtype)
    starts = np.concatenate([[0], *(np.diff(part.starts) for part in parts)]).cumsum()
    return SparseRows(starts, np.concatenate([it.columns for it in parts]), values, parts[0].width)


def _dtype_of(rows: Rows) -> str | None:
    if isinstance(rows, MixedRows):
        return None
    return str((rows.values if isinstance(rows, SparseRows) else rows).dtype)


def _common_dtype(arrays: Sequence[Array]) -> np.dtype[Any] | None:
    """One of numpy's numeric dtypes that holds every value, if there is one."""
    for dtype in (arrays[0].dtype, np.result_type(*(it.dtype for it in arrays)), *_WIDEST):
        if dtype.kind != "O" and all(_holds(dtype, values) for values in arrays):
            return dtype
    return None


def _holds(dtype: np.dtype[Any], values: Array) -> bool:
    if values.dtype == dtype or values.size == 0:
        return True
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        if not limits.min <= exact(values.min()) <= exact(values.max()) <= limits.max:
            return False
    elif not fits_double(values):
        return False
    with np.errstate(all="ignore"):
        cast = values.astype(dtype)
        # Beyond a float dtype's range a value becomes infinite, which has no integer to go back to.
        return bool(np.isfinite(cast).all() and (cast.astype(values.dtype) == values).all())


def _concatenate(arrays: Sequence[Array], dtype: np.dtype[Any]) -> Array:
    require_memory(dtype.itemsize * sum(it.size for it in arrays), "joining the rows")
    return np.concatenate(arrays, dtype=dtype, casting="unsafe")


def _join_as_objects(arrays: Sequence[Array]) -> Array:
    require_memory(OBJECT_BYTES * sum(it.size for it in arrays), "joining rows as Python numbers")
    return np.concatenate([_python_numbers(values) for values in arrays])


def _python_numbers(values: Array) -> Array:
    if values.dtype.kind == "b" or values.dtype.itemsize > 8:
        return np.array([exact(value) for value in values.flat], object).reshape(values.shape)
    return values.astype(object)
