"""Merging the answers of several parts. Coq: Merge.v."""

from collections.abc import Iterable, Sequence
from functools import cmp_to_key
from typing import TypeAlias

from verified_knn.reference.checkers import Row, is_vote
from verified_knn.reference.contest import is_forced
from verified_knn.reference.distance import DistMetric, Label, Point
from verified_knn.reference.hypotheses import (
    require_natural,
    require_point,
    require_points,
    require_positive,
)

Entry: TypeAlias = tuple[int, int, int]  # a row's exact distance, its id and its label
Summary: TypeAlias = tuple[tuple[Entry, ...], tuple[Label, ...]]


def distance_of(entry: Entry) -> int:
    """Coq: `distance_of`."""
    return entry[0]


def entries_of(D: DistMetric, query: Point, rows: Sequence[tuple[int, Row]]) -> tuple[Entry, ...]:
    """The entry (distance from `query`, id, label) of each pair (id, row).

    Coq: `entries_of`. Refuses points of unequal length, and ids and labels that are not naturals.
    """
    query = require_point(query, "query")
    points = require_points((point for _, (point, _) in rows), "rows", len(query))
    return tuple(
        (D(query, point), require_natural(i, "an id"), require_natural(label, "a label"))
        for point, (i, (_, label)) in zip(points, rows, strict=True)
    )


def precedes(a: Entry, b: Entry) -> bool:
    """Whether entry `a` is no later than `b`: by distance, then id, then label.

    Coq: `precedes`.
    """
    return a <= b


def first_entries(K: int, entries: Iterable[Entry]) -> tuple[Entry, ...]:
    """The first `K` entries by (distance, id).

    Coq: `first_entries`. Python's own sort stands in for insertion sort. Refuses `K = 0`.
    """

    def compare(a: Entry, b: Entry) -> int:
        return precedes(b, a) - precedes(a, b)

    return tuple(sorted(entries, key=cmp_to_key(compare))[: require_positive(K, "K")])


def farthest(near: Iterable[Entry]) -> int:
    """The greatest distance among the entries, or 0 if there are none.

    Coq: `farthest`.
    """
    return max(map(distance_of, near), default=0)


def labels_at(radius: int, entries: Iterable[Entry]) -> tuple[Label, ...]:
    """The labels of the entries at distance exactly `radius`.

    Coq: `labels_at`.
    """
    return tuple(label for distance, _, label in entries if distance == radius)


def summarize(K: int, entries: Sequence[Entry]) -> Summary:
    """A part's first `K` entries, and the labels of all its entries that tie with the last.

    Coq: `summarize`. Refuses `K = 0`.

    >>> summarize(1, [(5, 1, 7), (5, 2, 8), (6, 3, 9)])
    (((5, 1, 7),), (7, 8))
    """
    near = first_entries(K, entries)
    return near, labels_at(farthest(near), entries)


def ties_at(radius: int, summary: Summary) -> tuple[Label, ...]:
    """The labels of one part's rows at `radius`, the K-th distance of the whole.

    If the part's own K-th distance is another, all such rows are among its first K entries.

    Coq: `ties_at`.
    """
    near, tied = summary
    return tied if farthest(near) == radius else labels_at(radius, near)


def merge_summaries(K: int, summaries: Sequence[Summary]) -> Summary:
    """The summary of the whole, from those of its parts.

    Coq: `merge_summaries`. Refuses `K = 0`.
    """
    near = first_entries(K, (entry for theirs, _ in summaries for entry in theirs))
    radius = farthest(near)
    return near, tuple(label for summary in summaries for label in ties_at(radius, summary))


def summary_is_determined(K: int, summary: Summary, outcome: Label | None) -> bool:
    """Whether every valid nearest set of the summarised rows votes for `outcome`.

    Coq: `summary_is_determined`. Refuses `K = 0`.
    """
    near, tied = summary
    if len(near) < require_positive(K, "K"):
        return is_vote(outcome, [label for _, _, label in near])
    radius = farthest(near)
    inside = [label for distance, _, label in near if distance < radius]
    return is_forced(inside, tied, K - len(inside), outcome)
