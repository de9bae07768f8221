"""The compiled depth-first search through the sets of K rows that would change the answer.

It discards a node only by counting votes or by `dual_bound`, and logs each reason. Those are the
two ways in which a certificate's checker closes a case, so the log is a proof.
"""

import math
from typing import NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn._runtime.jit import inline, loop, step
from verified_knn.robustness.radius.euclidean.active_set import (
    ACTIVE,
    FIXED,
    INSIDE,
    MET,
    OUTSIDE,
    THRESHOLD,
    TOLERANCE,
    VALUE,
    Indices,
    LinearSystem,
    Subproblem,
    copy_subproblem,
    empty_subproblems,
    fix,
    is_fixed,
    product,
    project,
    restart,
    score_above,
    split,
    subproblem_at,
    write_pairs,
)
from verified_knn.robustness.radius.euclidean.constraints import Frame, dual_bound

FRIENDS = 0  # the class of the query's answer
WHOLE, NEITHER = -1, 0  # in the log: a node in place of a row, and a branch in place of a side
# Why `explore` returns: for the clock or the log, at a node that another solver may discard, or at
# one where the answer changes.
PAUSED, UNSOLVED, LEAF = range(3)

# The entries of `Node.counts`. BRANCHED is the row that the node's child has inside, or -1.
# MOVED is 1 if the move has changed since the node or its parent was handed back.
_FREE, _BRANCHED, _MOVED = range(3)
_LOG_LENGTH = 2**12  # at which the search pauses
_FRIEND_FIRST = 2.0  # in the choice of a row to branch on, a friend's cost counts so many times
_FAR = 0.3  # a friend is set aside if drawing it in takes this share of what the cutoff leaves
_EAGER = 0.1  # in L∞ a row is tried from this share, since its dual bound outruns the value


class Vote(NamedTuple):
    """Each row's class, and by how many votes each class must lead the friends for a flip."""

    K: int
    classes: Indices
    leads: Ints


class Goal(NamedTuple):
    """The size below which moves are searched.

    Attributes:
        cutoff: The solver stops at this squared Euclidean length.
        is_relaxed: Whether the solver knows only a Euclidean ball around the norm's own. Each node
            that it leaves is then handed back.
    """

    size: float
    cutoff: float
    is_relaxed: bool


class Node(NamedTuple):
    """A subproblem, and the rows that it leaves open. On a path, each field has an axis of depth.

    Attributes:
        free, costs: The rows to branch on, and about what each adds to the value if it is put on
            the side that helps a flip. An enemy that is neither fixed nor free is outside. A
            friend that is neither may be on either side.
        votes, candidates: For each class, its rows that are fixed inside, and its free rows.
    """

    problem: Subproblem
    free: Indices
    costs: Floats
    votes: Ints
    candidates: Ints
    counts: Ints


class Log(NamedTuple):
    """What the search has done since the log was emptied.

    Attributes:
        events: Each is a row, the side of it that was ruled out, and where its pairs end. Without
            pairs the reason is a count.
        pairs, weights: The constraints and multipliers of the other reasons, one after another.
        counts: How many events and pairs there are.
        least: The least bound that any multipliers have given. Emptying the log keeps it.
    """

    events: Ints
    pairs: Ints
    weights: Floats
    counts: Ints
    least: Floats


def start(system: LinearSystem, vote: Vote, most_active: int) -> tuple[Node, Log, Floats]:
    """Return a path whose root has every row free, an empty log, and scratch space."""
    depth, total, classes = vote.K + 1, len(system.base), len(vote.leads)
    bounds = np.arange(total - np.count_nonzero(system.is_row))
    stack, rows = empty_subproblems(depth, total, most_active), total - len(bounds)
    stack.fixed[bounds], stack.places[bounds], stack.sides[bounds] = bounds, bounds, OUTSIDE
    stack.counts[0, FIXED] = len(bounds)
    free, costs = np.zeros((depth, rows), np.uint32), np.zeros((depth, rows))
    votes, candidates = np.zeros((2, depth, classes), np.int64)
    path = Node(stack, free, costs, votes, candidates, np.zeros((depth, 3), np.int64))
    free[0], path.counts[0] = np.arange(len(bounds), total), (rows, -1, 0)
    candidates[0] = np.bincount(vote.classes[len(bounds) :], minlength=classes)

    # A visit to a node logs at most one event for each row, and one for itself.
    events = np.empty((_LOG_LENGTH + rows + 1, 3), np.int64)
    room = _LOG_LENGTH + (rows + 2) * (most_active + 1)
    pairs, counts = np.empty((room, 2), np.int64), np.zeros(2, np.int64)
    log = Log(events, pairs, np.empty(room), counts, np.full(1, math.inf))
    return path, log, np.empty((most_active + 4, max(rows, most_active + 2)))


