"""An audit's settings in words and its figures, which the terminal and the page share."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len, set_cell_size

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn._text.figures import NORM_NAMES, bracket, interval, share, short
from verified_knn._text.words import counted, first_few, grouped, listed, printable, quoted
from verified_knn.robustness.auditing.findings import Findings
from verified_knn.robustness.auditing.tolerance import tolerance_verdicts
from verified_knn.robustness.measures import Bracket, astuteness, robustness
from verified_knn.tables.spellings import natural_order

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

MOST_CLASSES_IN_TEXT = 12


class FeatureRule(NamedTuple):
    """How one feature may change, in words. A text is empty where nothing is set."""

    name: str
    is_frozen: bool
    unit: str = ""
    step: str = ""
    bounds: str = ""


def _feature_rules(findings: Findings) -> list[FeatureRule]:
    rows, rules = findings.rows, []
    is_measured = ~findings.adapter.held_cells(rows.points)
    for name, place, _ in rows.features:
        if place is None:
            rules.append(FeatureRule(name, is_frozen=True))
            continue
        tables = rows.points, rows.scale, rows.steps, rows.low, rows.high
        values, scale, steps, low, high = (table[is_measured[:, place], place] for table in tables)
        if ((scale == 0) | (low == high)).all():
            rules.append(FeatureRule(name, is_frozen=True))
        else:
            step = _amount(steps, values) if steps.any() else ""
            rules.append(FeatureRule(name, False, _amount(scale, values), step, _range(low, high)))
    return rules


def _setting(findings: Findings, rules: list[FeatureRule]) -> dict[str, str]:
    """Return the settings as lines by their headings, without full stops."""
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
    names = findings.rows.numeric
    counts = findings.adapter.held_cells(findings.rows.points).sum(axis=0)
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


class Figures(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def lines(self) -> Iterator[str]:
        table = [list(map(printable, row)) for row in (self.header, *self.rows)]
        widths = [max(map(cell_len, column)) + 3 for column in zip(*table, strict=True)]
        for row in table:
            cells = zip(row, widths, strict=True)
            yield " " + "".join(set_cell_size(cell, width) for cell, width in cells).rstrip()


class AuditSummary:
    def __init__(self, findings: Findings) -> None:
        self._findings, self._radii, self._correct = findings, findings.radii, findings.correct
        self.rules = _feature_rules(findings)
        self.setting = _setting(findings, self.rules)
        self.verdicts = tolerance_verdicts(findings) if findings.has_tolerances else None

    @cached_property
    def sizes(self) -> list[float]:
        """The sizes asked for, or else, without tolerances, the quartiles of the radii."""
        sizes, upper = self._findings.settings.sizes, self._radii.upper
        typical = upper[(upper > 0) & np.isfinite(upper)]
        if not (sizes or self.verdicts) and len(typical):
            sizes = [float(f"{r:.2g}") for r in np.quantile(typical, [0.25, 0.5, 0.75])]
        return sorted(set(sizes))

    def headlines(self) -> dict[str, tuple[str, str]]:
        """Return each main figure and a note on it, by heading."""
        total, correct = len(self._findings), self._correct
        ties = self._findings.labels.count(None)
        headlines = {
            "Accuracy": (
                f"{correct.mean():.1%}",
                f"{correct.sum():,} of {counted(total, 'row')}, {counted(ties, 'tie')}",
            ),
            "Baseline": self._baseline(),
            "Exact radii": (f"{self._radii.exact.sum():,} of {total:,}", "brackets that closed"),
        }
        if correct.any():
            lower, upper = self._radii.lower[correct], self._radii.upper[correct]
            for name, statistic in (("Smallest", np.min), ("Median", np.median), ("Mean", np.mean)):
                figure = bracket(float(statistic(lower)), float(statistic(upper)))
                headlines[f"{name} radius"] = (figure, "of the correct rows")
        return headlines

    def _baseline(self) -> tuple[str, str]:
        """Return the accuracy of always answering the commonest class, in training if known."""
        training, actual = self._findings.provenance.training, self._findings.rows.actual
        counts = Counter((training and training[1]) or actual)
        label = max(natural_order(counts), key=counts.__getitem__)
        right = sum(each == label for each in actual)
        return (
            f"{right / len(actual):.1%}",
            f"always answering {quoted(label)}, the commonest class",
        )

    def within_tolerance(self) -> dict[str, tuple[str, str]]:
        """Return the count of each verdict and a note on it, or nothing without tolerances."""
        if self.verdicts is None:
            return {}
        safe, flips, undecided = self.verdicts
        wrong = int((safe & ~self._correct).sum())
        flip = "flips or ties" if self._findings.settings.count_ties else "flips"
        lines = {
            "Safe": (
                safe,
                "no change within tolerance alters the answer"
                + f"; for {wrong:,} of them that answer is wrong" * bool(wrong),
            ),
            "Can flip": (flips, f"a change within tolerance was found that {flip} the answer"),
            "Undecided": (undecided, "no such change was found, and none was ruled out"),
        }
        total = counted(len(safe), "row")
        return {name: (f"{rows.sum():,} of {total}", why) for name, (rows, why) in lines.items()}

    def shares(self) -> Figures:
        radii, correct = self._radii, self._correct
        rows = [
            [f"{r:g}", share(*robustness(radii, r)), share(*astuteness(radii, correct, r))]
            for r in self.sizes
        ]
        return Figures(["r", "robustness", "astuteness"], rows)

    def classes(self) -> Figures:
        """Return a table with a row for each true label, the least astute first."""
        members = defaultdict(list)
        for row, label in enumerate(self._findings.rows.actual):
            members[label].append(row)
        r = 1 if self.verdicts else self.sizes[len(self.sizes) // 2] if self.sizes else 0
        ranked = sorted(self._class(label, np.array(rows), r) for label, rows in members.items())
        last = ["safe", "can flip", "undecided"] if self.verdicts else [f"astuteness at {r:g}"]
        header = ["class", "rows", "correct", "median radius", *last]
        return Figures(header, [cells for _, cells in ranked])

    def _class(self, label: str, rows: Ints, r: float) -> tuple[Bracket, list[str]]:
        radii = Bracket(self._radii.lower[rows], self._radii.upper[rows])
        correct = self._correct[rows]
        astute = astuteness(radii, correct, r)
        median = "none"
        if correct.any():
            median = bracket(*(float(np.median(side[correct])) for side in radii))
        last = [f"{each[rows].sum():,}" for each in self.verdicts or ()] or [share(*astute)]
        return astute, [label, f"{len(rows):,}", f"{correct.mean():.1%}", median, *last]

    def lines(self) -> Iterator[str]:
        yield from (printable(f"{name}: {text}.") for name, text in self.setting.items())
        for figures in filter(None, (self.headlines(), self.within_tolerance())):
            yield ""
            yield from (f"{name}: {figure} ({note})." for name, (figure, note) in figures.items())
        header, classes = self.classes()
        yield ""
        yield from Figures(header, classes[:MOST_CLASSES_IN_TEXT]).lines()
        if (others := len(classes) - MOST_CLASSES_IN_TEXT) > 0:
            yield f" and {counted(others, 'class', 'classes')} no less astute"
        if self.sizes:
            yield ""
            yield from self.shares().lines()
