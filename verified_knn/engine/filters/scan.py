"""The brute-force filter, for high dimensions.

It takes a cheap lower bound on every score (quantize.py), from fewer coordinates if the points
allow it (projection.py). A point whose lowered score is within the query's limit waits, and is
scored in doubles as late as possible (pending.py). The multiply is fused with that comparison, so
no matrix of scores is stored and no BLAS threads are involved.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Array, Bools, Floats, Ints, Singles
from verified_knn._runtime.interrupts import WORK_A_CALL, stop_if_abandoned
from verified_knn._runtime.jit import Binder, bind, compiling, kernel
from verified_knn._runtime.memory import require_memory
from verified_knn._runtime.simd import first_bit, splat_like
from verified_knn.engine.filters.candidates import (
    BOUND,
    OVERFLOWED,
    Candidates,
    Request,
    limit_of,
    move_within,
    run_trial,
    size_of,
)
from verified_knn.engine.filters.choice import (
    choose_precision,
    choose_projection,
    is_time_to_project,
    may_project,
    scanning_cost,
    scorings_saved,
)
from verified_knn.engine.filters.pending import (
    GUESS,
    LIMIT,
    MOST_AT_ONCE,
    NEXT_GUESS,
    WAITING,
    Pending,
    Rescorer,
    ScanJob,
    collect_among,
    give_up,
    guess,
    limit,
    new_pending,
    restart,
)
from verified_knn.engine.filters.projection import TOGETHER, PrincipalAxes, project
from verified_knn.engine.filters.quantize import (
    PANEL,
    PRECISIONS,
    TILE,
    Packed,
    Precision,
    Quantizer,
    fit_quantizer,
    load_panel,
    lossless_quantizer,
)
from verified_knn.engine.metrics import GapMetric
from verified_knn.engine.table.stored import CACHED_BYTES, Stored

_FEWEST_TO_SPLIT, _SAMPLE, _AXES = 256, 128, 16
_MOST_REGIONS = 8  # with more clusters, scoring a query's whole cluster in doubles costs little
_GAIN = 32  # by which a split must shrink the squared distance from the centre
_TRIED, _TRIED_WANTED = 32, 10  # the queries of the trial of a projection, and their K
_SCORED_A_NEIGHBOUR = 12  # about how many points a projection leaves for each of the K


class ScanRegion(NamedTuple):
    """A run of points, from `first` on, that share a quantizer and perhaps a projection."""

    first: int
    size: int
    quantizer: Quantizer
    projection: PrincipalAxes | None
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
        """Pack the points of `stored`, which must be in an order that is as good as random."""
        n = len(stored.rows)
        self.metric, self._split, clusters = metric, None, np.zeros(n, np.int64)
        if n >= _FEWEST_TO_SPLIT:
            self._split = _find_split(stored.coordinates(stored.rows[:_SAMPLE])[:, : stored.width])
        if self._split is not None:
            axes = Stored.of(np.ascontiguousarray(stored.table[:, self._split.axes]))
            on_axes = axes._replace(factors=stored.factors).coordinates(stored.rows)
            clusters = self._split.nearest(on_axes[:, : axes.width])
        self.order = clusters.argsort(kind="stable")
        self.stored = stored._replace(rows=stored.rows[self.order])
        spans = enumerate(pairwise([0, *np.bincount(clusters).cumsum().tolist()]))
        self._regions = {cluster: self._region(a, b) for cluster, (a, b) in spans if a < b}
        # The same regions, with those projected that gain by it.
        self._projected: dict[int, ScanRegion] = {}
        self._spared_cells = 0  # that a query need not read there
        self._spent, self._is_tried = 0.0, False  # on scans, and whether `project` has run

    def expect(self, m: int) -> None:
        """Note that m queries are about to come, and `project` once enough have."""
        if not self._is_tried:
            cells = len(self.order) * self.stored.dim
            if is_time_to_project(cells, self._spent, m):
                with compiling(True):
                    self.project()
            self._spent += scanning_cost(cells, m)

    def project(self) -> None:
        """Keep the points in fewer coordinates too, if a trial finds that queries gain by it."""
        if self._is_tried:
            return
        self._is_tried = True
        stored, projected = self.stored, dict(self._regions)
        for cluster, (first, size, quantizer, *_) in self._regions.items():
            rows = stored.rows[first : first + size]
            if may_project(self.metric, stored, rows, quantizer.centre):
                queries = stored.coordinates(rows[-_TRIED:])
                trial = queries, self._kth_scores(queries)
                if projection := choose_projection(stored, rows, quantizer, *trial):
                    projected[cluster] = self._region(first, first + size, projection)
        self._projected = projected
        self._spared_cells = sum(_spared_cells(stored, it) for it in projected.values())

    def collect(self, queries: Floats, ids: Ints, request: Request, out: Candidates) -> None:
        _Collection(self, (queries, ids, request, out), partial).run()

    def bind_collect(
        self, queries: Floats, ids: Ints, request: Request, out: Candidates
    ) -> Callable[[], object]:
        """Return a call of `collect` for one query, which keeps its working memory."""
        collection = _Collection(self, (queries, ids, request, out), bind)

        def collect() -> None:
            self.expect(1)
            collection.run()

        return collect

    def attempts(self, wanted: float, m: int) -> Iterator[tuple[dict[int, ScanRegion], bool]]:
        """Yield regions, and whether to guess. A query that fails one goes on to the next."""
        saved = scorings_saved(self.stored, self._spared_cells, m)
        if saved > _SCORED_A_NEIGHBOUR * wanted:
            yield self._projected, True
        yield self._regions, True
        yield self._regions, False

    def visits(
        self, regions: dict[int, ScanRegion], queries: Floats, ids: Ints, lists: Ints
    ) -> Iterator[tuple[ScanRegion, Ints]]:
        """Yield each region, with those of the lists that are to scan it now."""
        if self._split is None:
            yield regions[0], lists
            return
        clusters = self._split.nearest(queries[ids[lists, None], self._split.axes])
        # Its own region gives a query a bound that skips the others.
        for is_own, (cluster, region) in product((True, False), regions.items()):
            if len(some := lists[(clusters == cluster) == is_own]):
                yield region, some

    def _region(self, first: int, stop: int, projection: PrincipalAxes | None = None) -> ScanRegion:
        metric, stored, rows = self.metric, self.stored, self.stored.rows[first:stop]
        quantizer = fit_quantizer(metric, stored.coordinates(rows[:31]))
        precision = PRECISIONS[choose_precision(metric, stored, rows, quantizer.centre)]
        if precision.name in ("float16", "uint8"):
            quantizer = lossless_quantizer(quantizer, stored.table, precision.dtype)
        scale, dim = quantizer.scale, stored.dim
        if projection is not None:
            quantizer, dim = projection.for_projected, projection.dim
            scale *= quantizer.scale
        unit = (1 + quantizer.error) * scale ** (metric.degree * metric.power)
        size = len(rows) * (np.dtype(precision.dtype).itemsize * dim + 48)
        require_memory(size, f"an index of {len(rows):,} rows and {stored.width:,} columns")
        panels, steps = _packing(precision, quantizer, projection, stored, rows, PANEL, partial)
        for pack in steps:
            pack()
        return ScanRegion(first, stop - first, quantizer, projection, precision, unit, panels)

    def _kth_scores(self, queries: Floats) -> Floats:
        """Return the K-th scores of queries that are among the points, or inf on an overflow."""
        _, out = run_trial(self, queries, _TRIED_WANTED + 1, self.spare_room)
        return np.where(out.bounds == OVERFLOWED, np.inf, out.bounds)


class _Collection:
    """One call of `Scan.collect`. For a single query it can run again, once that is overwritten."""

    def __init__(
        self, scan: Scan, arguments: tuple[Floats, Ints, Request, Candidates], binder: Binder
    ) -> None:
        _, ids, request, out = arguments
        self._scan, self._lists, is_due = scan, np.arange(len(ids)), np.empty(len(ids), bool)
        self._job = ScanJob(scan.metric, scan.stored, *arguments, is_due, binder)
        # Until the lists are joined, list i begins at i * room, and `starts[i + 1]` is its size.
        self._open = binder(_open_lists, request, ids, is_due, out)
        self._join = binder(_join_lists, out, len(ids), request.room)
        self._passes: dict[tuple[int, bool], _Pass] = {}
        self._few = int(scorings_saved(scan.stored, len(scan.order) * scan.stored.dim, len(ids)))

    def run(self) -> None:
        scan, job, lists, request = self._scan, self._job, self._lists, self._job.request
        wanted: float = request.wanted
        if len(request.sizes):
            if (living := int(np.count_nonzero(is_living := request.sizes > 0))) <= self._few:
                points, collect = self._among
                points[:living] = is_living.nonzero()[0]
                collect(living)
                return
            wanted *= len(scan.order) / living
        job.is_due[:] = True
        for regions, may_guess in scan.attempts(wanted, len(job.ids)):
            self._open()
            for region, some in scan.visits(regions, job.queries, job.ids, lists):
                self._pass(region, may_guess, some).run()
            if len(lists := job.is_due.nonzero()[0]) == 0:
                break
        self._join()

    @cached_property
    def _among(self) -> tuple[Ints, Callable[[int], None]]:
        points, (*arguments, _, binder) = np.empty(self._few, np.int64), self._job
        return points, binder(collect_among, *arguments, points)

    def _pass(self, region: ScanRegion, may_guess: bool, lists: Ints) -> "_Pass":
        if (found := self._passes.get(key := (id(region), may_guess))) is None:
            found = _Pass(self._job, region, may_guess, lists)
            if len(self._lists) == 1:
                self._passes[key] = found
        return found


class _Pass:
    """The scan of one region for some lists. It sets `is_due` for each that needs another scan."""

    def __init__(self, job: ScanJob, region: ScanRegion, may_guess: bool, lists: Ints) -> None:
        metric, stored, queries, ids, request, out, _, binder = job
        first, size, quantizer, projection, precision, unit, panels = region
        ids, (self._end, items, _), wanted = ids[lists], panels.items.shape, request.wanted
        packing = precision, quantizer, projection, Stored.of(queries), ids, TILE, binder
        tiles, self._packing = _packing(*packing)
        saved = int(scorings_saved(stored, _spared_cells(stored, region), len(ids)))
        span, room = range(first, first + size), 4 * wanted + 256 + 2 * saved
        pending = new_pending(ids, lists, tiles.facts, unit, span, room, bool(projection))
        guessing = wanted * may_guess, quantizer.error + request.margin - 1 + 2.0**-20
        at_once = min(MOST_AT_ONCE, CACHED_BYTES // (4 * items)) // PANEL or 1
        scratch = np.empty(pending.lowered.shape[1]), np.empty(TILE * PANEL, np.float32)
        scanned = metric, precision, panels, tiles, stored, queries, request, out.bounds, pending
        self._scan = binder(_scan, *scanned, *guessing, at_once, *scratch)
        self._rescore = Rescorer(job, pending).run
        self._step = 4 * WORK_A_CALL // (len(ids) * PANEL * (queries.shape[1] + 128)) or 1
        self._pending, self._bounds = pending, out.bounds

    def run(self) -> None:
        for pack in self._packing:
            pack()
        start, end, pending = 0, self._end, self._pending
        while True:
            stop_if_abandoned()
            start, waiting = self._scan(start, min(start + self._step, end))
            if start == end or waiting:
                self._rescore(waiting, 0 if start == end else pending.room // 2)
                if start == end or (self._bounds[pending.lists] == OVERFLOWED).all():
                    return


def _packing(
    precision: Precision,
    quantizer: Quantizer,
    projection: PrincipalAxes | None,
    stored: Stored,
    chosen: Ints,
    group: int,
    binder: Binder,
) -> tuple[Packed, list[Callable[[], object]]]:
    """Allocate room for the chosen points in few bits. Also return the calls that fill it."""
    count, steps, source, places = len(chosen), [], stored, chosen
    step = WORK_A_CALL // (16 * stored.dim + 256) + 1
    if projection is not None:  # a run of points at a time, into one buffer
        step = CACHED_BYTES // projection.dim
        buffer = np.empty((min(step, count) + TOGETHER, projection.dim))
        source, places, near = Stored.of(buffer), np.arange(count) % step, projection.scratch()
    scratch, packed = precision.room_for(count, source.dim, group)
    for start in range(0, count, step):
        run = start, min(start + step, count)
        if projection is not None:
            steps.append(binder(project, projection, stored, chosen, *run, near, buffer))
        steps.append(binder(precision.fill, quantizer, source, places, *run, scratch, packed))
    return packed, steps


def _spared_cells(stored: Stored, region: ScanRegion) -> int:
    """Count the cells that the region's projection spares a scan from reading."""
    return region.size * (stored.dim - region.projection.dim) if region.projection else 0


