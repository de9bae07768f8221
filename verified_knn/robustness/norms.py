"""The norms that measure a perturbation, with bounds on their rounding and on their duals."""

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias, cast

import numpy as np

from verified_knn._runtime.arguments import require_choice
from verified_knn._runtime.arrays import Floats
from verified_knn._runtime.jit import inline
from verified_knn.engine.internal import (
    METRIC_OF_NAME,
    METRIC_OF_P,
    Metric,
)

Norm: TypeAlias = Literal["l2", "linf", "l1"]

ORDER: dict[Norm, float] = {"l2": 2, "linf": np.inf, "l1": 1}

EPS = 2.0**-52  # twice the relative error of one operation on doubles


def check_norm(norm: object) -> Norm:
    """Return `norm`, or raise ValueError if it is not one of the three."""
    require_choice("norm", norm, tuple(ORDER))
    return cast(Norm, norm)


def metric_of(norm: object) -> Metric:
    """Return the engine's metric that measures in this norm."""
    return METRIC_OF_P[ORDER[check_norm(norm)]]


def norm_of(metric: object) -> Norm | None:
    """Return the norm of the metric with this name, or None if it has none."""
    known = METRIC_OF_NAME.get(metric) if isinstance(metric, str) else None
    return next((norm for norm, p in ORDER.items() if known and known.p == p), None)


def size(moves: Floats, norm: Norm) -> Floats:
    """Return the norm of each move, along the last axis. No square overflows or underflows.

    >>> size(np.array([[3.0, -4.0], [3e-200, 0.0]]), "l2").tolist()
    [5.0, 3e-200]
    """
    steps = np.abs(moves)
    match norm:
        case "l1":
            return cast(Floats, steps.sum(axis=-1))
        case "linf":
            return cast(Floats, steps.max(axis=-1))
        case "l2":
            exponent = np.frexp(steps.max(axis=-1))[1]
            steps = np.ldexp(steps, -exponent[..., None])
            return cast(Floats, np.ldexp(np.sqrt((steps * steps).sum(axis=-1)), exponent))


def length(move: Floats, norm: Norm) -> float:
    """Return the norm of one move. A call costs a fraction of one to `size`."""
    steps: list[float] = move.tolist()
    match norm:
        case "l1":
            return sum(map(abs, steps))
        case "linf":
            return max(map(abs, steps))
        case "l2":
            return math.hypot(*steps)


def size_error(width: int) -> float:
    """Bound the relative error of `size(z - x)` for points of this width."""
    return (width + 4) * EPS


def stretch(norm: Norm, metric: Norm, units: Floats) -> float:
    """Bound the length in `metric` of a move for which `move / units` has size 1 in `norm`.

    >>> stretch("l1", "l2", np.ones(9)), round(stretch("linf", "l2", np.array([3.0, 4.0])), 9)
    (1.0, 5.0)
    """
    power = 1 / ORDER[metric] - 1 / ORDER[norm]
    if power <= 0 or np.count_nonzero(units) <= 1:
        return float(units.max())
    return length(units, "l1" if power == 1 else "l2") * (1 + size_error(len(units)))


@inline
def dual_norm(
    g: Floats | Sequence[float],
    g_sizes: Floats | Sequence[float],
    units: Floats | Sequence[float],
    order: float,
    rounding: float,
) -> float:
    """Return a positive number s with |g·v| <= s ‖v / units‖, in the norm of this `order`.

    So constraints that add up to g·v <= -gain allow no move below gain / s. Each entry of `g` may
    be off by `rounding` times that of `g_sizes`, which is the same sum over absolute values.

    docs/explanation/radius-methods.md derives this allowance.
    """
    total = squares = largest = widest = 0.0
    for j in range(len(g)):
        steepest = (abs(g[j]) + rounding * g_sizes[j]) * units[j]
        total += steepest
        squares += steepest * steepest
        largest, widest = max(largest, steepest), max(widest, units[j])
    slope = total  # the dual of L∞, which no other dual norm exceeds
    if order == 2:
        slope = math.sqrt(squares)
    elif order == 1 and total < math.inf:  # `max` passes over a NaN
        slope = largest
    return slope * (1 + rounding) + 2.0**-500 * (1 + widest)  # the power covers underflow
