"""Call the user's function for `weights`, and check what it returns."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from verified_knn.engine.runtime.arguments import brief, is_nonnegative
from verified_knn.engine.runtime.arrays import Array, Floats, Ints
from verified_knn.engine.runtime.float_mode import require_exact_mode
from verified_knn.engine.table.convert import exact, fits_double, require_unmasked

_NAME = "what the function for `weights` returned"


def call_for_weights(function: Callable[[Floats], Any], distances: Floats, starts: Ints) -> Array:
    """The weights end to end, as doubles if that changes none, and otherwise as Python numbers.

    The function gets the distances as (m, K). If they are end to end, it gets each query's as
    (1, k). A query's infinite weights become 1, and then its others 0.
    """
    if distances.ndim == 2:
        tables = [distances] if len(distances) else []
    else:
        tables = [distances[None, a:b] for a, b in pairwise(starts.tolist()) if a < b]
    parts = [_call(function, table) for table in tables]
    if len({part.dtype for part in parts}) > 1:  # numpy would join integers and floats by rounding
        parts = [part.astype(object) for part in parts]
    given = np.concatenate(parts) if parts else np.empty(0)
    require_exact_mode(given, _NAME)

    sizes = np.diff(starts)
    owners = np.repeat(np.arange(len(sizes)), sizes)
    _require_weights(given, owners, starts)
    infinite = given == math.inf
    alone = np.isin(owners, owners[infinite])
    given[alone] = infinite[alone]
    weightless = (sizes > 0) & (np.bincount(owners[given > 0], minlength=len(sizes)) == 0)
    if weightless.any():
        raise ValueError(
            f"The function for `weights` gave 0 to every neighbour of query {weightless.argmax()}, "
            "which leaves nothing to decide by. Give at least one of them some weight."
        )
    if given.dtype != object and fits_double(given):
        return given.astype(np.float64)
    return np.array(list(map(exact, given)), object)


def _call(function: Callable[[Floats], Any], distances: Floats) -> Array:
    returned = function(distances.copy())
    require_unmasked(returned, _NAME)
    # A list is read cell by cell, since numpy rounds large integers that stand beside floats.
    weights = np.asarray(returned, object if isinstance(returned, list | tuple) else None)
    if weights.dtype == object and weights.ndim == 1:  # an array for each query
        weights = np.array(weights.tolist(), object)
    if weights.shape != distances.shape:
        raise ValueError(
            f"The function for `weights` must return one weight for each distance, in shape "
            f"{distances.shape}, but returned shape {weights.shape}."
        )
    return weights.ravel()


def _require_weights(given: Array, owners: Ints, starts: Ints) -> None:
    is_plain = given.dtype.kind in "biuf"
    valid = given >= 0 if is_plain else np.array(list(map(is_nonnegative, given)), bool)
    if not valid.all():
        place = int(valid.argmin())
        raise ValueError(
            f"The function for `weights` returned {brief(given.item(place))} for neighbour "
            f"{place - starts[owners[place]]} of query {owners[place]}. A weight must be a "
            "number, 0 or more."
        )
