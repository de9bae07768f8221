"""Which method narrows the bracket for which model."""

import math
from typing import Any

import numpy as np

from verified_knn.engine.internal import TRAINING, Floats
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.adapters.knn import KNN_REGIONS
from verified_knn.robustness.adapters.trees import FOREST_REGIONS
from verified_knn.robustness.radius import grid
from verified_knn.robustness.radius.bracket import QueryBracket
from verified_knn.robustness.radius.descent import nearest_flips, shrink, walk_towards
from verified_knn.robustness.radius.knn.active_set import ActiveSet1NN
from verified_knn.robustness.radius.knn.branch_and_bound import search_votes
from verified_knn.robustness.radius.knn.geometry import QueryGeometry, compile_kernels
from verified_knn.robustness.radius.knn.multipliers import collect_multipliers
from verified_knn.robustness.radius.knn.nearest_cell import nearest_cell
from verified_knn.robustness.radius.knn.neighbors import Neighbors
from verified_knn.robustness.radius.knn.region_attacks import attack_cells
from verified_knn.robustness.radius.knn.triangle import triangle_bound
from verified_knn.robustness.radius.trees import forest
from verified_knn.robustness.radius.trees.nodes import Trees, nearest_leaf


class Method:
    """A way to narrow brackets, set up once for a model and shared by all its queries."""

    name: str
    can_certify = False
    default_regions = 0

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter

    def begin(self, brackets: list[QueryBracket]) -> None:
        """Do what is quicker for many queries at once, before any query's clock starts."""

    def narrow(self, bracket: QueryBracket, certify: bool) -> None:
        raise NotImplementedError

    def attack_regions(self, bracket: QueryBracket, count: int) -> None:
        """The published approximate attack, for the methods that have `default_regions`."""
        raise NotImplementedError


def choose_method(given: Adapter, X_train: Any) -> Method:
    """The method for a fitted model. Any model that has none is refused by name."""
    adapter = given.plain.for_radius()
    if adapter.is_forest:
        return _Forest(adapter, None if X_train is None else given.points(X_train, TRAINING))
    rule = adapter.neighbor_rule()
    if rule is None:
        return _Leaves(adapter)
    if adapter.decimals is not None:
        return _Decimals(adapter)
    neighbors = Neighbors(rule)
    return (_Cells if neighbors.has_flat_faces else _Triangle)(adapter, neighbors)


class _Cells(Method):
    default_regions = KNN_REGIONS

    def __init__(self, adapter: Adapter, neighbors: Neighbors) -> None:
        super().__init__(adapter)
        self.neighbors = neighbors
        self.name = "exact 1-NN regions" if neighbors.K == 1 else "K-NN branch and bound"
        self.can_certify = neighbors.K == 1 and neighbors.rule.ties_by_row

    def begin(self, brackets: list[QueryBracket]) -> None:
        compile_kernels()
        if brackets and brackets[0].norm == "l2" and ActiveSet1NN.suits(self.neighbors):
            active_set = ActiveSet1NN(self.neighbors)
            QueryBracket.offer_one_each(
                brackets, np.array([active_set.guess(each) for each in brackets])
            )

    def narrow(self, bracket: QueryBracket, certify: bool) -> None:
        if bracket.is_closed and not certify:
            return
        for view in self.neighbors.views(bracket.x, bracket.answer, bracket.norm):
            geometry = QueryGeometry(view, bracket)
            if view.K == 1 and not bracket.is_closed:
                geometry.conclude(nearest_cell(geometry))
            # 1-NN needs the general search only to settle a cell that just touches the bounds.
            if view.K > 1 or not (bracket.is_closed or certify or bracket.seconds_left <= 0):
                geometry.conclude(search_votes(geometry))
            if bracket.is_closed or bracket.lower < view.horizon:
                break
        if not bracket.is_closed and not certify:  # the time may have run out before any bound
            bracket.lower = max(bracket.lower, triangle_bound(self.neighbors, bracket))
        if bracket.example is None and not bracket.is_closed:
            nearest_flips(bracket, self.neighbors.X[self.neighbors.codes != bracket.answer], 1)
        if certify:
            collect_multipliers(geometry)

    def attack_regions(self, bracket: QueryBracket, count: int) -> None:
        views = self.neighbors.views(bracket.x, bracket.answer, bracket.norm)
        attack_cells(QueryGeometry(next(views), bracket), count)


class _Triangle(Method):
    name = "margin bound and attack"

    def __init__(self, adapter: Adapter, neighbors: Neighbors) -> None:
        super().__init__(adapter)
        self.neighbors = neighbors

    def narrow(self, bracket: QueryBracket, certify: bool) -> None:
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


class _Decimals(Method):
    """Works on a twin of the model in whole units of the last place, then moves onto the grid."""

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self.grid = grid.Grid(adapter.exact_vote())
        self.inner = choose_method(self.grid.twin, None)
        self.name, self.can_certify = self.inner.name, self.inner.can_certify
        self.default_regions = self.inner.default_regions

    def begin(self, brackets: list[QueryBracket]) -> None:
        self.inner.begin([])

    def narrow(self, bracket: QueryBracket, certify: bool) -> None:
        in_units = self.grid.in_units(bracket)
        self.inner.narrow(in_units, certify)
        self.grid.carry_back(in_units, bracket)

    def attack_regions(self, bracket: QueryBracket, count: int) -> None:
        in_units = self.grid.in_units(bracket)
        self.inner.attack_regions(in_units, count)
        self.grid.carry_back(in_units, bracket)


class _Leaves(Method):
    name = "exact tree leaves"

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self.tree = Trees(adapter.trees())

    def narrow(self, bracket: QueryBracket, certify: bool) -> None:
        nearest_leaf(self.tree, bracket)


class _Forest(Method):
    name = "forest regions and MILP"
    default_regions = FOREST_REGIONS

    def __init__(self, adapter: Adapter, X_train: Floats | None) -> None:
        super().__init__(adapter)
        self.trees = Trees(adapter.trees())
        width = adapter.model.n_features_in_
        self.rows = forest.made_up_rows(self.trees, width) if X_train is None else X_train

    def narrow(self, bracket: QueryBracket, certify: bool) -> None:
        bracket.least_batch = 1024  # a forest's time goes into each call, not into each point
        forest.search_forest(self.trees, bracket, self.rows)

    def attack_regions(self, bracket: QueryBracket, count: int) -> None:
        forest.attack_boxes(self.trees, bracket, self.rows, count)
