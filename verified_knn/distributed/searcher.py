"""The client's half of a search: a Dask task for each shard, and the engine's merge."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from operator import methodcaller
from typing import Any
from uuid import uuid4

import dask
import numpy as np
from dask.base import get_scheduler
from dask.delayed import Delayed, delayed

from verified_knn._runtime.arguments import require_choice, require_neighbor_count, require_whole
from verified_knn._runtime.arrays import Array, Ints
from verified_knn._runtime.memory import require_memory
from verified_knn.distributed.blocks import in_memory
from verified_knn.distributed.shard import ShardFacts, ask, build_shard, facts_of, row_bytes
from verified_knn.engine import RadiusGraph
from verified_knn.engine.internal import (
    ALGORITHMS,
    METRICS,
    QUERIES,
    TRAINING,
    Nearest,
    Rows,
    Surd,
    Table,
    Ties,
    Whole,
    join_rows,
    merge_nearest,
    merge_within,
    read_radii,
    require_same_columns,
    stack_graphs,
    stack_nearest,
    warm_up,
)

# Queries go out in batches, which bound what the scheduler and the client hold at a time.
_QUERY_BYTES = 2**23
_ANSWER_BYTES = 2**28
# What a row that a shard lists takes on the client: as it arrives, and while it is merged.
_LISTED_BYTES, _MERGED_BYTES = 16, 100


class ShardedSearcher:
    """Builds a shard from each block, searches them all, and merges their answers.

    A row's id is its number in the whole table. If `labelled`, a block is a pair of rows and
    labels. `options` are the `metric`, `algorithm`, `leaf_size` and `decimals` of `KNNIndex`.
    """

    def __init__(self, blocks: list[Delayed], labelled: bool = False, **options: Any) -> None:
        require_choice("metric", options["metric"], tuple(METRICS))
        require_choice("algorithm", options["algorithm"], ALGORITHMS)
        if options["leaf_size"] is not None:
            require_whole("leaf_size", options["leaf_size"], 1)
        # The shards stay with this scheduler, whichever is the current one later.
        self._scheduler = get_scheduler() or "threads"
        shards = dask.persist(
            *(
                _task("shard", build_shard, block, number, options, labelled)
                for number, block in enumerate(blocks)
            )
        )
        facts = dask.compute(*(_task("facts", facts_of, shard) for shard in shards))
        filled = [number for number, it in enumerate(facts) if it is not None]
        if not filled:
            raise ValueError("The training data is empty: it has 0 rows.")
        self._shards = [shards[number] for number in filled]
        self.facts: list[ShardFacts] = [facts[number] for number in filled]
        self.metric, self.schema = METRICS[options["metric"]], self.facts[0].schema
        self.width = self.schema.width or 0
        for number in filled:
            self._require_same_columns(facts[number], f"block {number} of {TRAINING}")
        self._starts = list(accumulate((it.n_rows for it in self.facts), initial=0))
        self.classes = np.empty(0)
        if labelled:
            self.classes = _all_classes({number: facts[number].classes for number in filled})
        # For each shard, the position of each of its classes among those of the whole.
        self._places = [self.classes.searchsorted(it.classes) for it in self.facts]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getstate__(self) -> None:
        raise TypeError(
            "A sharded index cannot be pickled or copied, since its rows are on the workers. "
            "Keep the source of the rows, and build it again."
        )

    def class_sizes(self) -> Ints:
        sizes = np.zeros(len(self.classes), np.int64)
        for places, facts in zip(self._places, self.facts, strict=True):
            sizes[places] += facts.class_sizes
        return sizes

    def read(self, queries: Any, estimator: object = None) -> Table:
        if queries is None:
            raise ValueError(
                "Leave-one-out is not offered on shards, since one process would hold an answer "
                "for every row. Give some of the rows as queries, and ask for one more neighbour."
            )
        return self.schema.read(in_memory(queries, QUERIES), estimator=estimator)

    def nearest(
        self,
        queries: Table,
        K: int,
        labels: Array | None = None,
        with_distances: bool = True,
        with_levels: bool = False,
    ) -> Nearest:
        """Return each query's K nearest rows, always with distances, and with labels if any.

        The arguments are those of `Searcher.nearest`. The shards keep the labels, so `labels` only
        says, by not being `None`, that the ties at the K-th distance are to be counted.
        """
        K, m = require_neighbor_count(K, len(self)), len(queries)
        require_memory(24 * m * K, f"{K:,} neighbours for each of {m:,} queries")
        listed = sum(min(K, it.n_rows) for it in self.facts)
        # At worst every class ties, and every listed row ties with another shard's and is fetched.
        counted = 0 if labels is None else 8 * sum(len(it.classes) for it in self.facts)
        fetched, merged = sum(min(K, it.n_rows) * it.row_bytes for it in self.facts), []
        for batch in _batches(queries, listed * _LISTED_BYTES + counted) or [slice(0)]:
            some = _to_send(queries[batch])
            answers = self._ask_all("nearest", some, K, with_levels, labels is not None)
            for span in _batches(some, listed * _MERGED_BYTES + counted + fetched) or [slice(0)]:
                chosen = np.arange(len(some))[span]
                parts = [self._renumber(i, it.take(chosen)) for i, it in enumerate(answers)]
                merged.append(merge_nearest(parts, K, self._whole, some.rows[span]))
        return stack_nearest(merged)

    def within(self, queries: Table, radius: Any, inclusive: bool) -> RadiusGraph:
        graphs = []
        for some, answers in self._ask_within("within", queries, radius, inclusive):
            parts = [
                RadiusGraph(starts.astype(np.int64), rows.astype(np.int64) + first, distances)
                for (starts, rows, distances), first in zip(answers, self._starts, strict=False)
            ]
            graphs.append(merge_within(parts, self._whole, some.rows))
        return stack_graphs(graphs)

    def count_within(self, queries: Table, radius: Any, inclusive: bool) -> Ints:
        batches = self._ask_within("count_within", queries, radius, inclusive)
        counts = [sum(it.astype(np.int64) for it in answers) for _, answers in batches]
        return np.concatenate([np.empty(0, np.int64), *counts])

    def exact_distances(
        self, queries: Table, chosen: Sequence[int], lists: Sequence[Ints]
    ) -> Iterator[list[Surd]]:
        return self._whole.distances((queries.rows[i : i + 1] for i in chosen), lists)

    def warm_up(self) -> None:
        """Compile the searches here, for the merge, and on every worker, since shards may move."""
        job = partial(_warm_up, self.metric.name, {it.is_sparse for it in self.facts})
        client: Any = getattr(self._scheduler, "__self__", None)
        workers = client.nthreads() if hasattr(client, "nthreads") else ()
        futures = [client.submit(job, workers=[worker], pure=False) for worker in workers]
        job()
        for future in futures:
            future.result()

    @property
    def _whole(self) -> Whole:
        return Whole(self.metric, self._fetch)

    def _fetch(self, ids: Ints) -> Rows:
        """Fetch from the shards the rows that have these rising ids."""
        pieces = enumerate(np.split(ids, ids.searchsorted(self._starts[1:-1])))
        asked = ((i, methodcaller("fetch", it - self._starts[i])) for i, it in pieces if len(it))
        return join_rows(self._run("fetch", asked))

    def _ask_within(
        self, method: str, queries: Table, radius: Any, inclusive: bool
    ) -> Iterator[tuple[Table, Sequence[Any]]]:
        read_radii(radius, len(queries), is_signed=self.metric.is_signed)  # for its checks
        as_given = isinstance(radius, np.ndarray) or hasattr(radius, "to_numpy")
        radii = np.array(radius, None if as_given else object).reshape(-1)
        for batch in _batches(queries, _MERGED_BYTES * len(self.facts)):
            some, theirs = _to_send(queries[batch]), radii if len(radii) == 1 else radii[batch]
            yield some, self._ask_all(method, some, theirs, inclusive)

    def _ask_all(self, method: str, *arguments: Any) -> Sequence[Any]:
        # As a node of the graph, the queries reach each worker once, and outlive any of them.
        request = delayed(methodcaller(method, *arguments), f"knn-queries-{uuid4().hex}")
        return self._run(method, ((i, request) for i in range(len(self._shards))))

    def _run(self, name: str, requests: Iterable[tuple[int, Any]]) -> Sequence[Any]:
        tasks = [_task(name, ask, self._shards[i], self.facts[i].digest, it) for i, it in requests]
        answers: Sequence[Any] = dask.compute(*tasks, scheduler=self._scheduler)
        return answers

    def _renumber(self, shard: int, found: Nearest) -> Nearest:
        """Convert a shard's own row and class numbers to those of the whole table."""
        (distances, rows, levels, labels, ties), places = found, self._places[shard]
        if ties is not None:
            ties = Ties(
                ties.queries.astype(np.int64), places[ties.labels], ties.counts.astype(np.int64)
            )
        return Nearest(
            distances,
            rows.astype(np.int64) + self._starts[shard],
            None if levels is None else levels.astype(np.int32),
            None if labels is None else places[labels],
            ties,
        )

    def _require_same_columns(self, facts: ShardFacts, name: str) -> None:
        if facts.schema.width != self.schema.width:
            raise ValueError(
                f"Found {facts.schema.width} columns in {name}, but {self.schema.width} in the "
                "blocks before it."
            )
        require_same_columns(self.schema.columns, facts.schema.columns, name)


