"""The rows' squared distances as linear functions of the move, with what rounding may do."""

import math
from typing import NamedTuple

import numpy as np

from verified_knn.engine.internal import Floats, Ints
from verified_knn.robustness.norms import EPS
from verified_knn.robustness.radius.knn.constraints import DRIFT, HIGH, LOW, OFFSET, RELATIVE
from verified_knn.robustness.radius.knn.geometry import QueryGeometry

MOST_ACTIVE = 128  # rows with a weight in one bound
_MOST_WALLS = 1024  # feature bounds within reach
_RANGE = 2.0**300  # of the lengths whose squares neither underflow nor overflow, with room to spare


class Heights(NamedTuple):
    """After a move u, row i has the height base[i] - normal[i]·u. Lower rows are nearer.

    No normal is longer than 1, and every height is between -1 and 1. After the rows come the
    feature bounds, whose heights must stay above 0.

    Attributes:
        gram, squares: The products of the normals, and its diagonal.
        is_row: 1 for a row, and 0 for a feature bound.
        error, gram_error: What rounding may do to a height, and to an entry of `gram`. They cover
            the model's rounding and that of `dual_value` too.
        unit: The size of a move u of length 1, in the geometry's units. It is a power of two.
    """

    base: Floats
    gram: Floats
    squares: Floats
    is_row: Floats
    error: float
    gram_error: float
    unit: float


def heights_of(geometry: QueryGeometry, rows: Ints, goal: float) -> Heights | None:
    """For moves smaller than `goal`, or None if the numbers or the bounds are too much for it.

    In L∞ the goal is itself a bound on every feature: first come all upper bounds, then all lower.
    """
    is_free = geometry.units > 0
    offsets, units = geometry.points[rows] - geometry.x, geometry.units[is_free]
    normals, base = offsets[:, is_free] * units, (offsets**2).sum(axis=1) / 2
    longest, farthest = math.sqrt((normals**2).sum(axis=1).max()), math.sqrt(2 * base.max())
    reach = goal * (math.sqrt(len(units)) if geometry.bracket.norm == "linf" else 1)
    if not all(1 / _RANGE < length < _RANGE for length in (longest, farthest, goal, units.max())):
        return None
    across = _power_above(longest)
    tallest = _power_above(base.max() + across * reach)
    unit = tallest / across

    # As in `dual_bound`: the model may rank two rows wrongly if their heights differ by this.
    model = geometry.model_error
    span = model[OFFSET] + 2 * farthest + units.max() * reach
    misjudged = span * (model[RELATIVE] * span) + model[DRIFT] * (2 * span + model[DRIFT])
    rounding = (len(geometry.x) + 2 * MOST_ACTIVE + 16) * EPS

    rooms = np.abs(geometry.box[[HIGH, LOW]] - geometry.x)[:, is_free] / units
    sides, columns = np.nonzero((rooms < goal) | (geometry.bracket.norm == "linf"))
    if len(columns) > _MOST_WALLS:
        return None
    walls = np.zeros((len(columns), len(units)))
    walls[np.arange(len(columns)), columns] = 1 - 2 * sides
    normals = np.vstack([normals / across, walls])
    gram = normals @ normals.T
    return Heights(
        base=np.concatenate([base / tallest, np.minimum(rooms[sides, columns], goal) / unit]),
        gram=gram,
        squares=gram.diagonal().copy(),
        is_row=np.repeat([1.0, 0.0], [len(rows), len(walls)]),
        error=float(rounding + 2 * misjudged / tallest),
        gram_error=rounding,
        unit=unit,
    )


def _power_above(value: float) -> float:
    """A power of two that is larger than the value, even if that was rounded down."""
    return math.ldexp(1, math.frexp(value * 1.001)[1])
