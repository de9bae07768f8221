"""Run a target in a process of its own, so that a crash or a hang ends only that process."""

import os
import re
import sys
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from joblib.externals.loky import ProcessPoolExecutor, process_executor

from verified_knn.conformance.adapter import AdapterError, Reply, call, load
from verified_knn.conformance.cases import Case
from verified_knn.conformance.snippets import definition
from verified_knn.spec import Violation

T = TypeVar("T")

LOAD_SECONDS = 120  # importing a large library is slow, whatever the limit on one call is


class Worker:
    """A process that runs the adapter `module:function`. A crash or a hang only replaces it."""

    def __init__(self, name: str, timeout: float) -> None:
        self._name, self._timeout = name, timeout
        self._pool: Any = None

    def start(self) -> str:
        """Load the adapter in a new process, and return the code that defines it as `knn`."""
        self._pool = ProcessPoolExecutor(max_workers=1, initializer=_prepare)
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


# The rest runs in the worker.

_load = cache(load)


def _prepare() -> None:
    sys.path.insert(0, os.getcwd())  # where a user's adapter usually lies
    os.dup2(2, 1)  # whatever the target prints must not mix with the report
    # With psutil, loky replaces a worker that grows, and loading the target again is not a hang.
    process_executor._USE_PSUTIL = False


def _define(name: str) -> str:
    code = definition(_load(name), name)
    # The kit's own adapters import their library when called, which must not count as a hang.
    for module in re.findall(r"^    (?:from|import) ([\w.]+)", code, re.MULTILINE):
        with suppress(ImportError):  # the call will report it
            import_module(module)
    return code


def _call(name: str, case: Case) -> Reply:
    return call(_load(name), case)
