"""How functions are compiled, and when. Never with fastmath: the bounds assume IEEE 754.

A kernel of the engine runs if it is loaded or cached, and otherwise raises `NotCompiled`. Its
caller then works in Python, until a `Budget` finds that compiling has become the quicker way.

Compiling freezes every global that a kernel reads, and the result is cached. So such a global may
depend only on what the cache's key covers: the sources, and `CPU_FEATURES`.
"""

import hashlib
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial, wraps
from pathlib import Path
from time import perf_counter, thread_time
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import config, njit

from verified_knn._runtime.arguments import require_choice
from verified_knn._runtime.cache import CheckedCache, NotCompiled

Function = TypeVar("Function", bound=Callable[..., Any])
Binder = Callable[..., Callable[..., Any]]  # `partial`, or `bind` for a call that is made often

# Of the processor that numba compiles for, which NUMBA_CPU_NAME can make another than this one.
CPU_FEATURES: list[str] = []
with suppress(Exception):  # numba has no public name for them, and without any a scan is slower
    from numba.core.registry import cpu_target

    CPU_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")

# The caller owns every array, so reference counting (_nrt) would only slow the inner loops.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_PACKAGE = Path(__file__).parents[1]
# A docstring or a comment, or else (in the group) a string, in which a # starts nothing.
_REMARK = re.compile(r"""^ *"{3}(?s:.*?)"{3}|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|#.*""", re.M)
_SECONDS_AN_ITEM = 2e-6  # of an interpreted loop, for each item of its largest array

_SETTINGS = {"auto": None, "always": True, "never": False}
_setting = "never" if config.DISABLE_JIT else os.environ.get("VERIFIED_KNN_COMPILE") or "auto"
require_choice("VERIFIED_KNN_COMPILE", _setting, tuple(_SETTINGS))
_compiles: ContextVar[bool | None] = ContextVar("compiles", default=_SETTINGS[_setting])
# True where every kernel is compiled at once, False where none is run, and otherwise None.
compiles = _compiles.get
_thread = threading.local()


@contextmanager
def needing_numbas_internals() -> Iterator[None]:
    """Name the likely cause of an error in code that uses private parts of numba."""
    try:
        yield
    except (MemoryError, NotCompiled):
        raise
    except Exception as error:
        raise RuntimeError(
            f"verified-knn could not compile its search with numba {numba.__version__}. It uses "
            "parts of numba that any release may change. Upgrade verified-knn, or install an "
            "earlier numba."
        ) from error


with needing_numbas_internals():
    from verified_knn._runtime.linking import KernelCompiler, register_helper


@contextmanager
def compiling(choice: bool | None) -> Iterator[None]:
    """Set what `compiles` gives, for this thread."""
    token = _compiles.set(False if config.DISABLE_JIT else choice)
    try:
        yield
    finally:
        _compiles.reset(token)


def working_time() -> float:
    """Return this thread's CPU time, less what it has spent on compiling and loading kernels."""
    return thread_time() - getattr(_thread, "seconds_compiling", 0.0)


@contextmanager
def _outside_working_time() -> Iterator[None]:
    before = working_time()
    try:
        yield
    finally:
        _thread.seconds_compiling = thread_time() - before


