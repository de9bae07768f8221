"""The kinds of coordinates that cases are made of, from easy to hard.

Each family fills a table of any integer or float dtype. Its first rows become the queries.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]
Shape = tuple[int, int]


def saturate(values: Array, dtype: DType) -> Array:
    """Convert to `dtype`. A value out of its range becomes the nearest one that it holds."""
    if dtype.kind == "f":
        top = np.longdouble(np.finfo(dtype).max)
        return np.asarray(np.clip(values.astype(np.longdouble), -top, top), dtype)
    limits = np.iinfo(dtype)
    return np.array(
        [[min(max(int(x), limits.min), limits.max) for x in row] for row in values], dtype
    )


def small_integers(rng: Generator, shape: Shape, dtype: DType) -> Array:
    """Draw small whole numbers, on which any arithmetic is exact and ties are everywhere."""
    return rng.integers(rng.choice([2, 4, 10, 50]), size=shape).astype(dtype)


def uniform(rng: Generator, shape: Shape, dtype: DType) -> Array:
    """Draw evenly spread values, so that only equal rows tie."""
    return saturate(rng.random(shape) * (1 if dtype.kind == "f" else 100), dtype)


def clusters(rng: Generator, shape: Shape, dtype: DType) -> Array:
    """Three Gaussian blobs around the origin."""
    centres = rng.normal(0, 20, (3, shape[1]))
    return saturate(centres[rng.integers(3, size=shape[0])] + rng.normal(0, 5, shape), dtype)


def large_offset(rng: Generator, shape: Shape, dtype: DType) -> Array:
    """Small differences far from the origin, as in a column of timestamps."""
    steps = rng.integers(8, size=shape).astype(dtype)
    far = rng.random(shape[1]) < rng.choice([0.5, 1])
    if dtype.kind == "f":
        digits = np.finfo(dtype).nmant
        offset = dtype.type(2) ** int(rng.integers(digits // 2, digits + 1))
    else:
        offset = dtype.type(np.iinfo(dtype).max - 8)
    steps[:, far] += offset
    return steps


def near_ties(rng: Generator, shape: Shape, dtype: DType) -> Array:
    """Signed permutations of one vector, some nudged by the last bit, seen from the origin."""
    if dtype.kind == "f":
        # Dividing in the dtype itself fills every bit of a long double too.
        vector = rng.normal(size=shape[1]).astype(dtype) / dtype.type(3)
    else:
        vector = rng.integers(1, np.iinfo(dtype).max // 2, size=shape[1], dtype=dtype)
    points = rng.permuted(np.broadcast_to(vector, shape), axis=1)
    if dtype.kind != "u":
        points *= rng.choice([-1, 1], shape).astype(dtype)
    points = _nudge_some(rng, points)
    points[0] = 0
    return points


def decimal_grid(rng: Generator, shape: Shape, dtype: DType) -> Array:
    """Tenths, which tie as written but differ as floats. In an integer dtype, whole numbers."""
    tenths = rng.integers(45, 55, size=shape).astype(dtype)
    return tenths / dtype.type(10) if dtype.kind == "f" else tenths


def large_magnitudes(rng: Generator, shape: Shape, dtype: DType) -> Array:
    """Draw distances above what programs use for infinity, whose float squares still fit."""
    if dtype.kind != "f":
        return rng.integers(np.iinfo(dtype).max, size=shape, dtype=dtype)
    top = max(1, np.finfo(dtype).maxexp // 2 - 8)
    power = int(rng.choice([min(top, 32), min(top, 56), top]))
    return np.asarray(np.ldexp(rng.uniform(-1, 1, shape).astype(dtype), power))


def extremes(rng: Generator, shape: Shape, dtype: DType) -> Array:
    """The ends of the dtype's range, where differences overflow and squares vanish."""
    if dtype.kind != "f":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return rng.choice(np.array([low, low + 1, 0, 1, high // 2, high - 1, high], dtype), shape)
    info = np.finfo(dtype)
    tiny, huge = info.smallest_normal, info.max / 4
    scales = np.array([info.smallest_subnormal, tiny, np.sqrt(tiny), 1, np.sqrt(huge), huge], dtype)
    chosen = rng.choice(scales, rng.integers(1, 4))
    points: Array = rng.choice(chosen, shape) * rng.integers(-4, 5, size=shape).astype(dtype)
    return points


def multiples(rng: Generator, shape: Shape, dtype: DType) -> Array:
    """Small multiples of a few directions. Some point the opposite way, and some are zero."""
    is_signed = dtype.kind != "u"
    directions = rng.integers(-3 if is_signed else 0, 4, size=(rng.integers(2, 7), shape[1]))
    factors = rng.integers(-2 if is_signed else 0, 8, size=(shape[0], 1))
    points: Array = directions[rng.integers(len(directions), size=shape[0])] * factors
    return points.astype(dtype)


def near_parallel(rng: Generator, shape: Shape, dtype: DType) -> Array:
    """Multiples of one vector, some nudged by the last bit, so that every cosine is nearly ±1."""
    signs = [1] if dtype.kind == "u" else [-1, 1, 1, 1]
    factors = rng.choice(np.outer(signs, range(1, 8)).ravel(), (shape[0], 1)).astype(dtype)
    if dtype.kind == "f":
        points = factors * (rng.normal(size=shape[1]).astype(dtype) / dtype.type(3))
    else:
        points = factors * rng.integers(1, np.iinfo(dtype).max // 8, size=shape[1], dtype=dtype)
    return _nudge_some(rng, points)


def unequal_lengths(rng: Generator, shape: Shape, dtype: DType) -> Array:
    """Plain directions, each at a length from anywhere in the dtype's range."""
    points = multiples(rng, shape, dtype)  # which take up to 5 bits
    rows = shape[0], 1
    if dtype.kind != "f":
        return np.asarray(points << rng.integers(8 * dtype.itemsize - 5, size=rows).astype(dtype))
    info = np.finfo(dtype)
    powers = rng.integers(info.minexp - info.nmant, info.maxexp - 5, size=rows)
    return np.asarray(np.ldexp(points, powers.astype(np.intc)))


def cancelling(rng: Generator, shape: Shape, dtype: DType) -> Array:
    """Large products that cancel or tie, so that small ones, which a sum may lose, decide."""
    bits = np.finfo(dtype).nmant if dtype.kind == "f" else 8 * dtype.itemsize - 2
    points = rng.integers(0 if dtype.kind == "u" else -2, 3, size=shape).astype(dtype)
    # The first and last columns are large: equal in about half of the rows, and else opposite.
    large = dtype.type(2**bits)
    points[:, 0] = large
    if shape[1] > 2:
        points[:, -1] = large if dtype.kind == "u" else rng.choice([large, -large], shape[0])
    return points


def small_sets(rng: Generator, shape: Shape, dtype: DType) -> Array:
    """Small integers among zeros, in rows from empty to full."""
    return _among_zeros(rng, small_integers(rng, shape, dtype))


def scattered(rng: Generator, shape: Shape, dtype: DType) -> Array:
    """Evenly spread values among zeros, in rows from empty to full."""
    return _among_zeros(rng, uniform(rng, shape, dtype))


def faint_members(rng: Generator, shape: Shape, dtype: DType) -> Array:
    """Values that a product or a narrower type turns into zero, and zeros of either sign."""
    if dtype.kind == "f":
        info = np.finfo(dtype)
        values = [info.smallest_subnormal, -info.smallest_subnormal, info.tiny, info.max, -0.0]
    else:
        bits = 8 * dtype.itemsize
        values = [2 ** (bits // 2), 2 ** (bits - 2), np.iinfo(dtype).min, 1]
    return _among_zeros(rng, rng.choice(np.array(values, dtype), shape))


def _among_zeros(rng: Generator, points: Array) -> Array:
    """Keep a share of each row's values, which may be none or all."""
    shares = rng.choice([0, 0.25, 0.5, 0.5, 0.75, 1], (len(points), 1))
    return np.where(rng.random(points.shape) < shares, points, points.dtype.type(0))


def _nudge_some(rng: Generator, points: Array) -> Array:
    """Change the last bit of one value in about every other row."""
    dtype = points.dtype
    nudged = np.nextafter(points, dtype.type(0)) if dtype.kind == "f" else points - dtype.type(1)
    return np.where(rng.random(points.shape) < 0.5 / points.shape[1], nudged, points)


Family = Callable[[Generator, Shape, DType], Array]

TIERS: dict[str, list[Family]] = {
    "small": [small_integers],
    "ordinary": [uniform, clusters],
    "hard": [large_offset, near_ties, decimal_grid, large_magnitudes, extremes],
}
OWN_TIERS: dict[str, dict[str, list[Family]]] = {
    "cosine": {
        "small": [small_integers, multiples, multiples],
        "ordinary": [uniform, clusters],
        "hard": [large_offset, near_parallel, unequal_lengths, decimal_grid, extremes],
    },
    "inner_product": {
        "small": [small_integers, multiples],
        "ordinary": [uniform, clusters],
        "hard": [cancelling, large_offset, near_parallel, unequal_lengths, decimal_grid, extremes],
    },
    "jaccard": {
        "small": [small_sets, small_sets, multiples],
        "ordinary": [scattered],
        "hard": [faint_members, faint_members, extremes],
    },
}
"""The tiers of the metrics that do not go by the gaps between coordinates."""
