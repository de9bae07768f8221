"""Scale each row by a power of two, which changes no cosine, to a size that the kernels can hold.

A row is *in range* if that gives exact doubles, each 0 or at least `COSINE_TINY` in size. Any other
row gets nearby coordinates for the filters, and is judged as given.
"""

import math
from fractions import Fraction
from itertools import pairwise

import numpy as np

from verified_knn.engine.error_bounds import COSINE_TINY, COSINE_TOP
from verified_knn.engine.runtime.arrays import Array, Bools, Floats, Ints, copy_into
from verified_knn.engine.runtime.jit import kernel
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.table.convert import exact, fits_double


def scale_rows(values: Array, starts: Ints) -> tuple[Floats, Bools]:
    """The coordinates of flat `values`, and which rows are out of range. Rows begin at `starts`."""
    require_memory(8 * len(values), f"scaling {len(starts) - 1:,} rows")
    out_of_range = np.zeros(len(starts) - 1, bool)
    if fits_double(values):
        coordinates = copy_into(np.empty(len(values)), values)
    else:
        coordinates = np.empty(len(values))
        for row, (start, stop) in enumerate(pairwise(starts.tolist())):
            coordinates[start:stop], out_of_range[row] = _rounded(values[start:stop])
    _scale(coordinates, starts, out_of_range)
    return coordinates, out_of_range


def _rounded(row: Array) -> tuple[list[float], bool]:
    """A multiple of the row as doubles, and whether they lost any digit."""
    numbers = [Fraction(exact(value)) for value in row]
    largest = max((abs(number) for number in numbers), default=Fraction(0))
    scale = Fraction(2) ** (largest.denominator.bit_length() - largest.numerator.bit_length())
    true = [number * scale for number in numbers]
    near = list(map(float, true))
    return near, near != true


@kernel
def _scale(coordinates: Floats, starts: Ints, out_of_range: Bools) -> None:
    for row in range(len(out_of_range)):
        point, largest, lost = coordinates[starts[row] : starts[row + 1]], 0.0, False
        for x in point:
            largest = max(largest, abs(x))
        exponent = COSINE_TOP - math.frexp(largest)[1]
        # In two steps, since the whole factor may be too large for a double.
        first, second = math.ldexp(1.0, exponent // 2), math.ldexp(1.0, exponent - exponent // 2)
        for i in range(len(point)):
            scaled = point[i] * first * second
            is_tiny = abs(scaled) < COSINE_TINY
            lost |= is_tiny & (point[i] != 0)
            point[i] = 0.0 if is_tiny else scaled
        out_of_range[row] |= lost
