"""What the robustness tools need of each kind of model. Nothing else asks what kind one is."""

from typing import Any

from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.adapters.defense import DefenseAdapter
from verified_knn.robustness.adapters.networks import LogisticAdapter, MLPAdapter
from verified_knn.robustness.adapters.sklearn_knn import SklearnKNNAdapter
from verified_knn.robustness.adapters.trees import ForestAdapter, TreeAdapter
from verified_knn.robustness.adapters.verified_knn import VerifiedAdapter

_ADAPTERS: list[type[Adapter]] = [
    VerifiedAdapter,
    SklearnKNNAdapter,
    TreeAdapter,
    ForestAdapter,
    LogisticAdapter,
    MLPAdapter,
]


def adapt(model: Any) -> Adapter:
    """The adapter for a model's kind, or else the one that asks it for nothing but answers."""
    if hasattr(model, "defended_model_"):
        return DefenseAdapter(model, adapt(model.defended_model_))
    return next((it for it in _ADAPTERS if isinstance(model, it.kind)), Adapter)(model)