class Budget:
    """The time that one kind of work may spend in Python before its kernels are compiled.

    With `seconds` near the time to compile them, the total is at most about twice the least
    possible. Both ways give the same answers, so nothing else depends on the clock.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds, self._spent = seconds, 0.0

    def share(
        self,
        size: int,
        expected: float,
        compiled: Callable[[slice], object],
        in_python: Callable[[slice], object],
    ) -> None:
        """Do `size` items of work: in Python, until the rest looks set to exceed the budget.

        `expected` is a low guess at the seconds that they would all take in Python.
        """
        done, step = 0, 1
        while done < size:
            if self.is_exceeded(expected):
                with self.paying():
                    compiled(slice(done, size))
                return
            before = self._spent
            with self.spending():
                in_python(slice(done, done + step))
            # The first item also pays for whatever has to be set up, so it foretells nothing.
            expected = (self._spent - before) / step * (size - done - step) if done else 0.0
            done, step = done + step, 4 * step

    def is_exceeded(self, expected: float = 0.0) -> bool:
        """Return whether to compile, rather than spend `expected` more seconds in Python."""
        return compiles() is None and self._spent + expected > self._seconds

    def spend(self, seconds: float) -> None:
        self._spent += seconds

    @contextmanager
    def spending(self) -> Iterator[None]:
        """Count the time of the enclosed work, unless compiling is ruled out."""
        began = perf_counter()
        yield
        self.spend((perf_counter() - began) * (compiles() is None))

    @contextmanager
    def paying(self) -> Iterator[None]:
        """Compile what the enclosed work needs. A kernel that is met later starts from 0 again."""
        self._spent = 0.0
        with compiling(True):
            yield


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk.

    Outside the engine there is no other way to do its work, so it is compiled on first use.
    """
    return _compiled(function, compiles if _layer_of(function) == "engine" else lambda: True)


def _compiled(function: Function, may_compile: Callable[[], object]) -> Function:
    if config.DISABLE_JIT:
        return cast(Function, _refuse_to_run)
    layer = _layer_of(function)
    compiled = njit(pipeline_class=KernelCompiler, **_OPTIONS)(function)
    compiled._cache = CheckedCache(function, _sources_hash(layer), may_compile)
    with needing_numbas_internals():
        compiled.compile = _outside_working_time()(needing_numbas_internals()(compiled.compile))
    return cast(Function, compiled)


def bind(compiled: Any, *arguments: Any) -> Callable[..., Any]:
    """Bind a kernel's first arguments, so that a call spares numba finding their types.

    Any that are left for the call must be Python's integers.
    """
    left = (0,) * (compiled.py_func.__code__.co_argcount - len(arguments))
    return partial(compiled.compile(tuple(map(numba.typeof, arguments + left))), *arguments)


def loop(function: Function) -> Function:
    """Make a kernel of plain Python, which any layer interprets until it is worth compiling.

    Whatever it calls must be plain Python too, and use no vectors.
    """
    compiled, budget = _compiled(function, compiles), Budget(0.5)

    @wraps(function)
    def run(*arguments: Any) -> Any:
        if compiles() is not False:
            try:
                return compiled(*arguments)
            except NotCompiled:
                pass
        if budget.is_exceeded(_SECONDS_AN_ITEM * _largest_size(arguments)):
            with budget.paying():
                return compiled(*arguments)
        with budget.spending(), np.errstate(all="ignore"):
            return function(*arguments)

    return cast(Function, run)


def step(function: Function) -> Function:
    """Let compiled code call this function. For the interpreter it stays as it is."""
    register_helper(function, is_inlined=False)
    return function


def inline(function: Function) -> Function:
    """Let compiled code call this function, whose body is copied into each caller."""
    register_helper(function, is_inlined=True)
    return function


def _layer_of(function: Callable[..., Any]) -> str:
    return function.__module__.split(".")[1]


def _sources_hash(layer: str) -> str:
    """Hash `CPU_FEATURES` and the code that this layer's kernels can call.

    numba would renew a kernel when its own file changes, but not when a callee's does.
    """
    return _hash_lines([code_hash(layer), *CPU_FEATURES])


@cache
def code_hash(layer: str) -> str:
    """Hash the code of a layer, the engine and this folder, without comments or docstrings."""
    folders = {layer, "engine", "_runtime"}
    files = sorted(path for name in folders for path in (_PACKAGE / name).rglob("*.py"))
    code = _REMARK.sub(r"\1", "".join(path.read_text(encoding="utf-8") for path in files))
    return _hash_lines([*filter(None, map(str.rstrip, code.splitlines()))])


def _hash_lines(lines: list[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12]


def _largest_size(value: object) -> int:
    if isinstance(value, tuple):
        return max(map(_largest_size, value), default=0)
    return value.size if isinstance(value, np.ndarray) else 0


def _refuse_to_run(*arguments: object) -> None:
    raise ValueError(
        "NUMBA_DISABLE_JIT is set, but this part of verified-knn runs only compiled. Unset it."
    )
