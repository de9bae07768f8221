"""The votes for several K from one search, since K neighbours are a prefix of K + 1.

No table of every query by every class is built. Only a query that may have a tie at its K-th
distance needs the classes there, and those queries are taken a few at a time.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from verified_knn.engine.runtime.arrays import Bools, Floats, Ints
from verified_knn.engine.search.boundary_ties import BoundaryTies, leave_out_of_ties
from verified_knn.engine.search.knn import Nearest
from verified_knn.engine.search.searcher import Searcher
from verified_knn.engine.table.table import Table
from verified_knn.engine.voting.count import LabeledIndex, VoteCount
from verified_knn.engine.voting.voters import Voters

_TABLE_CELLS = 2**18
# Reported distances that are farther apart than this share belong to different true distances.
_CLOSE = 2.0**-47
# Below this many whole units, different distances under a norm differ by more than `_CLOSE`.
_FEW_UNITS = 2.0**22
_NO_TIES = BoundaryTies(np.zeros(0, np.int64), np.zeros((0, 0), np.int64))


class PrefixVote(NamedTuple):
    """For each query. `lowest` and `nearest` are the winner unless the vote is `tied`."""

    lowest: Ints
    nearest: Ints
    tied: Bools
    determined: Bools


class PrefixSearch:
    """Each query's `most` nearest rows. With `own`, query i is training row `own[i]`, left out.

    Attributes:
        rows, distances: (m, most)
        may_tie: (m, most) Whether the next row may be at the same distance as this one.
    """

    def __init__(
        self, searcher: Searcher, queries: Table, most: int, own: Ints | None = None
    ) -> None:
        self.searcher, self.queries, self.own = searcher, queries, own
        found = self._nearest(queries, own, min(most + 1, len(searcher) - (own is not None)))
        if found.rows.shape[1] < most:
            raise ValueError(f"{most} neighbours are more than the training rows can give.")
        self.rows, self.distances = found.rows[:, :most], found.distances[:, :most]
        self.may_tie = np.zeros(self.rows.shape, bool)
        before, after = found.distances[:, :-1], found.distances[:, 1:]
        self.may_tie[:, : after.shape[1]] = after * (1 - _CLOSE) <= before
        self.may_tie[:, : after.shape[1]] |= np.isinf(after)

    def prefix(self, K: int, chosen: Any = slice(None), ties: BoundaryTies = _NO_TIES) -> Nearest:
        """What a search for K rows would find for these queries."""
        return Nearest(self.distances[chosen, :K].copy(), self.rows[chosen, :K].copy(), ties)

    def last_boundary(self, chosen: Ints, classes: Any, codes: Ints) -> BoundaryTies:
        """For these queries, search again to count the classes at the last row's distance."""
        own = None if self.own is None else self.own[chosen]
        ties = self._nearest(self.queries[chosen], own, self.rows.shape[1], classes).ties
        if own is not None:
            leave_out_of_ties(ties, codes[own, None])
        return ties

    def levels(self, chosen: Ints) -> Ints:
        """(len(chosen), most): the rank of each row's distance, which is equal for exact ties."""
        same = self.may_tie[chosen, :-1]
        unsure = same & ~(self.distances[chosen, 1:] < self._sure_below())
        for j in np.flatnonzero(unsure.any(axis=1)).tolist():
            pairs = np.flatnonzero(unsure[j])
            places = np.union1d(pairs, pairs + 1)
            rows = self.rows[chosen[j], places]
            found = self.searcher.exact_distances(self.queries, chosen[j], rows)
            exact = dict(zip(places.tolist(), found, strict=True))
            same[j, pairs] = [exact[place] == exact[place + 1] for place in pairs.tolist()]
        return np.column_stack([np.zeros(len(chosen), np.int64), (~same).cumsum(axis=1)])

    def means(self, targets: Floats, K: int, weighted: bool) -> Floats:
        """The mean target of the first K rows, in doubles. Rows at distance 0 outweigh the rest."""
        return Voters(self.searcher, self.queries, self.prefix(K), weighted).means(targets)

    def _sure_below(self) -> float:
        decimals = self.queries.decimals
        is_norm = self.searcher.metric.p is not None
        return _FEW_UNITS / 10.0**decimals if is_norm and decimals is not None else 0.0

    def _nearest(
        self, queries: Table, own: Ints | None, wanted: int, classes: Any = None
    ) -> Nearest:
        found = self.searcher.nearest(queries, wanted + (own is not None), classes)
        if own is None:
            return found
        others = found.rows != own[:, None]
        others[:, -1] &= ~others.all(axis=1)  # a row with many earlier twins does not find itself
        distances, rows = (x[others].reshape(len(own), wanted) for x in found[:2])
        return Nearest(distances, rows, found.ties)


