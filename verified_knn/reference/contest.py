"""A vote with seats still to fill. Coq: Contest.v.

The labels `inside` vote for certain. Any `seats` of the labels `tied` join them.
"""

from collections.abc import Sequence

from verified_knn.reference.distance import Label, monus
from verified_knn.reference.plurality import count


def must_win(inside: Sequence[Label], tied: Sequence[Label], seats: int, c: Label) -> bool:
    """Whether `c` wins even if it gets as few seats as possible, and any one rival as many.

    Coq: `must_win`. Tries each rival once.
    """
    fewest = count(inside, c) + monus(seats, len(tied) - count(tied, c))
    rivals = {*inside, *tied} - {c}
    return fewest > 0 and all(
        count(inside, d) + min(seats, count(tied, d)) < fewest for d in rivals
    )


def can_win(inside: Sequence[Label], tied: Sequence[Label], seats: int, c: Label) -> bool:
    """Whether `c` can take all the seats open to it, and its rivals fill the rest from behind.

    Coq: `can_win`. Tries each rival once.
    """
    taken = min(seats, count(tied, c))
    most = count(inside, c) + taken
    rivals = {*inside, *tied} - {c}
    room = sum(min(count(tied, d), most - 1 - count(inside, d)) for d in rivals)
    return most > 0 and all(count(inside, d) < most for d in rivals) and seats <= taken + room


def is_forced(
    inside: Sequence[Label], tied: Sequence[Label], seats: int, outcome: Label | None
) -> bool:
    """Whether every way to fill the seats gives `outcome`.

    Coq: `is_forced`. Tries each label once.
    """
    if outcome is None:
        return not any(can_win(inside, tied, seats, c) for c in {*inside, *tied})
    return must_win(inside, tied, seats, outcome)
