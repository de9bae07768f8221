"""What a filter is asked, and the candidates that it lists for a block of queries.

A filter holds *points*: each stands for one row, or for a group of rows that tie for every query.
It computes scores in floating point, and must list every living point whose score is within the
query's *bound*. In a K-nearest search the bound follows the K-th best score, widened by the
rounding error. In a radius search it stays where it began.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from verified_knn._runtime.arrays import Array, Floats, Ints, SmallInts
from verified_knn._runtime.jit import inline, step
from verified_knn._runtime.simd import (
    WIDTH,
    first_bit,
    loader,
    maximum,
    minimum,
    shift_in,
    splat_like,
    store,
)

UNBOUNDED = float(np.finfo(np.float64).max)  # finite, so that an infinite score is always out
OVERFLOWED = -1.0  # the bound of a query whose list overflowed: nothing more gets in
BOUND, FLOOR, SURE = range(3)  # the columns of `Request.limits`
RUN = 64  # the most points offered at a time, one for each bit of a mask
_FEW = 16  # up to this K the best scores are kept sorted in one vector; above it, in a heap
_load_few = loader(_FEW)


class Request(NamedTuple):
    """What a filter is asked to list.

    Attributes:
        wanted: K, or 0 in a radius search. The bound falls to `margin * K-th score + FLOOR`.
        limits: (queries, 3), or (1, 3) for them all. Points below `SURE` are only counted.
        sizes: The mask: how many living rows each point stands for. Empty if each has one.
        room: The most points that one query may list.
        by_row: The scores are exact whole numbers, and a point that ties with the K-th may be left
            out if K points that are no farther have earlier rows.
    """

    wanted: int
    margin: float
    limits: Floats
    sizes: SmallInts
    room: int
    by_row: bool = False


class Candidates(NamedTuple):
    """A block's lists: query i has `points[starts[i]:starts[i + 1]]`, with their `scores`."""

    starts: Ints
    points: Ints
    scores: Floats
    bounds: Floats  # each query's last one
    passed: Ints  # how many rows scored below `SURE`
    scratch: Floats  # the scores of a run of points, and then the K best so far

    @classmethod
    def with_room(cls, queries: int, room: int, wanted: int = 0) -> "Candidates":
        memory = np.empty((2, queries * room + WIDTH))  # the allocator reuses one piece, not two
        starts, passed = np.zeros(queries + 1, np.int64), np.zeros(queries, np.int64)
        scratch = np.empty(RUN + max(wanted, _FEW))
        return cls(starts, memory[0].view(np.int64), memory[1], np.empty(queries), passed, scratch)


class Filter(Protocol):
    """Finds the candidates for the exact stage."""

    block_size: int  # how many queries it likes to get at a time
    spare_room: int  # in a query's first list, beyond four times K

    def collect(self, queries: Any, ids: Ints, request: Request, out: Candidates) -> object:
        """List the candidates of the queries with these ids."""


def run_trial(search: Filter, queries: Floats, wanted: int, room: int) -> tuple[Any, Candidates]:
    """Run a filter with no margin and no mask. Return what `collect` returns, and its lists."""
    request = Request(wanted, 1.0, np.array([[UNBOUNDED, 0, 0]]), np.empty(0, np.int32), room)
    out = Candidates.with_room(len(queries), room, wanted)
    return search.collect(queries, np.arange(len(queries)), request, out), out


@inline
def limit_of(request: Request, query: int, column: int) -> float:
    return float(request.limits[query if len(request.limits) > 1 else 0, column])


@inline
def size_of(request: Request, point: int) -> int:
    return int(request.sizes[point]) if len(request.sizes) else 1


@inline
def open_list(request: Request, query: int, out: Candidates, i: int) -> None:
    """Begin list i, for a filter that takes one query after another."""
    out.starts[i + 1], out.passed[i] = out.starts[i], 0
    out.bounds[i] = limit_of(request, query, BOUND)
    for at in range(RUN, len(out.scratch)):
        out.scratch[at] = np.inf


