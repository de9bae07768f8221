"""Compiled loops over the constraints of a Euclidean k-NN region.

A constraint is a pair (leader, rival) of training rows, and says that the moved point x + v is at
least as near to the leader e as to the rival p:

    a·v <= b,  where  a = p - e  and  b = a·((p - x) + (e - x)) / 2.

A feature bound is the pair (HIGH_WALL or LOW_WALL, column). Every lower bound comes from
`dual_bound`; the other functions only suggest multipliers. docs/robustness.md derives its error.
"""

import math
from typing import TypeAlias

from verified_knn.engine.arrays import Bools, Floats, Ints
from verified_knn.engine.jit import inline, kernel
from verified_knn.robustness.norms import EPS

# How far inside a constraint to stay if the rival is the earlier row, and if it is the later.
Margins: TypeAlias = tuple[float, float]

HIGH_WALL, LOW_WALL = -1, -2
L2, LINF, L1 = 0, 1, 2

# The rows of `frame`, which has one column a feature. The last two are scratch space.
QUERY, LOW, HIGH, _SUM, _SUM_ERROR = range(5)
FRAME_ROWS = 5
# The entries of `blur`: the model may misjudge a squared distance by BLUR * (OFFSET + distance)²,
# and may pass over a row that is nearer by up to DRIFT.
BLUR, OFFSET, DRIFT = range(3)


@kernel
def dual_bound(
    points: Floats, frame: Floats, blur: Floats, norm: int, pairs: Ints, weights: Floats
) -> float:
    """A size that no move can be below if it meets these constraints, whatever the weights.

    Adding up the constraints with weights in [0, 1] gives g·v <= -gain, so ‖v‖ >= gain / ‖g‖*
    in the dual norm. Both are pushed to the safe side of any rounding.
    """
    width = points.shape[1]
    x, g, g_error = frame[QUERY], frame[_SUM], frame[_SUM_ERROR]
    for j in range(width):
        g[j] = g_error[j] = 0.0
    gain = gain_error = blurred_weight = farthest = 0.0
    for i in range(len(pairs)):
        leader, rival, weight = pairs[i, 0], pairs[i, 1], weights[i]
        if not weight > 0:
            continue
        if leader < 0:
            sign = 1.0 if leader == HIGH_WALL else -1.0
            room = abs(frame[HIGH if leader == HIGH_WALL else LOW, rival] - x[rival])
            g[rival] += sign * weight
            g_error[rival] += weight
            gain -= weight * room
            gain_error += weight * room
            continue
        b = b_error = reach = 0.0
        for j in range(width):
            a = points[rival, j] - points[leader, j]
            to_rival, to_leader = points[rival, j] - x[j], points[leader, j] - x[j]
            b += a * (to_rival + to_leader)
            b_error += abs(a) * (abs(to_rival) + abs(to_leader))
            reach += to_rival * to_rival + to_leader * to_leader
            g[j] += weight * a
            g_error[j] += weight * abs(a)
        gain -= weight * b / 2
        gain_error += weight * b_error / 2
        blurred_weight += weight
        farthest = max(farthest, reach)

    rounding = (width + len(pairs) + 8) * EPS
    slope = 0.0
    for j in range(width):
        steepest = abs(g[j]) + rounding * g_error[j]
        if norm == L2:
            slope += steepest * steepest
        elif norm == LINF:
            slope += steepest
        else:
            slope = max(slope, steepest)
    # The two powers of two cover underflow, and keep the quotient finite.
    slope = (math.sqrt(slope) if norm == L2 else slope) * (1 + rounding) + 2.0**-500
    gain -= rounding * gain_error + 2.0**-1000 * (1 + farthest)
    bound = gain / slope

    if blur[BLUR] > 0 and bound > 0:
        # The model's error grows with the move, so take it at the largest move that is claimed.
        error = blur[BLUR] * blurred_weight
        stretch = math.sqrt(width) if norm == LINF else 1.0
        bound = min(bound, math.sqrt(gain / error) / (4 * stretch))
        span = blur[OFFSET] + math.sqrt(farthest) + stretch * bound
        drift = blurred_weight * blur[DRIFT] * (2 * span + blur[DRIFT])
        bound = min(bound, (gain - error * span * span - drift) / slope)
    return bound * (1 - rounding) if 0 < bound < math.inf else 0.0


@kernel
def single_bounds(
    points: Floats,
    frame: Floats,
    blur: Floats,
    norm: int,
    leaders: Ints,
    rivals: Ints,
    pair: Ints,
    one: Floats,
    out: Floats,
) -> None:
    """Set out[i, j] to the move that leaders[i] needs at least to draw level with rivals[i, j].

    One row of `rivals` stands for all. `pair` (1, 2) is scratch space, and `one` is [1.0].
    """
    for i in range(len(leaders)):
        for j in range(rivals.shape[1]):
            pair[0, 0], pair[0, 1] = leaders[i], rivals[min(i, len(rivals) - 1), j]
            out[i, j] = dual_bound(points, frame, blur, norm, pair, one)


