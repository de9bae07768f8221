"""An audit's settings in words."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from verified_knn._text.figures import NORM_NAMES
from verified_knn._text.words import counted, listed
from verified_knn.engine.internal import Floats
from verified_knn.robustness.auditing.findings import AuditedRows, Findings

_MOST_GROUPS, _MOST_NAMES = 5, 4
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


def feature_rules(rows: AuditedRows) -> list[FeatureRule]:
    rules = []
    for name, place, _ in rows.features:
        if place is None:
            rules.append(FeatureRule(name, True, "", "", ""))
            continue
        tables = rows.points, rows.scale, rows.steps, rows.low, rows.high
        values, scale, steps, low, high = (table[:, place] for table in tables)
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
        "Changes": changes,
        "Tolerances": _grouped((r.name, r.unit) for r in free) if findings.has_tolerances else "",
        "Steps": _grouped((rule.name, rule.step) for rule in free),
        "Bounds": _grouped((rule.name, rule.bounds) for rule in free),
        "Frozen": listed([rule.name for rule in rules if rule.is_frozen]),
        "Ties": "a tied vote counts as another answer"
        if settings.count_ties
        else "a tied vote goes to its lowest class",
        "Method": radii.method
        + ("" if limit is None else f", for at most {limit:g} s of CPU time a row"),
        "Certificates": "one for each bracket, for `verified-knn check`" * bool(radii.certificates),
        "Defaults": settings.defaults,
    }
    return {heading: text for heading, text in lines.items() if text}


def _amount(amounts: Floats, values: Floats) -> str:
    if (amounts == amounts[0]).all():
        return f"{amounts[0]:.12g}"
    with np.errstate(all="ignore"):
        share = amounts.max() / np.abs(values).max()
        if np.allclose(amounts, share * np.abs(values), rtol=1e-9, atol=0):
            return f"{100 * share:.9g}% of the row's value"
    return f"{amounts.min():.4g} to {amounts.max():.4g}, by row"


def _range(low: Floats, high: Floats) -> str:
    if (low != low[0]).any() or (high != high[0]).any():
        return "set by row"
    if np.isinf(high[0]):
        return "" if np.isinf(low[0]) else f"at least {low[0]:.12g}"
    return f"at most {high[0]:.12g}" if np.isinf(low[0]) else f"{low[0]:.12g} to {high[0]:.12g}"


def _grouped(texts: Iterable[tuple[str, str]]) -> str:
    """Features that share a text are named together.

    >>> _grouped([("a", "0.5"), ("b", ""), ("c", "0.5"), ("d", "2")])
    "0.5 for 'a', 'c'; 2 for 'd'"
    """
    groups = defaultdict(list)
    for name, text in texts:
        groups[text].append(name)
    if len(groups) == 1 and "" not in groups:
        [(text, names)] = groups.items()
        if len(names) > _MOST_NAMES:
            return f"{text} for all {len(names):,} features that may change"
    groups.pop("", None)
    parts = [f"{text} for {listed(names, _MOST_NAMES)}" for text, names in groups.items()]
    if others := sum(map(len, list(groups.values())[_MOST_GROUPS:])):
        parts[_MOST_GROUPS:] = [f"others for {counted(others, 'more feature')}"]
    return "; ".join(parts)