@inline
def offer(request: Request, query: int, out: Candidates, i: int, mask: int, first: int) -> None:
    """Offer list i the point `first + j`, with the score `out.scratch[j]`, for each bit j."""
    if len(request.sizes) or request.wanted == 0:
        mask = _living_in_doubt(request, query, out, i, mask, first)
    if request.wanted > 0:
        tighten(request, query, out, i, mask, first)
    room = request.room - RUN
    if out.starts[i + 1] - out.starts[i] > room:
        close_list(out, i)
        if out.starts[i + 1] - out.starts[i] > room // 2:
            out.bounds[i], out.starts[i + 1] = OVERFLOWED, out.starts[i]
    bound, end = out.bounds[i], out.starts[i + 1]
    while mask:
        j = first_bit(mask)
        mask &= mask - 1
        out.scores[end], out.points[end] = out.scratch[j], first + j
        end += out.scratch[j] <= bound
    out.starts[i + 1] = end


@inline
def tighten(request: Request, query: int, out: Candidates, i: int, mask: int, first: int) -> None:
    """Lower bound i as `offer` would, and list nothing."""
    kth = _kth_best(request, out.scratch, mask, first)
    out.bounds[i] = min(out.bounds[i], request.margin * kth + limit_of(request, query, FLOOR))


@inline
def close_list(out: Candidates, i: int) -> None:
    """Drop from list i the points that its bound has passed."""
    out.starts[i + 1] = move_within(out, out.starts[i], out.starts[i + 1], out.starts[i], i)


@inline
def move_within(out: Candidates, start: int, stop: int, to: int, i: int) -> int:
    """Move these entries down to `to`, if they are within bound i. Returns their new end."""
    bound = out.bounds[i]
    for at in range(start, stop):
        score = out.scores[at]
        out.scores[to], out.points[to] = score, out.points[at]
        to += score <= bound
    return to


@inline
def first_bits(size: int) -> int:
    """Return a mask of the lowest `size` bits, for a size from 1 to 64."""
    return ~(-2 << (size - 1))


@inline
def _living_in_doubt(
    request: Request, query: int, out: Candidates, i: int, mask: int, first: int
) -> int:
    """Count the rows that are surely within the radius, and return the mask of the other living."""
    sure, doubtful, passed = limit_of(request, query, SURE), 0, 0
    while mask:
        j = first_bit(mask)
        mask &= mask - 1
        size = size_of(request, first + j)
        passed += size * (out.scratch[j] < sure)
        doubtful |= ((out.scratch[j] >= sure) & (size > 0)) << j
    out.passed[i] += passed
    return doubtful


@inline
def _kth_best(request: Request, scratch: Floats, mask: int, first: int) -> float:
    """Add the scores of a run to the K best, once for each row, and return the K-th."""
    best = _load_few(scratch, RUN)
    while mask:
        j = first_bit(mask)
        mask &= mask - 1
        for _ in range(min(size_of(request, first + j), request.wanted)):
            if request.wanted <= _FEW:  # inserts into a sorted vector without a branch
                best = maximum(shift_in(best, 0.0), minimum(best, splat_like(best, scratch[j])))
            elif scratch[j] < scratch[RUN]:
                replace_highest(scratch[RUN:], request.wanted, scratch[j])
            else:
                break
    if request.wanted > _FEW:
        return float(scratch[RUN])
    store(scratch, RUN, best)
    return float(scratch[RUN + request.wanted - 1])


@step
def replace_highest(heap: Array, size: int, value: float) -> None:
    """Put a value in place of the highest in a heap, which is the first `size` items."""
    at, child = 0, 1
    while child < size:
        if child + 1 < size:
            child += int(heap[child + 1] > heap[child])
        if heap[child] <= value:
            break
        heap[at], at, child = heap[child], child, 2 * child + 1
    heap[at] = value
