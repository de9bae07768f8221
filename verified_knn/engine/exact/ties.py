"""The tie-breaker: finish the lists that the estimates left open, on the values as stored.

A run of candidates that the estimates cannot order is split around a *pivot* into the nearer, the
tied and the farther, as in quicksort. So a mass of ties takes one comparison for each, and the
parts beyond the K-th are never sorted.
"""

from typing import NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn._runtime.interrupts import WORK_A_CALL, stop_if_abandoned
from verified_knn._runtime.jit import inline, kernel
from verified_knn._runtime.simd import WIDTH
from verified_knn.engine.exact.compare import (
    ARITHMETICS,
    CREDIT,
    LOADED,
    PIVOT,
    QUERY,
    ROW,
    SIZE,
    Arithmetic,
    Operands,
    are_copies,
    read_operand,
)
from verified_knn.engine.exact.difference import MOST_LEADS
from verified_knn.engine.exact.sort import (
    ABOVE,
    BELOW,
    ERROR,
    EVERY,
    LENGTHS,
    OPEN,
    ORDER,
    Block,
    clear_gap,
)
from verified_knn.engine.metrics import Metric
from verified_knn.engine.table.stored import Stored, fetch_point, read_query

_SAMPLED = 16  # the nearest of one candidate in this many for each wanted one is a low pivot
_FEWEST_TO_THIN = 32
_DEEPEST = 2 * 128  # the ends of the runs that wait; each is at most half of the one before it


class Effort(NamedTuple):
    """What the tie-breaker is to do.

    Attributes:
        wanted: How many of each list to put in their places.
        has_estimates: Whether the lists have been sorted by estimates.
        may_give_up: Whether to leave a list open where estimating it would be quicker.
        with_lengths: Whether to round the lengths of the wanted ones too.
    """

    wanted: int
    has_estimates: bool
    may_give_up: bool
    with_lengths: bool


def break_ties(
    metric: Metric, points: Stored, queries: Stored, effort: Effort, chosen: Ints, block: Block
) -> None:
    """Put the chosen lists in their exact order, and clear `OPEN` for those that are finished."""
    operands, facts = Operands.of(metric, points, queries), block.ranking.facts
    job = ARITHMETICS[metric.layout], operands, points, queries, effort, block
    scratch = np.empty(_DEEPEST, np.int64), np.empty(MOST_LEADS + 2 * WIDTH, np.int64)
    step = WORK_A_CALL // (8 * block.ranking.scratch.shape[1] * operands.buffers.shape[2]) + 1
    for start in range(0, len(chosen), step):
        stop_if_abandoned()
        some = chosen[start : start + step]
        if len(unordered := some[facts[some, OPEN] >= ORDER]):
            _order(*job, unordered, *scratch)
        if len(unmeasured := some[facts[some, OPEN] == LENGTHS]):
            _measure(*job, unmeasured)


@kernel
def _order(
    arithmetic: Arithmetic,
    operands: Operands,
    points: Stored,
    queries: Stored,
    effort: Effort,
    block: Block,
    chosen: Ints,
    waiting: Ints,
    leads: Ints,
) -> None:
    """Put the wanted candidates of each chosen list in order, unless its credit runs out."""
    ids, candidates, (estimates, order, is_tied, facts, _) = block
    state, listed = operands.state, candidates.points
    for i in chosen:
        query, start, stop, error = ids[i], candidates.starts[i], candidates.starts[i + 1], 0.0
        last = min(stop, start + effort.wanted)
        for place in range(start, stop):
            is_tied[place] = False
        for place in range(start, stop):
            if effort.has_estimates:
                error = max(error, estimates[ERROR, place])
            else:
                order[place] = place
        state[SIZE] = read_query(queries, query, 0, operands.buffers[QUERY])
        state[CREDIT], state[LOADED] = 2 * state[SIZE] if effort.may_give_up else EVERY, -1
        low = high = done = start
        depth = 0
        while state[CREDIT] >= 0:
            if high - low > 1 and low < last:
                run, needed = order[low:high], min(last, high) - low
                pair = points, listed, queries, query
                nearer, farther = _split(
                    arithmetic, operands, pair, effort, estimates, run, needed, leads
                )
                for place in range(low + nearer + 1, low + farther):
                    is_tied[place] = True
                # The smaller side goes first, so that few wait.
                if nearer < high - low - farther:
                    waiting[depth], waiting[depth + 1], high = low + farther, high, low + nearer
                else:
                    waiting[depth], waiting[depth + 1], low = low, low + nearer, low + farther
                depth += 2
            elif depth:
                depth -= 2
                low, high = waiting[depth], waiting[depth + 1]
            elif done < last:
                low, high = done, stop
                if effort.has_estimates:
                    high = _end_of_run(estimates, order, done, stop, error)
                done = high
            else:
                facts[i, OPEN] = LENGTHS * effort.with_lengths
                break
        for place in range(start, start if effort.has_estimates else last):
            estimates[ABOVE, order[place]] = np.nan


