"""What the robustness tools need of each kind of model. Nothing else asks what kind one is."""

import copy
from typing import Any

from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from verified_knn.engine.internal import Model
from verified_knn.estimators import VerifiedKNNClassifier
from verified_knn.estimators.classifier import beyond_plain_vote, require_plain_vote
from verified_knn.estimators.queries import RadiusQueries
from verified_knn.estimators.voting import NeighborsClassifier
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.adapters.kinds import (
    DefenseAdapter,
    ForestAdapter,
    LogisticAdapter,
    MLPAdapter,
    TreeAdapter,
)
from verified_knn.robustness.adapters.knn import (
    ExactlyScaledAdapter,
    Numbers,
    SklearnKNNAdapter,
    VerifiedAdapter,
)
from verified_knn.robustness.adapters.pipeline import (
    PipelineAdapter,
    ScaledAdapter,
    ScaledFileAdapter,
    steps_of,
)
from verified_knn.spec.certificates.columns import PreparedColumn

_ADAPTERS: list[type[Adapter]] = [
    VerifiedAdapter,  # first, since our classifier also counts as a KNeighborsClassifier
    SklearnKNNAdapter,
    TreeAdapter,
    ForestAdapter,
    LogisticAdapter,
    MLPAdapter,
]


def adapt(model: Any) -> Adapter:
    """Return the adapter for a model's kind. For an unknown kind it asks only for answers."""
    if isinstance(model, Adapter):
        return model
    if hasattr(model, "defended_model_"):
        return DefenseAdapter(model, adapt(model.defended_model_))
    if isinstance(model, Pipeline):
        return PipelineAdapter(model, adapt)
    require_supported(model)
    return next((it for it in _ADAPTERS if isinstance(model, it.kind)), Adapter)(model)


def scaled_classifier(model: VerifiedKNNClassifier, factors: Numbers, shifts: Numbers) -> Adapter:
    """Adapt a model whose first columns were scaled by x * factor - shift before it was fitted.

    The scaling is exact if the model reads numbers as written, and otherwise is done in doubles.
    """
    others = model.n_features_in_ - len(factors)
    factors, shifts = [*factors, *[1] * others], [*shifts, *[0] * others]
    if model.index_.searcher.schema.denominator is not None:
        return ExactlyScaledAdapter(model, factors, shifts)
    columns = [
        PreparedColumn(j, (("multiply", float(factor)), ("subtract", float(shift))))
        for j, (factor, shift) in enumerate(zip(factors, shifts, strict=True))
    ]
    return ScaledFileAdapter(model, columns, len(columns), VerifiedAdapter(model))


def exact_model(model: Any) -> Any:
    """Return a copy that ends in the exact counterpart of scikit-learn's k-NN classifier.

    A model that ends in anything else is returned as it is.
    """
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        if (exact := exact_model(last)) is last:
            return model
        model = copy.copy(model)
        model.steps = [*model.steps[:-1], (name, exact)]
    elif isinstance(model, KNeighborsClassifier) and not isinstance(model, VerifiedKNNClassifier):
        adapter = SklearnKNNAdapter(model)
        adapter.for_radius()  # which refuses a subclass that answers in its own way
        return adapter.exact_counterpart()
    return model


def for_certificates(model: Any) -> tuple[ScaledAdapter | None, VerifiedKNNClassifier]:
    """Return the adapter of a model's pipeline, if it has one, and the classifier at its end.

    A model that does not end in a `VerifiedKNNClassifier` is refused by name.
    """
    if not isinstance(last := steps_of(model)[-1], VerifiedKNNClassifier):
        raise _wrong_kind("certify takes a VerifiedKNNClassifier", last)
    if last is model:
        return None, last
    require_plain_vote(last)
    return PipelineAdapter(model, VerifiedAdapter).in_raw_units(), last


def exact_classifier(model: Any) -> Any:
    """Return a snapshot of one of our classifiers, or the exact model of scikit-learn's."""
    if hasattr(model, "__sklearn_tags__"):
        check_is_fitted(model)
    if isinstance(model, NeighborsClassifier):
        return model._snapshot()
    if isinstance(model, KNeighborsClassifier):
        return SklearnKNNAdapter(model).exact_counterpart()
    # The sharded classifier is known by its field, since importing it needs Dask.
    if isinstance(getattr(model, "_model", None), Model):
        return model
    raise _wrong_kind("explain takes one of verified-knn's classifiers", model)


def _wrong_kind(takes: str, model: Any) -> TypeError:
    inner = [name for name in ("best_estimator_", "defended_model_") if hasattr(model, name)]
    return TypeError(
        f"{takes} or a KNeighborsClassifier, alone or at the end of a Pipeline, not "
        f"{type(model).__name__}." + "".join(f" Pass its {name}." for name in inner)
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
