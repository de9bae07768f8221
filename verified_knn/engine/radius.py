"""The radius search, from a batch of queries to its output."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from verified_knn.engine.arrays import Floats, Ints
from verified_knn.engine.batch import Batch
from verified_knn.engine.extremes import Extremes
from verified_knn.engine.frame import CLAMP
from verified_knn.engine.memory import require_memory
from verified_knn.engine.metrics import power
from verified_knn.engine.rank import rank, write_ranked
from verified_knn.engine.shortlist import Request
from verified_knn.engine.space import Block


class Ball(NamedTuple):
    radius: Fraction
    inclusive: bool


class RadiusGraph(NamedTuple):
    """Query i has `rows[starts[i]:starts[i + 1]]`, nearest first, as in a CSR matrix."""

    starts: Ints
    rows: Ints
    distances: Floats


def count_within(batch: Batch, extremes: Extremes, ball: Ball, to_list: bool = False) -> Ints:
    """With `to_list`, stop as soon as the rows counted are too many to hold in memory."""
    space = batch.space
    # Distances between tame points are below this cap, and those to a clamped one above it.
    radius = min(ball.radius * space.frame.scale, Fraction(CLAMP / 4))
    below = above = float(radius)
    if below > radius:
        below = math.nextafter(below, 0)
    elif above < radius:
        above = math.nextafter(above, math.inf)
    sure = below ** power(space.metric) / space.margin**2 - space.floor
    counts, total = np.zeros(batch.size, np.int64), 0

    def settle(block: Block) -> None:
        nonlocal total
        size = block.candidates.starts[-1]
        measures, owners = space.measure(block), block.candidates.owners[:size]
        ceilings, floors = measures.distances[:size], measures.floors[:size]
        inside = ceilings <= below if ball.inclusive or below < above else floors < below
        if below < above:  # the radius and a distance may lie between the same two doubles
            batch.extreme[block.ids[owners[~inside & (floors < above)]]] = True
        found = block.passed + np.bincount(owners[inside], minlength=len(block.ids))
        total += int((found - counts[block.ids]).sum())
        counts[block.ids] = found
        if to_list:
            require_memory(16 * total, f"the first {total:,} rows within the radius")

    batch.run(Request(0, space.size, sure), settle, space.reach(ball.radius))
    for i, query in batch.extreme_queries():
        counts[i] = sum(level.size for level in extremes.within(query, *ball))
    return counts


def find_within(batch: Batch, extremes: Extremes, ball: Ball) -> RadiusGraph:
    """Counts first, so that the output is allocated once or refused early."""
    space = batch.space
    starts = np.zeros(batch.size + 1, np.int64)
    np.cumsum(count_within(batch, extremes, ball, to_list=True), out=starts[1:])
    total = int(starts[-1])
    require_memory(16 * total, f"the {total:,} rows within the radius")
    rows, distances = np.empty(total, np.int64), np.zeros(total)

    def settle(block: Block) -> None:
        points, measures = space.filter.points, space.measure(block)
        ranking = rank(space.metric, points, block.queries, block.candidates, measures, 0)
        write_ranked(ranking, block.ids, starts, rows, distances)

    batch.run(Request(0, space.size), settle, space.reach(ball.radius))
    distances = space.frame.restore(distances)
    for i, query in batch.extreme_queries():
        out = slice(starts[i], starts[i + 1])
        extremes.write(extremes.within(query, *ball), rows[out], distances[out])
    return RadiusGraph(starts, rows, distances)


def drop_own_rows(graph: RadiusGraph) -> RadiusGraph:
    """Take each training row out of its own list."""
    require_memory(17 * len(graph.rows), "leaving each row out of its own neighbours")
    sizes = np.diff(graph.starts)
    others = graph.rows != np.repeat(np.arange(len(sizes)), sizes)
    starts = np.concatenate([[0], np.maximum(sizes - 1, 0).cumsum()])
    return RadiusGraph(starts, graph.rows[others], graph.distances[others])
