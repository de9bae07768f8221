"""What the robustness tools need of each kind of model. Nothing else asks what kind one is."""

from typing import Any

from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.validation import check_is_fitted

from verified_knn.engine.internal import Model
from verified_knn.estimators import VerifiedKNNClassifier
from verified_knn.estimators.classifier import beyond_plain_vote
from verified_knn.estimators.queries import RadiusQueries
from verified_knn.estimators.voting import NeighborsClassifier
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.adapters.defense import DefenseAdapter
from verified_knn.robustness.adapters.networks import LogisticAdapter, MLPAdapter
from verified_knn.robustness.adapters.pipeline import PipelineAdapter
from verified_knn.robustness.adapters.sklearn_knn import SklearnKNNAdapter
from verified_knn.robustness.adapters.trees import ForestAdapter, TreeAdapter
from verified_knn.robustness.adapters.verified_knn import VerifiedAdapter

_ADAPTERS: list[type[Adapter]] = [
    VerifiedAdapter,  # first, since our classifier also counts as a KNeighborsClassifier
    SklearnKNNAdapter,
    TreeAdapter,
    ForestAdapter,
    LogisticAdapter,
    MLPAdapter,
]


def adapt(model: Any) -> Adapter:
    """The adapter for a model's kind, or else the one that asks it for nothing but answers."""
    if isinstance(model, Adapter):
        return model
    if hasattr(model, "defended_model_"):
        return DefenseAdapter(model, adapt(model.defended_model_))
    if isinstance(model, PipelineAdapter.kind):
        return PipelineAdapter(model, adapt)
    require_supported(model)
    return next((it for it in _ADAPTERS if isinstance(model, it.kind)), Adapter)(model)


def exact_classifier(model: Any) -> Any:
    """One of our classifiers that no change will touch, with the rows and the vote of `model`."""
    if hasattr(model, "__sklearn_tags__"):
        check_is_fitted(model)
    if isinstance(model, NeighborsClassifier):
        return model._snapshot()
    if isinstance(model, KNeighborsClassifier):
        return SklearnKNNAdapter(model).exact_counterpart()
    # The sharded classifier is known by its field, since importing it needs Dask.
    if isinstance(getattr(model, "_model", None), Model):
        return model
    inner = [name for name in ("best_estimator_", "defended_model_") if hasattr(model, name)]
    raise TypeError(
        "explain takes one of verified-knn's classifiers or a KNeighborsClassifier, alone or at "
        f"the end of a Pipeline, not {type(model).__name__}."
        + "".join(f" Pass its {name}." for name in inner)
    )


def require_supported(model: Any) -> None:
    """Refuse one of our estimators, fitted or not, that decides otherwise than the tools assume."""
    name = type(model).__name__
    if isinstance(model, RadiusQueries):
        raise TypeError(
            f"The robustness tools do not take a {name}. They reason about the vote of the K "
            "nearest rows: use VerifiedKNNClassifier."
        )
    if isinstance(model, VerifiedKNNClassifier):
        names = model.metric, getattr(model, "effective_metric_", None)
        refused = [metric for metric in ("cosine", "inner_product", "jaccard") if metric in names]
        if argument := f"metric={refused[0]!r}" if refused else beyond_plain_vote(model):
            raise ValueError(
                f"The robustness tools do not take a {name} with {argument}. They reason about "
                "one output, under uniform or distance weights, and about distances that follow "
                "from the gaps between coordinates."
            )
