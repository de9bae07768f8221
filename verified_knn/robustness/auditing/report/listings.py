"""The page's lists of rows and of features. Each is cut short, since the CSV file has the rest."""

from typing import NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn._runtime.jit import working_time
from verified_knn._text.figures import bracket, plain
from verified_knn.robustness.auditing.findings import Findings

MOST_MEASURED = 50
SECONDS = 3.0  # of CPU time, after which no more rows are begun
MOST_STRETCH = 17
NEGLIGIBLE = 1e-6  # of the largest move: the nudge that carries an example over the boundary
_HALVINGS = 7
_POINTS_A_CALL = 300  # a forest's time goes into each call, so rows with few moves go together
_FACTORS = np.append(1, 1 + np.geomspace(1e-4, MOST_STRETCH - 1, 2**_HALVINGS - 2))
# The stretch if factor i is the first that flips: none, then between two factors, then too much.
_STRETCHES = np.concatenate([[1], (_FACTORS[:-1] + _FACTORS[1:]) / 2, [np.inf]])

MOST_FRAGILE = 10
MOST_CHANGES = 5
MOST_WRONG = 200
MOST_NEEDED = 10


def _moved_places(move: Floats) -> Ints:
    sizes = np.abs(move)
    return np.flatnonzero(sizes > NEGLIGIBLE * sizes.max())


def reliance(findings: Findings) -> Floats:
    """Measure how much the flips of the first rows of `Findings.fragile` need each feature.

    The size of a feature's move says little: under L∞ the smallest change moves nearly every
    feature to the limit. So each feature is put back in turn, and the rest of the change is
    stretched until the answer flips again. Against a flat boundary with normal w, that takes the
    factor (w · δ) / (w · δ - w_j δ_j), in every norm.

    Returns the stretches, shape (rows, d). One is 1 for a feature that the flip does not need, and
    infinite if `MOST_STRETCH` is not enough.
    """
    rows, deadline = findings.fragile[:MOST_MEASURED], working_time() + SECONDS
    moves = np.array([findings.move(row) for row in rows])
    stretches, done = np.ones(moves.shape), 0
    while done < len(rows) and working_time() < deadline:
        pairs: list[tuple[int, int]] = []
        stop = done
        while stop < len(rows) and len(pairs) < _POINTS_A_CALL:
            pairs += [(stop, place) for place in _moved_places(moves[stop])]
            stop += 1
        flips, places = np.array(pairs, int).reshape(-1, 2).T
        try:
            stretches[flips, places] = _stretches(findings, rows[flips], places)
        except ValueError:  # a stretched point is past the largest number that the model reads
            break
        done = stop
    return stretches[:done]


def _stretches(findings: Findings, rows: Ints, places: Ints) -> Floats:
    """Find by bisection what makes up for the feature at `places[i]` in the flip of `rows[i]`."""
    points, rest = findings.rows.points[rows], findings.changes[rows]
    rest[np.arange(len(rows)), places] = 0
    labels = np.array(findings.labels, object)[rows]
    first = np.zeros(len(rows), int)
    for halving in reversed(range(_HALVINGS)):
        tried = first + 2**halving - 1
        with np.errstate(over="ignore"):
            stretched = points + _FACTORS[tried, None] * rest
        holds = np.array(findings.answers_at(stretched), object) == labels
        first[holds] = tried[holds] + 1
    stretches: Floats = _STRETCHES[first]
    return stretches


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


class NeededFeature(NamedTuple):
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
    """List the wrongly answered rows, with the largest radius first."""
    rows = np.flatnonzero(~findings.correct)
    order = np.argsort(-findings.radii.lower[rows], kind="stable")
    return [listed_row(findings, i) for i in rows[order[:MOST_WRONG]]]


def needed_features(findings: Findings, stretches: Floats) -> list[NeededFeature]:
    """List the features that flips need, by how often each matters most. Equals count alike."""
    if not len(stretches):
        return []
    leads = ((stretches == stretches.max(axis=1, keepdims=True)) & (stretches > 1)).sum(axis=0)
    medians, names = np.quantile(stretches, 0.5, axis=0, method="lower"), findings.rows.numeric
    needed = [j for j in names if leads[j] or medians[j] > 1]
    needed.sort(key=lambda j: (-leads[j], -medians[j]))
    return [NeededFeature(names[j], leads[j], _in_words(medians[j])) for j in needed[:MOST_NEEDED]]


def _in_words(stretch: float) -> str:
    if stretch > MOST_STRETCH:
        return f"over {MOST_STRETCH} times as large"
    if stretch >= 2:
        return f"{plain(stretch, 2)} times as large"
    return f"{stretch - 1:.0%} larger" if stretch >= 1.01 else "hardly any larger"


def fragile_rows(findings: Findings, stretches: Floats) -> list[FragileRow]:
    """List the most fragile rows, each with the features it needs most, or else moves most."""
    listed, rows = [], findings.rows
    for rank, i in enumerate(findings.fragile[:MOST_FRAGILE]):
        sizes = np.abs(findings.move(i))
        weights = stretches[rank] if rank < len(stretches) else sizes
        places = sorted(_moved_places(sizes), key=lambda j: (-weights[j], -sizes[j]))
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
