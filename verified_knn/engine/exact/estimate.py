"""Estimate each candidate's score to about 100 bits, with a bound on the error.

The estimate is a *double-double*: a sum of two doubles. On wide rows each running sum starts at an
*anchor*, a double well above its total. It then never doubles, so the change that one addition
made to it is a double, and a fused multiply-add tells what that addition lost. That takes a quarter
of the operations. The idea is ExtractScalar, from Rump, Ogita and Oishi, "Accurate floating-point
summation", 2008.

Rows that are out of range are estimated from their gaps, with tiny parts set to 0 and the bound
raised to cover that (`flushed_estimate_sound`). The cosine and the inner product sum their dot
product onto an anchor (`anchored_dot_sound`). A pair that no formula covers gets an infinite
bound, which leaves it to the tie-breaker.
"""

import math
from collections.abc import Callable

import numpy as np

from verified_knn._runtime.arrays import Array, Floats, Ints
from verified_knn._runtime.interrupts import WORK_A_CALL, stop_if_abandoned
from verified_knn._runtime.jit import bind, inline, kernel, step
from verified_knn._runtime.simd import (
    ALL_LANES,
    BYTE,
    DOUBLE,
    SINGLE,
    WIDTH,
    Lanes,
    absolute,
    fma,
    gather,
    largest,
    load,
    load_as_doubles,
    load_first,
    maximum,
    prefetch_to_read,
    splat,
    store,
    sum_of,
    two_sum,
    where,
)
from verified_knn.engine.error_bounds import (
    CLAMP,
    CROSS_TERM_ERROR,
    FLUSH_ERROR,
    HUGE,
    MAX_COLUMNS,
    TINY,
    anchored_error,
    cosine_error,
    dot_error,
    flush_floor,
)
from verified_knn.engine.exact.sort import ERROR, EVERY, Block
from verified_knn.engine.filters.candidates import UNBOUNDED, Candidates
from verified_knn.engine.metrics import GapMetric, Metric, term
from verified_knn.engine.table.stored import (
    EXTRA,
    HIGH,
    LOW,
    N_FACTORS,
    SCALE,
    SQUARE,
    SQUARE_LOW,
    UNIT,
    UNIT_LOW,
    Stored,
    cells,
    clear_axes,
    new_buffers,
    read_point,
    read_query,
    row_of,
)

WIDE = 32  # columns, from which on an anchored sum's error bound is no larger than the other's
_AHEAD = 2  # a row is fetched this many rows before it is read
_EXACT, _FLUSHED, _OUT_OF_RANGE = range(3)  # what `_read_gaps` made of a pair
_FLUSH_FLOORS = 0.0, flush_floor(1), flush_floor(2)  # by the power of a gap
# A row's memory and its first item, the query's, their axes, and where to fetch a later row from.
Pair = tuple[Array, int, Array, int, int, Array, int]
_NO_BUFFERS = np.empty((0, 3, 0))


def estimate(
    metric: Metric, points: Stored, queries: Stored, scale: float | None, block: Block
) -> None:
    """Fill `HIGH`, `LOW` and `ERROR` of the ranking, for each candidate in the block.

    A gap is multiplied by `scale`, a power of two. None says that all the values are in range.
    """
    run, job, step = _estimator(metric, points, queries, scale, block.candidates.starts, block)
    for start in range(0, block.size, step):
        stop_if_abandoned()
        run(*job, start, start + step)


def bind_estimate(
    metric: Metric, points: Stored, queries: Stored, block: Block
) -> Callable[[], object]:
    """Return a call of `estimate` for whatever candidates one query in range will have."""
    starts = np.array([0, len(block.candidates.points)])
    run, job, _ = _estimator(metric, points, queries, None, starts, block)
    return bind(run, *job, 0, EVERY)


