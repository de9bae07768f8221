"""Whether every valid choice among the rows at the K-th distance gives the same outcome.

Of the K places, `remaining` are left for those rows, and class c has `on_boundary[c]` of them.
`standing[c, j]` ranks the votes that class c would have with j places; only its order matters.
It never falls as j rises.
"""

from collections import Counter

import numpy as np

from verified_knn._runtime.arrays import Bools, Ints, SmallInts
from verified_knn._runtime.jit import inline, loop
from verified_knn.engine.exact.surds import Surd, rank_sums
from verified_knn.engine.search.nearest import Ties
from verified_knn.engine.vote.tally import RowClasses, Tally


def find_determined(tally: Tally, levels: SmallInts, ties: Ties) -> Bools:
    """Flag each query whose vote is determined, from the search's levels and its ties by class."""
    determined = ~tally.voters.depends_on_order()
    if len(ties.queries) == 0:
        return determined
    codes, winners = tally.codes.reshape(levels.shape), tally.winners()
    starts = np.diff(ties.queries, prepend=-1, append=-1).nonzero()[0]
    crowded = ties.queries[starts[:-1]]  # the queries with more such rows than places for them
    insides = levels[crowded, -1].astype(np.int64)
    K, n_classes = levels.shape[1], tally.classes.n_classes
    is_settled = np.empty(len(crowded), bool)
    most = min(n_classes, K + int(np.diff(starts).max()))
    scratch = np.full(n_classes, -1), np.empty(most, np.int64), np.empty((most, K + 1), np.int64)
    beyond = starts, np.ascontiguousarray(ties.labels), np.ascontiguousarray(ties.counts)
    _by_count(codes[crowded], insides, winners[crowded], beyond, scratch, is_settled)
    if tally.weights is not None:
        # Counting is right where all K weigh the same. Where rows at distance 0 vote alone, a
        # choice among rows farther out changes nothing. Nor does one among rows of a single class.
        weigh = tally.rounded()[crowded]
        is_settled |= weigh | (insides > 0)
        last = codes[:, -1]
        is_mixed = ((levels == levels[:, -1:]) & (codes != last[:, None])).any(axis=1)
        is_mixed[ties.queries[ties.labels != last[ties.queries]]] = True
        chosen = (weigh & is_mixed[crowded]).nonzero()[0]
        weighed = tally.voters.exact_weights(crowded[chosen].tolist())
        for at, weights in zip(chosen.tolist(), weighed, strict=True):
            i, span = crowded[at], slice(starts[at], starts[at + 1])
            labels, counts = ties.labels[span].tolist(), ties.counts[span].tolist()
            unlisted = dict(zip(labels, counts, strict=True))
            vote = codes[i].tolist(), int(insides[at]), int(winners[i])
            is_settled[at] = _by_weight(tally.classes, *vote, unlisted, *weights)
    determined[crowded] &= is_settled
    return determined


def _by_weight(
    row_classes: RowClasses,
    codes: list[int],
    inside: int,
    winner: int,
    unlisted: dict[int, int],
    weights: list[Surd],
    places: list[int],
) -> bool:
    """Return whether one query's outcome is determined, by exact sums.

    Voter i has the class `codes[i]` and the weight `weights[places[i]]`. The first `inside` are
    nearer than the K-th distance. `unlisted` counts the other rows at that distance, by class.
    """
    classes, remaining = sorted({*codes, *unlisted}), len(codes) - inside
    available = Counter(codes[inside:]) + Counter(unlisted)
    sure, sums = row_classes.sums(classes, codes[:inside], places[:inside], len(weights)), []
    for code, times in zip(classes, sure, strict=True):
        for _ in range(min(remaining, available[code]) + 1):
            sums.append(times.copy())
            times[places[-1]] += row_classes.whole_weights[code]
    on_boundary = np.array([available[code] for code in classes])
    standing = np.zeros((len(classes), remaining + 1), np.int64)
    standing[np.arange(remaining + 1) <= on_boundary[:, None]] = rank_sums(sums, weights)
    if winner >= 0:
        return _always_wins(standing, on_boundary, remaining, classes.index(winner))
    return not any(_can_win(standing, on_boundary, remaining, c) for c in range(len(classes)))


@loop
def _by_count(
    codes: Ints,
    insides: Ints,
    winners: Ints,
    beyond: tuple[Ints, Ints, Ints],
    scratch: tuple[Ints, Ints, Ints],
    determined: Bools,
) -> None:
    """Fill `determined` for votes of one each. `beyond` has the ties, and where each query's start.

    A query's classes are numbered afresh in `place`, which is -1 for all the others.
    """
    (starts, labels, counts), (place, on_boundary, standing) = beyond, scratch
    K = codes.shape[1]
    for query in range(len(codes)):
        size, start, inside = 0, starts[query], insides[query]
        for i in range(K + starts[query + 1] - start):
            code = codes[query, i] if i < K else labels[start + i - K]
            if place[code] < 0:
                place[code], on_boundary[size], standing[size, 0] = size, 0, 0
                size += 1
            if i < inside:
                standing[place[code], 0] += 1
            else:
                on_boundary[place[code]] += 1 if i < K else counts[start + i - K]
        # If any class can win, so can the one that can rise highest, and of equals the one ahead
        # now: it takes its places from the winner first.
        remaining, contender, best = K - inside, 0, (-1, -1)
        for c in range(size):
            most = min(remaining, on_boundary[c])
            for given in range(most):
                standing[c, given + 1] = standing[c, given] + 1
            if (standing[c, most], standing[c, 0]) > best:
                contender, best = c, (standing[c, most], standing[c, 0])
        if winners[query] >= 0:
            winner = place[winners[query]]
            determined[query] = _always_wins(standing, on_boundary[:size], remaining, winner)
        else:
            determined[query] = not _can_win(standing, on_boundary[:size], remaining, contender)
        for i in range(K + starts[query + 1] - start):
            place[codes[query, i] if i < K else labels[start + i - K]] = -1


@inline
def _always_wins(standing: Ints, on_boundary: Ints, remaining: int, winner: int) -> bool:
    """Return whether the winner stays ahead however the remaining places are filled.

    Each rival takes all the places it can, and the winner only those that nobody else fills.
    """
    total = 0
    for count in on_boundary:
        total += count
    forced = max(0, remaining - (total - on_boundary[winner]))
    for rival in range(len(on_boundary)):
        most = min(remaining, on_boundary[rival])
        if rival != winner and standing[rival, most] >= standing[winner, forced]:
            return False
    return True


@inline
def _can_win(standing: Ints, on_boundary: Ints, remaining: int, contender: int) -> bool:
    """Return whether, once the contender takes all it can, rivals fill the rest and stay behind."""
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
