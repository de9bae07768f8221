"""Spreading an audit's rows over processes, or over a Dask cluster, with joblib."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import TypeVar

from joblib import parallel_config

from verified_knn.cli.errors import InputError
from verified_knn.cli.terminal import progress
from verified_knn.robustness.parallel import as_finished

Batch = TypeVar("Batch")
Result = TypeVar("Result")


@contextmanager
def workers(jobs: int, dask_address: str | None) -> Iterator[None]:
    """Choose where `until_interrupted` does its work."""
    if dask_address is None:
        with parallel_config(n_jobs=jobs):
            yield
        return

    from distributed import Client

    try:
        client = Client(dask_address)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {dask_address}: {error}") from None
    with client:
        if not client.nthreads():  # type: ignore[no-untyped-call]
            raise InputError(f"The Dask cluster at {dask_address} has no workers. Start some.")
        with parallel_config(backend="dask", n_jobs=-1):
            yield


def until_interrupted(
    activity: str, job: Callable[[Batch], Result], batches: Iterable[Batch], count: int
) -> tuple[dict[int, Result], BaseException | None]:
    """Each finished batch's result by its position, in order, and what cut the work short."""
    finished: dict[int, Result] = {}
    interruption = None
    try:
        with (
            progress(activity) as report,
            closing(as_finished(job, batches)) as results,
        ):
            report(0, count)
            for position, result in results:
                finished[position] = result
                report(len(finished), count)
    except (KeyboardInterrupt, Exception) as error:  # a lost worker must not cost hours of work
        if not finished:
            raise
        # Ctrl-C in compiled code arrives as the cause of a SystemError.
        interruption = error.__cause__ if isinstance(error.__cause__, KeyboardInterrupt) else error
    return {position: finished[position] for position in sorted(finished)}, interruption
