"""The published theorems in their own terms: points of naturals, a table, and any distance `D`."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence

from verified_knn.spec.distances import Distances
from verified_knn.spec.nearest import check_nearest_set
from verified_knn.spec.violation import Violation
from verified_knn.spec.votes import Label, check_outcome

Point = tuple[int, ...]
DistMetric = Callable[[Point, Point], int]


def rows_of(data: Iterable[Iterable[int]], points: Iterable[Iterable[int]]) -> list[int]:
    """Return a row of `data` for each of `points`, none twice. Equal points take the lowest first.

    >>> rows_of([(5,), (3,), (5,)], [(5,), (5,)])
    [0, 2]
    """
    unused: defaultdict[Point, deque[int]] = defaultdict(deque)
    for row, point in enumerate(map(tuple, data)):
        unused[point].append(row)
    rows = []
    for point in map(tuple, points):
        if not unused[point]:
            raise Violation("permutation", f"{point} was returned more often than the data has it")
        rows.append(unused[point].popleft())
    return rows


def check_search(
    D: DistMetric, K: int, data: Sequence[Point], query: Point, result: Iterable[Point]
) -> None:
    """Accept `result` if it is a set of `K` points of `data` that are nearest to `query` by `D`.

    This is the conclusion of `knn_search_build_kdtree_correct`.
    """
    rows = rows_of(data, result)
    try:
        check_nearest_set(_measure(D, data, query), K, rows)
    except Violation as violation:
        points = "".join(f"; row {row} is {data[row]}" for row in violation.rows)
        raise Violation(violation.clause, violation.reason + points, violation.rows) from None


def check_classes_of(
    table: Mapping[Point, Label], points: Sequence[Point], labels: Sequence[Label]
) -> None:
    """Accept `labels` if `table` maps each of `points` to the label beside it: `ClassesOf`."""
    if len(points) != len(labels):
        raise Violation("ClassesOf", f"there are {len(labels)} labels for {len(points)} points")
    for point, label in zip(points, labels, strict=True):
        if point not in table:
            raise Violation("ClassesOf", f"{point} was given {label!r}, but it has no label")
        if table[point] != label:
            raise Violation("ClassesOf", f"{point} was given {label!r}, not {table[point]!r}")


def check_classify(
    D: DistMetric,
    K: int,
    data: Sequence[Point],
    table: Mapping[Point, Label],
    query: Point,
    outcome: Label | None,
) -> None:
    """Accept `outcome` if some `K` points of `data` nearest to `query` by `D` vote for it.

    `table` has each point's label. A label is held to `classify_correct_some`, and `None` to
    `classify_none_spec`.
    """
    for row, point in enumerate(data):
        if point not in table:
            raise ValueError(f"row {row}, {point}, has no label, but the theorems need one")
    check_outcome(_measure(D, data, query), [table[point] for point in data], K, outcome)


def _measure(D: DistMetric, data: Sequence[Point], query: Point) -> Distances:
    return Distances({row: D(query, point) for row, point in enumerate(data)})
