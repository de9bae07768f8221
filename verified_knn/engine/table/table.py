"""A table of exact numbers. It is parsed once, where it enters, and then passed on as it is."""

from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from verified_knn.engine.runtime.arguments import require_whole
from verified_knn.engine.runtime.arrays import Array, Floats
from verified_knn.engine.table.columns import column_names, require_same_columns
from verified_knn.engine.table.convert import Rows, dense, exact, fits_double, read_rows
from verified_knn.engine.table.decimals import MAX_DECIMALS, as_given, to_units
from verified_knn.engine.table.refusals import QUERIES, TRAINING
from verified_knn.engine.table.sparse import SparseRows


class Table:
    """Rows of finite numbers.

    Attributes:
        rows: (n, d) What a search works on: the numbers themselves or, with `decimals`, whole
            units of the last place. Sparse rows stay sparse.
        decimals: How many places the numbers were read with, if they were read as decimals.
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
    ) -> None:
        self.rows, self.decimals, self.columns = rows, decimals, columns
        self.original, self.name = original, name

    @classmethod
    def read(
        cls, source: Any, name: str, decimals: int | None = None, as_written: bool = False
    ) -> "Table":
        """Parse an array, a list, a data frame or a sparse matrix. Errors call it `name`.

        The result may share memory with `source`. A table read in this way is returned as it is.
        `as_written` is for numbers that some other model will read as decimals: see `read_rows`.
        """
        if isinstance(source, Table):
            if source.decimals == decimals:
                return source
            given, columns = source.given_rows, source.columns
        else:
            given = read_rows(source, name, as_written or decimals is not None)
            columns = column_names(source)
        if decimals is None:
            return cls(given, None, columns, name=name)
        decimals = require_whole("decimals", decimals, 0, MAX_DECIMALS)
        return cls(to_units(given, decimals, name), decimals, columns, given, name)

    @cached_property
    def values(self) -> Array:
        """`rows` as one dense array."""
        return dense(self.rows, self.name)

    @property
    def given_rows(self) -> Rows:
        """The numbers in the caller's own scale, which `read` turns into this table again."""
        if self.decimals is None:
            return self.rows
        if self.original is not None:
            return self.original
        if isinstance(self.rows, SparseRows):
            return self.rows.with_values(as_given(self.rows.values, self.decimals))
        return as_given(self.values, self.decimals)

    @property
    def given(self) -> Array:
        """`given_rows` as one dense array."""
        return self.values if self.decimals is None else dense(self.given_rows, self.name)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.rows.shape[1]

    @property
    def schema(self) -> "Schema":
        return Schema(self.shape[1], self.decimals, self.columns)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Any) -> Self:
        original = None if self.original is None else self.original[rows]
        return type(self)(self.rows[rows], self.decimals, self.columns, original, self.name)

    def numbers(self) -> Any:
        """Rows of the exact numbers that the table stands for."""
        if self.decimals is None:
            return self.values
        unit = 10**self.decimals
        return [[Fraction(int(units), unit) for units in row] for row in self.values.tolist()]

    def cells(self) -> list[dict[int, Any]] | None:
        """For sparse rows, `numbers` by column, without the zeros. None for other rows."""
        if not isinstance(self.rows, SparseRows):
            return None
        columns, numbers = self.rows.columns.tolist(), list(self.rows.values)
        if self.decimals is not None:
            numbers = [Fraction(int(units), 10**self.decimals) for units in numbers]
        spans = (slice(*ends) for ends in pairwise(self.rows.starts.tolist()))
        return [dict(zip(columns[span], numbers[span], strict=True)) for span in spans]

    def doubles(self, name: str) -> Floats:
        """The numbers as doubles, if that loses nothing. A decimal is its nearest double."""
        if not fits_double(self.values):
            for (row, column), value in np.ndenumerate(self.values):
                if not -(2**1023) < exact(value) < 2**1023 or exact(value) != float(value):
                    units = (
                        "" if self.decimals is None else f" in units of decimals={self.decimals}"
                    )
                    raise ValueError(
                        f"Found {value}{units} in {name}, at row {row}, column {column}, which "
                        "float64 cannot hold, and perturbed points are float64. Subtract an offset "
                        "from that column, or round it."
                    )
        doubles = np.ascontiguousarray(self.values, np.float64)
        return doubles if self.decimals is None else doubles / 10.0**self.decimals


class Schema(NamedTuple):
    """How the training data was read, which every further table for that model must match."""

    width: int | None
    decimals: int | None
    columns: list[Any] | None
    as_written: bool = False

    def read(self, source: Any, name: str = QUERIES, estimator: object = None) -> Table:
        """`Table.read`, held to this schema. scikit-learn wants an `estimator` to be named."""
        table = Table.read(source, name, self.decimals, self.as_written)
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
    """The rows that a model is built from."""
    table = Table.read(source, TRAINING, decimals, as_written)
    if len(table) == 0:
        raise ValueError(f"The training data is empty: it has 0 rows (shape={table.shape}).")
    return table
