"""scikit-learn's decision tree and random forest."""

from typing import Any

from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from verified_knn.robustness.adapters.base import Adapter

FOREST_REGIONS = 100


class TreeAdapter(Adapter):
    kind = DecisionTreeClassifier
    has_radius = predicts_top_vote = True

    def trees(self) -> list[Any]:
        return [self.model]

    @property
    def has_exact_attack(self) -> bool:
        return True


class ForestAdapter(Adapter):
    kind = RandomForestClassifier
    has_radius = predicts_top_vote = is_forest = True

    def trees(self) -> list[Any]:
        return list(self.model.estimators_)

    @property
    def published_regions(self) -> int:
        return FOREST_REGIONS
