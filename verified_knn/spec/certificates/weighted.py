"""The vote in which each neighbour weighs 1 / distance, decided exactly.

A Euclidean weight is irrational, so a total is kept as a sum of square roots.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from fractions import Fraction

from verified_knn.spec.distances import Distances
from verified_knn.spec.votes import determined, vote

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
    ballots = _ballots(distances, labels, rows)
    leader, *others = ballots
    tied = False
    for label in others:
        order = compare(ballots[label], ballots[leader], distances.squared)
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
    ballots = _ballots(distances, labels, inside)
    at_edge = Counter(labels[row] for row in keys if keys[row] == edge)
    seats = len(rows) - len(inside)
    contenders = {*ballots, *at_edge}

    def beats(label: str, taken: int, rival: str, rival_taken: int) -> bool:
        ours = ballots[label] + Counter({edge: taken})
        theirs = ballots[rival] + Counter({edge: rival_taken})
        return compare(ours, theirs, distances.squared) > 0

    def must_beat(label: str, rival: str) -> bool:
        """The worst case: the rival sits first, and `label` only where nobody else is left."""
        rival_taken = min(seats, at_edge[rival])
        bystanders = at_edge.total() - at_edge[label] - at_edge[rival]
        return beats(label, max(0, seats - rival_taken - bystanders), rival, rival_taken)

    def can_win(label: str) -> bool:
        """The best case: `label` sits first, and each rival takes what leaves it behind."""
        taken = min(seats, at_edge[label])
        filled = taken
        for rival in contenders - {label}:
            choices = range(min(seats, at_edge[rival]) + 1)
            harmless = sum(beats(label, taken, rival, count) for count in choices)
            if harmless == 0:
                return False
            filled += harmless - 1
        return filled >= seats

    winner = weighted_vote(distances, labels, rows)
    if winner is None:
        return not any(can_win(label) for label in contenders)
    return all(must_beat(winner, rival) for rival in contenders - {winner})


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


def _ballots(
    distances: Distances, labels: Sequence[str], rows: Sequence[int]
) -> defaultdict[str, Ballots]:
    ballots: defaultdict[str, Ballots] = defaultdict(Counter)
    for row in rows:
        ballots[labels[row]][distances.keys[row]] += 1
    return ballots
