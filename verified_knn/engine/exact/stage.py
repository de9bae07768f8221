"""The exact stage: from the candidates of a block of queries to their rows, in the true order.

Kernels estimate the scores (estimate.py), sort by them (sort.py) and break the ties (ties.py).
Python's integers (integers.py) take any list that has a value which the kernels cannot hold, or
that needs a kernel which is not yet worth compiling.
"""

from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Bools, Ints
from verified_knn._runtime.cache import NotCompiled
from verified_knn._runtime.interrupts import stop_if_abandoned
from verified_knn._runtime.jit import Budget, compiles
from verified_knn.engine.exact.estimate import estimate, with_factors
from verified_knn.engine.exact.integers import exact_scores, round_both_ways
from verified_knn.engine.exact.sort import (
    ABOVE,
    BELOW,
    ERROR,
    EVERY,
    HIGH,
    LOW,
    NO_OUTPUT,
    OPEN,
    ORDER,
    Block,
    Output,
    sort_by_estimates,
    write_lists,
)
from verified_knn.engine.exact.ties import Effort, break_ties
from verified_knn.engine.filters.candidates import UNBOUNDED, Candidates
from verified_knn.engine.filters.groups import Groups
from verified_knn.engine.metrics import GapMetric, Metric
from verified_knn.engine.table.rows import Rows, SparseRows, as_sparse
from verified_knn.engine.table.stored import Stored, store_rows

_BUDGET = Budget(2.0)
_SECONDS_A_CELL = 2e-7  # in Python's integers
_WIDE = 16  # columns, from which on estimating the candidates costs more than sorting them twice


class Pairs(NamedTuple):
    """The rows and the queries of one call, as the exact stage takes them.

    Attributes:
        rows: Gives the rows, which `groups` names. With `queries`, they are for Python's integers.
        stored: The points and the queries for kernels, if kernels are to be used.
        scale: See `estimate`.
        unfit: The rows and the queries that `stored` does not hold exactly, if there are any.
        accuracy: If the filter's scores are near the true ones: its margin and its floor.
        are_whole: Whether its scores are the true ones, as long as they are below 2**53. Jaccard's
            always are, so it has no estimate and no tie-breaker.
    """

    metric: Metric
    groups: Groups
    rows: Callable[[], Rows]
    queries: Rows
    stored: tuple[Stored, Stored] | None
    scale: float | None = None
    unfit: tuple[Bools | None, Bools | None] = None, None
    accuracy: tuple[float, float] | None = None
    are_whole: bool = False


def rank(
    pairs: Pairs, block: Block, wanted: int, with_lengths: bool, out: Output, is_crowd: bool = False
) -> list[Block]:
    """Order the first `wanted` of each list, and write its rows. Returns the blocks that did so.

    Each list is finished in one of those blocks, and is left `OPEN` in any other. A *crowd* is a
    block with far more candidates than are wanted.
    """
    blocks, facts = [block], block.ranking.facts
    if pairs.stored is None:
        _rank_in_integers(pairs, block, np.arange(len(facts)), wanted, with_lengths, out)
        return blocks
    if _rank_in_kernels(pairs, blocks, wanted, with_lengths, out, is_crowd):
        last = blocks[-1]
        left = last.ranking.facts[:, OPEN].nonzero()[0]
        cells = np.diff(last.candidates.starts)[left].sum() * pairs.stored[0].longest
        _BUDGET.share(
            len(left),
            cells * _SECONDS_A_CELL,
            lambda some: blocks.extend(
                rank(pairs, last.take(left[some]), wanted, with_lengths, out, is_crowd)
            ),
            lambda some: _rank_in_integers(pairs, last, left[some], wanted, with_lengths, out),
        )
    if pairs.unfit[0] is not None or pairs.unfit[1] is not None:
        for each in blocks:
            _rank_in_integers(pairs, each, _unfit_lists(pairs, each), wanted, with_lengths, out)
    return blocks


def exact_levels(metric: Metric, points: Rows, queries: Rows, starts: Ints, chosen: Ints) -> Ints:
    """Count, for each chosen point, the smaller distinct distances among its query's points.

    Query i has the points `chosen[starts[i]:starts[i + 1]]`, at least one and none twice.
    """
    if isinstance(points, SparseRows) or isinstance(queries, SparseRows):
        points, queries = as_sparse(points), as_sparse(queries)
    m, total = len(starts) - 1, len(chosen)
    pairs = Pairs(metric, Groups(chosen), lambda: points, queries, None)
    if compiles() is not False and metric.layout != "sets":  # whose scores need no kernel
        with suppress(NotCompiled):
            (a, unfit), (b, unfit_queries) = store_rows(points, False), store_rows(queries, False)
            if not isinstance(metric, GapMetric):
                a, b = with_factors(a, len(points)), with_factors(b, m)
            pairs = Pairs(*pairs[:4], (a._replace(rows=chosen), b), 1.0, (unfit, unfit_queries))
    lists = np.arange(total), np.full(total, UNBOUNDED), np.zeros(m), np.zeros(m, np.int64)
    block = Block.of(np.arange(m), Candidates(starts, *lists, np.empty(0)), total)
    levels = np.empty(total, np.int64)
    ranked = rank(pairs, block, EVERY, False, NO_OUTPUT)
    for _, (ends, listed, *_), (_, order, is_tied, facts, _) in ranked:
        steps, sizes = (~is_tied[: ends[-1]]).cumsum(), np.diff(ends)
        done = (facts[:, OPEN] == 0).repeat(sizes)
        levels[listed[order[: ends[-1]][done]]] = (steps - steps[ends[:-1]].repeat(sizes))[done]
    return levels


