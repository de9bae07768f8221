"""One call's queries: shared among threads, with those that need big integers set aside."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from verified_knn.engine.filters.base import Spread
from verified_knn.engine.filters.candidates import Request
from verified_knn.engine.filters.duplicates import group_duplicates
from verified_knn.engine.runtime.arrays import Array, Bools, Ints
from verified_knn.engine.runtime.interrupts import thread_pool
from verified_knn.engine.search.fallback import BigIntFallback
from verified_knn.engine.search.segments.base import Block, Segment
from verified_knn.engine.table.convert import Rows

_MOST_BLOCKS_A_TASK = 8  # small tasks share the load evenly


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
            ids = segment.visiting_order(queries, spread)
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
        with thread_pool(threads) as pool:
            ids = in_order(lambda job: list(pool.map(job, parts)))
            list(pool.map(work, np.array_split(ids, rounds * threads)))

    def part(self, segment: Segment, chosen: Bools) -> tuple[Ints, "Batch"]:
        """These queries as a batch for another segment."""
        ids = chosen.nonzero()[0]
        return ids, Batch(segment, self._rows[ids], self._threads)

    def far_queries(self) -> tuple[Segment, Bools] | None:
        return self.segment.far_view(self._rows, self.queries)

    def compiled_fallbacks(self) -> Iterator[tuple[Ints, "Batch"]]:
        """The queries that need the fallback, if a kernel can take them."""
        if (segment := self._compiled_fallback()) is not None:
            yield self.part(segment, self.needs_fallback)

    def distinct(self) -> tuple["Batch", Ints] | None:
        """If many queries repeat: a batch with each one once, and each query's place in it."""
        rows, segment = self._rows, self.segment
        is_cheap = segment.algorithm != "brute" and segment.owner is segment
        if is_cheap or self.size < 64 or not isinstance(rows, np.ndarray):
            return None
        # A few columns show at little cost that most tables have no two equal rows.
        if rows.dtype == object or not _repeats(rows[:, :8]) or not (found := _repeats(rows)):
            return None
        order, heads = found
        places = np.empty(self.size, np.int64)
        places[order] = np.repeat(np.arange(len(heads) - 1), np.diff(heads))
        return Batch(segment, rows[order[heads[:-1]]], self._threads), places

    def fallbacks(self) -> Iterator[tuple[int, BigIntFallback]]:
        """Or else, each of them."""
        if self._compiled_fallback() is None:
            for i in self.needs_fallback.nonzero()[0].tolist():
                yield i, BigIntFallback(self.segment, self._rows[i : i + 1])

    def _compiled_fallback(self) -> Segment | None:
        if np.count_nonzero(self.needs_fallback):
            return self.segment.compiled_fallback(self._rows)
        return None


def _repeats(rows: Array) -> tuple[Ints, Ints] | None:
    order, heads = group_duplicates(rows)
    return (order, heads) if len(heads) <= len(rows) - 8 else None
