"""Models with `decimals=n`, which accept only points on a grid.

The lower bound is that of the rule between the grid points too, so a bracket stays open by about
a step of the grid.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from verified_knn.engine.internal import Floats, Table
from verified_knn.estimators import VerifiedKNNClassifier
from verified_knn.robustness.adapters import adapt
from verified_knn.robustness.norms import EPS, length
from verified_knn.robustness.radius.bracket import QueryBracket
from verified_knn.robustness.radius.descent import nearest_flips, shrink

_TRIES = 256


class Grid:
    """`twin` answers as the model does, in units of the last place, and accepts any point."""

    def __init__(self, model: Any) -> None:
        table: Table = model.index_.searcher.table
        self.schema, self.units = table.schema, table.values
        self.unit: int = 10**model.index_.decimals
        self.scale = float(self.unit)
        twin = VerifiedKNNClassifier(
            model.n_neighbors, weights=model.weights, metric=model.effective_metric_
        )
        self.twin = adapt(twin.fit(self.units, model.label_codes_))

    def in_units(self, bracket: QueryBracket) -> QueryBracket:
        """The same question, put to the twin."""
        x = self.schema.read(bracket.x[None]).values[0].astype(np.float64)
        low, high = np.rint(bracket.low * self.scale), np.rint(bracket.high * self.scale)
        low -= low / self.scale > bracket.low  # outwards, so that the lower bound covers all
        high += high / self.scale < bracket.high
        box = np.minimum(low, x), np.maximum(high, x)
        in_units = QueryBracket(self.twin, x, bracket.answer, bracket.norm, box)
        in_units.allow(bracket.seconds_left)
        return in_units

    def carry_back(self, in_units: QueryBracket, bracket: QueryBracket) -> None:
        """Take over the twin's bound, and find grid points near its example."""
        if in_units.example is not None:
            self._offer(bracket, self._around(in_units.x, in_units.example))
        # The doubles that stand for the decimals are off by up to half their spacing.
        noise = length(np.spacing(bracket.x), bracket.norm)
        bracket.lower = max(in_units.lower / self.scale * (1 - 4 * EPS) - noise, 0.0)
        bracket.resolution = in_units.resolution / self.scale + 2 * noise
        if in_units.example is not None and not bracket.is_closed:
            rows = self.units / self.scale
            nearest_flips(bracket, rows[(rows == bracket.clip(rows)).all(axis=1)], 8)
            shrink(bracket, rounds=12, grid=self.scale)
        bracket.upper = bracket.upper * (1 + 2 * EPS) + noise
        for enemy, proof in in_units.proofs.items():
            walls = {column: Fraction(w, self.unit) for column, w in proof.walls.items()}
            bracket.proofs[enemy] = proof._replace(walls=walls)

    def _around(self, x: Floats, example: Floats) -> Floats:
        """The example rounded, and roundings up or down at random of points a little past it."""
        random, move = np.random.default_rng(0), example - x
        overshoot = np.geomspace(0.01, 2 + 2 * math.sqrt(len(x)), _TRIES)[:, None]
        points = example + move / (np.abs(move).max() or 1.0) * overshoot
        points += (move != 0) * random.uniform(-0.5, 0.5, points.shape)
        return np.asarray(np.rint(np.vstack([example, points])))

    def _offer(self, bracket: QueryBracket, units: Floats) -> None:
        points = units[(np.abs(units) < 2**53).all(axis=1)] / self.scale
        bracket.offer(points[(points == bracket.clip(points)).all(axis=1)])
