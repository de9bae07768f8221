"""Compare two rows' distances from a query, and round a length, with nothing rounded away.

The rows are in buffers, as `read_point` writes them. Each comparison first tries the difference of
the scores in doubles, and otherwise sums it in a long accumulator.

Under the cosine, two rows tie if the axes on which they differ add the same to the dot product and
to the norm. Otherwise their keys are cross-multiplied. A cosine distance is rounded by comparing
c|c|, which is rational, with the same function of each nearby double.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from attrs import frozen

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn._runtime.jit import inline, step
from verified_knn._runtime.simd import (
    ALL_LANES,
    WIDTH,
    absolute,
    count_bits,
    first_bit,
    largest,
    load,
    maximum,
    nearest_whole,
    splat,
    store,
    sum_of,
    two_sum,
    where,
)
from verified_knn._runtime.specialize import CompileTime
from verified_knn.engine.error_bounds import GAP_ERROR, cosine_error
from verified_knn.engine.exact.accumulator import (
    LOWEST,
    add_multiple,
    add_product,
    clear,
    new_accumulators,
    normalize,
    rounding,
    sign_of,
    top_digits,
)
from verified_knn.engine.exact.difference import (
    MOST_LEADS,
    at_length_1,
    choose_leads,
    difference_sign,
    differing,
    drop_farther,
    gaps,
)
from verified_knn.engine.metrics import GapMetric, Metric
from verified_knn.engine.table.stored import (
    FACTORS,
    HIGH,
    LOW,
    SCALE,
    UNIT,
    UNIT_LOW,
    Stored,
    clear_axes,
    new_buffers,
    read_point,
)

# The buffers: a row, the pivot and the query, and under the cosine each at length 1.
ROW, PIVOT, QUERY, _UNITS, BUFFERS = 0, 1, 2, 3, 6
# The items of `Operands.state`: the axes in use, how many more may be accumulated, and which
# candidate is the pivot. The others keep what is known of it, and are `UNKNOWN` for a new one.
SIZE, CREDIT, LOADED, KNOWN, ALSO_KNOWN, STATES = range(6)
UNKNOWN = -2
_SMALL = 2.0**15  # the products of 2**22 pairs of such numbers add up to less than 2**53
# The accumulators. A square is that of a dot product with the query, and a norm a squared length.
_TOTAL, _OTHER, _SQUARE, _NORM, _PIVOT_SQUARE, _PIVOT_NORM, _NORMS, _UNIT, SUMS = range(9)


class Operands(NamedTuple):
    """What a comparison reads, and its working memory."""

    power: int  # of a gap
    is_sum: bool
    error: float  # of a value of a row at length 1
    buffers: Floats
    sums: Ints
    state: Ints

    @classmethod
    def of(cls, metric: Metric, points: Stored, queries: Stored) -> Self:
        """Allocate the memory for comparing these points from these queries."""
        form = (metric.gap_power, metric.is_sum) if isinstance(metric, GapMetric) else (0, True)
        buffers, sums = new_buffers(BUFFERS, points, queries), new_accumulators(SUMS, factors=3)
        return cls(*form, cosine_error(buffers.shape[2]), buffers, sums, np.zeros(STATES, np.int64))


@frozen(kw_only=True, eq=False, slots=False)
class Arithmetic(CompileTime):
    """The exact operations for one family of metrics.

    Attributes:
        compare: The sign of: the distance of `ROW` from `QUERY`, less that of `PIVOT`.
        thin: From dense points, those listed, an order of them and scratch: move to its end some
            that are surely farther than `PIVOT`, and count the others. `ROW` is a typical one.
        measure: The length from `ROW` to `QUERY`, rounded down and up.
    """

    name: str
    compare: Callable[[Operands], int]
    thin: Callable[[Operands, Stored, Ints, Ints, Ints], int]
    measure: Callable[[Operands], tuple[float, float]]


@inline
def read_operand(
    operands: Operands, points: Stored, point: int, queries: Stored, query: int, buffer: int
) -> None:
    """Read a point into a buffer, and pad the buffers with zeros to one size."""
    buffers, state = operands.buffers, operands.state
    size = read_point(points, point, queries, query, buffers[buffer])
    if size != state[SIZE]:
        for other in ROW, PIVOT, QUERY:
            filled = size if other == buffer else state[SIZE]
            clear_axes(buffers[other], filled, max(size, state[SIZE]))
        state[SIZE] = max(size, state[SIZE])
    if buffer == PIVOT:
        state[KNOWN] = state[ALSO_KNOWN] = UNKNOWN


@inline
def _count_differing(x: Floats, y: Floats, size: int) -> int:
    count = 0
    for axis in range(0, size, WIDTH):
        count += count_bits(differing(x, y, axis))
    return count


@inline
def are_copies(x: Floats, y: Floats, size: int) -> bool:
    axis = 0
    while axis < size and not differing(x, y, axis):
        axis += WIDTH
    return axis >= size


@step
def _add_term(total: Ints, sign: int, power: int, x: Floats, q: Floats, axis: int) -> None:
    """Add `sign` times the size of one gap, to the power 1 or 2."""
    high, other = x[HIGH, axis], q[HIGH, axis]
    gap, rest = two_sum(high, -other)  # which saves products, unless it overflows
    gap, rest = (gap, rest) if abs(rest) < np.inf else (high, -other)
    parts = gap, rest, x[LOW, axis], -q[LOW, axis]
    is_above = high > other or (high == other and x[LOW, axis] > q[LOW, axis])
    for i in range(4):
        if parts[i] != 0 and power == 1:
            add_product(total, sign if is_above else -sign, parts[i], 1.0)
        elif parts[i] != 0:
            for j in range(i, 4):
                if parts[j] != 0:
                    add_product(total, sign if i == j else 2 * sign, parts[i], parts[j])


@step
def _widest_axis(total: Ints, x: Floats, q: Floats, size: int) -> int:
    """Return an axis on which x is farthest from q. The accumulator `total` is scratch."""
    lows, widest = splat(0.0), -1
    for axis in range(0, size, WIDTH):
        gap, gap_size = gaps(x, q, axis)
        lows = maximum(absolute(gap) - gap_size * splat(GAP_ERROR), lows)
    for start in range(0, size, WIDTH):
        gap, gap_size = gaps(x, q, start)
        is_narrower = absolute(gap) + gap_size * splat(GAP_ERROR) < splat(largest(lows))
        mask = differing(x, q, start) & ~is_narrower
        while mask:
            axis, mask = start + first_bit(mask), mask & (mask - 1)
            if widest >= 0:
                clear(total)
                _add_term(total, 1, 1, x, q, axis)
                _add_term(total, -1, 1, x, q, widest)
            if widest < 0 or sign_of(total) > 0:
                widest = axis
    return max(widest, 0)


@inline
def _compare_gaps(operands: Operands) -> int:
    power, is_sum, _, buffers, sums, state = operands
    x, p, q, size, total = buffers[ROW], buffers[PIVOT], buffers[QUERY], state[SIZE], sums[_TOTAL]
    if power == 0:
        return int(np.sign(_count_differing(x, q, size) - _count_differing(p, q, size)))
    if not is_sum:
        if state[KNOWN] == UNKNOWN:
            state[KNOWN] = _widest_axis(total, p, q, size)
        axis = _widest_axis(total, x, q, size)
        clear(total)
        _add_term(total, 1, power, x, q, axis)
        _add_term(total, -1, power, p, q, state[KNOWN])
        state[CREDIT] -= size // WIDTH + 8
        return sign_of(total)
    side = difference_sign(power, x, p, q, size, 0.0)
    if side:
        return side
    clear(total)
    for start in range(0, size, WIDTH):
        mask = differing(x, p, start)
        state[CREDIT] -= count_bits(mask)
        while mask:
            axis, mask = start + first_bit(mask), mask & (mask - 1)
            _add_term(total, 1, power, x, q, axis)
            _add_term(total, -1, power, p, q, axis)
    return sign_of(total)


@inline
def _thin_gaps(operands: Operands, points: Stored, listed: Ints, order: Ints, leads: Ints) -> int:
    x, p, q = operands.buffers[ROW], operands.buffers[PIVOT], operands.buffers[QUERY]
    count, weight, rest = choose_leads(x, p, q, points.width * (operands.power == 2), leads)
    if count == 0:
        return len(order)
    bound = weight, rest, 0.0
    return drop_farther(points, listed, order, p, q, leads[:count], bound, leads[MOST_LEADS:])


@inline
def _beyond_gaps(score: tuple[Ints, int], length: float) -> int:
    """Return the sign of the length whose score is in the accumulator, less `length`."""
    total, power = score
    factor = length if power == 2 else 1.0
    add_product(total, -1, length, factor)
    side = sign_of(total)
    add_product(total, 1, length, factor)
    return side


_round_gaps = rounding(_beyond_gaps)


@inline
def _measure_gaps(operands: Operands) -> tuple[float, float]:
    power, is_sum, _, buffers, sums, state = operands
    x, q, size, total = buffers[ROW], buffers[QUERY], state[SIZE], sums[_TOTAL]
    if power == 0:
        count = float(_count_differing(x, q, size))
        return count, count
    widest = 0 if is_sum else _widest_axis(total, x, q, size)
    clear(total)
    for axis in range(widest, size if is_sum else widest + 1):
        if x[HIGH, axis] != q[HIGH, axis] or x[LOW, axis] != q[LOW, axis]:
            _add_term(total, 1, power, x, q, axis)
    normalize(total)
    digits, exponent = top_digits(total)
    near = math.ldexp(math.sqrt(digits) if power == 2 else digits, exponent // power)
    return _round_gaps((total, power), near)


@inline
def _both_nonzero(x: Floats, y: Floats, axis: int) -> int:
    zero = splat(0.0)
    has_zero: int = (load(x, axis) == zero) | (load(y, axis) == zero)
    return ALL_LANES ^ has_zero


@step
def _write_dot(total: Ints, x: Floats, y: Floats, size: int) -> int:
    """Write the size of a dot product, and return its sign."""
    clear(total)
    _add_dot(total, 1, x, y, size, x, x, ALL_LANES)
    return normalize(total)


@step
def _add_dot(
    total: Ints, sign: int, x: Floats, y: Floats, size: int, a: Floats, b: Floats, lanes: int
) -> None:
    """Add `sign` times the products of x and y, in these lanes and wherever a and b differ.

    Those of small whole numbers are first summed in doubles, which hold every such sum.
    """
    wholes = zero = splat(0.0)
    for start in range(0, size, WIDTH):
        mask = _both_nonzero(x, y, start) & (lanes | differing(a, b, start))
        small = mask & _small_wholes(x, start) & _small_wholes(y, start)
        wholes, mask = wholes + where(small, load(x, start) * load(y, start), zero), mask ^ small
        while mask:
            axis, mask = start + first_bit(mask), mask & (mask - 1)
            for u in x[HIGH, axis], x[LOW, axis]:
                for v in y[HIGH, axis], y[LOW, axis]:
                    if u != 0 and v != 0:
                        add_product(total, sign, u, v)
    add_product(total, sign, sum_of(wholes), 1.0)


@inline
def _small_wholes(x: Floats, axis: int) -> int:
    highs, rests = load(x, axis), load(x, LOW * x.shape[1] + axis)
    is_whole = (nearest_whole(highs) == highs) & (rests == splat(0.0))
    return int(is_whole & (absolute(highs) <= splat(_SMALL)))


@inline
def _sign_of_dots(total: Ints, x: Floats, y: Floats, p: Floats, r: Floats, size: int) -> int:
    """Return the sign of x·y - p·r. y and r must be equal on each axis on which x and p are."""
    clear(total)
    _add_dot(total, 1, x, y, size, x, p, 0)
    _add_dot(total, -1, p, r, size, x, p, 0)
    return sign_of(total)


@step
def _write_product(total: Ints, a: Ints, b: Ints) -> None:
    clear(total)
    add_multiple(total, 1, a, b)
    normalize(total)


@step
def _write_key(dot: Ints, square: Ints, norm: Ints, x: Floats, q: Floats, size: int) -> int:
    """Return the sign of x·q. Unless it is 0, also write its square and x's squared length."""
    sign = _write_dot(dot, x, q, size)
    if sign != 0:
        _write_product(square, dot, dot)
        _write_dot(norm, x, x, size)
    return sign


