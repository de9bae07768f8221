"""Convert arrays, lists, data frames and sparse matrices to `Rows`, without changing any number.

A data frame may come from pandas, Polars or Arrow. Errors call the table by the `name` given.
"""

import math
from decimal import Decimal
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from verified_knn._runtime.arguments import brief
from verified_knn._runtime.arrays import Array, Ints
from verified_knn._runtime.memory import require_memory
from verified_knn.engine.error_bounds import MAX_COLUMNS
from verified_knn.engine.float_mode import require_exact_mode
from verified_knn.engine.table.rows import (
    OBJECT_BYTES,
    TRAINING,
    MixedRows,
    Rows,
    SparseRows,
    arrays_of,
    dense,
    exact,
    fits_double,
)

MAX_SPARSE = 2**31  # rows, columns and stored values: a row and a column share one 64-bit sort key
_NARROW = {np.float16, np.float32}
_WHOLE_BELOW = np.float64(2**53)  # a double, so that it is not cast to a narrower float


def read_rows(values: Any, name: str, as_written: bool = False) -> Rows:
    """Read a table of finite numbers. The result may share memory with `values`.

    Where no numpy dtype holds a column exactly, it is an object array of Python numbers.
    With `as_written`, a float that has to be widened keeps its digits and not its value.
    """
    if type(values) is not np.ndarray:
        if is_sparse(values):
            return _read_sparse(values, name)
        values = _to_array(values, name, as_written)
        if isinstance(values, MixedRows):
            return values
    table: Array = values
    require_exact_mode(table, name)
    require_real_table(table, name, MAX_COLUMNS)
    if table.dtype.kind not in "biuf":
        return _from_objects(table, name, as_written)
    if table.dtype.kind == "f" and np.count_nonzero(np.isfinite(table)) < table.size:
        row, column = np.argwhere(~np.isfinite(table))[0]
        raise not_finite(table[row, column], name, row, column)
    return table


def as_array(values: Any, name: str, as_written: bool = False) -> Array:
    """Read a table as `read_rows` does, and return it as one 2-D array."""
    return dense(read_rows(values, name, as_written), name)


def require_unmasked(values: Any, name: str) -> None:
    """Refuse a masked cell, since `np.asarray` would drop the mask and use what lies under it."""
    if isinstance(values, list | tuple) and np.ma.MaskedArray in set(map(type, values)):
        values = np.ma.array(values)
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        place = zip(("row", "column"), np.argwhere(np.atleast_1d(values.mask))[0], strict=False)
        raise ValueError(
            f"Found a masked cell in {name}, at {', '.join(f'{axis} {i}' for axis, i in place)}. "
            "Fill it in, or drop the row."
        )


def _to_array(values: Any, name: str, as_written: bool) -> Array | MixedRows:
    require_unmasked(values, name)
    if column_names(values):
        return _join_columns(values, name, as_written)
    if hasattr(values, "toarray"):
        return np.asarray(values.toarray())
    try:
        table = np.asarray(values)
    except ValueError:
        widths = [np.size(row) for row in values]
        row = next((i for i, width in enumerate(widths) if width != widths[0]), None)
        if row is None:
            raise
        raise ValueError(
            f"Row {row} of {name} has {widths[row]} values, but row 0 has {widths[0]}."
        ) from None
    if hasattr(values, "__array__") or table.ndim != 2:
        return table
    # numpy rounds large integers that stand beside floats, and turns numbers beside text into text.
    if table.dtype.kind in "US" or (table.dtype.kind == "f" and (abs(table) >= _WHOLE_BELOW).any()):
        return np.asarray(values, dtype=object)
    widened = _NARROW - {table.dtype.type}
    if as_written and any(type(cell) in widened for row in values for cell in row):
        return np.array([list(row) for row in values], object)
    return table


