"""The matrix-multiply filter, for high dimensions.

It scores every point in single precision, lowered by that arithmetic's worst error, and scores
again in double precision the few that are still within the bound. The multiply is fused with the
comparison, so no score matrix is stored and no BLAS threads are involved. Manhattan and Chebyshev
use the same tiles with their own inner step.
"""

import math
from typing import NamedTuple

import numpy as np
from llvmlite.binding import get_host_cpu_features

from verified_knn.engine.arrays import Floats, Ints, Singles
from verified_knn.engine.duplicates import group_duplicates
from verified_knn.engine.jit import inline, kernel, step
from verified_knn.engine.lanes import (
    WIDTH,
    Lanes,
    first_bit,
    load,
    loader,
    multiply_add,
    splat,
    splat_like,
    store,
)
from verified_knn.engine.metrics import CHEBYSHEV, EUCLIDEAN, MANHATTAN, add_gap, power
from verified_knn.engine.points import Points
from verified_knn.engine.shortlist import Shortlist, offer_copies

# A tile of running sums, 6 queries by one panel of points, just fits the vector registers.
_TILE = 6
_PANEL = 32 if get_host_cpu_features().get("avx512f") else 16
_load_panel = loader(_PANEL)

_CLAMP = 2.0**50  # keeps every single-precision sum finite
_UNDERFLOW = 2.0**-90  # more than all that a sum can lose below the normal range


class _Lens(NamedTuple):
    """Brings coordinates into the range of single precision."""

    metric: int
    centre: Floats
    scale: float
    error: float  # a single-precision score errs by at most error * (size of query + size of point)


class _Packed(NamedTuple):
    """Points in single precision, in groups that are read together."""

    values: Singles  # (groups, d, group size)
    offsets: Singles  # each point's own share of its lowered score; NaN for padding


