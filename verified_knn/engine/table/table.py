"""A table of exact numbers. It is parsed once, where it enters, and then passed on as it is."""

from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np

from verified_knn.engine.runtime.arguments import require_whole
from verified_knn.engine.runtime.arrays import Array, Floats
from verified_knn.engine.table.columns import column_names, require_same_columns
from verified_knn.engine.table.convert import QUERIES, TRAINING, as_array, exact, fits_double
from verified_knn.engine.table.decimals import MAX_DECIMALS, to_units


class Table:
    """Rows of finite numbers.

    Attributes:
        values: (n, d) What a search works on: the numbers themselves or, with `decimals`, whole
            units of the last place.
        decimals: How many places the numbers were read with, if they were read as decimals.
        columns: The names of the columns, if the numbers came in a data frame.
        original: With `decimals`, the array that the units were read from, if there was one.
    """

    def __init__(
        self,
        values: Array,
        decimals: int | None = None,
        columns: list[Any] | None = None,
        original: Array | None = None,
    ) -> None:
        self.values, self.decimals, self.columns, self.original = (
            values,
            decimals,
            columns,
            original,
        )

    @classmethod
    def read(
        cls, source: Any, name: str, decimals: int | None = None, as_written: bool = False
    ) -> "Table":
        """Parse an array, a list, a data frame or a sparse matrix. Errors call it `name`.

        The result may share memory with `source`. A table read in this way is returned as it is.
        `as_written` is for numbers that some other model will read as decimals: see `as_array`.
        """
        if isinstance(source, Table):
            if source.decimals == decimals:
                return source
            given, columns = source.given, source.columns
        else:
            given = as_array(source, name, as_written or decimals is not None)
            columns = column_names(source)
        if decimals is None:
            return cls(given, None, columns)
        decimals = require_whole("decimals", decimals, 0, MAX_DECIMALS)
        return cls(to_units(given, decimals, name), decimals, columns, given)

    @property
    def given(self) -> Array:
        """The numbers in the caller's own scale, which `read` turns into this table again."""
        if self.decimals is None:
            return self.values
        if self.original is not None:
            return self.original
        if self.values.dtype != object and np.abs(self.values).max(initial=0) <= 2**52:
            return self.values / 10.0**self.decimals
        return np.array(self.numbers(), object)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.values), self.values.shape[1]

    @property
    def schema(self) -> "Schema":
        return Schema(self.shape[1], self.decimals, self.columns)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Self:
        original = None if self.original is None else self.original[rows]
        return type(self)(self.values[rows], self.decimals, self.columns, original)

    def numbers(self) -> Any:
        """Rows of the exact numbers that the table stands for."""
        if self.decimals is None:
            return self.values
        unit = 10**self.decimals
        return [[Fraction(int(units), unit) for units in row] for row in self.values.tolist()]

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