@loop
def explore(
    frame: Frame,
    system: LinearSystem,
    vote: Vote,
    path: Node,
    log: Log,
    scratch: Floats,
    goal: Goal,
    depth: int,
    work: int,
) -> tuple[int, int, int]:
    """Go on from the node at `depth`, and discard the nodes that no move below the goal reaches.

    Returns the depth, which is -1 at the end, why it stopped, and how much of `work` is left. At
    an UNSOLVED node the caller may go on, and it branches. A LEAF is for the caller to discard.
    """
    while depth >= 0 and work > 0 and max(log.counts[0], log.counts[1]) < _LOG_LENGTH:
        node = _node_at(path, depth)
        problem = node.problem
        work -= 32 + node.counts[_FREE]
        row, node.counts[_BRANCHED] = node.counts[_BRANCHED], -1
        if row >= 0 and vote.classes[row] == FRIENDS:
            fix(problem, row, OUTSIDE)
        if not _count_votes(vote, node, log):
            _record(log, WHOLE, NEITHER)
            depth -= 1
            continue
        is_full, moved = _total(node.votes) == vote.K, False
        if problem.counts[MET] < problem.counts[FIXED] and problem.reals[VALUE] < goal.cutoff:
            moved = project(system, problem, goal.cutoff, scratch[0])
        is_solved = (
            problem.counts[MET] == problem.counts[FIXED] and problem.reals[VALUE] < goal.cutoff
        )
        if (not is_solved or (moved and frame.order != 2)) and _is_conflict(
            frame, system, problem, problem.weights, problem.counts[ACTIVE], goal, log
        ):
            _record(log, WHOLE, NEITHER)
            depth -= 1
            continue
        if not is_solved:
            restart(problem)
            return depth, LEAF if is_full else UNSOLVED, work
        if moved:
            work -= (8 + node.counts[_FREE] + problem.counts[FIXED]) * problem.counts[ACTIVE]
            node.counts[_MOVED] = problem.counts[ACTIVE] > 1
            _look_ahead(frame, system, vote, node, goal, log, scratch)
            continue
        if is_full:
            work -= len(vote.classes)
            if _fix_intruders(system, vote, node, log):
                continue
            return depth, LEAF, work
        if goal.is_relaxed and node.counts[_MOVED]:
            node.counts[_MOVED] = 0
            return depth, UNSOLVED, work
        row = _take_costliest(vote, node)
        if row < 0:
            work -= len(vote.classes)
            row = _take_lowest(system, vote, node)
        if row < 0:  # enough enemies are inside, whichever rows fill the other places
            return depth, LEAF, work
        depth += 1
        child = _node_at(path, depth)
        _copy_node(node, child)
        _fix_inside(vote, child, row)
        _record(log, row, NEITHER)
        node.counts[_BRANCHED] = row
    return depth, PAUSED, work


@inline
def _node_at(path: Node, depth: int) -> Node:
    return Node(
        subproblem_at(path.problem, depth),
        path.free[depth],
        path.costs[depth],
        path.votes[depth],
        path.candidates[depth],
        path.counts[depth],
    )


@inline
def _copy_node(node: Node, child: Node) -> None:
    copy_subproblem(node.problem, child.problem)
    for i in range(node.counts[_FREE]):
        child.free[i], child.costs[i] = node.free[i], node.costs[i]
    for i in range(len(node.votes)):
        child.votes[i], child.candidates[i] = node.votes[i], node.candidates[i]
    for i in range(len(node.counts)):
        child.counts[i] = node.counts[i]


