"""The votes for several K from one search, since K neighbours are a prefix of K + 1.

No table of every query by every class is built. Only a query that may have a tie at its K-th
distance needs the classes there, and those queries are taken a few at a time.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from verified_knn.engine.runtime.arrays import Bools, Floats, Ints, SmallInts
from verified_knn.engine.search.boundary_ties import BoundaryTies, leave_out_of_ties
from verified_knn.engine.search.knn import Nearest
from verified_knn.engine.search.searcher import Searcher
from verified_knn.engine.table.table import Table
from verified_knn.engine.voting.count import LabeledIndex, VoteCount
from verified_knn.engine.voting.voters import Voters

_TABLE_CELLS = 2**18
# Reported distances that are farther apart than this share belong to different true distances.
_CLOSE = 2.0**-47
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

    def with_ties(self, chosen: Ints, classes: Any, codes: Ints) -> Nearest:
        """Search for these queries again, to find exactly which of their rows are equally near.

        Rows at one distance get equal `levels`, and `ties` is about the last row's distance.
        """
        own = None if self.own is None else self.own[chosen]
        found = self._nearest(self.queries[chosen], own, self.rows.shape[1], classes)
        if own is not None:
            leave_out_of_ties(found.ties, codes[own, None])
        return found

    def means(self, targets: Floats, K: int, weighted: bool) -> Floats:
        """The mean target of the first K rows, in doubles. Rows at distance 0 outweigh the rest."""
        return Voters(self.searcher, self.queries, self.prefix(K), weighted).means(targets)

    def _nearest(
        self, queries: Table, own: Ints | None, wanted: int, classes: Any = None
    ) -> Nearest:
        found = self.searcher.nearest(queries, wanted + (own is not None), classes)
        if own is None:
            return found
        others = found.rows != own[:, None]
        others[:, -1] &= ~others.all(axis=1)  # a row with many earlier twins does not find itself
        distances, rows = (x[others].reshape(len(own), wanted) for x in found[:2])
        levels = None if found.levels is None else found.levels[others].reshape(rows.shape)
        return Nearest(distances, rows, found.ties, levels)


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
        _, rows, last, levels = search.with_ties(chosen, self._classes, self._labeled.codes)
        assert levels is not None
        for K, vote in votes.items():
            runs_on = last.inside < K  # the tie at K is the last, which may go on beyond the list
            self._settle(
                search, chosen[runs_on], K, BoundaryTies(*(x[runs_on] for x in last)), vote
            )
            if not runs_on.all():
                some = ~runs_on & (levels[:, K - 1] == levels[:, K])
                ties = self._listed_boundary(rows[some], levels[some], K)
                self._settle(search, chosen[some], K, ties, vote)

    def _listed_boundary(self, rows: Ints, levels: SmallInts, K: int) -> BoundaryTies:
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
