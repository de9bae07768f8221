"""The audit's HTML page and the trade-off picture. Neither holds a script or loads anything."""

from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from verified_knn import __version__
from verified_knn._text.figures import NORM_NAMES
from verified_knn._text.words import counted, printable
from verified_knn.robustness.auditing.findings import Findings
from verified_knn.robustness.auditing.report import listings
from verified_knn.robustness.auditing.report.charts import PlotArea, astuteness_curves, region_map
from verified_knn.robustness.auditing.summary import AuditSummary

if TYPE_CHECKING:
    from verified_knn.robustness.defenses import Sweep

# Okabe and Ito's colours, which stay apart for colour-blind readers.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#b8a900")


def audit_page(findings: Findings) -> str:
    classes = np.asarray(findings.adapter.final.model.classes_).tolist()
    summary, found = AuditSummary(findings), listings.reliance(findings)
    return _render(
        "audit.html",
        findings=findings,
        provenance=findings.provenance,
        summary=summary,
        rules_differ=len({rule._replace(name="") for rule in summary.rules}) > 1,
        curves=astuteness_curves(findings),
        map=region_map(findings),
        needed_features=listings.needed_features(findings, found),
        flips_measured=len(found),
        fragile=listings.fragile_rows(findings, found),
        disagreeing=[listings.listed_row(findings, i) for i in findings.disagreements or ()],
        wrong=listings.wrong_rows(findings),
        colours={str(label): _colour(i) for i, label in enumerate(classes)},
        norm=NORM_NAMES[findings.radii.norm],
        counted=counted,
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