def _estimator(
    metric: Metric, points: Stored, queries: Stored, scale: float | None, starts: Ints, block: Block
) -> tuple[Callable[..., None], tuple[object, ...], int]:
    """Choose a kernel. Return it, its first arguments, and how many candidates a call may take."""
    ids, candidates, ranking = block
    total, is_dense = starts[len(ids)], len(points.starts) == 0
    if not is_dense and points.longest + queries.longest > MAX_COLUMNS:
        scale = scale or 1.0  # a pair may have more axes than the bound allows for
    if isinstance(metric, GapMetric) and (metric.power == 1 or points.width < WIDE or not is_dense):
        is_direct = scale is None and is_dense and points.item_type == DOUBLE
        buffers = _NO_BUFFERS if is_direct else new_buffers(2 * WIDTH, points, queries)
        step = WORK_A_CALL // (32 * (buffers.shape[2] or points.width) + 128) * WIDTH + WIDTH
        return _double_doubles, (metric, points, queries, scale or 0.0, block, buffers), step
    owners, order = ids.repeat(np.diff(starts[: len(ids) + 1])), np.arange(total)
    if is_dense and len(ids) > 1 and total > (n := len(points.rows)) > 0:  # fetch each row once
        chunks = candidates.points[:total] // max(points.rows_in_cache, n // 2**16 + 1)
        order = chunks.astype(np.uint16).argsort(kind="stable")
    size = max(points.longest, queries.longest)
    run: Callable[..., None]
    form: tuple[object, float]
    if isinstance(metric, GapMetric):
        run, form = _squares, (scale or 0.0, anchored_error(size))
    else:
        run, form = _dots, (metric, dot_error(size) if metric.is_signed else cosine_error(size))
    work = order, new_buffers(2, points, queries), ranking.estimates
    step = WORK_A_CALL // (2 * size + 128) + 1
    return run, (points, queries, *form, owners, candidates, *work), step


@kernel
def _double_doubles(
    metric: GapMetric,
    points: Stored,
    queries: Stored,
    scale: float,
    block: Block,
    buffers: Floats,
    start: int,
    stop: int,
) -> None:
    """Estimate these candidates eight at a time, one in each lane.

    Without buffers the cells are doubles in range, and are read where they lie.
    """
    ids, candidates, ranking = block
    places, states, sizes, i = ranking.scratch[0], ranking.scratch[1], ranking.scratch[2], 0
    xs, qs, axis_stride = points.memory, queries.memory, points.axis_stride
    if len(buffers):
        xs, qs, axis_stride = buffers.view(np.uint8)[0, 0], buffers.view(np.uint8)[0, 0], 1
    zero, out, size = splat(0.0), ranking.estimates, points.width
    stop = min(stop, candidates.starts[len(ids)])
    for at in range(start, stop, WIDTH):
        for lane in range(WIDTH):
            candidate = min(at + lane, stop - 1)
            while candidates.starts[i + 1] <= candidate:
                i += 1
            point, query = candidates.points[candidate], ids[i]
            if len(buffers):
                x, q = buffers[lane], buffers[WIDTH + lane]
                sizes[lane], states[lane] = _read_gaps(points, point, queries, query, scale, x, q)
                places[lane], places[WIDTH + lane] = lane * x.size, (WIDTH + lane) * x.size
            else:
                places[lane] = row_of(points, point) * points.row_stride
                places[WIDTH + lane] = query * size
        if len(points.starts):
            size = 0
            for lane in range(WIDTH):
                size = max(size, sizes[lane])
            for lane in range(2 * WIDTH):
                clear_axes(buffers[lane], sizes[lane % WIDTH], size)
        high = low = dropped = zero
        for axis in range(size):
            x_lanes = gather(xs, 8, axis * axis_stride, places)
            q_lanes = gather(qs, 8, axis, places[WIDTH:])
            high, low, dropped = _add_axis(metric, high, low, dropped, x_lanes, q_lanes)
        high, low = two_sum(high, low)
        store(out, HIGH * out.shape[1] + at, high)
        store(out, LOW * out.shape[1] + at, low)
        store(out, ERROR * out.shape[1] + at, dropped + dropped)  # which covers its own rounding
        for lane in range(WIDTH if scale else 0):
            _widen(out, at + lane, states[lane], metric.gap_power)


