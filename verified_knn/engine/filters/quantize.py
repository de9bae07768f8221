"""Cheap lower bounds on scores, a tile of queries by a panel of points at a time.

In "int16", a score is |q|² + |x|² - 2 q·x, with the products taken in 16-bit integers. In
"float32", it is the metric's own fold in single precision. Each is *lowered* by its worst error,
which is `Quantizer.error` times the sizes of the query and the point. In "int16" the product is
also raised by a slack, which covers the rounding to 16 bits.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from verified_knn.engine.error_bounds import (
    INT16_LENGTH,
    INT16_SMALLEST_NORM,
    QUANTIZED_CLAMP,
    int16_slack,
)
from verified_knn.engine.filters.stored import Stored, read
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Array, Floats, Ints, Singles
from verified_knn.engine.runtime.interrupts import WORK_A_CALL
from verified_knn.engine.runtime.jit import CPU_FEATURES, ZERO, inline, kernel
from verified_knn.engine.runtime.simd import (
    WIDTH,
    Lanes,
    add_pair_products,
    load,
    loader,
    splat,
    splat_like,
    store,
    sum_of,
    to_single,
)
from verified_knn.engine.runtime.specialize import CompileTime

# The running sums of a tile by a panel just fit the vector registers.
TILE = 6
PANEL = 32 if "+avx512bw" in CPU_FEATURES else 16
load_panel = loader(PANEL)


class Quantizer(NamedTuple):
    """Brings coordinates near 0 and to a size near 1."""

    centre: Floats
    scale: float
    error: float


class Packed(NamedTuple):
    """Points in groups that are read together."""

    items: Array  # (groups, items in a point, group size), of 32 bits each
    steps: Singles  # what 1 stands for in each point's 16-bit coordinates
    offsets: Singles  # each point's own share of its lowered score; NaN for padding
    errors: Singles  # by how much that share was lowered
    slack: int  # what is added to a dot product of steps


@frozen(kw_only=True, eq=False, slots=False)
class Precision(CompileTime):
    """A way to store points and to bound their scores.

    Attributes:
        per_item: How many coordinates one item of `dtype` holds.
        fill: Write the chosen points into a `Packed`.
        score_tile: From (metric, panels, panel, tiles, tile, alone, lowered): fill `lowered`
            (TILE, PANEL) with the lowered scores, less each query's own offset. With `alone`, the
            tile has one query.
    """

    name: str
    dtype: type
    per_item: int
    fill: Callable[[Quantizer, Stored, Ints, Floats, Array, Array, Packed], None]
    score_tile: Callable[[GapMetric, Packed, int, Packed, int, bool, Singles], None]

    def pack(self, quantizer: Quantizer, stored: Stored, chosen: Ints, group: int) -> Packed:
        groups, padded = -(-len(chosen) // group), stored.dim + WIDTH
        steps, offsets, errors = np.zeros((3, groups * group), np.float32)
        offsets[len(chosen) :] = np.nan
        items = _aligned((groups, -(-stored.dim // self.per_item), group), self.dtype)
        packed, pairs = (
            Packed(items, steps, offsets, errors, int16_slack(stored.dim)),
            np.empty(padded, np.int32),
        )
        scratch = np.zeros((2, padded)), pairs.view(np.int16), pairs
        step = group * (WORK_A_CALL // (16 * group * padded) + 1)
        for at in range(0, len(chosen), step):
            rest = Packed(items[at // group :], steps[at:], offsets[at:], errors[at:], packed.slack)
            self.fill(quantizer, stored, chosen[at : at + step], *scratch, rest)
        return packed


def fit_quantizer(metric: GapMetric, sample: Floats) -> Quantizer:
    """Uses medians, so that an outlier loosens only its own bounds."""
    centre = np.median(sample, axis=0)
    spread = float(np.median(np.abs(sample - centre).max(axis=1))) or 1.0
    return Quantizer(centre, 2.0 ** -math.frexp(spread)[1], metric.precision_error(len(centre)))


def _aligned(shape: tuple[int, int, int], dtype: type) -> Any:
    """Zeros that start on a cache line: a load that straddles two costs double."""
    memory: Any = np.zeros(math.prod(shape) + 16, dtype)
    return memory[-memory.ctypes.data // 4 % 16 :][: math.prod(shape)].reshape(shape)


@inline
def _centre(quantizer: Quantizer, stored: Stored, row: int, scratch: Floats) -> None:
    """Write a row's point, brought near 0, over the zeros of `scratch[1]`."""
    (point,), near, (centre, scale, _) = read(stored, row, scratch[0]), scratch[1], quantizer
    for axis in range(len(point)):
        value = (point[axis] - centre[axis]) * scale
        value = value if value > -QUANTIZED_CLAMP else -QUANTIZED_CLAMP
        near[axis] = value if value < QUANTIZED_CLAMP else QUANTIZED_CLAMP