def _join_columns(frame: Any, name: str, as_written: bool) -> Array | MixedRows:
    """Join a frame's columns. Its own conversion would round large integers beside floats."""
    dtypes = set(frame.dtypes) if hasattr(frame, "iloc") else set()
    if len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype):  # pandas then needs no copy
        return np.asarray(frame)
    columns = columns_of(frame)
    cells = len(columns) * len(columns[0])
    require_memory(8 * cells, f"joining the columns of {name}")
    for column in columns:
        require_exact_mode(column, name)
    if as_written and len({column.dtype for column in columns}) > 1:
        columns = [c.astype(str).astype(float) if c.dtype.type in _NARROW else c for c in columns]
    if len({column.dtype for column in columns}) == 1 and columns[0].dtype.kind in "biuf":
        return np.column_stack(columns)
    if all(column.dtype.kind in "biuf" and column.itemsize <= 8 for column in columns):
        if all(map(fits_double, columns)):
            return np.column_stack(columns)
        for axis, column in enumerate(columns):
            if not (finite := np.isfinite(column)).all():
                raise not_finite(column[finite.argmin()], name, int(finite.argmin()), axis)
        return MixedRows(columns)
    require_memory(OBJECT_BYTES * cells, f"holding {name} as Python numbers")
    return np.column_stack(
        [c.astype(str if c.dtype.kind in "mM" else object).astype(object) for c in columns]
    )


def _from_objects(table: Array, name: str, as_written: bool) -> Array:
    numbers = np.empty(table.shape, object)
    for (row, column), cell in np.ndenumerate(table):
        if isinstance(cell, np.timedelta64) or not isinstance(cell, Real | Decimal | np.bool_):
            place = f"Found {brief(cell)} in {name}, at row {row}, column {column}"
            if isinstance(cell, dict | list | tuple | set):
                try:
                    float(cell)  # type: ignore[arg-type]
                except TypeError as error:  # scikit-learn's checks ask for Python's own words
                    raise TypeError(f"{place}: {error}") from None
            raise ValueError(f"{place}. Every cell must be a number: encode or fill it first.")
        if type(cell) in _NARROW:
            cell = float(str(cell) if as_written else cell)
        try:
            number = exact(cell)
        except (ValueError, OverflowError):
            raise not_finite(cell, name, row, column) from None
        numbers[row, column] = float(cell) if isinstance(cell, float) else number
    return numbers.astype(np.float64) if fits_double(numbers) else numbers


def is_sparse(source: Any) -> bool:
    """Return whether this is one of SciPy's sparse matrices or arrays, without importing SciPy."""
    return hasattr(type(source), "tocoo")


def _read_sparse(matrix: Any, name: str) -> SparseRows:
    """Copy a SciPy matrix in any format, with its repeated cells added up."""
    require_real_table(matrix, name, MAX_SPARSE)
    n, width = matrix.shape
    if max(n, matrix.nnz) > MAX_SPARSE:
        raise ValueError(
            f"Found {n:,} rows and {matrix.nnz:,} stored values in {name}; the limit for "
            f"each is {MAX_SPARSE:,}."
        )
    require_memory(48 * matrix.nnz + 16 * n, f"reading {name}")
    entries = matrix.tocoo()
    values = entries.data
    if matrix.format == "lil":  # its conversions round long doubles
        values = np.fromiter(chain.from_iterable(matrix.data), matrix.dtype, len(values))
    require_exact_mode(values, name)
    # SciPy's own flags for order and repeats go stale when a matrix is changed in place.
    owners, columns = entries.row, entries.col
    cells = owners.astype(np.int64) * width + columns
    if (cells[1:] <= cells[:-1]).any():
        cells, values = _sum_repeats(cells, values)
        owners, columns = np.divmod(cells, width)
    if not (stored := values != 0).all():
        owners, columns, values = owners[stored], columns[stored], values[stored]
    starts = np.append(owners.searchsorted(np.arange(n, dtype=owners.dtype)), len(values))
    rows = SparseRows(starts, columns.astype(np.int32), values.copy(), width)
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        first = int(finite.argmin())
        raise not_finite(values[first], name, *rows.cell_of(first))
    if rows.longest > MAX_COLUMNS:
        raise ValueError(
            f"Found {rows.longest:,} stored values in {name}, at row "
            f"{np.diff(starts).argmax()}; the limit for one row is {MAX_COLUMNS:,}."
        )
    return rows