@inline
def _add_axis(
    metric: GapMetric, high: Lanes, low: Lanes, dropped: Lanes, x: Lanes, q: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """Add one axis to a score's two parts. Also return the size of all that they leave out."""
    zero = splat(0.0)
    gap, rest = two_sum(x, zero - q)
    gap, rest = absolute(gap), where(gap < zero, zero - rest, rest)
    part, part_low = term(metric, gap), rest if metric.gap_power else zero
    if metric.gap_power == 2:
        # (gap + rest)² = gap² + rest (2 gap + rest), of which only the last is rounded here.
        cross = rest * (gap + gap + rest)
        part_low, lost = two_sum(fma(gap, gap, zero - part), cross)
        dropped = dropped + absolute(lost) + absolute(cross) * splat(CROSS_TERM_ERROR)
    if not metric.is_sum:
        larger = (high < part) | ((high == part) & (low < part_low))
        return where(larger, part, high), where(larger, part_low, low), dropped
    high, carry = two_sum(high, part)
    rest, lost = two_sum(part_low, carry)
    low, also_lost = two_sum(low, rest)
    return high, low, dropped + (absolute(lost) + absolute(also_lost))


@step
def _read_gaps(
    points: Stored, point: int, queries: Stored, query: int, scale: float, x: Floats, q: Floats
) -> tuple[int, int]:
    """Write doubles in range whose differences are a pair's gaps, times `scale` unless that is 0.

    Returns their count, and whether they are exact, lack tiny parts, or mean nothing.
    """
    size, zero = read_point(points, point, queries, query, x), splat(0.0)
    read_query(queries, query, size, q)
    fits, is_exact, rests = ALL_LANES * (size <= MAX_COLUMNS), ALL_LANES, x.shape[1]
    for axis in range(0, size if scale else 0, WIDTH):
        gap, rest = two_sum(load(x, axis), zero - load(q, axis))
        more, lost = two_sum(load(x, rests + axis), zero - load(q, rests + axis))
        rest, also_lost = two_sum(rest, more)
        fits &= (lost == zero) & (also_lost == zero)
        for out, part in (x, gap), (q, zero - rest):
            scaled = part * splat(scale)
            is_tiny, is_finite = absolute(scaled) < splat(TINY), absolute(scaled) <= splat(CLAMP)
            fits, is_exact = fits & is_finite, is_exact & (~is_tiny | (part == zero))
            store(out, axis, where(is_finite & ~is_tiny, scaled, zero))
    if scale and fits != ALL_LANES:
        return size, _OUT_OF_RANGE
    return size, _EXACT if is_exact == ALL_LANES else _FLUSHED


@inline
def _widen(out: Floats, at: int, state: int, power: int) -> None:
    """Raise an estimate's error by what `_read_gaps` left out."""
    if state == _OUT_OF_RANGE or (state == _FLUSHED and power == 0):
        out[ERROR, at] = np.inf
    elif state == _FLUSHED:
        flushed = FLUSH_ERROR * abs(out[HIGH, at]) + _FLUSH_FLOORS[power]
        out[ERROR, at] = 2 * out[ERROR, at] + flushed


@kernel
def _squares(
    points: Stored,
    queries: Stored,
    scale: float,
    error: float,
    owners: Ints,
    candidates: Candidates,
    order: Ints,
    buffers: Floats,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    """Estimate sums of squared gaps. Twice the score in plain doubles is the anchor."""
    x, q, dim, zero = buffers[0], buffers[1], points.width, splat(0.0)
    last = candidates.starts[-1] - 1
    for i in range(start, min(stop, last + 1)):
        at, state = order[i], _EXACT
        point, query, score = candidates.points[at], owners[at], candidates.scores[at]
        xs, item_type, first = points.memory, points.item_type, row_of(points, point) * dim
        qs, query_first = queries.memory, query * dim
        later = row_of(points, candidates.points[order[min(i + _AHEAD, last)]])
        soon = later * dim * abs(item_type)
        if scale or score == UNBOUNDED or points.axis_stride != 1:
            _, state = _read_gaps(points, point, queries, query, scale, x, q)
            xs, qs = x.view(np.uint8)[0], q.view(np.uint8)[0]
            item_type, first, query_first = DOUBLE, 0, 0
            squares = zero
            for axis in range(0, dim, WIDTH):
                gap = load(x, axis) - load(q, axis)
                squares = squares + gap * gap
            score = sum_of(squares)
        pair = xs, first, qs, query_first, dim, points.memory, soon
        # With a constant type of item, a loop is compiled without a branch.
        if item_type == DOUBLE:
            high, low = _anchored_squares(DOUBLE, pair, 2 * score)
        elif item_type == SINGLE:
            high, low = _anchored_squares(SINGLE, pair, 2 * score)
        elif item_type == BYTE:
            high, low = _anchored_squares(BYTE, pair, 2 * score)
        else:
            high, low = _anchored_squares(item_type, pair, 2 * score)
        out[HIGH, at], out[LOW, at] = high, low
        out[ERROR, at] = 2 * score * error
        _widen(out, at, state, 2)


@inline
def _anchored_squares(item_type: int, pair: Pair, anchor: float) -> tuple[float, float]:
    xs, first, qs, query_first, dim, table, soon = pair
    highs, lows, whole = splat(anchor), splat(0.0), dim & -WIDTH
    for axis in range(0, whole, WIDTH):
        prefetch_to_read(table, soon + axis * abs(item_type))
        x = load_as_doubles(xs, item_type, first + axis, WIDTH)
        q = load_as_doubles(qs, 8, query_first + axis, WIDTH)
        highs, lows = _add_squares(highs, lows, x, q)
    if whole < dim:
        x = load_as_doubles(xs, item_type, first + whole, dim - whole)
        q = load_as_doubles(qs, 8, query_first + whole, dim - whole)
        highs, lows = _add_squares(highs, lows, x, q)
    return two_sum(sum_of(highs - splat(anchor)), sum_of(lows))


@inline
def _add_squares(highs: Lanes, lows: Lanes, x: Lanes, q: Lanes) -> tuple[Lanes, Lanes]:
    """Add squared gaps onto anchored sums. The square of `rest` is within the error bound."""
    gap = x - q
    from_q = x - gap
    rest, raised = (x - (gap + from_q)) + (from_q - q), fma(gap, gap, highs)  # as in `two_sum`
    return raised, lows + fma(gap + gap, rest, fma(gap, gap, highs - raised))


@inline
def _add_products(highs: Lanes, lows: Lanes, a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """Add products onto anchored sums."""
    raised = fma(a, b, highs)
    return raised, lows + fma(a, b, highs - raised)


@kernel
def _dots(
    points: Stored,
    queries: Stored,
    metric: Metric,
    error: float,
    owners: Ints,
    candidates: Candidates,
    order: Ints,
    buffers: Floats,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    """Estimate cosine distances or negated inner products, anchored on 4 ‖x‖ ‖q‖."""
    x, q, zero = buffers[0], buffers[1], splat(0.0)
    is_direct = len(points.starts) + len(points.rests) + len(queries.rests) == 0
    last = candidates.starts[-1] - 1
    for i in range(start, min(stop, last + 1)):
        at, dim, is_plain = order[i], points.width, ALL_LANES
        row, query = row_of(points, candidates.points[at]), owners[at]
        xs, item_type, first = points.memory, points.item_type, row * dim
        qs, query_first = queries.memory, query * dim
        later = row_of(points, candidates.points[order[min(i + _AHEAD, last)]])
        soon = later * points.row_stride * abs(item_type)
        if not is_direct:
            dim = read_point(points, candidates.points[at], queries, query, x)
            read_query(queries, query, dim, q)
            xs, qs = x.view(np.uint8)[0], q.view(np.uint8)[0]
            item_type, first, query_first = DOUBLE, 0, 0
            for axis in range(LOW * x.shape[1], LOW * x.shape[1] + dim, WIDTH):
                is_plain &= (load(x, axis) == zero) & (load(q, axis) == zero)
            if len(queries.starts):  # the query is 0 on the other axes
                dim = queries.starts[query + 1] - queries.starts[query]
        a, b = points.factors[row], queries.factors[query]
        anchor, is_zero = splat(4 * math.sqrt(a[SQUARE] * b[SQUARE])), ALL_LANES
        highs, lows, x_scale, q_scale = anchor, zero, splat(a[SCALE]), splat(b[SCALE])
        for axis in range(0, dim, WIDTH):
            prefetch_to_read(points.memory, soon + axis * abs(item_type))
            u = load_as_doubles(xs, item_type, first + axis, dim - axis)
            v = load_as_doubles(qs, 8, query_first + axis, dim - axis)
            if is_zero == ALL_LANES:
                is_zero = (u == zero) | (v == zero)
            highs, lows = _add_products(highs, lows, u * x_scale, v * q_scale)
        dot, dot_low = two_sum(sum_of(highs - anchor), sum_of(lows))
        if is_zero == ALL_LANES:  # they share no axis
            high, low, bound = 0.0 if metric.degree else 1.0, 0.0, 0.0
        elif metric.degree:
            high, low, bound = _negated(dot, dot_low, error * largest(anchor), a[SCALE] * b[SCALE])
        else:
            (high, low), bound = _cosine_distance(dot, dot_low, a, b), error
        out[HIGH, at], out[LOW, at] = high, low
        out[ERROR, at] = bound if is_plain == ALL_LANES or bound == 0 else np.inf


@inline
def _negated(dot: float, dot_low: float, error: float, scale: float) -> tuple[float, float, float]:
    """Return -q·x in two parts and its error bound, from an estimate of q·x times `scale`.

    The scale is a power of two.
    """
    if not TINY <= scale <= HUGE:
        return 0.0, 0.0, np.inf
    return -dot / scale, -dot_low / scale, 2 * error / scale  # which covers any underflow


@inline
def _cosine_distance(dot: float, dot_low: float, a: Floats, b: Floats) -> tuple[float, float]:
    """Return 1 - cos as a double-double, from the dot product and the two rows' factors."""
    square = a[SQUARE] * b[SQUARE]
    square_low = fma(a[SQUARE], b[SQUARE], -square)
    square_low += a[SQUARE] * b[SQUARE_LOW] + a[SQUARE_LOW] * b[SQUARE]
    root, root_low = _root(square, square_low)
    cosine = dot / root
    cosine_low = (fma(-cosine, root, dot) + dot_low - cosine * root_low) / root
    high, low = two_sum(1.0, -cosine)
    return two_sum(high, low - cosine_low)


@inline
def _root(square: float, square_low: float) -> tuple[float, float]:
    root = math.sqrt(square)
    return root, (fma(-root, root, square) + square_low) / (2 * root)


def with_factors(stored: Stored, count: int) -> Stored:
    """Return the same table, which has `count` rows, with its `factors` computed."""
    factors, step = np.empty((count, N_FACTORS)), WORK_A_CALL // (8 * stored.longest + 256) + 1
    for start in range(0, max(count, 1), step):
        _write_factors(stored, start, min(start + step, count), factors)
    return stored._replace(factors=factors)


def bind_factors(stored: Stored) -> Callable[[], object]:
    """Return a call that writes the `factors` of a table of one row anew."""
    return bind(_write_factors, stored, 0, 1, stored.factors)


def plain_factors(values: Array, starts: Ints) -> Floats:
    """Compute in NumPy the factors that a filter needs. The rows of `values` begin at `starts`."""
    factors = np.zeros((len(starts) - 1, N_FACTORS))
    for row, cells_of_row in enumerate(np.split(values.astype(np.float64), starts[1:-1])):
        if top := np.abs(cells_of_row).max(initial=0):
            scale = factors[row, SCALE] = _scale_for(top)
            with np.errstate(under="ignore"):
                squares = np.square(cells_of_row * scale)
            factors[row, UNIT] = 1 / math.sqrt(math.fsum(squares.tolist()))
    factors[:, EXTRA] = factors[:, UNIT] == 0
    return factors


@inline
def _scale_for(top: float) -> float:
    """Return the power of two that brings a row's largest cell between 2**-74 and 2**24."""
    return math.ldexp(1.0, min(max(1 - math.frexp(top)[1], -1000), 1000))


@kernel
def _write_factors(stored: Stored, start: int, stop: int, out: Floats) -> None:
    for row in range(start, stop):
        first, end = row * stored.width, (row + 1) * stored.width
        if len(stored.starts):
            first, end = stored.starts[row], stored.starts[row + 1]
        tops = squares = lows = rests = splat(0.0)
        for at in range(first, end, WIDTH):
            tops = maximum(tops, absolute(cells(stored, at, end - at)))
        if largest(tops) == 0:
            out[row, :], out[row, EXTRA] = 0, 1
            continue
        scale = splat(_scale_for(largest(tops)))
        for at in range(first, end, WIDTH):
            x = cells(stored, at, end - at) * scale
            squares = fma(x, x, squares)
            if len(stored.rests):
                rests = fma(x, load_first(stored.rests, at, end - at) * scale, rests)
        highs = anchor = splat(4 * sum_of(squares))
        for at in range(first, end, WIDTH):
            x = cells(stored, at, end - at) * scale
            highs, lows = _add_products(highs, lows, x, x)
        square, square_low = two_sum(sum_of(highs - anchor), sum_of(lows))
        square_low += 2 * sum_of(rests)
        root, root_low = _root(square, square_low)
        unit, factors = 1 / root, out[row]
        factors[UNIT_LOW] = (fma(-unit, root, 1.0) - unit * root_low) * unit
        factors[SCALE], factors[UNIT] = largest(scale), unit
        factors[SQUARE], factors[SQUARE_LOW], factors[EXTRA] = square, square_low, 0
