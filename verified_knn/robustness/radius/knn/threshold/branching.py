"""A depth-first search through the sets of K rows that would change the answer."""

import math
from typing import NamedTuple

import numpy as np

from verified_knn.engine.internal import Floats, Ints, inline, kernel, step
from verified_knn.robustness.radius.knn.threshold.heights import Heights
from verified_knn.robustness.radius.knn.threshold.nodes import (
    ACTIVE,
    BRANCHED,
    FIXED,
    FREE,
    FRIENDS,
    INSIDE,
    MET,
    OUTSIDE,
    THRESHOLD,
    TOLERANCE,
    VALUE,
    Node,
    Rows,
    copy_node,
    fix,
    is_fixed,
    node_at,
    take_free,
)
from verified_knn.robustness.radius.knn.threshold.projection import (
    dual_value,
    height_above,
    project,
    split,
)

_FRIEND_FIRST = 2.0  # in the choice of a row to branch on, a friend's cost counts so many times
_FAR = 0.3  # a friend is set aside if drawing it in takes this share of what the cutoff leaves


class Vote(NamedTuple):
    """Each row's class, and by how many votes each class must lead the friends for a flip."""

    K: int
    classes: Rows
    leads: Ints


def empty_scratch(rows: int, most_active: int) -> Floats:
    return np.empty((most_active + 4, max(rows, most_active + 2)))


@kernel
def explore(
    heights: Heights, vote: Vote, path: Node, scratch: Floats, depth: int, cutoff: float, work: int
) -> tuple[int, bool, int]:
    """Go on from the node at `depth`, and discard every node whose value reaches `cutoff`.

    It stops at the end, where the depth is -1, or when `work` is used up, or when it is stuck at a
    node that it can neither discard nor split. Returns the depth, whether it is stuck, and the
    work that is left.
    """
    classes = vote.classes
    while depth >= 0 and work > 0:
        node = node_at(path, depth)
        work -= 32 + node.sizes[FREE]
        row, node.sizes[BRANCHED] = node.sizes[BRANCHED], -1
        if row >= 0 and classes[row] == FRIENDS:
            fix(node, classes, row, OUTSIDE)
        if node.reals[VALUE] >= cutoff or not _count_votes(vote, node):
            depth -= 1
            continue
        if node.sizes[MET] < node.sizes[FIXED]:
            moved = project(heights, node, cutoff, scratch[0])
            if node.reals[VALUE] >= cutoff:
                depth -= 1
                continue
            if node.sizes[MET] < node.sizes[FIXED]:
                return depth, True, work
            if moved:
                work -= (8 + node.sizes[FREE]) * node.sizes[ACTIVE]
                if not _look_ahead(heights, vote, node, cutoff, scratch):
                    depth -= 1
                continue
        if _total(node.votes) == vote.K:
            if _fix_intruders(heights, vote, node):
                continue
            return depth, True, work
        row = _take_costliest(vote, node)
        if row < 0:
            row = _take_lowest(heights, vote, node)
        if row < 0:
            depth -= 1
            continue
        depth += 1
        child = node_at(path, depth)
        copy_node(node, child)
        fix(child, classes, row, INSIDE)
        node.sizes[BRANCHED] = row
    return depth, False, work


@inline
def _total(counts: Ints) -> int:
    total = 0
    for count in counts:
        total += count
    return total


@inline
def _spare(vote: Vote, node: Node) -> tuple[int, int]:
    """How many more friends a flip can have inside, and how many free enemies it can do without."""
    enemies = _total(node.votes) - node.votes[FRIENDS]
    most = -1
    for rival in range(1, len(node.votes)):
        ahead = node.votes[rival] - vote.leads[rival]
        most = max(most, min(ahead + node.candidates[rival], (vote.K - enemies + ahead) >> 1))
    most = min(most, vote.K - enemies)
    free_enemies = node.sizes[FREE] - node.candidates[FRIENDS]
    return most - node.votes[FRIENDS], enemies + free_enemies + most - vote.K


@inline
def _count_votes(vote: Vote, node: Node) -> bool:
    """Fix the rows that the count leaves no choice about. Return whether a flip is possible."""
    friends, enemies = _spare(vote, node)
    if friends < 0 or enemies < 0:
        return False
    if (friends == 0 and node.candidates[FRIENDS]) or enemies == 0:
        for place in range(node.sizes[FREE] - 1, -1, -1):
            is_friend = vote.classes[node.free[place]] == FRIENDS
            if (friends if is_friend else enemies) == 0:
                row = take_free(node, vote.classes, place)
                fix(node, vote.classes, row, OUTSIDE if is_friend else INSIDE)
        return _spare(vote, node)[0] >= 0
    return True


