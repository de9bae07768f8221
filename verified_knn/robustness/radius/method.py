"""What every way of narrowing a bracket offers."""

from typing import Any

from verified_knn._runtime.arrays import Floats
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.radius.bracket import QueryBracket
from verified_knn.robustness.radius.result import Radii
from verified_knn.spec.certificates.writing import Certificate


class Method:
    """A way to narrow brackets, set up once for a model and shared by all its queries.

    Attributes:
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
        """Some feature can move, and the query has an answer.

        With `certify`, leave only a bound that has a proof.
        """
        raise NotImplementedError

    def certificate(self, bracket: QueryBracket) -> Certificate:
        """For the methods that `can_certify`. The example may have changed since `narrow`.

        A bracket that was never narrowed needs no proof: its vote is tied, or nothing can move.
        """
        raise NotImplementedError

    def attack_regions(self, bracket: QueryBracket, count: int) -> None:
        """The published approximate attack, for the methods that have `default_regions`."""
        raise NotImplementedError

    def deliver(self, radii: Radii, Q: Any, points: Floats) -> Radii:
        """The result in the terms of the queries as they were given."""
        return radii
