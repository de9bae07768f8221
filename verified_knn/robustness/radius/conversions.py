"""Methods that ask another method the same question in other units, and convert its bracket."""

import math
import sys
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from attrs import evolve

from verified_knn._runtime.arrays import Floats
from verified_knn.robustness.adapters.base import TIED, Adapter
from verified_knn.robustness.adapters.knn import UnitView
from verified_knn.robustness.adapters.pipeline import GAP, ScaledAdapter, record_pipeline
from verified_knn.robustness.norms import EPS, size_error
from verified_knn.robustness.radius.bracket import LowerBound, QueryBracket, StopRule
from verified_knn.robustness.radius.descent import nearest_flips, walk_towards
from verified_knn.robustness.radius.limits import check_amounts
from verified_knn.robustness.radius.method import Method
from verified_knn.robustness.radius.result import Radii
from verified_knn.robustness.radius.steps import move_onto_steps
from verified_knn.spec.certificates.writing import Certificate, record_raw_bracket

_OVERSHOOTS = 1 + np.array([1e-12, 1e-10, 1e-8, 1e-7, 1e-5, 1e-3])[:, None]


class Conversion(Method):
    """A method that has `inner` do the work, in the units of another model."""

    def __init__(self, adapter: Adapter, inner: Method, rows: Floats) -> None:
        super().__init__(adapter)
        self.inner, self.rows, self.name = inner, rows, inner.name
        self.can_certify, self.default_regions = inner.can_certify, inner.default_regions

    def begin(self, brackets: list[QueryBracket]) -> None:
        self.inner.begin([])

    def narrow(self, bracket: QueryBracket, certify: bool) -> None:
        self._delegate(bracket, lambda converted: self.inner.narrow(converted, certify))

    def attack_regions(self, bracket: QueryBracket, count: int) -> None:
        self._delegate(bracket, lambda converted: self.inner.attack_regions(converted, count))

    def _delegate(self, bracket: QueryBracket, work: Callable[[QueryBracket], None]) -> None:
        """Convert the bracket's question, apply `work` to that, and take over what it finds."""
        raise NotImplementedError


