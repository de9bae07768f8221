"""What an audit asks of its model, beside the radii."""

from typing import Any

from verified_knn._text.words import counted
from verified_knn.engine.internal import Floats
from verified_knn.robustness.adapters import adapt
from verified_knn.robustness.auditing.findings import Findings, as_texts
from verified_knn.robustness.norms import metric_of


def describe_model(model: Any) -> str:
    adapter = adapt(model)
    plain = adapter.plain
    if (rule := plain.neighbor_rule()) is not None:
        kind = f"{rule.K}-NN, {metric_of(rule.norm).name} distance"
        kind += ", votes weighted by 1/distance" * rule.weighted
    else:
        kind = f"forest of {counted(len(plain.trees()), 'tree')}" if plain.is_forest else "one tree"
    return kind if plain is adapter else f"{kind}, in a {adapter.name}"


def answers_at(findings: Findings, points: Floats) -> list[str | None]:
    """The model's answers, with ties treated as they were for the radii."""
    adapter = adapt(findings.model).plain.for_radius()
    if not findings.settings.count_ties:
        adapter = adapter.by_predict()
    if adapter.decimals is not None:
        points = points.round(adapter.decimals)
    return as_texts(adapter.labels_of(adapter.answers(points)))
