"""The map of two-dimensional data: decision regions, training rows and safe balls."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from attrs import frozen

from verified_knn.cli.output.audit_results import Audit, AuditedRow
from verified_knn.cli.output.report.charts import WIDTH, Axis, PlotArea, is_drawable
from verified_knn.engine.internal import Floats

HEIGHT = 520
CELL = 2  # the side of a square that takes the answer at its centre
MOST_DOTS = 3000
MOST_BALLS = 1000


@frozen
class SafeBall:
    """A test row, and the half-widths of its safe ball, in SVG units."""

    finding: AuditedRow
    x: float
    y: float
    rx: float
    ry: float


@frozen
class RegionMap:
    frame: PlotArea
    stretched: bool
    regions: dict[str | None, str]  # an SVG path for each answer
    dots: list[tuple[float, float, str]]
    balls: list[SafeBall]


def region_map(audit: Audit) -> RegionMap | None:
    """`None` unless the data has two features, on a scale that can be drawn."""
    if len(audit.encoder.names) != 2:
        return None
    rows = audit.model.index_.data
    framed = _frame(np.vstack([rows, [found.point for found in audit.findings]]), audit)
    if framed is None:
        return None
    frame, stretched = framed
    dots = [
        (frame.x.place(rows[row, 0]), frame.y.place(rows[row, 1]), audit.train.labels[row])
        for row in _spread(len(rows), MOST_DOTS)
    ]
    balls = [_ball(audit.findings[i], frame) for i in _spread(len(audit.findings), MOST_BALLS)]
    return RegionMap(frame, stretched, _regions(audit.model, frame), dots, balls)


def _frame(points: Floats, audit: Audit) -> tuple[PlotArea, bool] | None:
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
    across, up = audit.encoder.names
    return PlotArea(Axis(across, *ranges[0], 0, WIDTH), Axis(up, *ranges[1], HEIGHT, 0)), stretched


def _regions(model: Any, frame: PlotArea) -> dict[str | None, str]:
    """Each run of cells with one answer becomes a horizontal stroke, one cell thick."""
    xs = _centres(frame.x.low, frame.x.high, WIDTH // CELL)
    ys = _centres(frame.y.high, frame.y.low, HEIGHT // CELL)
    grid = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    if model.decimals is not None:
        grid = grid.round(model.decimals)
    labels = model.decide(grid).labels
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


def _ball(found: AuditedRow, frame: PlotArea) -> SafeBall:
    radius = found.lower if math.isfinite(found.lower) else 0  # a model that never changes
    x, y = found.point
    rx, ry = (round(axis.length(radius), 1) for axis in (frame.x, frame.y))
    return SafeBall(found, frame.x.place(x), frame.y.place(y), rx, ry)


def _spread(count: int, most: int) -> Sequence[int]:
    """All positions below `count`, or `most` of them at even steps."""
    return [i * count // min(count, most) for i in range(min(count, most))]
