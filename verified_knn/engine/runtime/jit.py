"""How kernels are compiled. Never with fastmath: the bounds assume IEEE 754.

Compiling freezes every global that a kernel reads, and the result is cached. So such a global may
depend only on what the cache's key covers: the sources, and `CPU_FEATURES`.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import config, njit
from numba.extending import overload

from verified_knn.engine.runtime.cache import CheckedCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Of the processor that numba compiles for, which NUMBA_CPU_NAME can make another than this one.
CPU_FEATURES: list[str] = []
with suppress(Exception):  # numba has no public name for them, and without any a scan is slower
    from numba.core.registry import cpu_target

    CPU_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")

# The caller owns every array, so reference counting (_nrt) would only slow the inner loops.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_PACKAGE = Path(__file__).parents[2]

# Passing a literal would make numba compile the callee once more, for that value.
ZERO, ONE = cast(int, np.int64(0)), cast(int, np.int64(1))


@contextmanager
def needing_numbas_internals() -> Iterator[None]:
    """Name the likely cause of an error in code that uses private parts of numba."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise RuntimeError(
            f"verified-knn could not compile its search with numba {numba.__version__}. It uses "
            "parts of numba that any release may change. Upgrade verified-knn, or install an "
            "earlier numba."
        ) from error


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and cache it on disk."""
    if config.DISABLE_JIT:
        return cast(Function, _refuse_to_run)
    layer = function.__module__.split(".")[1]
    function.__qualname__ += f"_{_sources_hash(layer)}"
    compiled = njit(**_OPTIONS)(function)
    compiled._cache = CheckedCache(function)
    with needing_numbas_internals():
        compiled.compile = needing_numbas_internals()(compiled.compile)
    return cast(Function, compiled)


@cache
def _sources_hash(layer: str) -> str:
    """numba renews a kernel when its own file changes, but not when a callee's or a constant's
    does. So its cache is named after all the sources of its layer and of the engine, and
    after `CPU_FEATURES`.
    """
    files = sorted(path for name in {layer, "engine"} for path in (_PACKAGE / name).rglob("*.py"))
    sources = b"".join(path.read_bytes() for path in files)
    return hashlib.sha256(sources + ",".join(CPU_FEATURES).encode()).hexdigest()[:12]


def _refuse_to_run(*arguments: object) -> None:
    raise ValueError(
        "NUMBA_DISABLE_JIT is set, but verified-knn's kernels use vector instructions and run "
        "only compiled. Unset it."
    )


def step(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inline(function: Function) -> Function:
    """Like `step`, for a function in an inner loop: its body is copied into each caller."""
    return cast(Function, njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def implements(generic: Callable[..., Any], kind: type) -> Callable[[Function], Function]:
    """Compile a function in place of `generic`, where the first argument is this named tuple.

    It is `functools.singledispatch` for kernels, and is settled when they are compiled.
    """

    def register(function: Function) -> Function:
        @overload(generic, jit_options={"forceinline": True, **_OPTIONS})  # type: ignore[untyped-decorator]
        @wraps(function)
        def choose(first: Any, *others: Any) -> Function | None:
            return function if first.instance_class is kind else None

        return function

    return register
