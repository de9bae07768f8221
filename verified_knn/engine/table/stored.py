"""Rows as kernels read them: doubles, singles, halves or bytes, dense or sparse.

A kernel is told the dtype and the storage when it runs, so it is compiled once for all of them.
A value that no double holds, such as a large integer, is stored as its nearest double and a *rest*.
"""

import math
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from verified_knn._runtime.archive import is_mapped
from verified_knn._runtime.arrays import Array, Bools, Floats, Ints, SmallInts, aligned_copy, pieces
from verified_knn._runtime.jit import inline, step
from verified_knn._runtime.memory import require_memory
from verified_knn._runtime.simd import (
    BYTE,
    DOUBLE,
    HALF,
    SIGNED_BYTE,
    SINGLE,
    WIDTH,
    Lanes,
    absolute,
    item_as_double,
    load_as_doubles,
    load_first,
    prefetch_to_read,
    splat,
    store,
    two_sum,
    where,
)
from verified_knn.engine.error_bounds import TINY
from verified_knn.engine.table.rows import MixedRows, Rows, SparseRows, exact, fits_double

# The rows of a buffer: the values' nearest doubles, their rests, and the row's `Stored.factors`.
HIGH, LOW, FACTORS = range(3)
# The columns of `Stored.factors`. A row times SCALE, a power of two, has the squared length
# SQUARE + SQUARE_LOW, and times UNIT + UNIT_LOW as well it has length 1. All those are 0 for a row
# of zeros. EXTRA is the row's last coordinate: see `Stored.coordinates`.
SCALE, UNIT, UNIT_LOW, SQUARE, SQUARE_LOW, EXTRA, N_FACTORS = range(7)
CACHED_BYTES = 2**17  # what meets each query in turn should stay in the second-level cache
NO_INTS: Ints = np.empty(0, np.int64)
_NO_RESTS, _NO_COLUMNS, _NO_FACTORS = np.empty(0), np.empty(0, np.int32), np.empty((0, N_FACTORS))
_DTYPES = {DOUBLE: "f8", SINGLE: "f4", HALF: "f2", BYTE: "u1", SIGNED_BYTE: "i1"}
_ITEM_TYPES = {np.dtype(dtype): item_type for item_type, dtype in _DTYPES.items()}


class Stored(NamedTuple):
    """A table as kernels read it. An array that does not apply is empty.

    Attributes:
        memory: The bytes of the cells. Cell (row, axis) is item `row * row_stride + axis *
            axis_stride`. Sparse rows have only the cells that `starts` and `columns` list.
        item_type: `DOUBLE`, `SINGLE`, `HALF`, `BYTE` or `SIGNED_BYTE`.
        rows: The row that each *point* is read from. Without it, point i is row i.
        rests: Laid out as the cells are.
        factors: (rows, N_FACTORS), under the cosine and the inner product.
    """

    memory: NDArray[np.uint8]
    item_type: int
    width: int
    row_stride: int
    axis_stride: int = 1
    rows: Ints = NO_INTS
    rests: Floats = _NO_RESTS
    factors: Floats = _NO_FACTORS
    starts: Ints = NO_INTS
    columns: SmallInts = _NO_COLUMNS

    @classmethod
    def of(cls, table: Array | SparseRows) -> Self:
        """Share the memory of a C-ordered table whose dtype is that of an `item_type`."""
        if isinstance(table, np.ndarray):
            width = table.shape[1]
            return cls(table.ravel().view(np.uint8), _ITEM_TYPES[table.dtype], width, width)
        memory = table.values.view(np.uint8)
        return cls(memory, DOUBLE, table.width, 0, starts=table.starts, columns=table.columns)

    @property
    def table(self) -> Array:
        """The cells of dense rows that lie one after another."""
        return self.memory.view(_DTYPES[self.item_type]).reshape(-1, self.width)

    @property
    def itemsize(self) -> int:
        return abs(self.item_type)

    @property
    def dim(self) -> int:
        """The number of `coordinates` of a row."""
        return self.width + (len(self.factors) > 0)

    @property
    def longest(self) -> int:
        """The most cells in a row."""
        return int(np.diff(self.starts).max(initial=0)) if len(self.starts) else self.width

    @property
    def rows_in_cache(self) -> int:
        return CACHED_BYTES // (self.width * self.itemsize + 256) + 1

    def coordinates(self, rows: Ints | slice) -> Floats:
        """Return what a filter takes these dense rows for: their cells, or their directions.

        A direction is the row times `SCALE` and `UNIT`, with one more axis that makes its length 1.
        """
        if len(self.factors) == 0:
            return self.table[rows].astype(np.float64)
        factors = self.factors[rows]
        points = np.empty((len(factors), self.dim))
        points[:, :-1] = directions(self.table[rows], factors[:, None])
        points[:, -1] = factors[:, EXTRA]
        return points


