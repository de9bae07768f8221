"""The search for the K nearest rows of one layout."""

from typing import Any, NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Floats, Ints, spans
from verified_knn._runtime.jit import bind
from verified_knn._runtime.memory import require_memory
from verified_knn.engine.exact.estimate import bind_estimate
from verified_knn.engine.exact.sort import (
    BEYOND,
    FIRST,
    OPEN,
    STOP,
    Block,
    Output,
    Ranking,
    sort_by_estimates,
)
from verified_knn.engine.exact.stage import rank
from verified_knn.engine.filters.candidates import BOUND, FLOOR, Candidates, Request
from verified_knn.engine.filters.groups import Groups
from verified_knn.engine.filters.inverted import InvertedLists
from verified_knn.engine.filters.kd_tree import KDTree
from verified_knn.engine.filters.scan import Scan
from verified_knn.engine.search.layout import Layout, Placed, Placer
from verified_knn.engine.search.nearest import NO_TIES, Nearest, Ties, add_ties, count_ties
from verified_knn.engine.search.pipeline import MANY_QUERIES, Pipeline
from verified_knn.engine.table.rows import Rows
from verified_knn.engine.table.stored import NO_INTS

# Where coordinates were rounded, a first bound that is this wide nearly always passes its check.
_WIDE_MARGIN, _SLACK_FACTOR = 1 + 2.0**-16, 2.0**11


class KnnOptions(NamedTuple):
    """What a search is to find out about the K nearest rows, and how far it has to look.

    Attributes:
        with_lengths: Without it the lengths mean nothing, which can save much of the work.
        labels: Indexed by an array of living rows, it gives their labels, as whole numbers from 0.
            With it, the answer has levels, labels and ties.
        within: A length for each query, beyond which rows may be left out. A short list is padded
            with the length NaN.
    """

    with_lengths: bool = True
    with_levels: bool = False
    labels: Any = None
    within: Floats | None = None


def find_nearest(
    layout: Layout, queries: Rows, K: int, options: KnnOptions, threads: int
) -> Nearest:
    """Find each query's first K living rows by (distance, row), with their lengths as distances."""
    with_lengths, with_levels, labels, within = options
    m, placed = len(queries), layout.place(queries)
    require_memory(20 * m * K, f"{K:,} neighbours for each of {m:,} queries")
    is_checked, with_levels = placed.slack is not None, with_levels or labels is not None
    with_lengths = with_lengths or is_checked or within is not None
    out, bounds, ties = Output.of(m, K, with_lengths, with_levels), np.empty(m), [NO_TIES]
    if is_checked or within is not None:
        out.lengths[:], out.rows[:] = np.nan, layout.living_row

    def use(block: Block, is_crowd: bool) -> None:
        if is_checked:
            bounds[block.ids] = block.candidates.bounds
        for ranked in rank(placed.pairs, block, K, with_lengths, out, is_crowd):
            if labels is not None:
                ties.append(_ties_beyond(layout, placed, ranked, out, labels))

    pipeline = Pipeline(layout, placed, K, threads, use)
    margin, limits = _limits(layout, placed, within)
    ids, copies = _distinct(layout, queries) if labels is within is None else (None, None)
    # A point's first row says how early it comes, unless that one has been removed from a group.
    has_first_rows = len(layout.groups.spans) == 0 or len(layout.groups.alive) == 0
    by_row = placed.pairs.are_whole and has_first_rows and labels is None
    pipeline.run(ids, K, margin, limits, by_row)
    if is_checked:
        # Here the filter is trusted for one thing: that it lists every row within a given length.
        kth = out.lengths[K - 1 :: K]
        limits[:, BOUND] = layout.reach(kth if within is None else np.fmin(kth, within), placed)
        is_short = limits[:, BOUND] > bounds
        if len(again := is_short.nonzero()[0] if ids is None else ids[is_short[ids]]):
            ties[:] = [Ties(*(column[~is_short[it.queries]] for column in it)) for it in ties]
            pipeline.run(again, 0, margin, limits)
    rows, lengths = out.rows.reshape(m, K), out.lengths if with_lengths else np.zeros(m * K)
    lengths, levels = lengths.reshape(m, K), out.levels.reshape(m, K) if with_levels else None
    if labels is not None:
        return Nearest(lengths, rows, levels, labels[rows], add_ties(*ties))
    if copies is None:
        return Nearest(lengths, rows, levels)
    return Nearest(lengths[copies], rows[copies], None if levels is None else levels[copies])


