"""`decimals=n`: read values as n-place decimals, and work in whole units of the last place."""

from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from verified_knn._runtime.arrays import Array, Floats
from verified_knn._runtime.memory import require_memory
from verified_knn.engine.table.convert import Rows, dense, exact, fits_double
from verified_knn.engine.table.sparse import SparseRows

MAX_DECIMALS = 22  # 10**22 is the largest power of ten that is a double
MAX_UNITS = 2**52  # up to here, multiples of a unit that differ are different doubles
_NOISE = 1e-6  # of a unit: 0.1 + 0.2 reads as 0.3


def as_written(value: Any) -> int | Fraction:
    """A float as the shortest decimal that gives it back; any other number as it is."""
    return Fraction(Decimal(str(value))) if isinstance(value, float | np.floating) else exact(value)


def to_units(rows: Rows, decimals: int, name: str) -> Rows:
    """`rows` times 10**decimals, as whole numbers."""
    if isinstance(rows, SparseRows):
        return rows.with_values(_to_units(rows.values, decimals, name, rows.cell_of))
    table = dense(rows, name)
    return _to_units(table, decimals, name, lambda position: divmod(position, table.shape[1]))


def _to_units(
    table: Array, decimals: int, name: str, cell_of: Callable[[int], tuple[int, int]]
) -> Array:
    require_memory(41 * table.size, f"reading {name} as decimals")  # five doubles and a flag
    if table.dtype.kind != "O" and fits_double(table):
        doubles = table.astype(np.float64)
        precision = float(np.finfo(table.dtype if table.dtype.kind == "f" else np.float64).eps)
        # Here the dtype is fine enough that a value stands for one decimal only.
        if np.abs(doubles).max(initial=0) < 10.0**-decimals / max(precision, 2.0**-52) / 4:
            scaled = doubles * 10.0**decimals
            units: Array = np.rint(scaled)
            stored = (units / 10.0**decimals).astype(table.dtype) == table
            if table.dtype.itemsize <= 8 and (stored | (np.abs(scaled - units) <= _NOISE)).all():
                return units
    units = np.empty(table.shape, object)
    for position, (cell, value) in enumerate(np.ndenumerate(table)):
        number = as_written(value) * 10**decimals
        units[cell] = round(number)
        if abs(number - units[cell]) > _NOISE:
            row, column = cell_of(position)
            raise ValueError(
                f"Found {str(value)[:80]} in {name}, at row {row}, column {column}, which has more "
                f"than decimals={decimals} places. Round the values, or raise `decimals`."
            )
    return units.astype(np.float64) if fits_double(units) else units


def as_given(units: Array, denominator: int) -> Array:
    """Numbers that are read as these multiples of 1 / denominator: doubles, where those are."""
    if (
        units.dtype != object
        and np.abs(units).max(initial=0) <= MAX_UNITS
        and not (units % 1).any()
    ):
        return units / float(denominator)
    numbers = [Fraction(exact(each), denominator) for each in units.flat]
    return np.array(numbers, object).reshape(units.shape)


def from_units(distances: Floats, denominator: int) -> Floats:
    """Distances in the caller's scale, each of which, read as written, is at least the true one."""
    require_memory(4 * distances.nbytes, "scaling the distances")
    above = np.where(distances == 0, 0, np.nextafter(_divide(distances, denominator), np.inf))
    # Up to 15 digits survive the division as written, so a distance of 3 tenths is 0.3.
    short = np.minimum(above, _divide(np.ceil(distances), denominator))
    return np.where(np.abs(distances) < 1e15, short, above) + 0.0  # which is never -0.0


def _divide(values: Floats, denominator: int) -> Floats:
    """The nearest doubles to the quotients, also by a denominator that is no double."""
    if float(denominator) == denominator:
        return values / float(denominator)
    quotients, is_finite = values.copy(), np.isfinite(values)
    ratios = map(float.as_integer_ratio, values[is_finite].tolist())
    quotients[is_finite] = [top / (bottom * denominator) for top, bottom in ratios]
    return quotients