class Clusters(NamedTuple):
    """The centres of a scan's regions. A point belongs to the nearest, judged on a few axes."""

    axes: Ints
    centres: Floats

    def nearest(self, on_axes: Array) -> Ints:
        return np.asarray(np.argmin([_squares(on_axes, it) for it in self.centres], axis=0))


def _find_split(sample: Floats) -> Clusters | None:
    """Find the clusters of a sample, or return None if one centre serves about as well.

    The centres come from a farthest-first traversal (Gonzalez, 1985).
    """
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
    return Clusters(axes, np.array(centres[: int((spreads <= 2 * spreads[-1]).argmax()) + 1]))


def _squares(points: Array, centre: Floats) -> Floats:
    gaps = points - centre
    return np.asarray(np.einsum("ij,ij->i", gaps, gaps))


@kernel
def _scan(
    metric: GapMetric,
    precision: Precision,
    panels: Packed,
    tiles: Packed,
    stored: Stored,
    queries: Floats,
    request: Request,
    bounds: Floats,
    pending: Pending,
    wanted: int,
    share: float,
    at_once: int,
    likely: Floats,
    scores: Singles,
    start: int,
    stop: int,
) -> tuple[int, int]:
    """Scan these panels, or until a query has too many points waiting.

    Returns the next panel and, if it is time to score the points that wait, their number.
    Under a projection, a query with too many gives up instead.
    """
    limits, counts, m = pending.limits[LIMIT], pending.counts[WAITING], len(pending.ids)
    if start == 0:
        restart(pending)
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
                    if m == 1:
                        break
            for i in range(tile * TILE, min((tile + 1) * TILE, m)):
                is_due = counts[i] > min(pending.counts[NEXT_GUESS, i], pending.room)
                if is_due or seen == 1:
                    guessing = panels.facts, request, wanted, share, seen, likely
                    guess(metric, stored, queries, pending, i, *guessing)
                if counts[i] > pending.room and len(pending.is_scored):
                    give_up(pending, i)
                is_full |= counts[i] > pending.room
                waiting += counts[i]
        start = last
        if is_full or seen == 1:
            return start, waiting
    return stop, 0


@kernel
def _open_lists(request: Request, ids: Ints, is_due: Bools, out: Candidates) -> None:
    """Empty the lists that are due, which then no longer are."""
    for i in range(len(ids)):
        if is_due[i]:
            out.bounds[i], is_due[i] = limit_of(request, ids[i], BOUND), False
            out.starts[i + 1] = out.passed[i] = 0


@kernel
def _join_lists(out: Candidates, count: int, room: int) -> None:
    for i in range(count):
        start = i * room
        out.starts[i + 1] = move_within(out, start, start + out.starts[i + 1], out.starts[i], i)
