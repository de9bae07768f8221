"""A first try at the L2 radius of 1-NN, in one compiled call, which settles ordinary queries.

The tree then has one level, and setting it up from Python costs several times more than solving
it. This knows nothing of bounds, scales or ties. Its bound comes from `dual_bound` and its example
goes to the model, so a failure only leaves the bracket to the tree.
"""

import math

import numpy as np

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn._runtime.jit import inline, loop, step
from verified_knn.robustness.radius.bracket import WORTHWHILE, QueryBracket
from verified_knn.robustness.radius.euclidean.active_set import (
    ACTIVE,
    FIXED,
    INSIDE,
    MET,
    OUTSIDE,
    VALUE,
    LinearSystem,
    Subproblem,
    empty_subproblems,
    fix,
    project,
    restart,
    subproblem_at,
    write_pairs,
)
from verified_knn.robustness.radius.euclidean.constraints import (
    BOX_ROWS,
    QUERY,
    Frame,
    constraint,
    dot,
    dual_bound,
    square,
    square_from,
)
from verified_knn.robustness.radius.neighbors import Neighbors

# The loop cannot watch the clock, so it takes on only a bounded amount of work.
_MOST_FEATURES, _MOST_VALUES, _MOST_ENEMIES = 64, 2**20, 100
_MOVE, _BEST, _WEIGHTS, _SHIFTS = range(4)  # the rows of `vectors`


def suits(neighbors: Neighbors) -> bool:
    points = neighbors.points
    return neighbors.K == 1 and points.shape[1] <= _MOST_FEATURES and points.size <= _MOST_VALUES


def nearest_cells(neighbors: Neighbors, brackets: list[QueryBracket]) -> Floats:
    """Raise each bracket's lower end, without a proof, and return a likely example of each."""
    (count, width), factor = neighbors.points.shape, neighbors.factor
    box, vectors, rows = np.ones((BOX_ROWS, width)), np.zeros((4, width + 4)), 4 * width + 16
    base, squares, factors = np.zeros((3, rows))
    normals, sources = np.zeros((rows, width)), np.zeros((rows, 2), np.int64)
    system = LinearSystem(base, normals, np.empty((0, 0)), squares, np.ones(rows), sources, factors)
    problem = subproblem_at(empty_subproblems(1, rows, width + 2), 0)
    scratch = system, problem, vectors, np.empty((2, count)), np.empty((width + 3, 2), np.int64)
    codes, guesses = neighbors.codes.astype(np.int64), []
    for bracket in brackets:
        box[QUERY] = bracket.x * factor
        frame = Frame(neighbors.points, box, neighbors.errors_around(bracket.x), 2.0)
        bracket.raise_lower(neighbors.unscale(_search(frame, codes, bracket.answer, *scratch)))
        guesses.append(bracket.clip(bracket.x + vectors[_BEST, :width] / factor))
    return np.array(guesses)


@loop
def _search(
    frame: Frame,
    codes: Ints,
    answer: int,
    system: LinearSystem,
    problem: Subproblem,
    vectors: Floats,
    by_row: Floats,
    pairs: Ints,
) -> float:
    """Return a lower bound, and leave the best move found in vectors[_BEST]."""
    points, x, squares, bounds = frame.points, frame.box[QUERY], by_row[0], by_row[1]
    move, best, weights = vectors[_MOVE, : len(x)], vectors[_BEST], vectors[_WEIGHTS]
    nearest = -1
    for j in range(len(x)):
        move[j] = best[j] = 0.0
    for row in range(len(points)):
        squares[row] = square_from(points, row, x, move)
        if codes[row] == answer and (nearest < 0 or squares[row] < squares[nearest]):
            nearest = row
    weights[0] = 1.0
    for row in range(len(points)):
        pairs[0, 0], pairs[0, 1] = row, nearest
        bounds[row] = math.inf if codes[row] == answer else dual_bound(frame, pairs[:1], weights)

    lower = cutoff = math.inf
    for tried in range(_MOST_ENEMIES + 1):
        enemy = 0
        for row in range(len(points)):
            enemy = row if bounds[row] < bounds[enemy] else enemy
        if bounds[enemy] >= cutoff or tried == _MOST_ENEMIES:
            return float(min(lower, bounds[enemy]))
        _project_on_cell(frame, codes, answer, squares, enemy, cutoff, system, problem, vectors)
        count = write_pairs(
            system, problem, problem.weights, problem.counts[ACTIVE], pairs, weights
        )
        bound = max(bounds[enemy], dual_bound(frame, pairs[:count], weights))
        lower, bounds[enemy] = min(lower, bound), math.inf
        reach = math.sqrt(dot(move, move))
        if reach < cutoff and problem.counts[MET] == problem.counts[FIXED]:
            # The enemy itself is inside its cell, so a nudge towards it leaves the tie behind.
            # The gap to the bound is what the model's own rounding may take.
            nudge = (1e-9 * reach + 4 * abs(reach - bound)) / np.sqrt(squares[enemy]) + 1e-14
            for j in range(len(x)):
                best[j] = move[j] + nudge * (points[enemy, j] - x[j] - move[j])
            cutoff = WORTHWHILE * reach
    return 0.0


@step
def _project_on_cell(
    frame: Frame,
    codes: Ints,
    answer: int,
    squares: Floats,
    enemy: int,
    cutoff: float,
    system: LinearSystem,
    problem: Subproblem,
    vectors: Floats,
) -> None:
    """Grow vectors[_MOVE] until the enemy is nearer than every friend, or it passes `cutoff`."""
    points, x = frame.points, frame.box[QUERY]
    move, limit = vectors[_MOVE, : len(x)], min(cutoff * cutoff, 1.001 * squares[enemy])
    problem.counts[FIXED] = 0
    restart(problem)
    _add_row(frame, system, problem, enemy, enemy)
    while project(system, problem, limit, vectors[_SHIFTS]):
        for j in range(len(x)):
            move[j] = 0.0
            for a in range(problem.counts[ACTIVE]):
                move[j] += problem.weights[a] * system.normals[problem.active[a], j]
        if problem.counts[MET] < problem.counts[FIXED] or problem.counts[FIXED] == len(system.base):
            return
        in_range = square(math.sqrt(squares[enemy]) + 2 * math.sqrt(abs(problem.reals[VALUE])))
        rival, least = -1, math.inf  # the friend nearest to the moved point
        for row in range(len(points)):
            if codes[row] == answer and squares[row] <= in_range:
                moved = square_from(points, row, x, move)
                if moved < least:
                    rival, least = row, moved
        if rival >= 0:
            _add_row(frame, system, problem, enemy, rival)


@inline
def _add_row(frame: Frame, system: LinearSystem, problem: Subproblem, enemy: int, row: int) -> None:
    """Fix the enemy inside or a friend outside, with its score taken from the enemy's."""
    place = problem.counts[FIXED]
    normal = system.normals[place]
    system.base[place] = constraint(frame.points, frame.box, enemy, row, normal)
    system.squares[place], system.sources[place, 1] = dot(normal, normal), row
    fix(problem, place, INSIDE if row == enemy else OUTSIDE)
