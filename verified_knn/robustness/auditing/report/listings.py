"""The page's lists of rows and of features. Each is cut short, since the CSV file has the rest."""

from typing import NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Floats
from verified_knn._text.figures import bracket, plain
from verified_knn.robustness.auditing.findings import Findings
from verified_knn.robustness.auditing.reliance import MOST_STRETCH, moved_places

MOST_FRAGILE = 10
MOST_CHANGES = 5
MOST_WRONG = 200
MOST_LEANED_ON = 10


class ListedRow(NamedTuple):
    """A label is `None` on a tied vote. `identifier` is the row's first, or ""."""

    position: int
    number: int
    identifier: str
    actual: str
    label: str | None
    radius: str
    has_example: bool
    example_label: str | None

    @property
    def correct(self) -> bool:
        return self.label == self.actual


class Change(NamedTuple):
    """One feature's part in a flip. The numbers are written out, in the feature's own units."""

    feature: str
    before: str
    move: str
    tolerance: str


class FragileRow(NamedTuple):
    row: ListedRow
    changes: list[Change]
    more: int


class LeanedOn(NamedTuple):
    """In how many flips a feature matters most, and what makes up for it in the median flip."""

    feature: str
    leads: int
    stretch: str


def listed_row(findings: Findings, i: int) -> ListedRow:
    rows, radii = findings.rows, findings.radii
    return ListedRow(
        int(i),
        int(rows.numbers[i]),
        next((cells[i] for cells in rows.ids.values()), ""),
        rows.actual[i],
        findings.labels[i],
        bracket(radii.lower[i], radii.upper[i]),
        bool(np.isfinite(radii.upper[i])),
        findings.example_labels[i],
    )


def wrong_rows(findings: Findings) -> list[ListedRow]:
    """With the most firmly wrong first."""
    rows = np.flatnonzero(~findings.correct)
    order = np.argsort(-findings.radii.lower[rows], kind="stable")
    return [listed_row(findings, i) for i in rows[order[:MOST_WRONG]]]


def leaned_on(findings: Findings, stretches: Floats) -> list[LeanedOn]:
    """The features that flips need, by how often each matters most. Equals count alike."""
    if not len(stretches):
        return []
    leads = ((stretches == stretches.max(axis=1, keepdims=True)) & (stretches > 1)).sum(axis=0)
    medians, names = np.quantile(stretches, 0.5, axis=0, method="lower"), findings.rows.numeric
    needed = [j for j in names if leads[j] or medians[j] > 1]
    needed.sort(key=lambda j: (-leads[j], -medians[j]))
    return [LeanedOn(names[j], leads[j], _in_words(medians[j])) for j in needed[:MOST_LEANED_ON]]


def _in_words(stretch: float) -> str:
    if stretch > MOST_STRETCH:
        return f"over {MOST_STRETCH} times as large"
    if stretch >= 2:
        return f"{plain(stretch, 2)} times as large"
    return f"{stretch - 1:.0%} larger" if stretch >= 1.01 else "hardly any larger"


def fragile_rows(findings: Findings, stretches: Floats) -> list[FragileRow]:
    """Each with the features that its flip leans on most or, if that is not known, moves most."""
    listed, rows = [], findings.rows
    for rank, i in enumerate(findings.fragile[:MOST_FRAGILE]):
        sizes = np.abs(findings.move(i))
        weights = stretches[rank] if rank < len(stretches) else sizes
        places = sorted(moved_places(sizes), key=lambda j: (-weights[j], -sizes[j]))
        changes = [
            Change(
                rows.numeric[j],
                plain(rows.points[i, j], 10),
                "+" * bool(findings.changes[i, j] > 0) + plain(findings.changes[i, j]),
                plain(rows.scale[i, j]),
            )
            for j in places[:MOST_CHANGES]
        ]
        listed.append(FragileRow(listed_row(findings, i), changes, len(places) - len(changes)))
    return listed
