"""The map of two-dimensional data: decision regions, training rows and safe balls."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

import numpy as np
from attrs import frozen

from verified_knn._runtime.arrays import Floats
from verified_knn.robustness.auditing.findings import Findings
from verified_knn.robustness.auditing.models import answers_at
from verified_knn.robustness.auditing.report.charts import WIDTH, Axis, PlotArea, is_drawable
from verified_knn.robustness.auditing.report.listings import ListedRow, listed_row

HEIGHT = 520
CELL = 2  # the side of a square that takes the answer at its centre
MOST_DOTS = 3000
MOST_BALLS = 1000


@frozen
class SafeBall:
    """A test row, and the half-widths of its safe ball, in SVG units."""

    row: ListedRow
    x: float
    y: float
    rx: float
    ry: float


@frozen
class RegionMap:
    frame: PlotArea
    stretched: bool
    regions: dict[str | None, str]  # an SVG path for each answer
    dots: list[tuple[float, float, str | None]]
    balls: list[SafeBall]


def region_map(findings: Findings) -> RegionMap | None:
    """`None` unless the data has two features, both numbers, on a scale that can be drawn."""
    if list(findings.rows.numeric) != [0, 1] or len(findings.rows.features) != 2:
        return None
    rows, labels = findings.provenance.training or (np.empty((0, 2)), None)
    is_filled = findings.adapter.held_cells(findings.rows.points).any(axis=1)
    complete = np.flatnonzero(~is_filled)  # a row with a gap has no place on the map
    points = np.vstack([rows, findings.rows.points[complete]])
    framed = _frame(points, findings) if len(points) else None
    if framed is None:
        return None
    frame, stretched = framed
    dots = [
        (frame.x.place(rows[i, 0]), frame.y.place(rows[i, 1]), labels[i] if labels else None)
        for i in _spread(len(rows), MOST_DOTS)
    ]
    balls = [_ball(findings, complete[i], frame) for i in _spread(len(complete), MOST_BALLS)]
    return RegionMap(frame, stretched, _regions(findings, frame), dots, balls)


def _frame(points: Floats, findings: Findings) -> tuple[PlotArea, bool] | None:
    """One scale for both axes, unless that would squash the data into a thin strip."""
    lows, highs = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    sides = (WIDTH, HEIGHT)
    scales = [1.12 * (highs[i] - lows[i]) / sides[i] for i in (0, 1)]
    stretched = min(scales) > 0 and max(scales) > 4 * min(scales)
    if not stretched:
        scales = [max(scales) or 1 / HEIGHT] * 2
    ranges = []
    for low, high, scale, side in zip(lows, highs, scales, sides, strict=True):
        middle = low / 2 + high / 2
        ranges.append((middle - scale * side / 2, middle + scale * side / 2))
    if not all(is_drawable(*ends) for ends in ranges):
        return None
    across, up = findings.rows.numeric.values()
    return PlotArea(Axis(across, *ranges[0], 0, WIDTH), Axis(up, *ranges[1], HEIGHT, 0)), stretched


def _regions(findings: Findings, frame: PlotArea) -> dict[str | None, str]:
    """Each run of cells with one answer becomes a horizontal stroke, one cell thick."""
    xs = _centres(frame.x.low, frame.x.high, WIDTH // CELL)
    ys = _centres(frame.y.high, frame.y.low, HEIGHT // CELL)
    grid = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    labels = answers_at(findings, grid)
    paths: dict[str | None, str] = defaultdict(str)
    for line in range(len(ys)):
        left = 0
        for label, cells in groupby(labels[line * len(xs) : (line + 1) * len(xs)]):
            run = CELL * len(list(cells))
            paths[label] += f"M{left} {CELL * line + CELL // 2}h{run}"
            left += run
    return dict(paths)


def _centres(first: float, last: float, count: int) -> Floats:
    return np.linspace(first, last, 2 * count + 1)[1::2]


def _ball(findings: Findings, i: int, frame: PlotArea) -> SafeBall:
    lower = float(findings.radii.lower[i])
    radius = lower if math.isfinite(lower) else 0  # a model that never changes
    rows, axes = findings.rows, (frame.x, frame.y)
    units = np.where(rows.low[i] < rows.high[i], rows.scale[i], 0).tolist()
    rx, ry = (round(axes[j].length(radius * units[j]), 1) for j in (0, 1))
    x, y = (axes[j].place(rows.points[i, j]) for j in (0, 1))
    return SafeBall(listed_row(findings, i), x, y, rx, ry)


def _spread(count: int, most: int) -> Sequence[int]:
    """All positions below `count`, or `most` of them at even steps."""
    return [i * count // min(count, most) for i in range(min(count, most))]
