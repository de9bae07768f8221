"""One immutable `Searcher`, the ids of its rows, and which of them have been removed since."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.runtime.arrays import Bools, Floats, Ints
from verified_knn.engine.runtime.jit import inline, kernel
from verified_knn.engine.runtime.simd import count_bits
from verified_knn.engine.search import costs
from verified_knn.engine.search.boundary_ties import BoundaryTies, ClassCounts
from verified_knn.engine.search.knn import Nearest
from verified_knn.engine.search.merge import REMOVED, PartNearest, merge_nearest
from verified_knn.engine.search.radius import RadiusGraph
from verified_knn.engine.search.searcher import Searcher
from verified_knn.engine.table.join import join_tables
from verified_knn.engine.table.table import Table

_NO_ROWS = np.zeros(0, np.int64)


class BuildOptions(NamedTuple):
    algorithm: str
    leaf_size: int | None


class SegmentClasses(NamedTuple):
    codes: Ints  # (living rows, outputs)
    counts: ClassCounts  # of all the rows. The removed ones have a last class to themselves


class _RemovedBits(NamedTuple):
    """Small enough to stay in the processor's cache, and to be made again at each change."""

    words: Ints  # a bit for each row, 64 to a word
    before: Ints  # how many bits the earlier words have


class LiveSegment:
    """A *position* counts the living rows, and a *row* counts all of the searcher's.

    Attributes:
        ids: Each row's id. They rise.
        removed: The removed rows, rising.
        successor: The same living rows without the removed ones. It is built once passing over
            those has cost as much as building it.
    """

    def __init__(
        self, searcher: Searcher, options: BuildOptions, ids: Ints, removed: Ints = _NO_ROWS
    ) -> None:
        self.searcher, self.options, self.ids, self.removed = searcher, options, ids, removed
        self.successor: LiveSegment | None = None
        self._size, self._wasted = len(ids) - len(removed), 0.0

    @classmethod
    def build(cls, table: Table, ids: Ints, metric: Metric, options: BuildOptions) -> "LiveSegment":
        """Nobody may write to the table afterwards."""
        segment = cls(Searcher(table, metric, *options), options, ids)
        if segment.is_tree:  # the next rebuild would spend longer on reading the rows back
            segment.searcher.table = table
        return segment

    def __len__(self) -> int:
        return self._size

    @property
    def metric(self) -> Metric:
        return self.searcher.metric

    @property
    def is_tree(self) -> bool:
        return self.searcher.segment.algorithm == "kd_tree"

    @cached_property
    def build_cost(self) -> float:
        return costs.to_build(self.searcher.table.rows)

    def positions_of_ids(self, ids: Ints) -> Ints:
        """`REMOVED` for an id that none of its living rows has."""
        rows = np.minimum(self.ids.searchsorted(ids), len(self.ids) - 1)
        return np.where(self.ids[rows] == ids, self._positions_of(rows), REMOVED)

    def without(self, positions: Ints) -> "LiveSegment":
        """The positions must be distinct."""
        if len(positions) == 0:
            return self
        removed = np.concatenate([self.removed, self.rows_at(positions)])
        removed.sort(kind="stable")
        segment = LiveSegment(self.searcher, self.options, self.ids, removed)
        segment._wasted = self._wasted
        return segment

    def living_table(self) -> Table:
        table = self.searcher.table
        return table[self._living_rows()] if len(self.removed) else table

    def rows_at(self, positions: Ints) -> Ints:
        return positions + self._living_before.searchsorted(positions, "right")

    def table_at(self, positions: Ints) -> Table:
        return self.searcher.table[self.rows_at(positions)]

    def count_classes(self, codes: Ints, n_classes: int) -> SegmentClasses:
        """`codes` is (living rows, outputs)."""
        of_rows = np.full((len(self.ids), codes.shape[1]), n_classes, np.int64)
        of_rows[self._living_rows()] = codes
        return SegmentClasses(codes, self.searcher.count_classes(of_rows, n_classes + 1))

    def nearest(self, queries: Table, wanted: int, classes: SegmentClasses | None) -> Nearest:
        """The first `wanted` living rows, by position. There must be that many.

        A query that finds too few of them among the removed ones is tried with a longer list.
        """
        most = wanted + len(self.removed)
        expected = wanted * len(self.removed) / len(self)  # removed rows in a list
        listed = wanted if classes else wanted + int(expected + 3 * math.sqrt(expected))
        found, is_short = self._try(queries, wanted, min(listed, most), classes)
        again = is_short.nonzero()[0]
        while len(again):
            listed = min(max(listed + 4, wanted + 4 * (listed - wanted)), most)
            cost = costs.to_search(len(again), listed, 0 if self.is_tree else self.build_cost)
            if (successor := self._charge(cost)) is not None:
                if classes:
                    classes = successor.count_classes(classes.codes, classes.counts.n_classes - 1)
                overwrite(found, again, successor.nearest(queries[again], wanted, classes))
                break
            more, is_short = self._try(queries[again], wanted, listed, classes)
            overwrite(found, again, more)
            again = again[is_short]
        return found

    def within(self, queries: Table, radius: Any, inclusive: bool) -> RadiusGraph:
        """Its rows are positions, or `REMOVED`."""
        # Where they could be very many, the removed rows are counted before any is listed.
        counts_first = costs.to_list(len(queries) * len(self.removed)) > self.build_cost
        if counts_first:
            listed = int(self._removed_searcher.count_within(queries, radius, inclusive).sum())
            if (successor := self._charge(costs.to_list(listed))) is not None:
                return successor.within(queries, radius, inclusive)
        graph = self.searcher.within(queries, radius, inclusive)
        positions = self._positions_of(graph.rows)
        if not counts_first:
            self._charge(costs.to_list(int(np.count_nonzero(positions == REMOVED))))
        return graph._replace(rows=positions)

    def count_within(self, queries: Table, radius: Any, inclusive: bool) -> Ints:
        counts = self.searcher.count_within(queries, radius, inclusive)
        if len(self.removed):
            counts -= self._removed_searcher.count_within(queries, radius, inclusive)
        return counts

    def _try(
        self, queries: Table, wanted: int, listed: int, classes: SegmentClasses | None
    ) -> tuple[Nearest, Bools]:
        """One search for `listed` rows, and the queries for which its answer means nothing."""
        m, is_short = len(queries), np.zeros(len(queries), bool)
        counts = classes.counts if classes else None
        found = self.searcher.nearest(queries, listed, counts)
        distances, rows, ties = found.distances, found.rows, found.ties
        if classes:
            ties = BoundaryTies(ties.inside, ties.counts[:, :-1].copy())
            if listed > wanted:
                whole = Nearest(distances, self._positions_of(rows), ties)
                return self._shorten(queries, whole, wanted, classes.codes)
        if len(self.removed):
            distances, rows = distances.reshape(-1), rows.reshape(-1)
            _keep_living(self._bits, distances, rows, wanted, is_short)
            distances = distances[: m * wanted].reshape(m, wanted)
            rows = rows[: m * wanted].reshape(m, wanted)
        return Nearest(distances, rows, ties), is_short

    def _shorten(
        self, queries: Table, listed: Nearest, wanted: int, codes: Ints
    ) -> tuple[Nearest, Bools]:
        """The search counted the ties at the end of its lists, which may be too far out."""
        is_short = np.count_nonzero(listed.rows != REMOVED, axis=1) < wanted
        full = (~is_short).nonzero()[0]
        found = Nearest(listed.distances[:, :wanted], listed.rows[:, :wanted], listed.ties)
        merged = merge_nearest(
            [as_part(listed, full, codes)],
            wanted,
            self.metric,
            queries.rows[full],
            lambda asked: [self.table_at(asked[0]).rows],
        )
        overwrite(found, full, merged)
        return found, is_short

    def _charge(self, cost: float) -> "LiveSegment | None":
        """Count work that the removed rows cause, and give the successor if it is now due."""
        self._wasted += cost
        if self.successor is None and self._wasted > self.build_cost:
            self._wasted = 0.0  # so that other threads do not begin to build it too
            with suppress(MemoryError):  # the answers do not depend on it
                self.successor = join_segments([self])
                self.successor.searcher.n_jobs = self.searcher.n_jobs
        return self.successor

    def _living_rows(self) -> Ints:
        return np.delete(np.arange(len(self.ids)), self.removed)

    def _positions_of(self, rows: Ints) -> Ints:
        """`REMOVED` for a removed row."""
        if len(self.removed) == 0:
            return rows
        positions = rows.copy()
        _to_positions(self._bits, positions.reshape(-1))
        return positions

    @cached_property
    def _living_before(self) -> Ints:
        return self.removed - np.arange(len(self.removed))

    @cached_property
    def _bits(self) -> _RemovedBits:
        bits = _RemovedBits(*np.zeros((2, len(self.ids) // 64 + 1), np.int64))
        _set_bits(self.removed, bits)
        return bits

    @cached_property
    def _removed_searcher(self) -> Searcher:
        """It counts the removed rows within a radius, which is quicker than to list them."""
        return Searcher(self.searcher.table[self.removed], self.metric, *self.options)


def join_segments(segments: Sequence[LiveSegment]) -> LiveSegment:
    """One new segment of their living rows."""
    table = join_tables([segment.living_table() for segment in segments])
    return LiveSegment.build(table, living_ids(segments), segments[0].metric, segments[0].options)


def living_ids(segments: Sequence[LiveSegment]) -> Ints:
    ids, start = np.empty(sum(map(len, segments)), np.int64), 0
    for segment in segments:
        _copy_living(segment.ids, segment.removed, ids[start:])
        start += len(segment)
    return ids


def as_part(found: Nearest, chosen: Ints, codes: Ints | None) -> PartNearest:
    """The answers to the chosen queries, for a merge. With the rows' `codes` it has the ties."""
    distances, rows = found.distances[chosen], found.rows[chosen]
    if codes is None:
        return PartNearest(distances, rows)
    ties = BoundaryTies(found.ties.inside[chosen], found.ties.counts[chosen])
    return PartNearest(distances, rows, ties, codes[rows])


def overwrite(found: Nearest, chosen: Ints, better: Nearest) -> None:
    """Replace the answers to the chosen queries."""
    found.distances[chosen], found.rows[chosen] = better.distances, better.rows
    if len(better.ties.inside):
        found.ties.inside[chosen], found.ties.counts[chosen] = better.ties


@kernel
def _copy_living(values: Ints, removed: Ints, out: Ints) -> None:
    start = 0
    for gaps in range(len(removed) + 1):
        stop = removed[gaps] if gaps < len(removed) else len(values)
        for row in range(start, stop):
            out[row - gaps] = values[row]
        start = stop + 1


@kernel
def _set_bits(rows: Ints, bits: _RemovedBits) -> None:
    for row in rows:
        bits.words[row >> 6] |= 1 << (row & 63)
    for word in range(1, len(bits.words)):
        bits.before[word] = bits.before[word - 1] + count_bits(bits.words[word - 1])


@inline
def _position(bits: _RemovedBits, row: int) -> int:
    word, bit = bits.words[row >> 6], 1 << (row & 63)
    position: int = row - bits.before[row >> 6] - count_bits(word & (bit - 1))
    return REMOVED if word & bit else position


@kernel
def _to_positions(bits: _RemovedBits, rows: Ints) -> None:
    for i in range(len(rows)):
        rows[i] = _position(bits, rows[i])


@kernel
def _keep_living(
    bits: _RemovedBits, distances: Floats, rows: Ints, wanted: int, is_short: Bools
) -> None:
    """Shorten each query's list, in place and end to end, to its first living positions."""
    listed = len(rows) // max(1, len(is_short))
    for query in range(len(is_short)):
        out, stop = query * wanted, (query + 1) * wanted
        for i in range(query * listed, (query + 1) * listed):
            if out < stop:
                position = _position(bits, rows[i])
                rows[out], distances[out] = position, distances[i]
                out += position != REMOVED
        is_short[query] = out < stop
