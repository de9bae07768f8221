"""The exact stage under the cosine.

Each distance is rounded up to a double, which serves as its score. Double-doubles nearly always
tell which double that is. Expansions settle the rest, and order the rows that round alike.
Here a *norm* is a row's dot product with itself.
"""

import math
from typing import NamedTuple

import numpy as np

from verified_knn.engine.error_bounds import COSINE_ERROR, COSINE_SIDE_TOP, NEXT_DOUBLE
from verified_knn.engine.exact.pairs import AnyPoints, AnyQueries, aligned, are_copies
from verified_knn.engine.exact.scores import Scores, compare_exactly, empty_scores
from verified_knn.engine.filters.candidates import Candidates
from verified_knn.engine.filters.stored import AHEAD, StoredPoints
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.runtime.arrays import Array, Floats, Ints
from verified_knn.engine.runtime.error_free import (
    EXPANSION_ROOM,
    add_double_double,
    add_product,
    grow,
    leading,
    two_product,
    two_sum,
)
from verified_knn.engine.runtime.jit import ZERO, implements, inline, kernel, step
from verified_knn.engine.runtime.simd import (
    WIDTH,
    fma,
    load,
    load_first,
    prefetch_to_read,
    splat,
    store,
    sum_of,
    to_double,
)

HIGH, LOW, ERROR = range(3)  # the parts of a dot product. With no error, the first two are exact
_UNTRACKED = math.inf  # in place of the error, from `_write_anchored_dots`
_FEWEST_TO_ANCHOR = 32  # columns


class CosinePairs(NamedTuple):
    """The rows are scaled as in `table/directions.py`, and lie along their arrays."""

    points: AnyPoints
    queries: AnyQueries
    point_norms: Floats  # (slots, 3)
    query_norms: Floats  # (queries, 3)
    dots: Floats  # (candidates, 3)
    terms: Floats  # room for six expansions


def norms_of(coordinates: Floats, starts: Ints) -> Floats:
    norms = np.empty((len(starts) - 1, 3))
    _write_norms(coordinates, starts, norms, np.empty(2 * WIDTH))
    return norms


def to_unit_length(norms: Floats) -> Floats:
    """The factor that gives each row a norm near 1. It is 1 for a zero row."""
    return np.asarray(1 / np.sqrt(np.maximum(norms[:, HIGH], 1)))


def score_cosines(
    points: AnyPoints,
    point_norms: Floats,
    queries: AnyQueries,
    query_norms: Floats,
    candidates: Candidates,
    dots: Floats | None = None,
) -> tuple[CosinePairs, Scores]:
    """`dots` is what `anchored_dots` gave, if anything."""
    scores, dim = empty_scores(candidates), 0
    if dots is None:
        dots = np.empty((len(scores.high), 3))
    else:
        assert isinstance(points, StoredPoints)
        dim = points.stored.dim
    terms = np.empty((6, EXPANSION_ROOM))
    pairs = CosinePairs(points, queries, point_norms, query_norms, dots, terms)
    if not _estimate_all(pairs, candidates, dim, scores):
        _round_the_rest(pairs, candidates, scores)
    return pairs, scores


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
    dots, both = np.empty((len(slots), 3)), (point_norms, queries, query_norms)
    for turn in points.turns(slots):
        _write_anchored_dots(stored.table, stored.factors, rows, *both, candidates, turn, dots)
    return dots


@inline
def _pair(pairs: CosinePairs, candidates: Candidates, at: int) -> tuple[Floats, Floats]:
    slot, owner = candidates.slots[at], candidates.owners[at]
    (flat, first, _), query = aligned(pairs.points, slot, pairs.queries, owner)
    return flat[first : first + len(query)], query


