"""Whether every valid choice among the rows at the K-th distance gives the same outcome.

`seats` of the K places are left for those rows, and class c has `at_edge[c]` of them.
`standing[c, j]` ranks the votes that class c would have with j seats; only its order matters.
"""

import numpy as np

from verified_knn.engine.arrays import Bools, Ints
from verified_knn.engine.edge import Edge
from verified_knn.engine.jit import ZERO, kernel, step


@step
def _always_wins(standing: Ints, at_edge: Ints, seats: int, winner: int, total: int) -> bool:
    """Each rival takes all the seats it can, and the winner only those that nobody else fills."""
    forced = max(0, seats - (total - at_edge[winner]))
    for rival in range(len(at_edge)):
        if (
            rival != winner
            and standing[rival, min(seats, at_edge[rival])] >= standing[winner, forced]
        ):
            return False
    return True


@step
def _can_win(standing: Ints, at_edge: Ints, seats: int, hopeful: int) -> bool:
    """The hopeful takes all the seats it can, and the rest must go to rivals that stay behind."""
    taken = min(seats, at_edge[hopeful])
    to_beat, left = standing[hopeful, taken], seats - taken
    for rival in range(len(at_edge)):
        if rival != hopeful:
            if standing[rival, 0] >= to_beat:
                return False
            given = 0
            while given < min(left, at_edge[rival]) and standing[rival, given + 1] < to_beat:
                given += 1
            left -= given
    return left == 0


@kernel
def is_determined(standing: Ints, at_edge: Ints, seats: int, winner: int) -> bool:
    """`winner` is the outcome of some valid choice: a class, or -1 for a tied vote."""
    if winner >= 0:
        total = 0
        for count in at_edge:
            total += count
        return _always_wins(standing, at_edge, seats, winner, total)
    # If any class can win, so can the one that can rise highest, and of equals the one ahead now:
    # it takes its seats from the winner first.
    hopeful, best = ZERO, (-1, -1)
    for c in range(len(at_edge)):
        prospects = (standing[c, min(seats, at_edge[c])], standing[c, 0])
        if prospects > best:
            hopeful, best = c, prospects
    return not _can_win(standing, at_edge, seats, hopeful)


def has_choice(edge: Edge, wanted: int) -> Bools:
    """The queries with more rows at the edge than seats, and of more than one class."""
    crowded = edge.counts.sum(axis=1) > wanted - edge.inside
    return np.asarray(crowded & (np.count_nonzero(edge.counts, axis=1) > 1))


def determined_by_count(codes: Ints, edge: Edge, winners: Ints) -> Bools:
    """For votes of one each. `codes` (m, K) holds the neighbours' classes."""
    wanted, n_classes = codes.shape[1], edge.counts.shape[1]
    determined = ~has_choice(edge, wanted)
    if not determined.all():
        standing = np.empty((n_classes, wanted + 1), np.int64)
        _by_count(codes, edge, winners, standing, determined)
    return determined


@kernel
def _by_count(codes: Ints, edge: Edge, winners: Ints, standing: Ints, determined: Bools) -> None:
    for query in range(len(codes)):
        if determined[query]:
            continue
        at_edge, seats = edge.counts[query], codes.shape[1] - edge.inside[query]
        for c in range(len(at_edge)):
            standing[c, 0] = 0
        for i in range(edge.inside[query]):
            standing[codes[query, i], 0] += 1
        for c in range(len(at_edge)):
            for given in range(min(seats, at_edge[c])):
                standing[c, given + 1] = standing[c, given] + 1
        determined[query] = is_determined(standing, at_edge, seats, winners[query])
