"""The exact stage under the cosine.

A score is the distance in double-double, if that tells which double it rounds up to, as it nearly
always does. Otherwise expansions find that double, which serves as the score. They also order the
rows whose scores are too close.
"""

import math
from typing import NamedTuple

import numpy as np

from verified_knn.engine.error_bounds import COSINE_ERROR, COSINE_SIDE_TOP, NEXT_DOUBLE
from verified_knn.engine.exact.dots import (
    ERROR,
    HIGH,
    LOW,
    PARTS,
    are_surely_equal,
    expand,
    refine,
    unknown_dots,
    write_dot,
)
from verified_knn.engine.exact.pairs import AnyPoints, AnyQueries, aligned, are_copies
from verified_knn.engine.exact.scores import Scores, compare_exactly, empty_scores, write_rounded
from verified_knn.engine.filters.candidates import Candidates
from verified_knn.engine.filters.stored import StoredPoints
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.runtime.arrays import Floats
from verified_knn.engine.runtime.error_free import (
    EXPANSION_ROOM,
    add_product,
    grow,
    leading,
    two_product,
    two_sum,
)
from verified_knn.engine.runtime.jit import ZERO, implements, inline, kernel, step
from verified_knn.engine.runtime.simd import fma


class CosinePairs(NamedTuple):
    """The rows are scaled as in `table/directions.py`, and lie along their arrays."""

    points: AnyPoints
    queries: AnyQueries
    point_norms: Floats  # (slots, PARTS)
    query_norms: Floats  # (queries, PARTS)
    dots: Floats  # (candidates, PARTS)
    terms: Floats  # room for six expansions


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
        dots = np.empty((len(scores.high), PARTS))
    else:
        assert isinstance(points, StoredPoints)
        dim = points.stored.dim
    terms = np.empty((6, EXPANSION_ROOM))
    pairs = CosinePairs(points, queries, point_norms, query_norms, dots, terms)
    if not _estimate_all(pairs, candidates, dim, scores):
        _round_the_rest(pairs, candidates, scores)
    return pairs, scores


def unscored_pairs(
    points: AnyPoints,
    point_norms: Floats,
    queries: AnyQueries,
    query_norms: Floats,
    candidates: Candidates,
) -> CosinePairs:
    """A dot product is then taken only when a comparison needs it."""
    dots = unknown_dots(int(candidates.starts[-1]))
    return CosinePairs(
        points, queries, point_norms, query_norms, dots, np.empty((6, EXPANSION_ROOM))
    )


@inline
def _pair(pairs: CosinePairs, candidates: Candidates, at: int) -> tuple[Floats, Floats]:
    slot, owner = candidates.slots[at], candidates.owners[at]
    (flat, first, _), query = aligned(pairs.points, slot, pairs.queries, owner)
    return flat[first : first + len(query)], query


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
def _write_if_clear(out: Scores, at: int, high: float, low: float, dim: int) -> bool:
    error_bound = COSINE_ERROR * (dim + 12) ** 2
    if abs(low) > error_bound:
        # The sign is as good as random, so a branch on it would be slow.
        adjacent = high + math.copysign(high * NEXT_DOUBLE, low)
        out.high[at], out.low[at], out.error_bound[at] = high, low, error_bound
        out.lengths[at], out.floors[at] = max(high, adjacent), min(high, adjacent)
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
        write_dot(x, q, dot, pairs.terms[0])
        if dot[HIGH] == 0 and dot[ERROR] == 0:
            write_rounded(out, at, 1.0, 1.0)
            continue
        high, low = _estimate(dot, a, b)
        if _write_if_clear(out, at, high, low, len(q)):
            continue
        if _are_equal(x, q):
            write_rounded(out, at, 0.0, 0.0)
        else:
            out.lengths[at], all_clear = np.nan, False
    return all_clear


@inline
def _exact_pair(
    pairs: CosinePairs, candidates: Candidates, at: int, terms: Floats
) -> tuple[Floats, Floats]:
    """A candidate's dot product with its query, and its norm, in the two rows of `terms`."""
    (x, q), norm = _pair(pairs, candidates, at), pairs.point_norms[candidates.slots[at]]
    return terms[0, : expand(pairs.dots[at], x, q, terms[0])], terms[
        1, : expand(norm, x, x, terms[1])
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
        b = terms[2, : expand(pairs.query_norms[candidates.owners[at]], q, q, terms[2])]
        norms = terms[3, : add_product(terms[3], ZERO, 1.0, a, b)]
        sign = math.copysign(1.0, leading(dot, len(dot)))
        size = add_product(terms[4], ZERO, -sign, dot, dot)
        for term in norms:
            size = grow(terms[4], size, term)
        excess = terms[4, :size]  # the score, times the norms
        if size == 0:
            write_rounded(out, at, 0.0, 0.0)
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
        write_rounded(out, at, min(length, toward), max(length, toward))


@implements(compare_exactly, CosinePairs)
def _compare(pairs: CosinePairs, metric: Metric, candidates: Candidates, a: int, b: int) -> float:
    """The nearer row has the larger dot |dot| / norm."""
    terms, dots, norms, slots = pairs.terms, pairs.dots, pairs.point_norms, candidates.slots
    if dots[a, LOW] == dots[b, LOW] and are_copies(pairs.points, slots[a], slots[b]):
        return 0.0
    for at in (a, b):
        if dots[at, ERROR] > 0:
            x, q = _pair(pairs, candidates, at)
            refine(x, q, dots[at], terms[0])
    if are_surely_equal(dots[a], dots[b]) and are_surely_equal(norms[slots[a]], norms[slots[b]]):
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