@step
def _write_dot(x: Floats, q: Floats, out: Floats, scratch: Floats) -> None:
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
    out[ERROR] = error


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
    """`_write_dot` in the manner of anchored.py, from the product of the two norms.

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
        _write_dot(point, point, norms[row], scratch)


@inline
def _estimate(dot: Floats, a: Floats, b: Floats) -> tuple[float, float]:
    """1 - dot / sqrt(a b), as a double-double."""
    square, square_low = two_product(a[HIGH], b[HIGH])
    square_low += a[HIGH] * b[LOW] + a[LOW] * b[HIGH]
    root = math.sqrt(square)
    root_low = (fma(-root, root, square) + square_low) / (2 * root)
    cosine = dot[HIGH] / root
    cosine_low = (fma(-cosine, root, dot[HIGH]) + dot[LOW] - cosine * root_low) / root
    high, low = two_sum(1.0, -cosine)
    return two_sum(high, low - cosine_low)


@inline
def _write(out: Scores, at: int, floor: float, length: float) -> None:
    out.high[at], out.low[at], out.error_bound[at] = length, 0.0, length - floor
    out.lengths[at], out.floors[at] = length, floor


@inline
def _write_if_clear(out: Scores, at: int, high: float, low: float, dim: int) -> bool:
    error_bound = COSINE_ERROR * (dim + 12) ** 2
    if abs(low) > error_bound:
        # The sign is as good as random, so a branch on it would be slow.
        adjacent = high + math.copysign(high * NEXT_DOUBLE, low)
        _write(out, at, min(high, adjacent), max(high, adjacent))
        return True
    return False


@inline
def _are_equal(x: Floats, q: Floats) -> bool:
    equal = True
    for axis in range(len(x)):
        equal &= x[axis] == q[axis]
    return equal


@kernel
def _estimate_all(pairs: CosinePairs, candidates: Candidates, dim: int, out: Scores) -> bool:
    """Round the distances that are clear, and leave NaN for the others. True if there are none.

    `dim` is the number of columns if `dots` already has the anchored ones, and otherwise 0.
    """
    all_clear = True
    for at in range(candidates.starts[-1]):
        a, b = pairs.point_norms[candidates.slots[at]], pairs.query_norms[candidates.owners[at]]
        dot = pairs.dots[at]
        if dim and a[HIGH] * b[HIGH] > 0:
            high, low = _estimate(dot, a, b)
            if _write_if_clear(out, at, high, low, dim):
                continue
        x, q = _pair(pairs, candidates, at)
        _write_dot(x, q, dot, pairs.terms[0])
        if dot[HIGH] == 0 and dot[ERROR] == 0:
            _write(out, at, 1.0, 1.0)
            continue
        high, low = _estimate(dot, a, b)
        if _write_if_clear(out, at, high, low, len(q)):
            continue
        if _are_equal(x, q):
            _write(out, at, 0.0, 0.0)
        else:
            out.lengths[at], all_clear = np.nan, False
    return all_clear


@step
def _expand(dot: Floats, x: Floats, q: Floats, terms: Floats) -> int:
    """Write the exact dot product, which `dot` may already hold, and return its size."""
    if dot[ERROR] == 0:
        return grow(terms, grow(terms, ZERO, dot[LOW]), dot[HIGH])
    size = ZERO
    for axis in range(len(x)):
        product, lost = two_product(x[axis], q[axis])
        size = grow(terms, grow(terms, size, lost), product)
    return size


@inline
def _exact_pair(
    pairs: CosinePairs, candidates: Candidates, at: int, terms: Floats
) -> tuple[Floats, Floats]:
    """A candidate's dot product with its query, and its norm, in the two rows of `terms`."""
    (x, q), norm = _pair(pairs, candidates, at), pairs.point_norms[candidates.slots[at]]
    return terms[0, : _expand(pairs.dots[at], x, q, terms[0])], terms[
        1, : _expand(norm, x, x, terms[1])
    ]


