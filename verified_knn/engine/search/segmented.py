"""The searches over the living rows of several segments, in one state of an index that changes."""

import math
from contextlib import suppress
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from verified_knn.engine.exact.bigint import exact_scores
from verified_knn.engine.exact.surds import Surd
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.runtime.arguments import brief, require_neighbor_count
from verified_knn.engine.runtime.arrays import Floats, Ints
from verified_knn.engine.search import costs
from verified_knn.engine.search.balls import read_radii
from verified_knn.engine.search.boundary_ties import BoundaryTies, ClassCounts
from verified_knn.engine.search.knn import Nearest
from verified_knn.engine.search.live import (
    BuildOptions,
    LiveSegment,
    SegmentClasses,
    as_part,
    join_segments,
    living_ids,
    overwrite,
)
from verified_knn.engine.search.merge import (
    REMOVED,
    Fetch,
    PartNearest,
    merge_nearest,
    merge_within,
)
from verified_knn.engine.search.radius import RadiusGraph
from verified_knn.engine.search.searcher import Searcher
from verified_knn.engine.table.convert import Rows
from verified_knn.engine.table.join import join_rows, join_tables
from verified_knn.engine.table.table import Table

_MANY_QUERIES = 64


class SegmentedSearcher:
    """Answers as a `Searcher` of the living rows in the order of their ids, so with positions.

    Its rows never change: `add` and `remove` give a new one, which shares the segments. A query
    may rebuild segments, and then replaces the whole list of them at once.
    """

    def __init__(
        self,
        segments: list[LiveSegment],
        next_id: int,
        empty: Table,
        metric: Metric,
        options: BuildOptions,
        n_jobs: int | None,
    ) -> None:
        """`empty` has no rows, but their schema, storage and dtype."""
        self._segments, self.next_id, self._empty = segments, next_id, empty
        self.metric, self._options, self.n_jobs = metric, options, n_jobs
        self.schema, self._size, self._wasted = empty.schema, sum(map(len, segments)), 0.0

    @classmethod
    def of(cls, searcher: Searcher, options: BuildOptions) -> "SegmentedSearcher":
        """The rows of a searcher that was built with these options, with their numbers for ids."""
        segment = LiveSegment(searcher, options, np.arange(len(searcher)))
        empty = searcher.table[np.arange(0)]
        return cls([segment], len(searcher), empty, searcher.metric, options, searcher.n_jobs)

    def __len__(self) -> int:
        return self._size

    @property
    def table(self) -> Table:
        """The living rows."""
        return join_tables([it.living_table() for it in self._segments] or [self._empty])

    @property
    def algorithm(self) -> str:
        """That of the first segment, which is by far the largest."""
        return "kd_tree" if any(it.is_tree for it in self._segments[:1]) else "brute"

    @property
    def rounds_up(self) -> bool:
        return self.metric.rounds_up and (
            self.schema.denominator is None or self.metric.degree != 1
        )

    @cached_property
    def ids(self) -> Ints:
        """The id at each position."""
        segments = self._segments
        return segments[0].ids if _is_whole(segments) else living_ids(segments)

    def ids_at(self, positions: Ints) -> Ints:
        if self.next_id == len(self):
            return positions
        if "ids" in vars(self) or _is_whole(self._segments) or positions.size * 64 > len(self):
            return self.ids.take(positions)
        ids = np.empty_like(positions)  # a few queries should not pay for a list of every id
        for segment, start, stop in _spans(self._segments):
            theirs = (start <= positions) & (positions < stop)
            ids[theirs] = segment.ids[segment.rows_at(positions[theirs] - start)]
        return ids

    def positions_of(self, ids: Ints) -> Ints:
        """An id that no living row has is refused."""
        positions = np.full(len(ids), REMOVED)
        for segment, start, _ in _spans(self._segments):
            own = segment.positions_of_ids(ids)
            positions = np.where(own == REMOVED, positions, own + start)
        if len(unknown := ids[positions == REMOVED]):
            raise unknown_id(int(unknown[0]), self.next_id)
        return positions

    def add(self, table: Table) -> "SegmentedSearcher":
        """With these rows, which its schema has read, under the next ids."""
        segments, next_id = self._current(), self.next_id + len(table)
        kept = _count_kept(segments, len(table))
        # Joining copies the rows, and stores them as the first ones were stored.
        table = join_tables([self._empty, *(it.living_table() for it in segments[kept:]), table])
        ids = np.concatenate([living_ids(segments[kept:]), np.arange(self.next_id, next_id)])
        last = LiveSegment.build(table, ids, self.metric, self._options)
        return self._with([*segments[:kept], last], next_id)

    def remove(self, positions: Ints) -> "SegmentedSearcher":
        """Without the rows at these positions, which must rise."""
        segments = [
            segment.without(positions[slice(*positions.searchsorted([start, stop]))] - start)
            for segment, start, stop in _spans(self._current())
        ]
        segments = [segment for segment in segments if len(segment)]
        if (kept := _count_kept(segments, 0)) < len(segments):
            segments[kept:] = [join_segments(segments[kept:])]
        return self._with(segments, self.next_id)

    def with_ids(self, ids: Ints, next_id: int) -> "SegmentedSearcher":
        """The same rows under these ids, which must rise."""
        segments = [LiveSegment(self.whole(), self._options, ids)] if len(self) else []
        return self._with(segments, next_id)

    def whole(self) -> Searcher:
        """One `Searcher` of the living rows, of which there must be some. It is kept."""
        segments = self._current()
        if len(segments) > 1 or len(segments[0].removed):
            self._segments = segments = [join_segments(segments)]
        segments[0].searcher.n_jobs = self.n_jobs
        return segments[0].searcher

    def nearest(
        self,
        queries: Table | None,
        wanted: int,
        classes: "LazyClasses | None" = None,
        rows_only: bool = False,
    ) -> Nearest:
        """`rows_only` saves work only with one segment, since a merge needs the distances."""
        wanted = require_neighbor_count(wanted, len(self), queries is None, "living rows")
        if queries is None:  # so many queries are worth a rebuild
            whole = self.whole()
            return whole.nearest(None, wanted, classes.of_whole(whole) if classes else None)
        segments = self._ready(len(queries), wanted // 4)
        if classes is None and _is_whole(segments):
            return segments[0].searcher.nearest(queries, wanted, None, rows_only)
        if classes and (found := self._with_listed_ties(segments, queries, wanted, classes)):
            return found
        return self._nearest(segments, queries, wanted, classes)

    def within(self, queries: Table | None, radius: Any, inclusive: bool) -> RadiusGraph:
        if len(self) == 0:
            starts = np.zeros(len(self.count_within(queries, radius, inclusive)) + 1, np.int64)
            return RadiusGraph(starts, np.zeros(0, np.int64), np.zeros(0))
        if queries is None:
            return self.whole().within(None, radius, inclusive)
        segments, parts = self._ready(len(queries), 1), []
        if _is_whole(segments):
            return segments[0].searcher.within(queries, radius, inclusive)
        for segment, start, _ in _spans(segments):
            parts.append(graph := segment.within(queries, radius, inclusive))
            graph.rows[graph.rows != REMOVED] += start
        self._wasted += costs.to_merge(sum(len(part.rows) for part in parts))
        return merge_within(parts, self.metric, queries.rows, _fetch_from(segments))

    def count_within(self, queries: Table | None, radius: Any, inclusive: bool) -> Ints:
        if len(self) == 0:
            m = len(queries or ())
            read_radii(radius, m)  # for its checks
            return np.zeros(m, np.int64)
        if queries is None:
            return self.whole().count_within(None, radius, inclusive)
        counts = [
            it.count_within(queries, radius, inclusive) for it in self._ready(len(queries), 1)
        ]
        return reduce(np.add, counts)

    def exact_distances(self, queries: Table | None, i: int, rows: Ints) -> list[Surd]:
        if queries is None:
            return self.whole().exact_distances(None, i, rows)
        order = rows.argsort()
        points = _rows_at(self._segments, rows[order])[order.argsort()]
        scores, _ = exact_scores(self.metric, points, queries.rows[i : i + 1])
        return [Surd(*self.metric.length_of(score)) for score in scores]

    def count_classes(self, codes: Ints, n_classes: int) -> "LazyClasses":
        return LazyClasses(codes.reshape(len(self), -1), n_classes)

    def _with(self, segments: list[LiveSegment], next_id: int) -> "SegmentedSearcher":
        return SegmentedSearcher(
            segments, next_id, self._empty, self.metric, self._options, self.n_jobs
        )

    def _current(self) -> list[LiveSegment]:
        return [it if it.successor is None else it.successor for it in self._segments]

    def _ready(self, queries: int, listed: int) -> list[LiveSegment]:
        """The segments for a call, after joining the last ones if that has become due."""
        segments = self._segments
        if not _is_whole(segments):
            segments = self._current()
            self._wasted += costs.to_search(queries, listed)
            for i in range(max(1, len(segments) - 1)):
                cost = sum(segment.build_cost for segment in segments[i:])
                if self._wasted > cost and not _is_whole(segments):
                    self._wasted = 0.0  # so that other threads do not begin to join them too
                    with suppress(MemoryError):  # the answers do not depend on it
                        segments = [*segments[:i], join_segments(segments[i:])]
                    break
            self._segments = segments
        for segment in segments:
            segment.searcher.n_jobs = self.n_jobs
        return segments

    def _nearest(
        self,
        segments: list[LiveSegment],
        queries: Table,
        wanted: int,
        classes: "LazyClasses | None",
    ) -> Nearest:
        """Search the first segment, and merge each later one into the answers that it changes."""
        codes, fetch = classes.codes if classes else None, _fetch_from(segments)

        def search(segment: LiveSegment, start: int, asked: Table, most: int) -> Nearest:
            theirs = classes.of_segment(segment, start) if classes else None
            found = segment.nearest(asked, min(most, len(segment)), theirs)
            if start:
                found.rows[:] += start
            return found

        found = search(segments[0], 0, queries, wanted)
        for segment, start, stop in _spans(segments)[1:]:
            if start < wanted:  # the lists so far are short, so they all grow
                every, theirs = np.arange(len(queries)), search(segment, start, queries, wanted)
                parts = [as_part(found, every, codes), as_part(theirs, every, codes)]
                found = merge_nearest(parts, min(wanted, stop), self.metric, queries.rows, fetch)
                continue
            kth = found.distances[:, -1]
            near, most = self._may_meet(segment, queries, kth, wanted)
            if len(near) == 0:
                continue
            theirs = search(segment, start, queries[near], most)
            if len(met := (theirs.distances[:, 0] <= kth[near]).nonzero()[0]):
                parts = [as_part(found, near[met], codes), as_part(theirs, met, codes)]
                asked = queries.rows[near[met]]
                overwrite(found, near[met], merge_nearest(parts, wanted, self.metric, asked, fetch))
                self._wasted += costs.to_merge(len(met) * (wanted + most))
        return found

    def _may_meet(
        self, segment: LiveSegment, queries: Table, kth: Floats, wanted: int
    ) -> tuple[Ints, int]:
        """The queries that may have rows of the segment within `kth`, and how many one needs."""
        if segment.is_tree and len(queries) >= _MANY_QUERIES:
            if self.rounds_up:  # other radii are read slowly, one by one
                counts = segment.searcher.count_within(queries, kth, True)
                self._wasted += costs.to_count(int(counts.sum()))
                return counts.nonzero()[0], min(wanted, int(counts.max()))
            if 2 * wanted * len(segment) < len(self):
                nearest = segment.searcher.nearest(queries, 1).distances[:, 0]
                return (nearest <= kth).nonzero()[0], wanted
        return np.arange(len(queries)), wanted

    def _with_listed_ties(
        self, segments: list[LiveSegment], queries: Table, wanted: int, classes: "LazyClasses"
    ) -> Nearest | None:
        """Spare a few queries the count of every row's class, if longer lists show all ties."""
        m, listed = len(queries), min(2 * wanted + 8, len(self))
        classes.wasted += 2 * costs.to_search(m, listed)
        if classes.wasted > costs.to_count_classes(len(self)):
            return None
        distances, rows = self._nearest(segments, queries, listed, None)[:2]
        if listed < len(self) and (distances[:, -1] == distances[:, wanted - 1]).any():
            classes.wasted = math.inf
            return None
        none_counted = BoundaryTies(np.full(m, listed), np.zeros((m, classes.n_classes), np.int64))
        part = PartNearest(distances, rows, none_counted, classes.codes[rows])
        return merge_nearest([part], wanted, self.metric, queries.rows, _fetch_from(segments))


class LazyClasses:
    """Each living row's classes, which are counted for a segment when a search first needs it."""

    def __init__(self, codes: Ints, n_classes: int) -> None:
        self.codes, self.n_classes, self.wasted = codes, n_classes, 0.0
        self._counted: WeakKeyDictionary[object, Any] = WeakKeyDictionary()

    def of_segment(self, segment: LiveSegment, start: int) -> SegmentClasses:
        if (counted := self._counted.get(segment)) is None:
            codes = self.codes[start : start + len(segment)]
            counted = self._counted[segment] = segment.count_classes(codes, self.n_classes)
        return counted

    def of_whole(self, searcher: Searcher) -> ClassCounts:
        if (counted := self._counted.get(searcher)) is None:
            counted = self._counted[searcher] = searcher.count_classes(self.codes, self.n_classes)
        return counted


def unknown_id(given: int, next_id: int) -> ValueError:
    cause = (
        "it has been removed"
        if 0 <= given < next_id
        else f"the ids given out so far are 0 to {next_id - 1}"
    )
    return ValueError(f"No row has the id {brief(given)}: {cause}. Nothing was changed.")


def _count_kept(segments: list[LiveSegment], added: int) -> int:
    """How many segments a change leaves as they are. So their sizes fall steeply, and are few."""
    later = sum(map(len, segments)) + added
    for i, segment in enumerate(segments):
        later -= len(segment)
        if max(len(segment.removed), later) * costs.rows_per_change(segment.is_tree) > len(segment):
            return i
    return len(segments)


def _is_whole(segments: list[LiveSegment]) -> bool:
    return len(segments) == 1 and len(segments[0].removed) == 0


def _spans(segments: list[LiveSegment]) -> list[tuple[LiveSegment, int, int]]:
    """Each segment, with its first position and the one after its last."""
    ends = pairwise(accumulate(map(len, segments), initial=0))
    return [(segment, *span) for segment, span in zip(segments, ends, strict=True)]


def _rows_at(segments: list[LiveSegment], positions: Ints) -> Rows:
    """The positions must rise."""
    parts = []
    for segment, start, stop in _spans(segments):
        own = positions[slice(*positions.searchsorted([start, stop]))]
        parts.append(segment.table_at(own - start).rows)
    return join_rows(parts)


def _fetch_from(segments: list[LiveSegment]) -> Fetch:
    return lambda wanted: [_rows_at(segments, positions) for positions in wanted.values()]
