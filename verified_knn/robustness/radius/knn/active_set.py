"""A first try at the L2 radius of 1-NN, which settles all but the awkward queries.

These programs are so small that calling a solver costs ten times more than solving them, so
this has its own: the dual method of Goldfarb and Idnani (1983), taking in the most broken
constraint at each step. It knows nothing of bounds, scales or ties. Its bound comes from
`dual_bound` and its example goes to the model, so a failure only leaves the bracket open.
"""

import math

import numpy as np

from verified_knn.engine.internal import Floats, Ints, loop, step
from verified_knn.robustness.radius.bracket import WORTHWHILE, QueryBracket
from verified_knn.robustness.radius.knn.constraints import (
    BOX_ROWS,
    QUERY,
    UNIT,
    constraint,
    dot,
    dual_bound,
    square,
    square_from,
)
from verified_knn.robustness.radius.knn.neighbors import Neighbors

# The loop cannot watch the clock, so it takes on only a bounded amount of work.
_MOST_FEATURES, _MOST_VALUES, _MOST_ENEMIES = 64, 2**20, 100
_MOVE, _BEST, _WEIGHTS, _SHIFTS, _FREE = range(5)  # the rows of `vectors`


class ActiveSet1NN:
    """Scratch space for one thread."""

    def __init__(self, neighbors: Neighbors) -> None:
        self.neighbors = neighbors
        self.codes = neighbors.codes.astype(np.int64)
        count, width = neighbors.points.shape
        self.box, self.vectors = np.zeros((BOX_ROWS, width)), np.zeros((5, width + 1))
        self.box[UNIT] = 1
        self.scratch = (
            np.empty((2, count)),
            np.empty((width + 1, 2), np.int64),
            np.empty((width + 1, width)),
            np.empty((width + 1, width + 1)),
        )

    @staticmethod
    def suits(neighbors: Neighbors) -> bool:
        points = neighbors.points
        return (
            neighbors.K == 1 and points.shape[1] <= _MOST_FEATURES and points.size <= _MOST_VALUES
        )

    def guess(self, bracket: QueryBracket) -> Floats:
        """Raise the bracket's lower end, and return a point that should be an example."""
        neighbors, scale = self.neighbors, self.neighbors.scale
        self.box[QUERY] = bracket.x * scale
        lower = _search(
            neighbors.points,
            self.codes,
            bracket.answer,
            self.box,
            neighbors.errors_around(bracket.x),
            self.vectors,
            *self.scratch,
        )
        bracket.lower = neighbors.unscale(lower)
        return bracket.clip(bracket.x + self.vectors[_BEST, :-1] / scale)


@loop
def _search(
    points: Floats,
    codes: Ints,
    answer: int,
    box: Floats,
    model_error: Floats,
    vectors: Floats,
    by_row: Floats,
    pairs: Ints,
    normals: Floats,
    factor: Floats,
) -> float:
    """Return a lower bound, and leave the best move found in vectors[_BEST]."""
    x, squares, bounds = box[QUERY], by_row[0], by_row[1]
    move, best, weights = vectors[_MOVE], vectors[_BEST], vectors[_WEIGHTS]
    nearest = -1
    for row in range(len(points)):
        total = 0.0
        for j in range(len(x)):
            total += square(points[row, j] - x[j])
        squares[row] = total
        if codes[row] == answer and (nearest < 0 or total < squares[nearest]):
            nearest = row
    for j in range(len(x)):
        best[j] = 0.0
    weights[0] = 1.0
    for row in range(len(points)):
        pairs[0, 0], pairs[0, 1] = row, nearest
        is_enemy = codes[row] != answer
        bounds[row] = (
            dual_bound(points, box, model_error, 2.0, pairs[:1], weights) if is_enemy else math.inf
        )

    lower = cutoff = math.inf
    for tried in range(_MOST_ENEMIES + 1):
        enemy = 0
        for row in range(len(points)):
            enemy = row if bounds[row] < bounds[enemy] else enemy
        if bounds[enemy] >= cutoff or tried == _MOST_ENEMIES:
            return float(min(lower, bounds[enemy]))
        count = _project(
            points, codes, answer, box, squares, enemy, cutoff, vectors, pairs, normals, factor
        )
        bound = max(
            bounds[enemy], dual_bound(points, box, model_error, 2.0, pairs[:count], weights)
        )
        lower, bounds[enemy] = min(lower, bound), math.inf
        reach = math.sqrt(dot(move[:-1], move[:-1]))
        if reach < cutoff:
            # The enemy itself is inside its cell, so a hair towards it leaves the tie behind.
            # The gap to the bound is what the model's own rounding may take.
            hair = (1e-9 * reach + 4 * abs(reach - bound)) / np.sqrt(squares[enemy]) + 1e-14
            for j in range(len(x)):
                best[j] = move[j] + hair * (points[enemy, j] - x[j] - move[j])
            cutoff = WORTHWHILE * reach
    return 0.0


