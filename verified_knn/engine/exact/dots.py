"""Dot products for the cosine, in two or three doubles, or exactly in an expansion.

Here a *norm* is a row's dot product with itself.
"""

import math

import numpy as np

from verified_knn.engine.filters.candidates import Candidates
from verified_knn.engine.filters.stored import AHEAD, StoredPoints
from verified_knn.engine.runtime.arrays import Array, Floats, Ints
from verified_knn.engine.runtime.error_free import (
    add_double_double,
    grow,
    two_product,
    two_sum,
)
from verified_knn.engine.runtime.jit import ZERO, inline, kernel, step
from verified_knn.engine.runtime.simd import (
    WIDTH,
    Lanes,
    absolute,
    fma,
    load,
    load_first,
    prefetch_to_read,
    splat,
    store,
    sum_of,
    to_double,
)

# The parts of a dot product. With no error, the first three add up to it exactly.
HIGH, LOW, REST, ERROR, PARTS = range(5)
_UNTRACKED = math.inf  # in place of the error, where nothing has measured it
_TOO_LONG = -1.0  # in place of the error, where `refine` could not make it 0
_FEWEST_TO_ANCHOR = 32  # columns


def norms_of(coordinates: Floats, starts: Ints) -> Floats:
    norms = np.empty((len(starts) - 1, PARTS))
    _write_norms(coordinates, starts, norms, np.empty(3 * WIDTH))
    return norms


def to_unit_length(norms: Floats) -> Floats:
    """The factor that gives each row a norm near 1. It is 1 for a zero row."""
    return np.asarray(1 / np.sqrt(np.maximum(norms[:, HIGH], 1)))


def unknown_dots(count: int) -> Floats:
    dots = np.zeros((count, PARTS))
    dots[:, ERROR] = _UNTRACKED
    return dots


def anchored_dots(
    points: StoredPoints,
    point_norms: Floats,
    queries: Floats,
    query_norms: Floats,
    candidates: Candidates,
) -> Floats | None:
    """A quicker way to each candidate's dot product, which suits wide rows."""
    (stored, rows, _), slots = points, candidates.slots[: candidates.starts[-1] + WIDTH]
    if stored.dim < _FEWEST_TO_ANCHOR:
        return None
    dots, both = np.empty((len(slots), PARTS)), (point_norms, queries, query_norms)
    for turn in points.turns(slots):
        _write_anchored_dots(stored.table, stored.factors, rows, *both, candidates, turn, dots)
    return dots


@step
def write_dot(x: Floats, q: Floats, out: Floats, scratch: Floats) -> None:
    whole = len(x) - len(x) % WIDTH
    zero = highs = lows = errors = splat(0.0)
    for axis in range(0, whole, WIDTH):
        a, b = load(x, axis), load(q, axis)
        product = a * b
        lost = fma(a, b, zero - product)
        highs, lows, errors = add_double_double(highs, lows, product, lost, errors)
    store(scratch, 0, highs)
    store(scratch, WIDTH, lows)
    high, low, error = 0.0, 0.0, sum_of(errors)
    for lane in range(min(WIDTH, whole)):
        high, low, error = add_double_double(high, low, scratch[lane], scratch[WIDTH + lane], error)
    for axis in range(whole, len(x)):
        product, lost = two_product(x[axis], q[axis])
        high, low, error = add_double_double(high, low, product, lost, error)
    out[HIGH], out[LOW] = two_sum(high, low)
    out[REST], out[ERROR] = 0.0, error


