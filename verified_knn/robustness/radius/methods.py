"""Which method narrows the bracket for which model."""

from typing import Any

from verified_knn._runtime.arrays import Floats
from verified_knn.engine.internal import TRAINING
from verified_knn.robustness.adapters import adapt
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.adapters.pipeline import ScaledAdapter
from verified_knn.robustness.adapters.trees import FOREST_REGIONS
from verified_knn.robustness.radius.bracket import QueryBracket
from verified_knn.robustness.radius.euclidean.search import EuclideanSearch
from verified_knn.robustness.radius.general.search import GeneralSearch
from verified_knn.robustness.radius.grid import DecimalGrid
from verified_knn.robustness.radius.method import Method
from verified_knn.robustness.radius.neighbors import Neighbors
from verified_knn.robustness.radius.raw_units import RawUnits
from verified_knn.robustness.radius.trees import forest
from verified_knn.robustness.radius.trees.nodes import Trees, nearest_leaf, require_same_model


def choose_method(given: Adapter, X_train: Any, count_ties: bool = True) -> Method:
    """The method for a fitted model. Any model that has none is refused by name."""
    adapter = given.plain.for_radius()
    if not count_ties:
        adapter = adapter.by_predict()
    rows = None
    if X_train is not None and adapter.final.is_forest:
        rows = given.points(X_train, TRAINING)
    if isinstance(adapter, ScaledAdapter):
        inner = _method_of(adapter.final, None if rows is None else adapter.transform(rows))
        return RawUnits(adapter, inner)
    return _method_of(adapter, rows)


def _method_of(adapter: Adapter, X_train: Floats | None) -> Method:
    if adapter.is_forest:
        return _Forest(adapter, X_train)
    rule = adapter.neighbor_rule()
    if rule is None:
        return _Leaves(adapter)
    if (view := adapter.in_units) is not None:
        inner = choose_method(adapt(view.twin), None, adapter.counts_ties)
        return DecimalGrid(adapter, view, inner)
    neighbors = Neighbors(rule)
    return (EuclideanSearch if neighbors.has_flat_faces else GeneralSearch)(adapter, neighbors)


class _Leaves(Method):
    name = "exact tree leaves"

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self.tree = Trees(adapter.trees())
        require_same_model(self.tree, adapter.model)
        self.rows = forest.made_up_rows(self.tree, adapter.model.n_features_in_)

    def narrow(self, bracket: QueryBracket, certify: bool) -> None:
        nearest_leaf(self.tree, bracket)


class _Forest(Method):
    name = "forest regions and MILP"
    default_regions = FOREST_REGIONS

    def __init__(self, adapter: Adapter, X_train: Floats | None) -> None:
        super().__init__(adapter)
        self.trees = Trees(adapter.trees())
        require_same_model(self.trees, adapter.model)
        width = adapter.model.n_features_in_
        self.rows = forest.made_up_rows(self.trees, width) if X_train is None else X_train

    def narrow(self, bracket: QueryBracket, certify: bool) -> None:
        bracket.least_batch = 1024  # a forest's time goes into each call, not into each point
        forest.search_forest(self.trees, bracket, self.rows)

    def attack_regions(self, bracket: QueryBracket, count: int) -> None:
        forest.attack_boxes(self.trees, bracket, self.rows, count)
