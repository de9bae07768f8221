"""Rows of numbers in dense, sparse or mixed storage, and how to join them without rounding."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, Self, TypeAlias

import numpy as np
from attrs import evolve, frozen

from verified_knn._runtime.arrays import Array, Bools, Ints, SmallInts, spans
from verified_knn._runtime.memory import require_memory
from verified_knn.engine.error_bounds import MAX_COLUMNS

TRAINING, QUERIES = "the training data", "the queries"  # what messages call the tables
_INDEX_BYTES = 10  # for each cell of a dense index
OBJECT_BYTES = 120  # for each cell that becomes a Python number
_WIDEST = np.dtype(np.float64), np.dtype(np.int64), np.dtype(np.uint64)


@frozen(eq=False)
class SparseRows:
    """Rows in CSR form: row i has `values[starts[i]:starts[i + 1]]`, in rising `columns`.

    Unlike SciPy's, the values may be Python numbers. The arrays are never written to.
    """

    starts: Ints
    columns: SmallInts
    values: Array
    width: int

    @classmethod
    def from_dense(cls, table: Array) -> Self:
        rows, columns = np.divmod(np.flatnonzero(table), table.shape[1])
        starts = rows.searchsorted(np.arange(len(table) + 1))
        return cls(starts, columns.astype(np.int32), table[rows, columns], table.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    @property
    def longest(self) -> int:
        """The most stored values in a row."""
        return int(np.diff(self.starts).max(initial=0))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: slice | Ints | Bools | list[int]) -> Self:
        firsts, stops = self.starts[:-1][rows], self.starts[1:][rows]
        starts, chosen = np.concatenate([[0], (stops - firsts).cumsum()]), spans(firsts, stops)
        return type(self)(starts, self.columns[chosen], self.values[chosen], self.width)

    def copy(self) -> Self:
        """Return these same rows, which were copied when they were read and never change."""
        return self

    def with_values(self, values: Array) -> Self:
        return evolve(self, values=values)

    def cell_of(self, position: int) -> tuple[int, int]:
        """Return the row and the column of the stored value at this position."""
        return int(self.starts.searchsorted(position, "right")) - 1, int(self.columns[position])

    def owners(self) -> Ints:
        """Return the row of each stored value."""
        return np.arange(len(self)).repeat(np.diff(self.starts))

    def toarray(self, name: str) -> Array:
        # Zeros take no memory until they are written, so a later check would overlook these.
        size = (self.values.itemsize + _INDEX_BYTES * (name == TRAINING)) * math.prod(self.shape)
        require_memory(size, f"making {name} dense, in shape {self.shape},")
        if self.width > MAX_COLUMNS:
            raise ValueError(
                f"Found {self.width:,} columns in {name}, which must be dense for this job; the "
                f"limit is then {MAX_COLUMNS:,}."
            )
        table = np.zeros(self.shape, self.values.dtype)
        table[self.owners(), self.columns] = self.values
        return table


@frozen(eq=False)
class MixedRows:
    """Columns of finite numbers, each in its own dtype, such as timestamps beside floats.

    They are used where no one dtype of NumPy holds every column exactly.
    """

    columns: list[Array]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.columns)

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, rows: Any) -> Self:
        return type(self)([column[rows] for column in self.columns])

    def copy(self) -> Self:
        return type(self)([column.copy() for column in self.columns])

    def toarray(self, name: str) -> Array:
        """Return one array of Python's integers and floats."""
        cells = len(self) * len(self.columns)
        require_memory(OBJECT_BYTES * cells, f"holding {name} as Python numbers")
        columns = (c.astype(np.uint8) if c.dtype == bool else c for c in self.columns)
        return np.column_stack([column.astype(object) for column in columns])


Rows: TypeAlias = Array | SparseRows | MixedRows


def split_columns(table: Array | MixedRows) -> Iterable[Array]:
    return table.columns if isinstance(table, MixedRows) else table.T


def dense(rows: Rows, name: str) -> Array:
    return rows if isinstance(rows, np.ndarray) else rows.toarray(name)


def arrays_of(rows: Rows) -> list[Array]:
    """Return arrays that hold all the values of these rows between them."""
    if isinstance(rows, np.ndarray):
        return [rows]
    return [rows.values] if isinstance(rows, SparseRows) else rows.columns


def exact(value: Any) -> int | Fraction:
    """Return any finite number as an int or a Fraction, whose arithmetic does not round."""
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    return value if type(value) is Fraction else Fraction(*value.as_integer_ratio())


def fits_double(values: Array) -> bool:
    """Return whether converting to float64 is sure to change nothing."""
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


def as_sparse(rows: Rows) -> SparseRows:
    return rows if isinstance(rows, SparseRows) else SparseRows.from_dense(dense(rows, TRAINING))


def join_rows(parts: Sequence[Rows]) -> Rows:
    """Put rows end to end: sparse if the first part is, and in its dtype if that holds them all.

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
    columns = []
    for pieces in zip(*map(split_columns, tables), strict=True):
        if (dtype := _common_dtype(pieces)) is None or dtype.itemsize > 8:
            return _join_as_objects([dense(it, TRAINING) for it in tables])
        columns.append(_concatenate(pieces, dtype))
    return MixedRows(columns)


def kind_of(rows: Rows) -> tuple[np.dtype[Any], ...]:
    """Return a key that is equal for rows that can be joined without making Python objects.

    Rows of two kinds may need them: no dtype holds both 0.5 and 2**60 + 1.
    """
    arrays = arrays_of(rows)
    return () if all(map(fits_double, arrays)) else tuple(values.dtype for values in arrays)


def _join_sparse(parts: list[SparseRows]) -> SparseRows:
    pieces = [part.values for part in parts]
    dtype = _common_dtype(pieces)
    values = _join_as_objects(pieces) if dtype is None else _concatenate(pieces, dtype)
    starts = np.concatenate([[0], *(np.diff(part.starts) for part in parts)]).cumsum()
    return SparseRows(starts, np.concatenate([it.columns for it in parts]), values, parts[0].width)


def _common_dtype(arrays: Sequence[Array]) -> np.dtype[Any] | None:
    """Return a numeric dtype that holds every value, or None if there is none."""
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