@step
def _look_ahead(heights: Heights, vote: Vote, node: Node, cutoff: float, scratch: Floats) -> bool:
    """Estimate the free rows' costs, and settle the rows whose cost proves to be too high."""
    count, free = node.sizes[ACTIVE], node.sizes[FREE]
    above, slopes, sums, products = scratch[0], scratch[1], scratch[2], scratch[3:]
    for i in range(free):
        row = node.free[i]
        above[i] = heights.base[row] - node.reals[THRESHOLD]
        slopes[i] = heights.squares[row] - node.inverse[0, 0]
    for a in range(count):
        gram, column, weight = heights.gram[node.active[a]], products[a], node.weights[a]
        for i in range(free):
            column[i] = gram[node.free[i]]
        first, own = node.inverse[a + 1, 0], node.inverse[a + 1, a + 1] / 2
        for i in range(free):
            above[i] -= weight * column[i]
            sums[i] = first + own * column[i]
        for b in range(a):
            factor, other = node.inverse[a + 1, b + 1], products[b]
            for i in range(free):
                sums[i] += factor * other[i]
        for i in range(free):
            slopes[i] -= 2 * sums[i] * column[i]

    gap = cutoff - node.reals[VALUE]
    friends, enemies = _spare(vote, node)
    for place in range(free - 1, -1, -1):
        row = node.free[place]
        side = OUTSIDE if vote.classes[row] == FRIENDS else INSIDE
        excess = side * above[place]
        cost = excess * abs(excess) / max(slopes[place], 1e-12 * heights.squares[row])
        node.costs[place] = cost
        if cost > gap and _is_refuted(heights, node, row, side, excess, cutoff, sums, products[0]):
            take_free(node, vote.classes, place)
            if side == OUTSIDE:
                fix(node, vote.classes, row, INSIDE)
                friends -= 1
            else:
                enemies -= 1
            if friends < 0 or enemies < 0:
                return False
        elif side == OUTSIDE and cost < -_FAR * gap and count > 1:
            take_free(node, vote.classes, place)
    return True


@inline
def _is_refuted(
    heights: Heights,
    node: Node,
    row: int,
    side: int,
    excess: float,
    cutoff: float,
    shifts: Floats,
    weights: Floats,
) -> bool:
    """Whether one step of the solver proves that this side of a free row costs too much."""
    count = node.sizes[ACTIVE]
    stride = min(excess / split(heights, node, row, shifts), 2 * cutoff / excess)
    for a in range(count):
        fall = side * node.sides[node.active[a]] * shifts[a + 1]
        if abs(node.weights[a]) < stride * fall:
            stride = abs(node.weights[a]) / fall
    if not node.reals[VALUE] + 2 * stride * excess >= cutoff:
        return False
    for a in range(count):
        weights[a] = node.weights[a] - side * stride * shifts[a + 1]
    node.active[count], node.sides[row], weights[count] = row, side, side * stride
    return dual_value(heights, node, weights, count + 1) >= cutoff


@inline
def _take_costliest(vote: Vote, node: Node) -> int:
    best, highest = -1, 0.0
    for place in range(node.sizes[FREE]):
        is_friend = vote.classes[node.free[place]] == FRIENDS
        score = node.costs[place] * (_FRIEND_FIRST if is_friend else 1.0)
        if score > highest:
            best, highest = place, score
    return -1 if best < 0 else take_free(node, vote.classes, best)


@step
def _take_lowest(heights: Heights, vote: Vote, node: Node) -> int:
    """The nearest row whose side is open, even if it is a friend that was set aside."""
    best, lowest = -1, math.inf
    for row in range(len(vote.classes)):
        if vote.classes[row] == FRIENDS and not is_fixed(node, row):
            above = height_above(heights, node, row)
            if best < 0 or above < lowest:
                best, lowest = row, above
    chosen = -1
    for place in range(node.sizes[FREE]):
        above = height_above(heights, node, node.free[place])
        if best < 0 or above < lowest or node.free[place] == best:
            chosen, best, lowest = place, node.free[place], above
    return best if chosen < 0 else take_free(node, vote.classes, chosen)


@step
def _fix_intruders(heights: Heights, vote: Vote, node: Node) -> bool:
    """With K rows inside, the rest are outside. Fix those that are not, and say if any were."""
    before = node.sizes[FIXED]
    while node.sizes[FREE]:
        take_free(node, vote.classes, node.sizes[FREE] - 1)
    for row in range(len(vote.classes)):
        if not is_fixed(node, row) and height_above(heights, node, row) < -node.reals[TOLERANCE]:
            fix(node, vote.classes, row, OUTSIDE)
    return bool(node.sizes[FIXED] > before)
