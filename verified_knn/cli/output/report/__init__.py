"""The audit's HTML page and the trade-off picture. Neither holds a script or loads anything."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2
import numpy as np

from verified_knn import __version__
from verified_knn.cli.output.audit_results import Audit, AuditedRow
from verified_knn.cli.output.figures import NORM_NAMES, bracket
from verified_knn.cli.output.report.charts import PlotArea, astuteness_curves
from verified_knn.cli.output.report.regions import region_map
from verified_knn.cli.terminal import printable

if TYPE_CHECKING:
    from verified_knn.robustness.defenses import Sweep

MOST_FRAGILE = 10
MOST_CHANGES = 5
NEGLIGIBLE = 1e-6  # of the largest move: the nudge that carries an example over the boundary
# Okabe and Ito's colours, which stay apart for colour-blind readers.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#b8a900")


class Change(NamedTuple):
    feature: str
    before: float
    move: float
    share_of_largest: float


def audit_page(audit: Audit) -> str:
    correct = [found for found in audit.findings if found.correct and found.example is not None]
    fragile = sorted(correct, key=lambda found: found.upper)[:MOST_FRAGILE]
    return _render(
        "audit.html",
        audit=audit,
        curves=astuteness_curves(audit),
        fragile=[(found, _changes(found, audit.encoder.names)) for found in fragile],
        most_changes=MOST_CHANGES,
        map=region_map(audit),
        colours={label: _colour(i) for i, label in enumerate(audit.train.classes)},
        norm=NORM_NAMES[audit.norm],
        bracket=bracket,
        version=__version__,
    )


def tradeoff_picture(sweep: "Sweep", recommend: bool) -> str:
    sizes = [trial.r for trial in sweep.trials]
    return _render(
        "tradeoff.svg",
        frame=PlotArea.of_shares("r, half the gap kept between classes", 1.04 * max(sizes)),
        sweep=sweep,
        sizes=sizes,
        accuracy=[trial.accuracy for trial in sweep.trials],
        lower=[trial.astuteness_lower for trial in sweep.trials],
        upper=[trial.astuteness_upper for trial in sweep.trials],
        kept=[trial.n_kept / sweep.trials[0].n_kept for trial in sweep.trials],
        recommend=recommend,
        norm=NORM_NAMES[sweep.norm],
    )


def _changes(found: AuditedRow, features: Sequence[str]) -> list[Change]:
    """The features that the example moves, the largest move first."""
    assert found.example is not None
    moves = found.example - found.point
    sizes = np.abs(moves)
    return [
        Change(features[j], found.point[j], moves[j], sizes[j] / sizes.max())
        for j in np.argsort(-sizes, kind="stable")
        if sizes[j] > NEGLIGIBLE * sizes.max()
    ]


def _colour(position: int) -> str:
    if position < len(PALETTE):
        return PALETTE[position]
    return f"hsl({position * 137.5 % 360:.0f} 55% 45%)"  # the golden angle never repeats a hue


def _render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,  # users' names and labels stay text
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    return environment.get_template(template).render(values)
