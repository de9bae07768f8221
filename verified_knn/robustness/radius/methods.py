"""Which method narrows the bracket for which model."""

import copy
import math
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from verified_knn.engine.values import TRAINING
from verified_knn.estimators import VerifiedKNNClassifier
from verified_knn.robustness.models import as_queries, unwrap
from verified_knn.robustness.norms import Floats
from verified_knn.robustness.radius import forest, grid
from verified_knn.robustness.radius.bracket import Bracket
from verified_knn.robustness.radius.descent import nearest_flips, shrink, walk_towards
from verified_knn.robustness.radius.multipliers import collect_multipliers
from verified_knn.robustness.radius.nearest import nearest_cell
from verified_knn.robustness.radius.neighbors import Neighbors
from verified_knn.robustness.radius.scene import Scene, compile_kernels
from verified_knn.robustness.radius.search import search_votes
from verified_knn.robustness.radius.sprint import Sprint
from verified_knn.robustness.radius.trees import Trees, nearest_leaf
from verified_knn.robustness.radius.triangle import triangle_bound
from verified_knn.robustness.radius.upsets import attack_cells

_KINDS = (
    VerifiedKNNClassifier,
    KNeighborsClassifier,
    DecisionTreeClassifier,
    RandomForestClassifier,
)


class Method:
    """A way to narrow brackets, set up once for a model and shared by all its queries."""

    name: str
    can_certify = False
    default_regions = 0

    def __init__(self, model: Any) -> None:
        self.model = model

    def begin(self, brackets: list[Bracket]) -> None:
        """Do what is quicker for many queries at once, before any query's clock starts."""

    def narrow(self, bracket: Bracket, certify: bool) -> None:
        raise NotImplementedError

    def attack_regions(self, bracket: Bracket, count: int) -> None:
        """The published approximate attack, for the methods that have `default_regions`."""
        raise NotImplementedError


def choose_method(model: Any, X_train: Any) -> Method:
    """The method for a fitted model. Any model that has none is refused by name."""
    given, model = model, _plain_model(model)
    if isinstance(model, DecisionTreeClassifier):
        return _Leaves(model)
    if isinstance(model, RandomForestClassifier):
        return _Forest(model, None if X_train is None else as_queries(given, X_train, TRAINING))
    if isinstance(model, VerifiedKNNClassifier) and model.index_.decimals is not None:
        return _Decimals(model)
    neighbors = Neighbors(model)
    return (_Cells if neighbors.has_flat_faces else _Triangle)(model, neighbors)


def _plain_model(model: Any) -> Any:
    model = unwrap(model)
    name = type(model).__name__
    kind = next((kind for kind in _KINDS if isinstance(model, kind)), None)
    # A subclass that answers in its own way is no longer the model that the methods describe.
    if kind is None or any(
        getattr(type(model), method, None) is not getattr(kind, method, None)
        for method in ("predict", "predict_proba", "decide", "kneighbors")
    ):
        advice = (
            " For a pipeline, transform the queries and pass its last step."
            if hasattr(model, "steps")
            else ""
        )
        kinds = " or ".join(kind.__name__ for kind in _KINDS)
        raise TypeError(f"A radius needs a fitted {kinds}, not {name}.{advice}")
    check_is_fitted(model)
    if isinstance(model.classes_, list):
        raise ValueError(f"This {name} has several outputs, and a radius is for one. Fit on one.")
    if kind is not VerifiedKNNClassifier:
        # It is asked thousands of small questions: threads, logs and frames would only slow it.
        model = copy.copy(model)
        vars(model).update(n_jobs=1, verbose=0)
        vars(model).pop("feature_names_in_", None)
    return model


class _Cells(Method):
    default_regions = 50

    def __init__(self, model: Any, neighbors: Neighbors) -> None:
        super().__init__(model)
        self.neighbors = neighbors
        self.name = "exact 1-NN regions" if neighbors.K == 1 else "K-NN branch and bound"
        self.can_certify = neighbors.K == 1 and neighbors.ties_by_row

    def begin(self, brackets: list[Bracket]) -> None:
        compile_kernels()
        if brackets and brackets[0].norm == "l2" and Sprint.suits(self.neighbors):
            sprint = Sprint(self.neighbors)
            Bracket.offer_one_each(brackets, np.array([sprint.guess(each) for each in brackets]))

    def narrow(self, bracket: Bracket, certify: bool) -> None:
        if bracket.is_closed and not certify:
            return
        for view in self.neighbors.views(bracket.x, bracket.answer, bracket.norm):
            scene = Scene(view, bracket)
            if view.K == 1 and not bracket.is_closed:
                scene.conclude(nearest_cell(scene))
            # 1-NN needs the general search only to settle a cell that just touches the bounds.
            if view.K > 1 or not (bracket.is_closed or certify or bracket.seconds_left <= 0):
                scene.conclude(search_votes(scene))
            if bracket.is_closed or bracket.lower < view.horizon:
                break
        if not bracket.is_closed and not certify:  # the time may have run out before any bound
            bracket.lower = max(bracket.lower, triangle_bound(self.neighbors, bracket))
        if bracket.example is None and not bracket.is_closed:
            nearest_flips(bracket, self.neighbors.X[self.neighbors.codes != bracket.answer], 1)
        if certify:
            collect_multipliers(scene)

    def attack_regions(self, bracket: Bracket, count: int) -> None:
        views = self.neighbors.views(bracket.x, bracket.answer, bracket.norm)
        attack_cells(Scene(next(views), bracket), count)


class _Triangle(Method):
    name = "margin bound and attack"

    def __init__(self, model: Any, neighbors: Neighbors) -> None:
        super().__init__(model)
        self.neighbors = neighbors

    def narrow(self, bracket: Bracket, certify: bool) -> None:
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

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.grid = grid.Grid(model)
        self.inner = choose_method(self.grid.twin, None)
        self.name, self.can_certify = self.inner.name, self.inner.can_certify
        self.default_regions = self.inner.default_regions

    def begin(self, brackets: list[Bracket]) -> None:
        self.inner.begin([])

    def narrow(self, bracket: Bracket, certify: bool) -> None:
        in_units = self.grid.in_units(bracket)
        self.inner.narrow(in_units, certify)
        self.grid.carry_back(in_units, bracket)

    def attack_regions(self, bracket: Bracket, count: int) -> None:
        in_units = self.grid.in_units(bracket)
        self.inner.attack_regions(in_units, count)
        self.grid.carry_back(in_units, bracket)


class _Leaves(Method):
    name = "exact tree leaves"

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.tree = Trees([model])

    def narrow(self, bracket: Bracket, certify: bool) -> None:
        nearest_leaf(self.tree, bracket)


class _Forest(Method):
    name = "forest regions and MILP"
    default_regions = forest.FOREST_REGIONS

    def __init__(self, model: Any, X_train: Floats | None) -> None:
        super().__init__(model)
        self.trees = Trees(model.estimators_)
        width = model.n_features_in_
        self.rows = forest.made_up_rows(self.trees, width) if X_train is None else X_train

    def narrow(self, bracket: Bracket, certify: bool) -> None:
        bracket.least_batch = 1024  # a forest's time goes into each call, not into each point
        forest.search_forest(self.trees, bracket, self.rows)

    def attack_regions(self, bracket: Bracket, count: int) -> None:
        forest.attack_boxes(self.trees, bracket, self.rows, count)
