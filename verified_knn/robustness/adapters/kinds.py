"""The adapters of trees, forests, models that have a gradient, and defenses."""

from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn.robustness.adapters.base import TIED, Adapter, Network

FOREST_REGIONS = 100
NETWORK_ROUNDS = 200


class TreeAdapter(Adapter):
    kind = DecisionTreeClassifier
    has_radius = predicts_top_vote = has_exact_attack = True

    def trees(self) -> list[Any]:
        return [self.model]


class ForestAdapter(Adapter):
    kind = RandomForestClassifier
    has_radius = predicts_top_vote = is_forest = True
    published_regions = FOREST_REGIONS

    def trees(self) -> list[Any]:
        return list(self.model.estimators_)


class LogisticAdapter(Adapter):
    kind = LogisticRegression
    training_rounds = 20

    def network(self) -> Network:
        return Network([self.model.coef_.T], [self.model.intercept_], "identity")


class MLPAdapter(Adapter):
    kind = MLPClassifier

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        # scikit-learn offers `partial_fit` for neither the L-BFGS solver nor early stopping.
        self.learns_by_epochs = model.solver != "lbfgs" and not model.early_stopping
        self.training_rounds = NETWORK_ROUNDS if self.learns_by_epochs else 1

    def network(self) -> Network:
        return Network(self.model.coefs_, self.model.intercepts_, self.model.activation)


class DefenseAdapter(Adapter):
    """A fitted defense, which lets a plain model answer for it."""

    def __init__(self, model: Any, inner: Adapter) -> None:
        super().__init__(model)
        self._inner = inner

    @property
    def plain(self) -> Adapter:
        return self._inner.plain

    @property
    def columns(self) -> list[Any] | None:
        return super().columns or getattr(self.model, "_columns", None)

    def answers(self, Z: Floats) -> Ints:
        codes = self._inner.answers(Z)  # among fewer classes, if the defense has lost one
        return np.where(codes == TIED, TIED, self.codes_of(self._inner.model.classes_)[codes])
