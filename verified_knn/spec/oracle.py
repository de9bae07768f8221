"""The right answer, by exact brute force."""

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, Generic

from attrs import frozen

from verified_knn.spec.distances import Distances, rule_of
from verified_knn.spec.embedding import Embedding, Rows, embed
from verified_knn.spec.nearest import first_rows
from verified_knn.spec.points import (
    ExactPoint,
    SparseVectors,
    dense,
    exact_query,
    exact_table,
    least_scale,
    nonzeros,
    stored,
    times,
)
from verified_knn.spec.votes import Label, determined, tally, vote


@frozen
class Answer(Generic[Label]):
    """The first K `rows` by (distance, row), their `votes`, and the `label` that wins, if any.

    It is `determined` if every choice among tied rows has that outcome.
    """

    rows: list[int]
    votes: Mapping[Label, int]
    label: Label | None
    determined: bool


def answer(distances: Distances, labels: Sequence[Label], K: int) -> Answer[Label]:
    """Classify a query by its `K` nearest rows, given its `distances` and the rows' `labels`."""
    rows = first_rows(distances, K)
    voters = [labels[row] for row in rows]
    return Answer(rows, dict(tally(voters)), vote(voters), determined(distances, labels, K))


class Oracle:
    """A training set, scaled to whole numbers once, that measures queries against every row.

    A query may be a sequence, a mapping from columns to numbers, or one row of a sparse matrix.

    Args:
        X: The training rows. A SciPy sparse matrix or `SparseVectors` stays sparse.
        metric: The name of any of the engine's metrics.
        decimals: How the rows and the queries are read, as for `exact`.

    >>> oracle = Oracle([[4.9], [5.1], [7.0]], decimals=1)
    >>> oracle.answer([5.0], ["a", "b", "b"], K=1)
    Answer(rows=[0], votes={'a': 1}, label='a', determined=False)
    """

    def __init__(
        self, X: Rows | SparseVectors, metric: str = "euclidean", decimals: int | None = None
    ) -> None:
        points, self._width = exact_table(X, decimals, "data")
        self._scale = least_scale(points)
        # Not shifted into the naturals: that would change the products, and fill in the zeros.
        self._rows = [times(point, self._scale) for point in points]
        self.metric = metric
        self.decimals = decimals

    @cached_property
    def embedding(self) -> Embedding:
        """The rows as dense points of naturals. The shift keeps gaps, but not products or zeros."""
        rows = (dense(row, self._width) for row in self._rows)
        return embed((Fraction(x, self._scale) for x in row) for row in rows)

    def distances(self, query: Iterable[Any]) -> Distances:
        """Return the exact distance from `query` to each row."""
        point = exact_query(query, self._width, self.decimals)
        if self._rows and isinstance(point, tuple) and len(point) != self._width:
            raise ValueError(
                f"the query has {len(point)} coordinates, but the data has {self._width}"
            )
        # The query may have finer digits than any row. Then the rows are scaled up to meet it.
        scale = math.lcm(self._scale, least_scale([point]))
        finer = scale // self._scale
        rows: Iterable[ExactPoint] = self._rows
        if finer != 1 and not rule_of(self.metric).ignores_scale:
            rows = (times(row, finer) for row in rows)
        return self._measure(rows, times(point, scale), scale)

    def leave_one_out(self, row: int) -> Distances:
        """Return the exact distance from the training row `row` to each of the others."""
        if row not in range(len(self._rows)):
            raise ValueError(f"there is no row {row} among {len(self._rows)} rows")
        return self._measure(self._rows, self._rows[row], self._scale, left_out=row)

    def answer(self, query: Iterable[Any], labels: Sequence[Label], K: int) -> Answer[Label]:
        """Classify `query` by its `K` nearest rows, given the rows' `labels`."""
        return answer(self.distances(query), labels, K)

    def _measure(
        self, rows: Iterable[Any], query: ExactPoint, scale: int, left_out: int | None = None
    ) -> Distances:
        rule = rule_of(self.metric)
        if self._rows and isinstance(self._rows[0], dict):
            found = rule.sparse_keys(rows, nonzeros(query))
        else:
            found = rule.keys(rows, dense(query, self._width))
        keys = {row: key for row, key in enumerate(found) if row != left_out}
        return rule.distances(keys, rule.unit(stored(query), scale, self._width))