def _task(name: str, function: Any, *arguments: Any) -> Delayed:
    """Return a delayed call whose key starts with `name`, by which Dask learns its duration."""
    task: Delayed = delayed(function)(*arguments, dask_key_name=f"knn-{name}-{uuid4().hex}")
    return task


def _batches(queries: Table, answer_bytes: float) -> list[slice]:
    """Split the queries into slices within the limits, given the bytes of one query's answer."""
    step = max(1, int(min(_QUERY_BYTES / max(row_bytes(queries), 8), _ANSWER_BYTES / answer_bytes)))
    return [slice(*ends) for ends in pairwise([*range(0, len(queries), step), len(queries)])]


def _to_send(queries: Table) -> Table:
    """Return the queries for the network, without the numbers that decimals were read from."""
    return Table(queries.rows, queries.decimals, name=queries.name)


def _warm_up(metric: str, storages: set[bool]) -> None:
    for is_sparse in storages:
        warm_up(METRICS[metric], is_sparse)


def _all_classes(by_block: dict[int, Array]) -> Array:
    from verified_knn.estimators.labels import join_classes  # here, since it loads scikit-learn

    classes = next(iter(by_block.values()))
    for number, theirs in by_block.items():
        classes, _, _ = join_classes(classes, theirs, f"Block {number} of y")
    return classes
