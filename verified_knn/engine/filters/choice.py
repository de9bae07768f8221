"""Whether the tree or the scan is quicker on these points, and in how many bits and axes.

Each is judged by a trial on a sample. Nothing is timed, so the same data gets the same search.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn._runtime.products import HAS_QUICK_QUADS
from verified_knn._runtime.simd import HALF, SIGNED_BYTE
from verified_knn.engine.error_bounds import QUANTIZED_CLAMP, TINY
from verified_knn.engine.filters.candidates import run_trial
from verified_knn.engine.filters.kd_tree import KDTree
from verified_knn.engine.filters.projection import (
    PrincipalAxes,
    dims_to_try,
    lower_bounds,
    onto,
    principal_axes,
)
from verified_knn.engine.filters.quantize import Quantizer
from verified_knn.engine.metrics import GapMetric, Metric
from verified_knn.engine.table.stored import Stored

_FEW_COLUMNS = 8  # up to here the tree is never much slower
_FEWEST_ROWS = 768  # below this a trial would cost more than a wrong choice
_MANY_ROWS = 4096
_MOST_SAMPLED, _MOST_CELLS, _GROWTH = 8192, 2**20, 8
_QUERIES, _WANTED, _FEW_SAMPLED = 32, 5, 128
# Nanoseconds, as measured: for each point, and for each of its coordinates.
_TREE_COST = 0.9, 0.16
_SCAN_COST = {True: (0.25, 0.014), False: (0.25, 0.05)}  # with dot products, and without
_SCAN_START = 1500  # for each query
_SAVED_BY_BYTES = -0.15, 0.007
_RESCORE_COST, _FETCH_COST = (20, 0.11), 0.036  # the last is for each byte
# How far each precision lowers a typical score, over the product of the two points' lengths.
_INT8_ERROR, _INT16_ERROR = 0.045, 0.003
_FEWEST_FOR_BYTES, _TRIED = 1024, 256
# Of scanning a cell in 8 bits: for a query in a batch, and for one that waits for memory.
_CELL_COST, _LONE_CELL_COST = 0.003, 0.02
_PROJECTING_COST = 3e7, 2.0  # a third of the real one: for the trial, and for each cell
_FEWEST_CELLS_TO_PROJECT, _MOST_PROJECTED, _FEW_QUERIES = 2**22, 4096, 5
_BYTES_A_ROW = 80  # that a projected scan keeps, besides cells and factors
_forced_precision = ContextVar("precision", default="")
_forced_projection = ContextVar("projection", default=False)


def needs_no_trial(shape: tuple[int, ...], metric: Metric) -> str | None:
    """Return the quicker algorithm for a table of this shape, or None if a trial must tell."""
    columns = _columns(shape[1], metric)
    if columns <= _FEW_COLUMNS or shape[0] < _FEWEST_ROWS:
        return "kd_tree" if columns <= _FEW_COLUMNS + 1 else "brute"
    return None


def suits_a_tree(
    shape: tuple[int, ...], points: Callable[[Ints], Floats], metric: GapMetric
) -> bool:
    """Return whether a tree is quicker than a scan, by extrapolating from two small trees.

    `points` gives the coordinates of some rows.
    """
    (n, dim), columns = shape, _columns(shape[1], metric)
    size = max(4 * _FEW_SAMPLED, min(n // 4, _MOST_SAMPLED, _MOST_CELLS // dim))
    rows = np.random.default_rng(0).choice(n, size + _QUERIES, replace=False)
    # A trial must first compile the tree, so a small sample rules it out where it may well lose.
    is_small = n < _MANY_ROWS and columns > _FEW_COLUMNS + 1
    is_unlikely = is_small or columns > 2 * _FEW_COLUMNS
    if is_unlikely and not _has_near_neighbours(points(rows[:_FEW_SAMPLED]), 16 if is_small else 4):
        return False
    queries, sample = np.split(points(rows), [_QUERIES])
    few, many = (_points_scored(it, queries, metric) for it in (sample[: size // _GROWTH], sample))
    scored = many * (n / size) ** min(1, max(0, math.log(many / few, _GROWTH)))
    (a, b), (c, d) = _TREE_COST, _SCAN_COST[metric.gap_power == 2]
    return bool(scored * (a + b * dim) < _SCAN_START + n * (c + d * dim))


def precisions_for(metric: Metric) -> tuple[str, ...]:
    """Return the names of the precisions that a scan may take under this metric."""
    if isinstance(metric, GapMetric) and metric.gap_power < 2:
        return "float32", "float16", "uint8"
    return ("int16", "int8") if HAS_QUICK_QUADS else ("int16",)


@contextmanager
def scanning_in(precision: str) -> Iterator[None]:
    """Make the scans that this thread builds take one precision, whatever their rows."""
    token = _forced_precision.set(precision)
    try:
        yield
    finally:
        _forced_precision.reset(token)


def choose_precision(metric: GapMetric, stored: Stored, rows: Ints, centre: Floats) -> str:
    """Return the name of the precision in which to scan these rows, which are in random order.

    8 bits halve the work of 16, but leave more rows to be scored.
    """
    if forced := _forced_precision.get():
        return forced
    if metric.gap_power < 2:
        return {1: "uint8", 2: "float16"}.get(stored.itemsize, "float32")
    dim, (a, b) = stored.dim, _SAVED_BY_BYTES
    if not HAS_QUICK_QUADS or len(rows) < _FEWEST_FOR_BYTES or a + b * dim <= 0:
        return "int16"
    if stored.item_type == SIGNED_BYTE:  # whoever chose that dtype is short of memory
        return "int8"
    points = stored.coordinates(rows[:_TRIED])
    points -= centre
    sizes = np.einsum("ij,ij->i", points, points)
    squares = sizes[:16, None] + sizes[16:] - 2 * points[:16] @ points[16:].T
    beyond = squares - squares.min(axis=1, keepdims=True)
    lengths = np.sqrt(sizes[:16, None]) * np.sqrt(sizes[16:])
    more = np.mean((_INT16_ERROR * lengths < beyond) & (beyond <= _INT8_ERROR * lengths))
    cost = _RESCORE_COST[0] + dim * _scoring_cost(stored)
    return "int8" if more * cost < a + b * dim else "int16"


def scorings_saved(stored: Stored, cells: int, m: int) -> float:
    """Return how many points each of m queries can score in the time of a scan of these cells."""
    return scanning_cost(cells, m) / m / (_RESCORE_COST[0] + stored.dim * _scoring_cost(stored))


def scanning_cost(cells: int, m: int) -> float:
    """Estimate the nanoseconds in which m queries scan so many cells."""
    return cells * max(m * _CELL_COST, _LONE_CELL_COST)


def is_time_to_project(cells: int, spent: float, m: int) -> bool:
    """Return whether to try a projection, with `spent` on earlier scans and m queries to come.

    The trial may find nothing, so a first call pays for it only if it is itself far longer.
    """
    return spent + scanning_cost(cells, m) / 16 > _PROJECTING_COST[0] + cells * _PROJECTING_COST[1]


def may_project(metric: GapMetric, stored: Stored, rows: Ints, centre: Floats) -> bool:
    """Judge from a small sample whether there are many rows, with most variance on a few axes."""
    if metric.gap_power < 2 or not _dims_that_fit(stored):
        return False
    if _forced_projection.get() or len(rows) * stored.dim < _FEWEST_CELLS_TO_PROJECT:
        return _forced_projection.get()
    points = _directions(stored.coordinates(rows[:_FEW_SAMPLED]) - centre)
    # If the variance is spread evenly over k axes, a squared cosine is 1 / k on average.
    squares = np.triu(points @ points.T, 1) ** 2
    return bool(2 * squares.sum() / (len(points) * (len(points) - 1)) > 2 / stored.dim)


def choose_projection(
    stored: Stored, rows: Ints, quantizer: Quantizer, queries: Floats, kth: Floats
) -> PrincipalAxes | None:
    """Return the projection that saves single queries like these the most, or None if none does.

    `kth` has the queries' K-th scores.
    """
    centre, scale, _ = quantizer
    dims, size = _dims_that_fit(stored), min(_MOST_PROJECTED, 2**22 // stored.dim, len(rows))
    sample, queries = (
        ((it - centre) * scale).clip(-QUANTIZED_CLAMP, QUANTIZED_CLAMP)
        for it in (stored.coordinates(rows[:size]), queries)
    )
    axes = principal_axes(_directions(sample), dims[-1] - 1)
    gains = [
        scorings_saved(stored, len(rows) * (stored.dim - dim), _FEW_QUERIES)
        - np.mean(bounds <= kth[:, None] * scale**2) * len(rows)
        for dim, bounds in zip(dims, lower_bounds(queries, sample, axes), strict=False)
    ]
    if max(gains) < 0 and not _forced_projection.get():
        return None
    return onto(axes[:, : dims[int(np.argmax(gains))] - 1], quantizer)


@contextmanager
def projecting() -> Iterator[None]:
    """Make this thread's scans project, if they are asked to and their rows are wide enough."""
    token = _forced_projection.set(True)
    try:
        yield
    finally:
        _forced_projection.reset(token)


