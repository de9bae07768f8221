"""Whether every valid choice among the rows at the K-th distance gives the same outcome.

Of the K places, `remaining` are left for those rows, and class c has `on_boundary[c]` of them.
`standing[c, j]` ranks the votes that class c would have with j places; only its order matters.
It never falls as j rises.
"""

import numpy as np

from verified_knn.engine.runtime.arrays import Bools, Ints
from verified_knn.engine.runtime.jit import ZERO, kernel, step
from verified_knn.engine.search.boundary_ties import BoundaryTies


@step
def _always_wins(standing: Ints, on_boundary: Ints, remaining: int, winner: int) -> bool:
    """Each rival takes all the places it can, and the winner only those that nobody else fills."""
    total = 0
    for count in on_boundary:
        total += count
    forced = max(0, remaining - (total - on_boundary[winner]))
    for rival in range(len(on_boundary)):
        if (
            rival != winner
            and standing[rival, min(remaining, on_boundary[rival])] >= standing[winner, forced]
        ):
            return False
    return True


@step
def _can_win(standing: Ints, on_boundary: Ints, remaining: int, contender: int) -> bool:
    """The contender takes all the places it can. Can rivals take the rest and stay behind?"""
    taken = min(remaining, on_boundary[contender])
    to_beat, left = standing[contender, taken], remaining - taken
    for rival in range(len(on_boundary)):
        if rival != contender:
            if standing[rival, 0] >= to_beat:
                return False
            given = 0
            while given < min(left, on_boundary[rival]) and standing[rival, given + 1] < to_beat:
                given += 1
            left -= given
    return left == 0


@kernel
def is_determined(standing: Ints, on_boundary: Ints, remaining: int, winner: int) -> bool:
    """`winner` is the outcome of some valid choice: a class, or -1 for a tied vote."""
    if winner >= 0:
        return _always_wins(standing, on_boundary, remaining, winner)
    for contender in range(len(on_boundary)):
        if _can_win(standing, on_boundary, remaining, contender):
            return False
    return True


@step
def _is_determined_by_count(standing: Ints, on_boundary: Ints, remaining: int, winner: int) -> bool:
    """`is_determined` where a place is worth the same to every class, so one contender will do."""
    if winner >= 0:
        return _always_wins(standing, on_boundary, remaining, winner)
    # If any class can win, so can the one that can rise highest, and of equals the one ahead now:
    # it takes its places from the winner first.
    contender, best = ZERO, (-1, -1)
    for c in range(len(on_boundary)):
        prospects = (standing[c, min(remaining, on_boundary[c])], standing[c, 0])
        if prospects > best:
            contender, best = c, prospects
    return not _can_win(standing, on_boundary, remaining, contender)


def has_choice(ties: BoundaryTies, wanted: int) -> Bools:
    """The queries with more rows on the boundary than places left, and of more than one class."""
    crowded = ties.counts.sum(axis=1) > wanted - ties.inside
    return np.asarray(crowded & (np.count_nonzero(ties.counts, axis=1) > 1))


def determined_by_count(codes: Ints, ties: BoundaryTies, winners: Ints) -> Bools:
    """For votes of one each. `codes` (m, K) holds the neighbours' classes."""
    wanted, n_classes = codes.shape[1], ties.counts.shape[1]
    determined = ~has_choice(ties, wanted)
    if not determined.all():
        standing = np.empty((n_classes, wanted + 1), np.int64)
        _by_count(codes, ties, winners, standing, determined)
    return determined


@kernel
def _by_count(
    codes: Ints, ties: BoundaryTies, winners: Ints, standing: Ints, determined: Bools
) -> None:
    for query in range(len(codes)):
        if determined[query]:
            continue
        on_boundary, remaining = ties.counts[query], codes.shape[1] - ties.inside[query]
        for c in range(len(on_boundary)):
            standing[c, 0] = 0
        for i in range(ties.inside[query]):
            standing[codes[query, i], 0] += 1
        for c in range(len(on_boundary)):
            for given in range(min(remaining, on_boundary[c])):
                standing[c, given + 1] = standing[c, given] + 1
        determined[query] = _is_determined_by_count(
            standing, on_boundary, remaining, winners[query]
        )
