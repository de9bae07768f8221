"""The client's half of a search: a Dask task for each shard, and the engine's merge."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from operator import methodcaller
from typing import Any
from uuid import uuid4

import dask
import numpy as np
from dask.base import get_scheduler
from dask.delayed import Delayed, delayed

from verified_knn.distributed.blocks import in_memory
from verified_knn.distributed.shard import (
    ShardFacts,
    Ties,
    ask,
    build_shard,
    facts_of,
    row_bytes,
)
from verified_knn.engine import RadiusGraph
from verified_knn.engine.internal import (
    ALGORITHMS,
    METRICS,
    QUERIES,
    TRAINING,
    Array,
    BoundaryTies,
    Ints,
    Nearest,
    PartNearest,
    Rows,
    Table,
    merge_nearest,
    merge_within,
    read_radii,
    require_choice,
    require_memory,
    require_neighbor_count,
    require_same_columns,
    require_whole,
)

# Queries go out in batches, which bound what the scheduler and the client hold at a time.
_QUERY_BYTES = 2**23
_ANSWER_BYTES = 2**28
# What a row that a shard lists takes on the client: as it arrives, and while it is merged.
_LISTED_BYTES, _MERGED_BYTES = 16, 100


class ShardedSearcher:
    """A row's id is its number in the whole table. If `labelled`, a block is rows and labels."""

    def __init__(
        self,
        blocks: list[Delayed],
        metric: str,
        algorithm: str,
        leaf_size: int | None,
        decimals: int | None,
        labelled: bool = False,
    ) -> None:
        require_choice("metric", metric, tuple(METRICS))
        require_choice("algorithm", algorithm, ALGORITHMS)
        if leaf_size is not None:
            require_whole("leaf_size", leaf_size, 1)
        options = {
            "metric": metric,
            "algorithm": algorithm,
            "leaf_size": leaf_size,
            "decimals": decimals,
        }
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
        self.metric, self.schema = METRICS[metric], self.facts[0].schema
        self.width = self.schema.width or 0
        for number in filled:
            self._require_same_columns(facts[number], f"block {number} of {TRAINING}")
        self._starts = list(accumulate((it.size for it in self.facts), initial=0))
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

    def nearest(self, queries: Table, K: int, ties: Ties = None) -> tuple[Nearest, Ints]:
        """The neighbours, and their classes (m, K) if the rows have labels."""
        K, m = require_neighbor_count(K, len(self)), len(queries)
        width = {None: 0, "total": 1, "by class": len(self.classes)}[ties]
        require_memory(8 * m * (3 * K + width), f"{K:,} neighbours for each of {m:,} queries")
        distances, ids = np.empty((m, K)), np.empty((m, K), np.int64)
        codes = np.empty((m, K if len(self.classes) else 0), np.int64)
        inside, counts = np.empty(m if ties else 0, np.int64), np.empty((m, width), np.int64)
        for span, answers in self._ask_nearest(queries, K, ties, width):
            parts = [self._renumber(*it, ties) for it in enumerate(answers)]
            found = merge_nearest(parts, K, self.metric, queries.rows[span], self._fetch)
            distances[span], ids[span] = found.distances, found.rows
            if ties:
                inside[span], counts[span] = found.ties.inside, found.ties.counts
            if len(self.classes):
                codes[span] = self._codes_of(found.rows, answers)
        return Nearest(distances, ids, BoundaryTies(inside, counts)), codes

    def within(self, queries: Table, radius: Any, inclusive: bool) -> RadiusGraph:
        graphs = [RadiusGraph(np.zeros(1, np.int64), np.empty(0, np.int64), np.empty(0))]
        for some, answers in self._ask_within("within", queries, radius, inclusive):
            parts = [
                RadiusGraph(starts.astype(np.int64), rows.astype(np.int64) + first, distances)
                for (starts, rows, distances), first in zip(answers, self._starts, strict=False)
            ]
            graphs.append(merge_within(parts, self.metric, some.rows, self._fetch))
        total = sum(len(it.rows) for it in graphs)
        require_memory(16 * total, f"the {total:,} rows within the radius")
        return RadiusGraph(
            np.concatenate([[0], *(np.diff(it.starts) for it in graphs)]).cumsum(),
            np.concatenate([it.rows for it in graphs]),
            np.concatenate([it.distances for it in graphs]),
        )

    def count_within(self, queries: Table, radius: Any, inclusive: bool) -> Ints:
        batches = self._ask_within("count_within", queries, radius, inclusive)
        counts = [sum(it.astype(np.int64) for it in answers) for _, answers in batches]
        return np.concatenate([np.empty(0, np.int64), *counts])

    def rows_of(self, ids: Ints) -> Sequence[Rows]:
        """The rows that have these rising ids, in a piece from each shard that has any."""
        pieces = np.split(ids, ids.searchsorted(self._starts[1:-1]))
        return self._fetch({shard: piece for shard, piece in enumerate(pieces) if len(piece)})

    def _fetch(self, wanted: Mapping[int, Ints]) -> Sequence[Rows]:
        requests = (methodcaller("fetch", ids - self._starts[i]) for i, ids in wanted.items())
        return self._run("fetch", zip(wanted, requests, strict=True))

    def _ask_nearest(
        self, queries: Table, K: int, ties: Ties, counts: int
    ) -> Iterator[tuple[slice, list[PartNearest]]]:
        """The shards' answers, for as many queries at a time as are safe to merge."""
        listed, counted = sum(min(K, it.size) for it in self.facts), 8 * counts * len(self.facts)
        # At worst every listed row ties with another shard's, and is fetched.
        fetched = sum(min(K, it.size) * it.row_bytes for it in self.facts)
        for batch in _batches(queries, listed * _LISTED_BYTES + counted):
            some = _to_send(queries[batch])
            answers = self._ask_all("nearest", some, K, ties)
            for span in _batches(some, listed * _MERGED_BYTES + counted + fetched):
                in_whole = slice(batch.start + span.start, batch.start + span.stop)
                yield in_whole, [_for_queries(part, span) for part in answers]

    def _ask_within(
        self, method: str, queries: Table, radius: Any, inclusive: bool
    ) -> Iterator[tuple[Table, Sequence[Any]]]:
        read_radii(radius, len(queries))  # for its checks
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

    def _renumber(self, shard: int, part: PartNearest, ties: Ties) -> PartNearest:
        """From a shard's own numbers for its rows and classes, to those of the whole."""
        ids = part.ids.astype(np.int64) + self._starts[shard]
        if part.ties is None:
            return PartNearest(part.distances, ids)
        inside, counts = part.ties.inside.astype(np.int64), part.ties.counts.astype(np.int64)
        if ties == "total":
            return PartNearest(part.distances, ids, BoundaryTies(inside, counts), 0 * ids)
        places, wide = self._places[shard], np.zeros((len(ids), len(self.classes)), np.int64)
        wide[:, places] = counts
        return PartNearest(part.distances, ids, BoundaryTies(inside, wide), places[part.codes])

    def _codes_of(self, ids: Ints, answers: Sequence[PartNearest]) -> Ints:
        """Each shard's rows among the neighbours are the first that it listed, in their order."""
        codes, homes = np.empty_like(ids), np.searchsorted(self._starts, ids, "right") - 1
        for shard, (part, places) in enumerate(zip(answers, self._places, strict=True)):
            theirs = homes == shard
            chosen = np.arange(part.ids.shape[1]) < theirs.sum(axis=1, keepdims=True)
            codes[theirs] = places[np.asarray(part.codes)[chosen]]
        return codes

    def _require_same_columns(self, facts: ShardFacts, name: str) -> None:
        if facts.schema.width != self.schema.width:
            raise ValueError(
                f"Found {facts.schema.width} columns in {name}, but {self.schema.width} in the "
                "blocks before it."
            )
        require_same_columns(self.schema.columns, facts.schema.columns, name)


