"""The figures that the terminal and the page share."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from verified_knn._runtime.arrays import Ints
from verified_knn._text.figures import bracket, share
from verified_knn._text.words import counted, printable, quoted
from verified_knn.robustness.auditing.findings import Findings
from verified_knn.robustness.auditing.setting import feature_rules, setting
from verified_knn.robustness.auditing.tolerance import tolerance_verdicts
from verified_knn.robustness.measures import Bracket, astuteness, robustness
from verified_knn.tables.spellings import natural_order

MOST_CLASSES_IN_TEXT = 12


class Figures(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def lines(self) -> Iterator[str]:
        table = [list(map(printable, row)) for row in (self.header, *self.rows)]
        widths = [max(map(cell_len, column)) + 3 for column in zip(*table, strict=True)]
        for row in table:
            cells = zip(row, widths, strict=True)
            yield (
                " "
                + "".join(cell + " " * (width - cell_len(cell)) for cell, width in cells).rstrip()
            )


class AuditSummary:
    def __init__(self, findings: Findings) -> None:
        self._findings, self._radii, self._correct = findings, findings.radii, findings.correct
        self.rules = feature_rules(findings)
        self.setting = setting(findings, self.rules)
        self.verdicts = tolerance_verdicts(findings) if findings.has_tolerances else None

    @cached_property
    def sizes(self) -> list[float]:
        """Those asked for, or else the radii's quartiles. Tolerances have figures of their own."""
        sizes, upper = self._findings.settings.sizes, self._radii.upper
        typical = upper[(upper > 0) & np.isfinite(upper)]
        if not (sizes or self.verdicts) and len(typical):
            sizes = [float(f"{r:.2g}") for r in np.quantile(typical, [0.25, 0.5, 0.75])]
        return sorted(set(sizes))

    def headlines(self) -> dict[str, tuple[str, str]]:
        """Each figure, and the words that go with it."""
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
        """The accuracy of always answering the commonest class, of the training rows if known."""
        training, actual = self._findings.provenance.training, self._findings.rows.actual
        counts = Counter((training and training[1]) or actual)
        label = max(natural_order(counts), key=counts.__getitem__)
        right = sum(each == label for each in actual)
        return (
            f"{right / len(actual):.1%}",
            f"always answering {quoted(label)}, the commonest class",
        )

    def within_tolerance(self) -> dict[str, tuple[str, str]]:
        """Like `headlines`. It is empty without tolerances."""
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
        """A row for each true label, with the least astute first."""
        members = defaultdict(list)
        for row, label in enumerate(self._findings.rows.actual):
            members[label].append(row)
        r = 1 if self.verdicts else self.sizes[len(self.sizes) // 2] if self.sizes else 0
        ranked = sorted(self._class(label, np.array(rows), r) for label, rows in members.items())
        last = ["safe", "can flip", "undecided"] if self.verdicts else [f"astuteness at {r:g}"]
        header = ["class", "rows", "correct", "median radius", *last]
        return Figures(header, [cells for _, cells in ranked])

    def _class(self, label: str, rows: Ints, r: float) -> tuple[Bracket, list[str]]:
        radii, correct = (
            Bracket(self._radii.lower[rows], self._radii.upper[rows]),
            self._correct[rows],
        )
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
            yield from (f"{name}: {figure} ({words})." for name, (figure, words) in figures.items())
        header, classes = self.classes()
        yield ""
        yield from Figures(header, classes[:MOST_CLASSES_IN_TEXT]).lines()
        if (others := len(classes) - MOST_CLASSES_IN_TEXT) > 0:
            yield f" and {counted(others, 'class', 'classes')} no less astute"
        if self.sizes:
            yield ""
            yield from self.shares().lines()
