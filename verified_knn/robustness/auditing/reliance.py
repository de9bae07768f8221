"""Which features the flips lean on.

The size of a feature's move says little: under L∞ the smallest change moves nearly every feature to
the limit. So each feature is put back in turn, and the rest of the change is stretched until the
answer flips again. If that takes a factor t, the feature's share of the flip is 1 - 1/t. Against a
flat boundary with normal w this is w_j δ_j / (w · δ), in every norm, and the shares add up to 1.
"""

from time import thread_time
from typing import NamedTuple

import numpy as np

from verified_knn.engine.internal import Floats, Ints
from verified_knn.robustness.auditing.findings import Findings
from verified_knn.robustness.auditing.models import answers_at

MOST_ROWS = 50
SECONDS = 3.0  # of CPU time, after which no more rows are begun
MOST_STRETCH = 17
NEGLIGIBLE = 1e-6  # of the largest move: the nudge that carries an example over the boundary
_HALVINGS = 7
_POINTS_A_CALL = 300  # a forest's time goes into each call, so rows with few moves go together
_FACTORS = np.append(1, 1 + np.geomspace(1e-4, MOST_STRETCH - 1, 2**_HALVINGS - 2))
# The share if factor i is the first that flips: none, then between two factors, then all.
_SHARES = np.concatenate([[0], 1 - 2 / (_FACTORS[:-1] + _FACTORS[1:]), [1]])


class Reliance(NamedTuple):
    """Arrays of shape (rows, d), for the first of `Findings.fragile`."""

    shares: Floats
    moves: Floats


def moved_places(move: Floats) -> Ints:
    sizes = np.abs(move)
    return np.flatnonzero(sizes > NEGLIGIBLE * sizes.max())


def reliance(findings: Findings) -> Reliance:
    rows, deadline = findings.fragile[:MOST_ROWS], thread_time() + SECONDS
    moves = np.array([findings.move(row) for row in rows])
    shares, done = np.zeros(moves.shape), 0
    while done < len(rows) and thread_time() < deadline:
        pairs: list[tuple[int, int]] = []
        stop = done
        while stop < len(rows) and len(pairs) < _POINTS_A_CALL:
            pairs += [(stop, place) for place in moved_places(moves[stop])]
            stop += 1
        flips, places = np.array(pairs, int).reshape(-1, 2).T
        try:
            shares[flips, places] = _shares(findings, rows[flips], places)
        except ValueError:  # a stretched point is past the largest number that the model reads
            break
        done = stop
    return Reliance(shares[:done], np.abs(moves[:done]))


def _shares(findings: Findings, rows: Ints, places: Ints) -> Floats:
    """Of the feature at `places[i]` in the flip of `rows[i]`, by bisection."""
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
    shares: Floats = _SHARES[first]
    return shares