class Scan:
    """A `Filter` that looks at every distinct point."""

    block_size = 40 * _TILE

    def __init__(self, coordinates: Floats, metric: int) -> None:
        dim = coordinates.shape[1]
        rows, self._heads = group_duplicates(coordinates)
        self.coordinates = coordinates.take(rows, axis=0)
        self.points = Points(self.coordinates.reshape(-1), dim, 1, rows)
        copies = np.diff(self._heads)
        self.stacks = np.column_stack([self._heads[:-1], copies])[copies > 1]

        # Medians, so that an outlier blurs only its own scores.
        sample = self.coordinates[self._heads[: -1 : max(1, len(copies) // 63)]]
        centre = np.median(sample, axis=0)
        spread = float(np.median(np.abs(sample - centre).max(axis=1))) or 1.0
        self._lens = _Lens(metric, centre, 2.0 ** -math.frexp(spread)[1], 4 * (dim + 8) * 2.0**-24)
        self._panels = self._pack(self.coordinates, self._heads[:-1], _PANEL)

    def visiting_order(self, queries: Floats) -> Ints:
        return np.arange(len(queries), dtype=np.int64)

    def collect(self, queries: Floats, shortlist: Shortlist) -> None:
        metric, _, scale, error = self._lens
        tiles = self._pack(queries, self.visiting_order(queries), _TILE)
        if metric == EUCLIDEAN:
            tiles.values[...] *= -2  # |q - x|² = |q|² + |x|² - 2 q·x
        unit = (1 + error) * scale ** power(metric)
        limits = np.full(len(tiles.offsets), np.nan, np.float32)
        lowered, scores = np.empty((_TILE, _PANEL), np.float32), np.empty(WIDTH)
        _scan(
            metric, self._panels, self._heads, self.coordinates, tiles, queries, shortlist,
            unit, limits, lowered, scores,
        )  # fmt: skip

    def _pack(self, coordinates: Floats, chosen: Ints, group: int) -> _Packed:
        groups, dim = -(-len(chosen) // group), coordinates.shape[1]
        # A vector load that straddles two cache lines costs double.
        memory = np.zeros(groups * dim * group + 16, np.float32)
        values = memory[-memory.ctypes.data // 4 % 16 :][: groups * dim * group]
        offsets = np.full(groups * group, np.nan, np.float32)
        packed = _Packed(values.reshape(groups, dim, group), offsets)
        _pack(self._lens, coordinates, chosen, packed)
        return packed


@kernel
def _pack(lens: _Lens, coordinates: Floats, chosen: Ints, out: _Packed) -> None:
    group = out.values.shape[2]
    for i in range(len(chosen)):
        point, values, size = coordinates[chosen[i]], out.values[i // group, :, i % group], 0.0
        for axis in range(len(point)):
            value = min(max((point[axis] - lens.centre[axis]) * lens.scale, -_CLAMP), _CLAMP)
            values[axis] = value
            size += value * value if lens.metric == EUCLIDEAN else abs(value)
        out.offsets[i] = (size if lens.metric == EUCLIDEAN else 0.0) - lens.error * size


@inline
def _extend(metric: int, total: Lanes, points: Lanes, value: float) -> Lanes:
    if metric == EUCLIDEAN:
        return multiply_add(points, splat_like(points, value), total)
    return add_gap(metric, total, points - splat_like(points, value))


@inline
def _score_tile(
    metric: int, panel: Singles, tile: Singles, offsets: Lanes, lowered: Singles
) -> None:
    """Score one panel for six queries, whose sums are named so that they stay in registers."""
    a = b = c = d = e = f = splat_like(offsets, np.float32(0))
    for axis in range(len(panel)):
        points = _load_panel(panel, axis * _PANEL)
        a = _extend(metric, a, points, tile[axis, 0])
        b = _extend(metric, b, points, tile[axis, 1])
        c = _extend(metric, c, points, tile[axis, 2])
        d = _extend(metric, d, points, tile[axis, 3])
        e = _extend(metric, e, points, tile[axis, 4])
        f = _extend(metric, f, points, tile[axis, 5])
    store(lowered, 0 * _PANEL, a + offsets)
    store(lowered, 1 * _PANEL, b + offsets)
    store(lowered, 2 * _PANEL, c + offsets)
    store(lowered, 3 * _PANEL, d + offsets)
    store(lowered, 4 * _PANEL, e + offsets)
    store(lowered, 5 * _PANEL, f + offsets)


@step
def _rescore(metric: int, point: Floats, query: Floats, scores: Floats) -> None:
    """Put the double-precision score in `scores[0]`."""
    whole, lanes = len(point) - len(point) % WIDTH, splat(0.0)
    for axis in range(0, whole, WIDTH):
        lanes = add_gap(metric, lanes, load(point, axis) - load(query, axis))
    for lane in range(WIDTH):
        scores[lane] = point[whole + lane] - query[whole + lane] if whole + lane < len(point) else 0
    store(scores, 0, add_gap(metric, lanes, load(scores, 0)))
    for lane in range(1, WIDTH):
        scores[0] = (
            max(scores[0], scores[lane]) if metric == CHEBYSHEV else scores[0] + scores[lane]
        )


@kernel
def _scan(
    metric: int,
    panels: _Packed,
    heads: Ints,
    coordinates: Floats,
    tiles: _Packed,
    queries: Floats,
    shortlist: Shortlist,
    unit: float,
    limits: Singles,
    lowered: Singles,
    scores: Floats,
) -> None:
    """`limits` holds each query's bound as a lowered score. Padding is NaN and passes no test."""
    for query in range(len(queries)):
        limits[query] = shortlist.bounds[query] * unit - tiles.offsets[query] + _UNDERFLOW
    for panel in range(len(panels.values)):
        points, offsets = panels.values[panel], _load_panel(panels.offsets, panel * _PANEL)
        for tile in range(len(tiles.values)):
            # Spelled out so that each metric gets an inner loop of its own.
            if metric == EUCLIDEAN:
                _score_tile(EUCLIDEAN, points, tiles.values[tile], offsets, lowered)
            elif metric == MANHATTAN:
                _score_tile(MANHATTAN, points, tiles.values[tile], offsets, lowered)
            else:
                _score_tile(CHEBYSHEV, points, tiles.values[tile], offsets, lowered)
            for i in range(_TILE):
                query = tile * _TILE + i
                mask = _load_panel(lowered, i * _PANEL) <= splat_like(offsets, limits[query])
                while mask:
                    point = panel * _PANEL + first_bit(mask)
                    mask &= mask - 1
                    slot = heads[point]
                    _rescore(metric, coordinates[slot], queries[query], scores)
                    offer_copies(shortlist, query, scores, slot, heads[point + 1] - slot)
                    bound = shortlist.bounds[query]
                    limits[query] = bound * unit - tiles.offsets[query] + _UNDERFLOW
