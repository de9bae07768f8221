"""One call's queries: shared among threads, with the extreme ones set aside."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from verified_knn.engine.arrays import Array, Ints
from verified_knn.engine.extremes import Query
from verified_knn.engine.points import Spread
from verified_knn.engine.shortlist import UNBOUNDED, Request
from verified_knn.engine.space import Block, Space

_MOST_BLOCKS_A_TASK = 8  # small tasks share the load evenly, and let Ctrl-C through


class Batch:
    def __init__(self, space: Space, table: Array, threads: int) -> None:
        self.space, self.size, self._table, self._threads = space, len(table), table, threads
        self._placed = space.frame.place(table)
        self.extreme = np.ones(self.size, bool) if space.rounded else self._placed.wild

    def run(self, request: Request, use: Callable[[Block], None], bound: float = UNBOUNDED) -> None:
        """Give `use` the candidates of every query that is not yet known to be extreme.

        It may get a query again, or one that turns out extreme: the later answer overwrites.
        """
        space, queries = self.space, self._placed.coordinates

        def in_order(spread: Spread) -> Ints:
            ids = space.filter.visiting_order(queries, spread)
            return ids[~self.extreme[ids]] if np.count_nonzero(self.extreme) else ids

        def work(share: Ints) -> None:
            for block in space.blocks(queries, share, request, bound):
                if space.wild_slots is not None:
                    self.extreme[block.meeting(space.wild_slots)] = True
                use(block)

        threads = self._threads
        if threads == 1 or self.size < 2 * threads:
            work(in_order(lambda job: job(slice(None))))
            return
        parts = [slice(*ends) for ends in pairwise(np.arange(threads + 1) * self.size // threads)]
        rounds = -(-self.size // (threads * _MOST_BLOCKS_A_TASK * space.filter.block_size))
        # A pool that lives for one call leaves no thread or lock behind for a fork to inherit.
        with ThreadPoolExecutor(threads) as pool:
            ids = in_order(lambda job: list(pool.map(job, parts)))
            list(pool.map(work, np.array_split(ids, rounds * threads)))

    def extreme_queries(self) -> Iterator[tuple[int, Query]]:
        coordinates, _, rounded = self._placed
        for i in self.extreme.nonzero()[0].tolist():
            yield i, Query(self._table[i], coordinates[i], bool(rounded[i]))
