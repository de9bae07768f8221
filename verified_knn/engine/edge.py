"""The *edge* of a neighbour set: the rows at exactly the K-th distance, counted by class."""

from typing import NamedTuple

import numpy as np

from verified_knn.engine.arrays import Ints
from verified_knn.engine.jit import kernel
from verified_knn.engine.points import Filter, stacked_slots
from verified_knn.engine.rank import Ranking, compare


class Census(NamedTuple):
    """The classes at each slot. A stack's are counted once, at its first slot."""

    codes: Ints  # by row
    n_classes: int
    starts: Ints  # slot s has the entries from starts[s] to starts[s + 1]
    classes: Ints
    counts: Ints


class Edge(NamedTuple):
    inside: Ints  # (m,): how many neighbours are strictly nearer than the K-th distance
    counts: Ints  # (m, n_classes): all rows at that distance, chosen or not


def take_census(source: Filter, codes: Ints, n_classes: int) -> Census:
    n = len(codes)
    heads = np.arange(n)
    slots, firsts = stacked_slots(source.stacks)
    heads[slots] = firsts
    pairs, counts = np.unique(heads * n_classes + codes[source.points.rows], return_counts=True)
    starts = np.zeros(n + 1, np.int64)
    np.cumsum(np.bincount(pairs // n_classes, minlength=n), out=starts[1:])
    return Census(codes, n_classes, starts, pairs % n_classes, counts.astype(np.int64))


@kernel
def write_edge(ranking: Ranking, ids: Ints, wanted: int, census: Census, edge: Edge) -> None:
    for query in range(len(ids)):
        start, stop = ranking.candidates.starts[query], ranking.candidates.starts[query + 1]
        if start == stop:
            continue
        kth, inside = ranking.order[start + wanted - 1], wanted - 1
        while inside > 0 and compare(ranking, ranking.order[start + inside - 1], kth) == 0:
            inside -= 1
        edge.inside[ids[query]] = inside
        for i in range(start + inside, stop):
            candidate = ranking.order[i]
            if i < start + wanted or compare(ranking, candidate, kth) == 0:
                slot = ranking.candidates.slots[candidate]
                for entry in range(census.starts[slot], census.starts[slot + 1]):
                    edge.counts[ids[query], census.classes[entry]] += census.counts[entry]
