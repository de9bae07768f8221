"""Which features the flips lean on.

The size of a feature's move says little: under L∞ the smallest change moves nearly every feature to
the limit. So each feature is put back in turn, and the rest of the change is stretched until the
answer flips again. Against a flat boundary with normal w, that takes the factor
(w · δ) / (w · δ - w_j δ_j), in every norm.
"""

from time import thread_time

import numpy as np

from verified_knn._runtime.arrays import Floats, Ints
from verified_knn.robustness.auditing.findings import Findings
from verified_knn.robustness.auditing.models import answers_at

MOST_ROWS = 50
SECONDS = 3.0  # of CPU time, after which no more rows are begun
MOST_STRETCH = 17
NEGLIGIBLE = 1e-6  # of the largest move: the nudge that carries an example over the boundary
_HALVINGS = 7
_POINTS_A_CALL = 300  # a forest's time goes into each call, so rows with few moves go together
_FACTORS = np.append(1, 1 + np.geomspace(1e-4, MOST_STRETCH - 1, 2**_HALVINGS - 2))
# The stretch if factor i is the first that flips: none, then between two factors, then too much.
_STRETCHES = np.concatenate([[1], (_FACTORS[:-1] + _FACTORS[1:]) / 2, [np.inf]])


def moved_places(move: Floats) -> Ints:
    sizes = np.abs(move)
    return np.flatnonzero(sizes > NEGLIGIBLE * sizes.max())


def reliance(findings: Findings) -> Floats:
    """For the first rows of `Findings.fragile`, the stretch that makes up for each feature.

    The shape is (rows, d). A stretch is 1 for a feature that the flip does not need, and infinite
    if `MOST_STRETCH` is not enough.
    """
    rows, deadline = findings.fragile[:MOST_ROWS], thread_time() + SECONDS
    moves = np.array([findings.move(row) for row in rows])
    stretches, done = np.ones(moves.shape), 0
    while done < len(rows) and thread_time() < deadline:
        pairs: list[tuple[int, int]] = []
        stop = done
        while stop < len(rows) and len(pairs) < _POINTS_A_CALL:
            pairs += [(stop, place) for place in moved_places(moves[stop])]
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
        holds = np.array(answers_at(findings, stretched), object) == labels
        first[holds] = tried[holds] + 1
    stretches: Floats = _STRETCHES[first]
    return stretches
