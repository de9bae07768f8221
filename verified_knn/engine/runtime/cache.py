"""numba's cache of compiled code, made safe to share, to fill up and to damage.

numba runs whatever machine code it reads back, and two processes that save at once can leave one's
code under the other's key. So each entry here carries its own key and a checksum.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from numba.core.caching import FunctionCache, NullCache
from numba.core.serialize import dumps


class CheckedCache(FunctionCache):
    """An entry that cannot be read is compiled again, and one that cannot be saved is let go."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file: Any = _CheckedFile(self._cache_file)

    def load_overload(self, signature: Any, context: Any) -> Any:
        compiled = super().load_overload(signature, context)
        if compiled is None:
            _say_compiling("This takes some seconds, and is kept for later runs.")
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


class NoCache(NullCache):
    """For where no folder is writable, so that each process compiles for itself."""

    def load_overload(self, signature: Any, context: Any) -> None:
        _say_compiling("To keep it for later runs, set NUMBA_CACHE_DIR to a writable folder.")


@cache
def _say_compiling(advice: str) -> None:
    """Once in a process, and only to a terminal."""
    with suppress(AttributeError, OSError, ValueError):  # stderr may be None, or closed
        if sys.stderr.isatty():
            print(f"verified-knn is compiling its search. {advice}", file=sys.stderr, flush=True)


class _CheckedFile:
    def __init__(self, file: Any) -> None:
        self._file = file

    def flush(self) -> None:
        self._file.flush()

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # unpickling damaged bytes can raise anything
            checksum, entry = self._file.load(key)
            if checksum == hashlib.sha256(entry).digest():
                saved_key, code = pickle.loads(entry)
                return code if saved_key == key else None
        return None

    def save(self, key: Any, code: Any) -> None:
        entry = dumps((key, code))
        checked = hashlib.sha256(entry).digest(), entry
        try:
            self._file.save(key, checked)
        except Exception:  # the index is damaged, so start a new one
            self.flush()
            self._file.save(key, checked)
