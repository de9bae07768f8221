"""How the kit calls an implementation in Python, in this process or in a worker.

An adapter is a function `(X, y, Q, K, metric) -> dict`. Under `"neighbors"` it gives K row numbers
for each query, and under `"labels"` a label for each, with `None` for a tied vote. Either may be
left out. It raises `NotImplementedError` to decline a case, such as one of a metric that it lacks.
"""

import inspect
import pkgutil
import traceback
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from attrs import frozen

from verified_knn.conformance.cases import Case
from verified_knn.conformance.tiers import Array
from verified_knn.spec import Violation

Adapter = Callable[[Array, Array, Array, int, str], Mapping[str, Any]]


class AdapterError(ValueError):
    """The adapter cannot be loaded or is not of the right form, so nothing can be judged."""


@frozen
class Reply:
    """What an adapter returned, as plain Python values."""

    neighbors: list[list[Any]] | None
    labels: list[Any] | None


def load(name: str) -> Adapter:
    """Import the adapter named `module:function`."""
    try:
        adapter: Adapter = pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:
        raise AdapterError(f"Cannot load {name}. {_last_line(error)}") from error
    try:
        inspect.signature(adapter).bind("X", "y", "Q", "K", "metric")
    except TypeError as error:
        raise AdapterError(f"{name} must be a function of (X, y, Q, K, metric): {error}") from error
    return adapter


def call(adapter: Adapter, case: Case) -> Reply:
    """Return the adapter's reply to a case. An exception of its own becomes a `crash` violation."""
    try:
        with warnings.catch_warnings(action="ignore"):  # the hard tier overflows on purpose
            result = adapter(case.X.copy(), case.y.copy(), case.Q.copy(), case.K, case.metric)
    except NotImplementedError as error:
        raise NotImplementedError(str(error)) from None
    except (Exception, SystemExit) as error:
        raise Violation("crash", f"the target raised {_last_line(error)}") from error

    if not isinstance(result, Mapping) or not result or set(result) - {"neighbors", "labels"}:
        found = f"the keys {list(result)}" if isinstance(result, Mapping) else type(result).__name__
        raise AdapterError(
            f'An adapter must return a dict of "neighbors", "labels" or both, not {found}.'
        )
    return Reply(
        _read(result, "neighbors", 2, len(case.Q)), _read(result, "labels", 1, len(case.Q))
    )


def _read(result: Mapping[str, Any], key: str, depth: int, queries: int) -> list[Any] | None:
    if key not in result:
        return None
    entry = "a list of rows" if depth == 2 else "a label"
    try:
        values: list[Any] = _plain(result[key], depth)
    except (TypeError, ValueError) as error:
        raise Violation("shape", f'"{key}" must hold {entry} for each query: {error}') from None
    if len(values) != queries:
        raise Violation("shape", f'"{key}" has {len(values)} entries for {queries} queries')
    return values


def _plain(value: Any, depth: int) -> Any:
    """Convert lists, arrays or tensors of this `depth` to nested lists of Python scalars."""
    if depth:
        return [_plain(item, depth - 1) for item in value]
    scalar = np.asarray(value).item()
    if not isinstance(scalar, int | float | str | None):
        raise TypeError(f"found a {type(scalar).__name__}")
    return int(scalar) if isinstance(scalar, float) and scalar.is_integer() else scalar


def _last_line(error: BaseException) -> str:
    return " ".join(traceback.format_exception_only(error)[-1].split())
