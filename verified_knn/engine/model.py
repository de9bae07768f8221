"""A searcher with the labels of its rows: every vote and every mean is taken here.

It knows nothing of scikit-learn, files or clusters. The estimators, the commands and the sharded
classifier each read their own input, and put their own names to the classes.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from verified_knn._runtime.arrays import Array, Bools, Floats, Ints
from verified_knn._runtime.jit import compiling
from verified_knn.engine.exact.surds import Surd
from verified_knn.engine.search.nearest import Nearest, count_ties
from verified_knn.engine.search.radius import RadiusGraph
from verified_knn.engine.vote.determined import find_determined
from verified_knn.engine.vote.tally import RowClasses, Tally
from verified_knn.engine.vote.voters import Voters, Weighting


class NeighborSource(Protocol):
    """A local, precomputed or sharded searcher. `Searcher` documents the methods."""

    def nearest(
        self,
        queries: Any,
        K: int,
        labels: Array | None = None,
        with_distances: bool = True,
        with_levels: bool = False,
    ) -> Nearest: ...

    def exact_distances(
        self, queries: Any, chosen: Sequence[int], lists: Sequence[Ints]
    ) -> Iterator[list[Surd]]: ...

    def warm_up(self) -> None: ...


class Outcome(NamedTuple):
    """One output's vote for each of m queries, and what it rests on."""

    codes: Ints  # the winning class, or -1 where the vote is tied
    determined: Bools  # every valid choice among the rows at the K-th distance gives these codes
    neighbors: Ints
    distances: Floats
    tally: Tally


class Model:
    """Rows that have a class in each of any number of `outputs`. It never changes.

    `queries` are as the searcher has read them, or for leave-one-out None or `OwnRows`. One search
    serves all the outputs, and a method that votes gives a result for each.
    """

    def __init__(self, searcher: NeighborSource, outputs: Sequence[RowClasses] = ()) -> None:
        self.searcher, self.outputs = searcher, outputs

    def vote(self, queries: Any, K: int, weighting: Weighting = False) -> list[Tally]:
        """Count the votes of the K nearest rows. Without weights, no distance is computed."""
        found = self.searcher.nearest(queries, K, None, bool(weighting), weighting is True)
        return self.tally(queries, found, weighting)

    def decide(self, queries: Any, K: int, weighting: Weighting = False) -> list[Outcome]:
        """Return the votes, the neighbours, and whether a tie at the K-th distance matters."""
        return self.outcomes(queries, self.search(queries, K), weighting)

    def search(self, queries: Any, K: int) -> Nearest:
        """Find the K nearest rows for `outcomes`. The answer's `first` serves any smaller K."""
        return self.searcher.nearest(queries, K, self._labels[0] if self.outputs else None)

    def tally(
        self, queries: Any, found: Nearest | RadiusGraph, weighting: Weighting
    ) -> list[Tally]:
        """Count the votes of the rows that were found for these queries."""
        voters = Voters(found, weighting, partial(self.searcher.exact_distances, queries))
        if isinstance(found, Nearest) and found.labels is not None and len(self.outputs) == 1:
            return [Tally(self.outputs[0], found.labels.ravel(), voters)]
        return [Tally(output, output.codes.take(voters.rows), voters) for output in self.outputs]

    def outcomes(self, queries: Any, found: Nearest, weighting: Weighting) -> list[Outcome]:
        """Decide each query from the rows that `search` has found for it."""
        (distances, rows, levels, _, ties), outcomes = found, []
        assert levels is not None
        assert ties is not None
        for tally in self.tally(queries, found, weighting):
            theirs = ties
            if (examples := self._labels[1]) is not None:
                codes = tally.classes.codes[examples[ties.labels]]
                theirs = count_ties(ties.queries, codes, ties.counts)
            determined = find_determined(tally, levels, theirs)
            outcomes.append(Outcome(tally.winners(), determined, rows, distances, tally))
        return outcomes

    def means(
        self, queries: Any, found: Nearest | RadiusGraph, weighting: Weighting, targets: Array
    ) -> Floats:
        """Return the weighted mean of the `targets` of the rows found, as `Voters.means` does."""
        exact_distances = partial(self.searcher.exact_distances, queries)
        return Voters(found, weighting, exact_distances).means(targets)

    def warm_up(self) -> None:
        """Compile all that a search, a vote, a mean or a change could reach."""
        self.searcher.warm_up()
        # Two classes are level at each of two distances, and a row was left out at the second.
        codes, one = np.array([0, 1, 0, 1]), np.ones(1, np.int64)
        levels, ties = np.array([[0, 0, 2, 2]], np.int32), count_ties(one - 1, one, one)
        distances = np.array([[1.0, 1.0, 3.0, 3.0]])
        found = Nearest(distances, np.arange(4)[None], levels, codes[None], ties)
        with compiling(True):
            voters = Voters(found, True, lambda *_: iter([[Surd(1), Surd(1), Surd(3), Surd(3)]]))
            find_determined(Tally(RowClasses(codes, 2), codes, voters), levels, ties)
            voters.means(np.zeros(4))

    @cached_property
    def _labels(self) -> tuple[Array, Ints | None]:
        """One label for each row, by which a search counts ties.

        For several outputs it stands for all of a row's classes, and a row with each label follows.
        """
        if len(self.outputs) == 1:
            return self.outputs[0].codes, None
        keys, size = np.zeros(len(self.outputs[0].codes), np.int64), 1
        for output in self.outputs:
            if size * output.n_classes > 2**62:
                keys, size = np.unique(keys, return_inverse=True)[1], len(keys)
            keys, size = keys * output.n_classes + output.codes, size * output.n_classes
        _, examples, labels = np.unique(keys, return_index=True, return_inverse=True)
        return labels, examples
