"""The vote in which each neighbour weighs 1 / distance, decided exactly.

A Euclidean weight is irrational, so a total is kept as a sum of square roots.
"""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import cmp_to_key

from verified_knn.spec.distances import Distances
from verified_knn.spec.votes import determined, vote

_UNIT = 2**64  # the estimate of the lightest weight, which is exact

Ballots = Counter[int]
"""One label's voters: how many lie at each distance key."""


def weighted_vote(distances: Distances, labels: Sequence[str], rows: Sequence[int]) -> str | None:
    """The label whose neighbours weigh strictly the most. Rows at distance 0 alone vote, if any.

    >>> weighted_vote(Distances({0: 2, 1: 8, 2: 8}, squared=True), "abb", [0, 1, 2]) is None
    True
    """
    keys = distances.keys
    if touching := [labels[row] for row in rows if keys[row] == 0]:
        return vote(touching)
    totals = _Totals(distances, labels, rows, max(keys[row] for row in rows))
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
    """Whether every valid choice among tied rows votes as the nearest set `rows` does."""
    keys = distances.keys
    edge = max(keys[row] for row in rows)
    if edge == 0:
        return determined(distances, labels, len(rows))
    if any(keys[row] == 0 for row in rows):
        return True  # the only voters are in every valid set

    inside = [row for row in rows if keys[row] < edge]
    totals = _Totals(distances, labels, inside, edge)
    at_edge = Counter(labels[row] for row in keys if keys[row] == edge)
    seats, candidates = len(rows) - len(inside), at_edge.total()
    contenders = {*totals.ballots, *at_edge}

    def most(label: str) -> int:
        return min(seats, at_edge[label])

    def must_beat(label: str, rival: str) -> bool:
        """The worst case: the rival sits first, and `label` only where nobody else is left."""
        bystanders = candidates - at_edge[label] - at_edge[rival]
        taken = max(0, seats - most(rival) - bystanders)
        return totals.compare(label, taken, rival, most(rival)) > 0

    def can_win(label: str) -> bool:
        """The best case: `label` sits first, and each rival takes what leaves it behind."""
        filled = most(label)
        for rival in contenders - {label}:
            choices = range(most(rival) + 1)
            harmless = sum(totals.compare(label, most(label), rival, n) > 0 for n in choices)
            if harmless == 0:
                return False
            filled += harmless - 1
        return filled >= seats

    def by_prospects(a: str, b: str) -> int:
        """If any label can win, so can the one that can rise highest, and of equals the one that
        is ahead now: it takes its seats from the winner first.
        """
        return totals.compare(a, most(a), b, most(b)) or totals.compare(a, 0, b, 0)

    winner = weighted_vote(distances, labels, rows)
    if winner is None:
        return not can_win(max(contenders, key=cmp_to_key(by_prospects)))
    return all(must_beat(winner, rival) for rival in contenders - {winner})


class _Totals:
    """The weight of each label among some rows, none of which is beyond the key `edge`.

    Each is estimated once, so that only a close comparison has to go through the ballots.
    """

    def __init__(
        self, distances: Distances, labels: Sequence[str], rows: Sequence[int], edge: int
    ) -> None:
        self._edge, self._squared, self._voters = edge, distances.squared, len(rows)
        self.ballots: dict[str, Ballots] = {}
        self._estimates: Counter[str] = Counter()
        for row in rows:
            self.ballots.setdefault(labels[row], Counter())[distances.keys[row]] += 1
            self._estimates[labels[row]] += self._estimate(distances.keys[row])

    def compare(self, label: str, taken: int, rival: str, rival_taken: int) -> int:
        """The sign of the label's weight less the rival's, with so many more rows at the edge."""
        lead = self._estimates[label] - self._estimates[rival]
        lead += (taken - rival_taken) * _UNIT
        if abs(lead) > self._voters:  # each voter's estimate is off by under 1
            return 1 if lead > 0 else -1
        ours, theirs = Counter({self._edge: taken}), Counter({self._edge: rival_taken})
        ours.update(self.ballots.get(label))
        theirs.update(self.ballots.get(rival))
        return compare(ours, theirs, self._squared)

    def _estimate(self, key: int) -> int:
        """The weight, rounded down, on the scale that `_UNIT` sets."""
        if self._squared:
            return math.isqrt(self._edge * _UNIT * _UNIT // key)
        return self._edge * _UNIT // key


def compare(ours: Ballots, theirs: Ballots, squared: bool) -> int:
    """The sign of our total weight less theirs. Keys are distances, or their squares."""
    lead = {key: ours[key] - theirs[key] for key in {*ours, *theirs} if ours[key] != theirs[key]}
    if not squared:
        total = sum(Fraction(count, key) for key, count in lead.items())
        return (total > 0) - (total < 0)

    # Each weight is taken to `bits` binary places, so the total is off by less than `error`.
    error = sum(map(abs, lead.values()))
    bits = 64 + max(lead, default=0).bit_length()
    while True:
        estimate = sum(count * math.isqrt(4**bits // key) for key, count in lead.items())
        if abs(estimate) > error:
            return 1 if estimate > 0 else -1
        if _cancels(lead):
            return 0
        bits *= 2


def _cancels(lead: dict[int, int]) -> bool:
    """Whether the sum of count / √key is exactly 0.

    √a and √b are rational multiples of each other when ab is a square. Roots of different such
    families are linearly independent over the rationals, so each family must cancel by itself.
    """
    families: dict[int, Fraction] = {}
    for key, count in lead.items():
        base = next((b for b in families if math.isqrt(b * key) ** 2 == b * key), key)
        # count / √key = √base · count / √(base · key)
        families[base] = families.get(base, 0) + Fraction(count, math.isqrt(base * key))
    return not any(families.values())
