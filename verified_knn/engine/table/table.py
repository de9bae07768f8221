"""A table of exact numbers. It is parsed once, where it enters, and then passed on as it is."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from math import isfinite
from typing import Any, NamedTuple, Self

import numpy as np

from verified_knn._runtime.arguments import require_whole
from verified_knn._runtime.arrays import Array, Floats
from verified_knn.engine.float_mode import require_exact_mode
from verified_knn.engine.table.convert import column_names, read_rows, require_same_columns
from verified_knn.engine.table.rows import (
    QUERIES,
    TRAINING,
    MixedRows,
    Rows,
    SparseRows,
    dense,
    exact,
    fits_double,
    join_rows,
)
from verified_knn.engine.table.units import MAX_DECIMALS, ExactArray, as_given, in_units, to_units

_FLOATS, _FEW_CELLS = (np.dtype(np.float64), np.dtype(np.float32)), 64


class Table:
    """Rows of finite numbers.

    Attributes:
        rows: (n, d) What a search works on: the numbers themselves, or the numbers times
            `denominator`. Sparse rows stay sparse.
        denominator: It is set if the numbers are read as written: by `decimals`, or because the
            training rows were an `ExactArray`.
        decimals: The places that the user allowed, if any. Then all of `rows` are whole.
        columns: The names of the columns, if the numbers came in a data frame.
        original: With `decimals`, the rows that the units were read from, if there were any.
        name: What a message calls the table.
    """

    def __init__(
        self,
        rows: Rows,
        decimals: int | None = None,
        columns: list[Any] | None = None,
        original: Rows | None = None,
        name: str = TRAINING,
        denominator: int | None = None,
    ) -> None:
        self.rows, self.decimals, self.columns = rows, decimals, columns
        self.original, self.name = original, name
        self.denominator = denominator if decimals is None else 10**decimals

    @classmethod
    def read(
        cls,
        source: Any,
        name: str,
        decimals: int | None = None,
        as_written: bool = False,
        denominator: int | None = None,
    ) -> "Table":
        """Parse an array, a list, a data frame or a sparse matrix. Errors call it `name`.

        The result may share memory with `source`. A table read in this way is returned as it is.
        `as_written` is for numbers that some other model will read as decimals: see `read_rows`.
        """
        if isinstance(source, ExactArray):
            if source.ndim != 2:
                read_rows(np.asarray(source), name)  # which says what is wrong
            source = cls(source.numerators, name=name, denominator=source.denominator)
        if not isinstance(source, Table):
            given = read_rows(source, name, as_written or (decimals, denominator) != (None, None))
            columns = column_names(source)
        elif source.decimals == decimals and (
            decimals is not None or source.denominator == denominator
        ):
            return source
        else:
            given = source._rows_for(decimals is not None or bool(denominator))
            columns = source.columns
        if decimals is not None:
            decimals = require_whole("decimals", decimals, 0, MAX_DECIMALS)
            return cls(to_units(given, decimals, name), decimals, columns, given, name)
        if denominator is not None:
            rows = given if isinstance(given, SparseRows) else dense(given, name)
            given = _mapped(rows, lambda values: in_units(values, denominator))
        return cls(given, None, columns, None, name, denominator)

    @cached_property
    def values(self) -> Array:
        """`rows` as one dense array."""
        return dense(self.rows, self.name)

    @property
    def given_rows(self) -> Rows:
        """The numbers in the caller's own scale, which `read` turns into this table again."""
        if (denominator := self.denominator) is None:
            return self.rows
        if self.original is not None:
            return self.original
        return _mapped(self.rows, lambda units: as_given(units, denominator))

    @property
    def given(self) -> Array:
        """`given_rows` as one dense array."""
        return self.values if self.denominator is None else dense(self.given_rows, self.name)

    @property
    def for_fit(self) -> Any:
        """`given`, or the `ExactArray` that the rows were, for a model to be fitted on."""
        if self.denominator is None or self.decimals is not None:
            return self.given
        return ExactArray(self.rows, self.denominator)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.rows.shape[1]

    @property
    def schema(self) -> "Schema":
        return Schema(self.shape[1], self.decimals, self.columns, denominator=self.denominator)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Any) -> Self:
        original = None if self.original is None else self.original[rows]
        settings = self.decimals, self.columns, original, self.name, self.denominator
        return type(self)(self.rows[rows], *settings)

    def numbers(self) -> Any:
        """Return rows of the exact numbers that the table stands for."""
        if (unit := self.denominator) is None:
            return self.values
        return [[Fraction(exact(units), unit) for units in row] for row in self.values.tolist()]

    def cells(self) -> list[dict[int, Any]] | None:
        """Return each sparse row's nonzero `numbers` by column, or None if the rows are dense."""
        if not isinstance(self.rows, SparseRows):
            return None
        columns, numbers = self.rows.columns.tolist(), list(self.rows.values)
        if self.denominator is not None:
            numbers = [Fraction(exact(units), self.denominator) for units in numbers]
        spans = (slice(*ends) for ends in pairwise(self.rows.starts.tolist()))
        return [dict(zip(columns[span], numbers[span], strict=True)) for span in spans]

    def doubles(self, name: str) -> Floats:
        """Return the numbers as doubles, or raise if that rounds any, other than a decimal."""
        unit = self.denominator
        if unit is not None and self.decimals is None:
            doubles: Floats = np.asarray(ExactArray(self.values, unit))
            again = in_units(doubles, unit)
            kind = again.dtype if again.dtype == self.values.dtype else object  # compared exactly
            lost = again.astype(kind, copy=False) != self.values.astype(kind, copy=False)
            for row, column in np.argwhere(lost)[:1].tolist():
                number = Fraction(exact(self.values[row, column]), unit)
                raise _not_a_double(f"{number} in {name}", row, column)
            return doubles
        if not fits_double(self.values):
            for (row, column), value in np.ndenumerate(self.values):
                if not -(2**1023) < exact(value) < 2**1023 or exact(value) != float(value):
                    units = "" if unit is None else f" in units of decimals={self.decimals}"
                    raise _not_a_double(f"{value}{units} in {name}", row, column)
        doubles = np.ascontiguousarray(self.values, np.float64)
        return doubles if unit is None else doubles / float(unit)

    def _rows_for(self, as_written: bool) -> Rows:
        """Return the numbers for a model with another unit, or else for one that takes doubles."""
        if self.denominator in (None, 1) or self.decimals is not None:
            return self.given_rows
        unit = self.denominator
        if as_written:
            return _mapped(self.rows, np.vectorize(lambda x: Fraction(exact(x), unit), [object]))
        return _mapped(self.rows, lambda units: np.asarray(ExactArray(units, unit)))


