"""Score the candidates by their gaps, to about 106 bits, and round each length up to a double."""

import numpy as np

from verified_knn.engine.error_bounds import NEXT_DOUBLE
from verified_knn.engine.exact.expansions import GapPairs, compare_with_length, gap_pairs
from verified_knn.engine.exact.pairs import (
    AnyPoints,
    AnyQueries,
    SparseCoordinates,
    SparsePoints,
    align,
)
from verified_knn.engine.exact.scores import Scores, empty_scores
from verified_knn.engine.filters.base import Points
from verified_knn.engine.filters.candidates import Candidates
from verified_knn.engine.filters.stored import StoredPoints, read
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Floats
from verified_knn.engine.runtime.error_free import two_sum
from verified_knn.engine.runtime.jit import implements, inline, kernel
from verified_knn.engine.runtime.simd import (
    WIDTH,
    Lanes,
    absolute,
    gather,
    largest,
    load,
    splat,
    store,
    where,
)

Sums = tuple[Lanes, Lanes, Lanes]  # a high part, a low part, and the size of what they leave out
_EACH_LANE = np.arange(WIDTH)


def score_gaps(
    metric: GapMetric,
    points: AnyPoints,
    queries: AnyQueries,
    candidates: Candidates,
    sums: Floats | None = None,
) -> tuple[GapPairs, Scores]:
    """`sums` has each candidate's `high`, `low` and `error_bound`, if a quicker way gave them."""
    scores = empty_scores(candidates)
    pairs = gap_pairs(points, queries, len(scores.high))
    if sums is not None:
        scores.high[:], scores.low[:], scores.error_bound[:] = sums[:, 0], sums[:, 1], sums[:, 2]
    else:
        _score_candidates(metric, pairs, candidates, scores)
    if not _round_lengths(metric, *scores):
        _round_the_rest(metric, pairs, candidates, scores)
    return pairs, scores


@inline
def _add_axis(metric: GapMetric, sums: Sums, x: Lanes, q: Lanes) -> Sums:
    (high, low, dropped), zero = sums, splat(0.0)
    gap, rest = two_sum(x, zero - q)
    gap, rest = absolute(gap), where(gap < zero, zero - rest, rest)
    term, term_low, dropped = metric.double_double_term(gap, rest, dropped)
    return metric.fold.add_double_double(high, low, term, term_low, dropped)


def _sums(
    points: AnyPoints, metric: GapMetric, queries: AnyQueries, candidates: Candidates, at: int
) -> Sums:
    """For the eight candidates from `at` on."""
    raise NotImplementedError("Only kernels call this.")


@implements(_sums, Points)
def _dense_sums(
    points: Points, metric: GapMetric, queries: Floats, candidates: Candidates, at: int
) -> Sums:
    dim, sums = queries.shape[1], (splat(0.0), splat(0.0), splat(0.0))
    for axis in range(dim):
        x = gather(points.flat, axis * points.axis_stride, candidates.slots, at, points.slot_stride)
        sums = _add_axis(metric, sums, x, gather(queries, axis, candidates.owners, at, dim))
    return sums


@implements(_sums, StoredPoints)
def _stored_sums(
    points: StoredPoints, metric: GapMetric, queries: Floats, candidates: Candidates, at: int
) -> Sums:
    dim, sums, xs = queries.shape[1], (splat(0.0), splat(0.0), splat(0.0)), points.scratch
    for lane in range(WIDTH):
        (point,) = read(points.stored, points.rows[candidates.slots[at + lane]], xs[lane])
        for axis in range(dim):
            xs[lane, axis] = point[axis]
    for axis in range(dim):
        x = gather(xs, axis, _EACH_LANE, 0, xs.shape[1])
        sums = _add_axis(metric, sums, x, gather(queries, axis, candidates.owners, at, dim))
    return sums


@implements(_sums, SparsePoints)
def _sparse_sums(
    points: SparsePoints,
    metric: GapMetric,
    queries: SparseCoordinates,
    candidates: Candidates,
    at: int,
) -> Sums:
    xs, qs, sizes = points.scratch[0], points.scratch[1], splat(0.0)
    for lane in range(WIDTH):
        slot, owner = candidates.slots[at + lane], candidates.owners[at + lane]
        size = align(points.coordinates, slot, queries, owner, xs[lane], qs[lane])
        sizes = where(1 << lane, splat(float(size)), sizes)
    zero, room = splat(0.0), xs.shape[1]
    sums = zero, zero, zero
    for axis in range(int(largest(sizes))):
        x, q = gather(xs, axis, _EACH_LANE, 0, room), gather(qs, axis, _EACH_LANE, 0, room)
        written = splat(float(axis)) < sizes
        sums = _add_axis(metric, sums, where(written, x, zero), where(written, q, zero))
    return sums


@kernel
def _score_candidates(
    metric: GapMetric, pairs: GapPairs, candidates: Candidates, out: Scores
) -> None:
    for at in range(0, candidates.starts[-1], WIDTH):
        high, low, dropped = _sums(pairs.points, metric, pairs.queries, candidates, at)
        high, low = two_sum(high, low)
        store(out.high, at, high)
        store(out.low, at, low)
        store(out.error_bound, at, dropped + dropped)  # to cover the rounding of `dropped` itself


@kernel
def _round_lengths(
    metric: GapMetric, high: Floats, low: Floats, errors: Floats, lengths: Floats, floors: Floats
) -> bool:
    """Round the lengths that are clear, and give the others a floor of NaN. True if none is."""
    zero, any_unclear, size = splat(0.0), 0, len(high) - WIDTH
    for at in range(0, size, WIDTH):
        # The true length is less than one double away from `near`; `excess` says on which side.
        near, excess = metric.root.of_double_double(load(high, at), load(low, at))
        error_bound, nudge = load(errors, at), near * splat(NEXT_DOUBLE)
        unclear = (absolute(excess) <= error_bound) & (zero < error_bound)
        any_unclear |= unclear & ((1 << min(WIDTH, size - at)) - 1)
        store(lengths, at, where((zero < excess) & ~unclear, near + nudge, near))
        below = where(excess < zero, near - nudge, near)
        store(floors, at, where(unclear, splat(np.nan), below))
    return any_unclear == 0


@kernel
def _round_the_rest(
    metric: GapMetric, pairs: GapPairs, candidates: Candidates, out: Scores
) -> None:
    for at in range(candidates.starts[-1]):
        if np.isnan(out.floors[at]):
            near = out.lengths[at]
            side = compare_with_length(pairs, metric, candidates, at, near)
            out.lengths[at] = near + near * NEXT_DOUBLE if side > 0 else near
            out.floors[at] = near - near * NEXT_DOUBLE if side < 0 else near
