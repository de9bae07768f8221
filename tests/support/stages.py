"""Run one stage of the engine by itself, and find in fractions what it should have computed.

What the tests of the filters and of the exact stage know of the engine's insides is kept here.
"""

from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from typing import NamedTuple
from unittest import mock

import numpy as np

from tests.support.steps import njit
from verified_knn._runtime import simd
from verified_knn._runtime.simd import WIDTH, load, splat, store, sum_of
from verified_knn.engine.error_bounds import cosine_error
from verified_knn.engine.exact import compare, difference, estimate, sort, stage
from verified_knn.engine.exact.accumulator import new_accumulators
from verified_knn.engine.exact.sort import ABOVE, BELOW, ERROR, OPEN, ORDER, Output, write_lists
from verified_knn.engine.exact.ties import Effort, break_ties
from verified_knn.engine.filters import pending, scan
from verified_knn.engine.filters.candidates import BOUND, UNBOUNDED, Candidates, Request
from verified_knn.engine.filters.choice import scanning_in as scanning_in
from verified_knn.engine.filters.groups import Groups
from verified_knn.engine.filters.quantize import OFFSET
from verified_knn.engine.metrics import METRICS
from verified_knn.engine.search.knn import KnnOptions, find_nearest
from verified_knn.engine.search.metric_layouts import build_layout
from verified_knn.engine.table import stored
from verified_knn.engine.table.rows import SparseRows
from verified_knn.spec import Oracle

GAP_METRICS = ["euclidean", "manhattan", "chebyshev", "hamming"]
# Through the exact stage. After the first three, the tie-breaker or Python compares every pair.
WAYS = ["estimates", "no lengths", "crowd", "doubted estimates", "no estimates", "integers"]
_FIRST = np.zeros(1, np.int64)


def power_of(metric):
    return 2 if metric in ("euclidean", "cosine") else 1


class Ranked(NamedTuple):
    """The first rows, how many are nearer than each, and their lengths rounded down and up."""

    rows: list
    levels: list
    floors: list
    lengths: list


