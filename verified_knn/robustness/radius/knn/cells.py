"""The method for Euclidean k-NN with uniform weights, whose answer is constant on polyhedra."""

import math
from contextlib import nullcontext, suppress

import numpy as np

from verified_knn.engine.internal import Budget, compiling
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.adapters.knn import KNN_REGIONS
from verified_knn.robustness.radius.bracket import OutOfTime, QueryBracket
from verified_knn.robustness.radius.descent import nearest_flips, sample_flips
from verified_knn.robustness.radius.knn.active_set import ActiveSet1NN
from verified_knn.robustness.radius.knn.branch_and_bound import search_votes
from verified_knn.robustness.radius.knn.case_proof import prove_margin, prove_votes
from verified_knn.robustness.radius.knn.certificates import write_certificate
from verified_knn.robustness.radius.knn.flip_patterns import flip_patterns
from verified_knn.robustness.radius.knn.geometry import QueryGeometry, load_loops
from verified_knn.robustness.radius.knn.multipliers import prove_by_enemy
from verified_knn.robustness.radius.knn.nearest_cell import nearest_cell
from verified_knn.robustness.radius.knn.neighbors import Neighbors
from verified_knn.robustness.radius.knn.region_attacks import attack, attack_cells
from verified_knn.robustness.radius.knn.threshold.search import (
    compile_search,
    search_thresholds,
    suits,
)
from verified_knn.robustness.radius.knn.triangle import triangle_bound
from verified_knn.robustness.radius.method import Method
from verified_knn.spec.certificates.writing import Certificate

_STARTS = 8  # of the first attack
# The loops are compiled before a job, since within one it would use up a query's time limit.
_BUDGET = Budget(0.5)
_SECONDS_A_CELL = 1e-3  # interpreted, for each query and neighbour: a high guess


class CellSearch(Method):
    default_regions = KNN_REGIONS

    def __init__(self, adapter: Adapter, neighbors: Neighbors) -> None:
        super().__init__(adapter)
        self.neighbors, self.rows = neighbors, neighbors.X
        self.name = "exact 1-NN regions" if neighbors.K == 1 else "K-NN branch and bound"
        self.can_certify = neighbors.rule.ties_by_row

    def begin(self, brackets: list[QueryBracket]) -> None:
        neighbors, guesses = self.neighbors, []
        plain = [each for each in brackets if each.norm == "l2" and (each.units == 1).all()]
        queries = len(brackets) or math.inf  # a method that wraps this one does not tell
        _BUDGET.spend(_SECONDS_A_CELL * neighbors.points.size * neighbors.K * queries)
        with compiling(True) if _BUDGET.is_exceeded() else nullcontext():
            load_loops()
            if plain and ActiveSet1NN.suits(neighbors):
                guesses = list(map(ActiveSet1NN(neighbors).guess, plain))
        if any(suits(neighbors, each) for each in brackets):
            compile_search()
        if guesses:
            QueryBracket.offer_one_each(plain, np.array(guesses))

    def narrow(self, bracket: QueryBracket, certify: bool) -> None:
        # Plain 1-NN needs no branch and bound: each enemy's cell is a case of the proof.
        by_enemy = certify and self.neighbors.K == 1 and (bracket.units == 1).all()
        if certify and not by_enemy:
            self._prove(bracket)
        elif certify or not bracket.is_closed:
            self._search(bracket, by_enemy)
        if bracket.example is None and not bracket.is_closed:
            nearest_flips(bracket, self.neighbors.X[self.neighbors.codes != bracket.answer], 1)

    def _search(self, bracket: QueryBracket, certify: bool) -> None:
        for view in self.neighbors.views(bracket):
            geometry = QueryGeometry(view, bracket)
            if view.K == 1 and not bracket.is_closed:
                geometry.conclude(nearest_cell(geometry))
            # 1-NN needs the general search only to settle a cell that just touches the bounds.
            if view.K > 1 or not (bracket.is_closed or certify or bracket.seconds_left <= 0):
                _attack(geometry)
                if suits(view, bracket):
                    geometry.conclude(search_thresholds(geometry))
                if not (bracket.is_closed or bracket.is_overdue):
                    geometry.conclude(search_votes(geometry))
            if bracket.is_closed or bracket.lower < view.horizon:
                break
        if certify:
            prove_by_enemy(geometry)
        elif not bracket.is_closed:  # the time may have run out before any bound
            bracket.lower = max(bracket.lower, triangle_bound(self.neighbors, bracket))

    def _prove(self, bracket: QueryBracket) -> None:
        """Only a bound whose proof is written down counts. The quicker searches give examples."""
        for view in self.neighbors.views(bracket):
            geometry = QueryGeometry(view, bracket)
            if view.K == 1:
                with bracket.spending(0.5):
                    nearest_cell(geometry)
            else:
                _attack(geometry)
                if suits(view, bracket):
                    with bracket.spending(0.3):
                        search_thresholds(geometry)
            prove_votes(geometry)
            if bracket.is_closed or bracket.lower < view.horizon:
                break
        if not bracket.is_closed:
            prove_margin(self.neighbors, bracket)

    def certificate(self, bracket: QueryBracket) -> Certificate:
        return write_certificate(bracket, self.adapter)

    def attack_regions(self, bracket: QueryBracket, count: int) -> None:
        attack_cells(QueryGeometry(next(self.neighbors.views(bracket)), bracket), count)


def _attack(geometry: QueryGeometry) -> None:
    bracket = geometry.bracket
    if not flip_patterns(geometry):
        return
    with bracket.spending(0.5), suppress(OutOfTime):
        targets = nearest_flips(bracket, geometry.neighbors.X[geometry.enemies], _STARTS)
        if bracket.example is None:  # the bounds may keep every training row from a flip
            sample_flips(bracket)
        attack(geometry, targets)
