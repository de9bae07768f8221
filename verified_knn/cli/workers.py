"""Spreading an audit's rows over processes, or over a Dask cluster, with joblib."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from joblib import Parallel, delayed, parallel_config

from verified_knn.cli.errors import InputError
from verified_knn.cli.terminal import progress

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
    activity: str, job: Callable[[Any], Result], items: Sequence[Any]
) -> dict[int, Result]:
    """Each item's result by its position: all of them, or those finished before Ctrl-C."""
    finished: dict[int, Result] = {}
    tasks = (delayed(_numbered)(job, position, item) for position, item in enumerate(items))
    try:
        with (
            progress(activity) as report,
            closing(Parallel(return_as="generator_unordered")(tasks)) as results,
        ):
            report(0, len(items))
            for position, result in results:
                finished[position] = result
                report(len(finished), len(items))
    except KeyboardInterrupt:
        if not finished:
            raise
    return finished


def _numbered(job: Callable[[Any], Result], position: int, item: Any) -> tuple[int, Result]:
    return position, job(item)