class RawUnits(Conversion):
    """The radius of a pipeline in the units of its input, from that of its final model.

    Each column that can move goes through a rising affine map. So a raw question is the final
    model's question with another scale and other bounds, but for the rounding of the map.
    """

    adapter: ScaledAdapter

    def _delegate(self, bracket: QueryBracket, work: Callable[[QueryBracket], None]) -> None:
        scaled = self._scaled(bracket)
        if not scaled.is_closed:
            work(scaled)
        self._carry_back(scaled, bracket)

    def certificate(self, bracket: QueryBracket) -> Certificate:
        scaled = self._scaled(bracket)
        scaled.bound = bracket.bound.scaled or scaled.bound
        if bracket.answer == TIED:
            scaled.bound, scaled.upper, scaled.example = LowerBound(), 0.0, scaled.x
        elif bracket.example is not None:
            scaled.offer(self.adapter.transform(bracket.example[None]))
        numeric = self.adapter.numeric

        def raw(point: Floats) -> Any:
            return np.where(bracket.x == GAP, np.nan, point)[numeric].tolist()

        return record_raw_bracket(
            self.inner.certificate(scaled),
            scale=bracket.scale[numeric].tolist(),
            box=(raw(bracket.low), raw(bracket.high)),
            bracket=(bracket.lower, bracket.upper),
            example=None if bracket.example is None else raw(bracket.example),
        )

    def require_certificates(self) -> None:
        self.inner.require_certificates()
        record_pipeline(self.adapter, [], np.empty((0, self.adapter.width)))  # for its refusals

    def accept(self, Q: Any, points: Floats) -> None:
        for row, _ in np.argwhere(np.isinf(self.adapter.transform(points)))[:1].tolist():
            raise ValueError(f"Row {row} of the queries is too large for a double once scaled.")
        if len(points):
            self.adapter.confirm(Q, points)

    def deliver(self, radii: Radii, Q: Any, points: Floats) -> Radii:
        has_example = np.isfinite(radii.upper)
        if has_example.any():
            self.adapter.confirm(Q, np.where(has_example[:, None], radii.examples, points))
        examples = self.adapter.with_cells_of(Q, radii.examples)
        if radii.certificates is None:
            return evolve(radii, examples=examples)
        queries = self.adapter.with_cells_of(Q, points)
        certificates = record_pipeline(self.adapter, radii.certificates, queries)
        return evolve(radii, examples=examples, certificates=certificates)

    def _scaled(self, bracket: QueryBracket) -> QueryBracket:
        """Return the same question for the final model. Rounding keeps the order of a column."""
        adapter = self.adapter
        self._refuse_placeholders(bracket.low, bracket.high)
        x, low, high = adapter.transform(np.array([bracket.x, bracket.low, bracket.high]))
        scale, growth = np.ones(len(x)), adapter.growth.max(initial=1)
        scale[adapter.places] = bracket.scale[adapter.sources] * adapter.slopes * growth
        check_amounts("Once scaled by the pipeline, scale", scale, x[None])
        scaled = QueryBracket(adapter.final, x, bracket.answer, bracket.norm, (low, high), scale)
        if (low == high).all():
            scaled.raise_lower(math.inf)
        scaled.target = bracket.target.with_room(0.0)
        scaled.allow(bracket.seconds_left)
        return scaled

    def _refuse_placeholders(self, low: Floats, high: Floats) -> None:
        """Refuse bounds that include a number which stands for a gap, where a column jumps."""
        for j in self.adapter.sources:
            for number in self.adapter.placeholders(j):
                if low[j] < high[j] and low[j] <= number <= high[j]:
                    raise ValueError(
                        f"This pipeline has a SimpleImputer with missing_values={number:g}, which "
                        f"a change of column {self.adapter.column_name(j)} could reach. Give "
                        "bounds that leave that number out, or mark missing values with NaN."
                    )

    def _carry_back(self, scaled: QueryBracket, bracket: QueryBracket) -> None:
        """Take over the final model's bound, and find a raw point near its example."""
        places, sources, slopes = self.adapter.places, self.adapter.sources, self.adapter.slopes
        errors = np.array(self.adapter.rounding_errors(bracket.x.tolist()))
        errors *= bracket.units[sources] > 0
        slacks = errors / scaled.scale[places]
        slack = float(slacks.sum()) * (1 + size_error(len(slacks)))
        lower = max((scaled.lower - slack) * (1 - 2 * EPS) - 2.0**-1070, 0.0)
        bracket.bound = LowerBound(lower, scaled=scaled.bound)
        if scaled.example is None:
            return
        move, nearest = (scaled.example - scaled.x)[places], bracket.x.copy()
        nearest[sources] += move / slopes
        # Rounding may leave the way back just short of the boundary, so try a little past it too.
        past = nearest.copy()
        past[sources] += np.sign(move) * (errors / slopes + np.abs(np.spacing(nearest[sources])))
        # A column as coarse as a timestamp does better without that push.
        beyond = (bracket.x + (point - bracket.x) * _OVERSHOOTS for point in (nearest, past))
        points = bracket.clip(np.vstack([nearest, past, *beyond]))
        points = points[np.isfinite(self.adapter.transform(points)).all(axis=1)]
        if not bracket.offer(points).any():  # the example was on a tie that no raw point reaches
            walk_towards(bracket, nearest_flips(bracket, self.rows, 8), rounds=8)
        if bracket.example is not None:
            has_moved = (bracket.example != bracket.x)[sources]
            bracket.resolution = scaled.resolution + 4 * float(slacks[has_moved].sum())


class DecimalGrid(Conversion):
    """The radius of a model that reads its points as written, from that of its `unit_model`.

    Examples are put on a decimal grid. The lower bound holds between the grid points too, so a
    bracket stays open by about a step of the grid.
    """

    def __init__(self, adapter: Adapter, view: UnitView, inner: Method) -> None:
        super().__init__(adapter, inner, view.rows)
        self._view = view
        # Rounded up, so that the bound in whole units covers every move of a given size.
        self._factors = np.array([x if x == 1 else x * (1 + 4 * EPS) for x in view.factors], float)

    def _delegate(self, bracket: QueryBracket, work: Callable[[QueryBracket], None]) -> None:
        in_units, error = self._in_units(bracket)
        # Rounding a query that lies at a boundary may carry it over. Its bound is then 0.
        if not error or self.inner.adapter.answers(in_units.x[None])[0] == bracket.answer:
            work(in_units)
        else:
            in_units.example = in_units.x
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

    def _in_units(self, bracket: QueryBracket) -> tuple[QueryBracket, float]:
        """Return the same question in whole units, and a bound on the rounding of its query."""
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


def _rounded(numbers: list[Fraction | Any], towards: float) -> Floats:
    """Round each number to a double on one side. A bound too large for one is as good as none."""
    limit = sys.float_info.max
    doubles = np.array([min(max(x, -limit), limit) for x in numbers], float)
    pairs = zip(doubles.tolist(), numbers, strict=True)
    is_short = [near < x if towards > 0 else near > x for near, x in pairs]
    return np.where(is_short, np.nextafter(doubles, towards), doubles)
