"""Which rows keep their answer within the tolerances, where a radius of 1 is the limit."""

from typing import NamedTuple

import numpy as np

from verified_knn.engine.internal import Bools, as_written
from verified_knn.robustness.auditing.findings import Findings

_ROUNDING = 1e-6  # more than `upper` gains by being rounded up


class ToleranceVerdicts(NamedTuple):
    """One of the three is true of each row. A change of the full tolerance is within it."""

    safe: Bools
    flips: Bools
    undecided: Bools


def tolerance_verdicts(findings: Findings) -> ToleranceVerdicts:
    lower, upper = findings.radii.lower, findings.radii.upper
    safe, flips = lower > 1, upper <= 1
    # With steps an example often lies at the very limit, as when a count may be off by one.
    for row in np.flatnonzero(~safe & ~flips & (upper <= 1 + _ROUNDING)).tolist():
        flips[row] = _is_within(findings, row)
    return ToleranceVerdicts(safe, flips, ~safe & ~flips)


def _is_within(findings: Findings, row: int) -> bool:
    """Whether the example is, in exact arithmetic on the numbers as they are written."""
    moved = np.flatnonzero(findings.move(row))
    tables = findings.radii.examples, findings.rows.points, findings.rows.scale
    cells = zip(*(map(as_written, table[row, moved].tolist()) for table in tables), strict=True)
    sizes = [abs(after - before) / unit for after, before, unit in cells]
    match findings.radii.norm:
        case "linf":
            return bool(max(sizes) <= 1)
        case "l1":
            return bool(sum(sizes) <= 1)
        case "l2":
            return bool(sum(size * size for size in sizes) <= 1)
