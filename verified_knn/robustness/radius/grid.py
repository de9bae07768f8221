"""Models with `decimals=n`, which accept only points on a grid.

The lower bound is that of the rule between the grid points too, so a bracket stays open by about
a step of the grid.
"""

import numpy as np

from verified_knn.estimators import VerifiedKNNClassifier
from verified_knn.robustness.adapters import adapt
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.norms import EPS
from verified_knn.robustness.radius.bracket import QueryBracket
from verified_knn.robustness.radius.knn.certificates import write_certificate
from verified_knn.robustness.radius.method import Method
from verified_knn.robustness.radius.steps import move_onto_steps
from verified_knn.spec.certificates.writing import Certificate


def twin_in_units(adapter: Adapter) -> Adapter:
    """A model that answers as this one does, in units of the last place, and accepts any point."""
    model = adapter.exact_vote()
    twin = VerifiedKNNClassifier(
        model.n_neighbors, weights=model.weights, metric=model.effective_metric_
    )
    return adapt(twin.fit(model.index_.searcher.table.values, model.label_codes_))


class DecimalGrid(Method):
    """Has `inner` work on the model's `twin_in_units`, and then moves onto the grid."""

    def __init__(self, adapter: Adapter, inner: Method) -> None:
        super().__init__(adapter)
        self.inner, self.name, self.can_certify = inner, inner.name, inner.can_certify
        self.default_regions = inner.default_regions
        table = adapter.exact_vote().index_.searcher.table
        self.schema, self.unit = table.schema, float(10**table.decimals)
        self.rows = inner.rows / self.unit

    def begin(self, brackets: list[QueryBracket]) -> None:
        self.inner.begin([])

    def narrow(self, bracket: QueryBracket, certify: bool) -> None:
        in_units = self._in_units(bracket)
        self.inner.narrow(in_units, certify)
        self._carry_back(in_units, bracket)

    def certificate(self, bracket: QueryBracket) -> Certificate:
        return write_certificate(bracket, self.adapter)

    def attack_regions(self, bracket: QueryBracket, count: int) -> None:
        in_units = self._in_units(bracket)
        self.inner.attack_regions(in_units, count)
        self._carry_back(in_units, bracket)

    def _in_units(self, bracket: QueryBracket) -> QueryBracket:
        """The same question, put to the twin."""
        x = self.schema.read(bracket.x[None]).values[0].astype(np.float64)
        low, high = np.rint(bracket.low * self.unit), np.rint(bracket.high * self.unit)
        low -= low / self.unit > bracket.low  # outwards, so that the lower bound covers all
        high += high / self.unit < bracket.high
        box = np.minimum(low, x), np.maximum(high, x)
        in_units = QueryBracket(
            self.inner.adapter, x, bracket.answer, bracket.norm, box, bracket.scale
        )
        in_units.allow(bracket.seconds_left)
        return in_units

    def _carry_back(self, in_units: QueryBracket, bracket: QueryBracket) -> None:
        """Take over the twin's bound, and find grid points near its example."""
        # The doubles that stand for the decimals are off by up to half their spacing.
        bracket.noise = bracket.size(np.spacing(bracket.x) * (bracket.units > 0))
        bracket.lower = max(in_units.lower / self.unit * (1 - 4 * EPS) - bracket.noise, 0.0)
        bracket.resolution = in_units.resolution / self.unit + 3 * bracket.noise
        bracket.evidence = in_units.evidence
        near = None if in_units.example is None else in_units.example / self.unit
        move_onto_steps(bracket, np.full(len(bracket.x), 1 / self.unit), near, self.rows)
