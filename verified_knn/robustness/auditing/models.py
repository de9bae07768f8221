"""What an audit asks of its model, beside the radii."""

from typing import Any

from verified_knn._runtime.arrays import Floats
from verified_knn._text.words import counted
from verified_knn.robustness.adapters import adapt
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.auditing.findings import Findings, as_texts
from verified_knn.robustness.norms import metric_of


def answering(model: Any) -> Adapter:
    """The adapter that a radius asks, in the units of the model's input."""
    return adapt(model).in_raw_units().plain.for_radius()


def describe_model(model: Any) -> str:
    """Of the classifier itself, without any pipeline or defense around it."""
    final = answering(model).final
    if (rule := final.neighbor_rule()) is None:
        return f"forest of {counted(len(final.trees()), 'tree')}" if final.is_forest else "one tree"
    kind = f"{rule.K}-NN, {metric_of(rule.norm).name} distance"
    return kind + ", votes weighted by 1/distance" * rule.weighted


def answers_at(findings: Findings, points: Floats) -> list[str | None]:
    """The model's answers for pictures and estimates, with ties treated as for the radii."""
    adapter = asked = findings.adapter
    if (view := adapter.in_units) is not None:  # so many points would take long as written
        asked, points = adapt(view.twin), view.rounded(points)
    if not findings.settings.count_ties:
        asked = asked.by_predict()
    return as_texts(adapter.labels_of(asked.answers(points)))
