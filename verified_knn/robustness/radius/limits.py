"""How each feature of each query may change: its unit, its step and its bounds."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from verified_knn._runtime.arguments import brief
from verified_knn._runtime.arrays import Floats
from verified_knn.engine.internal import value_names
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.norms import check_amounts, check_bounds


class Limits(NamedTuple):
    """Each has the shape of the queries. A feature that is held still has a scale of 0."""

    scale: Floats
    steps: Floats
    low: Floats
    high: Floats


def check_limits(
    points: Floats, columns: list[Any] | None, adapter: Adapter, bounds: Any, scale: Any, steps: Any
) -> Limits:
    """The arguments of `robustness_radius`. Whatever they say of held cells is ignored."""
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
    """Without a `default`, every column that can move must be named."""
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
