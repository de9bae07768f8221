"""The smallest move that puts some rows inside the threshold and others outside it.

A move is Σ weight·normal over a few *active* rows, so only the normals' Gram matrix is needed. The
solver is the dual method of Goldfarb and Idnani (1983). It is not trusted: every bound comes from
`dual_value`, which holds for any weights.
"""

import math

from verified_knn.engine.internal import Floats, inline, step
from verified_knn.robustness.radius.knn.threshold.heights import Heights
from verified_knn.robustness.radius.knn.threshold.nodes import (
    ACTIVE,
    FIXED,
    MET,
    THRESHOLD,
    TOLERANCE,
    VALUE,
    Node,
)

_PAST = 1 + 1e-8  # the solver goes this far past the cutoff, for what `dual_value` takes off


@inline
def dual_value(heights: Heights, node: Node, weights: Floats, count: int) -> float:
    """A lower bound on the squared size of a move that puts the active rows on their sides.

    A weight of the wrong sign is first set to 0.
    """
    gain = square = total = balance = 0.0
    for a in range(count):
        row, products = node.active[a], 0.0
        if not weights[a] * node.sides[row] > 0:
            weights[a] = 0.0
        weight, gram = weights[a], heights.gram[row]
        for b in range(a):
            products += weights[b] * gram[node.active[b]]
        square += weight * (2 * products + weight * gram[row])
        gain += weight * heights.base[row]
        total += abs(weight)
        balance += weight * heights.is_row[row]
    # The threshold is between -1 and 1, and drops out as far as the weights add up to 0.
    gain -= abs(balance) + total * heights.error
    value = 2 * gain - (square + total * total * heights.gram_error)
    return value if 0 < value < math.inf else 0.0


@inline
def height_above(heights: Heights, node: Node, row: int) -> float:
    """How far the node's move leaves a row above the threshold."""
    total = heights.base[row] - heights.is_row[row] * node.reals[THRESHOLD]
    for a in range(node.sizes[ACTIVE]):
        total -= node.weights[a] * heights.gram[node.active[a], row]
    return float(total)


@step
def project(heights: Heights, node: Node, cutoff: float, shifts: Floats) -> bool:
    """Go on from the node's weights until every fixed row is on its side, or up to `cutoff`.

    Returns whether anything moved. If MET is then short of FIXED, the node has only its VALUE.
    """
    moved, value = False, node.reals[VALUE]
    for _ in range(8 * len(node.active) + node.sizes[FIXED]):
        count, broken, worst = node.sizes[ACTIVE], -1, node.reals[TOLERANCE]
        for place in range(0 if moved else node.sizes[MET], node.sizes[FIXED]):
            row = node.fixed[place]
            excess = node.sides[row] * height_above(heights, node, row)
            if count == 0:  # any row can hold the threshold
                excess = heights.is_row[row]
            if excess > worst:
                broken, worst = place, excess
        if broken < 0:
            node.sizes[MET] = node.sizes[FIXED]
            break
        if count + 1 == len(node.active):
            break
        moved = True
        node.active[count], node.weights[count] = node.fixed[broken], 0.0
        value = _take_in(heights, node, worst, value, _PAST * cutoff, shifts)
        if not value < _PAST * cutoff:
            break
        _place_threshold(heights, node, cutoff)
    if moved:
        node.reals[VALUE] = dual_value(heights, node, node.weights, node.sizes[ACTIVE])
    return moved


@inline
def _place_threshold(heights: Heights, node: Node, cutoff: float) -> None:
    """Put it at the height of the first active row."""
    node.reals[THRESHOLD] = 0.0
    first, last = 0, node.sizes[ACTIVE] - 1
    while first < last and not heights.is_row[node.active[first]]:
        first += 1
    node.reals[THRESHOLD] = height_above(heights, node, node.active[first])
    node.reals[TOLERANCE] = 1e-9 * math.sqrt(cutoff) + 1e-15


@inline
def split(heights: Heights, node: Node, row: int, shifts: Floats) -> float:
    """Split a row's normal into `shifts` of the active ones and a part that is square to them.

    Returns that part's squared length. `shifts` is laid out like a row of the node's inverse.
    """
    count, gram = node.sizes[ACTIVE], heights.gram[row]
    for b in range(count + 1):
        shifts[b] = heights.is_row[row] * node.inverse[0, b]
    for a in range(count):
        product = gram[node.active[a]]
        for b in range(count + 1):
            shifts[b] += product * node.inverse[a + 1, b]
    slope = gram[row] - heights.is_row[row] * shifts[0]
    for a in range(count):
        slope -= shifts[a + 1] * gram[node.active[a]]
    return float(max(slope, 0.0))


@inline
def _take_in(
    heights: Heights, node: Node, excess: float, value: float, cutoff: float, shifts: Floats
) -> float:
    """Bring the row that follows the active ones to the threshold, unless `cutoff` comes first.

    An active row whose weight falls to 0 on the way is dropped. Returns the estimated value.
    """
    active, weights, inverse = node.active, node.weights, node.inverse
    count = node.sizes[ACTIVE]
    row = active[count]
    side = node.sides[row]
    while count:
        slope = split(heights, node, row, shifts)
        stride, dropped = min(excess / slope, 2 * cutoff / excess), -1
        for a in range(count):
            fall = side * node.sides[active[a]] * shifts[a + 1]
            if fall > 1e-11 and abs(weights[a]) < stride * fall:
                stride, dropped = abs(weights[a]) / fall, a
        for a in range(count):
            weights[a] -= side * stride * shifts[a + 1]
        weights[count] += side * stride
        value += stride * (2 * excess - stride * slope)
        if dropped < 0 or not value < cutoff:
            node.sizes[ACTIVE] = count + 1
            if value < cutoff:
                _border(inverse, count + 1, shifts, slope)
            return value
        excess = max(excess - stride * slope, 1e-300)
        _remove(inverse, count + 1, dropped + 1)
        count -= 1
        active[dropped], weights[dropped] = active[count], weights[count]
        active[count], weights[count] = row, weights[count + 1]
        node.sizes[ACTIVE] = count
    inverse[0, 0], inverse[1, 1] = -heights.gram[row, row], 0.0
    inverse[0, 1] = inverse[1, 0] = 1.0
    active[0], weights[0], node.sizes[ACTIVE] = row, 0.0, 1
    return 0.0


@inline
def _border(inverse: Floats, size: int, shifts: Floats, slope: float) -> None:
    """Update the inverse for one more row and column."""
    reciprocal = 1 / slope
    for a in range(size):
        share = shifts[a] * reciprocal
        for b in range(size):
            inverse[a, b] += share * shifts[b]
        inverse[a, size] = inverse[size, a] = -share
    inverse[size, size] = reciprocal


@inline
def _remove(inverse: Floats, size: int, gone: int) -> None:
    """Update the inverse for one row and column fewer. The last ones take their place."""
    reciprocal = 1 / inverse[gone, gone]
    for a in range(size):
        if a != gone:
            share = inverse[a, gone] * reciprocal
            for b in range(size):
                inverse[a, b] -= share * inverse[gone, b]
    for a in range(size):
        inverse[gone, a] = inverse[size - 1, a]
    for a in range(size):
        inverse[a, gone] = inverse[a, size - 1]