@inline
def constraint(points: Floats, frame: Floats, leader: int, rival: int, a: Floats) -> float:
    """Write the constraint's `a`, and return its `b`."""
    x, b = frame[QUERY], 0.0
    if leader < 0:
        for j in range(len(a)):
            a[j] = 0.0
        a[rival] = 1.0 if leader == HIGH_WALL else -1.0
        return float(abs(frame[HIGH if leader == HIGH_WALL else LOW, rival] - x[rival]))
    for j in range(len(a)):
        a[j] = points[rival, j] - points[leader, j]
        b += a[j] * ((points[rival, j] - x[j]) + (points[leader, j] - x[j]))
    return b / 2


@inline
def _margin(margins: Margins, leader: int, rival: int) -> float:
    if leader < 0:
        return 0.0
    return margins[0] if rival < leader else margins[1]


@inline
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@inline
def square_from(points: Floats, row: int, x: Floats, move: Floats) -> float:
    total = 0.0
    for j in range(len(x)):
        total += (points[row, j] - x[j] - move[j]) ** 2
    return total


@inline
def _is_listed(pairs: Ints, count: int, leader: int, rival: int) -> bool:
    listed = False
    for i in range(count):
        listed |= pairs[i, 0] == leader and pairs[i, 1] == rival
    return listed


@kernel
def write_rows(
    points: Floats,
    frame: Floats,
    pairs: Ints,
    margins: Margins,
    A: Floats,
    b: Floats,
    lengths: Floats,
) -> None:
    """Write the constraints as A v <= b, each row of A divided by its length.

    `margins` pull the constraints in, but not the feature bounds.
    """
    for i in range(len(pairs)):
        limit = constraint(points, frame, pairs[i, 0], pairs[i, 1], A[i])
        lengths[i] = math.sqrt(dot(A[i], A[i]))
        for j in range(A.shape[1]):
            A[i, j] /= lengths[i]
        b[i] = limit / lengths[i] - _margin(margins, pairs[i, 0], pairs[i, 1])


@kernel
def add_violated(
    points: Floats,
    frame: Floats,
    distances: Floats,
    leaders: Ints,
    rivals: Ints,
    excused: Bools,
    move: Floats,
    margins: Margins,
    pairs: Ints,
    count: int,
    depths: Floats,
) -> int:
    """Append to pairs[:count] the constraints that `move` breaks, and return the new count.

    Each leader adds its worst len(depths), while `pairs` has room for them and for the feature
    bounds. `rivals` come nearest first by `distances`.
    """
    x, a = frame[QUERY], frame[_SUM]
    length, known = math.sqrt(dot(move, move)), count
    slack = 1e-13 * length
    for leader in leaders:
        first = count
        if count + len(depths) + len(x) > len(pairs):
            break
        out_of_reach = (distances[leader] + 2 * (length + margins[0])) * (1 + 1e-9)
        near = (
            math.sqrt(square_from(points, leader, x, move)) + 2 * margins[0] + 1e-9 * out_of_reach
        )
        for rival in rivals:
            if distances[rival] > out_of_reach:
                break
            if excused[rival] or square_from(points, rival, x, move) > near * near:
                continue
            margin = _margin(margins, leader, rival)
            excess = -constraint(points, frame, leader, rival, a) + dot(a, move)
            squared = dot(a, a)
            depth = excess / math.sqrt(squared) + margin
            if squared == 0 or not depth > slack:
                continue
            slot = count - first
            is_new_slot = slot < len(depths)
            if not is_new_slot:
                slot = 0
                for other in range(len(depths)):
                    slot = other if depths[other] < depths[slot] else slot
                if depths[slot] >= depth:
                    continue
            if _is_listed(pairs, known, leader, rival):
                continue
            count += is_new_slot
            pairs[first + slot, 0], pairs[first + slot, 1], depths[slot] = leader, rival, depth
    for j in range(len(x)):
        wall = HIGH_WALL if move[j] > 0 else LOW_WALL
        room = abs(frame[HIGH if move[j] > 0 else LOW, j] - x[j])
        if abs(move[j]) - room > slack and not _is_listed(pairs, known, wall, j):
            pairs[count, 0], pairs[count, 1] = wall, j
            count += 1
    return count


@kernel
def measure_distances(points: Floats, x: Floats, out: Floats) -> None:
    """The distance from x to each point. Equal points get equal distances."""
    for i in range(len(points)):
        total = 0.0
        for j in range(len(x)):
            total += (points[i, j] - x[j]) ** 2
        out[i] = math.sqrt(total)
