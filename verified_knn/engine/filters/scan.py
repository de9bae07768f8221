"""The brute-force filter, for high dimensions.

It takes a cheap lower bound on every score (tiles.py). A point whose lowered score is within the
query's limit waits, and is scored in doubles as late as possible (pending.py). The multiply is
fused with that comparison, so no matrix of scores is stored and no BLAS threads are involved.
"""

from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from verified_knn.engine.filters.candidates import (
    BOUND,
    OVERFLOWED,
    Candidates,
    Request,
    move_within,
    size_of,
)
from verified_knn.engine.filters.choice import choose_precision
from verified_knn.engine.filters.pending import (
    GUESS,
    LIMIT,
    MOST_AT_ONCE,
    NEXT_GUESS,
    WAITING,
    Pending,
    guess,
    limit,
    new_pending,
    rescore,
)
from verified_knn.engine.filters.quantize import Packed, Quantizer, byte_quantizer, fit_quantizer
from verified_knn.engine.filters.tiles import PANEL, PRECISIONS, TILE, Precision, load_panel
from verified_knn.engine.metrics.gaps import GapMetric
from verified_knn.engine.runtime.arrays import Array, Bools, Floats, Ints, Singles
from verified_knn.engine.runtime.interrupts import WORK_A_CALL, stop_if_abandoned
from verified_knn.engine.runtime.jit import kernel
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.runtime.simd import first_bit, splat_like
from verified_knn.engine.table.stored import CACHED_BYTES, Stored

_FEWEST_TO_SPLIT, _SAMPLE, _AXES = 256, 128, 16
_MOST_REGIONS = 8  # with more clusters, scoring a query's whole cluster in doubles costs little
_GAIN = 32  # by which a split must shrink the squared distance from the centre


class PackedRegion(NamedTuple):
    """A run of points, from `first` on, that share a quantizer."""

    first: int
    size: int
    quantizer: Quantizer
    precision: Precision
    unit: float  # see `Pending`
    panels: Packed