class Schema(NamedTuple):
    """How the training data was read, which every further table for that model must match."""

    width: int | None
    decimals: int | None
    columns: list[Any] | None
    as_written: bool = False
    denominator: int | None = None

    def table(self, rows: Rows, original: Rows | None = None) -> Table:
        """Make a table of rows that this schema has read."""
        return Table(rows, self.decimals, self.columns, original, TRAINING, self.denominator)

    def read(self, source: Any, name: str = QUERIES, estimator: object = None) -> Table:
        """Read a table that must match this schema. scikit-learn wants its `estimator` named."""
        if (  # a query or two, which the general checks would take longer over than the search
            type(source) is np.ndarray
            and source.dtype in _FLOATS
            and source.shape[1:] == (self.width,)
            and source.size <= _FEW_CELLS
            and self.decimals is self.denominator is None
            and isfinite(sum(source.ravel().tolist()))
        ):
            require_exact_mode(source, name)
            return Table(source, None, None, None, name)
        table = Table.read(source, name, self.decimals, self.as_written, self.denominator)
        if self.width not in (None, width := table.shape[1]):
            raise ValueError(
                f"Found {width} columns in {name}: {self.width} expected, as in the training "
                f"data, but {width} given."
                if estimator is None
                else f"X has {width} features, but {type(estimator).__name__} is expecting "
                f"{self.width} features as input, as in the training data."
            )
        require_same_columns(self.columns, table.columns, name)
        return table


def read_training(source: Any, decimals: int | None = None, as_written: bool = False) -> Table:
    """Read the rows that a model is built from. An `ExactArray` keeps its unit."""
    has_unit = isinstance(source, ExactArray | Table) and getattr(source, "decimals", None) is None
    denominator = source.denominator if has_unit else None
    table = Table.read(source, TRAINING, decimals, as_written, denominator)
    if len(table) == 0:
        raise ValueError(f"The training data is empty: it has 0 rows (shape={table.shape}).")
    return table


def join_tables(tables: Sequence[Table]) -> Table:
    """Put tables that one schema has read end to end, under the first one's column names."""
    first, originals = tables[0], [it.original for it in tables if it.original is not None]
    # Widening a single changes how it is written, so unlike originals are left to the units.
    kinds = {(type(it), _dtype_of(it)) for it in originals}
    alike = len(originals) == len(tables) and len(kinds) == 1 and _dtype_of(originals[0])
    original = join_rows(originals) if alike else None
    return first.schema.table(join_rows([it.rows for it in tables]), original)


def _dtype_of(rows: Rows) -> str | None:
    if isinstance(rows, MixedRows):
        return None
    return str((rows.values if isinstance(rows, SparseRows) else rows).dtype)


def _mapped(rows: Any, function: Callable[[Array], Array]) -> Rows:
    """Apply a function of 2-D arrays to dense rows, or to the stored values of sparse ones."""
    if isinstance(rows, SparseRows):
        return rows.with_values(function(rows.values[:, None])[:, 0])
    return function(rows)


def _not_a_double(found: str, row: int, column: int) -> ValueError:
    return ValueError(
        f"Found {found}, at row {row}, column {column}, which float64 cannot hold, and perturbed "
        "points are float64. Subtract an offset from that column, or round it."
    )