@step
def _project(
    points: Floats,
    codes: Ints,
    answer: int,
    box: Floats,
    squares: Floats,
    enemy: int,
    cutoff: float,
    vectors: Floats,
    pairs: Ints,
    normals: Floats,
    factor: Floats,
) -> int:
    """Grow vectors[_MOVE] until the enemy leads or it passes `cutoff`. Count the active pairs."""
    x, move, weights = box[QUERY], vectors[_MOVE, :-1], vectors[_WEIGHTS]
    for j in range(len(x)):
        move[j] = 0.0
    count = 0
    for _ in range(4 * len(x) + 16):
        reach = math.sqrt(dot(move, move))
        in_range = square(math.sqrt(squares[enemy]) + 2 * reach)
        rival, least = -1, math.inf  # the friend nearest to the moved point
        for row in range(len(points) if reach < cutoff else 0):
            if codes[row] == answer and squares[row] <= in_range:
                moved = square_from(points, row, x, move)
                if moved < least:
                    rival, least = row, moved
        if rival < 0:
            break
        limit = constraint(points, box, enemy, rival, normals[count])
        excess = dot(normals[count], move) - limit
        if not excess > 1e-12 * reach * math.sqrt(dot(normals[count], normals[count])):
            break
        pairs[count, 0], pairs[count, 1], weights[count] = enemy, rival, 0.0
        count = _take_in(excess, count, vectors, pairs, normals, factor)
        if count > len(x):
            break
    heaviest = 0.0
    for i in range(count):
        heaviest = max(heaviest, weights[i])
    for i in range(count):
        weights[i] /= heaviest
    return count


@step
def _take_in(
    excess: float, count: int, vectors: Floats, pairs: Ints, normals: Floats, factor: Floats
) -> int:
    """Meet constraint number `count` while the active ones stay met. Return the new count.

    An active constraint whose weight falls to 0 on the way is dropped.
    """
    move, weights, shifts, free = (
        vectors[_MOVE],
        vectors[_WEIGHTS],
        vectors[_SHIFTS],
        vectors[_FREE],
    )
    width = normals.shape[1]
    while True:
        # Split the new normal into `shifts` times the active ones and a `free` part, by Cholesky.
        for i in range(count + 1):
            for k in range(i + 1):
                rest = dot(normals[i], normals[k]) - dot(factor[i, :k], factor[k, :k])
                factor[i, k] = math.sqrt(abs(rest)) if k == i else rest / factor[k, k]
        for j in range(width):
            free[j] = normals[count, j]
        for i in range(count - 1, -1, -1):
            shifts[i] = factor[count, i]
            for k in range(i + 1, count):
                shifts[i] -= factor[k, i] * shifts[k]
            shifts[i] /= factor[i, i]
            for j in range(width):
                free[j] -= shifts[i] * normals[i, j]
        slope = dot(free[:width], free[:width])

        stride, dropped = excess / slope, -1
        for i in range(count):
            if shifts[i] > 0 and weights[i] < stride * shifts[i]:
                stride, dropped = weights[i] / shifts[i], i
        for i in range(count):
            weights[i] -= stride * shifts[i]
        weights[count] += stride
        for j in range(width):
            move[j] -= stride * free[j]
        if dropped < 0:
            return count + 1
        excess -= stride * slope
        for i in range(dropped, count):
            pairs[i, 1], weights[i] = pairs[i + 1, 1], weights[i + 1]
            for j in range(width):
                normals[i, j] = normals[i + 1, j]
        count -= 1
