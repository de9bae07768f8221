"""Store points in few bits, and bound from below the scores of a tile of queries by a panel.

Points are centred on the column medians, scaled by a power of two and clamped. The bounds hold for
any centre. A score is *lowered* by its worst error of rounding, `Quantizer.error` times the sizes
of query and point, so that it is never above the true one.

In "float32", the score is the metric's own fold in single precision, and "float16" and "uint8" are
the same for such tables. In "int8" and "int16" it is |q|² + |x|² - 2 q·x, with the product taken in
whole steps, and raised by the most that rounding to steps can have taken from it.

In 16 bits, a step is the point's norm over `INT16_LENGTH`, so the main error goes with |x| |q| and
stays small beside the score of a distant query.

In 8 bits, x is a steps of s and q is b steps of t, and each keeps its *residual*, e(x) = |x - sa|.
By the Cauchy-Schwarz inequality, x·q ≤ st a·b + e(x) (|q| + e(q)) + (|x| + e(x)) e(q). The step
must meet `INT8_LENGTH` and `INT8_PAIR` to within 0.01 of a step, which is tested and not proved.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from verified_knn._runtime.arrays import Array, Floats, Ints, Singles, SmallInts, aligned_empty
from verified_knn._runtime.jit import CPU_FEATURES, inline, kernel
from verified_knn._runtime.products import BIAS, add_pairs, add_quads, add_run, run_start
from verified_knn._runtime.simd import (
    WIDTH,
    Lanes,
    absolute,
    largest,
    load,
    load_first,
    loader,
    maximum,
    minimum,
    nearest_whole,
    splat,
    splat_item,
    splat_like,
    store,
    store_whole,
    sum_of,
    to_single,
    where,
)
from verified_knn._runtime.specialize import CompileTime
from verified_knn.engine.error_bounds import (
    INT8_FLOOR,
    INT8_LENGTH,
    INT8_PAIR,
    INT8_ROOM,
    INT8_RUN,
    INT16_ERROR,
    INT16_LENGTH,
    INT16_SMALLEST_NORM,
    QUANTIZED_CLAMP,
    float32_error,
    int16_slack,
)
from verified_knn.engine.metrics import GapMetric, add_term
from verified_knn.engine.table.stored import Stored, coordinates_at, fetch

# What is known of each point, as the rows of `Packed.facts`.
OFFSET = 0  # its own share of a lowered score; NaN for padding
ERROR = 1  # by how much that share was lowered
STEP = 2  # what 1 stands for in its whole coordinates
# Rounding to steps moves a dot product by at most each point's residual times the other's length.
LENGTH, RESIDUAL = 3, 4

RUN_AXES = 2 * INT8_RUN  # the first two bytes of these quads are one run, and the last two another
_FIRST_HALF = 0b00110011
_PER_ITEM: dict[type, int] = {np.int8: 4, np.int16: 2}  # coordinates that share 32 bits
# The running sums of a tile by a panel just fit the vector registers.
TILE = 6
PANEL = 32 if "+avx512bw" in CPU_FEATURES else 16
load_panel = loader(PANEL)
_RUN_ITEMS = RUN_AXES // 4

Sums = tuple[Lanes, ...]  # one for each query of a tile


class Quantizer(NamedTuple):
    """Brings coordinates near 0 and to a size near 1."""

    centre: Floats
    scale: float
    error: float


class Packed(NamedTuple):
    """Points in groups that are read together."""

    items: Array  # (groups, items in a point, group size)
    facts: Singles  # (5, points)
    starts: SmallInts  # for queries in 8 bits, (groups, runs, group size): each `run_start`
    slack: int  # in 16 bits, what is added to a dot product of steps


class Scratch(NamedTuple):
    """Working memory for packing one point. `wholes` and `items` are two views of one array."""

    near: Floats
    wholes: Array
    items: SmallInts


def fit_quantizer(metric: GapMetric, sample: Floats) -> Quantizer:
    """Fit a quantizer to a sample by medians, so that an outlier loosens only its own bounds."""
    centre = np.sort(sample, axis=0)[len(sample) // 2].copy()
    spread = float(np.sort(np.abs(sample - centre).max(axis=1))[len(sample) // 2]) or 1.0
    # Equal numbers stay equal in single precision, so rounding can only lower a count of columns.
    error = [0.0, float32_error(len(centre)), INT16_ERROR][metric.gap_power]
    return Quantizer(centre, 2.0 ** -math.frexp(spread)[1], error)


def lossless_quantizer(quantizer: Quantizer, table: Array, dtype: type) -> Quantizer:
    """Return a quantizer under which bytes fit unsigned bytes, and halves stay as they are."""
    centre = table.min(axis=0) if dtype is np.uint8 else np.zeros(table.shape[1])
    return quantizer._replace(centre=centre.astype(np.float64), scale=1.0)


@inline
def centre_point(quantizer: Quantizer, stored: Stored, chosen: Ints, i: int, near: Floats) -> None:
    """Write a point, brought near 0, into `near`, which is 0 beyond it."""
    (centre, scale, _), row, clamp = quantizer, chosen[i], splat(QUANTIZED_CLAMP)
    soon, dim = chosen[i + (i + 1 < len(chosen))] * stored.width, len(centre)
    for axis in range(0, dim, WIDTH):
        fetch(stored, soon + axis)
        gaps = coordinates_at(stored, row, axis) - load_first(centre, axis, dim - axis)
        store(near, axis, minimum(maximum(gaps * splat(scale), splat(0.0) - clamp), clamp))


@inline
def _finish(quantizer: Quantizer, size: float, scratch: Scratch, i: int, out: Packed) -> None:
    """Store a point's whole coordinates, and its offset, from its squared norm."""
    out.facts[OFFSET, i], out.facts[ERROR, i] = (1 - quantizer.error) * size, quantizer.error * size
    group, lane = divmod(np.uint64(i), np.uint64(out.items.shape[2]))
    for item in range(out.items.shape[1]):
        out.items[group, item, lane] = scratch.items[item]


