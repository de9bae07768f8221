"""Which rows keep their answer within the tolerances, where a radius of 1 is the limit."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from attrs import evolve

from verified_knn._runtime.arrays import Bools, Floats
from verified_knn.engine.internal import as_written
from verified_knn.robustness.auditing.findings import AuditedRows, AuditSettings, Findings
from verified_knn.robustness.radius import Radii

_ROUNDING = 1e-5  # more than either end of a closed bracket is from the radius


class ToleranceVerdicts(NamedTuple):
    """One of the three is true of each row. A change of the full tolerance is within it."""

    safe: Bools
    flips: Bools
    undecided: Bools


def tolerance_verdicts(findings: Findings) -> ToleranceVerdicts:
    safe, flips = findings.verdicts.T
    return ToleranceVerdicts(safe, flips, ~safe & ~flips)


def find_verdicts(
    search: Callable[..., Radii], rows: AuditedRows, settings: AuditSettings, certify: bool
) -> tuple[Radii, Bools]:
    """Return the rows' radii, and whether each row is safe and whether it can flip.

    `search` is `robustness_radius` for these rows. It is given `certify` and `stop_at`, and may be
    given other `bounds` and another `scale`.

    No bracket decides a radius of exactly 1, where the order of the training rows says who wins a
    tie. So such a row is searched again with its tolerances as bounds, which include their limit.
    It is safe if nothing within them flips. An example that is found there replaces the row's own,
    unless that is in a certificate.
    """
    radii = search(certify=certify, stop_at=1 if settings.stop_early else None)
    if settings.units != "tolerance":
        return radii, np.zeros((len(rows), 2), bool)
    safe, flips = radii.lower > 1, _has_example_within(rows, radii)
    at_limit = ~safe & ~flips & (radii.lower >= 1 - _ROUNDING)
    if at_limit.any():
        scale = rows.scale * at_limit[:, None]  # the other rows are held still
        low, high = rows.low.copy(), rows.high.copy()
        for cell in zip(*np.nonzero(scale), strict=True):
            low[cell] = max(low[cell], _past(rows.points[cell], -scale[cell]))
            high[cell] = min(high[cell], _past(rows.points[cell], scale[cell]))
        boxed = search(bounds=(low, high), scale=scale)
        found = at_limit & _has_example_within(rows, boxed)
        safe, flips = safe | (at_limit & (boxed.lower > 1)), flips | found
        if radii.certificates is None:
            labels = zip(found, boxed.example_labels, radii.example_labels, strict=True)
            radii = evolve(
                radii,
                upper=np.where(found, boxed.upper, radii.upper),
                examples=np.where(found[:, None], boxed.examples, radii.examples),
                example_labels=[new if is_new else old for is_new, new, old in labels],
            )
    return radii, np.column_stack([safe, flips])


def _past(value: float, change: float) -> float:
    """Return their sum if it is exact both in doubles and as written, or else a little further."""
    value, change = float(value), float(change)
    total = value + change
    readings: tuple[Callable[[float], int | Fraction], ...] = Fraction, as_written
    if math.isinf(total) or all(read(total) == read(value) + read(change) for read in readings):
        return total
    return total + math.copysign(4 * math.ulp(abs(value) + abs(change)), change)


def _has_example_within(rows: AuditedRows, radii: Radii) -> Bools:
    """Return whether each example is within the tolerances. Near the limit this is exact.

    It then goes by the numbers as they are written.
    """
    is_within, places = radii.upper <= 1, list(rows.numeric)
    for row in np.flatnonzero(~is_within & (radii.upper <= 1 + _ROUNDING)).tolist():
        tables: list[Floats] = [radii.examples, rows.points, rows.scale]
        cells = zip(*(table[row, places].astype(float).tolist() for table in tables), strict=True)
        sizes = [
            abs(Fraction(as_written(after) - as_written(before), as_written(unit)))
            for after, before, unit in cells
            if unit > 0
        ]
        size = {"linf": max(sizes), "l1": sum(sizes), "l2": sum(each * each for each in sizes)}
        is_within[row] = size[radii.norm] <= 1
    return is_within
