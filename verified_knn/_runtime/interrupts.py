"""Let Ctrl-C stop a search that runs on several threads.

Python interrupts only the main thread, and only between kernels. So kernels return often, and the
other threads then look whether their caller has given up.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

# The coordinates that one call of a kernel may compare, which takes well under a second.
WORK_A_CALL = 2**29


class _Worker(threading.local):
    over: threading.Event | None = None


_worker = _Worker()


@contextmanager
def thread_map(threads: int) -> Iterator[Callable[[Callable[[Any], object], list[Any]], object]]:
    """Give a function that calls a job on each of some items, on so many threads.

    A pool that lives for one call leaves no thread or lock behind for a fork to inherit.
    """
    if threads == 1:
        yield lambda job, items: list(map(job, items))
        return
    over, context = threading.Event(), copy_context()
    with ThreadPoolExecutor(threads, initializer=setattr, initargs=(_worker, "over", over)) as pool:
        try:
            yield lambda job, items: list(pool.map(lambda it: context.copy().run(job, it), items))
        finally:
            over.set()


def stop_if_abandoned() -> None:
    if _worker.over is not None and _worker.over.is_set():
        raise CancelledError