class Search:
    """One query and its training rows, behind a filter.

    Compiled filters are "kd_tree", "brute" and "sparse". NumPy's are "plain" and "plain sparse".
    """

    def __init__(self, rows, query, metric, algorithm, leaf_size=None):
        if not _is_ordinary(rows):  # a majority of ordinary rows keeps the engine from scaling
            rows = np.vstack([rows, np.full((len(rows) + 1, len(query)), -3, rows.dtype)])
        self.rows, self.query, self.metric, self.dim = rows, query, metric, len(query)
        self._given = _among_zeros if "sparse" in algorithm else np.array
        options = "plain" not in algorithm, algorithm, leaf_size
        self.layout = build_layout(self._given(rows), METRICS[metric], *options)
        self.margin, self.floor = self.layout.margin, self.layout.floor
        self._placed = self.layout.place(self._given(query[None]))
        self._point_of = self.layout.groups.point_of_rows()
        self._is_inverted = algorithm == "sparse"
        assert self._placed.pairs.scale in (None, 1)

    def true_scores(self):
        """By row. They are counts for Hamming, as in the engine."""
        distances = Oracle(self.rows, self.metric).distances(self.query)
        unit = self.dim if self.metric == "hamming" else 1
        return [unit * distances.exact(row) for row in range(len(self.rows))]

    def bound(self, K):
        """The filter's last bound in a search for the K nearest."""
        return self._collect(K, UNBOUNDED).bounds[0]

    def kept(self, K):
        """The rows that the filter keeps in a search for the K nearest, or names later as ties."""
        out = self._collect(K, UNBOUNDED)
        points = out.points[: out.starts[1]]
        if self._is_inverted:
            ties = self.layout.filter.unlisted_ties(self._placed.coordinates, 0, points)
            points = np.append(points, ties)
        return set(np.isin(self._point_of, points).nonzero()[0].tolist())

    def listed(self, bound=UNBOUNDED):
        """The rows that the filter finds within a bound, each with its computed score."""
        out = self._collect(0, float(bound))
        scores = dict(zip(out.points[: out.starts[1]].tolist(), out.scores, strict=False))
        points = enumerate(self._point_of.tolist())
        return {row: Fraction(scores[point]) for row, point in points if point in scores}

    def computed_scores(self):
        listed = self.listed()
        return [listed[row] for row in range(len(self.rows))]

    def coordinates(self):
        """Of the dense query, as the filter gets them."""
        return self._placed.coordinates[0].tolist()

    def score_at(self, length):
        return Fraction(self.layout.score_at(np.array([length]), self._placed, np.inf)[0])

    def reach(self, length):
        return self.layout.reach(np.array([length]), self._placed)[0]

    def sure(self, length):
        return np.max(self.layout.sure(np.array([length]), self._placed))

    def nearest(self, K):
        """The rows that a whole search gives."""
        queries = self._given(self.query[None])
        return find_nearest(self.layout, queries, K, KnnOptions(False), 1).rows[0].tolist()

    def estimates(self):
        """By row: the high part, the low part and the error bound."""
        pairs, block = self._block(self._point_of)
        estimate.estimate(pairs.metric, *pairs.stored, pairs.scale, block)
        return block.ranking.estimates[: ERROR + 1, : len(self.rows)].T.tolist()

    def needs_estimates(self):
        """Whether the exact stage makes its own, rather than take the filter's scores."""
        with mock.patch.object(stage, "estimate", wraps=stage.estimate) as spy:
            self.ranked()
        return spy.called

    def ranked(self, way="estimates", rows=slice(None), K=None):
        """What the exact stage makes of these rows and their copies, in one of the `WAYS`."""
        K = K or len(self.rows)
        pairs, block = self._block(np.unique(self._point_of[rows]))
        out, with_lengths = Output.of(2, K, True, True), way != "no lengths"
        if way in ("doubted estimates", "no estimates"):
            block.ranking.estimates[: ABOVE + 1] = [[0], [0], [np.inf], [np.nan], [np.nan]]
            block.ranking.facts[:, OPEN] = ORDER
            block.ranking.order[:] = np.arange(len(block.ranking.order))
            effort = Effort(K, way != "no estimates", may_give_up=False, with_lengths=True)
            break_ties(pairs.metric, *pairs.stored, effort, block.ids, block)
            write_lists(block.ids, block, pairs.groups, out)
        else:
            pairs = pairs._replace(stored=None) if way == "integers" else pairs
            *_, block = stage.rank(pairs, block, K, with_lengths, out, way == "crowd")
        listed = block.candidates.points[: block.candidates.starts[-1]].tolist()
        floors = dict(zip(listed, block.ranking.estimates[BELOW].tolist(), strict=False))
        found, levels, lengths = (it[K:].tolist() for it in (out.rows, out.levels, out.lengths))
        return Ranked(found, levels, [floors[it] for it in self._point_of[found]], lengths)

    def first_scan(self, bound):
        """The scale of a scan's points, the query's offset and limit, and the lowered scores."""
        with mock.patch.object(scan, "_scan", wraps=scan._scan) as kernel:
            self.listed(bound)
        *_, lowered, _, _ = arguments = kernel.call_args.args
        [waiting] = (it for it in arguments if isinstance(it, pending.Pending))
        [region] = self.layout.filter._regions.values()
        offset, limit = float(waiting.facts[OFFSET, 0]), float(waiting.limits[pending.LIMIT, 0])
        return region.quantizer.scale, offset, limit, lowered[: len(self.rows)]

    def _collect(self, K, bound):
        layout, room = self.layout, 2 * len(self.rows) + 256
        limits, out = layout.limits.copy(), Candidates.with_room(1, room, K)
        limits[:, BOUND] = bound
        request = Request(K, self.margin, limits, layout.groups.sizes, room)
        layout.filter.collect(self._placed.coordinates, _FIRST, request, out)
        return out

    def _block(self, points):
        """These points as the query's candidates. Another query, with none, comes before it."""
        queries = self._given(np.array([self.query[::-1], self.query]))
        scores = np.empty(len(self.rows))
        scores[self._point_of] = self.computed_scores()
        block = _block_of([0, len(points)], points, scores[points])
        return self.layout.place(queries).pairs, block


def searches(random, kinds, metric, algorithm):
    """One for each kind of table in specs/worst_cases.py."""
    for kind in kinds:
        table = kind(random, power_of(metric))
        yield Search(table[:-1], table[-1], metric, algorithm)


def _is_ordinary(rows):
    sizes = np.abs(rows[rows != 0])
    return ((sizes > 2.0**-190) & (sizes < np.float64(2.0**190))).all()


def _among_zeros(table):
    rows = SparseRows.from_dense(table)
    return SparseRows(rows.starts, rows.columns, rows.values, 17 * rows.width + 17)


