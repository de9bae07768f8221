"""Split tight clusters that lie far apart, so that each is quantized around its own centre.

A quantized score errs by a share of its points' distance from the centre. Any split is sound.
"""

from typing import NamedTuple

import numpy as np

from verified_knn.engine.runtime.arrays import Array, Floats, Ints

SAMPLE = 128
_MOST = 8  # with more clusters than this, scoring a query's whole cluster in doubles costs little
_AXES = 16
_GAIN = 32  # by which a split must shrink the squared distance from the centre


class Regions(NamedTuple):
    """A point belongs to the nearest of the centres, judged on a few axes."""

    axes: Ints
    centres: Floats

    def homes(self, on_axes: Array) -> Ints:
        return np.asarray(np.argmin([_squares(on_axes, it) for it in self.centres], axis=0))


def find_regions(sample: Floats) -> Regions | None:
    """By farthest-first traversal (Gonzalez, 1985). None if one centre serves about as well."""
    axes = np.argsort(-np.abs(sample - sample.mean(axis=0)).sum(axis=0))[:_AXES]
    points = sample[:, axes]
    centres = [np.median(points, axis=0)]
    nearest = [_squares(points, centres[0])]
    for _ in range(_MOST):
        centres.append(points[nearest[-1].argmax()])
        nearest.append(np.minimum(nearest[-1], _squares(points, centres[-1])))
    spreads = np.sort(nearest, axis=1)[:, len(sample) * 7 // 8]
    if not 0 < _GAIN * spreads[-1] < spreads[0]:
        return None
    return Regions(axes, np.array(centres[: int((spreads <= 2 * spreads[-1]).argmax()) + 1]))


def _squares(points: Array, centre: Floats) -> Floats:
    gaps = points - centre
    return np.asarray(np.einsum("ij,ij->i", gaps, gaps))
