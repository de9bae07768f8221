"""Models that read their points as written, whose examples are therefore put on a decimal grid.

The lower bound is that of the rule between the grid points too, so a bracket stays open by about
a step of the grid.
"""

import math
import sys
from fractions import Fraction
from typing import Any

import numpy as np

from verified_knn._runtime.arrays import Floats
from verified_knn.robustness.adapters.base import Adapter
from verified_knn.robustness.adapters.units import UnitView
from verified_knn.robustness.norms import EPS
from verified_knn.robustness.radius.bracket import LowerBound, QueryBracket, StopRule
from verified_knn.robustness.radius.certificates import write_certificate
from verified_knn.robustness.radius.method import Method
from verified_knn.robustness.radius.steps import move_onto_steps
from verified_knn.spec.certificates.writing import Certificate


class DecimalGrid(Method):
    """Has `inner` work on the view's `twin`, and then moves onto the grid."""

    def __init__(self, adapter: Adapter, view: UnitView, inner: Method) -> None:
        super().__init__(adapter)
        self.inner, self.name, self.can_certify = inner, inner.name, inner.can_certify
        self.default_regions = inner.default_regions
        self._view, self.rows = view, view.rows
        # Rounded up, so that the twin's bound covers every move of a given size.
        self._factors = np.array([x if x == 1 else x * (1 + 4 * EPS) for x in view.factors], float)

    def begin(self, brackets: list[QueryBracket]) -> None:
        self.inner.begin([])

    def narrow(self, bracket: QueryBracket, certify: bool) -> None:
        in_units, error = self._in_units(bracket)
        # Rounding a query that lies at a boundary may carry it over. Its bound is then 0.
        if not error or self.inner.adapter.answers(in_units.x[None])[0] == bracket.answer:
            self.inner.narrow(in_units, certify)
        else:
            in_units.example = in_units.x
        self._carry_back(in_units, error, bracket)

    def certificate(self, bracket: QueryBracket) -> Certificate:
        return write_certificate(bracket, self.adapter)

    def attack_regions(self, bracket: QueryBracket, count: int) -> None:
        in_units, error = self._in_units(bracket)
        self.inner.attack_regions(in_units, count)
        self._carry_back(in_units, error, bracket)

    def _in_units(self, bracket: QueryBracket) -> tuple[QueryBracket, float]:
        """The same question put to the twin, and the size of the move that rounds its query."""
        x, low, high = (
            [number * self._view.denominator for number in self._view.exactly(point)]
            for point in (bracket.x, bracket.low, bracket.high)
        )
        box = _rounded(low, -math.inf), _rounded(high, math.inf)  # so that the bound covers all
        scale, near = bracket.scale * self._factors, np.array(x, float)
        in_units = QueryBracket(self.inner.adapter, near, bracket.answer, bracket.norm, box, scale)
        target = bracket.target.with_room(2 * bracket.size(self._view.steps * (bracket.units > 0)))
        in_units.target = StopRule(*(side * self._view.denominator for side in target))
        in_units.allow(bracket.seconds_left)
        return in_units, in_units.size(_rounded(x, math.inf) - _rounded(x, -math.inf))

    def _carry_back(self, in_units: QueryBracket, error: float, bracket: QueryBracket) -> None:
        """Take over the twin's bound, and find grid points near its example."""
        unit = float(self._view.denominator)
        # The doubles that stand for the decimals are off by up to half their spacing.
        bracket.noise = bracket.size(np.spacing(bracket.x) * (bracket.units > 0))
        lower = (in_units.lower - error) / unit
        lower = max(lower * (1 - 4 * EPS) - bracket.noise, 0.0)
        bracket.bound = LowerBound(lower, in_units.bound.proof)
        bracket.resolution = (in_units.resolution + error) / unit + 3 * bracket.noise
        near = None
        if in_units.example is not None:
            near = bracket.x + (in_units.example - in_units.x) / self._view.slopes
        move_onto_steps(bracket, self._view.steps, near, self.rows)


def _rounded(numbers: list[Fraction | Any], towards: float) -> Floats:
    """The nearest doubles on one side. A bound too large for a double is as good as none."""
    limit = sys.float_info.max
    doubles = np.array([min(max(x, -limit), limit) for x in numbers], float)
    pairs = zip(doubles.tolist(), numbers, strict=True)
    is_short = [near < x if towards > 0 else near > x for near, x in pairs]
    return np.where(is_short, np.nextafter(doubles, towards), doubles)
