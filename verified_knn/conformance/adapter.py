"""How the kit calls an implementation in Python, in this process or in a worker.

An adapter is a function `(X, y, Q, K, metric) -> dict`. Under `"neighbors"` it gives K row numbers
for each query, and under `"labels"` a label for each, with `None` for a tied vote. Either may be
left out. It raises `NotImplementedError` to decline a case, such as one of a metric that it lacks.
"""

import inspect
import os
import pkgutil
import re
import sys
import traceback
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

import numpy as np
from attrs import frozen
from joblib.externals.loky import ProcessPoolExecutor, process_executor

from verified_knn.conformance.cases import Case
from verified_knn.conformance.tiers import Array
from verified_knn.spec import Violation

Adapter = Callable[[Array, Array, Array, int, str], Mapping[str, Any]]
T = TypeVar("T")

LOAD_SECONDS = 120  # importing a large library is slow, whatever the limit on one call is


class AdapterError(ValueError):
    """The adapter cannot be loaded or is not of the right form, so nothing can be judged."""


@frozen
class Reply:
    """What an adapter returned, as plain Python values."""

    neighbors: list[list[Any]] | None
    labels: list[Any] | None


@cache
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


def definition(adapter: Callable[..., Any], name: str | None = None) -> str:
    """Return code that binds `knn` to the adapter. The kit's own are copied out in full."""
    if name is None:
        if not inspect.isfunction(adapter) or not adapter.__qualname__.isidentifier():
            return f"knn = ...  # {adapter!r}"
        name = f"{adapter.__module__}:{adapter.__qualname__}"
    module, _, path = name.partition(":")
    if module.startswith("verified_knn."):
        untyped = "def knn(X, y, Q, K, metric):"
        return "\n" + re.sub(r"def .*:", untyped, inspect.getsource(adapter), count=1)
    return f"import {module}\n\nknn = {module}.{path}"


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


class Worker:
    """A process that runs the adapter `module:function`. A crash or a hang only replaces it."""

    def __init__(self, name: str, timeout: float) -> None:
        self._name, self._timeout = name, timeout
        self._pool: Any = None

    def start(self) -> str:
        """Load the adapter in a new process, and return the code that defines it as `knn`."""
        self._pool = ProcessPoolExecutor(max_workers=1, initializer=_set_up_worker)
        try:
            return self._wait(max(LOAD_SECONDS, self._timeout), _define, self._name)
        except Violation as violation:
            raise AdapterError(f"Cannot load {self._name}: {violation.reason}.") from None

    def ask(self, case: Case) -> Reply:
        if self._pool is None:
            self.start()
        return self._wait(self._timeout, _call, self._name, case)

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None

    def _wait(self, seconds: float, job: Callable[..., T], *arguments: Any) -> T:
        try:
            result: T = self._pool.submit(job, *arguments).result(seconds)
        except TimeoutError:
            self.close()
            raise Violation("hang", f"the target gave no answer in {seconds:g} s") from None
        except BrokenExecutor:
            self.close()
            raise Violation("died", "the target's process ended abruptly") from None
        return result


# The functions below run in the worker's process.


def _set_up_worker() -> None:
    sys.path.insert(0, os.getcwd())  # where a user's adapter usually lies
    os.dup2(2, 1)  # whatever the target prints must not mix with the report
    # With psutil, loky replaces a worker that grows, and loading the target again is not a hang.
    process_executor._USE_PSUTIL = False


def _define(name: str) -> str:
    code = definition(load(name), name)
    # The kit's own adapters import their library when called, which must not count as a hang.
    for module in re.findall(r"^    (?:from|import) ([\w.]+)", code, re.MULTILINE):
        with suppress(ImportError):  # the call will report it
            import_module(module)
    return code


def _call(name: str, case: Case) -> Reply:
    return call(load(name), case)
