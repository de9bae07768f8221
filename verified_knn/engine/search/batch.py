"""One call's queries: shared among threads, with those that need big integers set aside."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from verified_knn.engine.filters.base import Spread
from verified_knn.engine.filters.candidates import UNBOUNDED, Request
from verified_knn.engine.runtime.arrays import Array, Ints
from verified_knn.engine.search.fallback import Query
from verified_knn.engine.search.segment import Block, Segment

_MOST_BLOCKS_A_TASK = 8  # small tasks share the load evenly, and let Ctrl-C through


class Batch:
    def __init__(self, segment: Segment, table: Array, threads: int) -> None:
        self.segment, self.size, self._table, self._threads = segment, len(table), table, threads
        self._placed = segment.scaling.place(table)
        self.needs_fallback = (
            np.ones(self.size, bool) if segment.rounded else self._placed.out_of_range
        )

    def run(self, request: Request, use: Callable[[Block], None], bound: float = UNBOUNDED) -> None:
        """Give `use` the candidates of every query that is not yet known to need the fallback.

        It may get a query again, or one that turns out to need it: the later answer overwrites.
        """
        segment, queries = self.segment, self._placed.coordinates

        def in_order(spread: Spread) -> Ints:
            ids = segment.filter.visiting_order(queries, spread)
            return ids[~self.needs_fallback[ids]] if np.count_nonzero(self.needs_fallback) else ids

        def work(share: Ints) -> None:
            for block in segment.blocks(queries, share, request, bound):
                if segment.out_of_range_slots is not None:
                    self.needs_fallback[block.meeting(segment.out_of_range_slots)] = True
                use(block)

        threads = self._threads
        if threads == 1 or self.size < 2 * threads:
            work(in_order(lambda job: job(slice(None))))
            return
        parts = [slice(*ends) for ends in pairwise(np.arange(threads + 1) * self.size // threads)]
        rounds = -(-self.size // (threads * _MOST_BLOCKS_A_TASK * segment.filter.block_size))
        # A pool that lives for one call leaves no thread or lock behind for a fork to inherit.
        with ThreadPoolExecutor(threads) as pool:
            ids = in_order(lambda job: list(pool.map(job, parts)))
            list(pool.map(work, np.array_split(ids, rounds * threads)))

    def fallback_queries(self) -> Iterator[tuple[int, Query]]:
        coordinates, _, rounded = self._placed
        for i in self.needs_fallback.nonzero()[0].tolist():
            yield i, Query(self._table[i], coordinates[i], bool(rounded[i]))