def directions(cells: Array, factors: Floats) -> Floats:
    """Scale cells by their rows' factors to length 1, and set the tiny ones to 0."""
    with np.errstate(under="ignore"):
        units = cells * factors[..., SCALE] * factors[..., UNIT]
    units[np.abs(units) < TINY] = 0
    return np.asarray(units)


def store_rows(rows: Rows, to_keep: bool) -> tuple[Stored, Bools | None]:
    """Store rows for kernels. Also flag the *unfit* ones, or give None if there are none.

    An unfit row has a value that two doubles cannot hold, and is stored as a multiple of itself,
    roughly. Rows `to_keep` are copied, and narrowed.
    """
    if isinstance(rows, np.ndarray) and fits_double(rows):
        return Stored.of(_narrow_copy(rows) if to_keep else as_doubles(rows)), None
    if isinstance(rows, SparseRows):
        high, low = _split(rows.values)
        stored, starts = Stored.of(rows.with_values(high)), rows.starts
    else:
        require_memory(32 * math.prod(rows.shape), f"a table of shape {rows.shape} in doubles")
        if isinstance(rows, MixedRows):
            high, low = map(np.column_stack, zip(*map(_split, rows.columns), strict=True))
        else:
            high, low = _split(rows)
        stored, starts = Stored.of(high), np.arange(len(rows) + 1) * rows.shape[1]
    high, low, unfit = high.reshape(-1), low.reshape(-1), None
    if len(cells := np.isnan(low).nonzero()[0]):
        unfit = np.zeros(len(rows), bool)
        unfit[starts.searchsorted(cells, "right") - 1] = True
        values = rows.values if isinstance(rows, SparseRows) else np.ravel(rows)  # type: ignore[arg-type]
        for span in map(slice, starts[:-1][unfit], starts[1:][unfit]):
            high[span], low[span] = _near_multiple(values[span]), 0
    return stored._replace(rests=low) if low.any() else stored, unfit


def as_doubles(table: Array) -> Floats:
    """Return contiguous, aligned, writable doubles. Any other layout would be compiled for anew."""
    if table.dtype == np.float64 and table.flags.carray:
        return table
    require_memory(8 * table.size, f"a table of shape {table.shape} in doubles")
    return table.astype(np.float64, order="C") if table.size < 2**12 else aligned_copy(table, float)


def _split(values: Array) -> tuple[Floats, Floats]:
    """Return new arrays of each value's nearest double, and its rest or, if no double, NaN."""
    if fits_double(values):
        return values.astype(np.float64, order="C"), np.zeros(values.shape)
    if values.dtype.kind in "iu":
        lower = values & 2047
        return two_sum(*(it.astype(np.float64, order="C") for it in (values - lower, lower)))
    pairs = np.array([_split_number(exact(value)) for value in values.flat]).reshape(-1, 2)
    return pairs[:, 0].reshape(values.shape).copy(), pairs[:, 1].reshape(values.shape).copy()


def _split_number(number: int | Fraction) -> tuple[float, float]:
    try:
        high = float(number)
    except OverflowError:
        return 0.0, math.nan
    rest = number - exact(high)
    return high, float(rest) if float(rest) == rest else math.nan


def _near_multiple(row: Array) -> list[float]:
    """Multiply a row by the power of two that brings it near 1, and round it to doubles."""
    scale = Fraction(2) ** -unfit_exponent(row)
    return [float(exact(value) * scale) for value in row]


def unfit_exponent(row: Array) -> int:
    """Return the exponent of the power of two by which `store_rows` divides an unfit row."""
    largest = max(abs(Fraction(exact(value))) for value in row)
    return largest.numerator.bit_length() - largest.denominator.bit_length()


def _narrow_copy(table: Array) -> Array:
    """Copy a table that doubles can hold into the smallest dtype that is sure to hold it."""
    if table.dtype in _ITEM_TYPES and table.flags.carray and is_mapped(table):
        return table
    table = as_doubles(table) if table.dtype == object else table
    require_memory(table.size, "a copy of the training data")
    if table.dtype == np.int8:
        return aligned_copy(table, np.int8)
    narrow = np.empty(table.shape, np.uint8)  # pixels and one-hot columns often come as floats
    for part in pieces(table):
        with np.errstate(invalid="ignore"):
            narrow[part] = table[part]
        is_signed = table.dtype.kind == "f" and np.signbit(table[part]).any()  # a byte has no -0.0
        if is_signed or (narrow[part] != table[part]).any():
            break
    else:
        return narrow
    del narrow
    is_small = table.dtype.kind in "iu" and max(-int(table.min()), int(table.max())) <= 2**24
    dtype: Any = np.float32 if is_small or np.can_cast(table.dtype, np.float32) else np.float64
    dtype = np.float16 if table.dtype.type is np.float16 else dtype
    require_memory(table.size * np.dtype(dtype).itemsize, "a copy of the training data")
    return aligned_copy(table, dtype)


@inline
def row_of(stored: Stored, point: int) -> int:
    return int(stored.rows[point]) if len(stored.rows) else point


