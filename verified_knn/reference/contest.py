"""A vote in which some of the voters are still to be chosen. Coq: Contest.v.

The labels `inside` vote for certain. Any `seats` of the labels `tied` join them.
"""

from collections.abc import Sequence

from verified_knn.reference.distance import Label, monus
from verified_knn.reference.plurality import count


def must_win(inside: Sequence[Label], tied: Sequence[Label], seats: int, c: Label) -> bool:
    """Whether `c` wins whichever `seats` of the `tied` labels join the vote.

    It must win with as few seats as it can get, while any one rival gets as many as possible.

    Coq: `must_win`. Tries each rival once.
    """
    fewest = count(inside, c) + monus(seats, len(tied) - count(tied, c))
    rivals = {*inside, *tied} - {c}
    return fewest > 0 and all(
        count(inside, d) + min(seats, count(tied, d)) < fewest for d in rivals
    )


def can_win(inside: Sequence[Label], tied: Sequence[Label], seats: int, c: Label) -> bool:
    """Whether some choice of `seats` of the `tied` labels makes `c` the winner.

    It takes all the seats open to it, and its rivals must fill the rest while staying behind.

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
