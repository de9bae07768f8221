"""Refuse a job that cannot fit, before the operating system kills the process for it."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_ROOT = Path("/")
_ALWAYS_FITS = 2**24  # looking up the limits would take longer than a job this small
# For each version of control groups: its folder, its limit, and its counts of what it cannot drop.
_CGROUPS = {
    "": ("sys/fs/cgroup", "memory.max", ("anon", "shmem")),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", ("total_rss", "total_shmem")),
}


def require_memory(size: float, what: str) -> None:
    """Raise MemoryError if this process may not take `size` more bytes."""
    if size > _ALWAYS_FITS and size > (room := memory_left()):
        raise MemoryError(
            f"There is not enough memory: {what} would take {size / 2**30:,.2f} GiB, and this "
            f"process has {max(room, 0) / 2**30:,.2f} GiB left. Work on fewer rows at a time."
        )


def memory_left() -> float:
    """Return the bytes that the machine, the container and `ulimit -v` still allow.

    Memory that only caches files is free. What other processes hold is not, and nor is swap.
    """
    import psutil  # here, because loading it would slow every start

    rooms: list[int] = [psutil.virtual_memory().available, *_rooms_in_cgroups()]
    if sys.platform != "win32":
        import resource

        if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            rooms.append(limit - psutil.Process().memory_info().vms)
    return min(rooms)


def _rooms_in_cgroups() -> Iterator[int]:
    """Yield the bytes left under the limit of this process's control group and its parents."""
    for line in _lines(_ROOT / "proc/self/cgroup"):
        _, controller, path = line.split(":", 2)
        if controller in _CGROUPS:
            mount, limit_file, held = _CGROUPS[controller]
            group = Path(path.lstrip("/"))
            for folder in (_ROOT / mount / each for each in (group, *group.parents)):
                for limit in filter(str.isdigit, _lines(folder / limit_file)):
                    counts = map(str.split, _lines(folder / "memory.stat"))
                    yield int(limit) - sum(int(size) for name, size in counts if name in held)


def _lines(path: Path) -> list[str]:
    with suppress(OSError):
        return path.read_text(errors="replace").splitlines()
    return []