def _dims_that_fit(stored: Stored) -> list[int]:
    """Return the `dims_to_try` that keep an index of halves or int8 within 2.5 times the rows."""
    most = math.inf
    if stored.item_type in (HALF, SIGNED_BYTE):  # the inner product keeps two sets of factors
        most = stored.width / 2 - (_BYTES_A_ROW + 2 * stored.factors[:1].nbytes) / stored.itemsize
    return [dim for dim in dims_to_try(stored.dim) if dim <= most]


def _scoring_cost(stored: Stored) -> float:
    return _RESCORE_COST[1] + _FETCH_COST * stored.itemsize


def _directions(points: Floats) -> Floats:
    """Scale each nonzero row to length 1, so that an outlier counts no more than any other."""
    points = points / np.abs(points).max(axis=1, keepdims=True).clip(TINY)
    return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True).clip(1))


def _columns(dim: int, metric: Metric) -> int:
    """Return the number of columns by which to judge a tree.

    Under a maximum, balls are boxes as the tree's cells are, which is worth three columns.
    """
    return dim - 3 * (isinstance(metric, GapMetric) and not metric.is_sum)


def _has_near_neighbours(points: Floats, nearer: float) -> bool:
    """Return whether points often repeat, or have a neighbour far nearer than a typical point.

    The neighbour's squared distance must be `nearer` times lower. If it is about as far as any
    other point, a tree will skip no box.
    """
    points = points - points[0]
    products = points @ points.T
    sizes = products.diagonal()
    squares = sizes + sizes[:, None] - 2 * products
    typical = np.median(squares)
    are_equal = squares <= typical * 2.0**-40
    nearest = np.where(squares > typical * 2.0**-40, squares, np.inf).min(axis=1)
    return bool(np.median(nearest) < typical / nearer or np.mean(are_equal) > 0.1)


def _points_scored(points: Floats, queries: Floats, metric: GapMetric) -> float:
    """Return the work of a tree of these points for each query, as a number of points."""
    work, _ = run_trial(KDTree(points, metric, None), queries, _WANTED, 2 * len(points) + 256)
    return float(work / len(queries))