@inline
def _fix_inside(vote: Vote, node: Node, row: int) -> None:
    fix(node.problem, row, INSIDE)
    node.votes[vote.classes[row]] += 1


@inline
def _take_free(node: Node, classes: Indices, place: int) -> int:
    """Remove a free row and return it. The last one takes its place."""
    row, last = node.free[place], node.counts[_FREE] - 1
    node.free[place], node.costs[place] = node.free[last], node.costs[last]
    node.counts[_FREE] = last
    node.candidates[classes[row]] -= 1
    return row  # type: ignore[no-any-return]


@inline
def _record(log: Log, row: int, side: int) -> None:
    event = log.events[log.counts[0]]
    event[0], event[1], event[2] = row, side, log.counts[1]
    log.counts[0] += 1


@inline
def _is_conflict(
    frame: Frame,
    system: LinearSystem,
    problem: Subproblem,
    weights: Floats,
    count: int,
    goal: Goal,
    log: Log,
) -> bool:
    """Return whether these weights of active rows give a bound of the goal. If so, log them."""
    pairs, multipliers = log.pairs[log.counts[1] :], log.weights[log.counts[1] :]
    written = write_pairs(system, problem, weights, count, pairs, multipliers)
    bound = dual_bound(frame, pairs[:written], multipliers)
    if not bound >= goal.size:
        return False
    log.counts[1] += written
    log.least[0] = min(log.least[0], bound)
    return True


@inline
def _total(counts: Ints) -> int:
    total = 0
    for count in counts:
        total += count
    return total


@inline
def _spare(vote: Vote, node: Node) -> tuple[int, int]:
    """Return how many more friends a flip can have inside, and free enemies it can do without."""
    enemies = _total(node.votes) - node.votes[FRIENDS]
    most = -1
    for rival in range(1, len(node.votes)):
        ahead = node.votes[rival] - vote.leads[rival]
        most = max(most, min(ahead + node.candidates[rival], (vote.K - enemies + ahead) >> 1))
    most = min(most, vote.K - enemies)
    free_enemies = node.counts[_FREE] - node.candidates[FRIENDS]
    return most - node.votes[FRIENDS], enemies + free_enemies + most - vote.K


@inline
def _count_votes(vote: Vote, node: Node, log: Log) -> bool:
    """Fix the rows that the count leaves no choice about. Return whether a flip is possible."""
    friends, enemies = _spare(vote, node)
    if friends < 0 or enemies < 0:
        return False
    if (friends == 0 and node.candidates[FRIENDS]) or enemies == 0:
        for place in range(node.counts[_FREE] - 1, -1, -1):
            is_friend = vote.classes[node.free[place]] == FRIENDS
            if (friends if is_friend else enemies) == 0:
                row = _take_free(node, vote.classes, place)
                _record(log, row, INSIDE if is_friend else OUTSIDE)
                if is_friend:
                    fix(node.problem, row, OUTSIDE)
                else:
                    _fix_inside(vote, node, row)
        return _spare(vote, node)[0] >= 0
    return True