@inline
def _end_of_run(estimates: Floats, order: Ints, start: int, stop: int, error: float) -> int:
    """Return the next place before which the gap is clear, even by the list's largest `error`."""
    for place in range(start + 1, stop):
        if clear_gap(estimates, order[place], order[place - 1], error) > 0:
            return place
    return stop


@inline
def _split(
    arithmetic: Arithmetic,
    operands: Operands,
    pair: tuple[Stored, Ints, Stored, int],
    effort: Effort,
    estimates: Floats,
    run: Ints,
    needed: int,
    leads: Ints,
) -> tuple[int, int]:
    """Split a run around a pivot, and return where its ties begin and end. Stop if out of credit.

    A first pass over a sample finds a pivot that not many more than `needed` are nearer than.
    """
    (points, listed, queries, query), state, buffers = pair, operands.state, operands.buffers
    pivot, stride = run[((run[0] + len(run)) * 0x9E3779B1 >> 8) % len(run)], _SAMPLED * needed
    nearer = farther = 0
    for is_sampling in True, False:
        nearer, at, farther = 0, stride * is_sampling, len(run)
        may_thin = not is_sampling and len(points.starts) == 0 and len(run) >= _FEWEST_TO_THIN
        while at < farther and state[CREDIT] >= 0:
            item, side = run[at], np.nan
            if not may_thin and (item == pivot or effort.has_estimates):
                side = 0.0 if item == pivot else clear_gap(estimates, item, pivot, 0.0)
            if np.isnan(side):
                for buffer in range(PIVOT if state[LOADED] != pivot else ROW, -1, -1):
                    point = listed[pivot if buffer else item]
                    read_operand(operands, points, point, queries, query, buffer)
                state[LOADED] = pivot
                fetch_point(points, listed[run[min(at + 1, farther - 1)]])
                if may_thin:
                    farther, may_thin = arithmetic.thin(operands, points, listed, run, leads), False
                    continue
                state[CREDIT] += state[SIZE] // 16 + 6
                is_copy = are_copies(buffers[ROW], buffers[PIVOT], state[SIZE])
                side = 0.0 if is_copy else arithmetic.compare(operands)
            if is_sampling:
                pivot, at = item if side < 0 else pivot, at + stride
            elif side > 0:
                farther -= 1
                run[at], run[farther] = run[farther], item
            else:
                if side < 0:
                    run[at], run[nearer], nearer = run[nearer], item, nearer + 1
                at += 1
    return nearer, farther


@kernel
def _measure(
    arithmetic: Arithmetic,
    operands: Operands,
    points: Stored,
    queries: Stored,
    effort: Effort,
    block: Block,
    chosen: Ints,
) -> None:
    """Round the wanted lengths of each chosen list that the estimates left unknown."""
    ids, candidates, (estimates, order, is_tied, facts, _) = block
    for i in chosen:
        query, start = ids[i], candidates.starts[i]
        operands.state[SIZE] = read_query(queries, query, 0, operands.buffers[QUERY])
        facts[i, OPEN] = 0
        for place in range(start, min(candidates.starts[i + 1], start + effort.wanted)):
            at, before = order[place], order[max(place - 1, start)]
            if not np.isnan(estimates[ABOVE, at]):
                continue
            if place > start and is_tied[place]:
                below, above = estimates[BELOW, before], estimates[ABOVE, before]
            else:
                read_operand(operands, points, candidates.points[at], queries, query, ROW)
                below, above = arithmetic.measure(operands)
            estimates[BELOW, at], estimates[ABOVE, at] = below, above