@step
def refine(x: Floats, q: Floats, out: Floats, scratch: Floats) -> None:
    """`write_dot` in three doubles, which hold it exactly unless the cells differ much in size."""
    zero = highs = lows = rests = errors = splat(0.0)
    for axis in range(0, len(x), WIDTH):
        a, b = load_first(x, axis, len(x) - axis), load_first(q, axis, len(x) - axis)
        product = a * b
        lost = fma(a, b, zero - product)
        highs, lows, rests, errors = _add_triple(highs, lows, rests, product, lost, errors)
    store(scratch, 0, highs)
    store(scratch, WIDTH, lows)
    store(scratch, 2 * WIDTH, rests)
    high, low, rest, error = 0.0, 0.0, 0.0, sum_of(errors)
    for lane in range(min(WIDTH, len(x))):
        term, term_low = scratch[lane], scratch[WIDTH + lane]
        high, low, rest, error = _add_triple(high, low, rest, term, term_low, error)
        rest, left = two_sum(rest, scratch[2 * WIDTH + lane])
        error += abs(left)
    for _ in range(3):  # so that equal sums nearly always have equal parts
        high, low = two_sum(high, low)
        low, rest = two_sum(low, rest)
    out[HIGH], out[LOW], out[REST], out[ERROR] = high, low, rest, _TOO_LONG if error else 0.0


@inline
def _add_triple(
    high: Lanes, low: Lanes, rest: Lanes, term: Lanes, term_low: Lanes, error: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """`add_double_double`, with a third part."""
    high, carry = two_sum(high, term)
    low, a = two_sum(low, carry)
    low, b = two_sum(low, term_low)
    rest, lost = two_sum(rest, a)
    rest, also_lost = two_sum(rest, b)
    return high, low, rest, error + (absolute(lost) + absolute(also_lost))


@step
def expand(dot: Floats, x: Floats, q: Floats, terms: Floats) -> int:
    """Write the exact dot product, which `dot` may already hold, and return its size."""
    if dot[ERROR] > 0:
        refine(x, q, dot, terms)
    size = ZERO
    if dot[ERROR] == 0:
        for part in (REST, LOW, HIGH):
            size = grow(terms, size, dot[part])
        return size
    for axis in range(len(x)):
        product, lost = two_product(x[axis], q[axis])
        size = grow(terms, grow(terms, size, lost), product)
    return size


@inline
def are_surely_equal(a: Floats, b: Floats) -> bool:
    is_same = a[HIGH] == b[HIGH] and a[LOW] == b[LOW] and a[REST] == b[REST]
    return bool(is_same and a[ERROR] == 0 == b[ERROR])


@kernel
def _write_anchored_dots(
    table: Array,
    factors: Floats,
    rows: Ints,
    point_norms: Floats,
    queries: Floats,
    query_norms: Floats,
    candidates: Candidates,
    turn: Ints,
    dots: Floats,
) -> None:
    """`write_dot` in the manner of anchored.py, from the product of the two norms.

    No partial sum is larger than the root of that product, so each lane stays within 3 to 5 times
    the root. The result is right to (columns + 12)² u² times the root.
    """
    dim = table.shape[1]
    for i in range(len(turn) - AHEAD):
        slot, owner, dot = candidates.slots[turn[i]], candidates.owners[turn[i]], dots[turn[i]]
        x, q = table[rows[slot]], queries[owner]
        soon = table[rows[candidates.slots[turn[i + AHEAD]]]]
        factor = factors[rows[slot]] if len(factors) else 1.0  # a power of two
        root = math.sqrt(point_norms[slot, HIGH] * query_norms[owner, HIGH])
        highs = anchors = splat(4 * root / factor)
        lows = splat(0.0)
        for axis in range(0, dim, WIDTH):
            prefetch_to_read(soon, axis)
            a, b = to_double(load_first(x, axis, dim - axis)), load_first(q, axis, dim - axis)
            raised = fma(a, b, highs)
            highs, lows = raised, lows + fma(a, b, highs - raised)
        high, low = two_sum(sum_of(highs - anchors), sum_of(lows))
        dot[HIGH], dot[LOW], dot[ERROR] = high * factor, low * factor, _UNTRACKED


@kernel
def _write_norms(coordinates: Floats, starts: Ints, norms: Floats, scratch: Floats) -> None:
    for row in range(len(norms)):
        point = coordinates[starts[row] : starts[row + 1]]
        refine(point, point, norms[row], scratch)
