"""The conflict graph: which rows of different classes are closer than the gap, decided exactly."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from scipy import sparse

from verified_knn._runtime.arguments import require_whole
from verified_knn._runtime.arrays import Ints
from verified_knn.engine.internal import Metric, Searcher, Table
from verified_knn.robustness.defenses.independent_set import Graph

MAX_CONFLICTS = 10_000_000
HIGHEST_LIMIT = 500_000_000  # scipy's maximum flow numbers its edges in 32 bits
FIRST_BATCH = 16
CONFLICTS_IN_A_BATCH = 1_000_000


class TooManyConflictsError(ValueError):
    """The conflict graph would be larger than `max_conflicts` allows."""


def conflict_graph(
    table: Table, metric: Metric, codes: Ints, gap: float | Fraction, max_conflicts: int
) -> Graph:
    """Link the rows of `table` that differ in class and are closer than `gap`.

    A row is only ever searched for among other classes, so a dense cluster of one class costs
    nothing. All conflicts are counted before any is stored, so that a refusal comes early.
    """
    require_whole("max_conflicts", max_conflicts, 0, HIGHEST_LIMIT)
    searches = []
    total = 0
    for queries, targets in class_splits(codes):
        among = Searcher(table[targets], metric)
        counts = count_conflicts(among, table[queries], gap, max_conflicts - total)
        if counts is None:
            raise TooManyConflictsError(
                f"More than {max_conflicts:,} pairs of rows from different classes are closer "
                f"than 2r = {float(gap):g}. Try a smaller r, check that the features are on "
                "comparable scales, or prune a random sample of the rows. With the time and "
                "memory to spare, raise max_conflicts."
            )
        total += int(counts.sum())
        searches.append((queries, targets, counts))

    sources, ends = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
    for queries, targets, counts in searches:
        among = Searcher(table[targets], metric)
        for batch in batches(counts):
            starts, found, _ = among.within(table[queries[batch]], gap, inclusive=False)
            sources.append(np.repeat(queries[batch], np.diff(starts)).astype(np.int32))
            ends.append(targets[found].astype(np.int32))
    both_ways = np.concatenate(sources + ends), np.concatenate(ends + sources)
    return sparse.csr_array((np.ones(2 * total, dtype=bool), both_ways), shape=(len(codes),) * 2)


def class_splits(codes: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Yield pairs of row sets, such that any two classes are on opposite sides exactly once.

    The classes are halved recursively, so a row takes part in log(classes) searches, where class
    against class would need one for each.
    """
    groups = [np.arange(len(codes))]
    while groups:
        rows = groups.pop()
        lowest, highest = codes[rows].min(), codes[rows].max()
        if lowest < highest:
            lower = codes[rows] <= (lowest + highest) // 2
            halves = rows[lower], rows[~lower]
            yield halves
            groups += halves


def count_conflicts(
    among: Searcher, queries: Table, gap: float | Fraction, allowed: int
) -> Ints | None:
    """Count each query's conflicts, or stop with None once there are more than `allowed`."""
    # Doubling batches of shuffled rows overshoot the limit by about twice at most, even where
    # the dense rows all lie together in the file. The order changes no count.
    order = np.random.default_rng(0).permutation(len(queries))
    counts = np.zeros(len(queries), dtype=np.intp)
    start = 0
    while start < len(queries):
        batch = order[start : 2 * start + FIRST_BATCH]
        counts[batch] = among.count_within(queries[batch], gap, inclusive=False)
        if counts.sum() > allowed:
            return None
        start += len(batch)
    return counts


def batches(counts: Ints) -> list[Ints]:
    """Group the queries that have conflicts, so that each group's result is of modest size."""
    conflicting = np.flatnonzero(counts)
    group = np.cumsum(counts[conflicting]) // CONFLICTS_IN_A_BATCH
    return np.split(conflicting, np.flatnonzero(np.diff(group)) + 1) if len(conflicting) else []
