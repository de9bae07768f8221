"""The method for the k-NN votes whose regions are not convex polyhedra."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from verified_knn._runtime.arrays import Floats
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.norms import size
from verified_knn.robustness.radius.bracket import OutOfTime, QueryBracket
from verified_knn.robustness.radius.descent import nearest_flips, sample_flips, shrink, walk_towards
from verified_knn.robustness.radius.general.ball import Ball, Unresolvable
from verified_knn.robustness.radius.general.branch_and_cut import BranchAndCut
from verified_knn.robustness.radius.general.envelopes import envelope_for
from verified_knn.robustness.radius.general.local_search import descend_from
from verified_knn.robustness.radius.general.subdivision import MOST_FREE_FEATURES, subdivide_ball
from verified_knn.robustness.radius.method import Method
from verified_knn.robustness.radius.neighbors import Neighbors, raise_to_margin

_MOST_FEATURES = 1024  # that can move: with more, one program would outlast the time limit
_DESCENTS = 6
_GROWTH = (4, 16, 16, 16)  # from each radius to the next


class GeneralSearch(Method):
    name = "K-NN branch and bound with cuts"

    def __init__(self, adapter: Adapter, neighbors: Neighbors) -> None:
        super().__init__(adapter)
        self.neighbors, self.rows = neighbors, neighbors.X
        self.can_certify = neighbors.rule.ties_by_row and not neighbors.rule.weighted

    def narrow(self, bracket: QueryBracket, certify: bool) -> None:
        raise_to_margin(self.neighbors, bracket, certify)
        if bracket.lower == math.inf:
            return
        margin_bound, starts = bracket.bound, self._attack(bracket)
        with bracket.spending(0.9), suppress(OutOfTime, Unresolvable):
            self._search(bracket, starts)
        if not bracket.is_closed:
            _ask_the_model(bracket)
        if certify:  # the search leaves no proof
            bracket.bound = margin_bound

    def _attack(self, bracket: QueryBracket) -> Floats:
        """Return some points with another answer, the nearest first."""
        starts = nearest_flips(bracket, self.neighbors.X, 32)
        if not len(starts):
            sample_flips(bracket)
            return starts if bracket.example is None else bracket.example[None]
        starts = walk_towards(bracket, starts, rounds=2)
        return starts[np.argsort(bracket.sizes(starts), kind="stable")]

    def _search(self, bracket: QueryBracket, starts: Floats) -> None:
        free = np.count_nonzero(bracket.units)
        if free > _MOST_FEATURES:
            return
        if len(starts):
            self._descend(bracket, starts[:_DESCENTS])
        can_subdivide = free <= MOST_FREE_FEATURES
        for radius in self._radii(bracket):
            ball = Ball(self.neighbors, bracket, radius)
            with bracket.spending(0.7 if can_subdivide else 1), suppress(OutOfTime):
                BranchAndCut(ball).run()
            if can_subdivide and not bracket.is_closed:
                subdivide_ball(ball)
            if bracket.is_closed or bracket.lower < 0.99 * radius or radius >= bracket.upper:
                return

    def _descend(self, bracket: QueryBracket, starts: Floats) -> None:
        with bracket.spending(0.25), suppress(OutOfTime):
            envelope = envelope_for(Ball(self.neighbors, bracket, bracket.upper))
            for start in starts:
                descend_from(envelope, start)
            if bracket.seconds_left > 0:
                return
        with bracket.spending(0.5):  # where programs are this slow, asking the model gains more
            shrink(bracket, rounds=60)

    def _radii(self, bracket: QueryBracket) -> Iterator[float]:
        """Yield the radii of the balls to search: the example's, or else ever larger ones."""
        if bracket.example is not None:
            yield min(bracket.upper, 1.001 * bracket.target.safe)
            return
        metric, neighbors = self.neighbors.rule.metric, self.neighbors
        distances = size(neighbors.X - bracket.x, metric)
        nearest_enemy = distances[neighbors.codes != bracket.answer].min()
        first = max(nearest_enemy, np.sort(distances)[neighbors.K - 1]) / bracket.stretch(metric)
        for growth in _GROWTH:
            radius = max(first, bracket.lower) * growth
            yield min(
                radius, bracket.upper, 1.001 * min(bracket.farthest_move(), bracket.target.safe)
            )


def _ask_the_model(bracket: QueryBracket) -> None:
    """Look for the examples that the programs miss, as where a tie or a third class decides."""
    if np.isfinite([bracket.low, bracket.high]).any() and bracket.seconds_left > 0:
        with bracket.spending(0.5):
            sample_flips(bracket, rounds=48)
    shrink(bracket, rounds=60)
    if bracket.example is not None:
        walk_towards(bracket, bracket.example[None], rounds=8)