def _sum_repeats(cells: Ints, values: Array) -> tuple[Ints, Array]:
    """Sort the cells. Repeats are added in their stored order, so they round as in `toarray`."""
    order = cells.argsort(kind="stable")
    cells, values = cells[order], values[order]
    is_first = np.diff(cells, prepend=-1) > 0
    sums = values[is_first]
    with np.errstate(all="ignore"):  # what overflows is refused later, with its place
        np.add.at(sums, is_first.cumsum()[~is_first] - 1, values[~is_first])
    return cells[is_first], sums


def require_real_table(table: Any, name: str, most_columns: int) -> None:
    if table.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, but {name} are of dtype {table.dtype}.")
    if table.shape == (0,):
        raise ValueError(f"Found no rows in {name}: the table is empty.")
    if table.ndim != 2:
        raise ValueError(
            f"Expected a 2-D table for {name}, with one row a point, but got shape {table.shape}. "
            "Reshape your data with reshape(1, -1) for one point or reshape(-1, 1) for one column."
        )
    if table.shape[1] == 0:
        raise ValueError(
            f"Found 0 feature(s) (shape={table.shape}) while a minimum of 1 is required in {name}."
        )
    if table.shape[1] > most_columns:
        raise ValueError(
            f"Found {table.shape[1]:,} columns in {name}; the limit is {most_columns:,}."
        )


def not_finite(value: Any, name: str, row: int, column: int) -> ValueError:
    return ValueError(
        f"Found {'NaN' if math.isnan(value) else 'infinity'} in {name}, at row {row}, "
        f"column {column}. A distance needs finite numbers: fill in that cell or drop the row."
    )


def column_names(values: Any) -> list[Any] | None:
    """Return the names of a data frame's columns, or None for anything else."""
    if hasattr(type(values), "column_names"):  # Arrow, whose `columns` are the values
        return list(values.column_names)
    names = getattr(values, "columns", None)
    return None if names is None else list(names)


def value_names(values: Any) -> list[Any] | None:
    """Return the columns that a frame, or a series such as `frame.min()`, has values for."""
    is_series = hasattr(values, "iloc") and values.ndim == 1
    return list(values.index) if is_series else column_names(values)


def columns_of(frame: Any) -> list[Array]:
    """Return a data frame's columns, each in its own dtype. Names may repeat, except in Polars."""
    if hasattr(type(frame), "column_names"):
        return [np.asarray(column) for column in frame.columns]
    if hasattr(frame, "iloc"):
        return [np.asarray(column) for _, column in frame.items()]
    return [np.asarray(frame[name]) for name in frame.columns]


def require_same_columns(expected: list[Any] | None, given: list[Any] | None, name: str) -> None:
    """Refuse columns that are named otherwise than the training data's, or in another order."""
    if expected is None or given is None or given == expected or len(given) != len(expected):
        return
    # Other names than text are mostly pandas' own 0, 1, 2, which say nothing unless reordered.
    if all(isinstance(each, str) for each in given + expected) or set(given) == set(expected):
        column = next(j for j in range(len(given)) if given[j] != expected[j])
        raise ValueError(
            f"Column {column} of {name} is {brief(given[column])}, but the training data has "
            f"{brief(expected[column])} there. Give the same columns in the same order."
        )


def to_plain(rows: Rows | None) -> Any:
    """Return the rows as an array or a dict of arrays, so that a file names none of our classes."""
    if isinstance(rows, MixedRows):
        return {"arrays": rows.columns}
    if isinstance(rows, SparseRows):
        arrays = {"indptr": rows.starts, "indices": rows.columns, "data": rows.values}
        return arrays | {"width": rows.width}
    return rows


def from_plain(plain: Any) -> Rows:
    """Read pickled rows, as `to_plain` gave them."""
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
