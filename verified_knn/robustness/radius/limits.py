"""How each feature of each query may change: its unit, its step and its bounds."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from verified_knn._runtime.arguments import brief
from verified_knn._runtime.arrays import Floats
from verified_knn.engine.internal import require_same_columns, require_unmasked, value_names
from verified_knn.robustness.adapters.base import Adapter

_WIDEST_AMOUNT = 1e50


class Limits(NamedTuple):
    """Four arrays in the shape of the queries. A feature that is held still has a scale of 0."""

    scale: Floats
    steps: Floats
    low: Floats
    high: Floats


def check_limits(
    points: Floats, columns: list[Any] | None, adapter: Adapter, bounds: Any, scale: Any, steps: Any
) -> Limits:
    """Check and expand these arguments of `robustness_radius`. They do not apply to held cells."""
    held, cells = adapter.held, adapter.held_cells(points)
    is_held = np.isin(np.arange(points.shape[1]), held)

    def in_order(name: str, values: Any, default: float | None) -> Any:
        # A series or a frame may leave out the held columns, as `select_dtypes` does.
        names = value_names(values)
        if isinstance(values, Mapping) or (held and names and len(names) < len(is_held)):
            return _by_name(name, dict(values.items()), default, points, columns, is_held)
        return values

    sides = (None, None) if bounds is None else bounds
    if isinstance(sides, Mapping):
        raise ValueError("bounds must be a pair (low, high), and each side may go by name.")
    if isinstance(sides, tuple | list) and len(sides) == 2:
        sides = in_order("bounds", sides[0], -np.inf), in_order("bounds", sides[1], np.inf)
    scale = in_order("scale", 1 if scale is None else scale, None)
    steps = in_order("steps", 0 if steps is None else steps, 0)
    return Limits(
        check_amounts("scale", scale, points, columns, cells),
        check_amounts("steps", steps, points, columns, cells),
        *check_bounds(sides, points, columns, cells),
    )


def _by_name(
    name: str,
    given: Mapping[Any, Any],
    default: float | None,
    points: Floats,
    columns: list[Any] | None,
    is_held: Any,
) -> Floats:
    """Expand values given by column. Without a `default`, each column that can move needs one."""
    known = list(range(points.shape[1])) if columns is None else columns
    for key in (key for key in given if key not in known):
        how = "the queries have no names, only numbers" if columns is None else "there is none"
        raise ValueError(f"{name} names the column {brief(key)}, but {how}.")
    table = np.zeros(points.shape)
    for j, column in enumerate(known):
        if column not in given and default is None and not is_held[j]:
            raise ValueError(
                f"{name} has no value for the column {brief(column)}. Give 0 to hold it still."
            )
        try:
            table[:, j] = np.asarray(given.get(column, default or 0), float)
        except (TypeError, ValueError):
            raise ValueError(
                f"{name} must have a number for the column {brief(column)}, or one for each "
                f"query, but has {brief(given[column])}."
            ) from None
    return table


def check_bounds(
    bounds: Any, Q: Floats, columns: list[Any] | None = None, held: Any = False
) -> tuple[Floats, Floats]:
    """Return the lowest and highest value of each feature of each query, in the shape of `Q`.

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
    """Expand `scale` or `steps` to the shape of `Q`, with 0 where `held`.

    Each amount must be 0, or of a magnitude that can be squared.
    """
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
