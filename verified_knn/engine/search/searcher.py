"""The searches of one state of an index: each part is searched, and the answers are merged."""

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import product
from typing import Any, Self, TypeAlias

import numpy as np

from verified_knn._runtime.arguments import require_neighbor_count, thread_count
from verified_knn._runtime.arrays import Array, Bools, Floats, Ints
from verified_knn._runtime.memory import require_memory
from verified_knn.engine.exact.integers import exact_scores, round_both_ways
from verified_knn.engine.exact.surds import Surd
from verified_knn.engine.metrics import Metric
from verified_knn.engine.search.ids import RowIds, find
from verified_knn.engine.search.knn import KnnOptions
from verified_knn.engine.search.merge import merge_nearest, merge_within
from verified_knn.engine.search.nearest import Nearest, add_ties, stack_nearest
from verified_knn.engine.search.own_rows import OwnRows
from verified_knn.engine.search.parts import BuildOptions, Member, Parts
from verified_knn.engine.search.radius import (
    Balls,
    RadiusGraph,
    RadiusSearch,
    read_radii,
    stack_graphs,
)
from verified_knn.engine.table.rows import Rows
from verified_knn.engine.table.table import Table
from verified_knn.engine.table.units import from_units

Queries: TypeAlias = Table | OwnRows | None


class _PartLabels:
    """The labels of an index's positions, looked up by the living rows of one part."""

    def __init__(self, labels: Array, member: Member, ids: RowIds) -> None:
        self._labels, self._member, self._ids = labels, member, ids

    def __getitem__(self, rows: Ints) -> Array:
        return self._labels.take(self._ids.positions_of(self._member.slots_of(rows)))