@inline
def _write_units(operands: Operands, first: int) -> None:
    """Write the buffers from `first` to `QUERY` at length 1, but for those that are known."""
    buffers, state = operands.buffers, operands.state
    for buffer in range(first, PIVOT if state[ALSO_KNOWN] == state[SIZE] else _UNITS):
        x, out, rests = buffers[buffer], buffers[_UNITS + buffer], LOW * buffers.shape[2]
        scale = splat(x[FACTORS, SCALE])
        unit, unit_low = splat(x[FACTORS, UNIT]), splat(x[FACTORS, UNIT_LOW])
        for axis in range(0, state[SIZE], WIDTH):
            highs, lows = load(x, axis) * scale, load(x, rests + axis) * scale
            highs, lows = at_length_1(highs, lows, unit, unit_low)
            store(out, axis, highs)
            store(out, rests + axis, lows)
    state[ALSO_KNOWN] = state[SIZE]


@inline
def _thin_cosines(
    operands: Operands, points: Stored, listed: Ints, order: Ints, leads: Ints
) -> int:
    buffers, width = operands.buffers, points.width
    if width > MOST_LEADS or buffers[PIVOT, FACTORS, UNIT] * buffers[QUERY, FACTORS, UNIT] == 0:
        return len(order)
    _write_units(operands, PIVOT)
    for axis in range(width):
        leads[axis] = axis
    p, q, bound = buffers[_UNITS + PIVOT], buffers[_UNITS + QUERY], (1.0, 0.0, operands.error)
    return drop_farther(points, listed, order, p, q, leads[:width], bound, leads[MOST_LEADS:])


