"""The radius of a search, read without rounding: one for all the queries, or one for each."""

import math
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from verified_knn.engine.error_bounds import LONGEST
from verified_knn.engine.runtime.arguments import brief
from verified_knn.engine.runtime.arrays import Array, Floats, Ints
from verified_knn.engine.runtime.float_mode import require_exact_mode
from verified_knn.engine.table.convert import exact, require_unmasked
from verified_knn.engine.table.decimals import as_written

_INFINITE = Fraction(2**20_000)  # above any distance between long doubles


class Balls(NamedTuple):
    radii: Array  # (1,) or (m,): doubles, or Python numbers
    inclusive: bool

    def radius(self, query: int) -> Fraction:
        return _exact(self.radii[query % len(self.radii)])

    def take(self, queries: Ints) -> "Balls":
        return self if len(self.radii) == 1 else Balls(self.radii[queries], self.inclusive)

    def between(self, scale: Fraction, m: int) -> tuple[Floats, Floats]:
        """(m,) each: the doubles on both sides of the scaled radii, cut off at `LONGEST`."""
        if self.radii.dtype != object and scale == 1:
            below = above = np.minimum(self.radii, LONGEST)
        else:
            pairs = [doubles_around(_exact(radius) * scale) for radius in self.radii]
            below, above = np.array(pairs).reshape(-1, 2).T
        return np.broadcast_to(below, m), np.broadcast_to(above, m)


def doubles_around(length: Fraction) -> tuple[float, float]:
    length = min(length, Fraction(LONGEST))
    near = float(length)
    below = math.nextafter(near, 0) if near > length else near
    return below, math.nextafter(near, math.inf) if near < length else near


def read_radii(radius: Any, m: int, denominator: int | None = None) -> Array:
    """(1,) or (m,) radii. With a `denominator` they are read as written, and multiplied by it."""
    require_unmasked(radius, "radius")
    is_one = isinstance(radius, Real | Decimal | str) or not hasattr(radius, "__len__")
    # Through objects, since numpy would round a list's long integers beside its floats.
    is_list = isinstance(radius, list | tuple)
    radii = np.array([radius] if is_one else radius, object if is_one or is_list else None)
    if radii.shape not in ((), (1,), (m,), (m, 1)):
        raise ValueError(
            f"radius must be one number, or one for each of the {m:,} queries, but has shape "
            f"{radii.shape}."
        )
    radii = radii.reshape(-1)
    if radii.dtype.kind != "f" or not (radii >= 0).all():
        for i, each in enumerate(radii):
            if not isinstance(each, Real | Decimal) or each != each or each < 0:
                name = "radius" if is_one else f"radius[{i}]"
                raise ValueError(f"{name} must be a number, 0 or more, but is {brief(each)}.")
    require_exact_mode(radii, "the radius")
    if radii.dtype.kind == "f" and radii.itemsize <= 8 and denominator is None:
        return radii.astype(np.float64)
    unit = denominator or 1
    return np.array([_exact(each, denominator is not None) * unit for each in radii], object)


def _exact(radius: Any, written: bool = False) -> Fraction:
    if radius == math.inf:
        return _INFINITE
    return Fraction(as_written(radius) if written else exact(radius))