@inline
def cells(stored: Stored, item: int, count: int) -> Lanes:
    """Load up to `count` consecutive items as doubles. The other lanes are 0."""
    return load_as_doubles(stored.memory, stored.item_type, item, count)


@inline
def fetch(stored: Stored, item: int) -> None:
    """Start loading cells that will soon be read."""
    prefetch_to_read(stored.memory, item * abs(stored.item_type))


@inline
def fetch_point(stored: Stored, point: int) -> None:
    """Start loading a dense row that lies in one piece."""
    size = stored.row_stride * abs(stored.item_type)
    for byte in range(0, size, 64):
        prefetch_to_read(stored.memory, row_of(stored, point) * size + byte)


@inline
def coordinates_at(stored: Stored, row: int, axis: int) -> Lanes:
    """Load a row's `Stored.coordinates` from `axis` on, as a vector padded with zeros."""
    lanes = cells(stored, row * stored.width + axis, stored.width - axis)
    if len(stored.factors) == 0:
        return lanes
    factors, left = stored.factors, stored.width - axis
    lanes = direction(lanes, factors[row, SCALE], factors[row, UNIT], True)
    if left >= WIDTH:
        return lanes
    return where(1 << left, splat(factors[row, EXTRA]), lanes)


@inline
def direction(lanes: Lanes, scale: float, unit: float, may_be_tiny: bool) -> Lanes:
    """Apply `directions` to a vector. Only doubles may be tiny; other items scale exactly."""
    if not may_be_tiny:
        return lanes * splat(scale * unit)
    lanes = lanes * splat(scale) * splat(unit)
    return where(absolute(lanes) < splat(TINY), splat(0.0), lanes)


def new_buffers(count: int, points: Stored, queries: Stored) -> Floats:
    """Allocate `count` buffers, in each of which `read_point` or `read_query` can write a row."""
    size = points.longest + queries.longest * (len(points.starts) > 0)
    return np.zeros((count, 3, size + 3 * WIDTH))


@inline
def read_point(points: Stored, point: int, queries: Stored, query: int, out: Floats) -> int:
    """Write a point's values into a buffer, axis for axis as `read_query` does, and count them.

    The count is rounded up to whole vectors, which are padded with zeros. A sparse row has the
    query's columns first and then its others, whose order changes no distance from that query.
    """
    row, has_rests = row_of(points, point), len(points.rests) > 0
    _read_factors(points, row, out)
    if len(points.starts) == 0:
        return _read_dense(points, row, out)
    j, first, last = queries.starts[query], queries.starts[query], queries.starts[query + 1]
    size = last - first
    clear_axes(out, 0, size)
    for i in range(points.starts[row], points.starts[row + 1]):
        while j < last and queries.columns[j] < points.columns[i]:
            j += 1
        is_shared = j < last and queries.columns[j] == points.columns[i]
        axis, size = j - first if is_shared else size, size + (not is_shared)
        out[HIGH, axis] = cell(points, i)
        out[LOW, axis] = points.rests[i] if has_rests else 0.0
    return clear_axes(out, size, size + 1)


@step
def read_query(queries: Stored, query: int, size: int, out: Floats) -> int:
    """Write a query's values into a buffer, and zeros up to `size` axes, and count them."""
    _read_factors(queries, query, out)
    first, count = query * queries.width, queries.width
    if len(queries.starts):
        first, count = queries.starts[query], queries.starts[query + 1] - queries.starts[query]
    _read_run(queries, first, count, out)
    return clear_axes(out, count, max(count, size))


@inline
def clear_axes(out: Floats, start: int, stop: int) -> int:
    """Write zeros from `start` to `stop` or beyond, and return `stop` rounded up to a vector."""
    stop = (stop + WIDTH - 1) & -WIDTH
    for axis in range(start, stop, WIDTH):
        store(out, axis, splat(0.0))
        store(out, out.shape[1] + axis, splat(0.0))
    return stop


@inline
def cell(stored: Stored, item: int) -> float:
    return float(item_as_double(stored.memory, stored.item_type, item))


@inline
def _read_factors(stored: Stored, row: int, out: Floats) -> None:
    if len(stored.factors):
        store(out, FACTORS * out.shape[1], load_first(stored.factors, N_FACTORS * row, EXTRA))


@inline
def _read_dense(stored: Stored, row: int, out: Floats) -> int:
    if stored.axis_stride == 1:
        _read_run(stored, row * stored.row_stride, stored.width, out)
    else:
        for axis in range(stored.width):
            out[HIGH, axis] = cell(stored, row * stored.row_stride + axis * stored.axis_stride)
    return (stored.width + WIDTH - 1) & -WIDTH


@inline
def _read_run(stored: Stored, first: int, count: int, out: Floats) -> None:
    for axis in range(0, count, WIDTH):
        store(out, axis, cells(stored, first + axis, count - axis))
        if len(stored.rests):
            store(out, out.shape[1] + axis, load_first(stored.rests, first + axis, count - axis))
