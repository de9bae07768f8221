"""The smallest Euclidean move that puts some rows inside a threshold and others outside it.

A move is Σ weight·normal over a few *active* constraints. The solver is the dual method of
Goldfarb and Idnani (1983). Nothing here is trusted: `write_pairs` turns its weights into
multipliers for `dual_bound`, which holds for any.

Take weights w that are positive for rows inside and negative for rows outside, and add up to 0.
Adding up the constraints removes the threshold, and gives ‖u‖² ≥ Σ w‖p - x‖² - ‖Σ w·normal‖² for
the rows p and the query x. The solver finds the best w, starting from those of the parent node.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn._runtime.jit import inline, step
from verified_knn.robustness.radius.euclidean.constraints import dot

Indices: TypeAlias = NDArray[np.uint32]  # numba checks a signed index for being negative

OUTSIDE, INSIDE = -1, 1  # a row's side is also the sign of its weight

# The entries of `Subproblem.counts`. MET counts the fixed rows that the move is known to keep on
# their sides.
FIXED, MET, ACTIVE = range(3)
# The entries of `Subproblem.reals`. VALUE is about the squared length of the move.
VALUE, THRESHOLD, TOLERANCE = range(3)


class LinearSystem(NamedTuple):
    """After a move u, row i has the score base[i] - normals[i]·u. Lower rows are nearer.

    Before the rows come the bounds on features, whose scores must stay above 0.

    Attributes:
        gram: The products of the normals, or an empty array if they are worked out as needed.
        squares: The product of each normal with itself.
        is_row: 1 for a row, and 0 for a bound.
        sources: A bound as a pair for `dual_bound`. For a row, its number is second.
        factors: From a bound's weight to its multiplier, or 0 if it is only the edge of the ball.
    """

    base: Floats
    normals: Floats
    gram: Floats
    squares: Floats
    is_row: Floats
    sources: Ints
    factors: Floats


class Subproblem(NamedTuple):
    """Some rows' sides, and the solver's state.

    In a stack of subproblems, all but the first three fields have one more axis. Those three are
    shared, since each problem only adds to the one below it.

    Attributes:
        fixed, places, sides: The rows that are constraints, each row's place there, and its side.
        active, weights: The fixed rows that lie on the threshold, and their multipliers.
        inverse: Of the active rows' Gram matrix, with `is_row` as a first row and column.
    """

    fixed: Indices
    places: Indices
    sides: Floats
    active: Indices
    weights: Floats
    inverse: Floats
    counts: Ints
    reals: Floats


def empty_subproblems(depth: int, rows: int, most_active: int) -> Subproblem:
    slots = most_active + 1
    return Subproblem(
        fixed=np.zeros(rows, np.uint32),
        places=np.zeros(rows, np.uint32),
        sides=np.zeros(rows),
        active=np.zeros((depth, slots), np.uint32),
        weights=np.zeros((depth, slots)),
        inverse=np.zeros((depth, slots + 1, slots + 1)),
        counts=np.zeros((depth, 3), np.int64),
        reals=np.zeros((depth, 3)),
    )


@inline
def subproblem_at(stack: Subproblem, depth: int) -> Subproblem:
    return Subproblem(
        stack.fixed,
        stack.places,
        stack.sides,
        stack.active[depth],
        stack.weights[depth],
        stack.inverse[depth],
        stack.counts[depth],
        stack.reals[depth],
    )


@inline
def copy_subproblem(problem: Subproblem, copy: Subproblem) -> None:
    count = problem.counts[ACTIVE]
    for a in range(count):
        copy.active[a], copy.weights[a] = problem.active[a], problem.weights[a]
    for a in range(count + 1):
        for b in range(count + 1):
            copy.inverse[a, b] = problem.inverse[a, b]
    for i in range(3):
        copy.counts[i], copy.reals[i] = problem.counts[i], problem.reals[i]


@inline
def restart(problem: Subproblem) -> None:
    """Forget the move. The solver starts afresh once another row is fixed."""
    problem.counts[MET], problem.counts[ACTIVE] = problem.counts[FIXED], 0
    problem.reals[VALUE] = problem.reals[THRESHOLD] = problem.reals[TOLERANCE] = 0.0


@inline
def fix(problem: Subproblem, row: int, side: int) -> None:
    place = problem.counts[FIXED]
    problem.fixed[place], problem.places[row], problem.sides[row] = row, place, side
    problem.counts[FIXED] += 1


@inline
def is_fixed(problem: Subproblem, row: int) -> bool:
    place = problem.places[row]
    return bool(place < problem.counts[FIXED] and problem.fixed[place] == row)


@inline
def product(system: LinearSystem, one: int, other: int) -> float:
    """Return the product of two normals."""
    if len(system.gram):
        return float(system.gram[one, other])
    return dot(system.normals[one], system.normals[other])


@inline
def write_pairs(
    system: LinearSystem, problem: Subproblem, weights: Floats, count: int, pairs: Ints, out: Floats
) -> int:
    """Write the first `count` active weights as multipliers of pairs, and return how many.

    The weight of each row inside is shared out among rows outside, which removes the threshold.
    There are at most `count` pairs, and the largest multiplier is 1.
    """
    written, far, left, heaviest = 0, -1, 0.0, 0.0
    for a in range(count):
        row = problem.active[a]
        weight = weights[a] * problem.sides[row]
        if weight * system.factors[row] > 0:
            pairs[written, 0], pairs[written, 1] = system.sources[row, 0], system.sources[row, 1]
            out[written] = weight * system.factors[row]
            written += 1
        while problem.sides[row] == INSIDE and weight > 0 and (left > 0 or far + 1 < count):
            if left > 0:
                pairs[written, 0] = system.sources[row, 1]
                pairs[written, 1] = system.sources[problem.active[far], 1]
                out[written] = share = min(weight, left)
                weight, left, written = weight - share, left - share, written + 1
            else:
                far += 1
                rival = problem.active[far]
                if system.is_row[rival] and problem.sides[rival] == OUTSIDE:
                    left = -weights[far]
    for i in range(written):
        heaviest = max(heaviest, out[i])
    for i in range(written):
        out[i] /= heaviest
    return written


@inline
def score_above(system: LinearSystem, problem: Subproblem, row: int) -> float:
    """Return how far the problem's move leaves a row above the threshold."""
    total = system.base[row] - system.is_row[row] * problem.reals[THRESHOLD]
    active, weights = problem.active, problem.weights
    if len(system.gram):  # the search spends most of its time here, so test it outside the loop
        products = system.gram[row]
        for a in range(problem.counts[ACTIVE]):
            total -= weights[a] * products[active[a]]
    else:
        for a in range(problem.counts[ACTIVE]):
            total -= weights[a] * dot(system.normals[row], system.normals[active[a]])
    return float(total)


