"""The page's lists of rows and of features. Each is cut short, since the CSV file has the rest."""

from typing import NamedTuple

import numpy as np

from verified_knn._text.figures import bracket
from verified_knn.robustness.auditing.findings import Findings
from verified_knn.robustness.auditing.reliance import Reliance, moved_places

MOST_FRAGILE = 10
MOST_CHANGES = 5
MOST_WRONG = 200
MOST_LEANED_ON = 10


class ListedRow(NamedTuple):
    """A label is `None` on a tied vote. `identifier` is the row's first, or ""."""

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
    """`move` is in the feature's own units. `weight` is 1 for the first feature listed."""

    feature: str
    before: float
    move: float
    weight: float


class FragileRow(NamedTuple):
    row: ListedRow
    changes: list[Change]
    more: int


class LeanedOn(NamedTuple):
    """Means over some flips. `move` is in units of the scale."""

    feature: str
    share: float
    move: float


def listed_row(findings: Findings, i: int) -> ListedRow:
    rows, radii = findings.rows, findings.radii
    return ListedRow(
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


def leaned_on(findings: Findings, found: Reliance) -> list[LeanedOn]:
    if not len(found.shares):
        return []
    shares, moves = found.shares.mean(axis=0), found.moves.mean(axis=0)
    names = findings.rows.numeric
    places = np.argsort(-shares, kind="stable")[:MOST_LEANED_ON]
    return [LeanedOn(names[j], shares[j], moves[j]) for j in places if shares[j] > 0]


def fragile_rows(findings: Findings, found: Reliance) -> list[FragileRow]:
    """Each with the features that its flip leans on most or, if that is not known, moves most."""
    listed, names = [], findings.rows.numeric
    for rank, i in enumerate(findings.fragile[:MOST_FRAGILE]):
        point, change = findings.rows.points[i], findings.changes[i]
        sizes = np.abs(findings.move(i))
        weights = found.shares[rank] if rank < len(found.shares) else sizes
        places = sorted(moved_places(sizes), key=lambda j: (-weights[j], -sizes[j]))
        changes = [
            Change(names[j], point[j], change[j], weights[j] / (weights.max() or 1))
            for j in places[:MOST_CHANGES]
        ]
        listed.append(FragileRow(listed_row(findings, i), changes, len(places) - len(changes)))
    return listed
