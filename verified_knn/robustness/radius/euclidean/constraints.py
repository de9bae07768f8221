"""Loops over the constraints of a Euclidean k-NN region.

A constraint is a pair (insider, rival) of training rows, and says that the moved point x + v is at
least as near to the insider e as to the rival p:

    a·v <= b,  where  a = p - e  and  b = a·((p - x) + (e - x)) / 2.

A feature bound is the pair (UPPER_BOUND or LOWER_BOUND, column). Every lower bound comes from
`dual_bound`; the other functions only suggest multipliers. docs/explanation/radius-methods.md
derives its error.

A small job interprets these loops, with the same results. For that a square is a product, since
Python's `**` may round otherwise or raise, and no quotient is of two Python floats that may be 0.
"""

import math
from typing import NamedTuple, TypeAlias

from verified_knn._runtime.arrays import Bools, Floats, Ints
from verified_knn._runtime.jit import inline, loop, step
from verified_knn.robustness.norms import EPS, dual_norm

# How far inside a constraint to stay if the rival is the earlier row, and if it is the later.
Margins: TypeAlias = tuple[float, float]

UPPER_BOUND, LOWER_BOUND = -1, -2

# The rows of `box`, which has a column for each feature. A move's size is the norm of move / UNIT,
# and a feature whose UNIT is 0 cannot move. The last two rows are scratch space.
QUERY, LOW, HIGH, UNIT, _SUM, _SUM_ERROR = range(6)
BOX_ROWS = 6
# The entries of `model_error`: the model may misjudge a squared distance by
# RELATIVE * (OFFSET + distance)², and may pass over a row that is nearer by up to DRIFT.
RELATIVE, OFFSET, DRIFT = range(3)


class Frame(NamedTuple):
    """One query as the loops take it. `order` is that of the norm which measures a move."""

    points: Floats
    box: Floats
    model_error: Floats
    order: float


@step
def dual_bound(frame: Frame, pairs: Ints, weights: Floats) -> float:
    """Return a size that no move can be below if it meets these constraints, whatever the weights.

    Adding up the constraints with weights in [0, 1] gives g·v <= -gain, so ‖v‖ >= gain / ‖g‖*
    in the dual norm. Both are pushed to the safe side of any rounding.
    """
    points, box, model_error, order = frame
    width = points.shape[1]
    x, g, g_error = box[QUERY], box[_SUM], box[_SUM_ERROR]
    for j in range(width):
        g[j] = g_error[j] = 0.0
    gain = gain_error = row_weight = farthest = 0.0
    for i in range(len(pairs)):
        insider, rival, weight = pairs[i, 0], pairs[i, 1], weights[i]
        if not weight > 0:
            continue
        if insider < 0:
            sign = 1.0 if insider == UPPER_BOUND else -1.0
            room = abs(box[HIGH if insider == UPPER_BOUND else LOW, rival] - x[rival])
            g[rival] += sign * weight
            g_error[rival] += weight
            gain -= weight * room
            gain_error += weight * room
            continue
        b = b_error = reach = 0.0
        for j in range(width):
            a = points[rival, j] - points[insider, j]
            to_rival, to_insider = points[rival, j] - x[j], points[insider, j] - x[j]
            b += a * (to_rival + to_insider)
            b_error += abs(a) * (abs(to_rival) + abs(to_insider))
            reach += to_rival * to_rival + to_insider * to_insider
            g[j] += weight * a
            g_error[j] += weight * abs(a)
        gain -= weight * b / 2
        gain_error += weight * b_error / 2
        row_weight += weight
        farthest = max(farthest, reach)

    rounding = (width + len(pairs) + 8) * EPS
    slope = dual_norm(g, g_error, box[UNIT], order, rounding)
    gain -= rounding * gain_error + 2.0**-1000 * (1 + farthest)
    bound = gain / slope

    if model_error[RELATIVE] > 0 and bound > 0:
        # The model's error grows with the move, so take it at the largest move that is claimed.
        error, widest, diagonal = model_error[RELATIVE] * row_weight, 0.0, 0.0
        for unit in box[UNIT]:
            widest, diagonal = max(widest, unit), diagonal + unit * unit
        stretch = (widest if order <= 2 else math.sqrt(diagonal)) + 2.0**-500
        bound = min(bound, math.sqrt(gain / error) / (4 * stretch))
        span = model_error[OFFSET] + math.sqrt(farthest) + stretch * bound
        drift = row_weight * model_error[DRIFT] * (2 * span + model_error[DRIFT])
        bound = min(bound, (gain - error * span * span - drift) / slope)
    return float(bound * (1 - rounding)) if 0 < bound < math.inf else 0.0


dual_bound_from_python = loop(dual_bound)


