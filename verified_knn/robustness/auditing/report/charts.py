"""The geometry of the charts. The templates turn it into SVG."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from attrs import frozen

from verified_knn.robustness.auditing.findings import Findings
from verified_knn.robustness.measures import astuteness, robustness

WIDTH = 800  # of a chart's plotting area, in SVG units
CURVE_HEIGHT = 280
MOST_TOLERANCES = 20  # on the axis, so that what happens near 1 stays legible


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
        """Up to nine round values, each with its position and its text."""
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
        x = Axis(title, 0, highest if is_drawable(0, highest) else 1, 0, WIDTH)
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
        """The outline of the area between two lines."""
        return self.line([*xs, *reversed(xs)], [*lower, *reversed(upper)])


def is_drawable(low: float, high: float) -> bool:
    """Whether doubles can tell the positions along such an axis apart."""
    return max(1e-300, 1e-11 * abs(low)) < high - low < 1e300


@frozen
class Curves:
    frame: PlotArea
    robustness: str
    astuteness: str
    open_band: str


def astuteness_curves(findings: Findings) -> Curves:
    """The shares that the lower bounds give, and the band that open brackets leave above them."""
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
