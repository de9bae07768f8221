"""Take a call's queries through a filter, in blocks and on threads, to the exact stage.

A query whose list overflows is filtered again with more room. If the filter cannot tell most points
apart from there, as from a query with a fill value, every point becomes its candidate instead.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Bools, Floats, Ints, pieces
from verified_knn._runtime.interrupts import stop_if_abandoned, thread_map
from verified_knn.engine.exact.sort import Block
from verified_knn.engine.filters.candidates import FLOOR, OVERFLOWED, UNBOUNDED, Candidates, Request
from verified_knn.engine.filters.kd_tree import KDTree
from verified_knn.engine.filters.plain import dense_scores
from verified_knn.engine.filters.scan import Scan
from verified_knn.engine.search.layout import Layout, Placed

MANY_QUERIES = 64  # from which on it pays to look at them together
_BLOCK_ENTRIES = 2**20  # in the candidate lists of one block of queries
_CROWD_ENTRIES = 2**17  # the same, where every point is a candidate
_FEWEST_IN_A_CROWD = 128
_MOST_BLOCKS_A_TASK = 8  # small tasks share the load among threads evenly


class Pipeline(NamedTuple):
    """One search of one layout.

    Attributes:
        needed: K, or 0 in a radius search.
        use: Takes each block of candidates, and whether it has far more than are needed. A query
            whose list overflows comes with none, and then comes again.
    """

    layout: Layout
    placed: Placed
    needed: int
    threads: int
    use: Callable[[Block, bool], object]

    def run(
        self, ids: Ints | None, wanted: int, margin: float, limits: Floats, by_row: bool = False
    ) -> None:
        """Filter these queries, or all of them. The other arguments are those of a `Request`."""
        search, m = self.layout.filter, len(self.placed.pairs.queries)
        if isinstance(search, Scan):
            search.expect(m if ids is None else len(ids))
        room = 4 * self.needed + search.spare_room
        request = Request(wanted, margin, limits, self.layout.groups.sizes, room, by_row)
        if m < MANY_QUERIES and self.threads == 1:
            self._filter(np.arange(m) if ids is None else ids, request, False)
            return
        threads = min(self.threads, m // 2 or 1)
        with thread_map(threads) as each:
            if ids is None and isinstance(search, KDTree) and m >= MANY_QUERIES:
                parts = [slice(*ends) for ends in pairwise(np.arange(threads + 1) * m // threads)]
                ids = search.visiting_order(self.placed.coordinates, lambda job: each(job, parts))
            ids = np.arange(m) if ids is None else ids
            rounds = len(ids) // (threads * _MOST_BLOCKS_A_TASK * search.block_size) + 1
            shares = np.array_split(ids, rounds * threads) if threads > 1 else [ids]
            each(lambda share: self._filter(share, request, False), shares)

    def _filter(self, ids: Ints, request: Request, is_retry: bool) -> None:
        search, n = self.layout.filter, len(self.layout.groups.rows)
        if request.room > n // (4 if is_retry else 2):
            request = request._replace(room=2 * n + 256)  # which never overflows
        step = max(1, min(search.block_size, _BLOCK_ENTRIES // request.room))
        for start in range(0, len(ids), step):
            stop_if_abandoned()
            some = ids[start : start + step]
            candidates = Candidates.with_room(len(some), request.room, request.wanted)
            search.collect(self.placed.coordinates, some, request, candidates)
            most = len(some) * (4 * self.needed + _FEWEST_IN_A_CROWD)
            is_crowd = self.needed > 0 and candidates.starts[-1] > most
            self.use(Block.of(some, candidates, request.room), is_crowd)
            overflowed = some[candidates.bounds == OVERFLOWED]
            del candidates  # so that the next block reuses its memory
            if len(overflowed):
                may_help = ~self._cannot_separate(overflowed, request)
                self._filter(overflowed[may_help], request._replace(room=16 * request.room), True)
                self._list_every_point(overflowed[~may_help])

    def _cannot_separate(self, ids: Ints, request: Request) -> Bools:
        """Flag the queries from which most points are within the floor, or each other's margin."""
        if self.needed == 0 or (sample := self.layout.sample) is None:
            return np.zeros(len(ids), bool)
        metric, middle = self.layout.filter_metric, len(sample) // 2
        runs = (self.placed.coordinates[ids[it], None] for it in pieces(ids, 2**16 // sample.size))
        typical = np.hstack([np.sort(dense_scores(metric, sample, it))[:, middle] for it in runs])
        spread = np.sort(dense_scores(metric, sample, np.roll(sample, 1, axis=0)))[middle]
        is_far = typical * (2.0**10 * (request.margin - 1)) ** metric.power > (spread or np.inf)
        return np.asarray(is_far | (typical <= request.limits[:, FLOOR].take(ids, mode="clip")))

    def _list_every_point(self, ids: Ints) -> None:
        if len(ids) == 0:
            return
        # Queries that are far on the same axis go together, and find its cells in the cache.
        ids = ids[np.abs(self.placed.coordinates[ids]).argmax(axis=1).argsort()]
        n = len(points := self.layout.living_points)
        step = min(len(ids), _CROWD_ENTRIES // n + 1)
        listed, scores = np.tile(points, step), np.full(step * n, UNBOUNDED)
        for some in (ids[start : start + step] for start in range(0, len(ids), step)):
            stop_if_abandoned()
            starts, bounds = np.arange(len(some) + 1) * n, np.full(len(some), np.inf)
            every = Candidates(starts, listed, scores, bounds, np.zeros_like(some), bounds)
            self.use(Block.of(some, every, n), True)
