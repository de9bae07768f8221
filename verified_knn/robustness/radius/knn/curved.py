"""The method for the k-NN votes whose regions are not convex polyhedra."""

import math

from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.radius.bracket import QueryBracket
from verified_knn.robustness.radius.descent import nearest_flips, shrink, walk_towards
from verified_knn.robustness.radius.knn.case_proof import prove_margin
from verified_knn.robustness.radius.knn.certificates import write_certificate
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
        targets = nearest_flips(bracket, self.neighbors.X, 32)
        if len(targets):
            walk_towards(bracket, targets, rounds=2)
            shrink(bracket, rounds=60)
        if bracket.example is not None:
            walk_towards(bracket, bracket.example[None], rounds=8)

    def certificate(self, bracket: QueryBracket) -> Certificate:
        return write_certificate(bracket, self.adapter)
