"""Cheap lower bounds on scores, a tile of queries by a panel of points at a time.

In "int8" and "int16", a score is |q|² + |x|² - 2 q·x, with the product taken in whole steps, and
raised by the most that rounding to steps can have taken from it. In "float32", it is the metric's
own fold in single precision, and "float16" and "uint8" are the same for such tables. Each
is *lowered* by its worst error of rounding: `Quantizer.error` times the sizes of query and point.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import frozen

from verified_knn._runtime.arrays import Ints, Singles
from verified_knn._runtime.jit import CPU_FEATURES, inline
from verified_knn._runtime.products import add_pairs, add_quads, add_run
from verified_knn._runtime.simd import Lanes, loader, splat_item, splat_like, store, to_single
from verified_knn._runtime.specialize import CompileTime
from verified_knn.engine.filters import quantize
from verified_knn.engine.filters.quantize import (
    LENGTH,
    OFFSET,
    RESIDUAL,
    RUN_AXES,
    STEP,
    Packed,
    Quantizer,
    Scratch,
)
from verified_knn.engine.metrics.gaps import GapMetric, add_term
from verified_knn.engine.table.stored import Stored

# The running sums of a tile by a panel just fit the vector registers.
TILE = 6
PANEL = 32 if "+avx512bw" in CPU_FEATURES else 16
load_panel = loader(PANEL)
_RUN_ITEMS = RUN_AXES // 4

Sums = tuple[Lanes, ...]  # one for each query of a tile


@frozen(kw_only=True, eq=False, slots=False)
class Precision(CompileTime):
    """A way to store points and to bound their scores.

    Attributes:
        dtype: Of a training row's stored coordinate. A half is stored as its bits.
        fill: Write the chosen points, from one place among them to another, into a `Packed`.
        score_tile: From (metric, panels, panel, tiles, tile, alone, lowered): fill `lowered`
            (TILE, PANEL) with the lowered scores, less each query's own offset. With `alone`, the
            tile has one query.
    """

    name: str
    dtype: type
    fill: Callable[[Quantizer, Stored, Ints, int, int, Scratch, Packed], None]
    score_tile: Callable[[GapMetric, Packed, int, Packed, int, bool, Singles], None]

    def room_for(self, count: int, dim: int, group: int) -> tuple[Scratch, Packed]:
        """The last arguments of `fill`. Rows go in groups of `PANEL`, and queries of `TILE`."""
        with_starts = group == TILE and self.dtype is np.int8
        dtype = np.float32 if self.fill is quantize.fill_float32 and group == TILE else self.dtype
        packed = quantize.empty_packed(count, dim, group, dtype, with_starts)
        return quantize.new_scratch(dim, self.dtype), packed


def _summing(extend: Callable[[GapMetric, Lanes, Lanes, Lanes], Lanes], are_products: bool) -> Any:
    """The inner loop. Its six sums are named so that they stay in registers."""
    extend = inline(extend)
    read: Any = load_panel if are_products else inline(lambda it, at: to_single(load_panel(it, at)))

    @inline
    def sums(
        metric: GapMetric, panel: Any, tile: Any, first: int, stop: int, alone: bool, start: Sums
    ) -> Sums:
        a, b, c, d, e, f = start
        if alone:
            for item in range(first, stop):
                # One query waits for memory, and pixels or counts are mostly at the centre.
                if are_products and tile[np.uint64(item), 0] == 0:
                    continue
                x = read(panel, item * PANEL)
                a = extend(metric, a, x, splat_item(x, tile, item * TILE))
            return a, b, c, d, e, f
        for item in range(first, stop):
            x, at = read(panel, item * PANEL), item * TILE
            a = extend(metric, a, x, splat_item(x, tile, at))
            b = extend(metric, b, x, splat_item(x, tile, at + 1))
            c = extend(metric, c, x, splat_item(x, tile, at + 2))
            d = extend(metric, d, x, splat_item(x, tile, at + 3))
            e = extend(metric, e, x, splat_item(x, tile, at + 4))
            f = extend(metric, f, x, splat_item(x, tile, at + 5))
        return a, b, c, d, e, f

    return sums


_quad_sums = _summing(lambda metric, run, x, q: add_quads(run, x, q), are_products=True)
_pair_sums = _summing(lambda metric, total, x, q: add_pairs(total, x, q), are_products=True)
_folded_terms = _summing(
    lambda metric, total, x, q: add_term(metric, total, x - q), are_products=False
)


@inline
def _score_int8(
    metric: GapMetric,
    panels: Packed,
    panel: int,
    tiles: Packed,
    tile: int,
    alone: bool,
    lowered: Singles,
) -> None:
    points, queries, starts = panels.items[panel], tiles.items[tile], tiles.starts[tile]
    zero = a = b = c = d = e = f = splat_like(load_panel(points, 0), np.int32(0))
    for run in range(len(starts)):
        first, at = run * _RUN_ITEMS, run * TILE
        start = (
            splat_item(zero, starts, at),
            splat_item(zero, starts, at + 1),
            splat_item(zero, starts, at + 2),
            splat_item(zero, starts, at + 3),
            splat_item(zero, starts, at + 4),
            splat_item(zero, starts, at + 5),
        )
        stop = min(first + _RUN_ITEMS, len(points))
        runs = _quad_sums(metric, points, queries, first, stop, alone, start)
        a, b, c = add_run(a, runs[0]), add_run(b, runs[1]), add_run(c, runs[2])
        d, e, f = add_run(d, runs[3]), add_run(e, runs[4]), add_run(f, runs[5])
    dots, at, stride = (a, b, c, d, e, f), panel * PANEL, panels.facts.shape[1]
    offsets = load_panel(panels.facts, OFFSET * stride + at)
    steps = load_panel(panels.facts, STEP * stride + at)
    lengths = load_panel(panels.facts, LENGTH * stride + at)
    residuals = load_panel(panels.facts, RESIDUAL * stride + at)
    for i in range(TILE):
        query = tile * TILE + i
        near = to_single(dots[i]) * steps * splat_like(steps, tiles.facts[STEP, query])
        by_point = residuals * splat_like(steps, tiles.facts[LENGTH, query])
        product = near + (by_point + lengths * splat_like(steps, tiles.facts[RESIDUAL, query]))
        store(lowered, i * PANEL, offsets - (product + product))
        if alone:
            break


@inline
def _score_int16(
    metric: GapMetric,
    panels: Packed,
    panel: int,
    tiles: Packed,
    tile: int,
    alone: bool,
    lowered: Singles,
) -> None:
    at, stride = panel * PANEL, panels.facts.shape[1]
    offsets = load_panel(panels.facts, OFFSET * stride + at)
    steps = load_panel(panels.facts, STEP * stride + at)
    points, queries = panels.items[panel], tiles.items[tile]
    s = splat_like(load_panel(points, 0), np.int32(panels.slack))
    dots = _pair_sums(metric, points, queries, 0, len(points), alone, (s, s, s, s, s, s))
    for i in range(TILE):
        product = to_single(dots[i]) * steps * splat_like(steps, tiles.facts[STEP, tile * TILE + i])
        store(lowered, i * PANEL, offsets - (product + product))
        if alone:
            break


@inline
def _score_float32(
    metric: GapMetric,
    panels: Packed,
    panel: int,
    tiles: Packed,
    tile: int,
    alone: bool,
    lowered: Singles,
) -> None:
    offsets = load_panel(panels.facts, OFFSET * panels.facts.shape[1] + panel * PANEL)
    points, queries, z = panels.items[panel], tiles.items[tile], splat_like(offsets, 0.0)
    sums = _folded_terms(metric, points, queries, 0, len(points), alone, (z, z, z, z, z, z))
    for i in range(TILE):
        store(lowered, i * PANEL, offsets + sums[i])
        if alone:
            break


PRECISIONS = {
    name: Precision(name=name, dtype=dtype, fill=fill, score_tile=score_tile)
    for name, dtype, fill, score_tile in [
        ("int8", np.int8, quantize.fill_int8, _score_int8),
        ("int16", np.int16, quantize.fill_int16, _score_int16),
        ("float32", np.float32, quantize.fill_float32, _score_float32),
        ("float16", np.uint16, quantize.fill_float32, _score_float32),
        ("uint8", np.uint8, quantize.fill_float32, _score_float32),
    ]
}
