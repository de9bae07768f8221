"""The *boundary* of a neighbour set: the rows at exactly the K-th distance, counted by class."""

from typing import NamedTuple

import numpy as np

from verified_knn.engine.exact.sort import Ranking, compare
from verified_knn.engine.filters.base import Filter, grouped_slots
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.runtime.arrays import Bools, Ints, SmallInts
from verified_knn.engine.runtime.jit import kernel
from verified_knn.engine.search.lookalikes import Lookalikes


class ClassCounts(NamedTuple):
    """The classes at each slot. A group of duplicates is counted once, at its first slot."""

    codes: Ints  # (n, outputs): each row counts once for each of its classes
    n_classes: int
    starts: Ints  # slot s has the entries from starts[s] to starts[s + 1]
    classes: Ints
    counts: Ints


class BoundaryTies(NamedTuple):
    inside: Ints  # (m,): how many neighbours are strictly nearer than the K-th distance
    counts: Ints  # (m, n_classes): all rows at that distance, chosen or not


def count_classes(source: Filter | Lookalikes, codes: Ints, n_classes: int) -> ClassCounts:
    n = len(codes)
    codes, heads = codes.reshape(n, -1), np.arange(n)
    slots, firsts = grouped_slots(source.duplicates)
    heads[slots] = firsts
    pairs = heads[:, None] * n_classes + codes[source.rows]
    pairs, counts = np.unique(pairs, return_counts=True)
    starts = np.zeros(n + 1, np.int64)
    np.cumsum(np.bincount(pairs // n_classes, minlength=n), out=starts[1:])
    return ClassCounts(codes, n_classes, starts, pairs % n_classes, counts.astype(np.int64))


def leave_out_of_ties(ties: BoundaryTies, own: Ints) -> None:
    """Where each query is a training row, with the classes `own` (m, outputs), take it out."""
    # No row is nearer to a row than itself, so it is inside the boundary if any row is.
    on_it = (ties.inside == 0).nonzero()[0]
    ties.counts[on_it[:, None], own[on_it]] -= 1
    ties.inside[ties.inside > 0] -= 1


def find_boundary(
    metric: Metric, ranking: Ranking, ids: Ints, inside: Ints, levels: SmallInts
) -> Bools:
    """Which candidates are at their query's K-th distance. Also fills `inside` and `levels`."""
    marked = np.zeros(ranking.candidates.starts[-1], bool)
    _mark_boundary(metric, ranking, ids, inside, levels, marked)
    return marked


@kernel
def _mark_boundary(
    metric: Metric, ranking: Ranking, ids: Ints, insides: Ints, levels: SmallInts, marked: Bools
) -> None:
    wanted, order = levels.shape[1], ranking.order
    for query in range(len(ids)):
        start, stop = ranking.candidates.starts[query], ranking.candidates.starts[query + 1]
        if start == stop:
            continue
        kth, inside = order[start + wanted - 1], 0
        for i in range(1, wanted):
            if compare(metric, ranking, order[start + i - 1], order[start + i]) != 0:
                inside = i
            levels[ids[query], i] = inside
        insides[ids[query]] = inside
        for i in range(start + inside, stop):
            candidate = ranking.order[i]
            marked[candidate] = i < start + wanted or compare(metric, ranking, candidate, kth) == 0