class Scan:
    """A `Filter` that looks at every point. It keeps `stored`, and does not copy it.

    A quantized score errs by a share of its points' distance from the centre. So tight clusters
    that lie far apart are split into *regions*, each with its own centre. Any split is sound.

    Attributes:
        order: For each of its points, which of the given points it is.
    """

    block_size, spare_room = 80 * TILE, 960

    def __init__(self, stored: Stored, metric: GapMetric) -> None:
        """The points of `stored` must be in an order that is as good as random."""
        n = len(stored.rows)
        self._metric, self._split, homes = metric, None, np.zeros(n, np.int64)
        if n >= _FEWEST_TO_SPLIT:
            self._split = _find_split(stored.coordinates(stored.rows[:_SAMPLE])[:, : stored.width])
        if self._split is not None:
            axes = Stored.of(np.ascontiguousarray(stored.table[:, self._split.axes]))
            on_axes = axes._replace(factors=stored.factors).coordinates(stored.rows)
            homes = self._split.homes(on_axes[:, : axes.width])
        self.order = homes.argsort(kind="stable")
        self._stored = stored._replace(rows=stored.rows[self.order])
        spans = enumerate(pairwise([0, *np.bincount(homes).cumsum().tolist()]))
        self._regions = {home: self._region(a, b) for home, (a, b) in spans if a < b}

    def collect(self, queries: Floats, ids: Ints, request: Request, out: Candidates) -> None:
        # Until the lists are joined, list i begins at i * room, and `starts[i + 1]` is its size.
        chosen = np.arange(len(ids), dtype=np.int64)
        for may_guess in True, False:  # a query whose guess was too low comes again
            out.bounds[chosen] = request.limits[:, BOUND].take(ids[chosen], mode="clip")
            out.starts[chosen + 1] = 0
            out.passed[chosen] = 0
            chosen = chosen[self._scan_regions(queries, ids, chosen, request, out, may_guess)]
            if len(chosen) == 0:
                break
        _join_lists(out, len(ids), request.room)

    def _region(self, first: int, stop: int) -> PackedRegion:
        metric, stored, rows = self._metric, self._stored, self._stored.rows[first:stop]
        quantizer = fit_quantizer(metric, stored.coordinates(rows[:31]))
        precision = PRECISIONS[choose_precision(metric, stored, rows, quantizer.centre)]
        if precision.dtype is np.uint8:
            quantizer = byte_quantizer(quantizer, stored.table)
        unit = (1 + quantizer.error) * quantizer.scale ** (metric.degree * metric.power)
        size = len(rows) * (np.dtype(precision.dtype).itemsize * stored.dim + 48)
        require_memory(size, f"an index of {len(rows):,} rows and {stored.width:,} columns")
        panels = precision.pack(quantizer, stored, rows, PANEL)
        return PackedRegion(first, stop - first, quantizer, precision, unit, panels)

    def _scan_regions(
        self,
        queries: Floats,
        ids: Ints,
        chosen: Ints,
        request: Request,
        out: Candidates,
        may_guess: bool,
    ) -> Bools:
        """Scan for the chosen lists, and return which of them had a guess that was too low."""
        if self._split is None:
            return self._scan(self._regions[0], queries, ids, chosen, request, out, may_guess)
        homes = self._split.homes(queries[ids[chosen, None], self._split.axes])
        failed = np.zeros(len(chosen), bool)
        # Its own region gives a query a bound that skips the others.
        for is_home, (home, region) in product((True, False), self._regions.items()):
            if (some := (homes == home) == is_home).any():
                lists = chosen[some]
                failed[some] |= self._scan(region, queries, ids, lists, request, out, may_guess)
        return failed

    def _scan(
        self,
        region: PackedRegion,
        queries: Floats,
        ids: Ints,
        chosen: Ints,
        request: Request,
        out: Candidates,
        may_guess: bool,
    ) -> Bools:
        first, size, quantizer, precision, unit, panels = region
        metric, ids = self._metric, ids[chosen]
        tiles = precision.pack(quantizer, Stored.of(queries), ids, TILE)
        pending = new_pending(ids, chosen, tiles.facts, unit, first, size, request.wanted)
        share = quantizer.error + request.margin - 1 + 2.0**-20
        guessing = request.wanted * may_guess, share
        scratch = np.empty(pending.lowered.shape[1]), np.empty(TILE * PANEL, np.float32)
        start, (end, items, _) = 0, panels.items.shape
        at_once = min(MOST_AT_ONCE, CACHED_BYTES // (4 * items)) // PANEL or 1
        step = 4 * WORK_A_CALL // (len(ids) * PANEL * (queries.shape[1] + 128)) or 1
        job = metric, precision, panels, tiles, request, out.bounds, pending, *guessing
        while True:
            stop_if_abandoned()
            start, waiting = _scan(*job, start, min(start + step, end), at_once, *scratch)
            if start == end or waiting:
                spared = 0 if start == end else pending.room // 2
                scoring = metric, self._stored, queries, request, out
                failed = rescore(*scoring, pending, waiting, spared)
                if start == end or (out.bounds[chosen] == OVERFLOWED).all():
                    return failed


class _Split(NamedTuple):
    """A point belongs to the nearest of the centres, judged on a few axes."""

    axes: Ints
    centres: Floats

    def homes(self, on_axes: Array) -> Ints:
        return np.asarray(np.argmin([_squares(on_axes, it) for it in self.centres], axis=0))


def _find_split(sample: Floats) -> _Split | None:
    """By farthest-first traversal (Gonzalez, 1985). None if one centre serves about as well."""
    axes = np.argsort(-np.abs(sample - sample.mean(axis=0)).sum(axis=0))[:_AXES]
    points = sample[:, axes]
    centres = [np.median(points, axis=0)]
    nearest = [_squares(points, centres[0])]
    for _ in range(_MOST_REGIONS):
        centres.append(points[nearest[-1].argmax()])
        nearest.append(np.minimum(nearest[-1], _squares(points, centres[-1])))
    spreads = np.sort(nearest, axis=1)[:, len(sample) * 7 // 8]
    if not 0 < _GAIN * spreads[-1] < spreads[0]:
        return None
    return _Split(axes, np.array(centres[: int((spreads <= 2 * spreads[-1]).argmax()) + 1]))


def _squares(points: Array, centre: Floats) -> Floats:
    gaps = points - centre
    return np.asarray(np.einsum("ij,ij->i", gaps, gaps))


@kernel
def _scan(
    metric: GapMetric,
    precision: Precision,
    panels: Packed,
    tiles: Packed,
    request: Request,
    bounds: Floats,
    pending: Pending,
    wanted: int,
    share: float,
    start: int,
    stop: int,
    at_once: int,
    likely: Floats,
    scores: Singles,
) -> tuple[int, int]:
    """Scan these panels, or until a query has too many points waiting.

    Returns the next panel and, if it is time to score the points that wait, their number.
    """
    limits, counts, m = pending.limits[LIMIT], pending.counts[WAITING], len(pending.ids)
    for i in range(m):
        allowed, guessed = limit(pending, i, bounds[pending.lists[i]]), pending.limits[GUESS, i]
        limits[i] = allowed if allowed < guessed else guessed
    while start < stop:
        # The first guesses come soon, since every point passes until then.
        last, is_full, waiting = min(start + min(at_once, start + 2), stop), False, 0
        seen = last / len(panels.items)
        for tile in range(len(tiles.items)):
            for panel in range(start, last):
                precision.score_tile(metric, panels, panel, tiles, tile, m == 1, scores)
                for lane in range(TILE):
                    own, lanes = np.uint64(tile * TILE + lane), load_panel(scores, lane * PANEL)
                    mask = lanes <= splat_like(lanes, limits[own])
                    while mask:
                        at, count = first_bit(mask), np.uint64(counts[own])
                        mask &= mask - 1
                        pending.lowered[own, count] = scores[lane * PANEL + at]
                        pending.points[own, count] = panel * PANEL + at
                        counts[own] += size_of(request, pending.first + panel * PANEL + at) > 0
            for i in range(tile * TILE, min((tile + 1) * TILE, m)):
                is_due = counts[i] > min(pending.counts[NEXT_GUESS, i], pending.room)
                if is_due or seen == 1:
                    guess(pending, i, panels.facts, request, wanted, share, seen, likely)
                is_full |= counts[i] > pending.room
                waiting += counts[i]
        start = last
        if is_full or seen == 1:
            return start, waiting
    return stop, 0


@kernel
def _join_lists(out: Candidates, count: int, room: int) -> None:
    for i in range(count):
        out.starts[i + 1] = move_within(
            out, i * room, i * room + out.starts[i + 1], out.starts[i], i
        )
