"""From a bracket and its proof to a certificate."""

from fractions import Fraction

from verified_knn._runtime.arrays import Floats
from verified_knn.estimators.classifier import certifier_of
from verified_knn.robustness.adapters.base import TIED, Adapter
from verified_knn.robustness.radius.bracket import QueryBracket, Step
from verified_knn.spec.certificates.writing import (
    Certificate,
    Number,
    certify_radius,
    write_number,
)


def write_certificate(bracket: QueryBracket, adapter: Adapter) -> Certificate:
    """Return the certificate of a bracket whose proof is in the units of the index."""
    model = adapter.exact_vote()
    certifier, view = certifier_of(model), adapter.in_units
    unit = 1 if view is None else view.denominator
    scale: list[Number] = bracket.scale.tolist()
    if view is not None:
        scale = [
            x if by == 1 else Fraction(x) * by for x, by in zip(scale, view.factors, strict=True)
        ]

    def written(point: Floats) -> list[Number]:
        numbers: list[Number] = point.tolist() if view is None else view.exactly(point)
        return numbers

    labels = [str(label) for label in model.classes_]
    issued = certify_radius(
        certifier.data,
        metric=model.effective_metric_,
        k=int(model.n_neighbors),
        query=written(bracket.x),
        label=None if bracket.answer == TIED else labels[bracket.answer],
        example=None if bracket.example is None else written(bracket.example),
        norm=bracket.norm,
        box=(written(bracket.low), written(bracket.high)),
        scale=scale,
        classes=() if adapter.counts_ties else labels,
        bracket=(bracket.lower, bracket.upper),
        proof=(),
    )
    # The steps are in the format already, and a copy of them all would cost more than the search.
    issued["claim"]["proof"] = [_as_claimed(step, unit) for step in bracket.bound.proof or ()]
    return certifier.named(issued)


def _as_claimed(step: Step, unit: int) -> Step:
    """Return the step with its column weights in the file's units."""
    if isinstance(step, dict) and "conflict" in step and step["conflict"]["columns"]:
        weights = [write_number(weight / unit) for weight in step["conflict"]["column_weights"]]
        return {"conflict": step["conflict"] | {"column_weights": weights}}
    return step