@step
def project(system: LinearSystem, problem: Subproblem, cutoff: float, shifts: Floats) -> bool:
    """Go on from the problem's weights until every fixed row is on its side, or up to `cutoff`.

    Returns whether anything moved. If MET is then short of FIXED, the problem is not solved.
    """
    moved, value = False, problem.reals[VALUE]
    for _ in range(8 * len(problem.active) + 32):
        count, broken, worst = problem.counts[ACTIVE], -1, problem.reals[TOLERANCE]
        for place in range(0 if moved else problem.counts[MET], problem.counts[FIXED]):
            row = problem.fixed[place]
            excess = problem.sides[row] * score_above(system, problem, row)
            if count == 0:  # any row can hold the threshold
                excess = system.is_row[row]
            if excess > worst:
                broken, worst = place, excess
        if broken < 0:
            problem.counts[MET] = problem.counts[FIXED]
            break
        if count + 1 == len(problem.active):
            break
        moved = True
        problem.active[count], problem.weights[count] = problem.fixed[broken], 0.0
        value = _take_in(system, problem, worst, value, cutoff, shifts)
        if not value < cutoff:
            break
        _place_threshold(system, problem, cutoff)
    problem.reals[VALUE] = value
    return moved


@inline
def _place_threshold(system: LinearSystem, problem: Subproblem, cutoff: float) -> None:
    """Put the threshold at the score of the first active row."""
    problem.reals[THRESHOLD] = 0.0
    first, last = 0, problem.counts[ACTIVE] - 1
    while first < last and not system.is_row[problem.active[first]]:
        first += 1
    problem.reals[THRESHOLD] = score_above(system, problem, problem.active[first])
    problem.reals[TOLERANCE] = 1e-12 * math.sqrt(cutoff)


@inline
def split(system: LinearSystem, problem: Subproblem, row: int, shifts: Floats) -> float:
    """Split a row's normal into `shifts` of the active ones and a part orthogonal to them.

    Returns that part's squared length. `shifts` is laid out like a row of the problem's inverse.
    """
    count, slope = problem.counts[ACTIVE], system.squares[row]
    for b in range(count + 1):
        shifts[b] = system.is_row[row] * problem.inverse[0, b]
    for a in range(count):
        overlap = product(system, row, problem.active[a])
        for b in range(count + 1):
            shifts[b] += overlap * problem.inverse[a + 1, b]
    slope -= system.is_row[row] * shifts[0]
    for a in range(count):
        slope -= shifts[a + 1] * product(system, row, problem.active[a])
    return float(max(slope, 1e-300))


@inline
def _take_in(
    system: LinearSystem,
    problem: Subproblem,
    excess: float,
    value: float,
    cutoff: float,
    shifts: Floats,
) -> float:
    """Bring the row that follows the active ones to the threshold, unless `cutoff` comes first.

    An active row whose weight falls to 0 on the way is dropped. Returns the estimated value.
    """
    active, weights, inverse = problem.active, problem.weights, problem.inverse
    count = problem.counts[ACTIVE]
    row = active[count]
    side = problem.sides[row]
    while count:
        slope = split(system, problem, row, shifts)
        stride, dropped = min(excess / slope, 2 * cutoff / excess), -1
        for a in range(count):
            fall = side * problem.sides[active[a]] * shifts[a + 1]
            if fall > 1e-11 and abs(weights[a]) < stride * fall:
                stride, dropped = abs(weights[a]) / fall, a
        for a in range(count):
            weights[a] -= side * stride * shifts[a + 1]
        weights[count] += side * stride
        value += stride * (2 * excess - stride * slope)
        if dropped < 0 or not value < cutoff:
            problem.counts[ACTIVE] = count + 1
            if value < cutoff:
                _border(inverse, count + 1, shifts, slope)
            return value
        excess = max(excess - stride * slope, 1e-300)
        _remove(inverse, count + 1, dropped + 1)
        count -= 1
        active[dropped], weights[dropped] = active[count], weights[count]
        active[count], weights[count] = row, weights[count + 1]
        problem.counts[ACTIVE] = count
    inverse[0, 0], inverse[1, 1] = -system.squares[row], 0.0
    inverse[0, 1] = inverse[1, 0] = 1.0
    active[0], weights[0], problem.counts[ACTIVE] = row, 0.0, 1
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
