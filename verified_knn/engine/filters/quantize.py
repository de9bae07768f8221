"""Store points in few bits, with what is needed to bound the error of that.

tiles.py turns two such points into a *lowered* score, which is never above the true one.

Points are centred on the column medians, scaled by a power of two and clamped. In 16 bits, a point
is stored in whole steps of its norm over `INT16_LENGTH`, so the main error goes with |x| |q| and
stays small beside the score of a distant query. The bounds hold for any centre.

In 8 bits, x is a steps of s and q is b steps of t, and each keeps its *residual*, e(x) = |x - sa|.
By the Cauchy-Schwarz inequality, x·q ≤ st a·b + e(x) (|q| + e(q)) + (|x| + e(x)) e(q). The step
must meet `INT8_LENGTH` and `INT8_PAIR` to within 0.01 of a step, which is tested and not proved.
"""

import math
from typing import NamedTuple

import numpy as np

from verified_knn._runtime.arrays import (
    Array,
    Floats,
    Ints,
    Singles,
    SmallInts,
    aligned_empty,
)
from verified_knn._runtime.jit import inline, kernel
from verified_knn._runtime.products import BIAS, run_start
from verified_knn._runtime.simd import (
    WIDTH,
    absolute,
    largest,
    load,
    load_first,
    maximum,
    minimum,
    nearest_whole,
    splat,
    store,
    store_whole,
    sum_of,
    where,
)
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
from verified_knn.engine.metrics.gaps import GapMetric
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
    """For one point. `wholes` and `items` are one piece of memory."""

    near: Floats
    wholes: Array
    items: SmallInts


def fit_quantizer(metric: GapMetric, sample: Floats) -> Quantizer:
    """Uses medians, so that an outlier loosens only its own bounds."""
    centre = np.sort(sample, axis=0)[len(sample) // 2].copy()
    spread = float(np.sort(np.abs(sample - centre).max(axis=1))[len(sample) // 2]) or 1.0
    # Equal numbers stay equal in single precision, so rounding can only lower a count of columns.
    error = [0.0, float32_error(len(centre)), INT16_ERROR][metric.gap_power]
    return Quantizer(centre, 2.0 ** -math.frexp(spread)[1], error)


def lossless_quantizer(quantizer: Quantizer, table: Array, dtype: type) -> Quantizer:
    """One under which a table of bytes fits unsigned bytes, or a table of halves is still one."""
    centre = table.min(axis=0) if dtype is np.uint8 else np.zeros(table.shape[1])
    return quantizer._replace(centre=centre.astype(np.float64), scale=1.0)


def empty_packed(count: int, dim: int, group: int, dtype: type, with_starts: bool) -> Packed:
    groups, per_item = -(-count // group), _PER_ITEM.get(dtype, 1)
    facts = np.zeros((5, groups * group), np.float32)
    facts[OFFSET, count:] = np.nan
    shape = groups, -(-dim // per_item), group
    # Queries are read an item at a time. Only the last group may be left partly unfilled.
    kind = dtype if per_item == 1 else np.int32
    items: Array = np.empty(shape, kind) if group % WIDTH else aligned_empty(shape, kind)
    items[-1:] = 0
    starts = np.zeros((groups * with_starts, -(-dim // RUN_AXES), group), np.int32)
    return Packed(items, facts, starts, int16_slack(dim))


def new_scratch(dim: int, dtype: type) -> Scratch:
    items = np.empty(dim + RUN_AXES, np.int32)
    return Scratch(np.zeros(dim + RUN_AXES + WIDTH), items.view(dtype), items)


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
    """A point's squared norm, and about the finest step at which no sum of bytes overflows."""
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
    """The bits of a half that has this value, since numba has no such type."""
    size, sign = abs(value), (value < 0) << 15
    if size < 2.0**-14:
        return sign | int(size * 2.0**24)
    return sign | (int(np.float32(size).view(np.int32)) >> 13) - ((127 - 15) << 10)
