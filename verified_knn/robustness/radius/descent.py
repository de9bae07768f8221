"""Finding examples by asking the model alone. They start the searches that prove things."""

import numpy as np

from verified_knn._runtime.arrays import Bools, Floats, Ints
from verified_knn.robustness.line_search import subdivide
from verified_knn.robustness.norms import size
from verified_knn.robustness.radius.bracket import QueryBracket

_STEPS = 12  # of a walk along a segment
_PROPOSALS = 192  # in a round of `shrink`
_SAMPLES = 256  # in a round of `sample_flips`


def nearest_flips(bracket: QueryBracket, rows: Floats, count: int) -> Floats:
    """Move these rows into the bounds, and return the nearest `count` with another answer.

    It returns fewer if the time runs out, but always tries the nearest few.
    """
    rows = bracket.clip(rows)
    order = np.argsort(size((rows - bracket.x) / bracket.scale, "l2"), kind="stable")
    found, start, stop = rows[:0], 0, 4 * count
    while len(found) < count and start < len(rows) and (start == 0 or bracket.seconds_left > 0):
        batch = rows[order[start:stop]]
        found = np.concatenate([found, batch[bracket.offer(batch)]])
        start, stop = stop, 2 * stop
    return found[:count]


def sample_flips(bracket: QueryBracket, rounds: int = 16) -> None:
    """Try random points within the bounds, always the same ones, that are nearer than the example.

    It finds the regions that no training row lands in when it is moved into the bounds. It stops
    at the bracket's first example, and tries a few points even if the time has run out.
    """
    random, is_first = np.random.default_rng(0), bracket.example is None
    for _ in range(rounds):
        points = bracket.clip(_samples(bracket, random))
        points = points[bracket.sizes(points) < bracket.upper]
        found = points[bracket.offer(points)]
        if len(found):
            walk_towards(bracket, found[np.argsort(bracket.sizes(found))[:8]], rounds=2)
        if (len(found) and is_first) or bracket.seconds_left <= 0:
            return


def _samples(bracket: QueryBracket, random: np.random.Generator) -> Floats:
    """Draw points and corners of the box and of smaller ones, some with few features moved."""
    x, free = bracket.x, bracket.units > 0
    shape, column = (_SAMPLES, len(x)), (_SAMPLES, 1)
    if 0 < bracket.lower < np.inf:
        radii = bracket.lower * 2 ** (14 * random.random(column) ** 2)
    else:
        radii = (bracket.size(x * free) or 1.0) * 2 ** random.uniform(-14, 10, column)
    is_whole = np.arange(_SAMPLES)[:, None] % 2 == 0
    low, high = (
        np.where(is_whole & np.isfinite(side), side, bracket.clip(x + sign * radii * bracket.scale))
        for side, sign in ((bracket.low, -1), (bracket.high, 1))
    )
    shares = random.random(shape)
    shares = np.where(random.random(column) < 0.25, shares.round(), shares)
    draws = np.where(free, random.random(shape), 1)
    few = np.maximum(float(free.sum()) ** -random.random(column), draws.min(axis=1, keepdims=True))
    is_moved = (draws <= few) | (random.random(column) < 0.7)
    return np.where(is_moved, (1 - shares) * low + shares * high, x)


def walk_towards(bracket: QueryBracket, targets: Floats, rounds: int = 1) -> Floats:
    """Return the first point found with another answer on the way from the query to each target.

    Each target must have one. A round divides what is left of the way into `_STEPS`.
    """
    each, near, far = np.arange(len(targets)), np.zeros(len(targets)), np.ones(len(targets))

    def on_the_way(chosen: Ints, shares: Floats) -> Floats:
        return bracket.clip((1 - shares[:, None]) * bracket.x + shares[:, None] * targets[chosen])

    def probe(chosen: Ints, shares: Floats) -> Bools:
        return bracket.offer(on_the_way(chosen, shares))

    for _ in range(rounds):
        if bracket.is_overdue:
            break
        near, far = subdivide(probe, each, near, far, _STEPS)
    return on_the_way(each, far)


def shrink(bracket: QueryBracket, rounds: int) -> None:
    """Improve the example by trying smaller random variations of it, always the same ones."""
    random = np.random.default_rng(0)
    for _ in range(rounds):
        if bracket.example is None or bracket.is_closed or bracket.seconds_left <= 0:
            return
        points = bracket.clip(bracket.x + _variations(bracket, bracket.example, random))
        bracket.offer(points[bracket.sizes(points) < bracket.upper])


def _variations(bracket: QueryBracket, example: Floats, random: np.random.Generator) -> Floats:
    """Draw moves a little smaller than the example's, with a few features changed or put back."""
    move = (example - bracket.x) / bracket.scale / bracket.upper
    shape, column = (_PROPOSALS, len(move)), (_PROPOSALS, 1)
    touched = random.random(shape) < float(len(move)) ** -random.random(column)
    noise = random.normal(size=shape) * 10 ** random.uniform(-2, 0, column) * np.abs(move).max()
    put_back = random.random(column) < 0.25
    moves = move + touched * np.where(put_back, -move, noise)
    wanted = 1 - 10 ** random.uniform(-3, -0.3, column)
    if bracket.norm == "linf":
        moves = np.clip(moves, -wanted, wanted)
    else:
        moves *= wanted / np.maximum(size(moves, bracket.norm), 0.1)[:, None]
    return np.asarray(moves * bracket.upper * bracket.scale)
