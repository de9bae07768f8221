"""A radius certificate's `raw`: the bracket in the units of the file, before any scaling.

The claim is about prepared points. Every step of a column keeps the order of its values and rounds
by little, so a small move within the raw bounds becomes a small move within the claim's.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

from verified_knn.spec.certificates.columns import OPERATIONS, PreparedColumn, double_or_null
from verified_knn.spec.certificates.fields import Fields
from verified_knn.spec.certificates.preparation import Preparation, RawRow
from verified_knn.spec.certificates.radius import read_limits

_ROUNDING, _UNDERFLOW = Fraction(1, 2**53), Fraction(1, 2**1075)  # of one operation on doubles


def check_raw(certificate: Fields, fitted: Preparation, row: RawRow) -> str:
    """Confirm that a true claim implies the bracket around this raw row, and say what holds."""
    columns = fitted.as_columns(len(row.numbers))
    query = [None if x is None else float(x) for x in fitted.filled(row)]
    raw, claim = certificate.object("raw"), certificate.object("claim")
    lows = [-math.inf if x is None else x for x in raw.each("low", double_or_null, len(query))]
    highs = [math.inf if x is None else x for x in raw.each("high", double_or_null, len(query))]
    scale = raw.numbers("scale", len(query))
    for j, x in enumerate(query):
        if x is None and (lows[j], highs[j]) != (-math.inf, math.inf):
            raise certificate.error("raw", f"has bounds in column {j}, whose value is missing")
        if x is not None and not lows[j] <= x <= highs[j]:
            raise certificate.error("raw", f"has bounds that leave out the query in column {j}")
        if scale[j] <= 0:
            raise raw.array("scale").error(j, "is not positive")

    slack, moved, limits = Fraction(0), set(), read_limits(claim)
    for place, column in enumerate(columns):
        if (j := column.source) >= len(query) or (x := query[j]) is None or lows[j] == highs[j]:
            continue
        # A column jumps at each cell that it lists. Between those, that of a category is constant.
        jumps = any(at is not None and lows[j] <= at <= highs[j] for at, _ in column.values)
        if jumps or (j in moved and not column.is_category):
            raise certificate.error("raw", f"must hold column {j} still, by equal bounds")
        if column.is_category:
            continue
        moved.add(j)
        unit, low, high = limits[place]
        if low is not None and low > column.of_number(lows[j]):
            raise claim.array("low").error(place, "is tighter than raw.low becomes")
        if high is not None and high < column.of_number(highs[j]):
            raise claim.array("high").error(place, "is tighter than raw.high becomes")
        slope, error = _sensitivity(column, x)
        if slope * scale[j] > unit:
            raise claim.array("scale").error(place, f"is less than raw.scale[{j}] becomes")
        slack += error / unit  # no norm of these is more than their sum

    lower, proved = raw.number_or_null("lower"), claim.number_or_null("lower")
    if lower is not None and lower < 0:
        raise raw.error("lower", "is negative")
    if proved is not None and lower != 0 and (lower is None or lower + slack > proved):
        raise raw.error("lower", "is more than claim.lower leaves after the scaling's rounding")
    below = "" if lower is None else f" below {raw.quote('lower')}"
    sentence = f"Measured on the raw numbers, none{below} does"
    if raw.is_null("example"):
        if not raw.is_null("upper"):
            raise raw.error("upper", "is stated, but there is no example")
        return f"{sentence}."
    _check_example(certificate, columns, query, lows, highs)
    return f"{sentence}, and one of at most {raw.quote('upper')} does."


def _sensitivity(column: PreparedColumn, x: float) -> tuple[Fraction, Fraction]:
    """Return (slope, error): if x moves by d, the column moves by at most slope * d + error."""
    slope, error = Fraction(1), Fraction(0)
    for name, constant in column.steps:
        unrounded = OPERATIONS[name](Fraction(x), Fraction(constant))
        x = OPERATIONS[name](x, constant)
        if name != "subtract":
            slope, error = (OPERATIONS[name](part, Fraction(constant)) for part in (slope, error))
        # Both results are rounded, and the moved one is larger by no more than their gap.
        slope *= 1 + _ROUNDING
        error = error * (1 + _ROUNDING) + 2 * (_ROUNDING * abs(unrounded) + _UNDERFLOW)
    return slope, error


def _check_example(
    certificate: Fields,
    columns: Sequence[PreparedColumn],
    query: Sequence[float | None],
    lows: Sequence[float],
    highs: Sequence[float],
) -> None:
    raw, claim = certificate.object("raw"), certificate.object("claim")
    example = raw.each("example", double_or_null, len(query))
    for j, (low, z, high) in enumerate(zip(lows, example, highs, strict=True)):
        if (z is None) != (query[j] is None):
            raise raw.error("example", f"must be null in column {j} just if the query is")
        if z is not None and not low <= z <= high:
            raise raw.error("example", f"is outside the bounds in column {j}")
    prepared = [
        column.of_cells([example[column.source]])[0] if column.source < len(query) else unmoved
        for column, unmoved in zip(columns, claim.numbers("query"), strict=True)
    ]
    if claim.is_null("example") or list(claim.numbers("example")) != prepared:
        raise claim.error("example", "is not what raw.example becomes")
    moves = [
        abs(Fraction(z) - Fraction(x)) / unit
        for z, x, unit in zip(example, query, raw.numbers("scale"), strict=True)
        if z is not None and x is not None
    ]
    upper = raw.number("upper")
    is_within = {
        "l1": sum(moves) <= upper,
        "l2": upper >= 0 and sum(move * move for move in moves) <= upper * upper,
        "linf": max(moves, default=0) <= upper,
    }
    if not is_within[claim.text("norm")]:
        raise raw.error("upper", "is less than the size of the move to the example")
