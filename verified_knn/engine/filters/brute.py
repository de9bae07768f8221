"""The matrix-multiply filter, for high dimensions.

It takes a cheap lower bound on every score (quantize.py), and scores in double precision only the
points still within the query's bound (scan.py). The multiply is fused with that comparison, so no
score matrix is stored and no BLAS threads are involved.
"""

import numpy as np

from verified_knn.engine.filters import regions
from verified_knn.engine.filters.base import Spread
from verified_knn.engine.filters.candidates import CandidateLists
from verified_knn.engine.filters.duplicates import group_duplicates
from verified_knn.engine.filters.quantize import PANEL, PRECISIONS, TILE, fit_quantizer
from verified_knn.engine.filters.scan import PackedRegion, new_pending, scan
from verified_knn.engine.filters.stored import Stored, StoredPoints
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Bools, Floats, Ints
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.runtime.simd import WIDTH

_FEWEST_TO_SPLIT = 2048  # distinct points


class BruteForce:
    """A `Filter` that looks at every distinct point. It keeps `stored`, and does not copy it."""

    block_size, spare_room = 80 * TILE, 960

    def __init__(self, stored: Stored, metric: GapMetric) -> None:
        n, dim = len(stored.table), stored.dim
        self.stored, self._metric, self._precision = stored, metric, PRECISIONS[metric.precision]
        per_row = 4 / self._precision.per_item * dim + 72  # panels and row numbers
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
        return StoredPoints(self.stored, self.rows, np.empty((WIDTH, self.stored.dim)))

    def visiting_order(self, queries: Floats, spread: Spread) -> Ints:
        return np.arange(len(queries), dtype=np.int64)

    def collect(self, queries: Floats, lists: CandidateLists) -> None:
        each = np.arange(len(queries), dtype=np.int64)
        if len(again := each[self._scan(queries, lists, each, may_guess=True)]):
            lists.counts[again], lists.best[again] = 0, np.inf
            self._scan(queries, lists, again, may_guess=False)

    def _region(self, groups: Ints) -> PackedRegion:
        rows, metric = self.rows[groups[:, 0]], self._metric
        quantizer = fit_quantizer(metric, self.stored.points(rows[:31]))
        panels = self._precision.pack(quantizer, self.stored, rows, PANEL)
        unit = (1 + quantizer.error) * quantizer.scale ** (metric.degree * metric.root.power)
        return PackedRegion(quantizer, unit, panels, rows, groups)

    def _scan(self, queries: Floats, lists: CandidateLists, chosen: Ints, may_guess: bool) -> Bools:
        """Returns the queries that must be scanned again, since a guess was too low."""
        visits = [(region, chosen) for region in self._regions.values()]
        if self._split is not None:  # its own region gives a query a bound that skips the others
            homes = self._split.homes(queries[:, self._split.axes][chosen])
            visits = [(region, chosen[homes == it]) for it, region in self._regions.items()]
            visits += [(region, chosen[homes != it]) for it, region in self._regions.items()]
        failed, asked = np.zeros(len(queries), bool), Stored.of(queries)
        for region, ids in (visit for visit in visits if len(visit[1])):
            tiles = self._precision.pack(region.quantizer, asked, ids, TILE)
            pending = new_pending(ids, tiles, lists.wanted * may_guess, self.stored.dim, failed)
            scan(self._metric, self._precision, region, self.stored, queries, lists, pending)
        return failed
