"""The sign of the difference of two rows' scores, in doubles, where its error bound allows.

Two scores can agree in a thousand bits, as they do from a query with a fill value. Their difference
is summed axis by axis, so what they share cancels before anything is rounded. The rows are a row x,
a *pivot* p and the query q, in buffers as `read_point` writes them.
"""

import math

import numpy as np

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn._runtime.jit import inline, step
from verified_knn._runtime.simd import (
    ALL_LANES,
    WIDTH,
    Lanes,
    absolute,
    first_bit,
    fma,
    gather,
    load,
    maximum,
    splat,
    sum_of,
    where,
)
from verified_knn.engine.error_bounds import DIFFERENCE_ERROR, DIFFERENCE_FLOOR
from verified_knn.engine.filters.candidates import first_bits
from verified_knn.engine.table.stored import HIGH, LOW, SCALE, UNIT, UNIT_LOW, Stored, row_of

MOST_LEADS = 16
_LEAD_SHARE = 2.0**-10  # of the widest gap, from which on an axis leads
# These weights bring gaps that are too large or too small within reach.
_LIGHTEST, _HEAVIEST = 2.0**-600, 2.0**600


@inline
def gaps(x: Floats, y: Floats, axis: int) -> tuple[Lanes, Lanes]:
    """Return a vector of x - y from `axis` on, and the sizes that its error is relative to."""
    highs, rests = load(x, axis) - load(y, axis), LOW * x.shape[1] + axis
    lows = load(x, rests) - load(y, rests)
    return highs + lows, absolute(highs) + absolute(lows)


@inline
def differing(x: Floats, y: Floats, axis: int) -> int:
    """Return the mask of the lanes in which two buffers differ, in the vector from `axis` on."""
    rests = LOW * x.shape[1] + axis
    equal: int = (load(x, axis) == load(y, axis)) & (load(x, rests) == load(y, rests))
    return ALL_LANES ^ equal


@inline
def difference_sign(power: int, x: Floats, p: Floats, q: Floats, size: int, error: float) -> int:
    """Return the sign of x's score less p's, for gaps to the power 1 or 2, or 0 if in doubt.

    For the power 2, each value in the buffers may be `error` away from the true one.
    """
    weight = 1.0
    while True:
        zero = sums = magnitudes = spreads = splat(0.0)
        for axis in range(0, size, WIDTH):
            unequal = ALL_LANES if error else differing(x, p, axis)
            if not unequal:
                continue
            (t, t_size), (b, b_size) = gaps(x, p, axis), gaps(p, q, axis)
            if power == 2:
                terms, sizes = _squared_terms(t, t_size, b, b_size, weight)
                spreads = spreads + (t_size + splat(2.0) * b_size)
            else:
                terms, sizes = _absolute_terms(t, t_size, b, b_size, weight)
            sums = sums + where(unequal, terms, zero)
            magnitudes = magnitudes + where(unequal, sizes, zero)
        total, magnitude = sum_of(sums), sum_of(magnitudes)
        bound = DIFFERENCE_ERROR * magnitude + DIFFERENCE_FLOOR
        if error:
            bound += 5 * error * (sum_of(spreads) + 2 * size * error)
        if bound < abs(total) < np.inf:
            return 1 if total > 0 else -1
        if error or weight != 1 or 2.0**-800 < magnitude < np.inf:
            return 0
        weight = _HEAVIEST if magnitude < 1 else _LIGHTEST


@inline
def _squared_terms(
    t: Lanes, t_size: Lanes, b: Lanes, b_size: Lanes, weight: float
) -> tuple[Lanes, Lanes]:
    """Return (t + b)² - b² times the square of the weight, and the magnitude of that."""
    w, two = splat(weight), splat(2.0)
    t, t_size = t * w, t_size * w + splat(DIFFERENCE_FLOOR)
    return t * (t + two * (b * w)), t_size * (t_size + two * (b_size * w))


@inline
def _absolute_terms(
    t: Lanes, t_size: Lanes, b: Lanes, b_size: Lanes, weight: float
) -> tuple[Lanes, Lanes]:
    """Return |t + b| - |b| times the weight, and its magnitude, which omits a much wider b."""
    w, zero, two, floor = splat(weight), splat(0.0), splat(2.0), splat(DIFFERENCE_FLOOR)
    t, t_size, b, b_size = t * w, t_size * w + floor, b * w, b_size * w
    t = where(b < zero, zero - t, t)
    is_near = absolute(b) <= two * t_size + splat(DIFFERENCE_ERROR) * b_size
    return maximum(t, (zero - t) - two * absolute(b)), t_size + where(is_near, b_size, zero)


