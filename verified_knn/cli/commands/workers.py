"""Spreading an audit's rows over processes with joblib, or over a Dask cluster."""

from collections.abc import Callable, Generator, Iterator, Sequence, Sized
from contextlib import closing, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from joblib import parallel_config

from verified_knn.cli.errors import InputError
from verified_knn.cli.terminal import note, progress
from verified_knn.robustness.parallel import as_finished

Batch = TypeVar("Batch", bound=Sized)
Result = TypeVar("Result")

_client: ContextVar[Any] = ContextVar("client", default=None)  # of Dask, within `workers`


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
            note(f"The Dask cluster at {dask_address} has no workers yet. Waiting for one.")
        before = _client.set(client)
        try:
            yield
        finally:
            _client.reset(before)


def until_interrupted(
    activity: str, job: Callable[[Batch], Result], batches: Sequence[Batch]
) -> tuple[dict[int, Result], BaseException | None]:
    """Each finished batch's result by its position, in order, and what cut the work short."""
    finished: dict[int, Result] = {}
    interruption, done, total = None, 0, sum(map(len, batches))
    spread = as_finished if _client.get() is None else _as_finished_on_cluster
    try:
        with progress(activity) as report, closing(spread(job, batches)) as results:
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


def _as_finished_on_cluster(
    job: Callable[[Batch], Result], batches: Sequence[Batch]
) -> Generator[tuple[int, Result], None, None]:
    """Yield each batch's position and result, as soon as a worker has finished it.

    All are submitted at once, since an adaptive cluster grows with the work that waits. joblib
    would submit a few at a time, and none to a cluster that has only one thread so far.
    """
    from distributed import as_completed
    from distributed.scheduler import NoWorkerError

    client = _client.get()
    futures = client.map(job, batches, pure=False)
    positions = {future: position for position, future in enumerate(futures)}
    try:
        for future in as_completed(futures):  # type: ignore[no-untyped-call]
            yield positions[future], future.result()
    except NoWorkerError:  # the scheduler has a `no-workers-timeout`
        raise InputError(
            f"The Dask cluster at {client.scheduler.address} has no workers. Start some."
        ) from None
