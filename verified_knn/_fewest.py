"""The fewest training rows that decide a vote, for `explain` and the command line.

Coq: Fewest.v, against whose mirror this is tested. It uses only the order of the rows.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Array, Ints
from verified_knn._runtime.memory import require_memory
from verified_knn.engine.internal import PrecomputedSearcher, Tally

WEIGHTED = "The votes have weights, and the fewest rows are found only for uniform votes."
NO_WINNER = "The vote has no winner as it is."
NO_REMOVAL = "No removal that leaves K rows changes or ties the vote."
TOO_FEW_DISTANCES = "No removal changes or ties the vote among the rows that have a distance."

# Each search passes over the rows again, so a few deep ones cost less than many shallow ones.
_FIRST_RESERVE = 128  # rows that the first search takes beyond 2 K
_GROWTH = 3
_ROWS_AT_A_TIME = 2**21


class Fewest(NamedTuple):
    """What would make each of m winners lose or tie. Rows are positions, nearest first."""

    leads: Array  # (m,) in votes or, if the votes have weights, as a share
    runners_up: Ints  # (m,) a class, or -1 if there is no winner or no other class has a vote
    removals: list[Ints | None]
    relabelings: list[Ints | None]  # to the runner-up's class, or without one to any one other
    notes: list[str]  # why no rows are named, or ""


def fewest_rows(
    searcher: Any, queries: Any, tally: Tally, K: int | None, is_weighted: bool
) -> Fewest:
    """Find the fewest rows whose removal or relabelling would make each winner lose or tie.

    `tally` is the vote of the K nearest rows or, if K is None, of all rows within a radius.
    `searcher` and `queries` are those of the `Model` that took the vote.
    """
    winners, (leads, runners_up) = tally.winners(), _leads(tally)
    m = len(winners)
    if is_weighted and K != 1:  # one voter wins whatever its weight
        return Fewest(leads, runners_up, [None] * m, [None] * m, [WEIGHTED] * m)
    leads = leads.astype(np.int64)
    is_winners = tally.codes == winners[tally.voters.owners()]
    rows, starts = tally.voters.rows[is_winners], np.append(0, is_winners.cumsum())
    spans = list(zip(starts[tally.voters.starts[:-1]].tolist(), leads.tolist(), strict=True))
    found = Fewest(
        leads,
        runners_up,
        # Within a radius, no other row takes the place of one that is removed.
        removals=[rows[start : start + lead].copy() for start, lead in spans],
        relabelings=[rows[start : start + (lead + 1) // 2] for start, lead in spans],
        notes=["" if lead else NO_WINNER for _, lead in spans],
    )
    if K is not None:
        _search_for_removals(searcher, queries, tally, K, found)
    return found


def _leads(tally: Tally) -> tuple[Array, Ints]:
    """Return each winner's lead, which is 0 if there is no winner, and its runner-up."""
    winners, votes = tally.winners(), tally.votes()
    highest = votes.max(axis=1)
    won = (winners >= 0).nonzero()[0]
    votes[won, winners[won]] = 0
    leads, has_rival = highest - votes.max(axis=1), (winners >= 0) & votes.any(axis=1)
    return leads, np.where(has_rival, votes.argmax(axis=1), -1)


def _search_for_removals(searcher: Any, queries: Any, tally: Tally, K: int, found: Fewest) -> None:
    """Fill in `found.removals`, searching ever deeper for the queries that are still open."""
    winners, n = tally.winners().tolist(), len(searcher) - (queries is None)
    is_open, depth = found.leads > 0, min(2 * K + _FIRST_RESERVE, n)
    while is_open.any():
        chosen = is_open.nonzero()[0]
        require_memory(8 * len(chosen) * depth, f"the removals for {len(chosen):,} queries")
        for i, rows, codes in _rankings(searcher, queries, tally.classes.codes, chosen, depth):
            found.removals[i] = removals = _removals(rows, codes, winners[i], K)
            is_open[i] = removals is None and len(rows) == depth < n
            if removals is None and not is_open[i]:
                found.notes[i] = NO_REMOVAL if len(rows) == n else TOO_FEW_DISTANCES
        depth = min(_GROWTH * depth, n)


def _removals(rows: Ints, codes: Array, winner: int, K: int) -> Ints | None:
    """Return Coq's `fewest_removals` of a ranking's start, or None if that is too short to tell.

    Among the first K + r rows, the winner has K + r - rivals votes. So its lead is at most r
    exactly if the rivals' votes and those of the best of them add up to K or more.
    """
    places = (codes != winner).nonzero()[0][:K]
    votes: Counter[int] = Counter()
    best = 0
    for rivals, code in enumerate(codes[places].tolist(), 1):
        votes[code] += 1
        best = max(best, votes[code])
        if rivals + best >= K:
            length = int(places[rivals - 1]) + 1
            return rows[np.flatnonzero(codes[:length] == winner)[: length - K]]
    return None


def _rankings(
    searcher: Any, queries: Any, codes: Array, chosen: Ints, depth: int
) -> Iterator[tuple[int, Ints, Array]]:
    """Yield each chosen query, its first `depth` rows, and their classes.

    There are fewer rows where distances are missing, as in a sparse graph.
    """
    count = depth + (queries is None)
    lists: Iterator[tuple[int, Ints, Array | None]]
    if isinstance(searcher, PrecomputedSearcher):
        lists = _from_distances(searcher.between if queries is None else queries, chosen, count)
    else:
        points = searcher.table if queries is None else queries
        lists = _from_points(searcher, points, chosen, count)
    for i, rows, theirs in lists:
        rows = (rows[rows != i] if queries is None else rows)[:depth]
        yield i, rows, codes[rows] if theirs is None else theirs


def _from_points(
    searcher: Any, points: Any, chosen: Ints, count: int
) -> Iterator[tuple[int, Ints, Array | None]]:
    """Yield each chosen query, its nearest rows, and their classes if shards keep those."""
    step = max(1, _ROWS_AT_A_TIME // count)
    for start in range(0, len(chosen), step):
        some = chosen[start : start + step]
        found = searcher.nearest(points[some], count, with_distances=False)
        classes = [None] * len(some) if found.labels is None else found.labels
        yield from zip(some.tolist(), found.rows, classes, strict=True)


def _from_distances(distances: Any, chosen: Ints, count: int) -> Iterator[tuple[int, Ints, None]]:
    """Yield each chosen query and its nearest rows.

    All the queries are asked again, since a computed distance may round otherwise in another batch.
    """
    is_chosen = np.isin(np.arange(len(distances)), chosen)
    for block in distances.nearest(count):
        block = block.only(is_chosen[block.queries][block.owners]).nearest_first()
        spans = pairwise([0, *block.sizes().cumsum().tolist()])
        for i, (start, stop) in enumerate(spans, block.queries.start):
            if is_chosen[i]:
                yield i, block.rows[start:stop], None