@kernel
def fill_int8(
    quantizer: Quantizer,
    stored: Stored,
    chosen: Ints,
    start: int,
    stop: int,
    scratch: Scratch,
    out: Packed,
) -> None:
    near, zero, group = scratch.near, splat(0.0), out.items.shape[2]
    bias = zero if len(out.starts) else splat(float(BIAS))
    for i in range(start, stop):
        centre_point(quantizer, stored, chosen, i, near)
        size, step = _size_and_step(near, len(quantizer.centre))
        out.facts[STEP, i] = step
        steps, per_step = splat(np.float64(out.facts[STEP, i])), splat(1.0 / out.facts[STEP, i])
        misses = zero
        for run in range(out.starts.shape[1]):
            sums = zero
            for axis in range(run * RUN_AXES, (run + 1) * RUN_AXES, WIDTH):
                whole = nearest_whole(load(near, axis) * per_step)
                miss = load(near, axis) - steps * whole
                sums, misses = sums + whole, misses + miss * miss
                store_whole(scratch.wholes, axis, whole + bias)
            if len(out.starts):
                first = sum_of(where(_FIRST_HALF, sums, zero))
                start_of_run = run_start(int(first), int(sum_of(sums) - first))
                out.starts[i // group, run, i % group] = start_of_run
        residual = math.sqrt(sum_of(misses))
        out.facts[RESIDUAL, i] = INT8_ROOM * residual + INT8_FLOOR
        out.facts[LENGTH, i] = math.sqrt(size) + residual + INT8_FLOOR
        _finish(quantizer, size, scratch, i, out)


@inline
def _size_and_step(near: Floats, dim: int) -> tuple[float, float]:
    """Return a point's squared norm, and about the finest step at which no byte sum overflows."""
    zero = sizes = runs = pairs = tops = splat(0.0)
    for run in range(0, dim, RUN_AXES):
        squares = zero
        for axis in range(run, run + RUN_AXES, WIDTH):
            x = absolute(load(near, axis))
            squares, tops = squares + x * x, maximum(tops, x)
            pairs = maximum(pairs, x + absolute(load(near, axis + 1)))
        sizes = sizes + squares
        for half in (_FIRST_HALF, ~_FIRST_HALF):
            runs = maximum(runs, splat(sum_of(where(half, squares, zero))))
    by_pairs = splat(largest(where(0b01010101, pairs, zero)) / INT8_PAIR)
    step = largest(maximum(splat(math.sqrt(largest(runs)) / INT8_LENGTH), by_pairs))
    if step <= INT8_FLOOR:
        return sum_of(sizes), INT8_FLOOR
    # With its largest coordinate a whole number of steps, a point of 0s and 1s has no residual.
    return sum_of(sizes), largest(tops) / np.floor(largest(tops) / step)


@kernel
def fill_int16(
    quantizer: Quantizer,
    stored: Stored,
    chosen: Ints,
    start: int,
    stop: int,
    scratch: Scratch,
    out: Packed,
) -> None:
    near = scratch.near
    for i in range(start, stop):
        centre_point(quantizer, stored, chosen, i, near)
        squares = splat(0.0)
        for axis in range(0, len(quantizer.centre), WIDTH):
            squares = squares + load(near, axis) * load(near, axis)
        size = sum_of(squares)
        out.facts[STEP, i] = max(math.sqrt(size), INT16_SMALLEST_NORM) / INT16_LENGTH
        step = out.facts[STEP, i]
        out.facts[LENGTH, i], out.facts[RESIDUAL, i] = step, step * out.slack / 2
        for axis in range(0, len(quantizer.centre), WIDTH):
            store_whole(scratch.wholes, axis, nearest_whole(load(near, axis) * splat(1.0 / step)))
        _finish(quantizer, size, scratch, i, out)


@kernel
def fill_float32(
    quantizer: Quantizer,
    stored: Stored,
    chosen: Ints,
    start: int,
    stop: int,
    scratch: Scratch,
    out: Packed,
) -> None:
    near, group = scratch.near, out.items.shape[2]
    for i in range(start, stop):
        centre_point(quantizer, stored, chosen, i, near)
        sizes, items, lane = splat(0.0), out.items[i // group], np.uint64(i % group)
        for axis in range(0, len(quantizer.centre), WIDTH):
            sizes = sizes + absolute(load(near, axis))
        for axis in range(len(quantizer.centre)):
            items[axis, lane] = _half_bits(near[axis]) if items.itemsize == 2 else near[axis]
        error = quantizer.error * sum_of(sizes)
        out.facts[OFFSET, i], out.facts[ERROR, i] = -error, error


@inline
def _half_bits(value: float) -> int:
    """Return the bits of the half that has this value, since numba has no such type."""
    size, sign = abs(value), (value < 0) << 15
    if size < 2.0**-14:
        return sign | int(size * 2.0**24)
    return sign | (int(np.float32(size).view(np.int32)) >> 13) - ((127 - 15) << 10)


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
        """Allocate the last arguments of `fill`. Rows go by the `PANEL`, queries by the `TILE`."""
        groups, per_item = -(-count // group), _PER_ITEM.get(self.dtype, 1)
        facts = np.zeros((5, groups * group), np.float32)
        facts[OFFSET, count:] = np.nan
        shape, are_queries = (groups, -(-dim // per_item), group), group == TILE
        # Queries are read an item at a time. Only the last group may be left partly unfilled.
        kind: type = np.int32 if per_item > 1 else np.float32 if are_queries else self.dtype
        items: Array = np.empty(shape, kind) if group % WIDTH else aligned_empty(shape, kind)
        items[-1:] = 0
        with_starts = are_queries and self.dtype is np.int8
        starts = np.zeros((groups * with_starts, -(-dim // RUN_AXES), group), np.int32)
        wholes = np.empty(dim + RUN_AXES, np.int32)
        scratch = Scratch(np.zeros(dim + RUN_AXES + WIDTH), wholes.view(self.dtype), wholes)
        return scratch, Packed(items, facts, starts, int16_slack(dim))


def _summing(extend: Callable[[GapMetric, Lanes, Lanes, Lanes], Lanes], are_products: bool) -> Any:
    """Make a tile's inner loop. Its six sums are named so that they stay in registers."""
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
        ("int8", np.int8, fill_int8, _score_int8),
        ("int16", np.int16, fill_int16, _score_int16),
        ("float32", np.float32, fill_float32, _score_float32),
        ("float16", np.uint16, fill_float32, _score_float32),
        ("uint8", np.uint8, fill_float32, _score_float32),
    ]
}
