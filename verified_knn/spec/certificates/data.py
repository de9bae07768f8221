"""The training data that a certificate speaks of: exact values, text labels and their hash."""

import hashlib
import json
import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from verified_knn.spec.certificates.arrays import labels_of, rows_of
from verified_knn.spec.certificates.readings import AS_WRITTEN, first_loss, reading_of, reread
from verified_knn.spec.embedding import Rows, exact_rows, scale_up
from verified_knn.spec.oracle import Oracle


class TrainingData:
    """Rows of exact numbers, each with a label.

    `numbers` says how a file's cells give these values: "as-written", or rounded to the nearest
    "float64", "float32" or "float16". "int64-float64" keeps whole numbers of up to 64 bits, and
    rounds the rest to float64. A label is its `str`, since a file has only text.
    """

    def __init__(
        self, points: Rows, labels: Iterable[object], numbers: str, decimals: int | None = None
    ) -> None:
        self.points = exact_rows(points, decimals, "training")
        self.labels = tuple(map(str, labels))
        self.numbers = numbers
        if not self.points or not self.points[0]:
            raise ValueError("The training data is empty; it needs a row and a column.")
        if len(self.labels) != len(self):
            raise ValueError(f"The data has {len(self)} rows but {len(self.labels)} labels.")
        self.width = len(self.points[0])
        self._rereadings: dict[str, TrainingData] = {}
        self._losses: dict[str, str | None] = {}
        self._oracles: dict[str, Oracle] = {}

    @classmethod
    def from_arrays(
        cls, X: Any, y: Iterable[object], decimals: int | None = None
    ) -> "TrainingData":
        """From whatever the classifier's `fit` takes. `decimals` is as for the classifier."""
        rows = rows_of(X)
        data = cls(rows, labels_of(y), AS_WRITTEN, decimals)
        if decimals is None:
            data.numbers = reading_of(rows, data.points)
        return data

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def scale(self) -> int:
        """The least factor that makes every value whole."""
        return math.lcm(*{x.denominator for point in self.points for x in point})

    @cached_property
    def scaled(self) -> tuple[tuple[int, ...], ...]:
        """The points times `scale`. Integers are many times faster than fractions."""
        return tuple(tuple(scale_up(point, self.scale)) for point in self.points)

    @cached_property
    def sha256(self) -> str:
        """The hash of the values and labels in row order, whatever types held them.

        Issued certificates depend on this recipe, so it must never change.
        """
        digest = hashlib.sha256()
        for point, label in zip(self.points, self.labels, strict=True):
            values = " ".join(f"{x.numerator:x}/{x.denominator:x}" for x in point)
            digest.update(f"{values} {json.dumps(label)}\n".encode("ascii"))
        return digest.hexdigest()

    def oracle(self, metric: str) -> Oracle:
        """Exact distances to these rows. Many certificates share one embedding."""
        if metric not in self._oracles:
            self._oracles[metric] = Oracle(self.points, metric)
        return self._oracles[metric]

    def read_as(self, numbers: str) -> "TrainingData":
        """The data that the same file gives under another reading of its numbers."""
        if numbers == self.numbers:
            return self
        if numbers not in self._rereadings:
            points = ((reread(x, numbers) for x in point) for point in self.points)
            self._rereadings[numbers] = TrainingData(points, self.labels, numbers)
        return self._rereadings[numbers]

    def loss_under(self, numbers: str) -> str | None:
        """Where another reading first loses a digit that these rows show, if it does."""
        if numbers == self.numbers:
            return None
        if numbers not in self._losses:
            written, read = self.read_as(AS_WRITTEN), self.read_as(numbers)
            self._losses[numbers] = first_loss(written.points, read.points)
        return self._losses[numbers]
