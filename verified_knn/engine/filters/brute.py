"""The matrix-multiply filter, for high dimensions.

It takes a cheap lower bound on every score (tiles.py), and scores in double precision only the
points still within the query's bound (rescore.py). The multiply is fused with that comparison, so
no score matrix is stored and no BLAS threads are involved.
"""

from itertools import product

import numpy as np

from verified_knn.engine.filters import regions
from verified_knn.engine.filters.base import Spread
from verified_knn.engine.filters.candidates import CandidateLists
from verified_knn.engine.filters.choice import choose_precision
from verified_knn.engine.filters.duplicates import group_duplicates
from verified_knn.engine.filters.quantize import byte_quantizer, fit_quantizer
from verified_knn.engine.filters.rescore import Distinct
from verified_knn.engine.filters.scan import PackedRegion, scan
from verified_knn.engine.filters.stored import Stored, StoredPoints
from verified_knn.engine.filters.tiles import PANEL, PRECISIONS, TILE
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Floats, Ints
from verified_knn.engine.runtime.memory import require_memory

_FEWEST_TO_SPLIT = 256  # distinct points


class BruteForce:
    """A `Filter` that looks at every distinct point. It keeps `stored`, and does not copy it."""

    block_size, spare_room = 80 * TILE, 960

    def __init__(self, stored: Stored, metric: GapMetric) -> None:
        n, dim = len(stored.table), stored.dim
        self.stored, self._metric = stored, metric
        per_row = np.dtype(metric.precision).itemsize * dim + 80  # panels and row numbers
        require_memory(n * per_row, f"an index of {n:,} rows and {dim:,} columns")
        self.rows, heads = group_duplicates(stored.table)
        groups = np.column_stack([heads[:-1], np.diff(heads)])
        self.duplicates = groups[groups[:, 1] > 1]
        self._split = None
        if len(groups) >= _FEWEST_TO_SPLIT:  # they are in the order of a hash, as good as random
            sample = stored.points(self.rows[groups[: regions.SAMPLE, 0]])
            self._split = regions.find_regions(sample[:, : stored.width])
        if self._split is None:
            self._regions = {0: self._region(groups)}
            return
        on_axes = stored.table[:, self._split.axes]
        homes = self._split.homes(
            on_axes * stored.factors[:, None] if len(stored.factors) else on_axes
        )[self.rows[groups[:, 0]]]
        self._regions = {it: self._region(groups[homes == it]) for it in np.unique(homes).tolist()}

    @property
    def points(self) -> StoredPoints:
        return StoredPoints.of(self.stored, self.rows)

    def visiting_order(self, queries: Floats, spread: Spread) -> Ints:
        return np.arange(len(queries), dtype=np.int64)

    def collect(self, queries: Floats, lists: CandidateLists) -> None:
        each = np.arange(len(queries), dtype=np.int64)
        if len(again := self._scan(queries, lists, each, may_guess=True)):
            lists.counts[again] = 0
            self._scan(queries, lists, again, may_guess=False)

    def _region(self, groups: Ints) -> PackedRegion:
        rows, metric, stored = self.rows[groups[:, 0]], self._metric, self.stored
        quantizer = fit_quantizer(metric, stored.points(rows[:31]))
        precision = PRECISIONS[choose_precision(metric, stored, rows, quantizer.centre)]
        if precision.dtype is np.uint8:
            quantizer = byte_quantizer(quantizer, stored.table)
        panels = precision.pack(quantizer, stored, rows, PANEL)
        unit = (1 + quantizer.error) * quantizer.scale ** (metric.degree * metric.root.power)
        points = Distinct(stored, self.rows, np.column_stack([rows, groups]))
        return PackedRegion(points, quantizer, precision, unit, panels)

    def _scan(self, queries: Floats, lists: CandidateLists, chosen: Ints, may_guess: bool) -> Ints:
        """Returns the queries that must be scanned again, since a guess was too low."""
        if self._split is None:
            return chosen[scan(self._metric, self._regions[0], queries, chosen, lists, may_guess)]
        homes = self._split.homes(queries[:, self._split.axes][chosen])
        failed = np.zeros(len(queries), bool)
        # Its own region gives a query a bound that skips the others.
        for is_home, (number, region) in product((True, False), self._regions.items()):
            if len(ids := chosen[(homes == number) == is_home]):
                failed[ids] |= scan(self._metric, region, queries, ids, lists, may_guess)
        return failed.nonzero()[0]
