"""Merge the answers of several parts of a table into the answer of the whole, exactly.

Rows are in the order of (true distance, row). The K first of the whole are among the K first of the
parts, so no part has to give more. Every part reports a distance by the same rounding, which never
falls as the distance grows. So reported distances that differ settle an order. Where they are equal
the true ones may not be, and only those rows are fetched.

Every answer here names its rows by their numbers in the whole, which rise with a part's own.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Array, Bools, Floats, Ints
from verified_knn._runtime.memory import require_memory
from verified_knn.engine.exact.integers import exact_scores
from verified_knn.engine.exact.stage import exact_levels
from verified_knn.engine.exact.surds import Surd
from verified_knn.engine.metrics import Metric
from verified_knn.engine.search.nearest import NO_TIES, Nearest, Ties, add_ties, levels_from
from verified_knn.engine.search.radius import RadiusGraph
from verified_knn.engine.table.rows import Rows

_ENTRY_BYTES = 80  # for each listed row, in the arrays of a merge
_FETCHED_AT_A_TIME = 2**12


class Whole(NamedTuple):
    """The table that the parts make up. `fetch` gives its rows that have some rising numbers."""

    metric: Metric
    fetch: Callable[[Ints], Rows]

    def distances(self, queries: Iterable[Rows], lists: Sequence[Ints]) -> Iterator[list[Surd]]:
        """Yield each query's distances to the rows of its list, up to a common positive factor."""
        step = 1 + _FETCHED_AT_A_TIME // max(map(len, lists), default=1)
        for i, query in enumerate(queries):
            if i % step == 0:
                fetched = np.unique(np.concatenate(lists[i : i + step]))
                points = self.fetch(fetched)
            scores, _ = exact_scores(self.metric, points[fetched.searchsorted(lists[i])], query)
            yield [Surd(*self.metric.length_of(score)) for score in scores]

    def levels(self, queries: Rows, owners: Ints, rows: Ints) -> Ints:
        """Return `exact_levels` of distinct pairs of query and row. `owners` must not fall."""
        fetched, chosen = np.unique(rows, return_inverse=True)
        starts = np.diff(owners, prepend=-1, append=-1).nonzero()[0]
        asking = queries[owners[starts[:-1]]]
        return exact_levels(self.metric, self.fetch(fetched), asking, starts, chosen)

    def are_level(self, queries: Rows, owners: Ints, rows: Ints, others: Ints) -> Bools:
        """Flag each pair, as in `levels`, whose row is as far from its query i as `others[i]`."""
        asking, firsts, lists = np.unique(owners, return_index=True, return_inverse=True)
        listed = np.insert(owners, firsts, asking), np.insert(rows, firsts, others[asking])
        levels, inserted = self.levels(queries, *listed), firsts + np.arange(len(firsts))
        return np.asarray(np.delete(levels, inserted) == levels[inserted][lists])


class _Entries(NamedTuple):
    """Listed rows, by query and then by reported distance. Each part's stay in their order."""

    owners: Ints
    distances: Floats
    rows: Ints
    parts: Ints


