"""The geometry of the curves and of the map of two-dimensional data. Templates make the SVG."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np
from attrs import frozen

from verified_knn._runtime.arrays import Floats
from verified_knn.robustness.auditing.findings import Findings
from verified_knn.robustness.auditing.report.listings import ListedRow, listed_row
from verified_knn.robustness.measures import astuteness, robustness

WIDTH = 800  # of a chart's plotting area, in SVG units
CURVE_HEIGHT = 280
MOST_TOLERANCES = 20  # on the axis, so that what happens near 1 stays legible

MAP_HEIGHT = 520
CELL = 2  # the side of a square that takes the answer at its centre
MOST_DOTS = 3000
MOST_BALLS = 1000


@frozen
class Axis:
    """Maps values from `low` to `high` onto positions from `start` to `end`."""

    title: str
    low: float
    high: float
    start: float
    end: float
    percent: bool = False

    def length(self, distance: float) -> float:
        return abs(distance / (self.high - self.low) * (self.end - self.start))

    def place(self, value: float) -> float:
        along = (value - self.low) / (self.high - self.low)
        return round(float(self.start + along * (self.end - self.start)), 1)

    def ticks(self) -> list[tuple[float, str]]:
        """Return up to nine round values, each as its position and its text."""
        rough = (self.high - self.low) / 8
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(m * power for m in (1, 2, 5, 10) if m * power >= rough)
        first, last = math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9)
        values = [count * step for count in range(first, last + 1)]
        return [(self.place(v), f"{v:.0%}" if self.percent else f"{v:.12g}") for v in values]


@frozen
class PlotArea:
    """A plotting area whose top left corner is at 0, 0."""

    x: Axis
    y: Axis

    @classmethod
    def of_shares(cls, title: str, highest: float) -> "PlotArea":
        x = Axis(title, 0, highest if _is_drawable(0, highest) else 1, 0, WIDTH)
        return cls(x, Axis("share of the rows", 0, 1, CURVE_HEIGHT, 0, percent=True))

    @property
    def width(self) -> float:
        return self.x.end

    @property
    def height(self) -> float:
        return self.y.start

    def line(self, xs: Iterable[float], ys: Iterable[float]) -> str:
        pairs = zip(xs, ys, strict=True)
        return " ".join(f"{self.x.place(x):g},{self.y.place(y):g}" for x, y in pairs)

    def band(self, xs: Sequence[float], lower: Sequence[float], upper: Sequence[float]) -> str:
        """Return the outline of the area between two lines."""
        return self.line([*xs, *reversed(xs)], [*lower, *reversed(upper)])


def _is_drawable(low: float, high: float) -> bool:
    """Whether doubles can tell the positions along such an axis apart."""
    return max(1e-300, 1e-11 * abs(low)) < high - low < 1e300


@frozen
class Curves:
    frame: PlotArea
    robustness: str
    astuteness: str
    open_band: str


def astuteness_curves(findings: Findings) -> Curves:
    """Draw the shares that the lower bounds give, and the band that open brackets leave above."""
    radii = findings.radii
    known = np.concatenate([radii.lower, radii.upper])
    highest = float(known[np.isfinite(known)].max(initial=0))
    title = "r, the size of the change"
    if findings.has_tolerances:
        title, highest = f"{title} in tolerances", min(max(highest, 1.25), MOST_TOLERANCES)
    frame = PlotArea.of_shares(title, 1.03 * highest)
    sizes = np.linspace(0, frame.x.high, WIDTH + 1).tolist()
    lower, upper = astuteness(radii, findings.correct, sizes)
    return Curves(
        frame,
        robustness=frame.line(sizes, robustness(radii, sizes).lower),
        astuteness=frame.line(sizes, lower),
        open_band=frame.band(sizes, lower.tolist(), upper.tolist()),
    )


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
    """Draw the decision regions, training rows and safe balls of two numeric features.

    Returns None for any other data, and on a scale that cannot be drawn.
    """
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
    """Return the axes, and whether their scales differ, as they do only to avoid a thin strip."""
    lows, highs = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    sides = (WIDTH, MAP_HEIGHT)
    scales = [1.12 * (highs[i] - lows[i]) / sides[i] for i in (0, 1)]
    stretched = min(scales) > 0 and max(scales) > 4 * min(scales)
    if not stretched:
        scales = [max(scales) or 1 / MAP_HEIGHT] * 2
    ranges = []
    for low, high, scale, side in zip(lows, highs, scales, sides, strict=True):
        middle = low / 2 + high / 2
        ranges.append((middle - scale * side / 2, middle + scale * side / 2))
    if not all(_is_drawable(*ends) for ends in ranges):
        return None
    across, up = findings.rows.numeric.values()
    return PlotArea(
        Axis(across, *ranges[0], 0, WIDTH), Axis(up, *ranges[1], MAP_HEIGHT, 0)
    ), stretched


def _regions(findings: Findings, frame: PlotArea) -> dict[str | None, str]:
    """Return an SVG path for each answer, with a horizontal stroke for each run of its cells."""
    xs = _centres(frame.x.low, frame.x.high, WIDTH // CELL)
    ys = _centres(frame.y.high, frame.y.low, MAP_HEIGHT // CELL)
    grid = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    labels = findings.answers_at(grid)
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
    """Return all positions below `count`, or `most` of them at even steps."""
    return [i * count // min(count, most) for i in range(min(count, most))]
