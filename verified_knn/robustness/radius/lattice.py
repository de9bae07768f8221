"""The points that a query reaches when its features move by multiples of a step."""

import math

import numpy as np

from verified_knn._runtime.arrays import Floats
from verified_knn.engine.internal import as_written

_WHOLE = 2**53  # doubles hold every whole number up to this


class Lattice:
    """Within the bounds. A feature whose step is 0 moves freely.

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
        """The features in `columns` after so many steps."""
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
    """Two whole numbers and their denominator, or the doubles and 1 if they are too long."""
    written = as_written(value), as_written(step)
    denominator = math.lcm(*(each.denominator for each in written))
    origin, stride = (each * denominator for each in written)
    if max(-origin, origin, stride) > _WHOLE or float(denominator) != denominator:
        return value, step, 1.0
    return float(origin), float(stride), float(denominator)
