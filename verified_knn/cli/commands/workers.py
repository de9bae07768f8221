"""Spreading an audit's rows over processes, or over a Dask cluster, with joblib."""

from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import closing, contextmanager
from typing import TypeVar

from joblib import parallel_config

from verified_knn.cli.errors import InputError
from verified_knn.cli.terminal import progress
from verified_knn.robustness.parallel import as_finished

Batch = TypeVar("Batch", bound=Sized)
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
    activity: str, job: Callable[[Batch], Result], batches: Sequence[Batch]
) -> tuple[dict[int, Result], BaseException | None]:
    """Each finished batch's result by its position, in order, and what cut the work short."""
    finished: dict[int, Result] = {}
    interruption, done, total = None, 0, sum(map(len, batches))
    try:
        with (
            progress(activity) as report,
            closing(as_finished(job, batches)) as results,
        ):
            report(0, total)
            for position, result in results:
                finished[position] = result
                done += len(batches[position])
                report(done, total)
    except (KeyboardInterrupt, Exception) as error:  # a lost worker must not cost hours of work
        if not finished:
            raise
        # Ctrl-C in compiled code arrives as the cause of a SystemError.
        interruption = error.__cause__ if isinstance(error.__cause__, KeyboardInterrupt) else error
    return {position: finished[position] for position in sorted(finished)}, interruption
