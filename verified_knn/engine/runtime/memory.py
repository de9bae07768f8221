"""Refuse a job that cannot fit, before the operating system kills the process for it."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_ROOT = Path("/")
_ALWAYS_FITS = 2**24  # looking up the limits would take longer than a job this small
# For each version of control groups: its folder, its limit, and its count of what it cannot drop.
_CGROUPS = {
    "": ("sys/fs/cgroup", "memory.max", "anon"),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss"),
}


def require_memory(size: float, what: str) -> None:
    """Raise MemoryError if this process may not take `size` more bytes."""
    if size > _ALWAYS_FITS and size > (room := memory_left()):
        raise MemoryError(
            f"There is not enough memory: {what} would take {size / 2**30:,.2f} GiB, and this "
            f"process has {max(room, 0) / 2**30:,.2f} GiB left. Work on fewer rows at a time."
        )


def memory_left() -> float:
    """The bytes that the machine, the container and `ulimit -v` still allow. Swap is left out."""
    if not hasattr(os, "sysconf"):  # Windows does not overcommit, so numpy's error comes in time
        return math.inf
    import resource

    used = _numbers(_ROOT / "proc/self/status")  # in KiB
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    rooms = [physical - 1024 * used.get("RssAnon", 0), *_rooms_in_cgroups()]
    if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        rooms.append(limit - 1024 * used.get("VmSize", 0))
    return min(rooms)


def _rooms_in_cgroups() -> Iterator[int]:
    """What is left under the limit of this process's control group, and of each one above it."""
    for line in _lines(_ROOT / "proc/self/cgroup"):
        _, controller, path = line.split(":", 2)
        if controller in _CGROUPS:
            mount, limit_file, usage = _CGROUPS[controller]
            group = Path(path.lstrip("/"))
            for folder in (_ROOT / mount / each for each in (group, *group.parents)):
                for limit in filter(str.isdigit, _lines(folder / limit_file)):
                    yield int(limit) - _numbers(folder / "memory.stat").get(usage, 0)


def _numbers(path: Path) -> dict[str, int]:
    """The lines of the form `name 123` or `name: 123 kB`."""
    rows = (line.replace(":", " ").split() for line in _lines(path))
    return {row[0]: int(row[1]) for row in rows if len(row) > 1 and row[1].isdigit()}


def _lines(path: Path) -> list[str]:
    with suppress(OSError):
        return path.read_text(errors="replace").splitlines()
    return []
