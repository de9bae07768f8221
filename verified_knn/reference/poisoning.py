"""The poisoning bound. Coq: Poisoning.v."""

from collections.abc import Sequence

from verified_knn.reference.distance import Label, monus
from verified_knn.reference.plurality import count


def vote_lead(labels: Sequence[Label], c: Label) -> int:
    """How many more votes `c` has than its best rival; 0 if it is not ahead.

    Coq: `vote_lead`. Counts each rival once.

    >>> vote_lead("aaabc", "a"), vote_lead("aaabc", "b")
    (2, 0)
    """
    best_rival = max((count(labels, d) for d in set(labels) - {c}), default=0)
    return monus(count(labels, c), best_rival)