def _block_of(sizes, points, scores):
    candidates = Candidates.with_room(len(sizes), len(points))
    candidates.starts[1:] = np.cumsum(sizes)
    candidates.points[: len(points)], candidates.scores[: len(points)] = points, scores
    return sort.Block.of(np.arange(len(sizes)), candidates, int(max(sizes)))


def _scan_of(owner):
    if isinstance(owner, Search):
        return owner.layout.filter
    [part] = owner.searcher.parts
    return part._layout(True).filter


def precisions(owner):
    """Of each region in the scan of a `Search` or an index."""
    return [region.precision.name for region in _scan_of(owner)._regions.values()]


def projected_dims(owner):
    """Of each region that the scan of a `Search` or an index has projected."""
    return [it.projection.dim for it in _scan_of(owner)._projected.values() if it.projection]


def scanned_dtype(index):
    return _scan_of(index).stored.table.dtype


@contextmanager
def scanning_in_order():
    """New scans take the rows in order. Gives a set of (whether it may guess, its queries)."""
    passes, run = set(), scan._Collection._pass

    def watched(self, region, may_guess, lists):
        passes.add((may_guess, *self._job.ids[lists].tolist()))
        return run(self, region, may_guess, lists)

    with (
        mock.patch.object(Groups, "of_equal", lambda keys: Groups(np.arange(len(keys)))),
        mock.patch.object(scan._Collection, "_pass", watched),
    ):
        yield passes


@contextmanager
def estimating_in_pieces(cached_bytes, work):
    """So that a small table is read in several pieces, by several calls of a kernel."""
    with (
        mock.patch.object(stored, "CACHED_BYTES", cached_bytes),
        mock.patch.object(estimate, "WORK_A_CALL", work),
    ):
        yield


def sorted_lists(sizes, highs, lows, rows):
    """The rows of lists of these sizes, end to end, each sorted by its exact estimates."""
    n, block = len(rows), _block_of(sizes, np.arange(len(rows)), highs)
    block.ranking.estimates[: ERROR + 1, :n] = highs, lows, np.zeros(n)
    out = Output.of(n, 1, False, False)._replace(wanted=0, starts=block.candidates.starts)
    assert sort.sort_by_estimates(0, 1.0, n, block, Groups(rows), out) == 0
    return out.rows


# Only compiled code can call the engine's steps.
two_sum = njit(lambda a, b: simd.two_sum(a, b))
fma = njit(lambda a, b, c: simd.fma(a, b, c))
kth_lowest = njit(lambda *given: pending.kth_lowest(*given))
_clear_gap = njit(lambda *given: sort.clear_gap(*given))
_round_lengths = njit(lambda *given: sort._round_lengths(*given))
_difference_sign = njit(lambda *given: difference.difference_sign(*given))
_drop_farther = njit(lambda *given: difference.drop_farther(*given))
_thin_gaps = njit(lambda *given: compare._thin_gaps(*given))
_thin_cosines = njit(lambda *given: compare._thin_cosines(*given))
_widest_axis = njit(lambda *given: compare._widest_axis(*given))
_write_units = njit(lambda *given: compare._write_units(*given))
_read_query = njit(lambda *given: stored.read_query(*given))


@njit
def _gaps(x, y, size, out):
    for axis in range(0, size, WIDTH):
        gap, gap_size = difference.gaps(x, y, axis)
        store(out, axis, gap)
        store(out, out.shape[1] + axis, gap_size)


@njit
def _anchored_dot(x, q, size, anchor):
    highs, lows = splat(anchor), splat(0.0)
    for axis in range(0, size, WIDTH):
        highs, lows = estimate._add_products(highs, lows, load(x, axis), load(q, axis))
    return simd.two_sum(sum_of(highs - splat(anchor)), sum_of(lows))


def clear_gap(a, b):
    """Of two estimates, each a high part, a low part and an error bound."""
    return _clear_gap(np.column_stack([a, b]), 0, 1, 0.0)


def rounded_lengths(power, estimates, unit=1.0):
    """For each estimate, its length rounded down and up. The latter is NaN if it is in doubt."""
    table = np.full((5, len(estimates) + WIDTH), 0.5)
    table[: ERROR + 1, : len(estimates)] = np.transpose(estimates)
    given = table[: ERROR + 1].copy()
    _round_lengths(power, unit, len(estimates), table)
    assert np.array_equal(table[: ERROR + 1], given)  # no vector strays out of its own row
    return table[[BELOW, ABOVE], : len(estimates)].T.tolist()


