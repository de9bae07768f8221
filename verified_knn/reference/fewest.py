"""The fewest rows that decide a vote. Coq: Fewest.v.

A row is known by its id. `ranked` lists the ids, nearest first, and `label_of` gives their labels.
"""

from collections.abc import Callable, Sequence

from verified_knn.reference.distance import Label
from verified_knn.reference.poisoning import vote_lead

LabelOf = Callable[[int], Label]


def first_votes(label_of: LabelOf, K: int, ranked: Sequence[int]) -> tuple[Label, ...]:
    """The labels of the first `K` rows.

    Coq: `first_votes`.
    """
    return tuple(map(label_of, ranked[:K]))


def first_of_class(label_of: LabelOf, r: int, ranked: Sequence[int], c: Label) -> tuple[int, ...]:
    """The first `r` rows that have the label `c`.

    Coq: `first_of_class`.
    """
    return tuple(i for i in ranked if label_of(i) == c)[:r]


def fewest_removals(
    label_of: LabelOf, K: int, ranked: Sequence[int], c: Label
) -> tuple[int, ...] | None:
    """A smallest set of rows without which `c` loses or ties, or None if no set leaves `K` rows.

    Coq: `fewest_removals`.

    >>> fewest_removals("aaaaabb".__getitem__, 3, range(7), "a")
    (0, 1, 2, 3)
    """
    for r in range(len(ranked) + 1 - K):
        if vote_lead(first_votes(label_of, K + r, ranked), c) <= r:
            return first_of_class(label_of, r, ranked, c)
    return None


def fewest_relabelings(
    label_of: LabelOf, K: int, ranked: Sequence[int], c: Label
) -> tuple[int, ...]:
    """A smallest set of rows that make `c` lose or tie if they take a runner-up's label.

    Coq: `fewest_relabelings`.

    >>> fewest_relabelings("aaaaabb".__getitem__, 3, range(7), "a")
    (0, 1)
    """
    lead = vote_lead(first_votes(label_of, K, ranked), c)
    return first_of_class(label_of, (lead + 1) // 2, ranked, c)
