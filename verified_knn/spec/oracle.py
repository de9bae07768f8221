"""The right answer, by exact brute force."""

import math
from collections.abc import Iterable, Mapping, Sequence
from operator import sub
from typing import Any, Generic

from attrs import frozen

from verified_knn.spec.distances import Distances, rule_of
from verified_knn.spec.embedding import Rows, embed, exact_point, scale_up
from verified_knn.spec.nearest import first_rows
from verified_knn.spec.votes import Label, determined, tally, vote


@frozen
class Answer(Generic[Label]):
    """The first K rows by (distance, row), their vote, and whether other tied rows agree."""

    rows: list[int]
    votes: Mapping[Label, int]
    label: Label | None
    determined: bool


def answer(distances: Distances, labels: Sequence[Label], K: int) -> Answer[Label]:
    """Classify the query that lies at these distances from the rows."""
    rows = first_rows(distances, K)
    voters = [labels[row] for row in rows]
    return Answer(rows, dict(tally(voters)), vote(voters), determined(distances, labels, K))


class Oracle:
    """A training set, embedded once, that measures queries against every row.

    >>> oracle = Oracle([[4.9], [5.1], [7.0]], decimals=1)
    >>> oracle.answer([5.0], ["a", "b", "b"], K=1)
    Answer(rows=[0], votes={'a': 1}, label='a', determined=False)
    """

    def __init__(self, X: Rows, metric: str = "euclidean", decimals: int | None = None) -> None:
        self.embedding = embed(X, decimals)
        self.metric = metric
        self.decimals = decimals

    def distances(self, query: Iterable[Any]) -> Distances:
        """The exact distance from `query` to each row."""
        point = exact_point(query, self.decimals, "the query")
        rows: Sequence[Sequence[int]] = self.embedding.points
        if rows and len(point) != len(rows[0]):
            raise ValueError(
                f"the query has {len(point)} coordinates, but the data has {len(rows[0])}"
            )
        # The query may have finer digits than any row. Then the rows are scaled up to meet it.
        scale = math.lcm(self.embedding.scale, *(x.denominator for x in point))
        finer = scale // self.embedding.scale
        if finer != 1:
            rows = [[x * finer for x in row] for row in rows]
        shift = self.embedding.shift * finer
        centre = [x + shift for x in scale_up(point, scale)]
        return self._measure(enumerate(rows), centre, scale)

    def leave_one_out(self, row: int) -> Distances:
        """The exact distance from one training row to each of the others."""
        points = self.embedding.points
        if row not in range(len(points)):
            raise ValueError(f"there is no row {row} among {len(points)} rows")
        others = ((i, point) for i, point in enumerate(points) if i != row)
        return self._measure(others, points[row], self.embedding.scale)

    def answer(self, query: Iterable[Any], labels: Sequence[Label], K: int) -> Answer[Label]:
        """Classify `query`, given the label of each row."""
        return answer(self.distances(query), labels, K)

    def _measure(
        self, rows: Iterable[tuple[int, Sequence[int]]], centre: Sequence[int], scale: int
    ) -> Distances:
        rule = rule_of(self.metric)
        keys = {i: rule.key(map(sub, point, centre)) for i, point in rows}
        return Distances(keys, rule.unit(scale, len(centre)), rule.squared)
