"""Finding an example whose features have moved by whole steps, from one that moved freely."""

import math
from itertools import product

import numpy as np

from verified_knn._runtime.arrays import Floats
from verified_knn.engine.internal import as_written
from verified_knn.robustness.radius.bracket import QueryBracket
from verified_knn.robustness.radius.descent import nearest_flips, shrink

_WHOLE = 2**53  # doubles hold every whole number up to this
_TRIES = 256
_MOST_LISTED = 20_000  # with no more points of the lattice in reach, all of them are tried
_BATCH = 512


class Lattice:
    """The points within the bounds that a query reaches by whole steps. A step of 0 is no limit.

    Decimals are added as they are written, so that an example survives being written down.

    >>> lattice = Lattice(np.array([0.1, 5.0]), np.array([0.1, 0.0]), np.zeros(2), np.full(2, 9))
    >>> lattice.nearest(np.array([[0.32, 0.32], [-1.0, 10.0]])).tolist()
    [[0.3, 0.32], [0.0, 9.0]]
    """

    def __init__(self, x: Floats, steps: Floats, low: Floats, high: Floats) -> None:
        self.x, self.steps, self._box = x, steps, (low, high)
        self.columns = np.flatnonzero(steps)
        parts = [_over_one_denominator(x[j], steps[j]) for j in self.columns]
        self._origin, self._stride, self._denominator = np.reshape(parts, (-1, 3)).T
        # The fewest and the most steps that each feature can take.
        fewest, most = self._counts(low), self._counts(high)
        self.fewest = np.minimum(fewest + (self.values(fewest) < low[self.columns]), 0)
        self.most = np.maximum(most - (self.values(most) > high[self.columns]), 0)

    def values(self, counts: Floats) -> Floats:
        """Return the values of the features in `columns` after so many steps."""
        return np.asarray((self._origin + counts * self._stride) / self._denominator)

    def nearest(self, points: Floats) -> Floats:
        nearest = np.array(points)
        nearest[..., self.columns] = self.values(
            np.clip(self._counts(points), self.fewest, self.most)
        )
        return np.asarray(np.clip(nearest, *self._box))

    def _counts(self, points: Floats) -> Floats:
        return np.rint((points - self.x)[..., self.columns] / self.steps[self.columns])


def _over_one_denominator(value: float, step: float) -> tuple[float, float, float]:
    """Return two numerators and their denominator, or the doubles and 1 if those are too long."""
    written = as_written(value), as_written(step)
    denominator = math.lcm(*(each.denominator for each in written))
    origin, stride = (each * denominator for each in written)
    if max(-origin, origin, stride) > _WHOLE or float(denominator) != denominator:
        return value, step, 1.0
    return float(origin), float(stride), float(denominator)


def move_onto_steps(
    bracket: QueryBracket, steps: Floats, near: Floats | None, rows: Floats
) -> None:
    """Replace the bracket's example. The search starts from `near`, and from the nearest `rows`."""
    lattice = Lattice(bracket.x, steps, bracket.low, bracket.high)
    bracket.keep_to(lattice.nearest)
    if near is None:
        return
    for points in np.split(_around(bracket, steps, near), [1]):
        points = bracket.clip(points)
        bracket.offer(points[np.isfinite(points).all(axis=1)])
        if bracket.is_closed:
            return
    nearest_flips(bracket, rows, 8)
    if not _try_all(bracket, lattice):
        shrink(bracket, rounds=12)
        _step_back(bracket, lattice)
        _try_all(bracket, lattice)


def _around(bracket: QueryBracket, steps: Floats, example: Floats) -> Floats:
    """Return the example, and points a little past it that will round up or down at random."""
    random, move = np.random.default_rng(0), example - bracket.x
    steps = steps * (move != 0)
    farthest = (2 + 2 * math.sqrt(len(move))) * (steps / bracket.scale).max()
    overshoot = farthest * np.geomspace(1e-4, 1, _TRIES)[:, None]
    points = example + move / (np.abs(move / bracket.scale).max() or 1.0) * overshoot
    points += steps * random.uniform(-0.5, 0.5, points.shape)
    return np.vstack([example, points, example + np.sign(move) * steps / 2])


def _step_back(bracket: QueryBracket, lattice: Lattice) -> None:
    """Take back one step at a time, for as long as the answer stays changed."""
    point = bracket.example
    for _ in range(_TRIES):
        if point is None or bracket.is_closed or bracket.seconds_left <= 0:
            return
        back = np.sign(bracket.x - point) * lattice.steps
        columns = np.flatnonzero(back)
        points = np.tile(point, (len(columns), 1))
        points[np.arange(len(columns)), columns] += back[columns]
        points = bracket.clip(points)
        points = points[bracket.offer(points)]
        # In L∞ most steps back leave the size as it is, and yet open the way for others.
        point = points[bracket.sizes(points).argmin()] if len(points) else None


def _try_all(bracket: QueryBracket, lattice: Lattice) -> bool:
    """Try every point of the lattice that would be a better example, if there are few enough."""
    columns = lattice.columns
    if np.delete(bracket.units, columns).any():
        return False
    reach = np.floor(bracket.upper * bracket.scale[columns] / lattice.steps[columns])
    fewest, most = np.maximum(lattice.fewest, -reach), np.minimum(lattice.most, reach)
    if not np.prod(most - fewest + 1) <= _MOST_LISTED:
        return False
    counts = np.array(list(product(*map(np.arange, fewest, most + 1))))
    points = np.tile(bracket.x, (len(counts), 1))
    points[:, columns] = lattice.values(counts)
    sizes = bracket.sizes(points)
    order = np.argsort(sizes, kind="stable")
    order = order[(sizes[order] >= bracket.lower) & (sizes[order] < bracket.upper)]
    for start in range(0, len(order), _BATCH):
        if bracket.offer(points[order[start : start + _BATCH]]).any() or bracket.is_overdue:
            break
    return True
