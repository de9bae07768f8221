"""The vote. Coq: Plurality.v."""

from collections import Counter
from collections.abc import Iterable

from verified_knn.reference.distance import Label
from verified_knn.reference.hypotheses import require_label


def count(labels: Iterable[Label], x: Label) -> int:
    """How often `x` occurs.

    Coq: `count`.
    """
    return sum(label == x for label in labels)


def plurality(labels: Iterable[Label]) -> tuple[Label | None, int]:
    """The one of `labels` that occurs more often than any other, or `None`; and the highest count.

    Coq: `plurality`. Where Coq recurses on the tail and counts it afresh, this walks from the
    end of the list and keeps the counts.

    >>> plurality([2, 1, 2]), plurality([2, 1]), plurality([])
    ((2, 2), (None, 1), (None, 0))
    """
    winner, highest = None, 0
    counts: Counter[Label] = Counter()
    for head in reversed(tuple(labels)):
        require_label(head)
        counts[head] += 1
        if counts[head] > highest:
            winner, highest = head, counts[head]
        elif counts[head] == highest:
            winner = None
    return winner, highest
