"""Rows of which only the cells that are not 0 are stored."""

import math
from itertools import chain
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen

from verified_knn._runtime.arrays import Array, Bools, Ints, SmallInts, spans
from verified_knn._runtime.memory import require_memory
from verified_knn.engine.error_bounds import MAX_COLUMNS
from verified_knn.engine.float_mode import require_exact_mode
from verified_knn.engine.table.refusals import TRAINING, not_finite, require_real_table

MAX_SPARSE = 2**31  # rows, columns and stored values: a row and a column share one 64-bit sort key
_INDEX_BYTES = 10  # for each cell of a dense index


@frozen(eq=False)
class SparseRows:
    """Row i has `values[starts[i]:starts[i + 1]]`, in rising `columns`, as in a CSR matrix.

    Unlike SciPy's, the values may be Python numbers. The arrays are never written to.
    """

    starts: Ints
    columns: SmallInts
    values: Array
    width: int

    @classmethod
    def read(cls, matrix: Any, name: str) -> Self:
        """A copy of a SciPy matrix in any format, with its repeated cells added up."""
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
        rows = cls(starts, columns.astype(np.int32), values.copy(), width)
        if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
            first = int(finite.argmin())
            raise not_finite(values[first], name, *rows.cell_of(first))
        if rows.longest > MAX_COLUMNS:
            raise ValueError(
                f"Found {rows.longest:,} stored values in {name}, at row "
                f"{np.diff(starts).argmax()}; the limit for one row is {MAX_COLUMNS:,}."
            )
        return rows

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
        """No copy is needed, since `read` took one."""
        return self

    def with_values(self, values: Array) -> Self:
        return evolve(self, values=values)

    def cell_of(self, position: int) -> tuple[int, int]:
        """The row and the column of a stored value."""
        return int(self.starts.searchsorted(position, "right")) - 1, int(self.columns[position])

    def owners(self) -> Ints:
        """The row of each stored value."""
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


def is_sparse(source: Any) -> bool:
    """Whether this is one of SciPy's sparse matrices or arrays, without importing SciPy."""
    return hasattr(type(source), "tocoo")


def _sum_repeats(cells: Ints, values: Array) -> tuple[Ints, Array]:
    """Sort the cells. Repeats are added in their stored order, so they round as in `toarray`."""
    order = cells.argsort(kind="stable")
    cells, values = cells[order], values[order]
    is_first = np.diff(cells, prepend=-1) > 0
    sums = values[is_first]
    with np.errstate(all="ignore"):  # what overflows is refused later, with its place
        np.add.at(sums, is_first.cumsum()[~is_first] - 1, values[~is_first])
    return cells[is_first], sums
