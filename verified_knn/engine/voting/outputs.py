"""Votes for several outputs from one search."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from verified_knn.engine.voting.count import LabeledIndex, Outcome, VoteCount
from verified_knn.engine.voting.tally import Tally, require_vote_table
from verified_knn.engine.voting.voters import Voters, Weighting


class MultiOutputIndex:
    """One or more labellings of the rows of one searcher. Each method gives a result for each."""

    def __init__(self, outputs: Sequence[LabeledIndex]) -> None:
        self._outputs, self._searcher = outputs, outputs[0].searcher
        # The search sees one list of classes, in which each output's begin here.
        self._offsets = [0, *accumulate(output.n_classes for output in outputs)]

    @cached_property
    def _by_class(self) -> Any:
        codes = np.column_stack([output.codes for output in self._outputs]) + self._offsets[:-1]
        return self._searcher.count_classes(codes, self._offsets[-1])

    def tally_nearest(self, queries: Any, K: int, weighted: Weighting) -> list[Tally]:
        first = self._outputs[0].count_votes(queries, K, weighted)
        return [first, *(Tally(output, first.voters) for output in self._outputs[1:])]

    def tally(self, voters: Voters) -> list[Tally]:
        return [Tally(output, voters) for output in self._outputs]

    def decide(self, queries: Any, K: int, weighted: Weighting) -> list[Outcome]:
        if len(self._outputs) == 1:
            return [self._outputs[0].decide(queries, K, weighted)]
        m = len(self._searcher if queries is None else queries)
        require_vote_table(m, 2 * self._offsets[-1])
        found = self._searcher.nearest(queries, K, self._by_class)
        voters, outcomes = Voters(self._searcher, queries, found, weighted), []
        for output, (start, stop) in zip(self._outputs, pairwise(self._offsets), strict=True):
            ties = found.ties._replace(counts=found.ties.counts[:, start:stop].copy())
            count = VoteCount(output, queries, found._replace(ties=ties), weighted, voters)
            outcomes.append(count.outcome())
        return outcomes
