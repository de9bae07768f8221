"""The radius search, from a batch of queries to its output."""

from typing import NamedTuple

import numpy as np

from verified_knn.engine.error_bounds import CLAMP
from verified_knn.engine.exact.sort import write_ranked
from verified_knn.engine.filters.candidates import Request
from verified_knn.engine.runtime.arrays import Floats, Ints
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.search.balls import Balls
from verified_knn.engine.search.batch import Batch
from verified_knn.engine.search.segments.base import Block


class RadiusGraph(NamedTuple):
    """Query i has `rows[starts[i]:starts[i + 1]]`, nearest first, as in a CSR matrix.

    Attributes:
        starts: (m + 1,) Where each query's entries begin, and then their total.
        rows: The training rows that were found.
        distances: Their distances, rounded as by `KNNIndex.query`.
    """

    starts: Ints
    rows: Ints
    distances: Floats


def count_within(batch: Batch, balls: Balls, to_list: bool = False) -> Ints:
    """With `to_list`, stop as soon as the rows counted are too many to hold in memory."""
    segment = batch.segment
    belows, aboves = balls.between(segment.scale, batch.size)
    longest = batch.queries.longest
    batch.needs_fallback |= aboves >= (segment.longest_radius if longest is None else longest)
    # Distances between points in range are below this cap, and those to a clamped one above it.
    sure = segment.sure(np.minimum(belows, CLAMP / 4), batch.queries)
    counts, total = np.zeros(batch.size, np.int64), 0

    def settle(block: Block) -> None:
        nonlocal total
        size, (_, scores) = block.candidates.starts[-1], segment.score(block)
        ids = block.ids[block.candidates.owners[:size]]
        ceilings, floors = scores.lengths[:size], scores.floors[:size]
        below, above = belows[ids], aboves[ids]
        inside = ceilings <= below if balls.inclusive else floors < below
        inside |= (ceilings <= below) & (below < above)
        # The radius and a distance may lie between the same two doubles.
        batch.needs_fallback[ids[~inside & (below < above) & (floors < above)]] = True
        found = block.passed + segment.count_rows(block, inside)
        total += int((found - counts[block.ids]).sum())
        counts[block.ids] = found
        if to_list:
            require_memory(16 * total, f"the first {total:,} rows within the radius")

    batch.run(Request(0, 1, segment.reach(aboves, batch.queries), sure), settle)
    for ids, other in batch.compiled_fallbacks():
        counts[ids] = count_within(other, balls.take(ids), to_list)
    for i, fallback in batch.fallbacks():
        counts[i] = sum(level.size for level in fallback.within(balls.radius(i), balls.inclusive))
    return counts


def find_within(batch: Batch, balls: Balls) -> RadiusGraph:
    """Counts first, so that the output is allocated once or refused early."""
    segment, counts = batch.segment, count_within(batch, balls, to_list=True)
    starts = np.concatenate([[0], counts.cumsum()])
    total = int(starts[-1])
    require_memory(16 * total, f"the {total:,} rows within the radius")
    rows, distances = np.empty(total, np.int64), np.zeros(total)

    def settle(block: Block) -> None:
        write_ranked(segment.rank(block, 0), block.ids, starts, rows, distances)

    _, aboves = balls.between(segment.scale, batch.size)
    batch.run(Request(0, counts, segment.reach(aboves, batch.queries), with_lengths=True), settle)
    distances = segment.restore(distances)
    for ids, other in batch.compiled_fallbacks():
        theirs = find_within(other, balls.take(ids))
        places = np.repeat(starts[ids] - theirs.starts[:-1], counts[ids]) + np.arange(
            len(theirs.rows)
        )
        rows[places], distances[places] = theirs.rows, theirs.distances
    for i, fallback in batch.fallbacks():
        out = slice(starts[i], starts[i + 1])
        fallback.write(fallback.within(balls.radius(i), balls.inclusive), rows[out], distances[out])
    return RadiusGraph(starts, rows, distances)


def drop_own_rows(graph: RadiusGraph) -> RadiusGraph:
    """Take each training row out of its own list."""
    require_memory(17 * len(graph.rows), "leaving each row out of its own neighbours")
    sizes = np.diff(graph.starts)
    others = graph.rows != np.repeat(np.arange(len(sizes)), sizes)
    starts = np.concatenate([[0], np.maximum(sizes - 1, 0).cumsum()])
    return RadiusGraph(starts, graph.rows[others], graph.distances[others])
