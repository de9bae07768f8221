"""Compile only the kernels that a mutant changes.

The engine renews all its kernels when any source changes, which would make each mutant take
several times as long. A kernel that is wrongly reused can only make a mutant survive.
"""

from numba.core import caching


def reuse_kernels(renewed=None):
    """Call before the engine is imported. Without `renewed`, fill the cache from the original."""

    class Cache(caching.FunctionCache):
        def __init__(self, function):
            function.__qualname__ = function.__name__  # without the hash of the sources
            super().__init__(function)
            self._cache_file._source_stamp = "the original"
            self._is_renewed = function.__name__ in (renewed or ())

        def load_overload(self, *arguments):
            return None if self._is_renewed else super().load_overload(*arguments)

        def save_overload(self, *arguments):
            if renewed is None:
                super().save_overload(*arguments)

    caching.FunctionCache = Cache
