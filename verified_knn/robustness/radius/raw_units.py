"""Radii of a pipeline, in the units of its input.

Each column that can move goes through a rising affine map. So a raw question is the final model's
question with another scale and other bounds, but for the rounding of the map.
"""

import math
from typing import Any

import numpy as np
from attrs import evolve

from verified_knn._runtime.arrays import Floats
from verified_knn.robustness.adapters.base import TIED
from verified_knn.robustness.adapters.pipeline import GAP, ScaledAdapter
from verified_knn.robustness.adapters.recording import record_pipeline
from verified_knn.robustness.norms import EPS, check_amounts, size_error
from verified_knn.robustness.radius.bracket import LowerBound, QueryBracket
from verified_knn.robustness.radius.descent import nearest_flips, walk_towards
from verified_knn.robustness.radius.method import Method
from verified_knn.robustness.radius.result import Radii
from verified_knn.spec.certificates.columns import OPERATIONS
from verified_knn.spec.certificates.writing import Certificate, record_raw_bracket

_OVERSHOOTS = 1 + np.array([1e-12, 1e-10, 1e-8, 1e-7, 1e-5, 1e-3])[:, None]


class RawUnits(Method):
    """Has `inner` work on the final model, and carries its bracket back."""

    adapter: ScaledAdapter

    def __init__(self, adapter: ScaledAdapter, inner: Method) -> None:
        super().__init__(adapter)
        self.inner, self.name, self.can_certify = inner, inner.name, inner.can_certify
        self.default_regions = inner.default_regions
        # The final model's columns that can move, and the raw column of each.
        self._places = [i for i, each in enumerate(adapter.prepared) if not each.is_category]
        self._columns = [adapter.prepared[place] for place in self._places]
        self._sources = [column.source for column in self._columns]
        self._slopes = np.array([_slope(column.steps) for column in self._columns])
        self._most_steps = max((len(column.steps) for column in self._columns), default=0)
        self.rows = adapter.unscaled(inner.rows)

    def begin(self, brackets: list[QueryBracket]) -> None:
        self.inner.begin([])

    def narrow(self, bracket: QueryBracket, certify: bool) -> None:
        scaled = self._scaled(bracket)
        if not scaled.is_closed:
            self.inner.narrow(scaled, certify)
        self._carry_back(scaled, bracket)

    def attack_regions(self, bracket: QueryBracket, count: int) -> None:
        scaled = self._scaled(bracket)
        if not scaled.is_closed:
            self.inner.attack_regions(scaled, count)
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
        """The same question, put to the final model. Rounding keeps the order of a column."""
        self._refuse_placeholders(bracket.low, bracket.high)
        x, low, high = self.adapter.transform(np.array([bracket.x, bracket.low, bracket.high]))
        scale = np.ones(len(x))
        room = 1 + 2 * (self._most_steps + 1) * EPS
        scale[self._places] = bracket.scale[self._sources] * self._slopes * room
        check_amounts("Once scaled by the pipeline, scale", scale, x[None])
        final = self.inner.adapter
        scaled = QueryBracket(final, x, bracket.answer, bracket.norm, (low, high), scale)
        if (low == high).all():
            scaled.raise_lower(math.inf)
        scaled.target = bracket.target.with_room(0.0)
        scaled.allow(bracket.seconds_left)
        return scaled

    def _refuse_placeholders(self, low: Floats, high: Floats) -> None:
        """A column jumps where a measurement becomes the number that stands for a missing one."""
        for j in self._sources:
            for number in self.adapter.placeholders(j):
                if low[j] < high[j] and low[j] <= number <= high[j]:
                    raise ValueError(
                        f"This pipeline has a SimpleImputer with missing_values={number:g}, which "
                        f"a change of column {self.adapter.column_name(j)} could reach. Give "
                        "bounds that leave that number out, or mark missing values with NaN."
                    )

    def _errors(self, x: Floats) -> Floats:
        """How much further than its slope says rounding may carry each column, doubled."""
        errors = []
        for column in self._columns:
            value, error = float(x[column.source]), 0.0
            for name, constant in column.steps:
                value = OPERATIONS[name](value, constant)
                error = error if name == "subtract" else OPERATIONS[name](error, constant)
                error += 2 * EPS * abs(value) + 2.0**-1070
            errors.append(error)
        return np.array(errors)

    def _carry_back(self, scaled: QueryBracket, bracket: QueryBracket) -> None:
        errors = self._errors(bracket.x) * (bracket.units[self._sources] > 0)
        slacks = errors / scaled.scale[self._places]
        slack = float(slacks.sum()) * (1 + size_error(len(slacks)))
        lower = max((scaled.lower - slack) * (1 - 2 * EPS) - 2.0**-1070, 0.0)
        bracket.bound = LowerBound(lower, scaled=scaled.bound)
        if scaled.example is None:
            return
        # Rounding may leave the way back just short of the boundary, so try a little past it too.
        nearest = self._moved_like(bracket.x, scaled.x, scaled.example[None])[0]
        past = nearest.copy()
        outwards = np.sign(scaled.example - scaled.x)[self._places]
        past[self._sources] += outwards * (
            errors / self._slopes + np.abs(np.spacing(nearest[self._sources]))
        )
        # A column as coarse as a timestamp does better without that push.
        beyond = (bracket.x + (point - bracket.x) * _OVERSHOOTS for point in (nearest, past))
        points = bracket.clip(np.vstack([nearest, past, *beyond]))
        points = points[np.isfinite(self.adapter.transform(points)).all(axis=1)]
        if not bracket.offer(points).any():  # the example was on a tie that no raw point reaches
            walk_towards(bracket, nearest_flips(bracket, self.rows, 8), rounds=8)
        if bracket.example is not None:
            has_moved = (bracket.example != bracket.x)[self._sources]
            bracket.resolution = scaled.resolution + 4 * float(slacks[has_moved].sum())

    def _moved_like(self, x: Floats, scaled_x: Floats, points: Floats) -> Floats:
        """About the raw points that become these, given one that becomes `scaled_x`."""
        moved = np.tile(x, (len(points), 1))
        moved[:, self._sources] += (points - scaled_x)[:, self._places] / self._slopes
        return moved


def _slope(steps: tuple[tuple[str, float], ...]) -> float:
    slope = 1.0
    for name, constant in steps:
        slope = slope if name == "subtract" else OPERATIONS[name](slope, constant)
    return slope
