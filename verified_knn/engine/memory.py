"""Refuse a result that cannot fit, before the operating system kills the process for it."""

import math
import os

# Windows has no sysconf, and does not overcommit, so there numpy's own error comes in time.
MEMORY = (
    os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else math.inf
)


def require_memory(size: int, what: str) -> None:
    """Raise MemoryError if `size` bytes are more than the machine has."""
    if size > MEMORY:
        raise MemoryError(
            f"The output is too large for memory: {what} would take {size / 2**30:,.1f} GiB, "
            f"and this machine has {MEMORY / 2**30:,.1f} GiB. Work in smaller batches."
        )
