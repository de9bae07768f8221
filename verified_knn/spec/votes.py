"""The vote of a nearest set, and the votes of all valid nearest sets.

An outcome is a label, or `None` for a tied vote. So a label is any hashable value but `None`.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import accumulate
from typing import Generic, TypeVar

from verified_knn.spec.distances import Distances
from verified_knn.spec.nearest import first_rows
from verified_knn.spec.violation import Violation

Label = TypeVar("Label", bound=Hashable)


def tally(labels: Iterable[Label]) -> Counter[Label]:
    """Count the votes of each label."""
    votes = Counter(labels)
    if None in votes:
        raise ValueError("None cannot be a label, because it stands for a tied vote")
    return votes


def leaders(labels: Iterable[Label]) -> list[Label]:
    """Return the labels with the most votes, in the order of their first votes."""
    votes = tally(labels)
    most = max(votes.values(), default=None)
    return [label for label in votes if votes[label] == most]


def vote(labels: Iterable[Label]) -> Label | None:
    """Return the one of `labels` that occurs strictly the most, or `None`.

    >>> vote("abca"), vote("abba")
    ('a', None)
    """
    best = leaders(labels)
    return best[0] if len(best) == 1 else None


def check_vote(labels: Iterable[Label], outcome: Label | None) -> None:
    """Accept `outcome` if it is the vote of neighbours that have these `labels`."""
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


class _Contest(Generic[Label]):
    """The votes that each label can have in a valid nearest set.

    Every such set holds the rows strictly inside the K-th distance, which give `least`. It fills
    its other seats from the rows at that distance, all of which together would give `most`.
    """

    def __init__(self, least: Counter[Label], most: Counter[Label], K: int) -> None:
        self.least, self.most, self.K = least, most, K
        self.seats = K - least.total()
        self.top_two = least.most_common(2)
        reaching = Counter(level for votes in most.values() for level in range(votes))
        # The most seats that can be filled if no label has more than 0, 1, ... K votes.
        self.capacity = [0, *accumulate(reaching[level] for level in range(K))]

    def can_lead(self, label: Label, by: int) -> bool:
        """Return whether some nearest set puts `label` at least `by` votes ahead of all others.

        It gives `label` all the seats that it can take, and asks if the others can fill the rest.
        """
        votes = min(self.most[label], self.least[label] + self.seats)
        level = votes - by
        if level < max((least for rival, least in self.top_two if rival != label), default=0):
            return False
        return votes + self.capacity[level] - level >= self.K

    def can_tie(self) -> bool:
        """Return whether some nearest set has a tied vote.

        A tie at more votes only needs more seats, so it tries the lowest count that can fill them
        all.
        """
        level = max(bisect_left(self.capacity, self.K), *self.least.values(), 0)
        needs = sorted(level - self.least[c] for c in self.most if self.most[c] >= level)
        return len(needs) >= 2 and sum(needs[:2]) <= self.seats

    def allows(self, outcome: Label | None) -> bool:
        return self.can_tie() if outcome is None else self.can_lead(outcome, by=1)


def _contest(distances: Distances, labels: Sequence[Label], K: int) -> _Contest[Label]:
    keys = distances.keys
    if len(keys) < K:
        raise ValueError(f"K is {K}, but there are only {len(keys)} rows to vote")
    edge = keys[first_rows(distances, K)[-1]]
    least = tally(labels[row] for row in keys if keys[row] < edge)
    most = tally(labels[row] for row in keys if keys[row] <= edge)
    return _Contest(least, most, K)


def possible_outcomes(distances: Distances, labels: Sequence[Label], K: int) -> set[Label | None]:
    """Return the outcomes of all valid sets of `K` nearest rows, without listing the sets.

    `distances` and `labels` are those of every row.

    >>> possible_outcomes(Distances({0: 1, 1: 4, 2: 4}), "aab", 2) == {"a", None}
    True
    """
    contest = _contest(distances, labels, K)
    return {outcome for outcome in [*contest.most, None] if contest.allows(outcome)}


def determined(distances: Distances, labels: Sequence[Label], K: int) -> bool:
    """Return whether `possible_outcomes(distances, labels, K)` has just one outcome."""
    return len(possible_outcomes(distances, labels, K)) == 1


def check_outcome(
    distances: Distances, labels: Sequence[Label], K: int, outcome: Label | None
) -> None:
    """Accept `outcome` if it is among `possible_outcomes(distances, labels, K)`.

    This is `classify_correct_some` and `classify_none_spec`, for a classifier that does not say
    which neighbours it used. The clauses are those of `check_vote`.
    """
    contest = _contest(distances, labels, K)
    if contest.allows(outcome):
        return
    if outcome is None:
        clause, fault = "missed_winner", "no winner was named, but every nearest set has one"
    elif contest.can_lead(outcome, by=0):
        clause, fault = "tied_vote", f"{outcome!r} was named the winner, but at best it ties"
    else:
        clause, fault = "IsPlurality", f"{outcome!r} was named the winner, but it is outvoted"
    rows = first_rows(distances, K)
    votes = dict(tally(labels[row] for row in rows))
    raise Violation(clause, f"{fault}: rows {rows} are nearest and vote {votes}", rows)
