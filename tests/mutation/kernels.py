"""Compile only the kernels that a mutant changes.

The engine renews all its kernels when any source changes, which would make each mutant take
several times as long. A kernel that is wrongly reused can only make a mutant survive.
"""

from numba.core import caching


def pin_cache_key(checkout):
    """Make the engine in this scratch copy name its cached kernels alike, whatever its sources."""
    file, call = checkout / "verified_knn/_runtime/jit.py", "_sources_hash(layer),"
    source = file.read_text()
    if source.count(call) != 1:
        raise SystemExit(f"{file.name} should take the cache's key from `{call}` in one place.")
    file.write_text(source.replace(call, '"original",'))


def reuse_kernels(renewed=None):
    """Call before the engine is imported. Without `renewed`, fill the cache from the original."""

    class Cache(caching.FunctionCache):
        def __init__(self, function):
            super().__init__(function)
            self._is_renewed = function.__name__ in (renewed or ())

        def load_overload(self, *arguments):
            return None if self._is_renewed else super().load_overload(*arguments)

        def save_overload(self, *arguments):
            if renewed is None:
                super().save_overload(*arguments)

    caching.FunctionCache = Cache
