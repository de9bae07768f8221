"""The answer of a search for the K nearest rows, and the ways to derive one answer from another."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Array, Bools, Floats, Ints, SmallInts
from verified_knn._runtime.memory import require_memory


class Ties(NamedTuple):
    """The rows beyond each query's list that are at exactly its last distance, counted by label.

    Entry i says that query `queries[i]` has `counts[i]` such rows with the label `labels[i]`. The
    entries are sorted by (query, label), no pair comes twice, and no count is 0.
    """

    queries: Ints
    labels: Ints
    counts: Ints

    def only(self, kept: Bools) -> "Ties":
        """Keep the entries of the queries for which `kept` (m,) is true, under the same numbers."""
        theirs = kept[self.queries]
        return Ties(self.queries[theirs], self.labels[theirs], self.counts[theirs])


NO_TIES = Ties(*np.zeros((3, 0), np.int64))


def count_ties(queries: Ints, labels: Array, counts: Ints) -> Ties:
    """Make `Ties` of entries in any order. Those of one pair add up, and may be negative."""
    if len(queries) == 0:
        return NO_TIES
    width = int(labels.max()) + 1
    keys = queries.astype(np.int64, copy=False) * width + labels.astype(np.int64, copy=False)
    if keys.max() < 4 * len(keys):
        totals = np.bincount(keys, counts).astype(np.int64)
        keys = totals.nonzero()[0]
        return Ties(keys // width, keys % width, totals[keys])
    order = keys.argsort(kind="stable")
    firsts = np.diff(keys[order], prepend=-1).nonzero()[0]
    totals = np.add.reduceat(counts[order], firsts, dtype=np.int64)
    keys = keys[order[firsts[totals != 0]]]
    return Ties(keys // width, keys % width, totals[totals != 0])


def add_ties(*entries: tuple[Ints, Array, Ints]) -> Ties:
    """Add up several sets of entries, each as `count_ties` takes them, into one `Ties`."""
    return count_ties(*(np.concatenate(column) for column in zip(*entries, strict=True)))


def levels_from(is_farther: Bools) -> SmallInts:
    """Return (m, K) levels from (m, K - 1) flags: whether a neighbour is beyond the one before."""
    levels = np.zeros((len(is_farther), is_farther.shape[1] + 1), np.int32)
    levels[:, 1:] = is_farther * np.arange(1, levels.shape[1], dtype=np.int32)
    return np.maximum.accumulate(levels, axis=1)


class Nearest(NamedTuple):
    """The first K rows by (true distance, row), for each of m queries.

    Attributes:
        distances: (m, K) Rounded, so two that are equal here may truly differ.
        rows: (m, K)
        levels: (m, K) For each neighbour, how many in its list are strictly nearer. So two have
            the same level exactly if they are at the same true distance.
        labels: (m, K) The neighbours' labels.
        ties: The rows that only their numbers kept out of the lists. A search that gives them
            also gives `levels` and `labels`.
    """

    distances: Floats
    rows: Ints
    levels: SmallInts | None = None
    labels: Array | None = None
    ties: Ties | None = None

    def first(self, K: int) -> "Nearest":
        """Return what a search for only K rows would have found."""
        if self.rows.shape[1] == K:
            return self
        ties, levels, labels = self.ties, self.levels, self.labels
        if ties is not None:
            assert levels is not None
            assert labels is not None
            cut = (levels[:, K] == levels[:, K - 1]).nonzero()[0]
            at, columns = (levels[cut, K:] == levels[cut, K - 1 : K]).nonzero()
            dropped = cut[at], labels[cut[at], K + columns], np.ones_like(at)
            ties = add_ties(dropped, ties.only(levels[:, -1] == levels[:, K - 1]))
        return self._select(lambda table: table[:, :K].copy(), ties)

    def only(self, is_kept: Bools, K: int) -> "Nearest":
        """Return the first K of the rows that are kept. Each list must have so many.

        The rows that were counted beyond a list all stay counted, if they tie with its new last.
        """
        m, ties = len(self.rows), self.ties
        require_memory(18 * self.rows.size, f"leaving each of {m:,} rows out of its own neighbours")
        is_first = is_kept & (is_kept.cumsum(axis=1, dtype=np.int32) <= K)
        found = self._select(lambda table: table[is_first].reshape(m, K), None)
        if self.levels is None or found.levels is None:
            return found
        if ties is not None and self.labels is not None:
            is_level = self.levels == found.levels[:, -1:]
            at, columns = (is_level & is_kept & ~is_first).nonzero()
            dropped = at, self.labels[at, columns], np.ones_like(at)
            ties = add_ties(dropped, ties.only(is_level[:, -1]))
        levels = levels_from(found.levels[:, 1:] != found.levels[:, :-1])
        return found._replace(levels=levels, ties=ties)

    def padded(self, K: int) -> "Nearest":
        """Pad each list to K entries, with the distance NaN and the row and label 0."""
        if (more := K - self.rows.shape[1]) == 0:
            return self
        require_memory(20 * len(self.rows) * K, f"{K:,} neighbours for {len(self.rows):,} queries")
        found = self._select(lambda table: np.pad(table, ((0, 0), (0, more))), self.ties)
        found.distances[:, K - more :] = np.nan
        if found.levels is not None:
            found.levels[:, K - more :] = np.arange(K - more, K)
        return found

    def take(self, queries: Ints) -> "Nearest":
        """Return the answers to these distinct queries."""
        if len(queries) == len(self.rows) and (queries[1:] > queries[:-1]).all():
            return self
        if (ties := self.ties) is not None:
            places = np.full(len(self.rows), -1)
            places[queries] = np.arange(len(queries))
            ties = ties.only(places >= 0)
            ties = count_ties(places[ties.queries], ties.labels, ties.counts)
        return self._select(lambda table: table.take(queries, axis=0), ties)

    def put(self, queries: Ints, better: "Nearest") -> "Nearest":
        """Replace the answers to these queries, whose numbers must rise. It reuses the arrays."""
        if len(queries) == len(self.rows):
            return better
        for ours, theirs in zip(self[:4], better[:4], strict=True):
            if ours is not None and theirs is not None:
                ours[queries] = theirs
        if self.ties is None or better.ties is None:
            return self
        kept = np.ones(len(self.rows), bool)
        kept[queries] = False
        new = better.ties._replace(queries=queries[better.ties.queries])
        return self._replace(ties=add_ties(self.ties.only(kept), new))

    def _select(self, pick: Callable[[Array], Array], ties: Ties | None) -> "Nearest":
        return Nearest._make([*(None if it is None else pick(it) for it in self[:4]), ties])


def stack_nearest(batches: Sequence[Nearest]) -> Nearest:
    """Join the answers to one or more batches of queries, in order."""
    if len(batches) == 1:
        return batches[0]
    columns: list[Any] = list(zip(*batches, strict=True))
    tables = [None if each[0] is None else np.concatenate(each) for each in columns[:4]]
    counted, start = [], 0
    for batch in batches:
        if batch.ties is not None:
            counted.append(batch.ties._replace(queries=batch.ties.queries + start))
        start += len(batch.rows)
    return Nearest._make([*tables, add_ties(*counted) if counted else None])