class Searcher(Parts):
    """The searches over the rows of an index, in the caller's units. Its rows never change.

    Queries are a `Table` that its `schema` has read, or `OwnRows`. None stands for all the rows,
    each left out of its own answer. Answers name rows by position, and `ids.at` gives their ids.
    """

    def __init__(
        self,
        table: Table,
        metric: Metric,
        algorithm: str = "auto",
        leaf_size: int | None = None,
        n_jobs: int | None = 1,
    ) -> None:
        super().__init__(table, metric, BuildOptions(algorithm, leaf_size))
        self.n_jobs = n_jobs
        # What a length is divided by, where a distance is in the data's own units.
        unit = table.denominator
        self._denominator = unit**metric.degree if unit and metric.degree else None
        self._reports_lengths = self._denominator is None and metric.to_length is None

    def _hold(self, members: list[Member], ids: RowIds) -> None:
        super()._hold(members, ids)
        self._allowed: Ints | None = None  # the slots that a search may find, unless it is all
        self._restrict_to(self._members)

    def _restrict_to(self, members: list[Member]) -> None:
        # `_direct` is the only part to search, if its rows are the positions.
        self._searched, self._direct = members, None
        if len(members) == 1 and members[0].slots is None and len(self.ids.gone) == 0:
            self._direct = members[0].part
        # A part keeps what it has counted for as long as it is given the same object.
        self._labeled: tuple[Array | None, list[Any]] = None, []

    @property
    def rounds_up(self) -> bool:
        """Whether a reported distance is the true one rounded up, or only within a few ulps."""
        return self.metric.rounds_up and self._denominator is None

    def among(self, allowed: Any, queries: Queries) -> Self:
        """Return a searcher for these queries that finds only the `allowed` ids, or a mask's."""
        m = len(self if queries is None else queries)
        return self._among(self.ids.read_allowed(allowed), m)

    def nearest(
        self,
        queries: Queries,
        K: int,
        labels: Array | None = None,
        with_distances: bool = True,
        with_levels: bool = False,
        max_distance: Any = None,
    ) -> Nearest:
        """Find each query's first K rows by (true distance, position). NaN pads a short list.

        Args:
            labels: A whole number, 0 or more, for each position. With them the answer has levels,
                labels and ties. Pass the same array each time, and never write to it.
            with_distances: If false the distances mean nothing, which can save much of the work.
            max_distance: A radius, or one for each query. It does not go with `labels`.
        """
        if type(queries) is not Table or type(K) is not int or not 0 < K <= self.ids.living:
            K = require_neighbor_count(K, len(self), not isinstance(queries, Table), self._noun)
        balls = None
        if max_distance is not None:
            balls = self._balls(queries, max_distance, True, "max_distance")
        options = KnnOptions(with_distances, with_levels, labels)
        if isinstance(queries, Table):
            return self._nearest(queries.rows, K, options, balls)
        own, answers, order = self._own(queries), [], []
        for run, table in self._tables_of(own):
            for some, wanted, searched in own.batches(run, K):
                rows = table.rows if len(some) == len(run) else table.rows[some - run[0]]
                searcher = self if searched is None else self._among_positions(searched, len(some))
                found = searcher._nearest(rows, wanted, options, balls and balls.take(some))
                if wanted > K:
                    found = self._without_groups(found, K, own, some, rows, labels)
                answers.append(found)
                order.append(some)
        return stack_nearest(answers).take(np.concatenate(order).argsort(kind="stable"))

    def within(self, queries: Queries, radius: Any, inclusive: bool) -> RadiusGraph:
        """Find the rows within `radius`, one number or one for each query, nearest first."""
        balls = self._balls(queries, radius, inclusive)
        if isinstance(queries, Table):
            return self._within(queries.rows, balls)
        own = self._own(queries)
        graphs = [self._within(table.rows, balls.take(run)) for run, table in self._tables_of(own)]
        starts, rows, distances = stack_graphs(graphs)
        require_memory(33 * len(rows), "leaving each row out of its own neighbours")
        others = own.are_apart(np.arange(len(own)).repeat(np.diff(starts)), rows).nonzero()[0]
        return RadiusGraph(others.searchsorted(starts), rows[others], distances[others])

    def count_within(self, queries: Queries, radius: Any, inclusive: bool) -> Ints:
        """Count the rows that `within` would find for each query."""
        balls = self._balls(queries, radius, inclusive)
        if isinstance(queries, Table):
            return self._count_within(queries.rows, balls)
        own = self._own(queries)
        if own.groups is not None or self.metric.is_signed:
            return np.diff(self.within(own, radius, inclusive).starts)
        counts = np.zeros(len(own), np.int64)
        for run, table in self._tables_of(own):
            counts[run] = self._count_within(table.rows, balls.take(run))
        return np.asarray(counts - (counts > 0) * self._is_searched(own.positions))

    def pairs(self, own: OwnRows | None, radius: Any, inclusive: bool) -> Ints:
        """Return the sorted (pairs, 2) positions of searched rows within `radius` of each other."""
        if np.ndim(radius):
            raise ValueError(f"radius must be one number, but has shape {np.shape(radius)}.")
        bits, balls = len(self).bit_length(), self._balls(None, radius, inclusive)
        own, keys = self._own(own), [np.empty(0, np.int64)]
        if self._allowed is not None:
            own = OwnRows(self.ids.positions_of(self._allowed), own.groups)

        def encode(member: Member, start: int, queries: Ints, rows: Ints) -> Ints:
            """Pack each pair into one number, keeping it only where the query is its first row."""
            firsts, rows = own.positions[start:].take(queries), self._positions(member, rows)
            is_pair = firsts < rows
            if own.groups is not None:
                is_pair &= own.are_apart(queries + start, rows)
            return np.compress(is_pair, firsts << bits | rows)

        for (run, table), member in product(self._tables_of(own), self._searched):
            ask = partial(RadiusSearch.pairs, encode=partial(encode, member, run[0]))
            threads = self._threads(table.rows)
            keys.append(member.part.within(table.rows, balls, threads, ask, np.concatenate))
        (found := np.concatenate(keys)).sort()
        pairs = np.empty((len(found), 2), np.int64)
        np.right_shift(found, bits, out=pairs[:, 0])
        np.bitwise_and(found, 2**bits - 1, out=pairs[:, 1])
        return pairs

    def exact_distances(
        self, queries: Queries, chosen: Sequence[int], lists: Sequence[Ints]
    ) -> Iterator[list[Surd]]:
        """Yield each chosen query's distances to the rows of its list, up to a common factor."""
        if isinstance(queries, Table):
            return self._whole.distances((queries.rows[i : i + 1] for i in chosen), lists)
        positions = self._own(queries).positions
        return self._whole.distances((self._rows_at(positions[i : i + 1]) for i in chosen), lists)

    def _among(self, slots: Ints, m: int) -> Self:
        """Return a searcher for m queries that finds only the living rows in these rising slots."""
        view, searched = object.__new__(type(self)), []
        for member in self._members:
            if len(rows := slots if self._is_one_part else member.rows_in(slots)):
                part = member.part.only(rows)
                if part.is_worth_copying(m):
                    table = self._table_of(member)[rows]
                    searched.append(self._build(table, member.slots_of(rows), member.kind))
                else:
                    searched.append(Member(part, *member[1:]))
        vars(view).update(vars(self), _allowed=slots)
        view._restrict_to(sorted(searched, key=lambda it: -len(it.part)))
        return view

    def _among_positions(self, positions: Ints, m: int) -> Self:
        return self._among(self.ids.slots_at(positions[self._is_searched(positions)]), m)

    def _is_searched(self, positions: Ints) -> Bools:
        if self._allowed is None:
            return np.ones(len(positions), bool)
        return find(self._allowed, self.ids.slots_at(positions))[1]

    def _nearest(self, queries: Rows, K: int, options: KnnOptions, balls: Balls | None) -> Nearest:
        """Answer `nearest` for queries that are not left out of their own answers."""
        if balls is not None:
            below, within = balls.between(len(queries))
            options = options._replace(within=within)
        if (part := self._direct) is not None and len(part) >= K:
            found = part.nearest(queries, K, options, self._threads(queries))
        else:
            found = self._nearest_of_parts(queries, K, options).padded(K)
        if balls is not None:
            is_beyond = found.distances > below[:, None]
            # A length that was rounded up past a radius that is no double may truly be within it.
            if balls.radii.dtype == object:
                is_unsure = is_beyond & (found.distances <= within[:, None])
                if len(unsure := np.flatnonzero(is_unsure.any(axis=1))):
                    counts = self._count_within(queries[unsure], balls.take(unsure))
                    is_beyond[unsure] = np.arange(K) >= counts[:, None]
            found.distances[is_beyond] = np.nan
        if self._reports_lengths or not options.with_lengths:
            return found
        distances = self._report(found.distances, found.rows, queries, lambda at: at // K)
        return found._replace(distances=distances)

    def _without_groups(
        self, found: Nearest, K: int, own: OwnRows, some: Ints, queries: Rows, labels: Array | None
    ) -> Nearest:
        """Keep the first K rows outside each query's group, from lists that are long enough."""
        others = found.only(own.are_apart(some[:, None], found.rows) | np.isnan(found.distances), K)
        if others.ties is None or labels is None or len(others.ties.queries) == 0:
            return others
        # A row of the group that was not listed has been counted too, if it ties with the last.
        assert found.ties is not None
        crowded = np.intersect1d(found.ties.queries, others.ties.queries)
        places, rows = own.left_out(some[crowded])
        owners, keys = crowded[places], crowded[:, None] * len(self) + found.rows[crowded]
        is_unlisted = ~np.isin(owners * len(self) + rows, keys)
        if not is_unlisted.any():
            return others
        owners, rows = owners[is_unlisted], rows[is_unlisted]
        is_tied = self._whole.are_level(queries, owners, rows, others.rows[:, -1])
        return others._replace(ties=add_ties(others.ties, (owners, labels[rows], -1 * is_tied)))

    def _nearest_of_parts(self, queries: Rows, K: int, options: KnnOptions) -> Nearest:
        """Search the largest part, and merge each other one into the answers that it changes."""
        (with_lengths, with_levels, labels, within), threads = options, self._threads(queries)
        with_lengths = with_lengths or len(self._searched) > 1  # for the merge
        found: Nearest | None = None
        for member, theirs in zip(self._searched, self._by_part(labels), strict=True):
            part, wanted, kth = member.part, min(K, len(member.part)), None
            if found is not None and found.rows.shape[1] == K:
                within = kth = np.fmin(found.distances[:, -1], np.inf if within is None else within)
            options = KnnOptions(with_lengths, with_levels, theirs, within)
            more = part.nearest(queries, wanted, options, threads)
            if kth is None:
                met = np.arange(len(queries))
            elif len(met := (more.distances[:, 0] <= kth).nonzero()[0]) == 0:
                continue
            more = more.take(met)
            more = Nearest(more.distances, self._positions(member, more.rows), *more[2:])
            if found is not None:
                wanted = min(K, found.rows.shape[1] + wanted)
                more = merge_nearest([found.take(met), more], wanted, self._whole, queries[met])
            found = more if found is None else found.put(met, more)
        return found or Nearest(np.empty((len(queries), 0)), np.empty((len(queries), 0), np.int64))

    def _by_part(self, labels: Array | None) -> list[Any]:
        if labels is None:
            return [None] * len(self._searched)
        known, views = self._labeled
        if known is not labels:
            views = [_PartLabels(labels, member, self.ids) for member in self._searched]
            self._labeled = labels, views
        return views

    def _within(self, queries: Rows, balls: Balls) -> RadiusGraph:
        graphs, threads = [], self._threads(queries)
        for member in self._searched:
            graph = member.part.within(queries, balls, threads, RadiusSearch.graph, stack_graphs)
            if len(graph.rows):
                graphs.append(graph._replace(rows=self._positions(member, graph.rows)))
        if not graphs:
            starts = np.zeros(len(queries) + 1, np.int64)
            return RadiusGraph(starts, np.zeros(0, np.int64), np.zeros(0))
        graph = graphs[0] if len(graphs) == 1 else merge_within(graphs, self._whole, queries)
        starts, rows, lengths = graph
        distances = self._report(lengths, rows, queries, lambda at: bisect(starts, at) - 1)
        return RadiusGraph(starts, rows, distances)

    def _count_within(self, queries: Rows, balls: Balls) -> Ints:
        counts, threads = np.zeros(len(queries), np.int64), self._threads(queries)
        for part, *_ in self._searched:
            counts += part.within(queries, balls, threads, RadiusSearch.counts, np.concatenate)
        return counts

    def _threads(self, queries: Rows) -> int:
        return thread_count(self.n_jobs) if len(queries) > 1 else 1

    def _report(
        self, lengths: Floats, rows: Ints, queries: Rows, query_at: Callable[[int], int]
    ) -> Floats:
        """Convert lengths to reported distances. `query_at` gives the query of a flat index."""
        distances = self.metric.to_distance(lengths, self._empty.shape[1])
        if self._denominator is None:
            return distances
        distances = from_units(distances, self._denominator)
        overflowed = np.isinf(distances) | (lengths == np.finfo(float).min)  # perhaps only in units
        for at in np.flatnonzero(overflowed).tolist():
            point = self._rows_at(rows.flat[at : at + 1])
            [score], unit = exact_scores(self.metric, point, queries[[query_at(at)]])
            unit *= self.metric.score_of(self._denominator)
            _, distances.flat[at] = round_both_ways(self.metric, Fraction(score, unit))
        return distances

    def _balls(self, queries: Queries, radius: Any, inclusive: bool, name: str = "radius") -> Balls:
        m, width = len(self if queries is None else queries), self._empty.shape[1]
        radii = read_radii(radius, m, self._denominator, name, self.metric.is_signed)
        balls = Balls(radii, inclusive)
        if (to_length := self.metric.to_length) is None:
            return balls
        lengths = [to_length(balls.radius(i), width) for i in range(len(balls.radii))]
        return Balls(np.array(lengths, object), inclusive)

    def _own(self, queries: OwnRows | None) -> OwnRows:
        return OwnRows(np.arange(len(self))) if queries is None else queries
