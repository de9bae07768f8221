"""The vote of a nearest set, and the votes of all valid nearest sets.

An outcome is a label, or `None` for a tied vote. So a label is any hashable value but `None`.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import islice
from typing import Generic, TypeVar

from attrs import frozen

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


@frozen
class _Contest(Generic[Label]):
    """The votes that each label can have in a valid nearest set.

    Every such set holds the rows strictly inside the K-th distance, which give `least`. It fills
    its other seats from the rows at that distance, all of which together would give `most`.
    """

    least: Counter[Label]
    most: Counter[Label]
    K: int

    def can_lead(self, label: Label, by: int) -> bool:
        """Give `label` all the seats it can take. Can the others fill the rest, `by` behind?"""
        votes = min(self.most[label], self.least[label] + self.K - self.least.total())
        rivals = self.most.keys() - {label}
        if any(self.least[rival] > votes - by for rival in rivals):
            return False
        return votes + sum(min(self.most[rival], votes - by) for rival in rivals) >= self.K

    def can_tie_at(self, level: int) -> bool:
        """Can two labels have `level` votes each, and none have more?"""
        if any(votes > level for votes in self.least.values()):
            return False
        needs = sorted(level - self.least[c] for c in self.most if self.most[c] >= level)
        fewest_seats = self.least.total() + sum(needs[:2])
        most_seats = sum(min(votes, level) for votes in self.most.values())
        return len(needs) >= 2 and fewest_seats <= self.K <= most_seats

    def allows(self, outcome: Label | None) -> bool:
        if outcome is None:
            return any(self.can_tie_at(level) for level in range(self.K))
        return self.can_lead(outcome, by=1)


def _contest(distances: Distances, labels: Sequence[Label], K: int) -> _Contest[Label]:
    keys = distances.keys
    if len(keys) < K:
        raise ValueError(f"K is {K}, but there are only {len(keys)} rows to vote")
    edge = keys[first_rows(distances, K)[-1]]
    least = tally(labels[row] for row in keys if keys[row] < edge)
    most = tally(labels[row] for row in keys if keys[row] <= edge)
    return _Contest(least, most, K)


def possible_outcomes(distances: Distances, labels: Sequence[Label], K: int) -> set[Label | None]:
    """The outcomes of all valid nearest sets, found without listing the sets.

    >>> possible_outcomes(Distances({0: 1, 1: 4, 2: 4}), "aab", 2) == {"a", None}
    True
    """
    contest = _contest(distances, labels, K)
    return {outcome for outcome in [*contest.most, None] if contest.allows(outcome)}


def determined(distances: Distances, labels: Sequence[Label], K: int) -> bool:
    """Whether every valid choice among tied rows gives the same outcome."""
    contest = _contest(distances, labels, K)
    allowed = filter(contest.allows, [*contest.most, None])
    return len(list(islice(allowed, 2))) == 1  # a second outcome settles it


def check_outcome(
    distances: Distances, labels: Sequence[Label], K: int, outcome: Label | None
) -> None:
    """Accept `outcome` if some valid nearest set votes for it.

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