def _task(name: str, function: Any, *arguments: Any) -> Delayed:
    """Dask groups tasks by the start of their keys, to learn how long they take."""
    task: Delayed = delayed(function)(*arguments, dask_key_name=f"knn-{name}-{uuid4().hex}")
    return task


def _batches(queries: Table, answer_bytes: float) -> list[slice]:
    step = max(1, int(min(_QUERY_BYTES / max(row_bytes(queries), 8), _ANSWER_BYTES / answer_bytes)))
    return [slice(*ends) for ends in pairwise([*range(0, len(queries), step), len(queries)])]


def _to_send(queries: Table) -> Table:
    """Without the numbers that decimals were read from."""
    return Table(queries.rows, queries.decimals, name=queries.name)


def _for_queries(part: PartNearest, span: slice) -> PartNearest:
    ties = part.ties and BoundaryTies(part.ties.inside[span], part.ties.counts[span])
    codes = None if part.codes is None else part.codes[span]
    return PartNearest(part.distances[span], part.ids[span], ties, codes)


def _all_classes(by_block: dict[int, Array]) -> Array:
    from verified_knn.estimators.labels import join_classes  # here, since it loads scikit-learn

    classes = next(iter(by_block.values()))
    for number, theirs in by_block.items():
        classes, _, _ = join_classes(classes, theirs, f"Block {number} of y")
    return classes