@step
def choose_leads(
    x: Floats, p: Floats, q: Floats, width: int, leads: Ints
) -> tuple[int, float, float]:
    """List the *lead* axes, on which p or a typical row x is much farthest from the query.

    Returns their count, or 0 if they are too many; a weight that brings their gaps near 2**400; and
    what the other axes add to p's score, times the square of that.
    """
    widest, rest, count = 0.0, 0.0, 0
    for axis in range(width):
        wider = max(abs(p[HIGH, axis] - q[HIGH, axis]), abs(x[HIGH, axis] - q[HIGH, axis]))
        widest = max(widest, wider)
    weight = min(max(math.ldexp(1.0, 400 - math.frexp(widest)[1]), _LIGHTEST), _HEAVIEST)
    for axis in range(width):
        size = abs(p[HIGH, axis] - q[HIGH, axis]) + abs(p[LOW, axis] - q[LOW, axis])
        if max(size, abs(x[HIGH, axis] - q[HIGH, axis])) < _LEAD_SHARE * widest:
            rest += (size * weight + DIFFERENCE_FLOOR) * (size * weight + DIFFERENCE_FLOOR)
        elif count == MOST_LEADS:
            return 0, weight, rest
        else:
            leads[count], count = axis, count + 1
    return count, weight, rest


@step
def drop_farther(
    points: Stored,
    listed: Ints,
    order: Ints,
    p: Floats,
    q: Floats,
    leads: Ints,
    bound: tuple[float, float, float],
    places: Ints,
) -> int:
    """Move to the front the candidates that may be no farther than p, and return their count.

    This is `difference_sign` for sums of squares, on eight dense rows at a time and on the lead
    axes alone. The others can at best take away what they add to p's score, as in partial distance
    elimination (Bei and Gray, 1985). `bound` has the weight, that addition, and the `error`. With
    an error the rows are taken at length 1, as p and q must be.
    """
    (weight, rest, error), zero, kept = bound, splat(0.0), 0
    scale = unit = unit_low = zero
    for at in range(0, len(order), WIDTH):
        for lane in range(WIDTH):
            row = row_of(points, listed[order[min(at + lane, len(order) - 1)]])
            places[lane] = row * points.row_stride
            places[WIDTH + lane] = row * points.factors.shape[1]
        if error:
            scale = gather(points.factors, 8, SCALE, places[WIDTH:])
            unit = gather(points.factors, 8, UNIT, places[WIDTH:])
            unit_low = gather(points.factors, 8, UNIT_LOW, places[WIDTH:])
        sums = magnitudes = spreads = zero
        for axis in leads:
            highs = gather(points.memory, points.item_type, axis * points.axis_stride, places)
            lows = gather(points.rests, 8, axis, places) if len(points.rests) else zero
            if error:
                highs, lows = at_length_1(highs * scale, lows * scale, unit, unit_low)
            highs, lows = highs - splat(p[HIGH, axis]), lows - splat(p[LOW, axis])
            high, low = p[HIGH, axis] - q[HIGH, axis], p[LOW, axis] - q[LOW, axis]
            t_size, b_size = absolute(highs) + absolute(lows), splat(abs(high) + abs(low))
            terms, sizes = _squared_terms(highs + lows, t_size, splat(high + low), b_size, weight)
            sums, magnitudes = sums + terms, magnitudes + sizes
            spreads = spreads + (t_size + splat(2.0) * b_size)
        bounds = (splat(DIFFERENCE_ERROR) * magnitudes + splat(2 * rest)) + splat(DIFFERENCE_FLOOR)
        if error:  # a row of zeros has no direction, and is kept
            bounds = bounds + splat(5 * error) * (spreads + splat(2 * len(leads) * error))
            bounds = where(unit == zero, splat(np.inf), bounds)
        is_farther = (bounds < sums) & (sums < splat(np.inf))
        mask = ~is_farther & first_bits(min(WIDTH, len(order) - at))
        while mask:
            i, mask = at + first_bit(mask), mask & (mask - 1)
            order[kept], order[i], kept = order[i], order[kept], kept + 1
    return kept


@inline
def at_length_1(values: Lanes, rests: Lanes, unit: Lanes, unit_low: Lanes) -> tuple[Lanes, Lanes]:
    """Multiply scaled values and their rests by a row's `UNIT + UNIT_LOW`, in double-double."""
    highs = values * unit
    return highs, fma(rests, unit, fma(values, unit_low, fma(values, unit, splat(0.0) - highs)))
