"""The matrix-multiply filter, for high dimensions.

It takes a cheap lower bound on every score (tiles.py), and scores in double precision only the
points still within the query's bound. The multiply is fused with that comparison, so no score
matrix is stored and no BLAS threads are involved.
"""

from typing import NamedTuple

import numpy as np

from verified_knn.engine.arrays import Floats, Ints, Singles
from verified_knn.engine.duplicates import group_duplicates
from verified_knn.engine.jit import kernel, step
from verified_knn.engine.lanes import WIDTH, first_bit, load, splat, splat_like, store
from verified_knn.engine.memory import require_memory
from verified_knn.engine.metrics import CHEBYSHEV, EUCLIDEAN, add_gap, power
from verified_knn.engine.points import Points, Spread
from verified_knn.engine.shortlist import RUN, Shortlist, offer_copies
from verified_knn.engine.tiles import (
    PANEL,
    TILE,
    UNDERFLOW,
    Packed,
    fit_lens,
    load_panel,
    pack,
    score_tile,
)


class _Distinct(NamedTuple):
    """Distinct point i fills the slots from `heads[i]` to `heads[i + 1]`."""

    metric: int
    coordinates: Floats
    heads: Ints
    panels: Packed
    unit: float  # turns a bound into the scale of the lowered scores, with room for rounding


class Scan:
    """A `Filter` that looks at every distinct point."""

    block_size = 80 * TILE

    def __init__(self, coordinates: Floats, metric: int) -> None:
        n, dim = coordinates.shape
        per_row = (10 if metric == EUCLIDEAN else 12) * dim + 44  # doubles, panels and row numbers
        require_memory(n * per_row, f"an index of {n:,} rows and {dim:,} columns")
        rows, heads = group_duplicates(coordinates)
        self.coordinates = coordinates.take(rows, axis=0)
        self.points = Points(self.coordinates.reshape(-1), dim, 1, rows)
        firsts, copies = heads[:-1], np.diff(heads)
        self.stacks = np.column_stack([firsts, copies])[copies > 1]
        self._lens = lens = fit_lens(metric, self.coordinates[firsts[:: len(firsts) // 64 + 1]])
        panels = pack(lens, self.coordinates, firsts, PANEL)
        unit = (1 + lens.error) * lens.scale ** power(metric)
        self._distinct = _Distinct(metric, self.coordinates, heads, panels, unit)

    def visiting_order(self, queries: Floats, spread: Spread) -> Ints:
        return np.arange(len(queries), dtype=np.int64)

    def collect(self, queries: Floats, shortlist: Shortlist) -> None:
        tiles = pack(self._lens, queries, np.arange(len(queries), dtype=np.int64), TILE)
        limits = np.full(len(tiles.offsets), np.nan, np.float32)
        lowered = np.empty((TILE, PANEL), np.float32)
        _scan(self._distinct, queries, tiles, shortlist, limits, lowered, np.empty(RUN))


@step
def _score(metric: int, point: Floats, query: Floats, scratch: Floats) -> float:
    whole, lanes = len(point) - len(point) % WIDTH, splat(0.0)
    for axis in range(0, whole, WIDTH):
        lanes = add_gap(metric, lanes, load(point, axis) - load(query, axis))
    if whole < len(point):
        store(scratch, 0, splat(0.0))
        for axis in range(whole, len(point)):
            scratch[axis - whole] = point[axis] - query[axis]
        lanes = add_gap(metric, lanes, load(scratch, 0))
    store(scratch, 0, lanes)
    score = 0.0
    for lane in range(WIDTH):
        score = max(score, scratch[lane]) if metric == CHEBYSHEV else score + scratch[lane]
    return score


@kernel
def _scan(
    distinct: _Distinct,
    queries: Floats,
    tiles: Packed,
    shortlist: Shortlist,
    limits: Singles,
    lowered: Singles,
    scratch: Floats,
) -> None:
    """`limits` holds each query's bound as a lowered score. Padding is NaN and passes no test."""
    metric, coordinates, heads, panels, unit = distinct
    for query in range(len(queries)):
        limits[query] = shortlist.bounds[query] * unit - tiles.offsets[query] + UNDERFLOW
    for panel in range(len(panels.pairs)):
        for tile in range(len(tiles.pairs)):
            score_tile(metric, panels, panel, tiles, tile, lowered)
            for i in range(TILE):
                query, lanes = tile * TILE + i, load_panel(lowered, i * PANEL)
                mask = lanes <= splat_like(lanes, limits[query])
                while mask:
                    point = panel * PANEL + first_bit(mask)
                    mask &= mask - 1
                    slot = heads[point]
                    score = _score(metric, coordinates[slot], queries[query], scratch)
                    offer_copies(shortlist, query, score, slot, heads[point + 1] - slot, scratch)
                    bound = shortlist.bounds[query]
                    limits[query] = bound * unit - tiles.offsets[query] + UNDERFLOW