@kernel
def _fill_int16(
    quantizer: Quantizer,
    stored: Stored,
    chosen: Ints,
    scratch: Floats,
    halves: Array,
    pairs: Array,
    out: Packed,
) -> None:
    """`halves` and `pairs` are one piece of memory."""
    group = out.items.shape[2]
    for i in range(len(chosen)):
        _centre(quantizer, stored, chosen[i], scratch)
        near, squares = scratch[1], splat(0.0)
        for axis in range(0, stored.dim, WIDTH):
            squares = squares + load(near, axis) * load(near, axis)
        size = sum_of(squares)
        out.offsets[i], out.errors[i] = (1 - quantizer.error) * size, quantizer.error * size
        out.steps[i] = max(math.sqrt(size), INT16_SMALLEST_NORM) / INT16_LENGTH
        per_step, items, lane = 1.0 / out.steps[i], out.items[i // group], np.uint64(i % group)
        for axis in range(len(near)):
            halves[axis] = np.int32(np.rint(near[axis] * per_step))
        for pair in range(len(items)):
            items[pair, lane] = pairs[pair]


@kernel
def _fill_float32(
    quantizer: Quantizer,
    stored: Stored,
    chosen: Ints,
    scratch: Floats,
    halves: Array,
    pairs: Array,
    out: Packed,
) -> None:
    group = out.items.shape[2]
    for i in range(len(chosen)):
        _centre(quantizer, stored, chosen[i], scratch)
        near, size = scratch[1], 0.0
        for axis in range(stored.dim):
            out.items[i // group, axis, i % group] = near[axis]
            size += abs(near[axis])
        out.offsets[i], out.errors[i] = -quantizer.error * size, quantizer.error * size


def _summing(extend: Callable[[GapMetric, Lanes, Lanes, Lanes], Lanes]) -> Any:
    """The inner loop. Its six sums are named so that they stay in registers."""
    extend = inline(extend)

    @inline
    def sums(
        metric: GapMetric, panel: Any, tile: Any, alone: bool, start: int
    ) -> tuple[Lanes, ...]:
        a = b = c = d = e = f = splat_like(load_panel(panel, 0), panel.dtype.type(start))
        if alone:
            for axis in range(len(panel)):
                points = load_panel(panel, axis * PANEL)
                a = extend(metric, a, points, splat_like(points, tile[axis, 0]))
            return a, b, c, d, e, f
        for axis in range(len(panel)):
            points = load_panel(panel, axis * PANEL)
            a = extend(metric, a, points, splat_like(points, tile[axis, 0]))
            b = extend(metric, b, points, splat_like(points, tile[axis, 1]))
            c = extend(metric, c, points, splat_like(points, tile[axis, 2]))
            d = extend(metric, d, points, splat_like(points, tile[axis, 3]))
            e = extend(metric, e, points, splat_like(points, tile[axis, 4]))
            f = extend(metric, f, points, splat_like(points, tile[axis, 5]))
        return a, b, c, d, e, f

    return sums


_dot_products = _summing(lambda metric, total, x, q: add_pair_products(total, x, q))
_folded_terms = _summing(lambda metric, total, x, q: metric.fold.add(total, metric.term(x - q)))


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
    offsets = load_panel(panels.offsets, panel * PANEL)
    steps = load_panel(panels.steps, panel * PANEL)
    dots = _dot_products(metric, panels.items[panel], tiles.items[tile], alone, panels.slack)
    for i in range(TILE):
        product = to_single(dots[i]) * steps * splat_like(steps, tiles.steps[tile * TILE + i])
        store(lowered, i * PANEL, offsets - (product + product))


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
    offsets = load_panel(panels.offsets, panel * PANEL)
    sums = _folded_terms(metric, panels.items[panel], tiles.items[tile], alone, ZERO)
    for i in range(TILE):
        store(lowered, i * PANEL, offsets + sums[i])


PRECISIONS = {
    "int16": Precision(
        name="int16", dtype=np.int32, per_item=2, fill=_fill_int16, score_tile=_score_int16
    ),
    "float32": Precision(
        name="float32", dtype=np.float32, per_item=1, fill=_fill_float32, score_tile=_score_float32
    ),
}
