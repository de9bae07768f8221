"""The matrix-multiply filter, for high dimensions.

It takes a cheap lower bound on every score (quantize.py), and scores in double precision only the
points still within the query's bound. The multiply is fused with that comparison, so no score
matrix is stored and no BLAS threads are involved.
"""

from typing import NamedTuple

import numpy as np

from verified_knn.engine.error_bounds import QUANTIZED_UNDERFLOW
from verified_knn.engine.filters.base import Points, Spread
from verified_knn.engine.filters.candidates import RUN, CandidateLists, offer_copies
from verified_knn.engine.filters.duplicates import group_duplicates
from verified_knn.engine.filters.quantize import (
    PANEL,
    PRECISIONS,
    TILE,
    Packed,
    Precision,
    fit_quantizer,
    load_panel,
)
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Floats, Ints, Singles
from verified_knn.engine.runtime.jit import kernel, step
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.runtime.simd import WIDTH, first_bit, load, splat, splat_like, store


class _Distinct(NamedTuple):
    """Distinct point i fills the slots from `heads[i]` to `heads[i + 1]`."""

    coordinates: Floats
    heads: Ints
    panels: Packed
    unit: float  # turns a bound into the scale of the lowered scores, with room for rounding


class BruteForce:
    """A `Filter` that looks at every distinct point."""

    block_size = 80 * TILE

    def __init__(self, coordinates: Floats, metric: GapMetric) -> None:
        n, dim = coordinates.shape
        self._metric, self._precision = metric, PRECISIONS[metric.precision]
        per_row = (8 + 4 / self._precision.per_item) * dim + 44  # doubles, panels and row numbers
        require_memory(n * per_row, f"an index of {n:,} rows and {dim:,} columns")
        rows, heads = group_duplicates(coordinates)
        self.coordinates = coordinates.take(rows, axis=0)
        self.rows = rows
        self.points = Points(self.coordinates.reshape(-1), dim, 1, rows)
        firsts, copies = heads[:-1], np.diff(heads)
        self.duplicates = np.column_stack([firsts, copies])[copies > 1]
        sample = self.coordinates[firsts[:: len(firsts) // 64 + 1]]
        self._quantizer = quantizer = fit_quantizer(metric, sample)
        panels = self._precision.pack(quantizer, self.coordinates, firsts, PANEL)
        unit = (1 + quantizer.error) * quantizer.scale ** (metric.degree * metric.root.power)
        self._distinct = _Distinct(self.coordinates, heads, panels, unit)

    def visiting_order(self, queries: Floats, spread: Spread) -> Ints:
        return np.arange(len(queries), dtype=np.int64)

    def collect(self, queries: Floats, lists: CandidateLists) -> None:
        each = np.arange(len(queries), dtype=np.int64)
        tiles = self._precision.pack(self._quantizer, queries, each, TILE)
        limits = np.full(len(tiles.offsets), np.nan, np.float32)
        scratch = np.empty((TILE, PANEL), np.float32), np.empty(RUN)
        _scan(
            self._metric, self._precision, self._distinct, queries, tiles, lists, limits, *scratch
        )


@step
def _score(metric: GapMetric, point: Floats, query: Floats, scratch: Floats) -> float:
    whole, lanes = len(point) - len(point) % WIDTH, splat(0.0)
    for axis in range(0, whole, WIDTH):
        lanes = metric.fold.add(lanes, metric.term(load(point, axis) - load(query, axis)))
    if whole < len(point):
        store(scratch, 0, splat(0.0))
        for axis in range(whole, len(point)):
            scratch[axis - whole] = point[axis] - query[axis]
        lanes = metric.fold.add(lanes, metric.term(load(scratch, 0)))
    return metric.fold.of_lanes(lanes)


@kernel
def _scan(
    metric: GapMetric,
    precision: Precision,
    distinct: _Distinct,
    queries: Floats,
    tiles: Packed,
    lists: CandidateLists,
    limits: Singles,
    lowered: Singles,
    scratch: Floats,
) -> None:
    """`limits` holds each query's bound as a lowered score. Padding is NaN and passes no test."""
    coordinates, heads, panels, unit = distinct
    for query in range(len(queries)):
        limits[query] = lists.bounds[query] * unit - tiles.offsets[query] + QUANTIZED_UNDERFLOW
    for panel in range(len(panels.items)):
        for tile in range(len(tiles.items)):
            precision.score_tile(metric, panels, panel, tiles, tile, lowered)
            for i in range(TILE):
                query, lanes = tile * TILE + i, load_panel(lowered, i * PANEL)
                mask = lanes <= splat_like(lanes, limits[query])
                while mask:
                    point = panel * PANEL + first_bit(mask)
                    mask &= mask - 1
                    slot = heads[point]
                    score = _score(metric, coordinates[slot], queries[query], scratch)
                    offer_copies(lists, query, score, slot, heads[point + 1] - slot, scratch)
                    bound = lists.bounds[query]
                    limits[query] = bound * unit - tiles.offsets[query] + QUANTIZED_UNDERFLOW
