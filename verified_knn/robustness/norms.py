"""How a perturbation is measured, and how far each feature may go."""

import math
from typing import Any, Literal, TypeAlias, cast

import numpy as np

from verified_knn._runtime.arguments import brief, require_choice
from verified_knn._runtime.arrays import Floats
from verified_knn.engine.internal import (
    METRIC_OF_NAME,
    METRIC_OF_P,
    Metric,
    require_same_columns,
    require_unmasked,
    value_names,
)

Norm: TypeAlias = Literal["l2", "linf", "l1"]

ORDER: dict[Norm, float] = {"l2": 2, "linf": np.inf, "l1": 1}

EPS = 2.0**-52  # twice the relative error of one operation on doubles
_WIDEST_AMOUNT = 1e50


def check_norm(norm: object) -> Norm:
    """`norm`, if it is one of the three."""
    require_choice("norm", norm, tuple(ORDER))
    return cast(Norm, norm)


def metric_of(norm: object) -> Metric:
    """The engine's metric that measures in this norm."""
    return METRIC_OF_P[ORDER[check_norm(norm)]]


def norm_of(metric: object) -> Norm | None:
    """The norm of the metric that has this name, if it has one."""
    known = METRIC_OF_NAME.get(metric) if isinstance(metric, str) else None
    return next((norm for norm, p in ORDER.items() if known and known.p == p), None)


def size(moves: Floats, norm: Norm) -> Floats:
    """The norm of each move, along the last axis. No square overflows or underflows.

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
    """`size` of one move, at a fraction of the cost of a call."""
    steps: list[float] = move.tolist()
    match norm:
        case "l1":
            return sum(map(abs, steps))
        case "linf":
            return max(map(abs, steps))
        case "l2":
            return math.hypot(*steps)


def size_error(width: int) -> float:
    """A bound on the relative error of `size(z - x)` for points of this width."""
    return (width + 4) * EPS


def stretch(norm: Norm, metric: Norm, units: Floats) -> float:
    """How long in `metric` a move can be if `move / units` has size 1 in `norm`, rounded up.

    >>> stretch("l1", "l2", np.ones(9)), round(stretch("linf", "l2", np.array([3.0, 4.0])), 9)
    (1.0, 5.0)
    """
    power = 1 / ORDER[metric] - 1 / ORDER[norm]
    if power <= 0 or np.count_nonzero(units) <= 1:
        return float(units.max())
    return length(units, "l1" if power == 1 else "l2") * (1 + size_error(len(units)))


def check_bounds(
    bounds: Any, Q: Floats, columns: list[Any] | None = None, held: Any = False
) -> tuple[Floats, Floats]:
    """The lowest and highest value of each feature of each query, both in the shape of `Q`.

    `bounds` is None or `(low, high)`. Each side is None, a number, a number for each feature, or
    a number for each cell of `Q`. A query outside its bounds is refused, and so is a side that
    names other `columns`. The cells where `held` is true keep their values, whatever the bounds.
    """
    try:
        given_low, given_high = (None, None) if bounds is None else bounds
    except (TypeError, ValueError):
        raise ValueError(f"bounds must be a pair (low, high), but is {brief(bounds)}.") from None
    for side in (given_low, given_high):
        require_unmasked(side, "bounds")
        require_same_columns(columns, value_names(side), "bounds")
    low = _side(given_low, -np.inf, "low", Q, held)
    high = _side(given_high, np.inf, "high", Q, held)
    for row, column in np.argwhere(low > high)[:1]:
        raise ValueError(
            f"bounds are empty in column {column}: low is {low[row, column]}, above high, "
            f"{high[row, column]}. They are (low, high), each with a value for each feature."
        )
    for row, column in np.argwhere((low > Q) | (high < Q))[:1]:
        raise ValueError(
            f"Found {Q[row, column]} in the queries, at row {row}, column {column}, outside the "
            f"bounds [{low[row, column]}, {high[row, column]}]. Widen them, or clip the queries."
        )
    return low, high


def check_amounts(
    name: str, values: Any, Q: Floats, columns: list[Any] | None = None, held: Any = False
) -> Floats:
    """`scale` or `steps` in the shape of `Q`: 0, as where `held`, or a size that can be squared."""
    require_unmasked(values, name)
    require_same_columns(columns, value_names(values), name)
    amounts = np.where(held, 0.0, _for_each_cell(values, name, Q))
    is_usable = (amounts == 0) | ((amounts >= 1 / _WIDEST_AMOUNT) & (amounts <= _WIDEST_AMOUNT))
    for row, column in np.argwhere(~is_usable)[:1].tolist():
        place = column if columns is None else repr(columns[column])
        raise ValueError(
            f"{name} is {amounts[row, column]} in column {place}, but must be 0, or a number from "
            f"{1 / _WIDEST_AMOUNT:g} to {_WIDEST_AMOUNT:g}."
        )
    return amounts


def _for_each_cell(values: Any, name: str, Q: Floats) -> Floats:
    try:
        return np.broadcast_to(np.asarray(values, float), Q.shape)
    except (TypeError, ValueError):
        raise ValueError(
            f"{name} must be a number, or an array of shape ({Q.shape[1]},) or {Q.shape}, but is "
            f"{brief(values)}."
        ) from None


def _side(values: Any, default: float, name: str, Q: Floats, held: Any) -> Floats:
    side = _for_each_cell(default if values is None else values, f"The {name} side of bounds", Q)
    side = np.where(held, Q, side)
    for _, column in np.argwhere(np.isnan(side))[:1]:
        raise ValueError(
            f"The {name} side of bounds is NaN in column {column}. Use {default} for no bound."
        )
    return side
