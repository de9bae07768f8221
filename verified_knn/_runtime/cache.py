"""numba's cache of compiled code, made safe to share, to fill up and to damage.

numba runs whatever machine code it reads back, and two processes that save at once can leave one's
code under the other's key. So each entry here carries its own key and a checksum.

The cache has no public interface. If its parts are not as they are used here, nothing is loaded and
each process compiles for itself.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any


class NotCompiled(Exception):
    """A kernel is neither loaded nor cached, and its caller has not chosen to wait for it."""


class CheckedCache:
    """What a compiled function asks of its cache. `version` names the code that it depends on.

    An entry that cannot be read is compiled again, and one that cannot be saved is let go.
    """

    cache_path = None

    def __init__(
        self, function: Callable[..., Any], version: str, may_compile: Callable[[], object]
    ) -> None:
        self._cache: Any = None
        self._may_compile = may_compile
        with suppress(Exception):  # no folder is writable, or numba has changed
            from numba.core.caching import FunctionCache, IndexDataCacheFile

            # numba's own name and stamp would change with the function's line and with comments.
            name = f"{function.__module__}.{function.__name__}-{version}"
            name += f".{sys.implementation.cache_tag}{getattr(sys, 'abiflags', '')}"
            found = FunctionCache(function)
            file = IndexDataCacheFile(found.cache_path, name, version)
            self._file = found._cache_file = _CheckedFile(file, name)
            self._index = Path(found.cache_path, f"{name}.nbi")
            self._cache, self.cache_path = found, found.cache_path

    def load_overload(self, *arguments: Any) -> Any:
        # Without an index there is no need to start numba's compiler, which takes a while.
        if self._cache is not None and self._index.exists():
            with suppress(Exception):  # unpickling damaged bytes can raise anything
                passed = self._file.passed
                compiled = self._cache.load_overload(*arguments)
                if self._file.passed > passed:  # or else numba has gone around the checks
                    return compiled
        if not self._may_compile():
            raise NotCompiled
        if self._cache is None:
            _say_compiling("To keep it for later runs, set NUMBA_CACHE_DIR to a writable folder.")
        else:
            _say_compiling("This takes some seconds, and is kept for later runs.")
        return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            self._cache.save_overload(*arguments)

    def flush(self) -> None:
        with suppress(Exception):
            self._file.flush()


@cache
def _say_compiling(advice: str) -> None:
    """Tell a terminal, once in a process, that the search is being compiled."""
    with suppress(AttributeError, OSError, ValueError):  # stderr may be None, or closed
        if sys.stderr.isatty():
            print(f"verified-knn is compiling its search. {advice}", file=sys.stderr, flush=True)


class _CheckedFile:
    """numba's file of entries for the function `name`. `passed` counts those found to be sound."""

    def __init__(self, file: Any, name: str) -> None:
        self._file, self._name, self.passed = file, name, 0

    def flush(self) -> None:
        self._file.flush()

    def load(self, key: Any) -> Any:
        checksum, entry = self._file.load(key) or (None, b"")
        if checksum != hashlib.sha256(entry).digest():
            return None
        name, saved_key, code = pickle.loads(entry)
        if (name, saved_key) != (self._name, key):
            return None
        self.passed += 1
        return code

    def save(self, key: Any, code: Any) -> None:
        from numba.core.serialize import dumps

        entry = dumps((self._name, key, code))
        checked = hashlib.sha256(entry).digest(), entry
        try:
            self._file.save(key, checked)
        except Exception:  # the index is damaged, so start a new one
            self.flush()
            self._file.save(key, checked)
