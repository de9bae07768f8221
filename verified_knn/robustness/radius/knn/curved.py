"""The method for the k-NN votes whose regions are not convex polyhedra."""

import math
from contextlib import suppress

import numpy as np

from verified_knn.engine.internal import Floats
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.radius.bracket import OutOfTime, QueryBracket
from verified_knn.robustness.radius.descent import nearest_flips, sample_flips, walk_towards
from verified_knn.robustness.radius.knn.ball import Ball, Unresolvable
from verified_knn.robustness.radius.knn.case_proof import prove_margin
from verified_knn.robustness.radius.knn.certificates import write_certificate
from verified_knn.robustness.radius.knn.envelopes import ENVELOPES
from verified_knn.robustness.radius.knn.leader_search import LeaderSearch
from verified_knn.robustness.radius.knn.local_search import descend_from
from verified_knn.robustness.radius.knn.neighbors import Neighbors
from verified_knn.robustness.radius.knn.triangle import triangle_bound
from verified_knn.robustness.radius.method import Method
from verified_knn.spec.certificates.writing import Certificate


class CurvedSearch(Method):
    name = "margin bound and attack"

    def __init__(self, adapter: Adapter, neighbors: Neighbors) -> None:
        super().__init__(adapter)
        self.neighbors, self.rows = neighbors, neighbors.X
        self.can_certify = neighbors.rule.ties_by_row and not neighbors.rule.weighted

    def narrow(self, bracket: QueryBracket, certify: bool) -> None:
        if certify:
            prove_margin(self.neighbors, bracket)
        else:
            bracket.lower = triangle_bound(self.neighbors, bracket)
        if bracket.lower >= bracket.farthest_move():
            bracket.lower = math.inf
            return
        margin_bound = bracket.lower
        starts = self._attack(bracket)
        with suppress(OutOfTime, Unresolvable):
            self._search(bracket, starts)
        if certify:  # the search leaves no proof
            bracket.lower = margin_bound

    def _attack(self, bracket: QueryBracket) -> Floats:
        """Some points with another answer, the nearest first."""
        starts = nearest_flips(bracket, self.neighbors.X, 32)
        if len(starts):
            starts = walk_towards(bracket, starts, rounds=2)
        if not len(starts) or np.isfinite([bracket.low, bracket.high]).any():
            sample_flips(bracket)
        return starts[np.argsort(bracket.sizes(starts))]

    def _search(self, bracket: QueryBracket, starts: Floats) -> None:
        ball = Ball(self.neighbors, bracket, min(bracket.upper, bracket.farthest_move() * 1.001))
        envelope = ENVELOPES[self.neighbors.rule.norm](ball)
        for start in starts[:8]:
            descend_from(envelope, start)
        LeaderSearch(Ball(self.neighbors, bracket, min(bracket.upper, ball.radius))).run()

    def certificate(self, bracket: QueryBracket) -> Certificate:
        return write_certificate(bracket, self.adapter)