@inline
def _compare_cosines(operands: Operands) -> int:
    """Return the sign of `ROW`'s cosine distance less `PIVOT`'s, by their dot |dot| / norm."""
    _, _, error, buffers, sums, state = operands
    x, p, q, size, shared = buffers[ROW], buffers[PIVOT], buffers[QUERY], state[SIZE], 0
    for axis in range(0, size, WIDTH):
        shared |= _both_nonzero(x, q, axis) | _both_nonzero(p, q, axis)
    if not shared:
        return 0
    if x[FACTORS, UNIT] != 0 and p[FACTORS, UNIT] != 0:
        # Between rows of length 1, the squared Euclidean distance is twice the cosine distance.
        units = buffers[_UNITS:]
        _write_units(operands, ROW)
        side = difference_sign(2, units[ROW], units[PIVOT], units[QUERY], size, error)
        if side:
            return side
    # Most ties are of rows that differ on few axes, and have the same dot product and norm.
    total = sums[_TOTAL]
    if not (_sign_of_dots(total, x, q, p, q, size) or _sign_of_dots(total, x, x, p, p, size)):
        return 0
    if state[KNOWN] == UNKNOWN:
        state[KNOWN] = _write_key(sums[_OTHER], sums[_PIVOT_SQUARE], sums[_PIVOT_NORM], p, q, size)
    sign = _write_key(sums[_OTHER], sums[_SQUARE], sums[_NORM], x, q, size)
    state[CREDIT] -= size
    if sign * state[KNOWN] <= 0:
        return int(np.sign(state[KNOWN] - sign))
    clear(total)
    add_multiple(total, sign, sums[_PIVOT_SQUARE], sums[_NORM])
    add_multiple(total, -sign, sums[_SQUARE], sums[_PIVOT_NORM])
    return sign_of(total)


