"""An audit's settings in words."""

from typing import NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Floats
from verified_knn._text.figures import NORM_NAMES, interval, short
from verified_knn._text.words import counted, first_few, grouped, listed
from verified_knn.robustness.auditing.findings import Findings

_UNITS = {
    "own": "",
    "scaled": ", in scaled units. Examples, bounds and steps are in the file's own units",
    "tolerance": ", in units of each feature's tolerance",
}
_WITHIN = {
    "linf": "every feature may be off by its whole tolerance at once",
    "l2": "the squares of the features' errors, as shares of their tolerances, add up to at most 1",
    "l1": "the features' errors, as shares of their tolerances, add up to at most 1",
}


class FeatureRule(NamedTuple):
    """How one feature may change, in words. A text is empty where nothing is set."""

    name: str
    is_frozen: bool
    unit: str
    step: str
    bounds: str


def feature_rules(findings: Findings) -> list[FeatureRule]:
    rows, rules = findings.rows, []
    is_measured = ~findings.adapter.held_cells(rows.points)
    for name, place, _ in rows.features:
        if place is None:
            rules.append(FeatureRule(name, True, "", "", ""))
            continue
        tables = rows.points, rows.scale, rows.steps, rows.low, rows.high
        values, scale, steps, low, high = (table[is_measured[:, place], place] for table in tables)
        if ((scale == 0) | (low == high)).all():
            rules.append(FeatureRule(name, True, "", "", ""))
        else:
            step = _amount(steps, values) if steps.any() else ""
            rules.append(FeatureRule(name, False, _amount(scale, values), step, _range(low, high)))
    return rules


def setting(findings: Findings, rules: list[FeatureRule]) -> dict[str, str]:
    """Lines by their headings, without the full stop."""
    settings, radii = findings.settings, findings.radii
    free = [rule for rule in rules if not rule.is_frozen]
    changes = f"measured in {NORM_NAMES[radii.norm]}{_UNITS[settings.units]}"
    if findings.has_tolerances:
        changes += f". Within tolerance, {_WITHIN[radii.norm]}"
    limit = settings.time_limit
    lines = {
        **findings.provenance.about,
        "Deployed model": _deployed(findings),
        "Changes": changes,
        "Tolerances": grouped((r.name, r.unit) for r in free) if findings.has_tolerances else "",
        "Steps": grouped((rule.name, rule.step) for rule in free),
        "Bounds": grouped((rule.name, rule.bounds) for rule in free),
        "Frozen": listed([rule.name for rule in rules if rule.is_frozen]),
        "Filled in": _filled_in(findings),
        "Ties": "a tied vote counts as another answer"
        if settings.count_ties
        else "a tied vote goes to its lowest class",
        "Method": radii.method
        + ("" if limit is None else f", for at most {limit:g} s of CPU time a row")
        + ", and only until a row is known to be safe or to flip" * settings.stop_early,
        "Certificates": "one for each bracket, which verified-knn check can confirm"
        * bool(radii.certificates),
        "Defaults": settings.defaults,
    }
    return {heading: text for heading, text in lines.items() if text}


def _filled_in(findings: Findings) -> str:
    counts, names = (
        findings.adapter.held_cells(findings.rows.points).sum(axis=0),
        findings.rows.numeric,
    )
    if not (filled := [j for j in names if counts[j]]):
        return ""
    cells = counted(counts[filled].sum(), "missing number")
    return (
        f"{cells} in {listed([names[j] for j in filled])}. A cell that is filled in never changes"
    )


def _deployed(findings: Findings) -> str:
    if (others := findings.disagreements) is None:
        return ""
    outcome = (
        f"The two answer {counted(len(others), 'row')} differently: {first_few(list(others), 20)}"
    )
    return (
        "scikit-learn's KNeighborsClassifier. The audit is of the exact model on the same rows. "
        + (outcome if others else "The two give the same answer to every audited row")
    )


def _amount(amounts: Floats, values: Floats) -> str:
    if (amounts == amounts[0]).all():
        return short(amounts[0])
    with np.errstate(all="ignore"):
        share = amounts.max() / np.abs(values).max()
        if np.allclose(amounts, share * np.abs(values), rtol=1e-9, atol=0):
            return f"{short(100 * share)}% of the row's value"
    return f"{amounts.min():.4g} to {amounts.max():.4g}, by row"


def _range(low: Floats, high: Floats) -> str:
    if (low != low[0]).any() or (high != high[0]).any():
        return "set by row"
    return interval(*(None if np.isinf(side[0]) else side[0] for side in (low, high)))
