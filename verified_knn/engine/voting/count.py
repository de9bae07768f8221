"""The vote of each query's K nearest rows, and whether a tie at the K-th distance matters."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from verified_knn.engine.exact.surds import rank_sums
from verified_knn.engine.runtime.arrays import Array, Bools, Floats, Ints
from verified_knn.engine.search.boundary_ties import leave_out_of_ties
from verified_knn.engine.search.knn import Nearest
from verified_knn.engine.search.searcher import Searcher
from verified_knn.engine.voting.determined import determined_by_count, has_choice, is_determined
from verified_knn.engine.voting.source import NeighborSource
from verified_knn.engine.voting.tally import RowClasses, Tally, require_vote_table
from verified_knn.engine.voting.voters import Voters, Weighting

_FEW_CLASSES = 128  # up to here, a table of every class for each query costs less than a search
_TABLE_CELLS = 2**19


class Outcome(NamedTuple):
    codes: Ints  # the winning class, or -1 where the vote is tied
    determined: Bools
    neighbors: Ints
    distances: Floats
    tally: Tally

    @property
    def votes(self) -> Array:
        """(m, n_classes), made at each call."""
        return self.tally.votes()


class LabeledIndex(RowClasses):
    """Training rows that each have a class, and the search over them."""

    def __init__(
        self,
        searcher: NeighborSource,
        codes: ArrayLike,
        n_classes: int,
        class_weights: Sequence[int | Fraction] | None = None,
    ) -> None:
        super().__init__(len(searcher), codes, n_classes, class_weights)
        self.searcher: Any = searcher  # the caller knows which kind it gave

    @cached_property
    def _by_class(self) -> Any:
        return self.searcher.count_classes(self.codes, self.n_classes)

    @cached_property
    def _as_one_class(self) -> Any:
        """For finding the boundary without a table of every class."""
        return self.searcher.count_classes(np.zeros_like(self.codes), 1)

    def count_votes(self, queries: Any, K: int, weighted: Weighting = False) -> "VoteCount":
        """For the votes alone: if they have no weights, no distance is computed."""
        classes, rows_only = (self._as_one_class, False) if weighted else (None, True)
        found = self.searcher.nearest(queries, K, classes, rows_only)
        return VoteCount(self, queries, found, weighted)

    def decide(self, queries: Any, K: int, weighted: Weighting = False) -> Outcome:
        has_many = self.n_classes > _FEW_CLASSES and isinstance(self.searcher, Searcher)
        if has_many and not callable(weighted):
            return self._decide_among_many(queries, K, weighted)
        require_vote_table(len(self.codes if queries is None else queries), 2 * self.n_classes)
        found = self.searcher.nearest(queries, K, self._by_class)
        return VoteCount(self, queries, found, weighted).outcome()

    def _decide_among_many(self, queries: Any, K: int, weighted: bool) -> Outcome:
        """Only the queries with a choice of rows are searched again, to count those by class."""
        found = self.searcher.nearest(queries, K, self._as_one_class)
        outcome, (inside, tied) = VoteCount(self, queries, found, weighted).outcome(), found.ties
        crowded, step = (inside + tied[:, 0] > K).nonzero()[0], _TABLE_CELLS // self.n_classes + 1
        for ids in (crowded[start : start + step] for start in range(0, len(crowded), step)):
            some = (self.searcher.table if queries is None else queries)[ids]
            ties = self.searcher.nearest(some, K + (queries is None), self._by_class).ties
            if queries is None:
                leave_out_of_ties(ties, self.codes[ids, None])
            again = Nearest(found.distances[ids], found.rows[ids], ties, found.levels[ids])
            count = VoteCount(self, some, again, weighted)
            outcome.determined[ids] = count.determined(outcome.codes[ids])
        return outcome


class VoteCount(Tally):
    """The tally of K nearest rows. `determined` needs a search that counted their classes.

    Several outputs can share the `voters` of one search, which are otherwise weighed here.
    """

    def __init__(
        self,
        labeled: LabeledIndex,
        queries: Any,
        found: Nearest,
        weighted: Weighting,
        voters: Voters | None = None,
    ) -> None:
        if voters is None:
            voters = Voters(labeled.searcher, queries, found, weighted)
        super().__init__(labeled, voters)
        self._found = found

    def outcome(self) -> Outcome:
        winners, found = self.winners(), self._found
        return Outcome(winners, self.determined(winners), found.rows, found.distances, self)

    def determined(self, winners: Ints) -> Bools:
        ties, (m, K) = self._found.ties, self._found.rows.shape
        determined = determined_by_count(self._codes.reshape(m, K), ties, winners)
        if self._weights is None:
            return determined
        # Counting is right where all K weigh the same. Where rows at distance 0 vote alone, a
        # choice among rows farther out changes nothing. That leaves the queries to be weighed.
        weigh = self._rounded()
        determined[weigh | (ties.inside > 0)] = True
        for i in (weigh & has_choice(ties, K)).nonzero()[0].tolist():
            determined[i] = self._is_determined_by_weight(i, int(winners[i]))
        return determined & ~self.voters.depends_on_order()

    def _is_determined_by_weight(self, i: int, winner: int) -> bool:
        codes, counts = self._codes[self.voters.span(i)].tolist(), self._found.ties.counts[i]
        inside = int(self._found.ties.inside[i])
        remaining = len(codes) - inside
        classes = sorted({*codes, *counts.nonzero()[0].tolist()})
        on_boundary, (weights, places) = counts[classes], self.voters.exact_weights(i)
        sure = self._sums(classes, codes[:inside], places[:inside], len(weights))
        sums = []
        for code, times, available in zip(classes, sure, on_boundary.tolist(), strict=True):
            for _ in range(min(remaining, available) + 1):
                sums.append(times.copy())
                times[places[-1]] += self._classes.whole_weights[code]
        standing = np.zeros((len(classes), remaining + 1), np.int64)
        standing[np.arange(remaining + 1) <= on_boundary[:, None]] = rank_sums(sums, weights)
        place = classes.index(winner) if winner >= 0 else -1
        return is_determined(standing, on_boundary, remaining, place)
