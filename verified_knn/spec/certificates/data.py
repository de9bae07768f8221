"""The training data that a certificate speaks of: exact values, text labels and their hash."""

import hashlib
import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from verified_knn.spec.certificates.arrays import labels_of, rows_of
from verified_knn.spec.certificates.fields import UnsupportedCertificate
from verified_knn.spec.certificates.readings import AS_WRITTEN, first_loss, reading_of, reread
from verified_knn.spec.certificates.records import Records
from verified_knn.spec.embedding import Exact, Rows, scale_up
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

# How many zeros sparse data may have written out, for a certificate that needs every cell.
MAX_ZEROS = 10**8


class TrainingData:
    """Rows of exact numbers, each with a label.

    `numbers` says how a file's cells give these values: "as-written", or rounded to the nearest
    "float64", "float32" or "float16". "int64-float64" keeps whole numbers of up to 64 bits, and
    rounds the rest to float64. A label is its `str`, since a file has only text.

    `points` may be a SciPy sparse matrix or `SparseVectors`. Then the data stays sparse: `rows`
    maps each row's columns to its values that are not 0.
    """

    def __init__(
        self,
        points: Rows | SparseVectors,
        labels: Iterable[object],
        numbers: str,
        decimals: int | None = None,
    ) -> None:
        self.rows, self.width = exact_table(points, decimals, "training")
        self.labels = tuple(map(str, labels))
        self.numbers = numbers
        if not self.rows or not self.width:
            raise ValueError("The training data is empty; it needs a row and a column.")
        if len(self.labels) != len(self):
            raise ValueError(f"The data has {len(self)} rows but {len(self.labels)} labels.")
        self.is_sparse = isinstance(self.rows[0], dict)
        self._rereadings: dict[str, TrainingData] = {}
        self._losses: dict[str, str | None] = {}
        self._oracles: dict[str, Oracle] = {}

    @classmethod
    def from_arrays(
        cls, X: Any, y: Iterable[object], decimals: int | None = None
    ) -> "TrainingData":
        """From whatever the classifier's `fit` takes, or from `SparseVectors`.

        `decimals` is as for the classifier.
        """
        table = as_sparse(X) or rows_of(X)
        data = cls(table, labels_of(y), AS_WRITTEN, decimals)
        if decimals is None:
            cells = table if isinstance(table, list) else [row.values() for row in table.rows]
            data.numbers = reading_of(cells)
        return data

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def points(self) -> tuple[tuple[Exact, ...], ...]:
        """The rows with every zero written out."""
        self._limit_zeros()
        return tuple(dense(row, self.width) for row in self.rows)

    @cached_property
    def scale(self) -> int:
        """The least factor that makes every value whole."""
        return least_scale(self.rows)

    @cached_property
    def scaled(self) -> tuple[tuple[int, ...], ...]:
        """The points times `scale`. Integers are many times faster than fractions."""
        return tuple(tuple(scale_up(point, self.scale)) for point in self.points)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {label: code for code, label in enumerate(dict.fromkeys(self.labels))}

    def code(self, label: str) -> int:
        """The label as a natural. One that no row has gets a number that no row has."""
        return self._codes.get(label, len(self._codes))

    def scaled_nonzeros(self) -> list[list[tuple[int, Exact]]]:
        """Each row's columns and values that are not 0, times `scale`."""
        return [list(nonzeros(times(row, self.scale)).items()) for row in self.rows]

    @cached_property
    def records(self) -> Records:
        """The data as the generated checkers take it."""
        return Records(self)

    @cached_property
    def sha256(self) -> str:
        """Version 1's hash of the values and labels in row order, whatever types held them.

        Issued certificates depend on this recipe, so it must never change.
        """
        self._limit_zeros()
        digest = hashlib.sha256()
        for row, label in zip(self.rows, self.labels, strict=True):
            values = [_in_hex(0)] * self.width
            for column, x in nonzeros(row).items():
                values[column] = _in_hex(x)
            digest.update(_line(values, label))
        return digest.hexdigest()

    @cached_property
    def sparse_sha256(self) -> str:
        """Version 2's hash, which passes over the zeros. It must never change either."""
        digest = hashlib.sha256(f"{self.width}\n".encode("ascii"))
        for row, label in zip(self.rows, self.labels, strict=True):
            values = [f"{column}:{_in_hex(x)}" for column, x in nonzeros(row).items()]
            digest.update(_line(values, label))
        return digest.hexdigest()

    def oracle(self, metric: str) -> Oracle:
        """Exact distances to these rows. Many certificates share one oracle."""
        if metric not in self._oracles:
            self._oracles[metric] = Oracle(self.table(self.rows), metric)
        return self._oracles[metric]

    def table(self, rows: Iterable[ExactPoint]) -> Rows | SparseVectors:
        """Rows of this data's layout, as a table that `Oracle` takes."""
        return SparseVectors(map(nonzeros, rows), self.width) if self.is_sparse else rows

    def read_as(self, numbers: str) -> "TrainingData":
        """The data that the same file gives under another reading of its numbers."""
        if numbers == self.numbers:
            return self
        if numbers not in self._rereadings:
            rows = (mapped(lambda x: reread(x, numbers), row) for row in self.rows)
            self._rereadings[numbers] = TrainingData(self.table(rows), self.labels, numbers)
        return self._rereadings[numbers]

    def loss_under(self, numbers: str) -> str | None:
        """Where another reading first loses a digit that these rows show, if it does."""
        if numbers == self.numbers:
            return None
        if numbers not in self._losses:
            written, read = self.read_as(AS_WRITTEN), self.read_as(numbers)
            self._losses[numbers] = first_loss(written.rows, read.rows)
        return self._losses[numbers]

    def _limit_zeros(self) -> None:
        zeros = len(self) * self.width - sum(map(len, self.rows))
        if zeros > MAX_ZEROS:
            raise UnsupportedCertificate(
                "a certificate of version 1, of a radius or of pruning needs the sparse training "
                f"data made dense, which would add {zeros:,} zeros, and the limit is {MAX_ZEROS:,}"
            )


def _in_hex(value: Exact) -> str:
    return f"{value.numerator:x}/{value.denominator:x}"


def _line(values: list[str], label: str) -> bytes:
    return f"{' '.join([*values, json.dumps(label)])}\n".encode("ascii")
