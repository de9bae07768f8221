"""One call's queries: shared among threads, with those that need big integers set aside."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from verified_knn.engine.filters.base import Spread
from verified_knn.engine.filters.candidates import Request
from verified_knn.engine.runtime.arrays import Ints
from verified_knn.engine.search.fallback import BigIntFallback
from verified_knn.engine.search.segments.base import Block, Segment
from verified_knn.engine.table.convert import Rows

_MOST_BLOCKS_A_TASK = 8  # small tasks share the load evenly, and let Ctrl-C through


class Batch:
    def __init__(self, segment: Segment, rows: Rows, threads: int) -> None:
        self.segment, self.size, self._rows, self._threads = segment, len(rows), rows, threads
        self.queries = segment.place(rows)
        self.needs_fallback = self.queries.needs_fallback.copy()

    def run(self, request: Request, use: Callable[[Block], None]) -> None:
        """Give `use` the candidates of every query that is not yet known to need the fallback.

        It may get a query again, or one that turns out to need it: the later answer overwrites.
        """
        segment, queries = self.segment, self.queries

        def in_order(spread: Spread) -> Ints:
            ids = segment.filter.visiting_order(queries.for_filter, spread)
            return ids[~self.needs_fallback[ids]] if np.count_nonzero(self.needs_fallback) else ids

        def work(share: Ints) -> None:
            for block in segment.blocks(queries, share, request):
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

    def fallbacks(self) -> Iterator[tuple[int, BigIntFallback]]:
        for i in self.needs_fallback.nonzero()[0].tolist():
            yield i, BigIntFallback(self.segment, self._rows[i : i + 1])