class PreparedSearch:
    """The kernels of `find_nearest`, with their arguments set up for one dense query at a time.

    Setting them up can take ten times as long as running them. One thread may use it at a time.
    With `has_mask`, each query comes with the only rows that it may find.
    """

    def __init__(self, layout: Layout, placer: Placer, K: int, has_mask: bool) -> None:
        self._layout = layout = layout.only(NO_INTS) if has_mask else layout
        assert isinstance(layout.filter, KDTree | Scan)
        ids, room, metric = np.zeros(1, np.int64), 4 * K + 256, layout.metric
        request = Request(K, layout.margin, layout.limits, layout.groups.sizes, room)
        candidates = Candidates.with_room(1, room, K)
        block = Block(ids, candidates, Ranking.with_room(1, room, room))
        out, self._place = Output.of(1, K, True, False), placer.place
        self._collect = layout.filter.bind_collect(placer.coordinates, ids, request, candidates)
        self._estimate = bind_estimate(metric, placer.points, placer.query, block)
        self._sort = bind(sort_by_estimates, metric.power, 1.0, K, block, layout.groups, out)
        self._ends, self._lengths, self._rows = candidates.starts, out.lengths[None], out.rows[None]

    def find(self, query: Floats, among: Ints | None) -> Nearest | None:
        """Answer a query, or return None if it is out of range, overflows or has a close call."""
        if not self._place(query):
            return None
        if among is not None:
            groups = self._layout.groups
            groups.sizes[:], groups.alive[:] = 0, False
            groups.revive(among, self._layout.point_of_rows())
        self._collect()
        self._estimate()
        if self._sort() or not self._ends[1]:
            return None
        return Nearest(self._lengths.copy(), self._rows.copy())


def _limits(layout: Layout, placed: Placed, within: Floats | None) -> tuple[float, Floats]:
    """Return the margin and the limits with which to ask the filter first."""
    if within is None and placed.slack is None:
        return layout.margin, layout.limits
    margin, limits = layout.margin, layout.limits.repeat(len(placed.pairs.queries), axis=0)
    if within is not None:
        limits[:, BOUND] = layout.reach(within, placed)
    if placed.slack is not None:
        margin = _WIDE_MARGIN if placed.slack.any() else margin**6
        limits[:, FLOOR] = (_SLACK_FACTOR * placed.slack) ** layout.metric.power + 4 * layout.floor
    return margin, limits


def _distinct(layout: Layout, queries: Rows) -> tuple[Ints | None, Ints | None]:
    """Return the numbers of the distinct queries, and for each query that of its first copy.

    Both are None unless many queries repeat and each would cost a scan.
    """
    if len(queries) < MANY_QUERIES or not isinstance(layout.filter, Scan):
        return None, None
    if not isinstance(queries, np.ndarray) or queries.dtype == object:
        return None, None
    # A few columns show at little cost that most tables have no two equal rows.
    if len(Groups.of_equal(queries[:, :8]).spans):
        groups = Groups.of_equal(queries)
        if len(groups.rows) <= len(queries) - 8:
            return np.sort(groups.rows), groups.rows[groups.point_of_rows()]
    return None, None


def _ties_beyond(layout: Layout, placed: Placed, block: Block, out: Output, labels: Any) -> Ties:
    """Count by label the rows that tie with the last one of each list, and were not written."""
    ids, (_, listed, scores, *_), (_, order, _, facts, _) = block
    is_done, search, counted = facts[:, OPEN] == 0, layout.filter, [NO_TIES]

    def boundary(lists: Ints) -> tuple[Ints, Ints]:
        """Return the query and the index of each candidate at these lists' last distance."""
        first, stop = facts[lists, FIRST], facts[lists, STOP]
        return ids[lists].repeat(stop - first), order[spans(first, stop)]

    if len(crowded := (is_done & (facts[:, BEYOND] > 0)).nonzero()[0]):
        owners, at = boundary(crowded)
        which, theirs, counts = layout.count_labels(listed[at], labels)
        levels = out.levels.reshape(-1, out.wanted)[ids[crowded]]
        lists, places = (levels == levels[:, -1:]).nonzero()
        queries = ids[crowded[lists]]
        written = labels[out.rows[queries * out.wanted + places]]
        counted += [Ties(owners[which], theirs, counts), Ties(queries, written, 0 * lists - 1)]
    if isinstance(search, InvertedLists):
        is_full = np.diff(block.candidates.starts) >= out.wanted
        owners, at = boundary((is_done & is_full).nonzero()[0])
        suspects = search.may_have_unlisted(placed.coordinates, owners, listed[at], scores[at])
        for query in np.unique(owners[suspects]).tolist():
            points = search.unlisted_ties(placed.coordinates, query, listed[at[owners == query]])
            _, theirs, counts = layout.count_labels(layout.groups.living(points), labels)
            counted.append(count_ties(np.full_like(theirs, query, np.int64), theirs, counts))
    return add_ties(*counted) if len(counted) > 1 else NO_TIES
