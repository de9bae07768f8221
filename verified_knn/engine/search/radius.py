"""The radius search, from a batch of queries to its output."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from verified_knn.engine.error_bounds import CLAMP
from verified_knn.engine.exact.sort import write_ranked
from verified_knn.engine.filters.candidates import Request
from verified_knn.engine.runtime.arrays import Floats, Ints
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.search.batch import Batch
from verified_knn.engine.search.fallback import BigIntFallback
from verified_knn.engine.search.segment import Block


class Ball(NamedTuple):
    radius: Fraction
    inclusive: bool


class RadiusGraph(NamedTuple):
    """Query i has `rows[starts[i]:starts[i + 1]]`, nearest first, as in a CSR matrix.

    Attributes:
        starts: (m + 1,) Where each query's entries begin, and then their total.
        rows: The training rows that were found.
        distances: Their distances, rounded up.
    """

    starts: Ints
    rows: Ints
    distances: Floats


def count_within(batch: Batch, fallback: BigIntFallback, ball: Ball, to_list: bool = False) -> Ints:
    """With `to_list`, stop as soon as the rows counted are too many to hold in memory."""
    segment = batch.segment
    # Distances between points in range are below this cap, and those to a clamped one above it.
    radius = min(ball.radius * segment.scale, Fraction(CLAMP / 4))
    below = above = float(radius)
    if below > radius:
        below = math.nextafter(below, 0)
    elif above < radius:
        above = math.nextafter(above, math.inf)
    sure = below**segment.metric.root.power / segment.margin**2 - segment.floor
    if segment.out_of_range_slots is not None and not segment.metric.continuous:
        sure = 0.0  # setting a tiny coordinate to 0 may have lowered a score by a whole term
    counts, total = np.zeros(batch.size, np.int64), 0

    def settle(block: Block) -> None:
        nonlocal total
        size = block.candidates.starts[-1]
        scores, owners = segment.score(block), block.candidates.owners[:size]
        ceilings, floors = scores.lengths[:size], scores.floors[:size]
        inside = ceilings <= below if ball.inclusive or below < above else floors < below
        if below < above:  # the radius and a distance may lie between the same two doubles
            batch.needs_fallback[block.ids[owners[~inside & (floors < above)]]] = True
        found = block.passed + np.bincount(owners[inside], minlength=len(block.ids))
        total += int((found - counts[block.ids]).sum())
        counts[block.ids] = found
        if to_list:
            require_memory(16 * total, f"the first {total:,} rows within the radius")

    batch.run(Request(0, segment.size, sure), settle, segment.reach(ball.radius))
    for i, query in batch.fallback_queries():
        counts[i] = sum(level.size for level in fallback.within(query, *ball))
    return counts


def find_within(batch: Batch, fallback: BigIntFallback, ball: Ball) -> RadiusGraph:
    """Counts first, so that the output is allocated once or refused early."""
    segment = batch.segment
    starts = np.zeros(batch.size + 1, np.int64)
    np.cumsum(count_within(batch, fallback, ball, to_list=True), out=starts[1:])
    total = int(starts[-1])
    require_memory(16 * total, f"the {total:,} rows within the radius")
    rows, distances = np.empty(total, np.int64), np.zeros(total)

    def settle(block: Block) -> None:
        write_ranked(segment.rank(block, 0), block.ids, starts, rows, distances)

    batch.run(Request(0, segment.size), settle, segment.reach(ball.radius))
    distances = segment.restore(distances)
    for i, query in batch.fallback_queries():
        out = slice(starts[i], starts[i + 1])
        fallback.write(fallback.within(query, *ball), rows[out], distances[out])
    return RadiusGraph(starts, rows, distances)


def drop_own_rows(graph: RadiusGraph) -> RadiusGraph:
    """Take each training row out of its own list."""
    require_memory(17 * len(graph.rows), "leaving each row out of its own neighbours")
    sizes = np.diff(graph.starts)
    others = graph.rows != np.repeat(np.arange(len(sizes)), sizes)
    starts = np.concatenate([[0], np.maximum(sizes - 1, 0).cumsum()])
    return RadiusGraph(starts, graph.rows[others], graph.distances[others])
