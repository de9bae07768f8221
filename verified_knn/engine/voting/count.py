"""The tie-aware plurality vote of each query's neighbours."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from verified_knn.engine.error_bounds import weight_sum_error
from verified_knn.engine.runtime.arrays import Array, Bools, Floats, Ints
from verified_knn.engine.runtime.jit import kernel
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.search.boundary_ties import BoundaryTies, ClassCounts
from verified_knn.engine.search.knn import Nearest
from verified_knn.engine.search.searcher import Searcher
from verified_knn.engine.table.table import Table
from verified_knn.engine.voting.determined import determined_by_count, has_choice, is_determined
from verified_knn.engine.voting.weights import distance_weights, rank_sums


class Leaders(NamedTuple):
    """For each query, the classes with the most votes. Where `tied` is false there is one."""

    lowest: Ints
    nearest: Ints  # the one that has the earliest neighbour
    tied: Bools


class Outcome(NamedTuple):
    codes: Ints  # the winning class, or -1 where the vote is tied
    determined: Bools
    neighbors: Ints
    distances: Floats
    votes: Array


class LabeledIndex:
    """Training rows that each have a class, numbered from 0."""

    def __init__(self, searcher: Searcher, codes: ArrayLike, n_classes: int) -> None:
        self.searcher, self.codes, self.n_classes = searcher, np.array(codes, np.int64), n_classes
        # The kernels index by these without checking.
        if (
            self.codes.shape != (len(searcher),)
            or not 0 <= self.codes.min() <= self.codes.max() < n_classes
        ):
            raise ValueError(f"Each of the {len(searcher)} rows needs a class below {n_classes}.")
        # Neighbours are scattered over the rows, so their classes should fit the CPU's cache.
        self.compact_codes = self.codes.astype(np.min_scalar_type(n_classes))

    @cached_property
    def _by_class(self) -> ClassCounts:
        return self.searcher.count_classes(self.codes, self.n_classes)

    @cached_property
    def _as_one_class(self) -> ClassCounts:
        """For finding the boundary without a table of every class."""
        return self.searcher.count_classes(np.zeros_like(self.codes), 1)

    def count_votes(self, queries: Table | None, K: int, weighted: bool = False) -> "VoteCount":
        found = self.searcher.nearest(queries, K, self._as_one_class if weighted else None)
        return VoteCount(self, queries, found, weighted)

    def decide(self, queries: Table | None, K: int, weighted: bool = False) -> Outcome:
        _require_table(len(self.codes if queries is None else queries), 2 * self.n_classes)
        found = self.searcher.nearest(queries, K, self._by_class)
        count = VoteCount(self, queries, found, weighted)
        winners = np.where(count.leaders.tied, -1, count.leaders.lowest)
        determined = count.determined(winners)
        return Outcome(winners, determined, found.rows, found.distances, count.votes())


class VoteCount:
    """One count, from which the winners, the votes and their shares all come, so they agree."""

    def __init__(
        self, labeled: LabeledIndex, queries: Table | None, found: Nearest, weighted: bool
    ) -> None:
        self._searcher, self._n_classes = labeled.searcher, labeled.n_classes
        self._queries, self._found, self._weighted = queries, found, weighted
        self._root = self._searcher.metric.root
        require_memory((25 if weighted else 9) * found.rows.size, "counting the votes")
        self._codes = labeled.compact_codes.take(found.rows).astype(np.int64)
        m, K = self._codes.shape
        self._weights = (
            distance_weights(self._searcher, queries, found) if weighted else np.empty((0, K))
        )
        self.leaders = Leaders(np.empty(m, np.int64), np.empty(m, np.int64), np.empty(m, bool))
        closeness = weight_sum_error(K) if weighted else 0.0
        _count(self._codes, self._weights, closeness, np.zeros(self._n_classes), self.leaders)
        self._close_calls: dict[int, Ints] = {}
        if weighted:
            for i in (self.leaders.tied & self._weights_differ()).nonzero()[0].tolist():
                self._recount(i)

    def votes(self) -> Array:
        """(m, n_classes): counts, or under distance weights each class's share of the weight."""
        m = len(self._codes)
        _require_table(m, self._n_classes)
        cells = (self._codes + self._n_classes * np.arange(m)[:, None]).ravel()
        weights = self._weights.ravel() if self._weighted else None
        votes = np.bincount(cells, weights, m * self._n_classes).reshape(m, self._n_classes)
        if not self._weighted:
            return votes
        shares: Floats = votes / votes.sum(axis=1, keepdims=True)
        for i, top in self._close_calls.items():  # make the rounded shares tell the exact result
            highest = shares[i].max()
            shares[i] = np.minimum(shares[i], np.nextafter(highest, 0))
            shares[i, top] = highest
        return shares

    def determined(self, winners: Ints) -> Bools:
        ties = self._found.ties
        determined = determined_by_count(self._codes, ties, winners)
        if self._weighted:
            # Counting is right where all K weigh the same. Where rows at distance 0 vote alone, a
            # choice among rows farther out changes nothing. That leaves the queries to be weighed.
            determined[ties.inside > 0] = True
            weigh = self._weights_differ() & has_choice(ties, self._codes.shape[1])
            for i in weigh.nonzero()[0].tolist():
                determined[i] = self._weighted_is_determined(i, ties, int(winners[i]))
        return determined

    def _weights_differ(self) -> Bools:
        """Elsewhere each voter weighs exactly 1, and counting in doubles is exact."""
        return (self._found.ties.inside > 0) & (self._found.distances[:, 0] > 0)

    def _ballots(self, i: int, classes: Ints, voters: int) -> tuple[list[list[int]], int]:
        """Each class's exact scores among the first `voters` neighbours, and the K-th score."""
        scores = self._searcher.exact_scores(self._queries, i, self._found.rows[i])
        ballots: dict[int, list[int]] = {c: [] for c in classes.tolist()}
        for code, score in zip(self._codes[i, :voters].tolist(), scores, strict=False):
            ballots[code].append(score)
        return list(ballots.values()), scores[-1]

    def _recount(self, i: int) -> None:
        codes = self._codes[i]
        classes = np.unique(codes)
        ranks = rank_sums(self._ballots(i, classes, len(codes))[0], self._root)
        top = self._close_calls[i] = classes[ranks == ranks.max()]
        self.leaders.lowest[i], self.leaders.tied[i] = top[0], len(top) > 1
        self.leaders.nearest[i] = codes[np.isin(codes, top).argmax()]

    def _weighted_is_determined(self, i: int, ties: BoundaryTies, winner: int) -> bool:
        inside = int(ties.inside[i])
        remaining = self._codes.shape[1] - inside
        classes = np.union1d(self._codes[i], ties.counts[i].nonzero()[0])
        on_boundary = ties.counts[i, classes]
        ballots, kth = self._ballots(i, classes, inside)
        possible = np.arange(remaining + 1) <= on_boundary[:, None]
        standing = np.zeros(possible.shape, np.int64)
        totals = [ballots[c] + [kth] * given for c, given in np.argwhere(possible).tolist()]
        standing[possible] = rank_sums(totals, self._root)
        place = int(classes.searchsorted(winner)) if winner >= 0 else -1
        return is_determined(standing, on_boundary, remaining, place)


def _require_table(m: int, columns: int) -> None:
    require_memory(8 * m * columns, f"the votes of {m:,} queries for every class")


@kernel
def _count(codes: Ints, weights: Floats, closeness: float, totals: Floats, out: Leaders) -> None:
    """Classes within `closeness` of the most votes are all leaders. Empty weights mean 1 each."""
    for query in range(len(codes)):
        voters, most = codes[query], 0.0
        for i in range(len(voters)):
            totals[voters[i]] += weights[query, i] if len(weights) else 1.0
            most = max(most, totals[voters[i]])
        lowest, highest, nearest = len(totals), -1, -1
        for i in range(len(voters) - 1, -1, -1):
            leads = totals[voters[i]] >= most - closeness
            lowest = min(lowest, voters[i] if leads else lowest)
            highest = max(highest, voters[i] if leads else highest)
            nearest = voters[i] if leads else nearest
        out.lowest[query], out.nearest[query], out.tied[query] = lowest, nearest, lowest < highest
        for code in voters:
            totals[code] = 0