def _stored(table):
    """The table for kernels, with its factors, and each row in a buffer."""
    values, unfit = stored.store_rows(table, False)
    assert unfit is None
    values = estimate.with_factors(values, len(table))
    buffers = stored.new_buffers(len(table), values, values)
    for row, buffer in enumerate(buffers):
        _read_query(values, row, 0, buffer)
    return values, buffers


def _with_leftovers(table):
    """Each row in a buffer that has other numbers past its last vector, as a used one may."""
    _, buffers = _stored(table)
    unused = buffers[:, :, -(-table.shape[1] // WIDTH) * WIDTH :]
    unused[:] = 2.0**500 * np.arange(1, len(table) + 1)[:, None, None]
    return buffers


def _pairs_in(buffer, size):
    return buffer[:2, :size].T.tolist()


def in_two_doubles(row):
    """Each value as it is stored: its nearest double and the rest."""
    _, [buffer] = _stored(row[None])
    return _pairs_in(buffer, len(row))


def gaps(x, y):
    """For each axis, the computed gap between two rows, and its size."""
    (_, buffers), out = _stored(np.array([x, y])), np.zeros((2, len(x) + WIDTH))
    _gaps(*buffers, len(x), out)
    return _pairs_in(out, len(x))


def widest_axes(table):
    """For each row but the last, the axis on which the engine finds it farthest from the last."""
    (*rows, query), [total] = _with_leftovers(table), new_accumulators(1, 1)
    return [_widest_axis(total, row, query, table.shape[1]) for row in rows]


def difference_signs(table, power, error=0.0):
    """By row and pivot, from the last row as the query. A sign is 0 where it is in doubt."""
    (_, (*rows, query)), size = _stored(table), table.shape[1]
    return [[_difference_sign(power, x, p, query, size, error) for p in rows] for x in rows]


def _operands(row, pivot, query, size):
    """For sums of squares or the cosine, with nothing known yet of the pivot."""
    buffers = np.zeros((compare.BUFFERS, *row.shape))
    buffers[[compare.ROW, compare.PIVOT, compare.QUERY]] = row, pivot, query
    state, sums = np.full(compare.STATES, compare.UNKNOWN), new_accumulators(compare.SUMS, 3)
    state[compare.SIZE] = size
    return compare.Operands(2, True, cosine_error(size), buffers, sums, state)


def _dropped(count, thin):
    """The rows that `thin(listed, order, scratch)` moves behind those that it keeps."""
    listed, order = np.arange(count), np.arange(count)
    kept = thin(listed, order, np.empty(difference.MOST_LEADS + 2 * WIDTH, np.int64))
    assert sorted(order) == listed.tolist()
    return order[kept:].tolist()


def thinned(table, metric="euclidean"):
    """For each pivot, the rows that the tie-breaker drops unread, as farther from the last row."""
    values, (*rows, query) = _stored(table)
    thin = _thin_cosines if metric == "cosine" else _thin_gaps
    for pivot in rows:
        operands = _operands(rows[0], pivot, query, table.shape[1])
        yield _dropped(len(rows), partial(thin, operands, values))


def dropped_despite(table, error):
    """Like `thinned`, by `drop_farther` on every axis of rows that count as having length 1."""
    values, (*rows, query) = _stored(table)
    values.factors[:, [stored.SCALE, stored.UNIT, stored.UNIT_LOW]] = 1, 1, 0
    axes, bound = np.arange(table.shape[1]), (1.0, 0.0, error)

    def thin(pivot, listed, order, scratch):
        return _drop_farther(values, listed, order, pivot, query, axes, bound, scratch)

    return [_dropped(len(rows), partial(thin, pivot)) for pivot in rows]


def anchored_dot(x, q, anchor):
    return _anchored_dot(*(np.append(it, np.zeros(WIDTH)) for it in (x, q)), len(x), anchor)


def squared_norms(table):
    """For each row: the power of two that scales it, and then its squared norm in two parts."""
    values, _ = _stored(table)
    return values.factors[:, [stored.SCALE, stored.SQUARE, stored.SQUARE_LOW]].tolist()


def directions(table):
    """Each row at length 1, as the tie-breaker has it: two doubles for each axis."""
    for buffer in _with_leftovers(table):
        operands = _operands(buffer, buffer, buffer, table.shape[1])
        _write_units(operands, compare.ROW)
        assert (operands.buffers[:3] == buffer).all()
        row, pivot, query = (_pairs_in(it, table.shape[1]) for it in operands.buffers[-3:])
        assert row == pivot == query
        yield row
