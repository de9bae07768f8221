"""The vote in which each neighbour weighs 1 / distance, decided exactly.

A Euclidean or cosine weight is irrational, so a total is kept as a sum of surds.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cmp_to_key

from verified_knn.spec.distances import Distances
from verified_knn.spec.embedding import Exact
from verified_knn.spec.surds import ESTIMATE_ERROR, sign_of_sum
from verified_knn.spec.votes import determined, vote

Ballots = Counter[Exact]
"""One label's voters: how many lie at each distance key."""


def weighted_vote(distances: Distances, labels: Sequence[str], rows: Sequence[int]) -> str | None:
    """Return the label that weighs strictly the most, or `None`. Rows at distance 0 vote alone.

    >>> weighted_vote(Distances({0: 2, 1: 8, 2: 8}, squared=True), "abb", [0, 1, 2]) is None
    True
    """
    keys = distances.keys
    if touching := [labels[row] for row in rows if keys[row] == 0]:
        return vote(touching)
    totals = _Totals(distances, labels, rows, max(rows, key=keys.__getitem__))
    leader, *others = totals.ballots
    tied = False
    for label in others:
        order = totals.compare(label, 0, leader, 0)
        if order > 0:
            leader, tied = label, False
        elif order == 0:
            tied = True
    return None if tied else leader


def weighted_determined(distances: Distances, labels: Sequence[str], rows: Sequence[int]) -> bool:
    """Return whether every valid choice among tied rows votes as the nearest set `rows` does."""
    keys = distances.keys
    farthest = max(rows, key=keys.__getitem__)
    edge = keys[farthest]
    if edge == 0:
        return determined(distances, labels, len(rows))
    if any(keys[row] == 0 for row in rows):
        return True  # the only voters are in every valid set

    inside = [row for row in rows if keys[row] < edge]
    totals = _Totals(distances, labels, inside, farthest)
    at_edge = Counter(labels[row] for row in keys if keys[row] == edge)
    seats, candidates = len(rows) - len(inside), at_edge.total()
    contenders = {*totals.ballots, *at_edge}

    def most(label: str) -> int:
        return min(seats, at_edge[label])

    def must_beat(label: str, rival: str) -> bool:
        """Return whether `label` is ahead when the rival takes seats first, and `label` last."""
        bystanders = candidates - at_edge[label] - at_edge[rival]
        taken = max(0, seats - most(rival) - bystanders)
        return totals.compare(label, taken, rival, most(rival)) > 0

    def can_win(label: str) -> bool:
        """Return whether the seats can be filled so that `label`, seated first, beats all."""
        filled = most(label)
        for rival in contenders - {label}:
            choices = range(most(rival) + 1)
            harmless = sum(totals.compare(label, most(label), rival, n) > 0 for n in choices)
            if harmless == 0:
                return False
            filled += harmless - 1
        return filled >= seats

    def by_prospects(a: str, b: str) -> int:
        """Order labels by the most weight that they can have, and then by their present weight.

        If any label can win, so can the last in this order: it takes its seats from the winner.
        """
        return totals.compare(a, most(a), b, most(b)) or totals.compare(a, 0, b, 0)

    winner = weighted_vote(distances, labels, rows)
    if winner is None:
        return not can_win(max(contenders, key=cmp_to_key(by_prospects)))
    return all(must_beat(winner, rival) for rival in contenders - {winner})


class _Totals:
    """The weight of each label among some rows, none of which is beyond the row `farthest`.

    Each is estimated once, so that only a close comparison has to go through the ballots.
    """

    def __init__(
        self, distances: Distances, labels: Sequence[str], rows: Sequence[int], farthest: int
    ) -> None:
        keys = distances.keys
        self._edge, self._voters = keys[farthest], len(rows)
        row_at = {keys[row]: row for row in (*rows, farthest)}
        self._weights = {key: distances.surd(row).reciprocal() for key, row in row_at.items()}
        bits = 64 + distances.surd(farthest).estimate(0).bit_length()  # 64 of the lightest weight
        estimate_at = {key: weight.estimate(bits) for key, weight in self._weights.items()}
        self._edge_estimate = estimate_at[self._edge]
        self.ballots: dict[str, Ballots] = {}
        self._estimates: Counter[str] = Counter()
        for row in rows:
            self.ballots.setdefault(labels[row], Counter())[keys[row]] += 1
            self._estimates[labels[row]] += estimate_at[keys[row]]

    def compare(self, label: str, taken: int, rival: str, rival_taken: int) -> int:
        """Return the sign of `label`'s lead, if each takes so many more rows at the edge."""
        more = taken - rival_taken
        lead = self._estimates[label] - self._estimates[rival] + more * self._edge_estimate
        if abs(lead) > ESTIMATE_ERROR * (self._voters + abs(more)):
            return 1 if lead > 0 else -1
        surplus = Counter({self._edge: more})
        surplus.update(self.ballots.get(label))
        surplus.subtract(self.ballots.get(rival))
        return sign_of_sum([(count, self._weights[key]) for key, count in surplus.items() if count])