def merge_nearest(parts: Sequence[Nearest], K: int, whole: Whole, queries: Rows) -> Nearest:
    """Return what one search of all the parts would find, with any levels, labels and ties.

    Each part lists its K first rows, or else all that it has within the K-th distance of the
    whole. A distance of NaN pads a short list, here and in the answer.
    """
    m, widths = len(queries), [part.rows.shape[1] for part in parts]
    require_memory(_ENTRY_BYTES * m * sum(widths), f"merging the neighbours of {m:,} queries")
    tables: list[Any] = [
        None if each[0] is None else np.concatenate(each, axis=1)
        for each in zip(*(part[:4] for part in parts), strict=True)
    ]
    distances, rows, levels, labels = tables
    columns = distances.argsort(axis=1, kind="stable")  # NaN sorts last
    offsets = sum(widths) * np.arange(m)[:, None]
    if sum(widths) < K:
        raise ValueError(f"The parts list fewer than the {K:,} rows that are wanted.")
    kth = np.fmin(distances.take(columns[:, K - 1 : K] + offsets), np.inf)
    columns = columns[:, : (distances <= kth).sum(axis=1).max(initial=K)]
    cells = columns + offsets  # for each query, where its entries are in the tables
    distances = distances.take(cells)
    distances[distances > kth] = np.nan  # so that it equals no other
    is_farther = distances[:, 1:] != distances[:, :-1]
    if not is_farther.all():
        part_of = np.arange(len(parts)).repeat(widths).take(columns.ravel())
        owners, flat = np.arange(m).repeat(cells.shape[1]), cells.reshape(-1)
        entries = _Entries(owners, distances.ravel(), rows.take(flat), part_of)
        places, moved, ranks = _settle(entries, whole, queries)
        flat[places] = flat[moved]
        if levels is not None:
            levels.put(flat[places], ranks)
            ranked = levels.take(cells)
            is_farther |= ranked[:, 1:] != ranked[:, :-1]

    labels = None if labels is None else labels.take(cells)
    levels = None if levels is None else levels_from(is_farther)
    listed = Nearest(distances, rows.take(cells), levels, labels)
    if levels is None or parts[0].ties is None:
        return listed.first(K)
    found = listed._replace(ties=NO_TIES).first(K)
    # What a part counted beyond its list ties too, if its last row is at the K-th distance.
    is_at_kth = np.zeros((m, sum(widths)), bool)
    is_at_kth.put(cells[levels == levels[:, K - 1 : K]], True)
    counted: list[Any] = [part.ties for part in parts]
    lasts = is_at_kth[:, np.cumsum(widths) - 1].T
    return found._replace(ties=add_ties(found.ties or NO_TIES, *map(Ties.only, counted, lasts)))


def merge_within(parts: Sequence[RadiusGraph], whole: Whole, queries: Rows) -> RadiusGraph:
    """Return what one radius search of all the parts would find."""
    sizes, each = [len(part.rows) for part in parts], np.arange(len(queries))
    require_memory(_ENTRY_BYTES * sum(sizes), f"merging {sum(sizes):,} rows within the radius")
    entries = _Entries(
        np.concatenate([np.repeat(each, np.diff(part.starts)) for part in parts]),
        np.concatenate([part.distances for part in parts]),
        np.concatenate([part.rows for part in parts]),
        np.repeat(np.arange(len(parts)), sizes),
    )
    # Complex numbers sort by their real part first, and a stable sort merges runs in linear time.
    keys = entries.owners.astype(np.complex128)
    keys.imag = entries.distances
    order = keys.argsort(kind="stable")
    entries = _Entries._make(column[order] for column in entries)
    places, moved, _ = _settle(entries, whole, queries)
    entries.rows[places] = entries.rows[moved]
    starts = entries.owners.searchsorted(np.arange(len(queries) + 1))
    return RadiusGraph(starts, entries.rows, entries.distances)


def _settle(entries: _Entries, whole: Whole, queries: Rows) -> tuple[Ints, Ints, Array]:
    """Order exactly each run of a query's entries that has one distance and several parts.

    Returns the places of those runs, the entry that belongs at each place, and its rank. Within a
    run, ranks rise with the true distance.
    """
    owners, distances, rows, parts = entries
    goes_on = (owners[1:] == owners[:-1]) & (distances[1:] == distances[:-1])
    meetings = (goes_on & (parts[1:] != parts[:-1])).nonzero()[0]
    if len(meetings) == 0:
        return meetings, meetings, meetings
    runs = np.concatenate([[0], (~goes_on).cumsum()])
    is_open = np.zeros(runs[-1] + 1, bool)
    is_open[runs[meetings]] = True
    places = is_open[runs].nonzero()[0]
    ranks, is_unsure = np.zeros(len(places), np.int64), whole.metric.may_differ(distances[places])
    if len(asked := places[is_unsure]):
        ranks[is_unsure] = whole.levels(queries, owners[asked], rows[asked])
    order = np.lexsort((rows[places], ranks, runs[places]))
    return places, places[order], ranks[order]
