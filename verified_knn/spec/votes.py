"""The vote of a nearest set, and the votes of all valid nearest sets.

An outcome is a label, or `None` for a tied vote. So a label is any hashable value but `None`.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

from verified_knn.spec.distances import Distances
from verified_knn.spec.nearest import first_rows
from verified_knn.spec.violation import Violation

Label = TypeVar("Label", bound=Hashable)


def tally(labels: Iterable[Label]) -> Counter[Label]:
    """How many votes each label has."""
    votes = Counter(labels)
    if None in votes:
        raise ValueError("None cannot be a label, because it stands for a tied vote")
    return votes


def vote(labels: Iterable[Label]) -> Label | None:
    """The label with strictly the most votes, or `None`.

    >>> vote("abca"), vote("abba")
    ('a', None)
    """
    votes = tally(labels)
    most = max(votes.values(), default=None)
    leaders = [label for label in votes if votes[label] == most]
    return leaders[0] if len(leaders) == 1 else None


def check_vote(labels: Iterable[Label], outcome: Label | None) -> None:
    """Accept `outcome` if it is the vote of the neighbours that have these labels."""
    labels = list(labels)
    votes, winner = tally(labels), vote(labels)
    if outcome == winner:
        return
    counts = f"the votes are {dict(votes)}"
    if outcome is None:
        raise Violation("missed_winner", f"no winner was named, but {counts}")
    if outcome in votes and votes[outcome] == max(votes.values()):
        raise Violation("tied_vote", f"{outcome!r} was named the winner, but {counts}: a tie")
    raise Violation("IsPlurality", f"{outcome!r} was named the winner, but {counts}")


def possible_outcomes(distances: Distances, labels: Sequence[Label], K: int) -> set[Label | None]:
    """The outcomes of all valid nearest sets, found without listing the sets.

    Every valid set holds the rows strictly inside the K-th distance, and fills its other seats
    from the rows at that distance.

    >>> possible_outcomes(Distances({0: 1, 1: 4, 2: 4}), "aab", 2) == {"a", None}
    True
    """
    keys = distances.keys
    if len(keys) < K:
        raise ValueError(f"K is {K}, but there are only {len(keys)} rows to vote")
    edge = keys[first_rows(distances, K)[-1]]
    least = tally(labels[row] for row in keys if keys[row] < edge)
    most = tally(labels[row] for row in keys if keys[row] <= edge)

    outcomes: set[Label | None] = {c for c in most if _can_win(c, least, most, K)}
    if any(_can_tie_at(level, least, most, K) for level in range(K)):
        outcomes.add(None)
    return outcomes


def _can_win(label: Label, least: Counter[Label], most: Counter[Label], K: int) -> bool:
    """Give `label` all the seats that it can take. Can the others stay below it and fill K?"""
    votes = min(most[label], least[label] + K - least.total())
    rivals = [rival for rival in most if rival != label]
    if any(least[rival] >= votes for rival in rivals):
        return False
    return votes + sum(min(most[rival], votes - 1) for rival in rivals) >= K


def _can_tie_at(level: int, least: Counter[Label], most: Counter[Label], K: int) -> bool:
    """Can two labels have `level` votes each, and none have more?"""
    if any(votes > level for votes in least.values()):
        return False
    needs = sorted(level - least[label] for label in most if most[label] >= level)
    fewest_seats = least.total() + sum(needs[:2])
    most_seats = sum(min(votes, level) for votes in most.values())
    return len(needs) >= 2 and fewest_seats <= K <= most_seats


def determined(distances: Distances, labels: Sequence[Label], K: int) -> bool:
    """Whether every valid choice among tied rows gives the same outcome."""
    return len(possible_outcomes(distances, labels, K)) == 1


def check_outcome(
    distances: Distances, labels: Sequence[Label], K: int, outcome: Label | None
) -> None:
    """Accept `outcome` if some valid nearest set votes for it.

    This is `classify_correct_some` and `classify_none_spec`, for a classifier that does not say
    which neighbours it used.
    """
    if outcome in possible_outcomes(distances, labels, K):
        return
    rows = first_rows(distances, K)
    try:
        check_vote([labels[row] for row in rows], outcome)
    except Violation as violation:
        reason = f"{violation.reason} (rows {rows}; no other nearest set gives that outcome)"
        raise Violation(violation.clause, reason, rows) from None
