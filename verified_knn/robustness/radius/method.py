"""What every way of narrowing a bracket offers, and the certificate of a k-NN bracket."""

from fractions import Fraction
from typing import Any

from verified_knn._runtime.arrays import Floats
from verified_knn.estimators.classifier import certifier_of
from verified_knn.robustness.adapters.base import TIED, Adapter
from verified_knn.robustness.radius.bracket import QueryBracket, Step
from verified_knn.robustness.radius.result import Radii
from verified_knn.spec.certificates.writing import (
    Certificate,
    Number,
    certify_radius,
    write_number,
)


class Method:
    """A way to narrow brackets, set up once for a model and shared by all its queries.

    Attributes:
        default_regions: How many regions `attack_regions` tries by default, or 0 without it.
        rows: Points of all classes, from which to look for an example, in the queries' units.
    """

    name: str
    can_certify = False
    default_regions = 0
    rows: Floats

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter

    def accept(self, Q: Any, points: Floats) -> None:
        """Refuse queries for which the method would not be sound. `points` were read from `Q`."""

    def require_certificates(self) -> None:
        if not self.can_certify:
            raise ValueError(
                "certify=True needs a VerifiedKNNClassifier with uniform weights, but the model "
                f"is {self.adapter.model!r}."
            )

    def begin(self, brackets: list[QueryBracket]) -> None:
        """Do what is quicker for many queries at once, before any query's clock starts."""

    def narrow(self, bracket: QueryBracket, certify: bool) -> None:
        """Narrow the bracket of a query that has an answer and a feature that can move.

        With `certify`, leave only a bound that has a proof.
        """
        raise NotImplementedError

    def certificate(self, bracket: QueryBracket) -> Certificate:
        """Return a bracket's certificate, if the method `can_certify`.

        The example may have changed since `narrow`. A bracket that was never narrowed needs no
        proof: its vote is tied, or nothing can move.
        """
        return _write_certificate(bracket, self.adapter)

    def attack_regions(self, bracket: QueryBracket, count: int) -> None:
        """Offer the projections onto the regions of the `count` nearest rows of other answers.

        This is the approximate attack of Yang, Rashtchian, Wang and Chaudhuri (2020).
        """
        raise NotImplementedError

    def deliver(self, radii: Radii, Q: Any, points: Floats) -> Radii:
        """Return the result in the terms of the queries as they were given."""
        return radii


def _write_certificate(bracket: QueryBracket, adapter: Adapter) -> Certificate:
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