@step
def _beyond_cosine(key: tuple[Ints, int], length: float) -> int:
    """Return the sign of the row's cosine distance less `length`.

    With c = 1 - length, it compares c |c| norms with dot |dot|. Each side is a product of three
    accumulators, so they are in the same units.
    """
    (sums, sign), total, factor = key, key[0][_TOTAL], key[0][_OTHER]
    clear(factor)
    add_product(factor, 1, 1.0, 1.0)
    add_product(factor, -2, length, 1.0)
    add_product(factor, 1, length, length)
    normalize(factor)
    clear(total)
    add_multiple(total, 1 if length < 1 else -1, factor, sums[_NORMS])
    add_multiple(total, -sign, sums[_UNIT], sums[_SQUARE])
    return sign_of(total)


_round_cosine = rounding(_beyond_cosine)


@inline
def _measure_cosine(operands: Operands) -> tuple[float, float]:
    _, _, _, buffers, sums, state = operands
    x, q, size, total = buffers[ROW], buffers[QUERY], state[SIZE], sums[_TOTAL]
    sign = _write_key(sums[_OTHER], sums[_SQUARE], sums[_NORM], x, q, size)
    if sign == 0:
        return 1.0, 1.0
    _write_dot(sums[_OTHER], q, q, size)
    _write_product(sums[_NORMS], sums[_NORM], sums[_OTHER])
    clear(sums[_UNIT])
    add_product(sums[_UNIT], 1, 1.0, 1.0)
    normalize(sums[_UNIT])
    (square, above), (norms, below) = top_digits(sums[_SQUARE]), top_digits(sums[_NORMS])
    near = 1 + math.ldexp(math.sqrt(square / norms), (above - below) // 2)  # 1 + |c|
    if sign > 0:  # 1 - c would cancel near 0, and (1 - c²) / (1 + c) does not
        clear(total)
        add_multiple(total, 1, sums[_UNIT], sums[_NORMS])
        add_multiple(total, -1, sums[_UNIT], sums[_SQUARE])
        normalize(total)
        excess, exponent = top_digits(total)
        near = math.ldexp(excess / norms / near, exponent + LOWEST - below)
    return _round_cosine((sums, sign), near)


@inline
def _compare_products(operands: Operands) -> int:
    _, _, _, buffers, sums, state = operands
    x, p, q, size, total = buffers[ROW], buffers[PIVOT], buffers[QUERY], state[SIZE], sums[_TOTAL]
    state[CREDIT] -= size
    return _sign_of_dots(total, p, q, x, q, size)


@inline
def _measure_product(operands: Operands) -> tuple[float, float]:
    _, _, _, buffers, sums, state = operands
    sign = _write_dot(sums[_TOTAL], buffers[ROW], buffers[QUERY], state[SIZE])
    digits, exponent = top_digits(sums[_TOTAL])
    below, above = _round_gaps((sums[_TOTAL], 1), math.ldexp(digits, exponent))
    return (-above, 0.0 - below) if sign > 0 else (below, above)


_thin_products = inline(lambda operands, points, listed, order, leads: len(order))  # drops none
# By `Metric.layout`. Sets need none, since their filter's scores are exact.
ARITHMETICS = {
    name: Arithmetic(name=name, compare=compare, thin=thin, measure=measure)
    for name, compare, thin, measure in [
        ("gaps", _compare_gaps, _thin_gaps, _measure_gaps),
        ("cosine", _compare_cosines, _thin_cosines, _measure_cosine),
        ("product", _compare_products, _thin_products, _measure_product),
    ]
}
