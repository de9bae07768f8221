"""From a bracket and its evidence to a certificate."""

from fractions import Fraction

from verified_knn.engine.internal import Floats
from verified_knn.estimators.classifier import certifier_of
from verified_knn.robustness.adapters.base import TIED, Adapter
from verified_knn.robustness.radius.bracket import QueryBracket
from verified_knn.robustness.radius.knn.case_proof import Step
from verified_knn.spec.certificates.writing import (
    Certificate,
    Number,
    certify_radius,
)


def write_certificate(bracket: QueryBracket, adapter: Adapter) -> Certificate:
    """The evidence is a list of steps, in the units of the index."""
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
        proof=[_as_claimed(step, labels, unit) for step in bracket.evidence or []],
    )
    return certifier.named(issued)


def _as_claimed(step: Step, labels: list[str], unit: int) -> Step:
    if isinstance(step, str):
        return step
    match step:
        case {"focus": threats}:
            return {"focus": [[None if c is None else labels[c], count] for c, count in threats]}
        case {"conflict": conflict}:
            weights = [weight / unit for weight in conflict["column_weights"]]
            return {"conflict": conflict | {"column_weights": weights}}
    return step