@loop
def single_bounds(
    frame: Frame, insiders: Ints, rivals: Ints, pair: Ints, one: Floats, out: Floats
) -> None:
    """Set out[i, j] to the move that insiders[i] needs at least to draw level with rivals[i, j].

    One row of `rivals` stands for all. `pair` (1, 2) is scratch space, and `one` is [1.0].
    """
    for i in range(len(insiders)):
        for j in range(rivals.shape[1]):
            pair[0, 0], pair[0, 1] = insiders[i], rivals[min(i, len(rivals) - 1), j]
            out[i, j] = dual_bound(frame, pair, one)


@inline
def constraint(points: Floats, box: Floats, insider: int, rival: int, a: Floats) -> float:
    """Write the constraint's `a`, and return its `b`."""
    x, b = box[QUERY], 0.0
    if insider < 0:
        for j in range(len(a)):
            a[j] = 0.0
        a[rival] = 1.0 if insider == UPPER_BOUND else -1.0
        return float(abs(box[HIGH if insider == UPPER_BOUND else LOW, rival] - x[rival]))
    for j in range(len(a)):
        a[j] = points[rival, j] - points[insider, j]
        b += a[j] * ((points[rival, j] - x[j]) + (points[insider, j] - x[j]))
    return b / 2


@inline
def _margin(margins: Margins, insider: int, rival: int) -> float:
    if insider < 0:
        return 0.0
    return margins[0] if rival < insider else margins[1]


@inline
def square(value: float) -> float:
    return value * value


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
        total += square(points[row, j] - x[j] - move[j])
    return total


@inline
def _is_listed(pairs: Ints, count: int, insider: int, rival: int) -> bool:
    listed = False
    for i in range(count):
        listed |= pairs[i, 0] == insider and pairs[i, 1] == rival
    return listed


@loop
def write_rows(
    points: Floats,
    box: Floats,
    pairs: Ints,
    margins: Margins,
    A: Floats,
    b: Floats,
    lengths: Floats,
) -> None:
    """Write the constraints as A u <= b, for u = move / UNIT, each row divided by its length.

    `margins` pull the constraints in, but not the feature bounds.
    """
    for i in range(len(pairs)):
        limit = constraint(points, box, pairs[i, 0], pairs[i, 1], A[i])
        full_length = math.sqrt(dot(A[i], A[i]))
        for j in range(A.shape[1]):
            A[i, j] *= box[UNIT, j]
        lengths[i] = math.sqrt(dot(A[i], A[i]))
        if lengths[i] == 0:  # the rows differ only in features that cannot move
            lengths[i] = full_length
        for j in range(A.shape[1]):
            A[i, j] /= lengths[i]
        margin = _margin(margins, pairs[i, 0], pairs[i, 1]) * (full_length / lengths[i])
        b[i] = limit / lengths[i] - margin


@loop
def add_violated(
    points: Floats,
    box: Floats,
    distances: Floats,
    insiders: Ints,
    rivals: Ints,
    excused: Bools,
    move: Floats,
    margins: Margins,
    pairs: Ints,
    count: int,
    depths: Floats,
) -> int:
    """Append to pairs[:count] the constraints that `move` breaks, and return the new count.

    Each insider adds its worst len(depths), while `pairs` has room for them and for the feature
    bounds. `rivals` come nearest first by `distances`.
    """
    x, a = box[QUERY], box[_SUM]
    length, known = math.sqrt(dot(move, move)), count
    slack = 1e-13 * length
    for insider in insiders:
        first = count
        if count + len(depths) + len(x) > len(pairs):
            break
        out_of_reach = (distances[insider] + 2 * (length + margins[0])) * (1 + 1e-9)
        near = (
            math.sqrt(square_from(points, insider, x, move)) + 2 * margins[0] + 1e-9 * out_of_reach
        )
        for rival in rivals:
            if distances[rival] > out_of_reach:
                break
            if excused[rival] or square_from(points, rival, x, move) > near * near:
                continue
            margin = _margin(margins, insider, rival)
            excess = -constraint(points, box, insider, rival, a) + dot(a, move)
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
            if _is_listed(pairs, known, insider, rival):
                continue
            count += is_new_slot
            pairs[first + slot, 0], pairs[first + slot, 1], depths[slot] = insider, rival, depth
    for j in range(len(x)):
        side = UPPER_BOUND if move[j] > 0 else LOWER_BOUND
        room = abs(box[HIGH if move[j] > 0 else LOW, j] - x[j])
        if abs(move[j]) - room > slack and not _is_listed(pairs, known, side, j):
            pairs[count, 0], pairs[count, 1] = side, j
            count += 1
    return count


@loop
def measure_distances(points: Floats, x: Floats, out: Floats) -> None:
    """Set out[i] to the distance from x to points[i]. Equal points get equal distances."""
    for i in range(len(points)):
        total = 0.0
        for j in range(len(x)):
            total += square(points[i, j] - x[j])
        out[i] = math.sqrt(total)
