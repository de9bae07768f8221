"""The nodes on the search's current path."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from verified_knn.engine.internal import Floats, Ints, inline

Rows: TypeAlias = NDArray[np.uint32]  # numba checks a signed index for being negative

OUTSIDE, INSIDE = -1, 1  # a row's side is also the sign of its weight
FRIENDS = 0  # the class of the query's answer

# The entries of `Node.sizes`. MET counts the fixed rows that the node's move is known to keep on
# their sides. BRANCHED is the row that the node's child has inside, or -1.
FIXED, MET, FREE, ACTIVE, BRANCHED = range(5)
# The entries of `Node.reals`. VALUE is a proved bound on the squared size of a move.
VALUE, THRESHOLD, TOLERANCE = range(3)


class Node(NamedTuple):
    """Some rows' sides, and the solver's state.

    On a path, all but the first three fields have one more axis, for the depth. Those three are
    shared, since a child only adds to them.

    Attributes:
        fixed, places, sides: The rows that are constraints, each row's place there, and its side.
        free, costs: The rows to branch on, and about what each adds to the value if it is put on
            the side that helps a flip. An enemy that is neither fixed nor free is outside. A
            friend that is neither may be on either side.
        votes, candidates: For each class, its rows that are fixed inside, and its free rows.
        active, weights: The fixed rows that lie on the threshold, and their multipliers.
        inverse: Of the active rows' Gram matrix, with `is_row` as a first row and column.
    """

    fixed: Rows
    places: Rows
    sides: Floats
    free: Rows
    costs: Floats
    votes: Ints
    candidates: Ints
    active: Rows
    weights: Floats
    inverse: Floats
    sizes: Ints
    reals: Floats


def empty_path(depth: int, rows: int, classes: int, most_active: int) -> Node:
    slots = most_active + 1
    return Node(
        fixed=np.zeros(rows, np.uint32),
        places=np.zeros(rows, np.uint32),
        sides=np.zeros(rows),
        free=np.zeros((depth, rows), np.uint32),
        costs=np.zeros((depth, rows)),
        votes=np.zeros((depth, classes), np.int64),
        candidates=np.zeros((depth, classes), np.int64),
        active=np.zeros((depth, slots), np.uint32),
        weights=np.zeros((depth, slots)),
        inverse=np.zeros((depth, slots + 1, slots + 1)),
        sizes=np.zeros((depth, 5), np.int64),
        reals=np.zeros((depth, 3)),
    )


def start_path(path: Node, classes: Rows) -> None:
    """At the root every row is free, and the feature bounds that follow them are fixed."""
    rows, walls = np.arange(len(classes)), np.arange(len(classes), len(path.fixed))
    path.free[0, rows] = rows
    path.candidates[0] = np.bincount(classes, minlength=path.candidates.shape[1])
    path.fixed[: len(walls)], path.sides[walls] = walls, OUTSIDE
    path.sizes[0, [FIXED, FREE, BRANCHED]] = len(walls), len(rows), -1


@inline
def node_at(path: Node, depth: int) -> Node:
    return Node(
        path.fixed,
        path.places,
        path.sides,
        path.free[depth],
        path.costs[depth],
        path.votes[depth],
        path.candidates[depth],
        path.active[depth],
        path.weights[depth],
        path.inverse[depth],
        path.sizes[depth],
        path.reals[depth],
    )


@inline
def copy_node(node: Node, child: Node) -> None:
    for i in range(node.sizes[FREE]):
        child.free[i], child.costs[i] = node.free[i], node.costs[i]
    for i in range(len(node.votes)):
        child.votes[i], child.candidates[i] = node.votes[i], node.candidates[i]
    count = node.sizes[ACTIVE]
    for a in range(count):
        child.active[a], child.weights[a] = node.active[a], node.weights[a]
    for a in range(count + 1):
        for b in range(count + 1):
            child.inverse[a, b] = node.inverse[a, b]
    for i in range(len(node.sizes)):
        child.sizes[i] = node.sizes[i]
    for i in range(len(node.reals)):
        child.reals[i] = node.reals[i]


@inline
def fix(node: Node, classes: Rows, row: int, side: int) -> None:
    place = node.sizes[FIXED]
    node.fixed[place], node.places[row], node.sides[row] = row, place, side
    node.sizes[FIXED] += 1
    node.votes[classes[row]] += side == INSIDE


@inline
def is_fixed(node: Node, row: int) -> bool:
    place = node.places[row]
    return bool(place < node.sizes[FIXED] and node.fixed[place] == row)


@inline
def take_free(node: Node, classes: Rows, place: int) -> int:
    """Remove a free row and return it. The last one takes its place."""
    row, last = node.free[place], node.sizes[FREE] - 1
    node.free[place], node.costs[place] = node.free[last], node.costs[last]
    node.sizes[FREE] = last
    node.candidates[classes[row]] -= 1
    return row  # type: ignore[no-any-return]