def _rank_in_kernels(
    pairs: Pairs, blocks: list[Block], wanted: int, with_lengths: bool, out: Output, is_crowd: bool
) -> bool:
    """Rank the last of the blocks, and return whether a kernel that it needs is not compiled.

    Where it may be quicker, the first try takes no estimates: for a crowd, which the tie-breaker
    thins out, and for wide rows whose lengths are not needed, which the filter's scores order. The
    lists on which that try gives up are appended as a further block, and ranked with estimates.
    """
    metric, groups, _, _, stored, scale, _, accuracy, are_whole = pairs
    assert stored is not None
    block, facts = blocks[-1], blocks[-1].ranking.facts
    is_wide = stored[0].width >= _WIDE
    tries_scores = is_wide and accuracy is not None and not (with_lengths or is_crowd)
    may_give_up, has_estimates = is_crowd or tries_scores, not is_crowd
    try:
        if (are_whole or tries_scores) and _take_scores(pairs, block):
            may_give_up, has_estimates = False, True
        elif not may_give_up:
            estimate(metric, *stored, scale, block)
        if has_estimates:
            unit = scale**-metric.degree if scale else 1.0
            power = metric.power * with_lengths
            if not sort_by_estimates(power, unit, wanted, block, groups, out):
                return False
        else:
            facts[:, OPEN] = ORDER
    except NotCompiled:
        facts[:, OPEN] = ORDER
        return True
    left = facts[:, OPEN].nonzero()[0]
    with suppress(NotCompiled):
        effort = Effort(wanted, has_estimates, may_give_up, with_lengths)
        break_ties(metric, *stored, effort, left, block)
    is_open = facts[left, OPEN] != 0
    write_lists(left[~is_open], block, groups, out)
    if not (may_give_up and is_open.any()):
        return bool(is_open.any())
    blocks.append(block.take(left[is_open]))
    return _rank_in_kernels(pairs._replace(accuracy=None), blocks, wanted, with_lengths, out, False)


def _take_scores(pairs: Pairs, block: Block) -> bool:
    """Let the filter's scores serve as the estimates, and return whether they are exact."""
    total = block.size
    scores, estimates = block.candidates.scores[:total], block.ranking.estimates[:, :total]
    estimates[HIGH], estimates[LOW : ERROR + 1] = scores, 0
    if pairs.are_whole and scores.max(initial=0) < 2**53:
        return True
    if pairs.accuracy is not None:
        estimates[ERROR] = scores * (pairs.accuracy[0] - 1) + pairs.accuracy[1]
    return False


def _unfit_lists(pairs: Pairs, block: Block) -> Ints:
    """Return the finished lists whose query, or some candidate, the kernels did not hold."""
    (rows, queries), (starts, points, *_) = pairs.unfit, block.candidates
    is_unfit = np.zeros(len(block.ids), bool) if queries is None else queries[block.ids]
    if rows is not None:
        places = rows[pairs.groups.rows[points[: starts[-1]]]].nonzero()[0]
        is_unfit[starts.searchsorted(places, "right") - 1] = True
    return np.asarray((is_unfit & (block.ranking.facts[:, OPEN] == 0)).nonzero()[0])


def _rank_in_integers(
    pairs: Pairs, block: Block, lists: Ints, wanted: int, with_lengths: bool, out: Output
) -> None:
    (estimates, order, is_tied, *_), (starts, points, *_) = block.ranking, block.candidates
    for i in lists.tolist():
        stop_if_abandoned()
        start, stop, query = starts[i], starts[i + 1], block.ids[i]
        rows = pairs.rows()[pairs.groups.rows[points[start:stop]]]
        scores, unit = exact_scores(pairs.metric, rows, pairs.queries[query : query + 1])
        last, lengths = None, (0.0, 0.0)
        for place, at in enumerate(sorted(range(len(scores)), key=scores.__getitem__)):
            order[start + place], is_tied[start + place] = start + at, scores[at] == last
            if with_lengths and place < wanted and scores[at] != last:
                lengths = round_both_ways(pairs.metric, Fraction(scores[at], unit))
            (estimates[BELOW, start + at], estimates[ABOVE, start + at]), last = lengths, scores[at]
    write_lists(lists, block, pairs.groups, out)
