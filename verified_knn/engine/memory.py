"""Refuse a result that cannot fit, before the operating system kills the process for it."""

import os


def require_memory(size: int, what: str) -> None:
    """Raise MemoryError if `size` bytes are more than the machine has."""
    if not hasattr(
        os, "sysconf"
    ):  # Windows does not overcommit, so numpy's own error comes in time
        return
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if size > total:
        raise MemoryError(
            f"The output is too large for memory: {what} would take {size / 2**30:,.1f} GiB, "
            f"and this machine has {total / 2**30:,.1f} GiB. Pass the queries in smaller batches."
        )
