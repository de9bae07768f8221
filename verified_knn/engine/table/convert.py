"""Read the caller's numbers without changing any of them."""

from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from verified_knn._runtime.arguments import brief
from verified_knn._runtime.arrays import Array
from verified_knn._runtime.memory import require_memory
from verified_knn.engine.error_bounds import MAX_COLUMNS
from verified_knn.engine.float_mode import require_exact_mode
from verified_knn.engine.table.columns import column_names, columns_of
from verified_knn.engine.table.mixed import OBJECT_BYTES, MixedRows
from verified_knn.engine.table.refusals import not_finite, require_real_table
from verified_knn.engine.table.sparse import SparseRows, is_sparse

Rows: TypeAlias = Array | SparseRows | MixedRows
_NARROW = {np.float16, np.float32}
_WHOLE_BELOW = np.float64(2**53)  # a double, so that it is not cast to a narrower float


def read_rows(values: Any, name: str, as_written: bool = False) -> Rows:
    """A table of finite numbers, which may share memory with `values`.

    Where no numpy dtype holds a column exactly, it is an object array of Python numbers.
    With `as_written`, a float that has to be widened keeps its digits and not its value.
    """
    if type(values) is not np.ndarray:
        if is_sparse(values):
            return SparseRows.read(values, name)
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
    """`read_rows`, as one 2-D array."""
    return dense(read_rows(values, name, as_written), name)


def dense(rows: Rows, name: str) -> Array:
    return rows if isinstance(rows, np.ndarray) else rows.toarray(name)


def arrays_of(rows: Rows) -> list[Array]:
    """Arrays that hold all the values between them."""
    if isinstance(rows, np.ndarray):
        return [rows]
    return [rows.values] if isinstance(rows, SparseRows) else rows.columns


def exact(value: Any) -> int | Fraction:
    """The value of any finite number, as a Python number whose arithmetic does not round."""
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    return value if type(value) is Fraction else Fraction(*value.as_integer_ratio())


def fits_double(values: Array) -> bool:
    """Whether converting to float64 is sure to change nothing."""
    if values.dtype.kind in "iu" and values.dtype.itemsize == 8:
        return values.size == 0 or (int(values.min()) >= -(2**53) and int(values.max()) <= 2**53)
    if values.dtype.kind == "O" or values.dtype.itemsize > 8:
        try:
            if values.dtype.kind == "O":  # which can stop at the first that fails
                return all(float(x) == x for x in values.flat)
            with np.errstate(all="ignore"):
                return bool((values.astype(np.float64).astype(values.dtype) == values).all())
        except OverflowError:
            return False
    return True


def require_unmasked(values: Any, name: str) -> None:
    """`np.asarray` would drop a mask, and use what lies under it."""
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
    """A data frame's own conversion would round a column of large integers beside one of floats."""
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
