"""Work on batches of queries, wherever joblib's current backend runs it."""

from collections.abc import Callable, Generator, Iterable
from typing import TypeVar

from joblib import Parallel, delayed

Part = TypeVar("Part")
Result = TypeVar("Result")


def as_finished(
    job: Callable[[Part], Result], batches: Iterable[Part], n_jobs: int | None = None
) -> Generator[tuple[int, Result], None, None]:
    """Yield each batch's position and result as it finishes. Closing this stops the workers."""
    tasks = (delayed(_numbered)(job, position, batch) for position, batch in enumerate(batches))
    try:
        # Arrays stay writable, since a read-only one would be compiled for again.
        parallel = Parallel(n_jobs, return_as="generator_unordered", max_nbytes=None)
    except ValueError:  # the "multiprocessing" backend gives its results only all at once
        parallel = Parallel(n_jobs, max_nbytes=None)
    yield from parallel(tasks)


def _numbered(job: Callable[[Part], Result], position: int, batch: Part) -> tuple[int, Result]:
    return position, job(batch)