class PrefixVoter:
    def __init__(self, labeled: LabeledIndex, weighted: bool) -> None:
        self._labeled, self._weighted = labeled, weighted

    @cached_property
    def _classes(self) -> Any:
        return self._labeled.searcher.count_classes(self._labeled.codes, self._labeled.n_classes)

    def votes(self, search: PrefixSearch, Ks: Sequence[int]) -> dict[int, PrefixVote]:
        """What `LabeledIndex.decide` would find for each K."""
        m = len(search.rows)
        votes = {
            K: PrefixVote(*self._count(search, slice(None), K, _NO_TIES).leaders, np.ones(m, bool))
            for K in Ks
        }
        open_queries = np.flatnonzero(search.may_tie[:, [K - 1 for K in Ks]].any(axis=1))
        step = max(1, _TABLE_CELLS // self._labeled.n_classes)
        for start in range(0, len(open_queries), step):
            self._determine(search, open_queries[start : start + step], votes)
        return votes

    def _determine(self, search: PrefixSearch, chosen: Ints, votes: dict[int, PrefixVote]) -> None:
        most = search.rows.shape[1]
        runs_on = chosen[search.may_tie[chosen, -1]]  # their last tie may have rows beyond the list
        inside_last = np.full(len(chosen), most)
        if len(runs_on):
            last = search.last_boundary(runs_on, self._classes, self._labeled.codes)
            inside_last[search.may_tie[chosen, -1]] = last.inside
            for K, vote in votes.items():
                some = last.inside < K
                self._settle(search, runs_on[some], K, BoundaryTies(*(x[some] for x in last)), vote)
        if min(votes) == most:
            return
        levels = search.levels(chosen)
        for K in (K for K in votes if most > K):
            some = (inside_last >= K) & (levels[:, K - 1] == levels[:, K])
            ties = self._listed_boundary(search.rows[chosen[some]], levels[some], K)
            self._settle(search, chosen[some], K, ties, votes[K])

    def _listed_boundary(self, rows: Ints, levels: Ints, K: int) -> BoundaryTies:
        """Where every row at the K-th distance is among `rows`."""
        kth, n_classes = levels[:, K - 1 : K], self._labeled.n_classes
        queries, places = np.nonzero(levels == kth)
        cells = queries * n_classes + self._labeled.codes[rows[queries, places]]
        counts = np.bincount(cells, minlength=len(rows) * n_classes).reshape(len(rows), n_classes)
        return BoundaryTies((levels < kth).sum(axis=1), counts)

    def _settle(
        self, search: PrefixSearch, chosen: Ints, K: int, ties: BoundaryTies, vote: PrefixVote
    ) -> None:
        if len(chosen):
            winners = np.where(vote.tied[chosen], -1, vote.lowest[chosen])
            vote.determined[chosen] = self._count(search, chosen, K, ties).determined(winners)

    def _count(self, search: PrefixSearch, chosen: Any, K: int, ties: BoundaryTies) -> VoteCount:
        found = search.prefix(K, chosen, ties)
        return VoteCount(self._labeled, search.queries[chosen], found, self._weighted)
