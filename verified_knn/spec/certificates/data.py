"""The training data that a certificate speaks of: exact values, text labels and their hash."""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache, cached_property, lru_cache, partial
from typing import Any

from verified_knn.spec.certificates.fields import UnsupportedCertificate
from verified_knn.spec.certificates.readings import (
    AS_WRITTEN,
    SHORTEST,
    NumberColumn,
    RoundedCells,
    reading_of,
    reread,
)
from verified_knn.spec.embedding import Exact, Rows
from verified_knn.spec.oracle import Oracle
from verified_knn.spec.points import (
    ExactPoint,
    SparseVectors,
    as_sparse,
    dense,
    exact_table,
    least_scale,
    mapped,
    nonzeros,
    times,
)
from verified_knn.spec.proved import generated
from verified_knn.spec.proved.layout import UNCUT, suggest_layout
from verified_knn.spec.proved.values import TrainingRecord

# How many zeros sparse data may have written out, for a certificate that needs every cell.
MAX_ZEROS = 10**8
# A leaf has this many rows times 2 for each column, since in more columns boxes rule out less.
LEAF_ROWS = 64


class TrainingData:
    """Rows of exact numbers, each with a label.

    Args:
        points: The rows. A SciPy sparse matrix or `SparseVectors` stays sparse, and `rows` then
            maps each row's columns to its values that are not 0.
        labels: One for each row. Each counts as its `str`, since a file has only text.
        numbers: The *reading*, by which a file's cells give these values: "as-written", or rounded
            to the nearest "float64", "float32" or "float16". "int64-float64" keeps whole numbers
            of up to 64 bits, and rounds the rest to float64.
        decimals: Read each float as the decimal of this many places that it prints as.

    Attributes:
        scale: The least factor that makes every value whole.
    """

    scale: int

    def __init__(
        self,
        points: Rows | SparseVectors,
        labels: Iterable[object],
        numbers: str,
        decimals: int | None = None,
    ) -> None:
        rows, width = exact_table(points, decimals, "training")
        self.scale = least_scale(rows)
        self._keep([times(row, self.scale) for row in rows], width, labels, numbers)

    def _keep(self, whole: list[Any], width: int, labels: Iterable[object], numbers: str) -> None:
        """Store the rows times `scale`, since integers are many times faster than fractions."""
        self._whole, self.width, self.numbers = whole, width, numbers
        self.labels = tuple(map(str, labels))
        if not whole or not width:
            raise ValueError("The training data is empty; it needs a row and a column.")
        if len(self.labels) != len(self):
            raise ValueError(f"The data has {len(self)} rows but {len(self.labels)} labels.")
        self.is_sparse = isinstance(whole[0], dict)
        self._rereadings: dict[str, TrainingData] = {}
        self._roundings: dict[str, RoundedCells | None] = {}
        self._oracles: dict[str, Oracle] = {}

    @classmethod
    def from_arrays(
        cls, X: Any, y: Iterable[object], decimals: int | None = None
    ) -> "TrainingData":
        """Return the data that a classifier with these `decimals` has after `fit(X, y)`.

        `X` may also be `SparseVectors`. The reading follows from the types of its cells.
        """
        table = as_sparse(X) or rows_of(X)
        data = cls(table, _labels_of(y), AS_WRITTEN, decimals)
        if decimals is None:
            cells = table if isinstance(table, list) else [row.values() for row in table.rows]
            data.numbers = reading_of(cells)
        return data

    @classmethod
    def from_columns(
        cls, columns: Sequence[NumberColumn], labels: Iterable[object], numbers: str
    ) -> "TrainingData":
        """Return the data that has these `columns` and `labels`, under the reading `numbers`."""
        data = cls.__new__(cls)
        data.scale = scale = math.lcm(*(d // math.gcd(d, *ns) for ns, d in columns))
        whole = (ns if d == scale else [n * scale // d for n in ns] for ns, d in columns)
        data._keep(list(zip(*whole, strict=True)), len(columns), labels, numbers)
        return data

    def __len__(self) -> int:
        return len(self._whole)

    def row(self, number: int) -> ExactPoint:
        """Return the exact values of the row with this `number`."""
        return mapped(partial(Fraction, denominator=self.scale), self._whole[number])

    @cached_property
    def rows(self) -> tuple[ExactPoint, ...]:
        value = cache(partial(Fraction, denominator=self.scale))
        return tuple(self._whole if self.scale == 1 else map(partial(mapped, value), self._whole))

    @cached_property
    def points(self) -> tuple[tuple[Exact, ...], ...]:
        """The rows with every zero written out."""
        self._limit_zeros()
        return tuple(dense(row, self.width) for row in self.rows)

    @cached_property
    def scaled(self) -> tuple[tuple[Any, ...], ...]:
        """The points times `scale`."""
        self._limit_zeros()
        return tuple(dense(row, self.width) for row in self._whole)

    def scaled_nonzeros(self) -> list[list[tuple[int, Exact]]]:
        """Return each row's columns that are not 0, with their values times `scale`."""
        return [list(nonzeros(row).items()) for row in self._whole]

    @cached_property
    def ranges(self) -> list[Fraction]:
        columns = zip(*self.scaled, strict=True)
        return [Fraction(max(column) - min(column), self.scale) for column in columns]

    @cached_property
    def codes(self) -> dict[str, int]:
        return {label: code for code, label in enumerate(dict.fromkeys(self.labels))}

    def code(self, label: str) -> int:
        """Return the natural that stands for `label`. An unknown label gets one that no row has."""
        return self.codes.get(label, len(self.codes))

    @cached_property
    def dense_record(self) -> TrainingRecord:
        """The data as the generated checkers take it, with every zero written out."""
        return self._record("Dense", self.scaled)

    @cached_property
    def dense_index(self) -> Any:
        """The generated checkers' index of `dense_record`."""
        layout = suggest_layout(self.scaled, LEAF_ROWS * 2**self.width)
        return generated.make_index(self.dense_record, layout)

    @cached_property
    def index(self) -> Any:
        """The index that the checker of predictions searches. Sparse data stays sparse in it."""
        if not self.is_sparse:
            return self.dense_index
        return generated.make_index(self._record("Sparse", self.scaled_nonzeros()), UNCUT)

    @cached_property
    def sha256(self) -> str:
        """Version 1's hash of the values and labels in row order, whatever types held them.

        Issued certificates depend on this recipe, so it must never change.
        """
        in_hex = self._in_hex()
        return self._digest("", (list(map(in_hex, row)) for row in self.scaled))

    @cached_property
    def sparse_sha256(self) -> str:
        """The hash that certificates have now, which passes over zeros. It must never change."""
        in_hex = self._in_hex()
        cells = (row.items() if self.is_sparse else enumerate(row) for row in self._whole)
        rows = ([f"{column}:{in_hex(n)}" for column, n in row if n] for row in cells)
        return self._digest(f"{self.width}\n", rows)

    def oracle(self, metric: str) -> Oracle:
        """Return the `Oracle` of these rows under `metric`, which is built once."""
        if metric not in self._oracles:
            self._oracles[metric] = Oracle(self.table(self.rows), metric)
        return self._oracles[metric]

    def table(self, rows: Iterable[ExactPoint]) -> Rows | SparseVectors:
        """Return `rows`, dense or sparse as this data is, in a form that `Oracle` takes."""
        return SparseVectors(map(nonzeros, rows), self.width) if self.is_sparse else rows

    def read_as(self, numbers: str) -> "TrainingData":
        """Return the data that the same file gives under the reading `numbers`."""
        if numbers == self.numbers:
            return self
        if numbers not in self._rereadings:
            read = _as_printed if numbers == AS_WRITTEN else partial(reread, numbers=numbers)
            rows = (mapped(read, row) for row in self.rows)
            self._rereadings[numbers] = TrainingData(self.table(rows), self.labels, numbers)
        return self._rereadings[numbers]

    def loss_under(self, numbers: str) -> RoundedCells | None:
        """Return a record of the cells that the reading `numbers` changes, or `None`."""
        if numbers not in (AS_WRITTEN, self.numbers, *self._roundings):
            pairs = zip(self.rows, map(nonzeros, self.read_as(numbers).rows), strict=True)
            changes = [
                (row, column, x, read.get(column, 0))
                for row, (written, read) in enumerate(pairs)
                for column, x in nonzeros(written).items()
                if x != read.get(column, 0)
            ]
            self._roundings[numbers] = RoundedCells(len(changes), *changes[0]) if changes else None
        return self._roundings.get(numbers)

    def _record(self, layout: str, rows: object) -> TrainingRecord:
        codes = [*map(self.code, self.labels)]
        return TrainingRecord(self.width, self.scale, (layout, rows), codes)

    def _in_hex(self) -> Any:
        """Return a function from a value times `scale` to its fraction in lowest terms."""

        @lru_cache(2**16)
        def in_hex(whole: int) -> str:
            common = math.gcd(whole, self.scale)
            return f"{whole // common:x}/{self.scale // common:x}"

        return in_hex

    def _digest(self, start: str, rows: Iterable[list[str]]) -> str:
        digest, spelled = hashlib.sha256(start.encode("ascii")), cache(json.dumps)
        for values, label in zip(rows, self.labels, strict=True):
            digest.update(f"{' '.join([*values, spelled(label)])}\n".encode("ascii"))
        return digest.hexdigest()

    def _limit_zeros(self) -> None:
        zeros = len(self) * self.width - sum(map(len, self._whole))
        if zeros > MAX_ZEROS:
            raise UnsupportedCertificate(
                "a certificate of version 1, of a radius or of pruning needs the sparse training "
                f"data made dense, which would add {zeros:,} zeros, and the limit is {MAX_ZEROS:,}"
            )


def _as_printed(value: Exact) -> Exact:
    """Return a double's shortest decimal, and any other number as it is."""
    return reread(value, SHORTEST) if float(value) == value else value


def rows_of(X: Any) -> list[Any]:
    """Return the rows of an array or a data frame, without importing its library.

    A frame is read by columns: its own conversion would round long integers beside floats.
    """
    if hasattr(type(X), "column_names"):  # Arrow
        columns = X.columns
    elif hasattr(X, "columns"):
        columns = [c for _, c in X.items()] if hasattr(X, "iloc") else [X[c] for c in X.columns]
    else:
        # What is no sequence of cells stays as it is, to be refused.
        return [
            list(row) if isinstance(row, Iterable) and not isinstance(row, Mapping) else row
            for row in _as_array(X)
        ]
    return list(zip(*map(_as_array, columns), strict=True))


def _labels_of(y: Any) -> list[Any]:
    """Return the labels of a sequence, or of a table with one column."""
    labels = []
    for row, label in enumerate(_as_array(y)):
        is_row = isinstance(label, list | tuple) or getattr(label, "ndim", None) == 1
        if is_row and len(label) == 1:
            [label] = label
        if hasattr(label, "filled"):
            raise ValueError(f"The label of row {row} is masked.")
        labels.append(label)
    return labels


def _as_array(values: Any) -> Any:
    if hasattr(values, "toarray"):
        return values.toarray()
    is_masked_array = hasattr(type(values), "filled")  # which must keep its mask, to be refused
    return values.__array__() if hasattr(values, "__array__") and not is_masked_array else values