@step
def _look_ahead(
    frame: Frame,
    system: LinearSystem,
    vote: Vote,
    node: Node,
    goal: Goal,
    log: Log,
    scratch: Floats,
) -> None:
    """Estimate the free rows' costs, and settle the rows whose cost proves to be too high."""
    problem = node.problem
    count, free = problem.counts[ACTIVE], node.counts[_FREE]
    above, slopes, sums, products = scratch[0], scratch[1], scratch[2], scratch[3:]
    for i in range(free):
        row = node.free[i]
        above[i] = system.base[row] - problem.reals[THRESHOLD]
        slopes[i] = system.squares[row] - problem.inverse[0, 0]
    for a in range(count):
        active, column, weight = problem.active[a], products[a], problem.weights[a]
        for i in range(free):
            column[i] = product(system, active, node.free[i])
        first, own = problem.inverse[a + 1, 0], problem.inverse[a + 1, a + 1] / 2
        for i in range(free):
            above[i] -= weight * column[i]
            sums[i] = first + own * column[i]
        for b in range(a):
            factor, other = problem.inverse[a + 1, b + 1], products[b]
            for i in range(free):
                sums[i] += factor * other[i]
        for i in range(free):
            slopes[i] -= 2 * sums[i] * column[i]

    gap = goal.cutoff - problem.reals[VALUE]
    needed = 0.0 if goal.is_relaxed else gap if frame.order == 2 else _EAGER * gap
    friends, enemies = _spare(vote, node)
    for place in range(free - 1, -1, -1):
        row = node.free[place]
        side = OUTSIDE if vote.classes[row] == FRIENDS else INSIDE
        excess = side * above[place]
        cost = excess * abs(excess) / max(slopes[place], 1e-24)
        node.costs[place] = cost
        if cost > needed:
            weights = products[0]
            gain = _step_towards(system, problem, row, side, excess, goal.cutoff, sums, weights)
            if gain > needed and _is_conflict(
                frame, system, problem, weights, count + 1, goal, log
            ):
                _take_free(node, vote.classes, place)
                _record(log, row, side)
                if side == OUTSIDE:
                    _fix_inside(vote, node, row)
                    friends -= 1
                else:
                    enemies -= 1
                if friends < 0 or enemies < 0:
                    return
        elif side == OUTSIDE and cost < -_FAR * gap and count > 1:
            _take_free(node, vote.classes, place)


@inline
def _step_towards(
    system: LinearSystem,
    problem: Subproblem,
    row: int,
    side: int,
    excess: float,
    cutoff: float,
    shifts: Floats,
    weights: Floats,
) -> float:
    """Write the weights after one step of the solver, and return what it adds to the value.

    The free row's weight follows those of the active rows.
    """
    count, slope = problem.counts[ACTIVE], split(system, problem, row, shifts)
    stride = min(excess / slope, 2 * cutoff / excess)
    for a in range(count):
        fall = side * problem.sides[problem.active[a]] * shifts[a + 1]
        if abs(problem.weights[a]) < stride * fall:
            stride = abs(problem.weights[a]) / fall
    for a in range(count):
        weights[a] = problem.weights[a] - side * stride * shifts[a + 1]
    problem.active[count], problem.sides[row], weights[count] = row, side, side * stride
    return stride * (2 * excess - stride * slope)


@inline
def _take_costliest(vote: Vote, node: Node) -> int:
    best, highest = -1, 0.0
    for place in range(node.counts[_FREE]):
        is_friend = vote.classes[node.free[place]] == FRIENDS
        score = node.costs[place] * (_FRIEND_FIRST if is_friend else 1.0)
        if score > highest:
            best, highest = place, score
    return -1 if best < 0 else _take_free(node, vote.classes, best)


@step
def _take_lowest(system: LinearSystem, vote: Vote, node: Node) -> int:
    """Take the nearest row whose side is open, even if it is a friend that was set aside."""
    best, lowest = -1, math.inf
    for row in range(len(vote.classes)):
        if vote.classes[row] == FRIENDS and not is_fixed(node.problem, row):
            above = score_above(system, node.problem, row)
            if best < 0 or above < lowest:
                best, lowest = row, above
    chosen = -1
    for place in range(node.counts[_FREE]):
        above = score_above(system, node.problem, node.free[place])
        if best < 0 or above < lowest or node.free[place] == best:
            chosen, best, lowest = place, node.free[place], above
    return best if chosen < 0 else _take_free(node, vote.classes, chosen)


@step
def _fix_intruders(system: LinearSystem, vote: Vote, node: Node, log: Log) -> bool:
    """With K rows inside, the rest are outside. Fix those that are not, and say if any were."""
    problem = node.problem
    before, lowest = problem.counts[FIXED], -problem.reals[TOLERANCE]
    while node.counts[_FREE]:
        _take_free(node, vote.classes, node.counts[_FREE] - 1)
    for row in range(len(vote.classes)):
        if not is_fixed(problem, row) and score_above(system, problem, row) < lowest:
            fix(problem, row, OUTSIDE)
            _record(log, row, INSIDE)
    return bool(problem.counts[FIXED] > before)
