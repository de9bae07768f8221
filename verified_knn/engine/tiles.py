"""Cheap lower bounds on scores, a tile of queries by a panel of points at a time.

Euclidean scores are |q|² + |x|² - 2 q·x, with the products taken in 16-bit integers. Manhattan and
Chebyshev scores are summed in single precision. Each is *lowered* by its worst error, which is
`Lens.error` times the sizes of the query and the point.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from verified_knn.engine.arrays import Floats, Ints, Singles
from verified_knn.engine.jit import CPU_FEATURES, inline, kernel
from verified_knn.engine.lanes import Lanes, add_pair_products, loader, splat_like, store, to_single
from verified_knn.engine.metrics import CHEBYSHEV, EUCLIDEAN, MANHATTAN, add_gap

# The running sums of a tile by a panel just fit the vector registers.
TILE = 6
PANEL = 32 if "+avx512bw" in CPU_FEATURES else 16
load_panel = loader(PANEL)

UNDERFLOW = 2.0**-90  # more than all that a score can lose by being tiny
_CLAMP = 2.0**50  # keeps every single-precision number finite
_LENGTH = 32_000  # of a point in 16-bit integers, so that no dot product overflows 32 bits


class Lens(NamedTuple):
    """Brings coordinates near 0 and to a size near 1."""

    metric: int
    centre: Floats
    scale: float
    error: float


class Packed(NamedTuple):
    """Points in groups that are read together. Of `pairs` and `singles`, a metric uses one."""

    pairs: NDArray[np.int32]  # (groups, d / 2, group size): two 16-bit coordinates in each item
    singles: Singles  # (groups, d, group size)
    steps: Singles  # what 1 stands for in each point's 16-bit coordinates
    offsets: Singles  # each point's own share of its lowered score; NaN for padding


def fit_lens(metric: int, sample: Floats) -> Lens:
    """Uses medians, so that an outlier blurs only its own scores."""
    dim, centre = sample.shape[1], np.median(sample, axis=0)
    spread = float(np.median(np.abs(sample - centre).max(axis=1))) or 1.0
    error = math.sqrt(dim) / 30_000 + 2.0**-18 if metric == EUCLIDEAN else (dim + 8) * 2.0**-23
    return Lens(metric, centre, 2.0 ** -math.frexp(spread)[1], error)


def pack(lens: Lens, coordinates: Floats, chosen: Ints, group: int) -> Packed:
    groups, dim = -(-len(chosen) // group), coordinates.shape[1]
    pairs, singles = ((dim + 1) // 2, 0) if lens.metric == EUCLIDEAN else (0, dim)
    packed = Packed(
        _aligned((groups, pairs, group), np.int32),
        _aligned((groups, singles, group), np.float32),
        np.zeros(groups * group, np.float32),
        np.full(groups * group, np.nan, np.float32),
    )
    _pack(lens, coordinates, chosen, np.zeros(dim + 1), packed)
    return packed


def _aligned(shape: tuple[int, int, int], dtype: type) -> Any:
    """Zeros that start on a cache line: a load that straddles two costs double."""
    memory: Any = np.zeros(math.prod(shape) + 16, dtype)
    return memory[-memory.ctypes.data // 4 % 16 :][: math.prod(shape)].reshape(shape)


@kernel
def _pack(lens: Lens, coordinates: Floats, chosen: Ints, near: Floats, out: Packed) -> None:
    dim, group = coordinates.shape[1], out.pairs.shape[2]
    for i in range(len(chosen)):
        point, size, at, lane = coordinates[chosen[i]], 0.0, i // group, i % group
        for axis in range(dim):
            near[axis] = min(max((point[axis] - lens.centre[axis]) * lens.scale, -_CLAMP), _CLAMP)
            size += near[axis] ** 2 if lens.metric == EUCLIDEAN else abs(near[axis])
        if lens.metric == EUCLIDEAN:
            out.offsets[i] = (1 - lens.error) * size
            out.steps[i] = max(math.sqrt(size), 2.0**-47) / _LENGTH
            per_step = 1.0 / out.steps[i]
            for pair in range(out.pairs.shape[1]):
                low, high = (
                    np.rint(near[2 * pair] * per_step),
                    np.rint(near[2 * pair + 1] * per_step),
                )
                out.pairs[at, pair, lane] = int(low) & 0xFFFF | int(high) << 16
        else:
            out.offsets[i] = -lens.error * size
            for axis in range(dim):
                out.singles[at, axis, lane] = near[axis]


def _summing(extend: Callable[[Lanes, Lanes, Lanes], Lanes]) -> Any:
    """The inner loop for one metric. Its six sums are named so that they stay in registers."""
    extend = inline(extend)

    @inline
    def sums(panel: Any, tile: Any) -> tuple[Lanes, ...]:
        a = b = c = d = e = f = splat_like(load_panel(panel, 0), panel.dtype.type(0))
        for axis in range(len(panel)):
            points = load_panel(panel, axis * PANEL)
            a = extend(a, points, splat_like(points, tile[axis, 0]))
            b = extend(b, points, splat_like(points, tile[axis, 1]))
            c = extend(c, points, splat_like(points, tile[axis, 2]))
            d = extend(d, points, splat_like(points, tile[axis, 3]))
            e = extend(e, points, splat_like(points, tile[axis, 4]))
            f = extend(f, points, splat_like(points, tile[axis, 5]))
        return a, b, c, d, e, f

    return sums


_dot_products = _summing(lambda total, x, q: add_pair_products(total, x, q))
_manhattan_sums = _summing(lambda total, x, q: add_gap(MANHATTAN, total, x - q))
_chebyshev_sums = _summing(lambda total, x, q: add_gap(CHEBYSHEV, total, x - q))


@inline
def score_tile(
    metric: int, panels: Packed, panel: int, tiles: Packed, tile: int, lowered: Singles
) -> None:
    """Fill `lowered` (TILE, PANEL) with the lowered scores, less each query's own offset."""
    offsets = load_panel(panels.offsets, panel * PANEL)
    if metric == EUCLIDEAN:
        steps = load_panel(panels.steps, panel * PANEL)
        dots = _dot_products(panels.pairs[panel], tiles.pairs[tile])
        for i in range(TILE):
            product = to_single(dots[i]) * steps * splat_like(steps, tiles.steps[tile * TILE + i])
            store(lowered, i * PANEL, offsets - (product + product))
        return
    if metric == MANHATTAN:
        sums = _manhattan_sums(panels.singles[panel], tiles.singles[tile])
    else:
        sums = _chebyshev_sums(panels.singles[panel], tiles.singles[tile])
    for i in range(TILE):
        store(lowered, i * PANEL, offsets + sums[i])