@step
def _side(excess: Floats, norms: Floats, length: float, factor: Floats, terms: Floats) -> float:
    """A number with the sign of: the distance whose score is `excess / norms`, less `length`."""
    # The score of `length` is 2 length - length², or above 1 it is 2 - 2 length + length².
    # Both sides are scaled up, so that the square of a tiny length does not underflow.
    scale = math.ldexp(1.0, COSINE_SIDE_TOP - math.frexp(length)[1])
    scaled, constant = (length * scale, 0.0) if length <= 1 else (-length * scale, 2 * scale)
    size = ZERO
    for part in (*two_product(-scaled, length), 2 * scaled, constant):
        size = grow(factor, size, part)
    for i in range(len(excess)):
        terms[i] = excess[i] * scale
    return leading(terms, add_product(terms, len(excess), -1.0, factor[:size], norms))


@inline
def _nearly(expansion: Floats) -> float:
    total = 0.0
    for term in expansion:
        total += term
    return total


@kernel
def _round_the_rest(pairs: CosinePairs, candidates: Candidates, out: Scores) -> None:
    terms = pairs.terms
    for at in range(candidates.starts[-1]):
        if not np.isnan(out.lengths[at]):
            continue
        dot, a = _exact_pair(pairs, candidates, at, terms[:2])
        _, q = _pair(pairs, candidates, at)
        b = terms[2, : _expand(pairs.query_norms[candidates.owners[at]], q, q, terms[2])]
        norms = terms[3, : add_product(terms[3], ZERO, 1.0, a, b)]
        sign = math.copysign(1.0, leading(dot, len(dot)))
        size = add_product(terms[4], ZERO, -sign, dot, dot)
        for term in norms:
            size = grow(terms[4], size, term)
        excess = terms[4, :size]  # the score, times the norms
        if size == 0:
            _write(out, at, 0.0, 0.0)
            continue
        # This form does not cancel, so it is within a few doubles of the distance.
        cosine = _nearly(dot) / math.sqrt(_nearly(norms))
        length = _nearly(excess) / _nearly(norms) / (1 + cosine) if sign > 0 else 1 - cosine
        side, toward = _side(excess, norms, length, terms[1], terms[2]), length
        upward = side > 0
        while side != 0 and (side > 0) == upward:
            length = toward
            toward = length + math.copysign(length * NEXT_DOUBLE, side)
            side = _side(excess, norms, toward, terms[1], terms[2])
        if side == 0:
            length = toward
        _write(out, at, min(length, toward), max(length, toward))


@implements(compare_exactly, CosinePairs)
def _compare(pairs: CosinePairs, metric: Metric, candidates: Candidates, a: int, b: int) -> float:
    """The nearer row has the larger dot |dot| / norm."""
    terms, dots, norms, slots = pairs.terms, pairs.dots, pairs.point_norms, candidates.slots
    if dots[a, LOW] == dots[b, LOW] and are_copies(pairs.points, slots[a], slots[b]):
        return 0.0
    for at in (a, b):
        if dots[at, ERROR] == _UNTRACKED:
            x, q = _pair(pairs, candidates, at)
            _write_dot(x, q, dots[at], terms[0])
    if _are_surely_equal(dots[a], dots[b]) and _are_surely_equal(norms[slots[a]], norms[slots[b]]):
        return 0.0
    dot_a, norm_a = _exact_pair(pairs, candidates, a, terms[:2])
    dot_b, norm_b = _exact_pair(pairs, candidates, b, terms[2:4])
    lead_a, lead_b = leading(dot_a, len(dot_a)), leading(dot_b, len(dot_b))
    if lead_a * lead_b <= 0:
        return lead_b - lead_a
    sign = math.copysign(1.0, lead_a)
    square = terms[4, : add_product(terms[4], ZERO, 1.0, dot_b, dot_b)]
    size = add_product(terms[5], ZERO, sign, square, norm_a)
    square = terms[4, : add_product(terms[4], ZERO, 1.0, dot_a, dot_a)]
    return leading(terms[5], add_product(terms[5], size, -sign, square, norm_b))


@inline
def _are_surely_equal(a: Floats, b: Floats) -> bool:
    return bool(a[ERROR] == 0 == b[ERROR] and a[HIGH] == b[HIGH] and a[LOW] == b[LOW])
