"""Merge the answers of several parts of a table into the answer of the whole, exactly.

Rows are in the order of (true distance, id). The K first of the whole are among the K first of the
parts, so no part has to give more. Every part reports a distance by the same rounding, which never
falls as the distance grows, and gives 0 only for 0. So reported distances that differ settle an
order. Where they are equal the true ones may not be, and only those rows are fetched.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.runtime.arrays import Bools, Floats, Ints
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.search.boundary_ties import BoundaryTies
from verified_knn.engine.search.knn import Nearest
from verified_knn.engine.search.levels import exact_levels
from verified_knn.engine.search.radius import RadiusGraph
from verified_knn.engine.table.convert import Rows
from verified_knn.engine.table.join import join_rows

REMOVED = -1  # in place of an id: a row that the part still lists, but that does not count
# From the places of some parts in the list, each with distinct rising ids, to those rows of each,
# in the same order and as in `Table.rows`. A merge calls it at most once.
Fetch: TypeAlias = Callable[[Mapping[int, Ints]], Sequence[Rows]]
_ENTRY_BYTES = 80  # for each listed row, in the arrays of a merge


class PartNearest(NamedTuple):
    """One part's k first rows for each of m queries.

    They hold K that count, or else all that it has within the K-th distance of the whole.

    Attributes:
        distances: (m, k) As a `Searcher` reports them.
        ids: (m, k) They are distinct across the parts, and rise with the part's own row numbers.
        ties: If ties are to be counted: those at the k-th distance, in the classes of the whole.
            `inside` includes `REMOVED` rows, and `counts` does not.
        codes: With `ties`: (m, k) or (m, k, outputs), the classes of the listed rows.
    """

    distances: Floats
    ids: Ints
    ties: BoundaryTies | None = None
    codes: Ints | None = None


class _Entries(NamedTuple):
    """Listed rows, by query and then by reported distance. Each part's stay in their order."""

    owners: Ints
    distances: Floats
    ids: Ints
    parts: Ints


def merge_nearest(
    parts: Sequence[PartNearest], wanted: int, metric: Metric, queries: Rows, fetch: Fetch
) -> Nearest:
    """What one search of all the parts would find, with ids for rows. `queries` is `Table.rows`.

    The parts must list `wanted` rows between them. Either all of them have ties or none has.
    """
    widths, m = [part.ids.shape[1] for part in parts], len(queries)
    require_memory(_ENTRY_BYTES * m * sum(widths), f"merging the neighbours of {m:,} queries")
    ids = np.hstack([part.ids for part in parts])
    distances = np.hstack([part.distances for part in parts])
    distances[ids == REMOVED] = np.nan  # which sorts last
    columns = distances.argsort(axis=1, kind="stable")
    distances = np.take_along_axis(distances, columns, axis=1)
    if wanted > sum(widths) or np.isnan(distances[:, wanted - 1]).any():
        raise ValueError(f"The parts list fewer than the {wanted:,} rows that are wanted.")
    kth = distances[:, wanted - 1]
    in_reach = distances <= kth[:, None]
    owners, columns = in_reach.nonzero()[0], columns[in_reach]
    part_of = np.repeat(np.arange(len(parts)), widths)
    entries = _Entries(owners, distances[in_reach], ids[owners, columns], part_of[columns])

    counted = [part.ties for part in parts if part.ties is not None]
    on_boundary = unsure = np.zeros(len(owners), bool)
    if counted:
        boundaries = np.column_stack([ties.inside for ties in counted]) + np.cumsum(widths) - widths
        on_boundary = columns >= boundaries[owners, entries.parts]
        # Inside its boundary, a part does not say which of its rows tie with each other.
        unsure = ~on_boundary & (entries.distances == kth[owners])
    order, levels = _exact_order(entries, unsure, metric, queries, fetch)
    starts = owners.searchsorted(np.arange(m))
    firsts = order[starts[:, None] + np.arange(wanted)]
    ties = BoundaryTies(np.zeros(0, np.int64), np.zeros((0, 0), np.int64))
    if counted:
        ties = BoundaryTies(np.zeros(m, np.int64), np.zeros(counted[0].counts.shape, np.int64))
        tied = (entries.distances == kth[owners]) & (levels == levels[firsts[:, -1]][owners])
        ties.inside[:] = wanted - tied[firsts].sum(axis=1)
        # A part whose boundary is at the K-th distance has counted its rows there, listed or not.
        shared = np.zeros((len(parts), m), bool)
        shared[entries.parts[tied & on_boundary], owners[tied & on_boundary]] = True
        for at, theirs in zip(shared, counted, strict=True):
            ties.counts[at] += theirs.counts[at]
        # Any other part has listed them all.
        listed = tied & ~on_boundary
        codes = np.hstack([np.atleast_3d(np.asarray(part.codes)) for part in parts])
        np.add.at(ties.counts, (owners[listed, None], codes[owners[listed], columns[listed]]), 1)
    return Nearest(entries.distances[firsts], entries.ids[firsts], ties)


def merge_within(
    parts: Sequence[RadiusGraph], metric: Metric, queries: Rows, fetch: Fetch
) -> RadiusGraph:
    """What one radius search of all the parts would find. Their `rows` are ids, or `REMOVED`."""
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
    order = order[entries.ids[order] != REMOVED]
    entries = _Entries(*(column[order] for column in entries))
    order, _ = _exact_order(entries, np.zeros(len(order), bool), metric, queries, fetch)
    starts = entries.owners.searchsorted(np.arange(len(queries) + 1))
    return RadiusGraph(starts, entries.ids[order], entries.distances)


def _exact_order(
    entries: _Entries, unsure: Bools, metric: Metric, queries: Rows, fetch: Fetch
) -> tuple[Ints, Ints]:
    """The entries in the order of (query, true distance, id), and the level of each.

    A *run* is a query's entries with one reported distance. In a run that has several parts or an
    `unsure` entry, levels rise with the true distance. In any other they are 0.
    """
    owners, distances, ids, parts = entries
    order, levels = np.arange(len(ids)), np.zeros(len(ids), np.int64)
    goes_on = (owners[1:] == owners[:-1]) & (distances[1:] == distances[:-1])
    open_pairs = goes_on & ((parts[1:] != parts[:-1]) | unsure[1:] | unsure[:-1])
    if not open_pairs.any():
        return order, levels
    runs = np.concatenate([[0], (~goes_on).cumsum()])
    is_open = np.zeros(runs[-1] + 1, bool)
    is_open[runs[1:][open_pairs]] = True
    places = is_open[runs].nonzero()[0]
    if len(asked := places[distances[places] > 0]):
        points, chosen = _fetch_points(parts[asked], ids[asked], fetch)
        starts = np.diff(owners[asked], prepend=-1, append=-1).nonzero()[0]
        asking = queries[owners[asked[starts[:-1]]]]
        levels[asked] = exact_levels(metric, points, asking, starts, chosen)
    order[places] = places[np.lexsort((ids[places], levels[places], runs[places]))]
    return order, levels


def _fetch_points(parts: Ints, ids: Ints, fetch: Fetch) -> tuple[Rows, Ints]:
    """Each of these rows once, and where each id is among them."""
    wanted, places, total = {}, np.empty(len(ids), np.int64), 0
    for part in np.bincount(parts).nonzero()[0].tolist():
        theirs = parts == part
        wanted[part], inverse = np.unique(ids[theirs], return_inverse=True)
        places[theirs] = total + inverse
        total += len(wanted[part])
    return join_rows(fetch(wanted)), places
