"""Make a failing case small enough to read.

Hypothesis would shrink the seed of a case's values, which tells nothing. This takes rows, columns
and digits out of the case itself.
"""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from attrs import evolve

from verified_knn.conformance.cases import Case
from verified_knn.conformance.tiers import Array

MAX_CELLS_TO_SIMPLIFY = 100
MAX_RUNS = 48  # a case that needs its many rows would fail each trial of leaving out a few


def shrink(case: Case, still_fails: Callable[[Case], bool], is_spent: Callable[[], bool]) -> None:
    """Offer ever simpler cases to `still_fails`, until none fails or `is_spent()`.

    The caller keeps the last case that failed.
    """
    start = None
    while case is not start:
        start = case
        for step in _STEPS:
            case = _apply(step, case, still_fails, is_spent)


def _apply(
    step: Callable[[Case], Iterator[Case]],
    case: Case,
    still_fails: Callable[[Case], bool],
    is_spent: Callable[[], bool],
) -> Case:
    tried = 0  # after a success, go on from the same place: what came before has just failed
    while True:
        for candidate in islice(step(case), tried, None):
            if is_spent():
                return case
            if still_fails(candidate):
                case = candidate
                break
            tried += 1
        else:
            return case


def _subsets(n: int) -> Iterator[Array]:
    """Yield proper subsets of `range(n)`, smallest first: short prefixes, then all but one run."""
    sizes = [2**power for power in range((n - 1).bit_length())]
    yield from (np.arange(size) for size in sizes)
    for size in reversed(sizes):
        if n > MAX_RUNS * size:
            return
        yield from (np.delete(np.arange(n), slice(i, i + size)) for i in range(0, n, size))


def _fewer_queries(case: Case) -> Iterator[Case]:
    return (evolve(case, Q=case.Q[kept]) for kept in _subsets(len(case.Q)))


def _fewer_rows(case: Case) -> Iterator[Case]:
    steps = [2**power for power in range(case.K.bit_length())]
    for K in sorted({*range(1, 8), *steps, *(case.K - step for step in steps)}):
        if 0 < K < case.K:
            yield evolve(case, K=K)
    for kept in _subsets(len(case.X)):
        # The rows that go may have been among the K nearest, or beyond them.
        removed = len(case.X) - len(kept)
        for K in sorted({max(case.K - removed, 1), min(case.K, len(kept))}):
            yield evolve(case, X=case.X[kept], y=case.y[kept], K=K)


def _fewer_columns(case: Case) -> Iterator[Case]:
    for kept in _subsets(case.X.shape[1]):
        yield evolve(case, X=case.X[:, kept], Q=case.Q[:, kept])


def _lower_labels(case: Case) -> Iterator[Case]:
    labels, ranks = np.unique(case.y, return_inverse=True)
    if labels[-1] >= len(labels):
        yield evolve(case, y=ranks)
    for label in labels[:MAX_RUNS]:
        lower = range(min(label, 10))
        yield from (evolve(case, y=np.where(case.y == label, low, case.y)) for low in lower)


def _simpler_values(case: Case) -> Iterator[Case]:
    for simpler in (np.zeros_like, _whole):
        X, Q = simpler(case.X), simpler(case.Q)
        if not (np.array_equal(X, case.X) and np.array_equal(Q, case.Q)):
            yield evolve(case, X=X, Q=Q)
        if case.X.size + case.Q.size <= MAX_CELLS_TO_SIMPLIFY:
            yield from (evolve(case, Q=changed) for changed in _one_cell_at_a_time(case.Q, Q))
            yield from (evolve(case, X=changed) for changed in _one_cell_at_a_time(case.X, X))


def _zero_columns(case: Case) -> Iterator[Case]:
    """Yield the case with some columns zeroed, for a fault that needs the width but few values."""
    for kept in _subsets(case.X.shape[1]):
        X, Q = np.zeros_like(case.X), np.zeros_like(case.Q)
        X[:, kept], Q[:, kept] = case.X[:, kept], case.Q[:, kept]
        if not (np.array_equal(X, case.X) and np.array_equal(Q, case.Q)):
            yield evolve(case, X=X, Q=Q)


def _whole(values: Array) -> Array:
    return np.trunc(values) if values.dtype.kind == "f" else values


def _one_cell_at_a_time(values: Array, simpler: Array) -> Iterator[Array]:
    for row, column in np.argwhere(values != simpler):
        changed = values.copy()
        changed[row, column] = simpler[row, column]
        yield changed


_STEPS = _fewer_queries, _fewer_rows, _fewer_columns, _zero_columns, _lower_labels, _simpler_values
